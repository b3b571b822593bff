//! A change goes out in stages.

use anyhow::{Result, ensure};
use eskadra_api::kinds;
use eskadra_api::rollout::Phase;
use eskadra_simulation::objects::{DEPLOYMENT, deployment, duplicated, object, settings, staged, with};
use eskadra_simulation::{Fleet, MEMBERS, simulate};
use serde_json::{Value, json};

/// Runs `app:1` on `clusters`, and its ConfigMap with it.
pub async fn deploy(fleet: &Fleet, clusters: &[&str]) -> Result<()> {
    fleet.apply(settings("red"))?;
    fleet.apply(with(duplicated("web", clusters), json!({"spec": {"propagateDeps": true}})))?;
    fleet.apply(deployment("web", 1, "app:1"))?;
    fleet.settle().await
}

pub fn stage(member: &str, gates: Value) -> Value {
    with(json!({"name": member, "clusters": {"clusterNames": [member]}}), gates)
}

pub fn expect_phase(fleet: &Fleet, phase: Phase, words: &str) -> Result<()> {
    let report = fleet.rollout("web")?;
    ensure!(report.phase == phase && report.message.contains(words), "{}: {}", report.phase, report.message);
    Ok(())
}

pub fn expect_colours(fleet: &Fleet, expected: [&str; 3]) -> Result<()> {
    let copies = fleet.copies(&kinds::CONFIG_MAP, "settings");
    let found = MEMBERS.map(|member| copies.get(member).and_then(|copy| copy["data"]["colour"].as_str()).unwrap_or(""));
    ensure!(found == expected, "{found:?}");
    Ok(())
}

#[test]
fn each_stage_soaks_before_the_next() -> Result<()> {
    simulate(1, async |fleet| {
        deploy(fleet, &MEMBERS).await?;
        fleet.apply(staged(
            "web",
            json!([stage("member1", json!({"soak": "10m"})), stage("member2", json!({"soak": "30m"}))]),
        ))?;
        fleet.settle().await?;
        fleet.apply(deployment("web", 1, "app:2"))?;
        fleet.pass(600).await;
        fleet.expect_images("web", ["app:2", "app:1", "app:1"])?;
        expect_phase(fleet, Phase::Soaking, "")?;
        fleet.pass(1800).await;
        fleet.expect_images("web", ["app:2", "app:2", "app:1"])?;
        fleet.pass(30).await;
        fleet.expect_images("web", ["app:2"; 3])?;
        expect_phase(fleet, Phase::Complete, "")
    })
}

#[test]
fn scaling_does_not_restart_a_soak() -> Result<()> {
    simulate(1, async |fleet| {
        deploy(fleet, &MEMBERS).await?;
        fleet.apply(staged("web", json!([stage("member1", json!({"soak": "10m"}))])))?;
        fleet.settle().await?;
        for replicas in [1, 5, 2, 8, 3] {
            fleet.apply(deployment("web", replicas, "app:2"))?;
            fleet.expect_images("web", [if replicas == 1 { "app:1" } else { "app:2" }, "app:1", "app:1"])?;
            fleet.pass(130).await;
        }
        fleet.expect_images("web", ["app:2"; 3])
    })
}

#[test]
fn a_broken_revision_is_rolled_back_at_the_deadline() -> Result<()> {
    simulate(1, async |fleet| {
        deploy(fleet, &MEMBERS).await?;
        fleet.apply(with(
            staged("web", json!([stage("member1", json!({}))])),
            json!({"spec": {"onFailure": "Rollback"}}),
        ))?;
        fleet.settle().await?;
        fleet.apply(deployment("web", 1, "broken:2"))?;
        fleet.pass(595).await;
        fleet.expect_images("web", ["broken:2", "app:1", "app:1"])?;
        fleet.pass(15).await;
        fleet.expect_images("web", ["app:1"; 3])?;
        expect_phase(fleet, Phase::RolledBack, "")
    })
}

/// What Kustomize does: the workload names a new ConfigMap, and the old one is pruned.
fn replace_settings(fleet: &Fleet) -> Result<()> {
    let mut next = deployment("web", 1, "app:2");
    next["spec"]["template"]["spec"]["containers"][0]["envFrom"][0]["configMapRef"]["name"] = json!("settings-2");
    fleet.apply(with(settings("blue"), json!({"metadata": {"name": "settings-2"}})))?;
    fleet.apply(next)?;
    fleet.delete(&kinds::CONFIG_MAP, "settings")
}

#[test]
fn a_pruned_config_map_goes_with_the_revision_that_needs_it() -> Result<()> {
    simulate(1, async |fleet| {
        deploy(fleet, &["member1", "member3"]).await?;
        fleet
            .apply(staged("web", json!([stage("member1", json!({})), {"name": "production", "approval": "Manual"}])))?;
        fleet.settle().await?;
        replace_settings(fleet)?;
        fleet.settle().await?;
        fleet.kill_hub();
        fleet.apply(duplicated("web", &["member1", "member2"]))?;
        fleet.restart_hub();
        fleet.pass(60).await;
        fleet.expect_images("web", ["app:2", "app:1", ""])?;
        expect_colours(fleet, ["red", "red", ""])?;

        fleet.steer("web", json!({"action": "Approve", "stage": "production"}))?;
        fleet.pass(60).await;
        fleet.expect_images("web", ["app:2", "app:2", ""])?;
        expect_colours(fleet, [""; 3])?;

        fleet.steer("web", json!({"action": "Undo"}))?;
        fleet.pass(60).await;
        fleet.expect_images("web", ["app:1", "app:1", ""])?;
        expect_colours(fleet, ["red", "red", ""])?;

        fleet.delete(&DEPLOYMENT, "web")?;
        fleet.pass(60).await;
        expect_colours(fleet, [""; 3])
    })
}

