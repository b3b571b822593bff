//! Edits one namespace's Deployment while another floods the hub: with many objects, with large ones, and with slow scripts.

use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::figures::{Figures, greatest, median};
use super::load::{self, NAMESPACE};
use super::probe::{Carrier, Probe};
use super::rig::{Rig, until_there_are};
use crate::{eventually, progress};

const PAUSE: Duration = Duration::from_secs(1);
const LARGE_CONFIG_MAPS: u32 = 60;
const LARGE_DEPLOYMENTS: u32 = 5;
const VARIABLES: u32 = 20_000;
const SLOW_OBJECTS: u32 = 300;
const GROUP: &str = "bench.example";

/// It stays just within the steps that a call may take.
const SLOW_SCRIPT: &str = "function GetReplicas(it) local n = 0 for i = 1, 4500000 do n = n + 1 end return 1 end";

type Maker<'a> = &'a dyn Fn(u32) -> Value;

pub(super) async fn run(dir: &Path, objects: u32) -> anyhow::Result<Figures> {
    let rig = Rig::with_push_members(dir, 3).await?;
    define_slow_kind(&rig).await?;
    rig.divide().await?;
    rig.deliver(0..1).await?;

    let large_config_map = |number| json!({"metadata": {"name": load::name(number)}, "data": {"text": noise(number)}});
    let slow =
        |number| json!({"apiVersion": format!("{GROUP}/v1"), "kind": "Slow", "metadata": {"name": load::name(number)}});
    let floods: [(&str, &str, &str, u32, Maker); 4] = [
        ("ConfigMaps of 1 MB", "v1", "ConfigMap", LARGE_CONFIG_MAPS, &large_config_map),
        ("Deployments with 20,000 variables", "apps/v1", "Deployment", LARGE_DEPLOYMENTS, &large_deployment),
        ("objects with a slow script", &format!("{GROUP}/v1"), "Slow", SLOW_OBJECTS, &slow),
        ("Deployments", "apps/v1", "Deployment", objects, &load::deployment),
    ];
    let mut figures = Figures::default();
    for (number, (what, api_version, kind, count, object)) in floods.into_iter().enumerate() {
        progress(&format!("Flooding with {count} {what}"));
        let (namespace, mut policy) = (format!("flood-{number}"), load::policy(json!({})));
        policy["spec"]["resourceSelectors"] = json!([{"apiVersion": api_version, "kind": kind}]);
        rig.hub.apply(&load::namespace(&namespace), "").await?;
        rig.hub.apply(&policy, &namespace).await?;
        // Counting is part of the work, though nothing reaches this limit.
        let mut quota =
            json!({"apiVersion": policy["apiVersion"], "kind": "FederatedResourceQuota", "metadata": {"name": "all"}});
        quota["spec"] = json!({"overall": {"pods": 100_000_000}});
        rig.hub.apply(&quota, &namespace).await?;
        let root = if api_version == "v1" { "api" } else { "apis" };
        let path = format!("/{root}/{api_version}/namespaces/{namespace}/{}s", kind.to_lowercase());
        let flood = async {
            let started = Instant::now();
            load::create_all(&rig.hub, &path, (0..count).map(object)).await?;
            for member in &rig.members {
                until_there_are(member, &path, count).await?;
            }
            Ok(started.elapsed().as_secs_f64())
        };
        let (seconds, edits) = Probe::new(&rig, NAMESPACE, Carrier::Eskadra).await?.during(PAUSE, flood).await?;
        figures.show(&format!("Seconds for {count} {what}"), seconds);
        figures.at_most(
            &format!("  another namespace's edit, slowest of {}", edits.len()),
            greatest(edits.iter().copied()),
            2.0,
        );
        figures.show("  median", median(edits));
    }
    Ok(figures)
}

/// A million characters that hardly compress.
fn noise(seed: u32) -> String {
    let mut random = fastrand::Rng::with_seed(seed.into());
    std::iter::repeat_with(|| random.alphanumeric()).take(1_000_000).collect()
}

fn large_deployment(number: u32) -> Value {
    let (mut deployment, variable) = (load::deployment(number), |it| json!({"name": format!("V{it}"), "value": "1"}));
    deployment["spec"]["template"]["spec"]["containers"][0]["env"] = (0..VARIABLES).map(variable).collect();
    deployment
}

async fn define_slow_kind(rig: &Rig) -> anyhow::Result<()> {
    let version =
        json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("slows.{GROUP}")},
        "spec": {"group": GROUP, "scope": "Namespaced", "names": {"plural": "slows", "kind": "Slow"}, "versions": [version]},
    });
    for server in rig.members.iter().chain([&rig.hub]) {
        server.apply(&definition, "").await?;
        eventually(60, async || server.get(&format!("/apis/{GROUP}/v1/slows")).await).await?;
    }
    let script = json!({
        "apiVersion": "config.karmada.io/v1alpha1",
        "kind": "ResourceInterpreterCustomization",
        "metadata": {"name": "slows"},
        "spec": {
            "target": {"apiVersion": format!("{GROUP}/v1"), "kind": "Slow"},
            "customizations": {"replicaResource": {"luaScript": SLOW_SCRIPT}},
        },
    });
    rig.hub.apply(&script, "").await.map(drop)
}
