//! Finds the rollout that a command is about.

use std::time::Duration;

use anyhow::{Context, bail};
use eskadra_api::rollout::Release;
use eskadra_api::{MetaExt, ObjectKey, kinds};
use eskadra_rollout::controller::Rollout;
use eskadra_runtime::wait::{DEADLINE, wait_within};

use crate::commands::target::{Connection, Target};

/// How long a policy or a release that was applied just before the command may take to take hold.
const START_PATIENCE: Duration = Duration::from_secs(3);

/// The target is a Release, or any object in one.
pub(super) async fn rollout(target: &Target, connection: &Connection) -> anyhow::Result<Rollout> {
    match wait_within(START_PATIENCE, async || Ok(look(target, connection).await.ok())).await? {
        Some(found) => Ok(found),
        None => look(target, connection).await,
    }
}

async fn look(target: &Target, connection: &Connection) -> anyhow::Result<Rollout> {
    let ((kind, key), hub) = (target.object(connection)?, connection.hub.with_deadline(DEADLINE));
    if kinds::RELEASE.both().contains(&&kind) {
        let rollout = Rollout::Release(key.object);
        return rollout
            .report(&hub)
            .await?
            .map(|_| rollout.clone())
            .with_context(|| format!("no {} is staged", rollout.title()));
    }
    let binding = target.binding(connection).await;
    if let Some(binding) = binding.as_ref().ok().filter(|binding| binding.status.rollout.is_some()) {
        return Ok(Rollout::of_binding(binding));
    }
    let api = hub.api(&kinds::RELEASE.namespaced);
    let releases: Vec<Release> = api.list_as(Some(&connection.namespace)).await.unwrap_or_default();
    match releases.iter().find(|release| release.spec.state.is_staged() && release.includes(&key)) {
        Some(release) => Ok(Rollout::Release(release.metadata.key())),
        None => bail!(Rollout::of_binding(&binding?).has_none()),
    }
}

pub(super) async fn release(target: &Target) -> anyhow::Result<Release> {
    let connection = target.connect().await?;
    let (rollout, hub) = (rollout(target, &connection).await?, connection.hub.with_deadline(DEADLINE));
    let key = match &rollout {
        Rollout::Release(key) => key.clone(),
        Rollout::Binding(key, _) => {
            let named = wait_within(START_PATIENCE, async || Ok(rollout.report(&hub).await?.and_then(|it| it.release)));
            ObjectKey::new(key.namespace(), &named.await?.context("it has no revision yet")?)
        }
    };
    let release = hub.api(kinds::RELEASE.of(key.namespace())).get_as(&key).await;
    release.with_context(|| format!("cannot read the Release {key}"))?.with_context(|| rollout.has_none())
}
