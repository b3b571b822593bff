//! Which rollout policy, and which rollout, has the say over a template.

use std::sync::Arc;

use eskadra_api::TemplateKey;
use eskadra_api::rollout::RolloutPolicy;
use eskadra_api::selector::Subject;
use eskadra_state::{Entry, State, reaching};

use crate::Pin;

pub(super) fn policy_for(state: &State, subject: Subject) -> Option<Arc<Entry<RolloutPolicy>>> {
    // A namespace goes everywhere at once, or nothing else could follow it.
    if !state.has_rollout_policies() || subject.key.kind.is_namespace() {
        return None;
    }
    let policies = reaching(&state.rollout_policies, subject.key);
    let chosen = crate::choose(subject, policies.iter().map(|policy| &policy.value))?;
    policies.iter().find(|policy| std::ptr::eq(&policy.value, chosen)).cloned()
}

/// The rollout that decides what a cluster gets of a template, if any has a say.
pub(super) fn pin(state: &State, template: &TemplateKey, cluster: &str) -> Option<Pin> {
    let bindings = state.bindings.namespaced.staging(template).into_iter().chain(state.binding_of(template));
    bindings
        .filter_map(|binding| Pin::of((binding.template.as_ref()?, binding.rollout.as_deref()?), template, cluster))
        .min()
}

/// The bound templates that a rollout policy selects, and that have no revision yet.
pub fn unheld_templates(state: &State) -> Vec<TemplateKey> {
    let is_unheld = |key: &TemplateKey| {
        let has_revision = state
            .binding_of(key)
            .is_some_and(|binding| binding.rollout.as_ref().is_some_and(|rollout| !rollout.revisions.is_empty()));
        let is_selected = || {
            let cache = state.templates.of_kind(&key.kind)?;
            let marks = cache.store.get(&key.object)?.marks.parse().ok()?;
            marks.policy().and(policy_for(state, cache.subject(key, &marks)))
        };
        !has_revision && is_selected().is_some()
    };
    if state.has_rollout_policies() { state.bound_templates().filter(is_unheld).collect() } else { Vec::new() }
}
