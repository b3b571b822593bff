//! A release goes out as a whole, with its hooks. member1 is staging, and the others need an approval.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use eskadra_api::rollout::{ActionStatus, Phase, Release, RolloutAction, Verb};
use eskadra_api::{ApiKind, kinds};
use eskadra_simulation::charts::{Chart, Installer, RELEASE, Tool, job, service};
use eskadra_simulation::objects::{DEPLOYMENT, JOB, deployment, duplicated, object, settings, staged, with};
use eskadra_simulation::{Fleet, MEMBERS, simulate};
use serde_json::{Value, json};

use crate::rollouts::{expect_phase, stage};

fn gated() -> Value {
    let stages = json!([stage("member1", json!({})), {"name": "production", "approval": "Manual"}]);
    with(staged("web", stages), json!({"spec": {"onFailure": "Rollback"}}))
}

async fn act(fleet: &Fleet, action: Value) -> Result<()> {
    fleet.settle().await?;
    fleet.steer("web", action)?;
    fleet.settle().await
}

async fn approve(fleet: &Fleet) -> Result<()> {
    act(fleet, json!({"action": "Approve", "stage": "production"})).await
}

/// Version 1 is on `clusters`, and has been approved.
async fn install(fleet: &Fleet, tool: Tool, chart: &Chart, clusters: &[&str]) -> Result<Installer> {
    let mut installer = Installer::new(tool);
    fleet.apply(gated())?;
    fleet.apply(Chart::policy(clusters))?;
    installer.upgrade(fleet, chart).await?;
    fleet.settle().await?;
    ensure!(fleet.take_deliveries().iter().all(|it| it.member == "member1"), "the first install has passed the gate");
    approve(fleet).await?;
    expect_phase(fleet, Phase::Complete, "")?;
    fleet.take_deliveries();
    Ok(installer)
}

fn with_each_tool(story: impl AsyncFn(&mut Fleet, Tool) -> Result<()>) -> Result<()> {
    [Tool::Helm, Tool::ArgoCd].into_iter().try_for_each(|tool| {
        simulate(1, async |fleet| story(fleet, tool).await).map_err(|error| error.context(format!("{tool:?}")))
    })
}

#[track_caller]
fn expect(fleet: &Fleet, kind: &ApiKind, name: &str, versions: [u32; 3]) -> Result<()> {
    let (found, line) = (fleet.versions(kind, name), std::panic::Location::caller().line());
    ensure!(found == versions, "line {line}: the {} {name} is at {found:?}: {:#?}", kind.kind, fleet.rollout("web"));
    Ok(())
}

/// The Jobs and the Deployment `web` that a member has been given since the last call, in their order.
fn story_of(fleet: &Fleet, member: &str) -> String {
    let deliveries = fleet.take_deliveries().into_iter().filter(|it| it.member == member);
    let told = deliveries
        .filter(|it| it.key.kind.kind == "Job" || (it.key.kind.kind == "Deployment" && it.key.object.name == "web"));
    let mut words = Vec::from_iter(told.filter_map(|it| Some(format!("{}:{}", it.key.object.name, it.version?))));
    words.dedup();
    words.join(" ")
}

#[test]
fn one_approval_lets_all_of_an_upgrade_through_with_what_it_adds_and_prunes() -> Result<()> {
    with_each_tool(async |fleet, tool| {
        let [mut first, mut second] = [1, 2].map(Chart::shop);
        first.objects.extend([service("old"), deployment("retired", 2, "app:1")]);
        second.objects.push(service("new"));
        let mut installer = install(fleet, tool, &first, &MEMBERS).await?;
        installer.upgrade(fleet, &second).await?;
        fleet.settle().await?;
        expect_phase(fleet, Phase::WaitingForApproval, "revision 2-")?;
        ensure!(fleet.take_deliveries().iter().all(|it| it.member == "member1"));
        expect(fleet, &kinds::SERVICE, "web", [2, 1, 1])?;
        expect(fleet, &kinds::SERVICE, "new", [2, 0, 0])?;
        expect(fleet, &DEPLOYMENT, "retired", [0, 1, 1])?;

        approve(fleet).await?;
        ensure!(story_of(fleet, "member3") == "migrate:2 web:2");
        expect(fleet, &DEPLOYMENT, "worker", [2; 3])?;
        expect(fleet, &kinds::SERVICE, "old", [0; 3])?;
        expect(fleet, &JOB, "migrate", [0; 3])?;

        act(fleet, json!({"action": "Undo"})).await?;
        ensure!(story_of(fleet, "member3") == "web:1");
        expect(fleet, &kinds::SERVICE, "old", [1; 3])?;
        expect(fleet, &kinds::SERVICE, "new", [0; 3])?;
        fleet.expect_shares("retired", [2; 3])?;

        installer.uninstall(fleet).await?;
        fleet.settle().await?;
        ensure!(fleet.works().is_empty() && fleet.get::<Release>(&kinds::RELEASE.namespaced, RELEASE).is_err());
        Ok(())
    })
}