#[test]
fn a_pruned_config_map_does_not_go_to_a_cluster_that_an_override_gives_another() -> Result<()> {
    simulate(1, async |fleet| {
        let path = "/spec/template/spec/containers/0/envFrom/0/configMapRef/name";
        let edit = json!({"path": path, "operator": "replace", "value": "local"});
        let rule = json!({"targetCluster": {"clusterNames": ["member3"]}, "overriders": {"plaintext": [edit]}});
        let selector = json!({"apiVersion": "apps/v1", "kind": "Deployment"});
        let spec = json!({"resourceSelectors": [selector], "overrideRules": [rule]});
        fleet.apply(object(&kinds::OVERRIDE_POLICY.namespaced, "local", spec))?;
        deploy(fleet, &MEMBERS).await?;
        fleet
            .apply(staged("web", json!([stage("member1", json!({})), {"name": "production", "approval": "Manual"}])))?;
        fleet.settle().await?;
        replace_settings(fleet)?;
        fleet.pass(60).await;
        expect_colours(fleet, ["red", "red", ""])
    })
}

#[test]
fn a_pruned_config_map_that_nothing_sent_stays_on_the_hub() -> Result<()> {
    simulate(1, async |fleet| {
        fleet.apply(settings("red"))?;
        fleet.apply(duplicated("web", &["member1", "member3"]))?;
        fleet.apply(deployment("web", 1, "app:1"))?;
        fleet.settle().await?;
        fleet
            .apply(staged("web", json!([stage("member1", json!({})), {"name": "production", "approval": "Manual"}])))?;
        fleet.settle().await?;
        replace_settings(fleet)?;
        fleet.settle().await?;
        fleet.apply(with(duplicated("web", &MEMBERS), json!({"spec": {"propagateDeps": true}})))?;
        fleet.pass(60).await;
        fleet.expect_images("web", ["app:2", "app:1", "app:1"])?;
        expect_colours(fleet, [""; 3])
    })
}

#[test]
fn a_stage_waits_for_its_window() -> Result<()> {
    simulate(1, async |fleet| {
        deploy(fleet, &["member1"]).await?;
        let at_night =
            json!({"windows": [{"schedule": "30 1 * * MON", "duration": "1h", "timeZone": "Europe/Warsaw"}]});
        fleet.apply(staged("web", json!([stage("member1", at_night)])))?;
        fleet.settle().await?;
        fleet.apply(deployment("web", 3, "app:2"))?;
        fleet.pass(1500).await;
        fleet.expect_images("web", ["app:1", "", ""])?;
        fleet.expect_shares("web", [3, 0, 0])?;
        expect_phase(fleet, Phase::WaitingForWindow, "")?;
        fleet.pass(300).await;
        fleet.expect_images("web", ["app:2", "", ""])
    })
}

#[test]
fn gates_outlast_kills_and_outages_and_work_is_taken_over_at_the_allowed_revision() -> Result<()> {
    simulate(1, async |fleet| {
        let approval = json!({"action": "Approve", "stage": "production"});
        deploy(fleet, &["member1", "member3"]).await?;
        // The policy and the edits come while the hub is down.
        fleet.kill_hub();
        fleet
            .apply(staged("web", json!([stage("member1", json!({})), {"name": "production", "approval": "Manual"}])))?;
        fleet.apply(deployment("web", 2, "app:2"))?;
        fleet.apply(settings("blue"))?;
        fleet.restart_hub();
        fleet.settle().await?;
        expect_phase(fleet, Phase::WaitingForApproval, "")?;
        fleet.expect_images("web", ["app:2", "", "app:1"])?;
        fleet.expect_shares("web", [2, 0, 2])?;
        expect_colours(fleet, ["blue", "", "red"])?;

        fleet.steer("web", approval.clone())?;
        fleet.restart_hub();
        fleet.settle().await?;
        expect_phase(fleet, Phase::Complete, "")?;

        fleet.apply(deployment("web", 2, "app:3"))?;
        fleet.apply(settings("green"))?;
        fleet.settle().await?;
        fleet.apply(duplicated("web", &MEMBERS))?;
        fleet.settle().await?;
        fleet.expect_images("web", ["app:3", "app:2", "app:2"])?;
        expect_colours(fleet, ["green", "blue", "blue"])?;

        fleet.set_down("member2", true)?;
        fleet.steer("web", approval)?;
        fleet.settle().await?;
        expect_phase(fleet, Phase::WaitingForMember, "member2: it is not Ready")?;
        fleet.steer("web", json!({"action": "Skip", "cluster": "member2"}))?;
        fleet.settle().await?;
        expect_phase(fleet, Phase::Complete, "member2 is skipped")?;

        let set_windows = |windows| {
            fleet.patch(
                &kinds::CLUSTER,
                "member2",
                json!({"metadata": {"annotations": {"eskadra.dev/windows": windows}}}),
            )
        };
        set_windows(Some(r#"[{"kind": "Freeze", "schedule": "@hourly", "duration": "2h"}]"#))?;
        fleet.set_down("member2", false)?;
        fleet.settle().await?;
        fleet.expect_images("web", ["app:3", "app:2", "app:3"])?;
        set_windows(None)?;
        fleet.settle().await?;
        fleet.expect_images("web", ["app:3"; 3])?;
        expect_colours(fleet, ["green"; 3])
    })
}
