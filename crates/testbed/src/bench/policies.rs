//! Starts the hub on Deployments that each have a policy and a ConfigMap of their own.

use std::path::Path;
use std::time::Instant;

use serde_json::{Value, json};

use super::figures::Figures;
use super::load::{self, NAMESPACE};
use super::rig::{Rig, until_there_are};
use crate::progress;

pub(super) async fn run(dir: &Path, workloads: u32) -> anyhow::Result<Figures> {
    let rig = Rig::with_push_members(dir, 2).await?;
    rig.settle().await?;
    rig.stop_hub()?;
    progress(&format!("Creating {workloads} Deployments, ConfigMaps and policies while the hub is stopped"));
    let (deployments, config_maps) = (load::deployments_in(NAMESPACE), load::config_maps_in(NAMESPACE));
    let policies = format!("/apis/policy.karmada.io/v1alpha1/namespaces/{NAMESPACE}/propagationpolicies");
    let members = rig.fleet.members();
    load::create_all(&rig.hub, &config_maps, (0..workloads).map(load::config_map)).await?;
    load::create_all(&rig.hub, &deployments, (0..workloads).map(deployment)).await?;
    load::create_all(&rig.hub, &policies, (0..workloads).map(|number| policy(number, &members))).await?;
    let before = rig.writes().await?;

    progress("Starting the hub");
    let started = Instant::now();
    rig.start_hub().await?;
    for member in &rig.members {
        until_there_are(member, &deployments, workloads).await?;
        until_there_are(member, &config_maps, workloads).await?;
    }
    let delivery = started.elapsed().as_secs_f64();
    let (after, usage) = (rig.settle().await?, rig.usage()?);
    let reported = started.elapsed().as_secs_f64();
    rig.check(workloads, &[6, 6]).await?;

    let mut figures = Figures::default();
    figures.show("Seconds until every copy exists", delivery);
    figures.show("Seconds until the writes have stopped", reported);
    figures.show("Hub writes for each workload", after.to_hub_since(&before) / f64::from(workloads));
    figures.show("CPU seconds", usage.cpu_seconds);
    figures.under("Peak memory, MiB", usage.peak_mib, 200.0);
    Ok(figures)
}

fn deployment(number: u32) -> Value {
    let mut deployment = load::deployment(number);
    deployment["spec"]["template"]["spec"]["containers"][0]["envFrom"] =
        json!([{"configMapRef": {"name": load::name(number)}}]);
    deployment
}

fn policy(number: u32, members: &[String]) -> Value {
    let (mut policy, name) = (load::policy(load::duplicated(members)), json!(load::name(number)));
    policy["spec"]["resourceSelectors"][0]["name"] = name.clone();
    policy["spec"]["propagateDeps"] = json!(true);
    policy["metadata"]["name"] = name;
    policy
}