#[test]
fn a_failed_migration_stops_in_staging_and_is_not_run_for_the_way_back() -> Result<()> {
    with_each_tool(async |fleet, tool| {
        let mut installer = install(fleet, tool, &Chart::shop(1), &MEMBERS).await?;
        installer.upgrade(fleet, &Chart { pre_hooks: vec![job("migrate", "failing")], ..Chart::shop(2) }).await?;
        fleet.settle().await?;
        expect_phase(fleet, Phase::RolledBack, "the hook Job migrate has failed in member1")?;
        ensure!(fleet.take_deliveries().len() == 1);
        expect(fleet, &JOB, "migrate", [2, 0, 0])?;

        act(fleet, json!({"action": "Resume"})).await?;
        ensure!(story_of(fleet, "member1") == "migrate:2");

        installer.upgrade(fleet, &Chart { pre_hooks: Vec::new(), ..Chart::shop(1) }).await?;
        fleet.settle().await?;
        ensure!(!story_of(fleet, "member1").contains("migrate"));
        expect(fleet, &JOB, "migrate", [0; 3])
    })
}

#[test]
fn half_of_an_upgrade_goes_nowhere_however_long_helm_takes() -> Result<()> {
    simulate(1, async |fleet| {
        let mut installer = install(fleet, Tool::Helm, &Chart::shop(1), &MEMBERS).await?;
        installer.begin(fleet, &Chart::shop(2)).await?;
        installer.write(fleet, &Chart::shop(2), 3).await?;
        fleet.pass(3600).await;
        expect_phase(fleet, Phase::Pending, "Helm has yet to write the Deployment shop/worker")?;
        ensure!(fleet.take_deliveries().is_empty());
        installer.write(fleet, &Chart::shop(2), 4).await?;
        fleet.settle().await?;
        expect_phase(fleet, Phase::WaitingForApproval, "revision 2-")
    })
}

#[test]
fn a_watch_that_lags_makes_no_half_revision() -> Result<()> {
    simulate(1, async |fleet| {
        let mut installer = install(fleet, Tool::ArgoCd, &Chart::shop(1), &MEMBERS).await?;
        fleet.stall_leader(&kinds::SERVICE);
        installer.upgrade(fleet, &Chart::shop(2)).await?;
        fleet.settle().await?;
        expect_phase(fleet, Phase::WaitingForApproval, "revision 2-")?;
        expect(fleet, &kinds::SERVICE, "web", [2, 1, 1])
    })
}

#[test]
fn a_member_that_comes_later_gets_the_hooks_and_the_objects_of_the_approved_revision() -> Result<()> {
    with_each_tool(async |fleet, tool| {
        let mut first = Chart { post_hooks: vec![job("seed", "app:1")], ..Chart::shop(1) };
        first.objects.push(service("old"));
        first.pre_hooks[0]["spec"]["template"]["spec"]["serviceAccountName"] = json!("migrator");
        first.pre_hooks.insert(0, object(&kinds::SERVICE_ACCOUNT, "migrator", Value::Null));
        let mut installer = install(fleet, tool, &first, &["member1", "member2"]).await?;
        installer.upgrade(fleet, &Chart::shop(2)).await?;
        fleet.settle().await?;
        fleet.apply(Chart::policy(&MEMBERS))?;
        fleet.pass(2).await;
        expect(fleet, &kinds::SERVICE_ACCOUNT, "migrator", [0, 0, 1])?;
        fleet.settle().await?;
        let story = story_of(fleet, "member3");
        ensure!(story == "migrate:1 web:1 seed:1", "{story}");
        expect(fleet, &kinds::SERVICE_ACCOUNT, "migrator", [0; 3])?;
        expect(fleet, &kinds::SERVICE, "old", [0, 1, 1])
    })
}

