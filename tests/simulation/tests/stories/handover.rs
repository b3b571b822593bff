//! One replica of the hub takes over from another.

use anyhow::{Result, ensure};
use eskadra_api::kinds;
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
