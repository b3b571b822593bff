//! Plays the members' Deployment controllers while pods turn ready one at a time, and counts the hub's writes.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::ensure;
use serde_json::json;

use super::figures::Figures;
use super::load::{self, NAMESPACE};
use super::rig::{Rig, until_there_are};
use crate::{eventually, progress};

const WORKLOADS: u32 = 10;
/// Divided 1:2:3.
const REPLICAS: u32 = 60;
/// Between two pods of one copy. It is slow enough that a short wait for more news would gather none.
const PACE: Duration = Duration::from_secs(1);

pub(super) async fn run(dir: &Path) -> anyhow::Result<Figures> {
    let (rig, all) = (Rig::with_push_members(dir, 3).await?, &load::deployments_in(NAMESPACE));
    rig.divide().await?;
    let large = (0..WORKLOADS).map(load::deployment).map(|mut deployment| {
        deployment["spec"]["replicas"] = json!(REPLICAS);
        deployment
    });
    load::create_all(&rig.hub, all, large).await?;
    for member in &rig.members {
        until_there_are(member, all, WORKLOADS).await?;
    }
    let (before, idle) = (rig.settle().await?, rig.usage()?);

    progress("Turning pods ready, one a second in each copy");
    let (mut pace, started) = (tokio::time::interval(PACE), Instant::now());
    for ready in 1..=REPLICAS / 2 {
        pace.tick().await;
        let copies = (1..).map(|weight| weight * REPLICAS / 6).zip(&rig.members).filter(|(share, _)| ready <= *share);
        let copies = copies.flat_map(|copy| (0..WORKLOADS).map(move |number| (copy, load::name(number))));
        load::make_all(copies.map(|((share, member), name)| async move {
            let status = json!({"observedGeneration": 1, "replicas": share, "updatedReplicas": share,
                "readyReplicas": ready, "availableReplicas": ready, "unavailableReplicas": share - ready});
            member.merge(&format!("{all}/{name}/status"), &json!({"status": status})).await
        }))
        .await?;
    }
    let last_pod = Instant::now();
    eventually(60, async || {
        let templates = rig.hub.list(all).await?;
        ensure!(
            templates.iter().all(|template| template["status"]["readyReplicas"] == REPLICAS),
            "not every pod is counted"
        );
        Ok(())
    })
    .await?;
    let (lag, seconds) = (last_pod.elapsed().as_secs_f64(), started.elapsed().as_secs_f64());
    let (after, usage) = (rig.settle().await?, rig.usage()?);

    let mut figures = Figures::default();
    figures.under("Hub writes for each pod", after.to_hub_since(&before) / f64::from(WORKLOADS * REPLICAS), 1.0);
    figures.at_most("Seconds from the last pod until every template shows it", lag, 2.0);
    figures.show("Seconds", seconds);
    figures.show("CPU seconds", usage.cpu_seconds - idle.cpu_seconds);
    figures.show("Peak memory, MiB", usage.peak_mib);
    Ok(figures)
}