#[test]
fn without_a_rollout_policy_hooks_tell_the_truth_and_reach_a_late_member() -> Result<()> {
    with_each_tool(async |fleet, tool| {
        let mut installer = Installer::new(tool);
        fleet.apply(Chart::policy(&["member1"]))?;
        installer.upgrade(fleet, &Chart::shop(1)).await?;
        fleet.settle().await?;
        installer.upgrade(fleet, &Chart::shop(2)).await?;
        fleet.settle().await?;
        ensure!(story_of(fleet, "member1") == "migrate:1 web:1 migrate:2 web:2");

        fleet.restart_hub();
        fleet.apply(Chart::policy(&["member2"]))?;
        fleet.settle().await?;
        ensure!(story_of(fleet, "member2") == "migrate:2 web:2");
        expect(fleet, &JOB, "migrate", [0; 3])?;
        ensure!(
            installer
                .upgrade(fleet, &Chart { pre_hooks: vec![job("migrate", "failing")], ..Chart::shop(3) })
                .await
                .is_err()
        );

        installer.uninstall(fleet).await?;
        fleet.settle().await?;
        ensure!(fleet.get::<Release>(&kinds::RELEASE.namespaced, RELEASE).is_err());
        Ok(())
    })
}

#[test]
fn a_hook_for_the_fleet_runs_once_with_or_without_stages() -> Result<()> {
    let once = json!({"metadata": {"annotations": {"eskadra.dev/run-once": "true"}}});
    let chart = |version| Chart { pre_hooks: vec![with(job("migrate", "app"), once.clone())], ..Chart::shop(version) };
    let runs = |fleet: &Fleet| {
        fleet.take_deliveries().iter().filter(|it| it.key.kind.kind == "Job" && it.version.is_some()).count()
    };
    with_each_tool(async |fleet, tool| {
        let mut installer = Installer::new(tool);
        fleet.apply(Chart::policy(&["member1", "member2"]))?;
        installer.upgrade(fleet, &chart(1)).await?;
        fleet.settle().await?;
        fleet.apply(Chart::policy(&MEMBERS))?;
        fleet.apply(gated())?;
        fleet.settle().await?;
        ensure!(runs(fleet) == 1);
        installer.upgrade(fleet, &chart(2)).await?;
        approve(fleet).await?;
        ensure!(runs(fleet) == 1);
        expect(fleet, &DEPLOYMENT, "web", [2; 3])
    })
}

#[test]
fn the_approval_covers_the_post_hook_that_helm_has_announced_and_no_other() -> Result<()> {
    simulate(1, async |fleet| {
        let mut installer = install(fleet, Tool::Helm, &Chart::shop(1), &MEMBERS).await?;
        for (version, announced, made) in [(2, "check", "check"), (3, "check:3", "other"), (4, "failing", "failing")] {
            let chart = |image| Chart { post_hooks: vec![job("check", image)], ..Chart::shop(version) };
            installer.begin(fleet, &chart(announced)).await?;
            installer.write(fleet, &chart(announced), usize::MAX).await?;
            approve(fleet).await?;
            fleet.take_deliveries();
            let result = installer.finish(fleet, &chart(made)).await;
            fleet.settle().await?;
            let seen = (result.is_ok(), fleet.rollout("web")?.phase, story_of(fleet, "member2"));
            match made {
                "check" => ensure!(seen == (true, Phase::Complete, "check:2".into()), "{seen:?}"),
                "other" => ensure!(seen == (true, Phase::WaitingForApproval, String::new()), "{seen:?}"),
                _ => ensure!(seen == (false, Phase::RolledBack, "web:3".into()), "{seen:?}"),
            }
        }
        Ok(())
    })
}

#[test]
fn helm_is_kept_waiting_for_a_change_that_no_workload_has() -> Result<()> {
    let is_ready = |fleet: &Fleet| {
        let web: Value = fleet.get(&DEPLOYMENT, "web")?;
        anyhow::Ok(web["status"]["observedGeneration"] == web["metadata"]["generation"])
    };
    simulate(1, async |fleet| {
        let mut chart = Chart { pre_hooks: Vec::new(), ..Chart::shop(1) };
        let mut installer = install(fleet, Tool::Helm, &chart, &MEMBERS).await?;
        chart.objects[1]["spec"]["ports"][0]["port"] = json!(81);
        installer.begin(fleet, &chart).await?;
        installer.write(fleet, &chart, usize::MAX).await?;
        ensure!(!is_ready(fleet)?);
        fleet.settle().await?;
        ensure!(!is_ready(fleet)?);
        approve(fleet).await?;
        ensure!(is_ready(fleet)?);
        Ok(())
    })
}

