//! A Work is deleted though its copy is to stay, and the copy must not be forgotten.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use eskadra_api::{MetaExt, TemplateKey, annotation, kinds};
use eskadra_simulation::objects::{DEPLOYMENT, deployment, duplicated};
use eskadra_simulation::{Fleet, simulate};

/// Runs `web` in member1, and returns its Work there.
async fn place(fleet: &Fleet) -> Result<TemplateKey> {
    fleet.apply(duplicated("web", &["member1"]))?;
    fleet.apply(deployment("web", 2, "app:1"))?;
    fleet.settle().await?;
    let object = fleet.works().pop().context("there is no Work")?;
    Ok(TemplateKey { kind: kinds::WORK.group_kind(), object })
}

#[test]
fn a_binding_and_a_work_that_are_deleted_together_leave_no_copy_behind() -> Result<()> {
    simulate(1, async |fleet| {
        let work = place(fleet).await?;
        fleet.kill_hub();
        fleet.memory.delete(&work, None, None)?;
        fleet.delete(&kinds::BINDING.namespaced, "web-deployment")?;
        fleet.apply(duplicated("web", &["member2"]))?;
        fleet.restart_hub();
        fleet.pass(2).await;
        fleet.expect_shares("web", [2, 2, 0])?;
        fleet.settle().await?;
        fleet.expect_shares("web", [0, 2, 0])
    })
}

#[test]
fn a_hub_that_dies_between_a_work_and_its_successor_leaves_no_copy_behind() -> Result<()> {
    for is_deleted in [false, true] {
        simulate(1, async |fleet| {
            let work = place(fleet).await?;
            fleet.memory.delete(&work, None, None)?;
            for _ in 0..1000 {
                if fleet.memory.get(&work).is_some() {
                    tokio::time::sleep(Duration::from_millis(1)).await;
                }
            }
            fleet.kill_hub();
            ensure!(fleet.works().is_empty(), "the moment was missed");
            if is_deleted { fleet.delete(&DEPLOYMENT, "web") } else { fleet.apply(duplicated("web", &["member2"])) }?;
            fleet.restart_hub();
            fleet.pass(2).await;
            fleet.expect_shares("web", if is_deleted { [0; 3] } else { [2, 2, 0] })?;
            fleet.settle().await?;
            ensure!(is_deleted || !fleet.binding("web")?.metadata.has(annotation::REPLACING), "the record stays");
            fleet.expect_shares("web", [0, if is_deleted { 0 } else { 2 }, 0])
        })?;
    }
    Ok(())
}
