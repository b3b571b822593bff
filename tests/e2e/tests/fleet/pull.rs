//! Pull members: join tokens, the agent's credential, and what each may do.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use eskadra_e2e::Case;
use eskadra_testbed::{AGENT_PROCESS, CLUSTERS, Fleet, Kube, Signal, eventually, free_port, output_of, status_code};
use serde_json::json;

use crate::credentials::{backdated, hub_as, request_token};
use crate::outages::revive;
use crate::refused;

const CREDENTIAL: &str = "/api/v1/namespaces/default/secrets/eskadra-agent-member3";
const ACCOUNTS: &str = "/api/v1/namespaces/karmada-cluster/serviceaccounts";

fn works(member: &str) -> String {
    format!("/apis/work.karmada.io/v1alpha1/namespaces/karmada-es-{member}/works")
}

/// An entry of the Secret in which member3's agent keeps its credential.
async fn stored(fleet: &Fleet, entry: &str) -> Result<String> {
    fleet.kube("member3").await?.secret_entry(CREDENTIAL, entry).await
}

/// Switches member3's agent off, and on again as if some days had passed. Returns the token that it then finds.
pub async fn come_back_after(fleet: &Fleet, days: u64) -> Result<String> {
    fleet.processes.stop(AGENT_PROCESS, Signal::TERM)?;
    let aged = backdated(fleet, &stored(fleet, "token").await?, days)?;
    fleet.kube("member3").await?.merge(CREDENTIAL, &json!({"stringData": {"token": aged}})).await?;
    fleet.processes.start_again(AGENT_PROCESS)?;
    Ok(aged)
}

pub async fn expect_renewal(fleet: &Fleet, old: &str) -> Result<()> {
    eventually(60, async || {
        ensure!(stored(fleet, "token").await? != old, "the token is not renewed");
        fleet.probe(AGENT_PROCESS, "/readyz").await.map(drop)
    })
    .await
}

async fn expect_unready(fleet: &Fleet, process: &str, words: &[&str]) -> Result<()> {
    eventually(90, async || refused(fleet.probe(process, "/readyz").await, words)).await.context(process.to_owned())
}

/// Gives the running agent of member3 a new join token, as an upgrade of its chart would.
async fn readmit(fleet: &Fleet) -> Result<()> {
    std::fs::write(fleet.join_token_file(AGENT_PROCESS), fleet.join_token("member3").await? + "\r\n")?;
    eventually(60, async || fleet.probe(AGENT_PROCESS, "/readyz").await).await?;
    fleet.wait_until_ready().await
}

async fn expect_forbidden(client: &Kube, member: &str) -> Result<()> {
    let leases = "/apis/coordination.k8s.io/v1/namespaces/karmada-cluster/leases";
    let relabel = json!({"metadata": {"labels": {"stage": "production"}}});
    for (what, result) in [
        ("read another's Works", client.get(&works("member1")).await),
        ("read all Works", client.get("/apis/work.karmada.io/v1alpha1/works").await),
        ("write a Work", client.post(&works(member), &json!({})).await),
        ("read a member's credentials", client.get("/api/v1/namespaces/karmada-cluster/secrets/member1").await),
        ("read Secrets", client.get("/api/v1/secrets").await),
        ("read templates", client.get("/apis/apps/v1/deployments").await),
        ("read bindings", client.get("/apis/work.karmada.io/v1alpha2/resourcebindings").await),
        ("list Clusters", client.get(CLUSTERS).await),
        ("read another Cluster", client.get(&format!("{CLUSTERS}/member1")).await),
        ("write another's status", client.merge(&format!("{CLUSTERS}/member1/status"), &json!({})).await),
        ("relabel its Cluster", client.merge(&format!("{CLUSTERS}/{member}"), &relabel).await),
        ("move its Cluster", client.merge(&format!("{CLUSTERS}/{member}"), &json!({"spec": {"region": "eu"}})).await),
        ("register a Cluster", client.post(CLUSTERS, &json!({})).await),
        ("make another's Lease", client.post(leases, &json!({"metadata": {"name": "member1"}})).await),
        ("get another's token", request_token(client, "karmada-cluster", "eskadra-agent-other").await.map(Into::into)),
        (
            "prolong a join token",
            request_token(client, "karmada-cluster", &format!("eskadra-join-{member}")).await.map(Into::into),
        ),
    ] {
        ensure!(result.as_ref().err().and_then(status_code) == Some(403), "it could {what}: {result:?}");
    }
    // The one write that it has must not be a way round.
    let mut smuggled = relabel;
    smuggled["spec"] = json!({"region": "eu"});
    let after = client.merge(&format!("{CLUSTERS}/{member}/status"), &smuggled).await?;
    ensure!(after["metadata"]["labels"]["stage"].is_null() && after["spec"]["region"].is_null(), "{after}");
    Ok(())
}

