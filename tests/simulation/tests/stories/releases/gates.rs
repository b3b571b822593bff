//! Nothing of it gets past an approval, or is hidden from the approver.

use super::*;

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
