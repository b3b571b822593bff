//! Times an offline plan over 100 clusters, from starting the command until its JSON is read.

use std::path::Path;
use std::time::Instant;

use anyhow::ensure;
use serde_json::{Value, json};

use super::figures::{Figures, median};
use super::load;
use crate::{Access, output_of};

const CLUSTERS: u32 = 100;
/// Each workload's policy weighs this many of the clusters.
const WEIGHED: u32 = 10;
const RUNS: usize = 3;

fn cluster_name(number: u32) -> String {
    format!("member{number}")
}

/// A policy for each team of a hundred workloads, and an override of the image in every other cluster.
fn files(workloads: u32) -> anyhow::Result<String> {
    let clusters = (0..CLUSTERS).map(|number| {
        let metadata = json!({"name": cluster_name(number), "labels": {"mirror": (number % 2 == 0).to_string()}});
        json!({"apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster", "metadata": metadata, "spec": {"syncMode": "Push"}})
    });
    let in_team = |mut object: Value, team: u32| {
        object["metadata"]["namespace"] = json!(format!("team-{team}"));
        object
    };
    let policies = (0..workloads.div_ceil(100)).map(|team| {
        let members = Vec::from_iter((0..WEIGHED).map(|place| cluster_name((team * WEIGHED + place) % CLUSTERS)));
        in_team(load::policy(load::divided(&members)), team)
    });
    let rule = json!({
        "targetCluster": {"labelSelector": {"matchLabels": {"mirror": "true"}}},
        "overriders": {"imageOverrider": [{"component": "Registry", "operator": "replace", "value": "mirror.example"}]},
    });
    let mirror = json!({"apiVersion": "policy.karmada.io/v1alpha1", "kind": "ClusterOverridePolicy", "metadata": {"name": "mirror"}, "spec": {"overrideRules": [rule]}});
    let deployments = (0..workloads).map(|number| {
        let mut object = in_team(load::deployment(number), number / 100);
        (object["apiVersion"], object["kind"]) = (json!("apps/v1"), json!("Deployment"));
        object
    });
    let objects = clusters.chain(policies).chain([mirror]).chain(deployments);
    objects.map(|object| Ok(format!("---\n{}", serde_yaml::to_string(&object)?))).collect()
}

/// The median of the seconds, and how many copies are planned.
async fn time(dir: &Path, workloads: u32) -> anyhow::Result<(f64, usize)> {
    let (file, mut seconds, mut output) = (dir.join("plan.yaml"), Vec::new(), String::new());
    std::fs::write(&file, files(workloads)?)?;
    let mut command = Access::new(dir, 0, None)?.eskadra("plan --offline -o json");
    command.arg("-f").arg(&file);
    for _ in 0..RUNS {
        let started = Instant::now();
        output = output_of(&mut command).await?;
        seconds.push(started.elapsed().as_secs_f64());
    }
    let plan: Value = serde_json::from_str(&output)?;
    let replicas = Vec::from_iter(
        plan["changes"].as_array().into_iter().flatten().filter_map(|change| change["replicas"].as_u64()),
    );
    ensure!(replicas.iter().sum::<u64>() == 6 * u64::from(workloads), "not every replica is planned");
    Ok((median(seconds), replicas.len()))
}

pub(super) async fn run(dir: &Path, workloads: u32) -> anyhow::Result<Figures> {
    std::fs::create_dir_all(dir)?;
    let ((seconds, copies), (tenfold, _)) = (time(dir, workloads).await?, time(dir, 10 * workloads).await?);
    let mut figures = Figures::default();
    figures.under(&format!("Seconds to plan {workloads} workloads over {CLUSTERS} clusters"), seconds, 2.0);
    figures.show("  copies", copies as f64);
    figures.show("Seconds to plan ten times as many", tenfold);
    figures.at_most("  times that", tenfold / seconds, 12.0);
    Ok(figures)
}
