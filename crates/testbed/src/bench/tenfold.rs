//! Delivers ten times as many Deployments, and edits one of them all through the burst and through a restart.

use std::path::Path;
use std::time::{Duration, Instant};

use super::figures::{Figures, greatest, median};
use super::load::NAMESPACE;
use super::probe::{Carrier, Probe};
use super::rig::Rig;
use crate::{eventually, progress};

const PAUSE_IN_BURST: Duration = Duration::from_secs(5);
const PAUSE_IN_RESTART: Duration = Duration::from_millis(500);

pub(super) async fn run(dir: &Path, deployments: u32) -> anyhow::Result<Figures> {
    let (_, base_before, _) = burst(dir, deployments).await?;
    let (rig, seconds, in_burst) = burst(dir, 10 * deployments).await?;
    let started = Instant::now();
    rig.settle().await?;
    let (reporting, usage) = (started.elapsed().as_secs_f64(), rig.usage()?);
    rig.check(10 * deployments, &[1, 2, 3]).await?;

    progress("Restarting the hub");
    let mut probe = Probe::new(&rig, NAMESPACE, Carrier::Eskadra).await?;
    rig.stop_hub()?;
    let restart = async {
        let started = Instant::now();
        rig.start_hub().await?;
        // Each template has had its turn, and nothing waits for one.
        let is_through = async || {
            let turns = rig.metric_with("eskadra_reconciles_total", r#"queue="template""#).await?;
            let waiting = rig.metric("eskadra_queue_depth").await?;
            anyhow::ensure!(turns >= f64::from(10 * deployments) && waiting == 0.0, "{turns} turns, {waiting} waiting");
            Ok(())
        };
        eventually(600, is_through).await?;
        Ok(started.elapsed().as_secs_f64())
    };
    let (restart, in_restart) = probe.during(PAUSE_IN_RESTART, restart).await?;
    rig.settle().await?;
    let restarted = rig.usage()?;
    drop(probe);
    drop(rig);
    // A short run varies as much as the floor does, so it too is measured before and after.
    let base = base_before.midpoint(burst(dir, deployments).await?.1);

    let mut figures = Figures::default();
    figures.show(&format!("Seconds until every copy of {deployments} Deployments exists"), base);
    figures.show("Seconds for ten times as many", seconds);
    figures.at_most("  times as long", seconds / base, 12.0);
    figures.show("Seconds more until the writes have stopped", reporting);
    figures.show("CPU seconds", usage.cpu_seconds);
    figures.at_most("Peak memory, MiB", usage.peak_mib.max(restarted.peak_mib), 300.0);
    figures.show("Seconds that a restart takes to look at everything", restart);
    figures.show("CPU seconds of the restart", restarted.cpu_seconds);
    for (when, times) in [("burst", in_burst), ("restart", in_restart)] {
        let what = format!("Seconds for an edit during the {when}, slowest of {}", times.len());
        figures.at_most(&what, greatest(times.iter().copied()), 2.0);
        figures.show("  median", median(times));
    }
    Ok(figures)
}

/// On a fresh fleet. Returns the seconds that it took, and those of each edit.
async fn burst(dir: &Path, deployments: u32) -> anyhow::Result<(Rig, f64, Vec<f64>)> {
    let rig = Rig::with_push_members(dir, 3).await?;
    rig.divide().await?;
    rig.deliver(0..1).await?;
    let mut probe = Probe::new(&rig, NAMESPACE, Carrier::Eskadra).await?;
    let (seconds, edits) = probe.during(PAUSE_IN_BURST, rig.deliver(1..deployments)).await?;
    drop(probe);
    Ok((rig, seconds, edits))
}
