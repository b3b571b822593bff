//! What the gateway adds to a request, what it takes from a stream, and what idle tunnels cost.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::ensure;
use eskadra_gateway::tunnel::Dialer;
use eskadra_runtime::{Server, kubeconfig};
use serde_json::json;

use super::figures::{Figures, median};
use super::load::{self, NAMESPACE};
use super::rig::Rig;
use super::usage::Usage;
use crate::{CLUSTERS, GATEWAY_PROCESS, HUB, Kube, Options, PULL_MEMBER, eventually, output_of, progress};

const REQUESTS: usize = 500;
/// Of half a mebibyte each. Their list is the stream.
const LARGE_OBJECTS: usize = 100;
const ROUNDS: usize = 9;
/// Every tunnel has been checked and pinged by then.
const IDLE: Duration = Duration::from_secs(60);

pub(super) async fn run(dir: &Path, tunnels: u32) -> anyhow::Result<Figures> {
    let (rig, mut figures) = (Rig::up(Options::new(dir.to_owned())).await?, Figures::default());
    for (member, mode) in [("member1", "push"), (PULL_MEMBER, "pull")] {
        progress(&format!("Calling {member} directly and through the gateway, in turn"));
        let ways = [rig.fleet.kube(member).await?, through_gateway(&rig, member).await?];
        let (small, large) =
            (format!("/api/v1/namespaces/{NAMESPACE}"), format!("/api/v1/namespaces/{NAMESPACE}/configmaps"));
        eventually(60, async || ways[1].get(&small).await).await?;
        let object =
            |number| json!({"metadata": {"name": format!("large-{number}")}, "data": {"text": "x".repeat(512 << 10)}});
        load::create_all(&ways[0], &large, (0..LARGE_OBJECTS).map(object)).await?;

        let [direct, through] = seconds(&ways, &small, REQUESTS).await?;
        figures.show(&format!("Milliseconds for a direct request, {mode}"), direct * 1000.0);
        figures.under(&format!("Milliseconds that the gateway adds, {mode}"), (through - direct) * 1000.0, 5.0);
        let [direct, through] = seconds(&ways, &large, ROUNDS).await?;
        figures.show(&format!("MiB a second, directly, {mode}"), LARGE_OBJECTS as f64 / 2.0 / direct);
        figures.at_most(&format!("A stream's time through the gateway, x the direct, {mode}"), through / direct, 1.5);
    }

    progress(&format!("Opening {tunnels} tunnels"));
    // It would make a namespace for each.
    rig.stop_hub()?;
    let names = Vec::from_iter((0..tunnels).map(|number| format!("edge-{number}")));
    let cluster = |name| json!({"apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster", "metadata": {"name": name}, "spec": {"syncMode": "Pull"}});
    load::create_all(&rig.hub, CLUSTERS, names.iter().map(cluster)).await?;
    let hub = kubeconfig::load(Some(&rig.fleet.kubeconfig(HUB)), None).await?.connect(Server::hub)?;
    let dialer = |cluster| Dialer { cluster, member: hub.clone(), consent: Default::default(), url: None };
    let _agents = Vec::from_iter(
        names.into_iter().map(|name| eskadra_runtime::spawn(dialer(name).run(hub.clone(), String::new()))),
    );
    let all_are_open = async || {
        let open = rig.metric_of(GATEWAY_PROCESS, "eskadra_gateway_tunnels", "").await?;
        ensure!(open == f64::from(tunnels + 1), "{open} tunnels are open");
        Ok(())
    };
    eventually(300, all_are_open).await?;
    let before = Usage::of(rig.fleet.processes.pid(GATEWAY_PROCESS)?)?;
    tokio::time::sleep(IDLE).await;
    let after = Usage::of(rig.fleet.processes.pid(GATEWAY_PROCESS)?)?;
    all_are_open().await?;
    figures.under(&format!("MiB with {tunnels} idle tunnels"), after.mib, 100.0);
    figures.show("Cores that they take", (after.cpu_seconds - before.cpu_seconds) / IDLE.as_secs_f64());
    Ok(figures)
}

async fn through_gateway(rig: &Rig, member: &str) -> anyhow::Result<Kube> {
    let file = rig.fleet.state().join(format!("through-{member}.kubeconfig"));
    output_of(rig.fleet.eskadra("kubeconfig").args(["--member", member, "--output"]).arg(&file)).await?;
    let grant = "create clusterrolebinding hub --clusterrole=cluster-admin --group=eskadra:system:masters";
    output_of(rig.fleet.kubectl(member).args(grant.split(' '))).await?;
    Kube::connect(&file).await
}

/// The median for each way. They take turns, so both see the same machine.
async fn seconds(ways: &[Kube; 2], path: &str, rounds: usize) -> anyhow::Result<[f64; 2]> {
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..rounds {
        for (way, times) in ways.iter().zip(&mut times) {
            let (request, began) = (http::Request::get(path).body(Vec::new())?, Instant::now());
            futures::io::copy_buf(way.client.request_stream(request).await?, &mut futures::io::sink()).await?;
            times.push(began.elapsed().as_secs_f64());
        }
    }
    Ok(times.map(median))
}
