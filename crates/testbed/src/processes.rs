//! Starts a fleet's processes and ends them again, also from a later run of the launcher.
//!
//! Each is recorded by its ID and its start time, so a stranger that has since been given the same ID is never touched.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};

use crate::access::{logs_of, state_of};

const EXIT_PATIENCE: Duration = Duration::from_secs(15);

#[derive(Serialize, Deserialize)]
struct Record {
    pid: i32,
    started: String,
    program: PathBuf,
    args: Vec<String>,
}

impl Record {
    fn is_running(&self) -> bool {
        start_time(self.pid).is_some_and(|started| started == self.started)
    }
}

/// In clock ticks since boot. `None` for a process that has ended, reaped or not.
fn start_time(pid: i32) -> Option<String> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let fields = Vec::from_iter(stat.rsplit_once(')')?.1.split_whitespace());
    let (state, threads, started) = (*fields.first()?, *fields.get(17)?, *fields.get(19)?);
    // The first thread can be a zombie while the others still hold the ports.
    (state != "Z" || threads != "1").then(|| started.to_owned())
}

pub struct Processes {
    records: PathBuf,
    logs: PathBuf,
    /// They get a process group of their own, and so outlive a Ctrl-C in the launcher's terminal.
    detached: bool,
}

impl Processes {
    /// Those of the fleet in `dir`.
    pub(crate) fn of(dir: &Path, detached: bool) -> Self {
        Self { records: state_of(dir).join("processes"), logs: logs_of(dir), detached }
    }

    pub fn start(&self, name: &str, program: &Path, args: Vec<String>) -> anyhow::Result<()> {
        fs::create_dir_all(&self.records)?;
        fs::create_dir_all(&self.logs)?;
        let log = fs::OpenOptions::new().create(true).append(true).open(self.log(name))?;
        let mut command = tokio::process::Command::new(program);
        command.args(&args).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        // etcd 3.4 refuses to start on Arm without this.
        if cfg!(target_arch = "aarch64") {
            command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
        }
        if self.detached {
            command.process_group(0);
        }
        let child = command.spawn().with_context(|| format!("cannot start {}", program.display()))?;
        let pid = child.id().and_then(|id| i32::try_from(id).ok()).context("the process has no ID")?;
        let record = Record { pid, started: start_time(pid).unwrap_or_default(), program: program.to_owned(), args };
        Ok(fs::write(self.records.join(name), serde_json::to_vec(&record)?)?)
    }

    /// Starts a stopped process as it was started before.
    pub fn start_again(&self, name: &str) -> anyhow::Result<()> {
        let record = self.record(name)?;
        if record.is_running() { Ok(()) } else { self.start(name, &record.program, record.args) }
    }

    /// Stops a process, and starts it with one more argument. [`Self::start_again`] goes without it.
    pub fn restart_with(&self, name: &str, signal: Signal, argument: &str) -> anyhow::Result<()> {
        let Record { program, args, .. } = self.record(name)?;
        self.stop(name, signal)?;
        self.start(name, &program, [args.clone(), vec![argument.to_owned()]].concat())?;
        Ok(fs::write(self.records.join(name), serde_json::to_vec(&Record { args, ..self.record(name)? })?)?)
    }

    pub fn signal(&self, name: &str, signal: Signal) -> anyhow::Result<()> {
        let record = self.record(name)?;
        if let Some(pid) = Pid::from_raw(record.pid).filter(|_| record.is_running()) {
            kill_process(pid, signal).or_else(|error| if record.is_running() { Err(error) } else { Ok(()) })?;
        }
        Ok(())
    }

    /// Signals a process, and waits for it to end.
    pub fn stop(&self, name: &str, signal: Signal) -> anyhow::Result<()> {
        self.signal(name, signal)?;
        let deadline = Instant::now() + EXIT_PATIENCE;
        while self.is_running(name) {
            ensure!(Instant::now() < deadline, "{name} did not stop");
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    /// Ends a process, and forgets it and its log.
    pub fn discard(&self, name: &str) -> anyhow::Result<()> {
        self.stop(name, Signal::KILL)?;
        Ok([self.records.join(name), self.log(name)].iter().try_for_each(fs::remove_file)?)
    }

    pub fn is_running(&self, name: &str) -> bool {
        self.record(name).is_ok_and(|record| record.is_running())
    }

    /// Fails, with the end of its log, if a process has ended.
    pub(crate) fn check(&self, name: &str) -> anyhow::Result<()> {
        let log = || fs::read_to_string(self.log(name)).unwrap_or_default();
        ensure!(
            self.is_running(name),
            "{name} has ended. Its last words: {}",
            log().lines().last().unwrap_or_default()
        );
        Ok(())
    }

    pub fn pid(&self, name: &str) -> anyhow::Result<i32> {
        Ok(self.record(name)?.pid)
    }

    /// The value of one of a process's `--flag=value` arguments.
    pub fn argument(&self, name: &str, flag: &str) -> anyhow::Result<String> {
        let value = |arg: &String| Some(arg.strip_prefix(flag)?.strip_prefix('=')?.to_owned());
        self.record(name)?.args.iter().find_map(value).with_context(|| format!("{name} has no {flag}"))
    }

    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.records).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
    }

    pub fn log(&self, name: &str) -> PathBuf {
        self.logs.join(format!("{name}.log"))
    }

    fn record(&self, name: &str) -> anyhow::Result<Record> {
        let text = fs::read(self.records.join(name)).with_context(|| format!("{name} was never started"))?;
        Ok(serde_json::from_slice(&text)?)
    }
}

/// A loopback port that is free now. It lies below the kernel's range for outgoing connections, so none takes it.
pub fn free_port() -> anyhow::Result<u16> {
    const PORTS: u32 = 10_000;
    static TRIED: AtomicU32 = AtomicU32::new(0);
    let next = || {
        u16::try_from(20_000 + (std::process::id() % 100 * 100 + TRIED.fetch_add(1, Ordering::Relaxed)) % PORTS).ok()
    };
    let mut candidates = std::iter::from_fn(next).take(PORTS as usize);
    candidates.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).context("no port is free")
}
