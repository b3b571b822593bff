//! Why a policy's selectors cannot work.

use std::collections::BTreeSet;

use eskadra_api::ObjectMeta;
use eskadra_api::annotation::INCLUDE_NAMESPACES;
use eskadra_api::keys::label;
use eskadra_api::reason::PolicyReason;
use eskadra_api::selector::ResourceSelector;
use eskadra_runtime::Catalog;

use super::Flaw;
use crate::State;
use crate::templates::versions;

/// `propagates` tells a policy that lets templates in from one that only adapts them.
pub fn selector_flaws(
    state: &State,
    policy: &ObjectMeta,
    propagates: bool,
    selectors: &[ResourceSelector],
) -> Vec<Flaw> {
    let catalog = state.templates.catalog.borrow();
    let dead = selectors.iter().filter_map(|selector| why_dead(state, selector, policy, propagates, catalog.as_ref()?));
    let dead = BTreeSet::from_iter(dead);
    // That a kind is not served, or not for Eskadra to read, has been said.
    let faults = selectors
        .iter()
        .filter(|_| dead.is_empty())
        .filter_map(|selector| state.templates.fault(&selector.group_kind()));
    let faults = BTreeSet::from_iter(faults).into_iter().map(|cause| (PolicyReason::Unreadable, cause));
    dead.into_iter().map(|cause| (PolicyReason::InvalidSelector, cause)).chain(faults).collect()
}

/// What a policy's status remembers of its selectors' versions, for when no binding does.
pub fn served_kinds(state: &State, selectors: &[ResourceSelector]) -> Vec<String> {
    let catalog = state.templates.catalog.borrow();
    let was_served = |selector: &&ResourceSelector| {
        let is_served = catalog.as_ref().is_some_and(|all| all.find(&selector.api_version, &selector.kind).is_some());
        selector.group_kind().has_changing_versions() && (is_served || is_known(state, selector))
    };
    let kinds = selectors.iter().filter(was_served).map(|it| format!("{} {}", it.api_version, it.kind));
    Vec::from_iter(BTreeSet::from_iter(kinds))
}

fn is_known(state: &State, selector: &ResourceSelector) -> bool {
    versions::known(state, &selector.group_kind()).contains(&selector.api_version)
}

/// Why a selector can never match, whatever is created.
fn why_dead(
    state: &State,
    selector: &ResourceSelector,
    policy: &ObjectMeta,
    propagates: bool,
    catalog: &Catalog,
) -> Option<String> {
    let (kind, policy_namespace) = (selector.group_kind(), policy.namespace.as_deref());
    let unread =
        state.templates.of_kind(&kind).filter(|cache| !cache.store.is_synced()).and_then(|cache| cache.store.failure());
    let sent_as = catalog.versions(&kind).first().map(|preferred| preferred.kind.api_version());
    let successor = || catalog.versions(&kind).first().filter(|_| is_known(state, selector));
    let cause = match catalog.find(&selector.api_version, &selector.kind).or_else(successor) {
        None => "is not served by the hub",
        Some(served) if !served.stored || !state.skips.allows_kind(&kind, sent_as.as_deref()?) => "is never propagated",
        Some(served) if policy_namespace.is_some() && !served.kind.namespaced => {
            "is cluster-scoped, so it needs a cluster-scoped policy"
        }
        Some(_) if unread.is_some_and(|failure| failure.contains("forbidden")) => {
            "is not among the kinds that Eskadra has the right to read; see hub.host.extraRules"
        }
        Some(_) => {
            let namespace = policy_namespace.or(selector.object_namespace())?;
            // A cluster-scoped override adapts whatever any policy has let in.
            let is_global_override = policy_namespace.is_none() && !propagates;
            if !is_global_override && !state.skips.lets_into(policy, namespace) {
                return Some(format!(
                    "nothing in {namespace} is propagated, unless a ClusterPropagationPolicy names it in {INCLUDE_NAMESPACES}"
                ));
            }
            let unlabelled =
                format!("nothing in {namespace} is propagated until it is labelled {}=true", label::FEDERATED);
            return (!state.federated.includes(namespace)).then_some(unlabelled);
        }
    };
    Some(format!("{} {} {cause}", selector.api_version, selector.kind))
}
