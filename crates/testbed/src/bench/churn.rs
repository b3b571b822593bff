//! Edits, replaces, joins and unjoins in rounds, and compares what the hub holds early on and at the end.

use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::json;

use super::figures::{Figures, median};
use super::load::{self, NAMESPACE};
use super::rig::{Rig, until_there_are};
use crate::{output_of, progress};

const WORKLOADS: u32 = 100;
/// In each round so many are replaced by ones with new names, which shows what is kept by name and never dropped.
const REPLACED: u32 = 20;
const VISITOR: &str = "member3";

pub(super) async fn run(dir: &Path, minutes: u32) -> anyhow::Result<Figures> {
    let rig = Rig::with_push_members(dir, 3).await?;
    rig.hub.apply(&load::policy(json!({})), NAMESPACE).await?;
    rig.deliver(0..WORKLOADS).await?;

    progress(&format!("Editing, replacing, unjoining and joining for {minutes} minutes"));
    let (mut samples, started, first) = (Vec::new(), Instant::now(), rig.usage()?);
    for number in (0..).take_while(|_| started.elapsed() < Duration::from_mins(minutes.into())) {
        round(&rig, number).await?;
        rig.settle().await?;
        let usage = rig.usage()?;
        samples.push([usage.mib, rig.metric("eskadra_tasks").await?, usage.sockets]);
    }
    let (mut figures, last) = (Figures::default(), rig.usage()?);
    figures.show("Rounds", samples.len() as f64);
    figures.show("Seconds", started.elapsed().as_secs_f64());
    figures.show("CPU seconds", last.cpu_seconds - first.cpu_seconds);
    figures.show("Peak memory, MiB", last.peak_mib);
    // The first quarter is the warm-up.
    let quarter = samples.len().div_ceil(4);
    for (index, what) in ["Memory, MiB,", "Tasks", "Sockets"].into_iter().enumerate() {
        let early = median(samples.iter().skip(quarter).take(quarter).map(|sample| sample[index]));
        let late = median(samples.iter().rev().take(quarter).map(|sample| sample[index]));
        figures.show(&format!("{what} in the last quarter, median"), late);
        figures.at_most("  times the second quarter", late / early, 1.1);
    }
    Ok(figures)
}

async fn round(rig: &Rig, number: u32) -> anyhow::Result<()> {
    let (all, oldest) = (&load::deployments_in(NAMESPACE), number * REPLACED);
    let paths = |numbers: std::ops::Range<u32>| numbers.map(|number| format!("{all}/{}", load::name(number)));
    let edit = &load::edit(&number.to_string());
    load::make_all(paths(oldest..oldest + WORKLOADS).map(|path| async move { rig.hub.merge(&path, edit).await }))
        .await?;
    load::make_all(paths(oldest..oldest + REPLACED).map(|path| async move { rig.hub.delete(&path).await })).await?;
    load::create_all(&rig.hub, all, (oldest + WORKLOADS..).take(REPLACED as usize).map(load::deployment)).await?;

    output_of(rig.fleet.eskadra("unjoin").args([VISITOR, "--purge", "--yes"])).await?;
    output_of(&mut rig.fleet.join_command(VISITOR, &rig.fleet.kubeconfig(VISITOR))).await?;
    for member in &rig.members {
        until_there_are(member, all, WORKLOADS).await?;
    }
    Ok(())
}
