//! Many FederatedHPAs at a steady load, and then a few jumps in it.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::ensure;
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::figures::{Figures, greatest, median};
use super::load::{self, NAMESPACE, create_with_status};
use super::rig::Rig;
use crate::client::has_condition;
use crate::{MetricsServer, eventually, progress};

const PERIOD: Duration = Duration::from_secs(15);
const STEADY_PERIODS: u32 = 4;
const JUMPS: u32 = 5;
/// In thousandths of a core: half of a pod's request, which is the target.
const STEADY_LOAD: u64 = 50;

/// As it would be an hour after the member's controllers had made it.
fn pod(workload: u32, number: u64) -> Value {
    let (mut pod, long_ago) = (load::deployment(workload)["spec"]["template"].take(), "2020-01-01T00:00:00Z");
    pod["metadata"]["name"] = json!(format!("{}-{number}", load::name(workload)));
    let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": long_ago});
    pod["status"] = json!({"phase": "Running", "startTime": long_ago, "conditions": [ready]});
    pod
}

fn autoscaler(workload: u32) -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": load::name(workload)});
    let metric = json!({"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 50}}});
    let spec = json!({"scaleTargetRef": target, "maxReplicas": 12, "metrics": [metric]});
    json!({"apiVersion": "autoscaling.karmada.io/v1alpha1", "kind": "FederatedHPA", "metadata": {"name": load::name(workload)}, "spec": spec})
}

pub(super) async fn run(dir: &Path, workloads: u32) -> anyhow::Result<Figures> {
    let rig = Rig::with_push_members(dir, 3).await?;
    rig.divide().await?;
    rig.deliver(0..workloads).await?;
    progress("Creating their pods");
    let pods = format!("/api/v1/namespaces/{NAMESPACE}/pods");
    for (share, member) in (1..).zip(&rig.members) {
        let all = (0..workloads).flat_map(|workload| (0..share).map(move |number| pod(workload, number)));
        load::make_all(all.map(|pod| create_with_status(member, &pods, pod))).await?;
    }
    let meters =
        try_join_all(rig.fleet.members().iter().map(|member| MetricsServer::start(&rig.fleet, member))).await?;
    let set_load = |workload, each| {
        (1..).zip(&meters).for_each(|(share, meter)| meter.set_load(&load::name(workload), share * each))
    };
    (0..workloads).for_each(|workload| set_load(workload, STEADY_LOAD));
    rig.settle().await?;

    progress(&format!("Creating {workloads} FederatedHPAs"));
    let path = format!("/apis/autoscaling.karmada.io/v1alpha1/namespaces/{NAMESPACE}/federatedhpas");
    load::create_all(&rig.hub, &path, (0..workloads).map(autoscaler)).await?;
    eventually(300, async || {
        tokio::time::sleep(PERIOD / 3).await;
        let is_whole = |autoscaler: &&Value| {
            has_condition(autoscaler, "ScalingActive") && !autoscaler.to_string().contains("MetricsComplete")
        };
        let active = rig.hub.list(&path).await?.iter().filter(is_whole).count();
        ensure!(active == workloads as usize, "{active} autoscalers have all their metrics");
        Ok(())
    })
    .await?;
    let (before, early) = (rig.writes().await?, rig.usage()?);
    tokio::time::sleep(PERIOD * STEADY_PERIODS).await;
    let (after, late) = (rig.writes().await?, rig.usage()?);
    let [earlier, later] =
        [&before, &after].map(|counts| counts.to_hub.get("PATCH metricsreports/status").copied().unwrap_or(0) as f64);
    let report =
        rig.hub.get("/apis/eskadra.dev/v1alpha1/namespaces/karmada-es-member1/metricsreports/autoscaling").await?;

    // They are spread over a period, so that one comes just after a reading.
    let jump = async |workload: u32| {
        tokio::time::sleep(PERIOD * workload / JUMPS).await;
        let (path, started) = (format!("{}/{}", load::deployments_in(NAMESPACE), load::name(workload)), Instant::now());
        set_load(workload, 3 * STEADY_LOAD);
        eventually(120, async || {
            ensure!(rig.hub.get(&path).await?["spec"]["replicas"] == 12, "{path} is not scaled");
            Ok(started.elapsed().as_secs_f64())
        })
        .await
    };
    let reactions = try_join_all((0..JUMPS.min(workloads)).map(jump)).await?;

    let mut figures = Figures::default();
    figures.remark(&format!(
        "{workloads} FederatedHPAs over 3 members. The benchmark made the pods, and serves their metrics."
    ));
    figures.at_most(
        &format!("Writes in {STEADY_PERIODS} steady periods, reports aside"),
        after.since(&before) - (later - earlier),
        0.0,
    );
    figures.at_most("Reports for each member and period", (later - earlier) / f64::from(3 * STEADY_PERIODS), 1.25);
    figures.show("KiB of a report", report.to_string().len() as f64 / 1024.0);
    figures.show("CPU seconds in those periods", late.cpu_seconds - early.cpu_seconds);
    figures.at_most(
        "Seconds until a jump is acted on, slowest",
        greatest(reactions.clone()),
        2.0 * PERIOD.as_secs_f64(),
    );
    figures.show("  median", median(reactions));
    figures.show("Peak memory, MiB", rig.usage()?.peak_mib);
    Ok(figures)
}
