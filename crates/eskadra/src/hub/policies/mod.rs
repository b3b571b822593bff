//! Stamps each propagation policy with its permanent ID, and writes every policy's status: whether it is honoured,
//! how much it matches, and what may be a mistake.

mod applications;
mod census;
mod rollouts;
mod taints;
mod warnings;
mod watchful;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use eskadra_api::keys::annotation::INCLUDE_NAMESPACES;
use eskadra_api::keys::label;
use eskadra_api::policy::{PolicyStatus, PropagationPolicy, READY, Warning};
use eskadra_api::selector::{ResourceSelector, Subject};
use eskadra_api::{Condition, Conditions, MetaExt, ObjectKey, ObjectMeta, TemplateKey};
use eskadra_fleet::failover;
use eskadra_runtime::records::reaching;
use eskadra_runtime::{ApiError, Cached, Catalog, Entry, Priority, Store};
use serde_json::json;

pub(super) use self::rollouts::turn as rollout_turn;
pub(super) use self::taints::turn as taint_turn;
pub(super) use self::watchful::{Watchful, review};
use super::{Hub, SIDE_CONCURRENCY, dependants, list_both, queue_changes, unreadable};

/// How long changes of templates are gathered before their policies count again.
const RECOUNT_DELAY: Duration = Duration::from_secs(2);
/// How soon a policy whose templates are still being listed has another turn.
const LOADING_DELAY: Duration = Duration::from_millis(250);

/// Says that a template, or its binding, has changed.
pub(super) fn recount(hub: &Hub, template: &TemplateKey) {
    // What a workload brings along counts among its policy's warnings.
    let workloads = dependants::workloads_of(hub, template);
    for policy in workloads.iter().chain([template]).flat_map(|template| reaching(&hub.policies, template)) {
        hub.policy_queue.add_after(policy.key.clone(), Priority::Status, RECOUNT_DELAY);
    }
    for policy in reaching(&hub.overrides, template) {
        hub.override_queue.add_after(policy.key.clone(), Priority::Status, RECOUNT_DELAY);
    }
    if hub.rollouts.has_policies() {
        for policy in reaching(&hub.rollouts.policies, template) {
            hub.rollout_queue.add_after(policy.key.clone(), Priority::Status, RECOUNT_DELAY);
        }
    }
}

pub(super) async fn run(hub: &Arc<Hub>) {
    let mut catalog = hub.templates.catalog.subscribe();
    let _ = catalog.wait_for(Option::is_some).await;
    let (propagation, overrides) = (&hub.policy_queue, &hub.override_queue);
    let _subscriptions = (
        hub.policies.map(|store| {
            queue_changes(store, propagation, |policy| is_behind(policy, &policy.status) || !is_stamped(policy))
        }),
        hub.overrides.map(|store| queue_changes(store, overrides, |policy| is_behind(policy, &policy.status))),
    );
    catalog.mark_changed();
    let follow_kinds = async {
        while catalog.changed().await.is_ok() {
            for policy in list_both(&hub.policies) {
                propagation.add(policy.key.clone(), Priority::Resync);
            }
            for policy in list_both(&hub.overrides) {
                overrides.add(policy.key.clone(), Priority::Resync);
            }
            for policy in list_both(&hub.rollouts.policies) {
                hub.rollout_queue.add(policy.key.clone(), Priority::Resync);
            }
        }
    };
    tokio::join!(
        propagation.clone().run(SIDE_CONCURRENCY, |key, _| propagation_turn(hub.clone(), key)),
        overrides.clone().run(SIDE_CONCURRENCY, |key, _| override_turn(hub.clone(), key)),
        hub.rollout_queue.clone().run(SIDE_CONCURRENCY, |key, _| rollout_turn(hub.clone(), key)),
        taints::run(hub),
        follow_kinds,
    );
}

fn is_behind<T>(policy: &Entry<T>, status: &PolicyStatus) -> bool {
    status.observed_generation != policy.generation
}

fn is_stamped(policy: &Entry<PropagationPolicy>) -> bool {
    policy.metadata.label(label::policy_id(policy.key.namespace.is_some())) == Some(&policy.uid)
}

pub(super) async fn propagation_turn(hub: Arc<Hub>, key: ObjectKey) -> Result<(), ApiError> {
    let store = hub.policies.of(key.namespace());
    let Some(mut policy) = store.current(&key) else { return Ok(()) };
    let id = label::policy_id(key.namespace.is_some());
    if !is_stamped(&policy) {
        policy = store.patch(&policy, json!({"metadata": {"labels": {id: policy.uid}}})).await?;
    }
    let selectors = &policy.spec.resource_selectors;
    let is_loading = selectors.iter().any(|selector| hub.is_loading(&selector.group_kind()));
    let census =
        census::take(&hub, key.namespace(), selectors, |subject| hub.skips.may_claim(&policy.metadata, subject));
    let reviewed = census
        .filter(|_| !is_loading)
        .and_then(|own| own.with_followers(&hub, &policy))
        .and_then(|own| Some((applications::warnings(&hub, &policy, &own)?, own)));
    let Some((of_applications, census)) = reviewed else {
        hub.policy_queue.add_after(key, Priority::Resync, LOADING_DELAY);
        return Ok(());
    };
    let mut flaws = flaws(&hub, (&policy.metadata, true), selectors);
    flaws.extend(failover::unreadable_paths(&policy.spec).map(|cause| ("InvalidJSONPath", cause)));
    let warnings = [warnings::of_propagation(&hub, &policy, &census), of_applications].concat();
    let status = status(&policy, &policy.status, &flaws, census.selected.len(), warnings);
    write(store, &policy, &policy.status, &status).await
}