pub async fn an_agent_and_a_join_token_have_only_their_own_rights(case: &mut Case<'_>) -> Result<()> {
    let fleet = case.fleet;
    let agent = hub_as(fleet, &stored(fleet, "token").await?).await?;
    agent.get(&works("member3")).await?;
    expect_forbidden(&agent, "member3").await.context("the agent")?;

    let described = "token create edge --label=stage=test --region=us --output=json";
    fleet.run_eskadra(described).await?;
    let (replaced, joiner) = (fleet.join_token("edge").await?, hub_as(fleet, &fleet.join_token("edge").await?).await?);
    case.play("- expect: {cluster/edge: {labels.stage: test, spec: {syncMode: Pull, region: us}}}").await?;
    case.kube("hub")
        .merge(&format!("{CLUSTERS}/edge"), &json!({"metadata": {"labels": null}, "spec": {"region": null}}))
        .await?;
    expect_forbidden(&joiner, "edge").await.context("the join token")?;
    refused(joiner.get(&works("edge")).await, &["403"])?;
    refused(request_token(&joiner, "karmada-cluster", "eskadra-agent-member3").await, &["403"])?;
    refused(hub_as(fleet, &replaced).await?.get(&format!("{CLUSTERS}/edge")).await, &["401"])?;
    refused(fleet.join_token("member1").await, &["member1 is taken by a push member"])?;

    let listed = fleet.run_eskadra("token list").await?;
    ensure!(listed.contains("edge") && !listed.contains("member3") && !listed.contains("unknown"), "{listed}");
    fleet.run_eskadra("token delete edge").await?;
    eventually(30, async || refused(joiner.get(&format!("{CLUSTERS}/edge")).await, &["401"])).await?;
    refused(fleet.run_eskadra("token delete member3").await, &["no unused join token"])?;
    ensure!(fleet.run_eskadra("token list").await?.is_empty(), "a deleted token is listed");
    fleet.run_eskadra("unjoin edge").await.map(drop)
}

pub async fn a_failed_enrolment_is_one_clear_line(case: &mut Case<'_>) -> Result<()> {
    let (fleet, [url, ca]) = (case.fleet, case.fleet.hub_flags()?);
    let spent = std::fs::read_to_string(fleet.join_token_file(AGENT_PROCESS))?;
    let (edge, inside, second) =
        (fleet.join_token("edge").await?, fleet.join_token("inside").await?, fleet.join_token("member3").await?);
    let (expired, closed) = (backdated(fleet, &edge, 1)?, format!("--hub-url=https://127.0.0.1:{}", free_port()?));
    let wrong_ca = format!("--hub-ca-file={}", fleet.state().join("member1/ca.crt").display());
    let attempts = [
        ("expired", ("member1", "edge"), &expired, [&url, &ca], "the join token expired at 20"),
        ("reused", ("member1", "member3"), &spent, [&url, &ca], "the join token has been used already"),
        ("misnamed", ("member1", "other"), &edge, [&url, &ca], "was not made for a member named other"),
        ("cut-short", ("member1", "edge"), &edge[..40].to_owned(), [&url, &ca], "is damaged"),
        ("wrong-ca", ("member1", "edge"), &edge, [&url, &wrong_ca], "is not the hub that the given CA vouches for"),
        ("unreachable", ("member1", "edge"), &edge, [&closed, &ca], "cannot reach the hub at https://127.0.0.1"),
        ("second-name", ("member1", "edge"), &edge, [&url, &ca], "this cluster has already joined, as member1"),
        ("second-cluster", ("member1", "member3"), &second, [&url, &ca], "another cluster has joined as member3"),
        ("the-hub", ("hub", "inside"), &inside, [&url, &ca], "this cluster is the hub itself"),
    ];
    let checks = async {
        for (process, identity, token, [url, ca], _) in attempts {
            fleet.start_agent(
                process,
                identity,
                token,
                &[url.clone(), ca.clone(), "--leader-elect=false".to_owned()],
            )?;
        }
        for (process, .., words) in attempts {
            expect_unready(fleet, process, &[words]).await?;
        }
        // Long enough for each to have tried again.
        tokio::time::sleep(Duration::from_secs(5)).await;
        for (process, _, token, _, words) in attempts {
            let log = std::fs::read_to_string(fleet.processes.log(process))?;
            let said = log.lines().filter(|line| line.contains(words)).count();
            ensure!(
                said == 1 && log.lines().last().is_some_and(|line| line.contains(words)) && !log.contains(token),
                "{process}: {log}"
            );
        }
        case.play("- expect: {cluster/edge: {spec.id: null, conditions: {Ready: {reason: ClusterIdentityConflict}}}}")
            .await?;
        let kept = case.kube("member1").list("/api/v1/namespaces/default/secrets").await?;
        ensure!(kept.is_empty(), "a refused agent has stored a credential");
        anyhow::Ok(())
    };
    let result = checks.await;
    attempts.iter().try_for_each(|(process, ..)| fleet.processes.discard(process))?;
    for name in ["edge", "inside"] {
        output_of(fleet.eskadra("unjoin").arg(name)).await?;
    }
    result
}

