//! Writes the status of each RolloutPolicy and ClusterRolloutPolicy.

use std::sync::Arc;

use eskadra_api::ObjectKey;
use eskadra_api::selector::Subject;
use eskadra_rollout::Rules;
use eskadra_runtime::{ApiError, Priority};

use super::{LOADING_DELAY, census, flaws, status, warnings, write};
use crate::hub::Hub;

pub(in crate::hub) async fn turn(hub: Arc<Hub>, key: ObjectKey) -> Result<(), ApiError> {
    let store = hub.rollouts.policies.of(key.namespace());
    let Some(policy) = store.current(&key) else { return Ok(()) };
    let is_propagated = |subject: Subject| hub.binding_of(subject.key).is_some() && !subject.key.kind.is_namespace();
    let Some(census) = census::take(&hub, key.namespace(), &policy.spec.resource_selectors, is_propagated) else {
        hub.rollout_queue.add_after(key, Priority::Resync, LOADING_DELAY);
        return Ok(());
    };
    let rules = Rules::new(&policy);
    let mut flaws = flaws(&hub, (&policy.metadata, false), &policy.spec.resource_selectors);
    flaws.extend(rules.as_ref().err().map(|cause| ("InvalidStages", cause.clone())));
    let warnings = warnings::of_rollout(&hub, &policy, rules.as_ref().ok(), &census);
    write(store, &policy, &policy.status, &status(&policy, &policy.status, &flaws, census.selected.len(), warnings))
        .await
}
