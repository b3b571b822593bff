//! The hooks that a tool makes after the approval, or after it has given up waiting for one.

use super::*;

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

/// Syncs as Argo CD does, with one approval. Returns whether the sync has succeeded within five minutes.
async fn sync(fleet: &Fleet, installer: &mut Installer, chart: &Chart) -> Result<bool> {
    installer.begin(fleet, chart).await?;
    installer.write(fleet, chart, usize::MAX).await?;
    approve(fleet).await?;
    fleet.take_deliveries();
    let result = installer.finish(fleet, chart).await;
    fleet.settle().await.map(|()| result.is_ok())
}

fn checked(version: u32, image: &str) -> Chart {
    Chart { post_hooks: vec![job("check", image)], ..Chart::shop(version) }
}

#[test]
fn argo_cds_post_hook_needs_no_second_approval_for_the_image_of_a_workload() -> Result<()> {
    simulate(1, async |fleet| {
        let mut installer = install(fleet, Tool::ArgoCd, &checked(1, "app:1"), &MEMBERS).await?;
        ensure!(sync(fleet, &mut installer, &checked(2, "app:2")).await?);
        ensure!(story_of(fleet, "member2") == "check:2");

        ensure!(!sync(fleet, &mut installer, &checked(3, "app:unseen")).await?, "it is done before it has run");
        expect_phase(fleet, Phase::WaitingForApproval, "")?;
        ensure!(story_of(fleet, "member2").is_empty());
        approve(fleet).await?;
        let status = fleet.get::<Value>(&JOB, "check")?["status"].take();
        ensure!(status["conditions"][1]["message"] == "completed in every cluster", "{status}");
        Ok(())
    })
}

#[test]
fn a_new_post_hook_that_fails_takes_back_the_objects_of_its_own_sync_only() -> Result<()> {
    simulate(1, async |fleet| {
        let mut installer = install(fleet, Tool::ArgoCd, &Chart::shop(1), &MEMBERS).await?;
        ensure!(sync(fleet, &mut installer, &Chart::shop(2)).await?);
        fleet.pass(3600).await;
        ensure!(installer.finish(fleet, &checked(2, "failing")).await.is_err());
        fleet.settle().await?;
        expect_phase(fleet, Phase::RolledBack, "the hook Job check has failed in member1")?;
        expect(fleet, &DEPLOYMENT, "web", [2; 3])?;

        fleet.delete(&JOB, "check")?;
        ensure!(!sync(fleet, &mut installer, &checked(3, "failing")).await?);
        expect_phase(fleet, Phase::RolledBack, "the hook Job check has failed in member1")?;
        expect(fleet, &DEPLOYMENT, "web", [2; 3])
    })
}

#[test]
fn a_rollback_runs_its_hooks_only_where_the_upgrade_has_been() -> Result<()> {
    let back = Chart {
        pre_hooks: vec![job("unmigrate", "app")],
        post_hooks: vec![job("tidy", "app")],
        is_rollback: true,
        ..Chart::shop(1)
    };
    simulate(1, async |fleet| {
        let mut installer = install(fleet, Tool::Helm, &Chart::shop(1), &MEMBERS).await?;
        for _ in 0..2 {
            installer.upgrade(fleet, &Chart::shop(2)).await?;
            fleet.settle().await?;
            fleet.take_deliveries();
            installer.begin(fleet, &back).await?;
            installer.write(fleet, &back, usize::MAX).await?;
            fleet.settle().await?;
            let web: Value = fleet.get(&DEPLOYMENT, "web")?;
            ensure!(web["status"]["conditions"][1]["reason"] == "NewReplicaSetAvailable", "{}", web["status"]);
            installer.finish(fleet, &back).await?;
            fleet.settle().await?;
            expect_phase(fleet, Phase::Complete, "")?;
            let jobs =
                fleet.take_deliveries().into_iter().filter(|it| it.key.kind.kind == "Job" && it.version.is_some());
            let jobs = Vec::from_iter(jobs.map(|it| format!("{} in {}", it.key.object.name, it.member)));
            ensure!(jobs == ["unmigrate in member1", "tidy in member1"], "{jobs:?}");
        }
        installer.upgrade(fleet, &Chart::shop(3)).await?;
        approve(fleet).await?;
        ensure!(story_of(fleet, "member2") == "migrate:3 web:3");

        installer.upgrade(fleet, &back).await?;
        fleet.settle().await?;
        expect_phase(fleet, Phase::WaitingForApproval, "")?;
        approve(fleet).await?;
        ensure!(story_of(fleet, "member2") == "unmigrate:1 web:1 tidy:1");
        Ok(())
    })
}

