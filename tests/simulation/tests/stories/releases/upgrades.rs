//! When an upgrade is whole, and what it adds, prunes and removes.

use super::*;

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
