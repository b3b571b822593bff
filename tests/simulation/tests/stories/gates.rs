//! Nothing that an editor may do, and no order of events, gets a change past a gate.

use anyhow::{Result, ensure};
use eskadra_api::kinds;
use eskadra_api::rollout::Phase;
use eskadra_simulation::objects::{DEPLOYMENT, deployment, divided, duplicated, object, settings, staged, with};
use eskadra_simulation::{Fleet, MEMBERS, simulate};
use serde_json::{Value, json};

use crate::rollouts::{deploy, expect_colours, expect_phase, stage};

/// `member1` is staging, and the others need an approval.
fn gated() -> Value {
    staged("web", json!([stage("member1", json!({})), {"name": "production", "approval": "Manual"}]))
}

async fn deploy_gated(fleet: &Fleet, policy: Value) -> Result<()> {
    deploy(fleet, &MEMBERS).await?;
    fleet.apply(policy)?;
    fleet.settle().await
}

async fn approve(fleet: &Fleet) -> Result<()> {
    fleet.steer("web", json!({"action": "Approve", "stage": "production"}))?;
    fleet.settle().await
}

#[test]
fn production_that_is_taken_out_and_put_back_gets_what_was_approved() -> Result<()> {
    simulate(1, async |fleet| {
        deploy_gated(fleet, gated()).await?;
        fleet.apply(duplicated("web", &["member1"]))?;
        fleet.apply(deployment("web", 1, "app:2"))?;
        fleet.apply(settings("blue"))?;
        fleet.settle().await?;
        expect_phase(fleet, Phase::Complete, "")?;

        fleet.apply(duplicated("web", &MEMBERS))?;
        fleet.settle().await?;
        fleet.expect_images("web", ["app:2", "app:1", "app:1"])?;
        expect_colours(fleet, ["blue", "red", "red"])?;
        expect_phase(fleet, Phase::WaitingForApproval, "")?;
        approve(fleet).await?;
        fleet.expect_images("web", ["app:2"; 3])
    })
}

