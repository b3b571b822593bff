//! Which rollout policy, and which release, has the say over a template.

use std::sync::Arc;

use eskadra_api::rollout::{Release, RolloutPolicy};
use eskadra_api::selector::{Reach, Subject};
use eskadra_api::{GroupKind, ObjectKey, TemplateKey};
use eskadra_state::{Entry, State, TemplateIndex, reaching};

use crate::{Pin, Role};

pub(super) type Policy = Arc<Entry<RolloutPolicy>>;

/// A template that is staged is selected by the labels that its release has kept, unless nothing selects those.
pub(super) fn policy_for(state: &State, subject: Subject) -> Option<Policy> {
    // A namespace goes everywhere at once, or nothing else could follow it.
    if !state.has_rollout_policies() || subject.key.kind.is_namespace() {
        return None;
    }
    let policies = Some(reaching(&state.rollout_policies, subject.key)).filter(|found| !found.is_empty())?;
    let choose = |labels| crate::choose(Subject { labels, ..subject }, policies.iter().map(|policy| &policy.value));
    let (releases, key) = (state.releases_listing(subject.key), subject.key.encode());
    let mut kept = releases.iter().filter_map(|release| release.spec.state.selected.get(&key));
    let chosen = kept.find_map(choose).or_else(|| choose(subject.labels))?;
    policies.iter().find(|policy| std::ptr::eq(&policy.value, chosen)).cloned()
}

/// The same for a template that the hub has.
pub(super) fn policy_of(state: &State, key: &TemplateKey) -> Option<Policy> {
    let cache = state.templates.of_kind(&key.kind).filter(|_| state.has_rollout_policies())?;
    policy_for(state, cache.subject(key, &cache.store.get(&key.object)?.marks.parse().ok()?))
}

/// Whether objects of a kind stay out of a release, as only policies that may not stage them select it.
pub(super) fn is_left_alone(state: &State, release: &ObjectKey, kind: &GroupKind) -> bool {
    let nearby = release.namespace().map(|namespace| state.rollout_policies.namespaced.list(Some(namespace)));
    if nearby.iter().flatten().all(|policy| policy.may_stage(kind)) {
        return false;
    }
    let members = state.templates.lookup(&TemplateIndex::Release(release.clone()));
    let mut policies = members.iter().filter_map(|(key, _)| policy_of(state, key)).peekable();
    policies.peek().is_some() && policies.all(|policy| !policy.may_stage(kind))
}

/// What rollout policies can select in a namespace, or in none.
pub(super) fn reaches_in(state: &State, namespace: Option<&str>) -> Vec<Reach> {
    let of_namespace = namespace.map(|_| state.rollout_policies.namespaced.list(namespace)).unwrap_or_default();
    let policies = of_namespace.into_iter().chain(state.rollout_policies.global.list(None));
    let reaches = policies.flat_map(|policy| Reach::of_policy(policy.key.namespace(), &policy.spec.resource_selectors));
    reaches.filter(|reach| reach.namespace.is_none() || reach.namespace.as_deref() == namespace).collect()
}

/// Of releases and what a template is to each, the one that decides what a cluster gets of it, if any has a say.
pub(super) fn least_pin<'a>(
    releases: impl Iterator<Item = (&'a Arc<Entry<Release>>, Role)>,
    template: &TemplateKey,
    cluster: &str,
) -> Option<(Pin, Arc<Entry<Release>>)> {
    let key = template.encode();
    let pins =
        releases.filter_map(|(release, role)| Some((Pin::of(&release.spec.state, &key, role, cluster)?, release)));
    pins.min_by(|(a, _), (b, _)| a.cmp(b)).map(|(pin, release)| (pin, release.clone()))
}

/// The same, by the revisions alone.
pub(super) fn pin(state: &State, template: &TemplateKey, cluster: &str) -> Option<(Pin, Arc<Entry<Release>>)> {
    least_pin(state.releases_listing(template).iter().map(|release| (release, Role::default())), template, cluster)
}
