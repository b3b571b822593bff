//! When and where its hooks run.

use super::*;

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
fn a_hook_that_would_pass_a_quota_waits_and_says_so() -> Result<()> {
    simulate(1, async |fleet| {
        let mut installer = install(fleet, Tool::Helm, &Chart::shop(1), &MEMBERS).await?;
        fleet.apply(object(&kinds::QUOTA, "team", json!({"overall": {"pods": "1"}})))?;
        installer.upgrade(fleet, &Chart::shop(2)).await?;
        fleet.pass(60).await;
        expect_phase(fleet, Phase::Progressing, "the FederatedResourceQuota team")?;
        ensure!(story_of(fleet, "member1").is_empty());
        fleet.patch(&kinds::QUOTA, "team", json!({"spec": {"overall": {"pods": "99"}}}))?;
        fleet.settle().await?;
        ensure!(story_of(fleet, "member1").starts_with("migrate:2 web:2"));
        Ok(())
    })
}

#[test]
fn a_failure_in_production_names_that_stage() -> Result<()> {
    simulate(1, async |fleet| {
        let mut installer = install(fleet, Tool::Helm, &Chart::shop(1), &MEMBERS).await?;
        let fails =
            json!([{"path": "/spec/template/spec/containers/0/image", "operator": "replace", "value": "failing"}]);
        let rule = json!({"targetCluster": {"clusterNames": ["member2"]}, "overriders": {"plaintext": fails}});
        let spec = json!({"resourceSelectors": [{"apiVersion": "batch/v1", "kind": "Job"}], "overrideRules": [rule]});
        fleet.apply(object(&kinds::OVERRIDE_POLICY.namespaced, "break", spec))?;
        installer.upgrade(fleet, &Chart::shop(2)).await?;
        approve(fleet).await?;
        expect_phase(fleet, Phase::RolledBack, "has failed in member2")?;
        ensure!(fleet.rollout("web")?.stage.as_deref() == Some("production"));
        Ok(())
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
