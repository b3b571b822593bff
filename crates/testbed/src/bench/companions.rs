//! Measures what it costs the hub to keep workloads together with their Services, among few other Services and many.

use std::path::Path;

use anyhow::ensure;
use serde_json::{Value, json};

use super::figures::Figures;
use super::load;
use super::rig::Rig;
use crate::progress;

const WORKLOADS: u32 = 400;
const OTHER_SERVICES: u32 = 5000;

/// Headless, so that the hub has no addresses to allocate.
fn service(number: u32) -> Value {
    let name = load::name(number);
    json!({"metadata": {"name": name}, "spec": {"clusterIP": "None", "selector": {"app": name}}})
}

pub(super) async fn run(dir: &Path) -> anyhow::Result<Figures> {
    let rig = Rig::with_push_members(dir, 3).await?;
    let services = async |namespace: &str, count: u32| {
        rig.hub.apply(&load::namespace(namespace), "").await?;
        let path = format!("/api/v1/namespaces/{namespace}/services");
        load::create_all(&rig.hub, &path, (0..count).map(service)).await.map(|()| path)
    };
    let cost = async |namespace: &str| {
        let path = services(namespace, WORKLOADS).await?;
        let mut together = load::policy(load::divided(&rig.fleet.members()));
        together["metadata"]["annotations"] = json!({"eskadra.dev/keep-together": "true"});
        rig.hub.apply(&together, namespace).await?;
        rig.settle().await?;
        let before = rig.usage()?.cpu_seconds;
        load::create_all(&rig.hub, &load::deployments_in(namespace), (0..WORKLOADS).map(load::deployment)).await?;
        rig.settle().await?;
        ensure!(rig.members[0].list(&path).await?.len() == WORKLOADS as usize, "not every Service has followed");
        Ok(rig.usage()?.cpu_seconds - before)
    };
    progress(&format!(
        "Keeping {WORKLOADS} Deployments together with their Services, and again beside {OTHER_SERVICES} others"
    ));
    let among_few = cost("few").await?;
    services("others", OTHER_SERVICES).await?;
    let mut figures = Figures::default();
    figures.show("CPU seconds among few Services", among_few);
    figures.at_most("  times that, among many", cost("many").await? / among_few, 1.25);
    Ok(figures)
}
