//! What a process uses, as the kernel counts it.

use anyhow::Context;

#[derive(Clone, Copy)]
pub(super) struct Usage {
    pub mib: f64,
    pub peak_mib: f64,
    pub cpu_seconds: f64,
    pub sockets: f64,
}

impl Usage {
    pub(super) fn of(pid: i32) -> anyhow::Result<Self> {
        let read = |file| std::fs::read_to_string(format!("/proc/{pid}/{file}"));
        let (status, stat) = (read("status")?, read("stat")?);
        let mib = |field: &str| {
            let kib = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
            anyhow::Ok(kib.with_context(|| format!("no {field}"))?.parse::<f64>()? / 1024.0)
        };
        // User and system time, in hundredths of a second.
        let ticks =
            stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2).map(str::parse::<f64>);
        let files = std::fs::read_dir(format!("/proc/{pid}/fd"))?.flatten().flat_map(|fd| fd.path().read_link());
        Ok(Self {
            mib: mib("VmRSS:")?,
            peak_mib: mib("VmHWM:")?,
            cpu_seconds: ticks.sum::<Result<f64, _>>()? / 100.0,
            sockets: files.filter(|target| target.to_string_lossy().starts_with("socket:")).count() as f64,
        })
    }
}