#[test]
fn no_object_gets_past_the_gate_by_leaving_its_release_or_by_being_made_again() -> Result<()> {
    simulate(1, async |fleet| {
        let claim = object(&kinds::CLAIM, "data", json!({}));
        let mut chart = Chart::shop(1);
        chart.objects.push(claim);
        install(fleet, Tool::ArgoCd, &chart, &MEMBERS).await?;
        let edit = |annotations| json!({"metadata": {"annotations": annotations, "labels": {"version": "2"}}});
        fleet.patch(&kinds::SERVICE, "web", edit(json!({"argocd.argoproj.io/tracking-id": null})))?;
        fleet.patch(&kinds::CONFIG_MAP, "settings", edit(json!({"helm.sh/hook": "test"})))?;
        fleet.patch(&DEPLOYMENT, "web", edit(json!({"eskadra.dev/release": "another"})))?;
        fleet.delete(&kinds::CLAIM, "data")?;
        fleet.delete(&DEPLOYMENT, "worker")?;
        fleet.pass(1).await;
        fleet.apply(with(deployment("worker", 1, "app:2"), edit(json!({}))))?;
        fleet.settle().await?;
        let leaked = Vec::from_iter(
            fleet.take_deliveries().into_iter().filter(|it| it.member != "member1" && it.version != Some(1)),
        );
        ensure!(leaked.is_empty(), "{leaked:?}");
        expect(fleet, &kinds::CLAIM, "data", [1; 3])
    })
}

#[test]
fn a_workload_without_marks_is_staged_with_its_service() -> Result<()> {
    let versioned = |object, version: &str| with(object, json!({"metadata": {"labels": {"version": version}}}));
    simulate(1, async |fleet| {
        fleet.apply(with(
            duplicated("web", &MEMBERS),
            json!({"metadata": {"annotations": {"eskadra.dev/keep-together": "true"}}}),
        ))?;
        [settings("red"), deployment("web", 1, "app:1"), versioned(service("web"), "1")]
            .into_iter()
            .try_for_each(|it| fleet.apply(it))?;
        fleet.settle().await?;
        fleet.apply(gated())?;
        fleet.settle().await?;
        fleet.apply(versioned(service("web"), "2"))?;
        fleet.apply(with(versioned(service("web"), "2"), json!({"metadata": {"name": "second"}})))?;
        fleet.settle().await?;
        expect(fleet, &kinds::SERVICE, "web", [2, 1, 1])?;
        expect(fleet, &kinds::SERVICE, "second", [2, 0, 0])?;

        fleet.steer("web", json!({"action": "Diff", "stage": "production"}))?;
        fleet.pass(1).await;
        let shown = Vec::from_iter(
            diff_of_production(fleet)?.changes.iter().map(|change| (change.title(), change.clusters.len())),
        );
        ensure!(shown == [("Service shop/second".into(), 2), ("Service shop/web".into(), 2)], "{shown:?}");
        approve(fleet).await?;
        expect(fleet, &kinds::SERVICE, "second", [2; 3])
    })
}

#[test]
fn two_policies_that_differ_hold_the_release() -> Result<()> {
    simulate(1, async |fleet| {
        let mut installer = install(fleet, Tool::Helm, &Chart::shop(1), &MEMBERS).await?;
        fleet.apply(staged("worker", json!([{"name": "all"}])))?;
        installer.upgrade(fleet, &Chart::shop(2)).await?;
        fleet.settle().await?;
        expect_phase(fleet, Phase::Blocked, "select parts of it, and differ")?;
        ensure!(fleet.take_deliveries().is_empty());
        Ok(())
    })
}

fn diff_of_production(fleet: &Fleet) -> Result<ActionStatus> {
    let asked: RolloutAction = fleet
        .memory
        .list(&kinds::ROLLOUT_ACTION.namespaced.group_kind())
        .iter()
        .map(|it| it.parse::<RolloutAction>())
        .find(|it| it.as_ref().is_ok_and(|it| it.spec.action == Verb::Diff))
        .context("no answer")??;
    Ok(asked.status)
}