pub async fn an_agent_that_was_off_for_weeks_reconnects(case: &mut Case<'_>) -> Result<()> {
    let fleet = case.fleet;
    case.play("- apply: {policy/main: {select: configmap}, configmap/one: {}}\n- {expect: {configmap/one: {uid: {$save: UID}}}, in: member3}").await?;
    expect_renewal(fleet, &come_back_after(fleet, 84).await?).await?;
    case.play(
        "- patch: {configmap/one: {data.colour: blue}}\n- {expect: {configmap/one: {data.colour: blue}}, in: member3}",
    )
    .await?;

    come_back_after(fleet, 91).await?;
    expect_unready(fleet, AGENT_PROCESS, &["the agent's credential expired at", "eskadra token create"]).await?;
    readmit(fleet).await?;
    case.play("- patch: {configmap/one: {data.colour: green}}\n- {expect: {configmap/one: {uid: $UID, data.colour: green}}, in: member3}").await
}

pub async fn the_successor_of_a_killed_agent_is_not_taken_for_a_standby(case: &mut Case<'_>) -> Result<()> {
    let fleet = case.fleet;
    fleet.processes.stop(AGENT_PROCESS, Signal::KILL)?;
    fleet.processes.start_again(AGENT_PROCESS)?;
    expect_unready(fleet, AGENT_PROCESS, &["whether the Lease's holder is alive"]).await?;
    eventually(60, async || fleet.probe(AGENT_PROCESS, "/readyz").await).await?;
    ensure!(fleet.probe(AGENT_PROCESS, "/metrics").await?.contains("\neskadra_leader 1"), "ready, but not leading");
    Ok(())
}

pub async fn unjoining_ends_access_for_good(case: &mut Case<'_>) -> Result<()> {
    let fleet = case.fleet;
    case.play("- apply: {policy/main: {select: deployment}, deployment/web: {}}\n- {expect: {deployment/web: {uid: {$save: UID}}}, in: member3}").await?;
    let (old, unused) = (
        hub_as(fleet, &stored(fleet, "token").await?).await?,
        hub_as(fleet, &fleet.join_token("member3").await?).await?,
    );
    fleet.run_eskadra("unjoin member3").await?;
    expect_unready(fleet, AGENT_PROCESS, &["credential is refused by the hub", "left running"]).await?;

    readmit(fleet).await?;
    for client in [old, unused] {
        // An API server trusts a token that it has checked for ten seconds.
        eventually(30, async || refused(client.get(&format!("{CLUSTERS}/member3")).await, &["401"])).await?;
    }
    ensure!(
        case.kube("hub").find(&format!("{ACCOUNTS}/eskadra-join-member3")).await?.is_none(),
        "the join token was not spent"
    );
    case.play(
        "- patch: {deployment/web: {replicas: 3}}\n- {expect: {deployment/web: {uid: $UID, replicas: 3}}, in: member3}",
    )
    .await
}

pub async fn a_pull_member_is_purged_by_its_agent(case: &mut Case<'_>) -> Result<()> {
    crate::push::purge(case, "member3").await?;
    expect_unready(case.fleet, AGENT_PROCESS, &["credential is refused"]).await?;
    readmit(case.fleet).await
}

pub async fn an_agent_that_is_cut_off_keeps_things_running(case: &mut Case<'_>) -> Result<()> {
    let fleet = case.fleet;
    case.play("- apply: {policy/main: {select: configmap}, configmap/one: {}}\n- {expect: {configmap/one: {uid: {$save: UID}}}, in: member3}").await?;
    fleet.processes.signal("hub-apiserver", Signal::STOP)?;
    expect_unready(fleet, AGENT_PROCESS, &["cut off from the hub", "did not answer"]).await?;
    case.play("- {patch: {configmap/one: {data.colour: green}}, in: member3}\n- {expect: {configmap/one: {uid: $UID, data.colour: red}}, in: member3}").await?;
    revive(fleet).await?;

    // Its rights to its Works go with their namespace, and must come back with it, even if a removal was under way.
    case.play(
        "
        - apply: configmap/held
        - {patch: {configmap/held: {metadata.finalizers: [example.com/hold]}}, in: member3}
        - delete: configmap/held
        - {expect: {configmap/held: {metadata.deletionTimestamp: {$match: .}}}, in: member3}",
    )
    .await?;
    case.play("- expect: {namespace/karmada-es-member3: {uid: {$save: OLD}}}").await?;
    case.kube("hub").delete("/api/v1/namespaces/karmada-es-member3").await?;
    case.play("- {expect: {namespace/karmada-es-member3: {uid: {$not: $OLD}}}, within: 90}").await?;
    case.play("- {patch: {configmap/held: {metadata.finalizers: null}}, in: member3}").await?;
    fleet.processes.stop(AGENT_PROCESS, Signal::TERM)?;
    revive(fleet).await?;
    case.play("- patch: {configmap/one: {data.colour: blue}}\n- {expect: {configmap/one: {uid: $UID, data.colour: blue}}, in: member3, within: 60}").await
}
