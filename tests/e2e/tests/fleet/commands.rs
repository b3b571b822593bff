//! `eskadra init`, `join`, `hub` and `agent`, as an operator meets them.

use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use eskadra_e2e::Case;
use eskadra_testbed::{Fleet, HUB_PROCESS, Kube, Signal, eventually, free_port, output_of, status_code};
use serde_json::{Value, json};

use crate::refused;

const CLUSTERS: &str = "/apis/cluster.karmada.io/v1alpha1/clusters";

pub async fn init_can_be_repeated_and_keeps_the_hubs_id(case: &mut Case<'_>) -> Result<()> {
    let record = case.kube("hub").get("/api/v1/namespaces/karmada-system/configmaps/eskadra-hub").await?;
    let id = record["data"]["id"].as_str().context("no ID")?;
    let said = output_of(&mut case.fleet.eskadra("init")).await?;
    ensure!(said.contains(id), "{said}");
    refused(output_of(case.fleet.eskadra("init").arg("--hub-id=another")).await, &["already has the ID", id])
}

async fn join(fleet: &Fleet, name: &str, kubeconfig: &Path) -> Result<String> {
    output_of(fleet.eskadra("join").arg(name).arg("--cluster-kubeconfig").arg(kubeconfig)).await
}

pub async fn join_refuses_plainly(case: &mut Case<'_>) -> Result<()> {
    let (fleet, name, scratch) = (case.fleet, case.namespace.as_str(), tempfile::tempdir()?);
    let member1 = fleet.kubeconfig("member1");
    let edited = |file: &str, pointer: &str, value: Value| {
        let mut kubeconfig: Value = serde_yaml::from_slice(&std::fs::read(&member1)?)?;
        *kubeconfig.pointer_mut(pointer).context("no such field")? = value;
        std::fs::write(scratch.path().join(file), kubeconfig.to_string())?;
        anyhow::Ok(scratch.path().join(file))
    };
    let other: Value = serde_yaml::from_slice(&std::fs::read(fleet.kubeconfig("member2"))?)?;
    let authority = "/clusters/0/cluster/certificate-authority-data";
    let closed = format!("https://127.0.0.1:{}", free_port()?);

    for (name, kubeconfig, words) in [
        (name, scratch.path().join("missing"), ["member's kubeconfig", "No such file"]),
        (name, edited("junk", "", json!([1, 2]))?, ["member's kubeconfig", "junk"]),
        (name, edited("closed", "/clusters/0/cluster/server", json!(closed))?, [&closed, "Connection refused"]),
        (
            name,
            edited("stranger", "/users/0/user", json!({"token": "wrong"}))?,
            ["cannot use the member", "Unauthorized"],
        ),
        (
            name,
            edited("forged", authority, other.pointer(authority).cloned().into())?,
            ["cannot use the member", "certificate"],
        ),
        (name, fleet.kubeconfig("hub"), ["hub itself", "own member"]),
        (name, member1.clone(), ["already joined", "as member1"]),
        ("member2", member1.clone(), ["member2", "is taken"]),
        ("Not_A_Name", member1.clone(), ["Not_A_Name", "lower-case"]),
    ] {
        refused(join(fleet, name, &kubeconfig).await, &words)?;
    }
    ensure_no_trace(case, "member1", name).await
}

async fn ensure_no_trace(case: &Case<'_>, member: &str, name: &str) -> Result<()> {
    for (cluster, path) in [
        ("hub", format!("{CLUSTERS}/{name}")),
        ("hub", format!("/api/v1/namespaces/karmada-cluster/secrets/{name}")),
        (member, format!("/api/v1/namespaces/karmada-cluster/serviceaccounts/eskadra-{name}")),
        (member, format!("/api/v1/namespaces/karmada-cluster/secrets/eskadra-{name}")),
        (member, format!("/apis/rbac.authorization.k8s.io/v1/clusterroles/eskadra-{name}")),
        (member, format!("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/eskadra-{name}")),
    ] {
        ensure!(case.kube(cluster).find(&path).await?.is_none(), "{cluster} has {path}");
    }
    Ok(())
}

pub async fn a_member_leaves_and_rejoins_with_its_workloads_running(case: &mut Case<'_>) -> Result<()> {
    case.play(
        "
        - apply: {policy/main: {select: deployment/web, clusters: [member1, member2]}, deployment/web: {}}
        - {expect: {deployment/web: {status.readyReplicas: 2, uid: {$save: UID}}}, in: member2}
        - delete: cluster/member2
        - expect: {binding/web-deployment: {spec.clusters: [{name: member1}]}}
        - {expect: {cluster/member2: absent, namespace/karmada-es-member2: absent}, within: 90}
        - {expect: {deployment/web: {uid: $UID}}, in: member2}",
    )
    .await?;

    // A join that fails at its last steps takes back the earlier ones.
    let (name, kubeconfig) = (case.namespace.clone(), case.fleet.kubeconfig("member2"));
    case.play("- {apply: secret/$NS, namespace: karmada-cluster}").await?;
    refused(join(case.fleet, &name, &kubeconfig).await, &["cannot store the credentials", "already exists"])?;
    case.play("- {delete: secret/$NS, namespace: karmada-cluster}").await?;
    ensure_no_trace(case, "member2", &name).await?;

    eventually(60, async || join(case.fleet, "member2", &kubeconfig).await).await?;
    case.play(
        "
        - patch: {deployment/web: {replicas: 3}}
        - {expect: {deployment/web: {uid: $UID, replicas: 3}}, in: member2}",
    )
    .await
}

pub async fn a_pull_agent_has_only_an_agents_rights(case: &mut Case<'_>) -> Result<()> {
    let agent = Kube::connect(&case.fleet.agent_kubeconfig("member3")).await?;
    let works = |member| format!("/apis/work.karmada.io/v1alpha1/namespaces/karmada-es-{member}/works");
    let lease = "/apis/coordination.k8s.io/v1/namespaces/karmada-cluster/leases";
    agent.get(&works("member3")).await?;
    let relabel = json!({"metadata": {"labels": {"stage": "production"}}});
    for (what, result) in [
        ("read another's Works", agent.get(&works("member1")).await),
        ("write a Work", agent.post(&works("member3"), &json!({})).await),
        ("read a member's credentials", agent.get("/api/v1/namespaces/karmada-cluster/secrets/member1").await),
        ("read templates", agent.get("/apis/apps/v1/deployments").await),
        ("read another Cluster", agent.get(&format!("{CLUSTERS}/member1")).await),
        ("relabel its Cluster", agent.merge(&format!("{CLUSTERS}/member3"), &relabel).await),
        ("make another's Lease", agent.post(lease, &json!({"metadata": {"name": "member1"}})).await),
    ] {
        ensure!(result.as_ref().err().and_then(status_code) == Some(403), "an agent could {what}: {result:?}");
    }
    Ok(())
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