pub(super) async fn override_turn(hub: Arc<Hub>, key: ObjectKey) -> Result<(), ApiError> {
    let store = hub.overrides.of(key.namespace());
    let Some(policy) = store.current(&key) else { return Ok(()) };
    let is_propagated = |subject: Subject| hub.binding_of(subject.key).is_some() || hub.skips.follows_hub(subject);
    let Some(census) = census::take(&hub, key.namespace(), &policy.spec.resource_selectors, is_propagated) else {
        hub.override_queue.add_after(key, Priority::Resync, LOADING_DELAY);
        return Ok(());
    };
    let flaws = flaws(&hub, (&policy.metadata, false), &policy.spec.resource_selectors);
    let status =
        status(&policy, &policy.status, &flaws, census.selected.len(), warnings::of_override(&hub, &policy, &census));
    write(store, &policy, &policy.status, &status).await
}

/// What keeps a policy from being Ready: a reason and a message.
type Flaw = (&'static str, String);

/// `policy` comes with whether it is one that claims.
fn flaws(hub: &Hub, policy: (&ObjectMeta, bool), selectors: &[ResourceSelector]) -> Vec<Flaw> {
    let catalog = hub.templates.catalog.borrow();
    let dead = selectors.iter().filter_map(|selector| why_dead(hub, selector, policy, catalog.as_ref()?));
    let dead = BTreeSet::from_iter(dead);
    // That a kind is not served, or not for Eskadra to read, has been said.
    let faults =
        selectors.iter().filter(|_| dead.is_empty()).filter_map(|selector| hub.templates.fault(&selector.group_kind()));
    let faults = BTreeSet::from_iter(faults).into_iter().map(|cause| (unreadable::REASON, cause));
    dead.into_iter().map(|cause| ("InvalidSelector", cause)).chain(faults).collect()
}

/// Why a selector can never match, whatever is created.
fn why_dead(
    hub: &Hub,
    selector: &ResourceSelector,
    (policy, claims): (&ObjectMeta, bool),
    catalog: &Catalog,
) -> Option<String> {
    let (kind, policy_namespace) = (selector.group_kind(), policy.namespace.as_deref());
    let unread =
        hub.templates.shelf(&kind).filter(|shelf| !shelf.store.is_synced()).and_then(|shelf| shelf.store.failure());
    let sent_as = catalog.versions(&kind).first().map(|preferred| preferred.kind.api_version());
    let is_retired = hub.templates.shelf(&kind).is_some_and(|shelf| shelf.api_versions.contains(&selector.api_version));
    let successor = catalog.versions(&kind).first().filter(|_| is_retired);
    let cause = match catalog.find(&selector.api_version, &selector.kind).or(successor) {
        None => "is not served by the hub",
        Some(served) if !served.stored || !hub.skips.allows_kind(&kind, sent_as.as_deref()?) => "is never propagated",
        Some(served) if policy_namespace.is_some() && !served.kind.namespaced => {
            "is cluster-scoped, so it needs a cluster-scoped policy"
        }
        Some(_) if unread.is_some_and(|failure| failure.contains("forbidden")) => {
            "is not among the kinds that Eskadra has the right to read; see hub.host.extraRules"
        }
        Some(_) => {
            let namespace = policy_namespace.or(selector.object_namespace())?;
            // A cluster-scoped override adapts whatever any policy has let in.
            let is_global_override = policy_namespace.is_none() && !claims;
            if !is_global_override && !hub.skips.lets_into(policy, namespace) {
                return Some(format!(
                    "nothing in {namespace} is propagated, unless a ClusterPropagationPolicy names it in {INCLUDE_NAMESPACES}"
                ));
            }
            let unlabelled =
                format!("nothing in {namespace} is propagated until it is labelled {}=true", label::FEDERATED);
            return (!hub.federated.includes(namespace)).then_some(unlabelled);
        }
    };
    Some(format!("{} {} {cause}", selector.api_version, selector.kind))
}

fn status<T>(
    policy: &Entry<T>,
    old: &PolicyStatus,
    flaws: &[Flaw],
    matched: usize,
    warnings: Vec<Warning>,
) -> PolicyStatus {
    let messages: Vec<&str> = flaws.iter().map(|(_, message)| message.as_str()).collect();
    let ready = match flaws.first() {
        Some((reason, _)) => Condition::new(READY, false, reason, &messages.join("; ")),
        None => Condition::new(READY, true, "Accepted", "every field is honoured"),
    };
    let reasons = Vec::from_iter(warnings.iter().map(|warning| warning.reason.as_str())).join(",");
    let mut status = PolicyStatus {
        observed_generation: policy.generation,
        conditions: old.conditions.clone(),
        matched: matched.try_into().ok(),
        warning_reasons: (!reasons.is_empty()).then_some(reasons),
        warnings,
    };
    status.conditions.set(ready.at(policy.generation), &eskadra_api::now());
    status
}

async fn write<T: Cached>(
    store: &Store<T>,
    policy: &Entry<T>,
    old: &PolicyStatus,
    status: &PolicyStatus,
) -> Result<(), ApiError> {
    if status != old {
        store.write_status(policy, status).await?;
    }
    Ok(())
}
