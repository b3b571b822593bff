//! Runs 100 push members: idle, then with a few workloads each, then with one binding on them all.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::ensure;
use serde_json::json;
use tokio::task::JoinSet;

use super::figures::Figures;
use super::rig::{Rig, until_there_are};
use super::{aliases, load};
use crate::client::has_condition;
use crate::{CLUSTERS, eventually, progress, relay};

const SERVERS: u8 = 10;
const NAMES_FOR_EACH: usize = 10;
const WORKLOADS_IN_EACH: u32 = 2;
const IDLE: Duration = Duration::from_secs(60);
/// etcd's default limit on one request.
const ETCD_LIMIT_KIB: f64 = 1536.0;

pub(super) async fn run(dir: &Path) -> anyhow::Result<Figures> {
    let (rig, mut proxies) = (Rig::with_push_members(dir, SERVERS).await?, JoinSet::new());
    rig.hub.delete(&format!("/api/v1/namespaces/{}", load::NAMESPACE)).await?;
    rig.settle().await?;
    let few = rig.usage()?;

    progress("Adding members that share those API servers");
    let mut names = Vec::new();
    for (member, server) in rig.fleet.members().into_iter().zip(&rig.members) {
        let url = relay::serve(&rig.fleet, &member, &mut proxies, aliases::forward).await?;
        let secret = rig.hub.get(&format!("{CLUSTERS}/{member}")).await?["spec"]["secretRef"].take();
        for alias in (1..NAMES_FOR_EACH).map(|number| format!("{member}-{number}")) {
            let spec = json!({"syncMode": "Push", "apiEndpoint": format!("{url}/{alias}"), "secretRef": secret});
            let (version, metadata) = ("cluster.karmada.io/v1alpha1", json!({"name": alias}));
            let cluster = json!({"apiVersion": version, "kind": "Cluster", "metadata": metadata, "spec": spec});
            rig.hub.post(CLUSTERS, &cluster).await?;
            names.push((alias, server));
        }
        names.push((member, server));
    }
    eventually(300, async || {
        let ready = rig.hub.list(CLUSTERS).await?.iter().filter(|cluster| has_condition(cluster, "Ready")).count();
        ensure!(ready == names.len(), "{ready} members are Ready");
        Ok(())
    })
    .await?;
    let (before, joined) = (rig.settle().await?, rig.usage()?);
    tokio::time::sleep(IDLE).await;
    let (after, idle) = (rig.writes().await?, rig.usage()?);

    progress("Sending Deployments to each, in a namespace of its own");
    for (name, server) in &names {
        server.apply(&load::namespace(name), "").await?;
        rig.hub.apply(&load::skipped_namespace(name), "").await?;
        rig.hub.apply(&load::policy(load::duplicated(std::slice::from_ref(name))), name).await?;
    }
    let started = Instant::now();
    for (name, _) in &names {
        load::create_all(&rig.hub, &load::deployments_in(name), (0..WORKLOADS_IN_EACH).map(load::deployment)).await?;
    }
    for (name, server) in &names {
        until_there_are(server, &load::deployments_in(name), WORKLOADS_IN_EACH).await?;
    }
    let delivery = started.elapsed().as_secs_f64();
    rig.settle().await?;
    let loaded = rig.usage()?;
    let binding_kib = widest_binding_kib(&rig, names.len()).await?;

    let (mut figures, added) = (Figures::default(), (names.len() - usize::from(SERVERS)) as f64);
    figures.remark(&format!(
        "{} members share {SERVERS} real API servers. The benchmark wrote {added} of the Cluster objects itself, and a proxy",
        names.len()
    ));
    figures.remark("gives each its own identity. Workloads lie in disjoint namespaces, which are labelled to skip.");
    figures.under("Memory for each idle member, MiB", (idle.mib - few.mib) / added, 1.0);
    figures.at_most("Writes in an idle minute, Leases aside", after.since(&before), 0.0);
    figures.show("CPU seconds in that minute", idle.cpu_seconds - joined.cpu_seconds);
    figures.show(&format!("Seconds to deliver {} workloads", names.len() * WORKLOADS_IN_EACH as usize), delivery);
    figures.show("CPU seconds until their statuses are in", loaded.cpu_seconds - idle.cpu_seconds);
    figures.show("Peak memory, MiB", rig.usage()?.peak_mib);
    figures.show("KiB of a binding on every member", binding_kib);
    figures.at_most("  share of etcd's limit", binding_kib / ETCD_LIMIT_KIB, 0.1);
    Ok(figures)
}

/// Dispatching is suspended, or members that share a server would fight over the copy.
async fn widest_binding_kib(rig: &Rig, members: usize) -> anyhow::Result<f64> {
    let (namespace, mut policy) = ("everywhere", load::policy(json!({})));
    policy["spec"]["suspension"] = json!({"dispatching": true});
    rig.hub.apply(&load::skipped_namespace(namespace), "").await?;
    rig.hub.apply(&policy, namespace).await?;
    rig.hub.post(&load::deployments_in(namespace), &load::deployment(0)).await?;
    rig.settle().await?;
    let binding = rig.hub.get(&format!("{}/{}-deployment", load::bindings_in(namespace), load::name(0))).await?;
    let reported = binding["status"]["aggregatedStatus"].as_array().map_or(0, Vec::len);
    ensure!(reported == members, "the binding tells of {reported} members");
    Ok(binding.to_string().len() as f64 / 1024.0)
}
