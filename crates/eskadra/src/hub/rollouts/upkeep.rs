//! What no template's turn does for rollouts: the metric, stray and old actions, and parts that nothing names.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use eskadra_api::TemplateKey;
use eskadra_api::rollout::Phase;
use eskadra_runtime::metrics::METRICS;
use eskadra_runtime::{ApiError, Priority};
use tokio::time::{Instant, sleep};

use crate::hub::{Hub, reconcile, unreadable};
use crate::terminal::title;

const PERIOD: Duration = Duration::from_secs(2);
/// A part is stored just before the binding that names it.
const PART_GRACE: Duration = Duration::from_secs(60);
/// An action that is left waiting could take effect long after it was meant to.
const ACTION_PATIENCE: Duration = Duration::from_secs(5);
const ANSWERS_KEPT_SECONDS: i64 = 24 * 3600;
const HOLD_ROUNDS: usize = 40;
const HOLD_POLL: Duration = Duration::from_millis(250);

/// Before any other turn: a policy that came while the hub was down must hold its workloads' dependencies too.
pub(in crate::hub) async fn take_hold(hub: &Hub) {
    let is_loose = |key: &TemplateKey| {
        let has_revision =
            hub.binding_of(key).is_some_and(|own| own.rollout.as_ref().is_some_and(|own| !own.revisions.is_empty()));
        let is_selected = || {
            let shelf = hub.templates.shelf(&key.kind)?;
            let marks = shelf.store.get(&key.object)?.marks.parse().ok()?;
            marks.holder().and(hub.rollouts.policy_for(shelf.subject(key, &marks)))
        };
        !has_revision && is_selected().is_some()
    };
    for _ in (0..HOLD_ROUNDS).take_while(|_| hub.rollouts.has_policies()) {
        for key in Vec::from_iter(hub.bound_templates().filter(is_loose)) {
            // The ordinary turn that follows reports any failure.
            let _ = reconcile::take_turn(hub, &key, Priority::Change).await;
        }
        let kinds = hub.rollouts.kinds.lock().clone();
        if !kinds.iter().any(|kind| hub.is_loading(kind)) {
            return;
        }
        sleep(HOLD_POLL).await;
    }
}

pub(in crate::hub) async fn run(hub: &Hub) {
    /// A standby counts nothing.
    struct Counted;
    impl Drop for Counted {
        fn drop(&mut self) {
            METRICS.rollouts.reset();
        }
    }
    let (_counted, mut counts, mut unnamed, mut swept_at) = (Counted, BTreeMap::new(), BTreeSet::new(), Instant::now());
    loop {
        count(hub, &mut counts);
        let mut result = tidy_actions(hub).await;
        if swept_at.elapsed() >= PART_GRACE {
            swept_at = Instant::now();
            result = result.and(sweep_parts(hub, &mut unnamed).await);
        }
        if let Some(error) = result.err().filter(|error| !error.is_conflict() && !error.is_outage()) {
            tracing::warn!(%error, "cannot tidy up after rollouts");
        }
        sleep(PERIOD).await;
    }
}

/// A series that stays is never reset, as an alert's timer would start again.
fn count(hub: &Hub, last: &mut BTreeMap<[String; 2], i64>) {
    // So that the metric exists while there is no rollout.
    let mut counts = BTreeMap::from([([String::new(), Phase::Complete.to_string()], 0)]);
    for binding in hub.bindings.both().into_iter().flat_map(|store| store.staged()) {
        let labels =
            [binding.key.namespace.clone().unwrap_or_default(), binding.rollout_phase.unwrap_or_default().to_string()];
        *counts.entry(labels).or_default() += 1;
    }
    for gone in last.keys().filter(|labels| !counts.contains_key(*labels)) {
        let _ = METRICS.rollouts.remove_label_values(gone);
    }
    counts.iter().for_each(|(labels, count)| METRICS.rollouts.with_label_values(labels).set(*count));
    *last = counts;
}

async fn tidy_actions(hub: &Hub) -> Result<(), ApiError> {
    for store in hub.rollouts.actions.both() {
        for action in store.list(None) {
            let template = action.template();
            match &action.status.answered_at {
                Some(at) if eskadra_api::now().0.duration_since(at.0).as_secs() > ANSWERS_KEPT_SECONDS => {
                    store.api().delete(&action.key, &action.uid, None).await?;
                }
                None if action.seen_at.elapsed() > ACTION_PATIENCE
                    && hub.binding_of(&template).is_none_or(|own| own.rollout.is_none()) =>
                {
                    hub.rollouts.answer(&(action, Err(format!("the {} has no rollout", title(&template))))).await?;
                }
                _ => {}
            }
        }
    }
    Ok(())
}

/// Deletes the parts that no revision names now, and none named at the last sweep.
async fn sweep_parts(hub: &Hub, unnamed: &mut BTreeSet<String>) -> Result<(), ApiError> {
    let mut parts = hub.rollouts.parts.all();
    for binding in hub.bindings.both().into_iter().flat_map(|store| store.staged()) {
        for part in binding.rollout.iter().flat_map(|state| &state.revisions).flat_map(|own| own.parts()) {
            parts.remove(part);
        }
    }
    // Absence from a cache that is out of touch proves nothing.
    if hub.bindings.both().iter().any(|store| store.is_failing()) || unreadable::of_rollouts(hub, None).is_some() {
        parts.clear();
    }
    let before = std::mem::replace(unnamed, parts);
    for part in before.intersection(unnamed) {
        hub.rollouts.parts.delete(part).await?;
    }
    Ok(())
}
