//! What Helm's records say of a hook, and what they may not.

use super::*;

fn labelled(version: u32) -> Chart {
    let marks = json!({"metadata": {"labels": {"app.kubernetes.io/instance": RELEASE}}});
    Chart { pre_hooks: vec![with(job("migrate", "app"), marks)], ..Chart::shop(version) }
}

fn installer_with_records_elsewhere(fleet: &Fleet) -> Result<Installer> {
    [gated(), Chart::policy(&MEMBERS)].into_iter().try_for_each(|it| fleet.apply(it))?;
    let mut installer = Installer::new(Tool::Helm);
    installer.storage_namespace = "flux-system";
    Ok(installer)
}

#[test]
fn a_first_install_is_staged_with_its_hook_though_its_record_lies_elsewhere() -> Result<()> {
    simulate(1, async |fleet| {
        installer_with_records_elsewhere(fleet)?.upgrade(fleet, &labelled(1)).await?;
        fleet.settle().await?;
        let deliveries = fleet.take_deliveries();
        ensure!(deliveries.iter().all(|it| it.member == "member1"), "{deliveries:?}");
        approve(fleet).await?;
        ensure!(story_of(fleet, "member2") == "migrate:1 web:1");
        Ok(())
    })
}

#[test]
fn a_hook_of_no_known_release_goes_nowhere_until_it_names_one() -> Result<()> {
    simulate(1, async |fleet| {
        let mut installer = installer_with_records_elsewhere(fleet)?;
        ensure!(installer.upgrade(fleet, &Chart::shop(1)).await.is_err());
        ensure!(fleet.take_deliveries().is_empty());
        fleet.patch(&JOB, "migrate", json!({"metadata": {"annotations": {"eskadra.dev/release": RELEASE}}}))?;
        installer.write(fleet, &Chart::shop(1), usize::MAX).await?;
        fleet.settle().await?;
        expect(fleet, &DEPLOYMENT, "web", [1, 0, 0])?;
        approve(fleet).await?;
        ensure!(story_of(fleet, "member2") == "migrate:1 web:1");
        Ok(())
    })
}

#[test]
fn a_record_learns_nothing_of_another_namespace() -> Result<()> {
    simulate(1, async |fleet| {
        let mut installer = install(fleet, Tool::Helm, &Chart::shop(1), &MEMBERS).await?;
        let foreign = with(settings("guess"), json!({"metadata": {"namespace": "other"}}));
        let mut listed = Chart::shop(2);
        listed.objects.push(foreign);
        installer.begin(fleet, &listed).await?;
        installer.write(fleet, &Chart::shop(2), usize::MAX).await?;
        fleet.settle().await?;
        expect_phase(fleet, Phase::WaitingForApproval, "revision 2-")
    })
}

#[test]
fn the_hook_that_an_old_revision_has_left_behind_does_not_run_again() -> Result<()> {
    simulate(1, async |fleet| {
        let chart = Chart { pre_hooks: Vec::new(), ..Chart::shop(1) };
        install(fleet, Tool::Helm, &chart, &["member1", "member2"]).await?;
        let metadata =
            json!({"labels": {"app.kubernetes.io/instance": RELEASE}, "annotations": {"helm.sh/hook": "pre-install"}});
        let ended = json!({"conditions": [{"type": "Complete", "status": "True"}]});
        fleet.apply(with(job("migrate-0", "app"), json!({"metadata": metadata, "status": ended})))?;
        fleet.settle().await?;
        fleet.apply(Chart::policy(&MEMBERS))?;
        fleet.settle().await?;
        ensure!(story_of(fleet, "member3") == "web:1");
        Ok(())
    })
}

#[test]
fn a_rollback_hook_is_known_by_its_own_marks_without_a_record() -> Result<()> {
    simulate(1, async |fleet| {
        let mut installer = installer_with_records_elsewhere(fleet)?;
        installer.upgrade(fleet, &labelled(1)).await?;
        approve(fleet).await?;
        installer.upgrade(fleet, &labelled(2)).await?;
        fleet.settle().await?;
        fleet.take_deliveries();
        installer.upgrade(fleet, &Chart { is_rollback: true, ..labelled(1) }).await?;
        fleet.settle().await?;
        ensure!(!story_of(fleet, "member2").contains("migrate"));
        expect_phase(fleet, Phase::Complete, "")
    })
}
