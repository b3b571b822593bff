//! A release goes out as a whole, with its hooks. member1 is staging, and the others need an approval.

mod gates;
mod hooks;
mod late_hooks;
mod records;
mod upgrades;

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