#[test]
fn a_canary_that_has_no_pod_passes_nothing_on() -> Result<()> {
    let no_replicas = json!({"plaintext": [{"path": "/spec/replicas", "operator": "replace", "value": 0}]});
    let rules = json!([{"targetCluster": {"clusterNames": ["member1"]}, "overriders": no_replicas}]);
    let spec = json!({"resourceSelectors": [{"apiVersion": "apps/v1", "kind": "Deployment"}], "overrideRules": rules});
    let weight = |member, weight| json!({"targetCluster": {"clusterNames": [member]}, "weight": weight});
    let weights = json!({"weightPreference": {"staticWeightList": [weight("member1", 1), weight("member2", 9)]}});
    let by_share = with(divided("web", &MEMBERS[..2]), json!({"spec": {"placement": {"replicaScheduling": weights}}}));
    for cause in [by_share, object(&kinds::OVERRIDE_POLICY.namespaced, "none", spec)] {
        simulate(1, async |fleet| {
            fleet.apply(duplicated("web", &MEMBERS[..2]))?;
            fleet.apply(cause)?;
            fleet.apply(deployment("web", 1, "app:1"))?;
            fleet.settle().await?;
            fleet.apply(staged("web", json!([stage("member1", json!({}))])))?;
            fleet.settle().await?;
            fleet.apply(deployment("web", 1, "broken:2"))?;
            fleet.pass(3600).await;
            expect_phase(fleet, Phase::WaitingForMember, "stage member1: no pod runs the revision")?;
            let production = &fleet.copies(&DEPLOYMENT, "web")["member2"];
            ensure!(!production.to_string().contains("broken"), "{production}");
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn a_policy_holds_the_edits_that_follow_it_however_late_its_watch_is() -> Result<()> {
    for (seed, is_late) in (1..=5).flat_map(|seed| [(seed, false), (seed, true)]) {
        simulate(seed, async |fleet| {
            deploy(fleet, &MEMBERS).await?;
            if is_late {
                fleet.stall_leader(&kinds::ROLLOUT_POLICY.namespaced);
            }
            fleet.apply(gated())?;
            fleet.apply(settings("blue"))?;
            fleet.settle().await?;
            expect_colours(fleet, ["blue", "red", "red"])?;
            approve(fleet).await?;
            expect_colours(fleet, ["blue"; 3])
        })?;
    }
    Ok(())
}

#[test]
fn a_workload_that_loses_its_policy_neither_freezes_nor_frees_what_it_shares() -> Result<()> {
    simulate(1, async |fleet| {
        fleet.apply(with(duplicated("api", &MEMBERS), json!({"spec": {"propagateDeps": true}})))?;
        fleet.apply(deployment("api", 1, "app:1"))?;
        deploy_gated(fleet, gated()).await?;
        fleet.delete(&kinds::PROPAGATION_POLICY.namespaced, "web")?;
        fleet.apply(deployment("web", 1, "app:2"))?;
        fleet.apply(settings("blue"))?;
        fleet.settle().await?;
        expect_colours(fleet, ["blue", "red", "red"])?;
        approve(fleet).await?;
        expect_colours(fleet, ["blue"; 3])?;
        fleet.expect_images("web", ["app:1"; 3])?;

        fleet.delete(&kinds::ROLLOUT_POLICY.namespaced, "web")?;
        fleet.settle().await?;
        fleet.apply(settings("green"))?;
        fleet.settle().await?;
        expect_colours(fleet, ["green"; 3])
    })
}

#[test]
fn a_policy_that_comes_back_restarts_pods_stage_by_stage_and_takes_no_cluster_back() -> Result<()> {
    let policy = with(duplicated("web", &MEMBERS), json!({"spec": {"propagateDeps": true}}));
    let restarted = |fleet: &Fleet| {
        let copies = fleet.copies(&DEPLOYMENT, "web");
        MEMBERS.map(|member| copies[member]["spec"]["template"].to_string().contains("configuration-hash"))
    };
    simulate(1, async |fleet| {
        deploy_gated(fleet, gated()).await?;
        fleet.apply(deployment("web", 1, "app:2"))?;
        fleet.settle().await?;
        let revision = fleet.rollout("web")?.revision;
        fleet.delete(&kinds::PROPAGATION_POLICY.namespaced, "web")?;
        fleet.settle().await?;
        ensure!(fleet.rollout("web")?.revision == revision);

        fleet.apply(settings("blue"))?;
        fleet.settle().await?;
        approve(fleet).await?;
        fleet.apply(policy)?;
        fleet.settle().await?;
        fleet.expect_images("web", ["app:2", "app:1", "app:1"])?;
        ensure!(restarted(fleet) == [true, false, false], "{:?}", restarted(fleet));
        approve(fleet).await?;
        ensure!(restarted(fleet) == [true; 3], "{:?}", restarted(fleet));
        fleet.expect_images("web", ["app:2"; 3])
    })
}

#[test]
fn a_label_takes_a_workload_from_its_policy_only_with_an_approval() -> Result<()> {
    let selector =
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "labelSelector": {"matchLabels": {"tier": "gold"}}});
    let label = |fleet: &Fleet, tier| fleet.patch(&DEPLOYMENT, "web", json!({"metadata": {"labels": {"tier": tier}}}));
    simulate(1, async |fleet| {
        deploy(fleet, &MEMBERS).await?;
        label(fleet, "gold")?;
        fleet.settle().await?;
        fleet.apply(with(gated(), json!({"spec": {"resourceSelectors": [selector]}})))?;
        fleet.settle().await?;
        // With nothing held, and production out of the way.
        fleet.apply(duplicated("web", &["member1"]))?;
        label(fleet, "tin")?;
        fleet.settle().await?;
        fleet.apply(deployment("web", 1, "app:2"))?;
        fleet.settle().await?;
        fleet.apply(duplicated("web", &MEMBERS))?;
        fleet.settle().await?;
        fleet.expect_images("web", ["app:2", "app:1", "app:1"])?;

        approve(fleet).await?;
        fleet.apply(deployment("web", 1, "app:3"))?;
        fleet.settle().await?;
        fleet.expect_images("web", ["app:3"; 3])
    })
}
