//! Fills the hub with objects that no policy selects: of a kind that none names, then of one that is watched.

use std::path::Path;

use serde_json::{Value, json};

use super::figures::Figures;
use super::load::{self, NAMESPACE};
use super::rig::Rig;
use crate::progress;

pub(super) async fn run(dir: &Path, objects: u32) -> anyhow::Result<Figures> {
    let rig = Rig::with_push_members(dir, 1).await?;
    let mut policy = load::policy(json!({}));
    policy["spec"]["resourceSelectors"][0]["labelSelector"] = json!({"matchLabels": {"app": load::name(0)}});
    rig.hub.apply(&policy, NAMESPACE).await?;
    rig.deliver(0..1).await?;

    let (mut figures, count) = (Figures::default(), f64::from(objects));
    let kinds = [
        ("ConfigMap", load::config_maps_in(NAMESPACE), load::config_map as fn(u32) -> Value, 0.1),
        ("Deployment", load::deployments_in(NAMESPACE), load::deployment, 1.5),
    ];
    for (kind, path, make, limit_kib) in kinds {
        progress(&format!("Creating {objects} {kind}s that no policy selects"));
        let (before, idle) = (rig.settle().await?, rig.usage()?);
        load::create_all(&rig.hub, &path, (1..=objects).map(make)).await?;
        let (after, full) = (rig.settle().await?, rig.usage()?);
        figures.at_most(&format!("KiB of memory for each {kind}"), (full.mib - idle.mib) * 1024.0 / count, limit_kib);
        figures.at_most("  CPU milliseconds", (full.cpu_seconds - idle.cpu_seconds) * 1000.0 / count, 1.0);
        figures.at_most("  writes by Eskadra, in all", after.since(&before) - count, 0.0);
    }
    figures.show("Peak memory, MiB", rig.usage()?.peak_mib);
    Ok(figures)
}
