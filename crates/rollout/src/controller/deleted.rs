//! Sends a dependency that has been deleted on the hub, from its snapshot, to a cluster whose revision still needs it.

use std::collections::BTreeMap;

use eskadra_api::binding::Binding;
use eskadra_api::rollout::Revision;
use eskadra_api::work::{Outlives, Work};
use eskadra_api::{MetaExt, TemplateKey, annotation};
use eskadra_interpreter::{Site, Template};
use eskadra_render::{Renderer, Share};
use eskadra_runtime::{ApiError, Priority};
use eskadra_state::{State, TemplateWorks, reaching};

use super::selection::pin;
use super::snapshots;
use crate::Snapshot;

/// Nothing records which clusters a deleted template was meant for, so it is sent only if it went wherever `workload` did.
fn restore(state: &State, key: &TemplateKey, digest: &str, workload: &Binding) -> Option<(Template, Snapshot)> {
    // A claim would come back empty, and an ExternalSecret makes its Secret itself.
    let is_whole = matches!(key.kind.as_pair(), ("", "ConfigMap" | "Secret" | "ServiceAccount"))
        && (!key.kind.is_secret() || state.writers_of(&key.object).is_empty());
    let is_orphaned = state
        .binding_of(key)
        .and_then(|entry| entry.binding.parse().ok())
        .is_some_and(|binding| binding.owner().is_none());
    if !is_whole || is_orphaned {
        return None;
    }
    let snapshot = snapshots::load(state, digest, key)?;
    let template = snapshot.deleted_template(digest).ok()?;
    let mut policies = reaching(&state.policies, key);
    policies.retain(|policy| {
        policy.specificity(template.subject()).is_some() && state.skips.may_select(&policy.metadata, template.subject())
    });
    let shares_policy = matches!(&policies[..], [only] if Some(&only.key) == workload.metadata.policy().as_ref());
    (shares_policy || workload.spec.propagate_deps == Some(true)).then_some((template, snapshot))
}

pub(super) fn can_be_sent(state: &State, key: &TemplateKey, digest: &str, workload: &TemplateKey) -> bool {
    let binding = state.binding_of(workload).and_then(|entry| entry.binding.parse().ok());
    binding.is_some_and(|workload| restore(state, key, digest, &workload).is_some())
}

/// No list of templates leads to these, as after a restart.
pub(super) fn wake_unsent(state: &State, revision: &Revision, cluster: &str) {
    for (key, digest) in &revision.dependencies {
        let key = TemplateKey::decode(key).filter(|key| digest.is_some() && state.templates.is_missing(key));
        if let Some(key) =
            key.filter(|key| state.work_in(key, cluster).is_none_or(|work| work.snapshot() != digest.as_deref()))
        {
            state.queue.add(key, Priority::Resync);
        }
    }
}

/// The Works to write for a template that is gone. They outlive it as those do that it had, and end the same way.
pub fn works_of_deleted(state: &State, key: &TemplateKey) -> Result<Vec<Work>, ApiError> {
    let stagers = state.bindings.namespaced.staging(key);
    if stagers.is_empty() || state.binding_of(key).is_some() {
        return Ok(Vec::new());
    }
    let (existing, mut works) = (TemplateWorks::read(state, key)?, BTreeMap::new());
    for entry in stagers.iter().filter(|entry| !entry.deleting) {
        let workload = entry.binding.parse()?;
        for site in existing.sites() {
            let name = site.cluster.name();
            let allowed = entry.rollout.as_ref().and_then(|rollout| rollout.allowed(name));
            let is_suspended = workload.spec.suspension.as_ref().is_some_and(|it| it.delivery.holds_back(name));
            if allowed.is_some_and(|revision| revision.dependencies.contains_key(&key.encode()))
                && workload.spec.uses(name)
                && !is_suspended
                && let Some(work) = render(state, key, &workload, &site)
            {
                works.insert(name.to_owned(), work);
            }
        }
    }
    Ok(works.into_values().collect())
}

/// `None` if the cluster has what it should, or can be sent nothing.
fn render(state: &State, key: &TemplateKey, workload: &Binding, site: &Site) -> Option<Work> {
    let digest = pin(state, key, site.cluster.name())?.snapshot?;
    if site.work.is_some_and(|work| work.metadata.is_deleting() || work.snapshot() == Some(&digest)) {
        return None;
    }
    let (template, snapshot) = restore(state, key, &digest, workload)?;
    let renderer = Renderer {
        template: &template,
        interpreter: &state.interpreter(template.api_version(), &key.kind.kind),
        binding: None,
        overrides: &Vec::from_iter(&snapshot.overrides),
        autoscalers: &BTreeMap::new(),
        target_division: &Default::default(),
        covered: &[],
    };
    let rendered = renderer.render(site.cluster, Share::default(), site.work, |key| state.works.get(key).is_some());
    let mut work =
        rendered.inspect_err(|error| tracing::warn!(template = %key, %error, "cannot render a snapshot")).ok()?;
    work.metadata.set(annotation::OUTLIVES, Some(&Outlives::ForOldPods));
    work.metadata.set_annotation(annotation::SNAPSHOT, Some(&digest));
    work.spec.preserve_resources_on_deletion = workload.spec.preserve_resources_on_deletion;
    renderer.stamp(&mut work, site, Share::default(), state.clock.millis());
    Some(work)
}