#[test]
fn another_name_gives_a_release_no_approval() -> Result<()> {
    simulate(1, async |fleet| {
        [gated(), duplicated("web", &["member1"]), settings("red"), deployment("web", 1, "app:1")]
            .into_iter()
            .try_for_each(|it| fleet.apply(it))?;
        fleet.settle().await?;
        fleet.patch(&DEPLOYMENT, "web", json!({"metadata": {"annotations": {"eskadra.dev/release": "other"}}}))?;
        fleet.settle().await?;
        fleet.apply(duplicated("web", &MEMBERS))?;
        fleet.settle().await?;
        fleet.expect_shares("web", [1, 0, 0])?;
        approve(fleet).await?;
        fleet.expect_shares("web", [1; 3])
    })
}

#[test]
fn a_job_that_is_made_a_hook_later_is_still_held() -> Result<()> {
    simulate(1, async |fleet| {
        let mut installer = install(fleet, Tool::ArgoCd, &Chart::shop(1), &MEMBERS).await?;
        let mut chart = Chart::shop(2);
        chart.objects.push(job("load", "app:2"));
        installer.upgrade(fleet, &chart).await?;
        fleet.settle().await?;
        fleet.patch(&JOB, "load", json!({"metadata": {"annotations": {"argocd.argoproj.io/hook": "PreSync"}}}))?;
        fleet.settle().await?;
        expect(fleet, &JOB, "load", [2, 0, 0])
    })
}

#[test]
fn the_script_of_a_hook_is_part_of_the_revision() -> Result<()> {
    let script = |version: &str| {
        with(settings(version), json!({"metadata": {"name": "script", "labels": {"version": version}}}))
    };
    simulate(1, async |fleet| {
        let mut chart = Chart::shop(1);
        chart.pre_hooks[0]["spec"]["template"]["spec"]["volumes"] =
            json!([{"name": "a", "configMap": {"name": "script"}}]);
        let selectors =
            json!({"spec": {"resourceSelectors": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "script"}]}});
        fleet.apply(with(duplicated("script", &MEMBERS), selectors))?;
        fleet.apply(script("1"))?;
        fleet.settle().await?;
        fleet.take_deliveries();
        install(fleet, Tool::Helm, &chart, &MEMBERS).await?;
        fleet.apply(script("2"))?;
        fleet.settle().await?;
        expect(fleet, &kinds::CONFIG_MAP, "script", [2, 1, 1])?;
        fleet.steer("web", json!({"action": "Diff", "stage": "production"}))?;
        fleet.pass(1).await;
        let shown = Vec::from_iter(diff_of_production(fleet)?.changes.iter().map(|change| change.title()));
        ensure!(shown == ["ConfigMap shop/script"], "{shown:?}");
        approve(fleet).await?;
        expect(fleet, &kinds::CONFIG_MAP, "script", [2; 3])
    })
}