#[test]
fn a_diff_has_the_post_hook_that_helm_has_announced_beside_the_last_one() -> Result<()> {
    simulate(1, async |fleet| {
        let mut installer = install(fleet, Tool::Helm, &checked(1, "check:1"), &MEMBERS).await?;
        installer.begin(fleet, &checked(2, "check:2")).await?;
        installer.write(fleet, &checked(2, "check:2"), usize::MAX).await?;
        act(fleet, json!({"action": "Pause"})).await?;
        fleet.steer("web", json!({"action": "Diff", "stage": "production"}))?;
        fleet.pass(1).await;
        let changes = diff_of_production(fleet)?.changes;
        ensure!(changes.iter().any(|it| it.hook.is_some() && it.diff.contains("check:2")), "{changes:?}");
        Ok(())
    })
}

#[test]
fn argo_cds_post_hook_does_not_push_out_the_pre_hook_of_its_sync() -> Result<()> {
    simulate(1, async |fleet| {
        let mut installer = install(fleet, Tool::ArgoCd, &checked(1, "check"), &["member1", "member2"]).await?;
        ensure!(sync(fleet, &mut installer, &checked(2, "check")).await?);
        fleet.apply(Chart::policy(&MEMBERS))?;
        fleet.settle().await?;
        ensure!(story_of(fleet, "member3") == "migrate:2 web:2 check:2");
        Ok(())
    })
}

#[test]
fn an_image_that_a_workload_had_only_for_a_moment_is_not_approved() -> Result<()> {
    let image = |name| json!({"spec": deployment("web", 1, name)["spec"]});
    simulate(1, async |fleet| {
        let installer = install(fleet, Tool::ArgoCd, &checked(1, "app:1"), &MEMBERS).await?;
        fleet.patch(&DEPLOYMENT, "web", image("other:1"))?;
        installer.start_post_hooks(fleet, &checked(2, "other:1"))?;
        fleet.pass(1).await;
        fleet.patch(&DEPLOYMENT, "web", image("app:1"))?;
        fleet.settle().await?;
        expect_phase(fleet, Phase::WaitingForApproval, "")?;
        ensure!(!story_of(fleet, "member2").contains("check"));
        Ok(())
    })
}

#[test]
fn a_post_hook_that_fails_after_a_revert_takes_production_no_further_back() -> Result<()> {
    simulate(1, async |fleet| {
        let mut installer = install(fleet, Tool::ArgoCd, &Chart::shop(1), &MEMBERS).await?;
        ensure!(sync(fleet, &mut installer, &Chart::shop(2)).await?);
        installer.upgrade(fleet, &Chart::shop(3)).await?;
        fleet.settle().await?;
        ensure!(!sync(fleet, &mut installer, &checked(2, "failing")).await?);
        expect(fleet, &DEPLOYMENT, "web", [2; 3])
    })
}

#[test]
fn a_rollback_that_spares_every_cluster_is_complete() -> Result<()> {
    simulate(1, async |fleet| {
        let mut installer = install(fleet, Tool::Helm, &Chart::shop(1), &MEMBERS).await?;
        fleet.apply(staged("web", json!([{"name": "production", "approval": "Manual"}])))?;
        installer.upgrade(fleet, &Chart::shop(2)).await?;
        fleet.settle().await?;
        installer.upgrade(fleet, &Chart { is_rollback: true, ..Chart::shop(1) }).await?;
        fleet.settle().await?;
        expect_phase(fleet, Phase::Complete, "")?;
        ensure!(!story_of(fleet, "member1").contains("migrate"));
        Ok(())
    })
}

#[test]
fn a_post_hook_that_has_failed_does_not_fail_the_sync_that_mends_it() -> Result<()> {
    simulate(1, async |fleet| {
        let mut installer = install(fleet, Tool::ArgoCd, &checked(1, "app:1"), &MEMBERS).await?;
        ensure!(!sync(fleet, &mut installer, &checked(2, "failing")).await?);
        ensure!(sync(fleet, &mut installer, &checked(3, "app:3")).await?);
        expect(fleet, &DEPLOYMENT, "web", [3; 3])?;

        ensure!(!sync(fleet, &mut installer, &checked(4, "failing")).await?);
        fleet.delete(&JOB, "check")?;
        act(fleet, json!({"action": "Resume"})).await?;
        approve(fleet).await?;
        expect(fleet, &DEPLOYMENT, "web", [4; 3])
    })
}

#[test]
fn an_account_that_is_made_again_for_the_post_hooks_does_not_push_out_the_pre_hook() -> Result<()> {
    let account = object(&kinds::SERVICE_ACCOUNT, "hooks", Value::Null);
    let chart = |pre_hooks| Chart { pre_hooks, ..Chart::shop(1) };
    simulate(1, async |fleet| {
        let mut installer = install(fleet, Tool::ArgoCd, &Chart::shop(1), &MEMBERS).await?;
        installer.begin(fleet, &chart(vec![account.clone(), job("migrate", "app:2")])).await?;
        installer.start_pre_hooks(fleet, &chart(vec![account.clone()]))?;
        fleet.pass(120).await;
        ensure!(story_of(fleet, "member1") == "migrate:1");
        expect_phase(fleet, Phase::WaitingForApproval, "")
    })
}
