//! What is left for rollouts besides their templates: the metric, stray and old actions, and snapshots that nothing names.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use eskadra_api::rollout::{Phase, Verb};
use eskadra_api::{MetaExt, annotation};
use eskadra_runtime::ApiError;
use eskadra_runtime::metrics::{Counted, METRICS};
use eskadra_state::{State, list_both, unreadable};
use tokio::time::{Instant, sleep};

use super::actions::answer;
use super::snapshots;
use super::triggers::release_of_action;

const PERIOD: Duration = Duration::from_secs(2);
/// A snapshot is stored just before the binding that names it.
const SNAPSHOT_GRACE: Duration = Duration::from_secs(60);
/// An action that is left waiting could take effect long after it was meant to.
const ACTION_PATIENCE: Duration = Duration::from_secs(5);
const ANSWERS_KEPT_SECONDS: i64 = 24 * 3600;
/// A diff is large, and only for whoever has asked.
const DIFFS_KEPT_SECONDS: i64 = 60;

pub async fn run_upkeep(state: &State) {
    let (mut counted, mut unnamed, mut swept_at) = (Counted::new(&METRICS.rollouts), BTreeSet::new(), Instant::now());
    loop {
        counted.set(count(state));
        let mut result = tidy_actions(state).await;
        if swept_at.elapsed() >= SNAPSHOT_GRACE {
            swept_at = Instant::now();
            result = result.and(sweep_snapshots(state, &mut unnamed).await);
        }
        if let Some(error) = result.err().filter(|error| !error.is_conflict() && !error.is_outage()) {
            tracing::warn!(%error, "cannot tidy up after rollouts");
        }
        sleep(PERIOD).await;
    }
}

fn count(state: &State) -> BTreeMap<[String; 2], i64> {
    // So that the metric exists while there is no rollout.
    let mut counts = BTreeMap::from([([String::new(), Phase::Complete.to_string()], 0)]);
    for release in list_both(&state.releases).filter(|release| release.spec.state.is_staged()) {
        let labels = [release.key.namespace.clone().unwrap_or_default(), release.status.phase.to_string()];
        *counts.entry(labels).or_default() += 1;
    }
    counts
}

async fn tidy_actions(state: &State) -> Result<(), ApiError> {
    for store in state.rollout_actions.both() {
        for action in store.list(None) {
            let kept = if action.spec.action == Verb::Diff { DIFFS_KEPT_SECONDS } else { ANSWERS_KEPT_SECONDS };
            match &action.status.answered_at {
                Some(at) if state.clock.now().0.duration_since(at.0).as_secs() > kept => {
                    store.client().delete(&action.key, &action.uid, None).await?;
                }
                None if action.seen_at.elapsed() > ACTION_PATIENCE && release_of_action(state, &action).is_none() => {
                    answer(state, &action, Err(format!("the {} has no rollout", action.subject().title()))).await?;
                }
                _ => {}
            }
        }
    }
    Ok(())
}

/// Deletes the snapshots that no revision names now, and none named at the last sweep.
async fn sweep_snapshots(state: &State, unnamed: &mut BTreeSet<String>) -> Result<(), ApiError> {
    let mut snapshots = snapshots::all(state);
    let former = state.bindings.both().into_iter().flat_map(|store| store.with_former_rollouts()).filter_map(|entry| {
        Some(entry.binding.parse().ok()?.metadata.get(annotation::ROLLOUT)?.of_workload(entry.template.as_ref()?))
    });
    for rollout in list_both(&state.releases).map(|release| release.spec.state.clone()).chain(former) {
        let of_hooks = rollout.hooks.recorded.values().map(|hook| &hook.snapshot);
        for snapshot in rollout.revisions.iter().flat_map(|revision| revision.stored_snapshots()).chain(of_hooks) {
            snapshots.remove(snapshot);
        }
    }
    // Absence from a cache that is out of touch proves nothing.
    if state.releases.both().iter().any(|store| store.is_failing()) || unreadable::of_rollouts(state, None).is_some() {
        snapshots.clear();
    }
    let before = std::mem::replace(unnamed, snapshots);
    for snapshot in before.intersection(unnamed) {
        snapshots::delete(state, snapshot).await?;
    }
    Ok(())
}