#[test]
fn a_diff_has_what_is_not_placed_there_yet_and_what_leaves_the_release() -> Result<()> {
    simulate(1, async |fleet| {
        let mut chart = Chart { pre_hooks: Vec::new(), ..Chart::shop(1) };
        let mut installer = install(fleet, Tool::ArgoCd, &chart, &MEMBERS).await?;
        let selectors =
            json!({"spec": {"resourceSelectors": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": "extra"}]}});
        fleet.apply(with(duplicated("extra", &["member1"]), selectors))?;
        chart.objects.push(deployment("extra", 1, "app:1"));
        installer.upgrade(fleet, &chart).await?;
        fleet.patch(
            &DEPLOYMENT,
            "worker",
            json!({"metadata": {"annotations": {"argocd.argoproj.io/tracking-id": null}}}),
        )?;
        fleet.settle().await?;
        fleet.steer("web", json!({"action": "Diff", "stage": "production"}))?;
        fleet.pass(1).await;
        let ActionStatus { changes, caveats, .. } = diff_of_production(fleet)?;
        ensure!(
            Vec::from_iter(changes.iter().map(|change| change.title())) == ["Deployment shop/extra"],
            "{changes:?}"
        );
        ensure!(caveats.len() == 2 && caveats[1].contains("shop/worker leaves the release"), "{caveats:?}");
        Ok(())
    })
}

#[test]
fn deleting_the_record_of_a_stuck_upgrade_prunes_nothing_and_loses_no_hook() -> Result<()> {
    simulate(1, async |fleet| {
        let mut first = Chart { pre_hooks: Vec::new(), ..Chart::shop(1) };
        first.objects.extend([service("old"), object(&kinds::CLAIM, "data", json!({}))]);
        let mut installer = install(fleet, Tool::Helm, &first, &MEMBERS).await?;
        installer.begin(fleet, &Chart::shop(2)).await?;
        installer.write(fleet, &Chart::shop(2), usize::MAX).await?;
        fleet.settle().await?;
        fleet.delete(&kinds::SECRET, "sh.helm.release.v1.shop.v2")?;
        fleet.restart_hub();
        fleet.settle().await?;
        expect(fleet, &kinds::SERVICE, "old", [0, 1, 1])?;
        expect(fleet, &kinds::CLAIM, "data", [1; 3])?;
        approve(fleet).await?;
        ensure!(story_of(fleet, "member2") == "migrate:2 web:2");
        Ok(())
    })
}

#[test]
fn a_service_that_the_application_did_not_make_does_not_hold_its_uninstall() -> Result<()> {
    simulate(1, async |fleet| {
        let mut installer = install(fleet, Tool::ArgoCd, &Chart::shop(1), &MEMBERS).await?;
        fleet.apply(with(service("web"), json!({"metadata": {"name": "by-hand"}})))?;
        approve(fleet).await?;
        installer.uninstall(fleet).await?;
        fleet.settle().await?;
        fleet.expect_shares("web", [0; 3])
    })
}

#[test]
fn a_hooks_account_comes_before_the_jobs_and_not_before_its_turn() -> Result<()> {
    let chart = |version| {
        let mut chart = Chart { post_hooks: vec![job("check", "app")], ..Chart::shop(version) };
        chart.pre_hooks.extend([object(&kinds::SERVICE_ACCOUNT, "migrator", Value::Null), job("seed", "app")]);
        chart
    };
    simulate(1, async |fleet| {
        let selectors = json!({"spec": {"resourceSelectors": [{"apiVersion": "v1", "kind": "ServiceAccount"}]}});
        fleet.apply(with(duplicated("accounts", &MEMBERS), selectors))?;
        let mut installer = install(fleet, Tool::Helm, &chart(1), &MEMBERS).await?;
        let mut next = chart(2);
        next.pre_hooks.reverse();
        installer.upgrade(fleet, &next).await?;
        fleet.settle().await?;
        let deliveries = fleet.take_deliveries();
        ensure!(deliveries.iter().all(|it| it.member == "member1"), "{deliveries:?}");

        installer.upgrade(fleet, &chart(3)).await?;
        fleet.settle().await?;
        let first = fleet.take_deliveries().into_iter().find(|it| it.version.is_some());
        ensure!(first.as_ref().is_some_and(|it| it.key.object.name == "migrator"), "{first:?}");
        Ok(())
    })
}

#[test]
fn nothing_of_a_first_install_arrives_before_its_pre_hook_has_succeeded() -> Result<()> {
    simulate(1, async |fleet| {
        [gated(), Chart::policy(&MEMBERS)].into_iter().try_for_each(|it| fleet.apply(it))?;
        let chart = Chart { pre_hooks: vec![job("migrate", "failing")], ..Chart::shop(1) };
        Installer::new(Tool::Helm).upgrade(fleet, &chart).await?;
        fleet.settle().await?;
        expect(fleet, &JOB, "migrate", [1, 0, 0])?;
        expect(fleet, &kinds::SERVICE, "web", [0; 3])
    })
}

#[test]
fn a_hook_that_helm_made_while_the_hub_was_down_waits_for_the_approval() -> Result<()> {
    simulate(1, async |fleet| {
        let mut installer = install(fleet, Tool::Helm, &Chart::shop(1), &MEMBERS).await?;
        fleet.kill_hub();
        let unanswered = tokio::time::timeout(Duration::from_secs(5), installer.begin(fleet, &Chart::shop(2))).await;
        ensure!(unanswered.is_err());
        fleet.restart_hub();
        fleet.settle().await?;
        let deliveries = fleet.take_deliveries();
        ensure!(deliveries.is_empty(), "{deliveries:?}");
        Ok(())
    })
}

#[test]
fn the_objects_of_one_upgrade_make_no_revision_with_the_hook_of_the_next() -> Result<()> {
    simulate(1, async |fleet| {
        let mut installer = install(fleet, Tool::Helm, &Chart::shop(1), &MEMBERS).await?;
        installer.upgrade(fleet, &Chart::shop(2)).await?;
        installer.begin(fleet, &Chart::shop(3)).await?;
        fleet.settle().await?;
        ensure!(story_of(fleet, "member1").is_empty());
        installer.write(fleet, &Chart::shop(3), usize::MAX).await?;
        fleet.settle().await?;
        ensure!(story_of(fleet, "member1") == "migrate:3 web:3");
        Ok(())
    })
}
