//! Stamps each propagation policy with its permanent ID, and says in every policy's status whether it is honoured.

use std::sync::Arc;

use eskadra_api::keys::label;
use eskadra_api::policy::PolicyStatus;
use eskadra_api::{MetaExt, ObjectKey};
use eskadra_runtime::{ApiError, Cached, Entry, Queue, Store};
use serde_json::json;

use super::{Hub, SIDE_CONCURRENCY, queue_changes};

pub(super) async fn run(hub: &Arc<Hub>) {
    let (propagation, overrides) = (Queue::new("propagation_policy"), Queue::new("override_policy"));
    let _subscriptions = (
        hub.policies.map(|store| queue_changes(store, &propagation, |_| true)),
        hub.overrides.map(|store| queue_changes(store, &overrides, |_| true)),
    );
    tokio::join!(
        propagation.run(SIDE_CONCURRENCY, |key, _| propagation_turn(hub.clone(), key)),
        overrides.run(SIDE_CONCURRENCY, |key, _| override_turn(hub.clone(), key)),
    );
}

async fn propagation_turn(hub: Arc<Hub>, key: ObjectKey) -> Result<(), ApiError> {
    let store = hub.policies.of(key.namespace());
    let Some(mut policy) = store.get(&key) else { return Ok(()) };
    let id = label::policy_id(key.namespace.is_some());
    if policy.metadata.label(id) != Some(&policy.uid) {
        policy = store.patch(&policy, json!({"metadata": {"labels": {id: policy.uid}}})).await?;
    }
    report(store, &policy, &policy.status, &policy.spec.unsupported()).await
}

async fn override_turn(hub: Arc<Hub>, key: ObjectKey) -> Result<(), ApiError> {
    let store = hub.overrides.of(key.namespace());
    let Some(policy) = store.get(&key) else { return Ok(()) };
    report(store, &policy, &policy.status, &policy.spec.unsupported()).await
}

async fn report<T: Cached>(
    store: &Store<T>,
    policy: &Entry<T>,
    old: &PolicyStatus,
    unsupported: &[&str],
) -> Result<(), ApiError> {
    let status = old.updated(policy.generation, unsupported, &eskadra_api::now());
    if status != *old {
        store.write_status(policy, &status).await?;
    }
    Ok(())
}
