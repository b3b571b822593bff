//! One replica of the hub takes over from another.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use eskadra_api::{MetaExt, TemplateKey, annotation, kinds};
use eskadra_simulation::objects::{DEPLOYMENT, deployment, divided};
use eskadra_simulation::simulate;

#[test]
fn what_was_edited_between_two_leaders_goes_out_before_the_rest_is_looked_at() -> Result<()> {
    simulate(1, async |fleet| {
        fleet.start_standby();
        for name in (0..40).map(|number| format!("app{number}")).chain(["moved", "scaled", "gone"].map(str::to_owned)) {
            fleet.apply(divided(&name, &["member1"]))?;
            fleet.apply(deployment(&name, 2, "app:1"))?;
        }
        fleet.pass(60).await;
        fleet.kill_hub();
        fleet.apply(deployment("scaled", 4, "app:2"))?;
        fleet.apply(divided("moved", &["member1", "member2"]))?;
        fleet.delete(&DEPLOYMENT, "gone")?;
        fleet.pass(17).await;

        fleet.hand_over()?;
        fleet.pass(1).await;
        fleet.expect_shares("scaled", [4, 0, 0])?;
        fleet.expect_shares("moved", [2, 1, 0])?;
        fleet.expect_shares("gone", [0, 0, 0])
    })
}

#[test]
fn a_standby_whose_watches_hung_undoes_nothing() -> Result<()> {
    simulate(1, async |fleet| {
        fleet.start_standby();
        fleet.apply(divided("web", &["member1"]))?;
        fleet.apply(deployment("web", 2, "app:1"))?;
        fleet.settle().await?;
        fleet.stall_standby(&DEPLOYMENT);
        fleet.stall_standby(&kinds::PROPAGATION_POLICY.namespaced);
        fleet.apply(divided("web", &["member2"]))?;
        fleet.apply(deployment("web", 2, "app:2"))?;
        fleet.settle().await?;

        let before = fleet.memory.version();
        fleet.hand_over()?;
        fleet.settle().await?;
        ensure!(fleet.memory.version() == before, "it has written");
        fleet.expect_images("web", ["", "app:2", ""])
    })
}

#[test]
fn an_edit_that_was_cut_short_goes_out_when_the_lease_is_won_back() -> Result<()> {
    simulate(1, async |fleet| {
        fleet.apply(divided("web", &["member1"]))?;
        fleet.apply(deployment("web", 2, "app:1"))?;
        fleet.settle().await?;
        fleet.apply(deployment("web", 4, "app:2"))?;
        tokio::time::sleep(Duration::from_millis(1)).await;
        fleet.interrupt_leader();
        fleet.pass(1).await;
        fleet.expect_images("web", ["app:2", "", ""])
    })
}

#[test]
fn a_work_that_is_ahead_of_the_leaders_cache_is_not_taken_back() -> Result<()> {
    simulate(1, async |fleet| {
        fleet.apply(divided("web", &["member1"]))?;
        fleet.apply(deployment("web", 2, "app:1"))?;
        fleet.settle().await?;
        fleet.stall_leader(&DEPLOYMENT);
        fleet.apply(deployment("web", 2, "app:2"))?;
        // As an earlier leader would have written it.
        let work = fleet.memory.list(&kinds::WORK.group_kind()).pop().context("no Work")?;
        fleet.memory.edit(&TemplateKey { kind: kinds::WORK.group_kind(), object: work.identity.key() }, |work| {
            let manifest = &mut work["spec"]["workload"]["manifests"][0];
            manifest["metadata"]["annotations"][annotation::TEMPLATE_GENERATION.key] = "2".into();
            manifest["spec"]["template"]["spec"]["containers"][0]["image"] = "app:2".into();
        })?;
        fleet.settle().await?;
        fleet.expect_images("web", ["app:2", "", ""])
    })
}
