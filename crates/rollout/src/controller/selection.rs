//! Which rollout policy, and which rollout, has the say over a template.

use std::sync::Arc;

use eskadra_api::rollout::RolloutPolicy;
use eskadra_api::selector::Subject;
use eskadra_api::{StringMap, TemplateKey};
use eskadra_state::{Entry, State, reaching};

use crate::Pin;

/// A template that is staged is selected by the labels that its rollout has kept, unless nothing selects those.
pub(super) fn policy_for(state: &State, subject: Subject) -> Option<Arc<Entry<RolloutPolicy>>> {
    // A namespace goes everywhere at once, or nothing else could follow it.
    if !state.has_rollout_policies() || subject.key.kind.is_namespace() {
        return None;
    }
    let policies = reaching(&state.rollout_policies, subject.key);
    let choose = |labels| crate::choose(Subject { labels, ..subject }, policies.iter().map(|policy| &policy.value));
    let binding = state.binding_of(subject.key);
    let kept = binding.as_ref().and_then(|binding| binding.rollout.as_ref()?.labels.as_ref());
    let chosen = kept.and_then(choose).or_else(|| choose(subject.labels))?;
    policies.iter().find(|policy| std::ptr::eq(&policy.value, chosen)).cloned()
}

/// The template's labels, if any policy that may select it goes by labels.
pub(super) fn labels_in_use<'a>(state: &State, subject: Subject<'a>) -> Option<&'a StringMap> {
    let policies = reaching(&state.rollout_policies, subject.key);
    let mut selectors = policies.iter().flat_map(|policy| &policy.spec.resource_selectors);
    selectors.any(|selector| selector.label_selector.is_some()).then_some(subject.labels)
}

/// The rollout that decides what a cluster gets of a template, if any has a say.
pub(super) fn pin(state: &State, template: &TemplateKey, cluster: &str) -> Option<Pin> {
    let bindings = state.bindings.namespaced.staging(template).into_iter().chain(state.binding_of(template));
    bindings
        .filter_map(|binding| Pin::of((binding.template.as_ref()?, binding.rollout.as_deref()?), template, cluster))
        .min()
}
