//! `eskadra init` and `hub`, as an operator meets them.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use eskadra_e2e::Case;
use eskadra_testbed::{HUB_PROCESS, Signal, eventually, output_of};
use serde_json::Value;

use crate::refused;

pub async fn init_can_be_repeated_and_keeps_the_hubs_id(case: &mut Case<'_>) -> Result<()> {
    let record = case.kube("hub").get("/api/v1/namespaces/karmada-system/configmaps/eskadra-hub").await?;
    let id = record["data"]["id"].as_str().context("no ID")?;
    let said = case.fleet.run_eskadra("init").await?;
    ensure!(said.contains(id), "{said}");
    refused(output_of(case.fleet.eskadra("init").arg("--hub-id=another")).await, &["already has the ID", id])
}

pub async fn a_standby_logs_json_takes_over_and_stops_cleanly(case: &mut Case<'_>) -> Result<()> {
    let (fleet, hub) = (case.fleet, case.kube("hub").clone());
    let holder = async || {
        let lease = hub.get("/apis/coordination.k8s.io/v1/namespaces/karmada-system/leases/eskadra-hub").await?;
        anyhow::Ok(lease["spec"]["holderIdentity"].clone())
    };
    let first = holder().await?;
    let mut command = fleet.eskadra("hub");
    let standby = command
        .args(["--log-format=json", "--metrics-bind-address=0"])
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    case.play("- {apply: {policy/main: {select: configmap}, configmap/first: {}}}\n- {expect: {configmap/first: {}}, in: members, holds: 5}").await?;
    ensure!(holder().await? == first, "the standby took a Lease that was being renewed");

    // Frozen, the leader cannot hand the Lease over; thawed, it must notice that it has lost it.
    fleet.processes.signal(HUB_PROCESS, Signal::STOP)?;
    case.play("- apply: configmap/second\n- {expect: {configmap/second: {}}, in: members, within: 60}").await?;
    fleet.processes.signal(HUB_PROCESS, Signal::CONT)?;
    eventually(30, async || {
        ensure!(fleet.probe(HUB_PROCESS, "/metrics").await?.contains("\neskadra_leader 0"), "two leaders");
        fleet.probe(HUB_PROCESS, "/healthz").await?;
        fleet.probe(HUB_PROCESS, "/readyz").await
    })
    .await?;

    let second = holder().await?;
    output_of(tokio::process::Command::new("sh").args([
        "-c",
        "kill -TERM \"$0\"",
        &standby.id().context("it ended")?.to_string(),
    ]))
    .await?;
    let output = standby.wait_with_output().await?;
    ensure!(output.status.success(), "it ended with {}", output.status);
    ensure!(holder().await? != second, "it kept the Lease");
    let lines: Vec<Value> =
        String::from_utf8(output.stderr)?.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    ensure!(["leading", "stopped"].iter().all(|said| lines.iter().any(|line| line["message"] == *said)), "{lines:?}");
    Ok(())
}
