//! Stamps each propagation policy with its permanent ID, and says in every policy's status whether it is honoured.

use std::collections::BTreeSet;
use std::sync::Arc;

use eskadra_api::keys::label;
use eskadra_api::policy::{PolicyStatus, PropagationPolicy, READY};
use eskadra_api::selector::ResourceSelector;
use eskadra_api::{Condition, Conditions, MetaExt, ObjectKey};
use eskadra_propagation::{is_propagated_kind, is_reserved};
use eskadra_runtime::{ApiError, Cached, Catalog, Entry, Priority, Queue, Store};
use serde_json::json;

use super::{Hub, SIDE_CONCURRENCY, queue_changes};

pub(super) async fn run(hub: &Arc<Hub>) {
    let mut catalog = hub.templates.catalog.subscribe();
    let _ = catalog.wait_for(Option::is_some).await;
    let (propagation, overrides) = (Queue::new("propagation_policy"), Queue::new("override_policy"));
    let _subscriptions = (
        hub.policies.map(|store| queue_changes(store, &propagation, |_| true)),
        hub.overrides.map(|store| queue_changes(store, &overrides, |_| true)),
    );
    let follow_kinds = async {
        while catalog.changed().await.is_ok() {
            for policy in hub.policies.both().into_iter().flat_map(|store| store.list(None)) {
                propagation.add(policy.key.clone(), Priority::Resync);
            }
        }
    };
    tokio::join!(
        propagation.clone().run(SIDE_CONCURRENCY, |key, _| propagation_turn(hub.clone(), key)),
        overrides.run(SIDE_CONCURRENCY, |key, _| override_turn(hub.clone(), key)),
        follow_kinds,
    );
}

async fn propagation_turn(hub: Arc<Hub>, key: ObjectKey) -> Result<(), ApiError> {
    let store = hub.policies.of(key.namespace());
    let Some(mut policy) = store.get(&key) else { return Ok(()) };
    let id = label::policy_id(key.namespace.is_some());
    if policy.metadata.label(id) != Some(&policy.uid) {
        policy = store.patch(&policy, json!({"metadata": {"labels": {id: policy.uid}}})).await?;
    }
    let dead_selectors = hub.templates.catalog.borrow().as_ref().map(|catalog| dead_selectors(&policy, catalog));
    let flaws = [Vec::from_iter(unsupported(&policy.spec.unsupported())), dead_selectors.unwrap_or_default()].concat();
    report(store, &policy, &policy.status, &flaws).await
}

async fn override_turn(hub: Arc<Hub>, key: ObjectKey) -> Result<(), ApiError> {
    let store = hub.overrides.of(key.namespace());
    let Some(policy) = store.get(&key) else { return Ok(()) };
    report(store, &policy, &policy.status, unsupported(&policy.spec.unsupported()).as_slice()).await
}

/// What keeps a policy from being Ready: a reason and a message.
type Flaw = (&'static str, String);

fn unsupported(fields: &[&str]) -> Option<Flaw> {
    (!fields.is_empty()).then(|| ("UnsupportedFields", format!("not supported by this release: {}", fields.join(", "))))
}

/// The selectors that can never match, whatever is created.
fn dead_selectors(policy: &PropagationPolicy, catalog: &Catalog) -> Vec<Flaw> {
    let flaw = |selector: &ResourceSelector| {
        let kind = selector.group_kind();
        let served = catalog.versions(&kind).iter().find(|served| served.kind.api_version() == selector.api_version);
        let cause = match served {
            None => "is not served by the hub",
            Some(served) if !served.stored || !is_propagated_kind(&kind) => "is never propagated",
            Some(served) if policy.metadata.namespace.is_some() && !served.kind.namespaced => {
                "is cluster-scoped, so it needs a ClusterPropagationPolicy"
            }
            Some(_) => {
                let namespace = policy.metadata.namespace.as_ref().or(selector.namespace.as_ref())?;
                return is_reserved(namespace)
                    .then(|| ("InvalidSelector", format!("nothing in {namespace} is propagated")));
            }
        };
        Some(("InvalidSelector", format!("{} {} {cause}", selector.api_version, selector.kind)))
    };
    Vec::from_iter(policy.spec.resource_selectors.iter().filter_map(flaw).collect::<BTreeSet<_>>())
}

async fn report<T: Cached>(
    store: &Store<T>,
    policy: &Entry<T>,
    old: &PolicyStatus,
    flaws: &[Flaw],
) -> Result<(), ApiError> {
    let messages: Vec<&str> = flaws.iter().map(|(_, message)| message.as_str()).collect();
    let ready = match flaws.first() {
        Some((reason, _)) => Condition::new(READY, false, reason, &messages.join("; ")),
        None => Condition::new(READY, true, "Accepted", "every field is honoured"),
    };
    let mut status = PolicyStatus { observed_generation: policy.generation, ..old.clone() };
    status.conditions.set(ready.at(policy.generation), &eskadra_api::now());
    if status != *old {
        store.write_status(policy, &status).await?;
    }
    Ok(())
}
