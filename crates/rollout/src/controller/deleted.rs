//! Sends a dependency that has been deleted on the hub, from its snapshot, to a cluster whose revision still needs it.

use std::collections::{BTreeMap, BTreeSet};

use eskadra_api::annotation::OnConflict;
use eskadra_api::binding::Binding;
use eskadra_api::cluster::Cluster;
use eskadra_api::policy::ConflictResolution;
use eskadra_api::rollout::{Revision, RolloutState};
use eskadra_api::work::{Outlives, Work};
use eskadra_api::{MetaExt, TemplateKey, annotation};
use eskadra_interpreter::{Site, external_secret, fields};
use eskadra_render::{Renderer, Share};
use eskadra_runtime::{ApiError, Priority};
use eskadra_state::{State, TemplateWorks};

use super::selection::pin;
use super::snapshots;

/// The dependencies that go wherever the workload does. Of one that has been deleted, only `known` can still say that.
pub(super) fn followers(
    state: &State,
    workload: &Binding,
    rollout: &RolloutState,
    known: &BTreeSet<String>,
) -> BTreeSet<String> {
    let follows = |key: &TemplateKey| {
        let is_unsure = key.kind.is_secret() && state.is_loading(&external_secret::kind());
        let Some(stored) = state.templates.get(key).filter(|_| !is_unsure) else {
            return known.contains(&key.encode());
        };
        let policy = stored.marks.parse().ok().and_then(|marks| marks.policy());
        let is_made_in_members = key.kind.is_secret() && !state.writers_of(&key.object).is_empty();
        (policy.is_some() && policy == workload.metadata.policy())
            || (workload.spec.propagate_deps == Some(true) && !is_made_in_members)
    };
    // A claim would come back empty. A preserved copy is its member's own once its template is deleted.
    let is_sent_again = |key: &TemplateKey| {
        matches!(key.kind.as_pair(), ("", "ConfigMap" | "Secret" | "ServiceAccount"))
            && workload.spec.preserve_resources_on_deletion != Some(true)
    };
    let in_use = rollout.dependencies();
    let named = rollout.revisions.iter().flat_map(|revision| revision.dependencies.keys());
    let is_follower = |encoded: &&String| {
        let Some(key) = TemplateKey::decode(encoded).filter(is_sent_again) else { return false };
        // Only those in use lead to the workload when they change.
        if in_use.contains(&key) { follows(&key) } else { known.contains(*encoded) }
    };
    BTreeSet::from_iter(named).into_iter().filter(is_follower).cloned().collect()
}

/// Whether it may go to a cluster that needs it. One that was deleted with `--cascade=orphan` is left as it is.
pub(super) fn may_be_sent(state: &State, key: &TemplateKey, workload: &TemplateKey) -> bool {
    let is_orphaned =
        || state.binding_of(key).is_some_and(|entry| !entry.binding.parse().is_ok_and(|it| it.owner().is_some()));
    let follows = |rollout: &RolloutState| rollout.followers.contains(&key.encode());
    state.binding_of(workload).is_some_and(|entry| entry.rollout.as_deref().is_some_and(follows)) && !is_orphaned()
}

/// A revision lists what any cluster needs, and an override may have given this one another Secret.
pub(super) fn is_due(
    state: &State,
    key: &TemplateKey,
    workload: &TemplateKey,
    revision: &Revision,
    cluster: &Cluster,
) -> bool {
    let names_it = || {
        let snapshot = snapshots::load(state, &revision.snapshot, workload)?;
        let interpreter = state.interpreter(snapshot.api_version(), &workload.kind.kind);
        let manifest =
            snapshot.manifest_in((cluster, None), &interpreter, &state.templates.open(workload)?.api_versions).ok()?;
        Some(interpreter.dependencies(&manifest).ok()?.iter().any(|reference| reference.names(key)))
    };
    may_be_sent(state, key, workload) && names_it() == Some(true)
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
        let (workload, Some(owner)) = (entry.binding.parse()?, &entry.template) else { continue };
        for site in existing.sites() {
            let name = site.cluster.name();
            let allowed = entry.rollout.as_ref().and_then(|rollout| rollout.allowed(name));
            let is_suspended = workload.spec.suspension.as_ref().is_some_and(|it| it.delivery.holds_back(name));
            if workload.spec.uses(name)
                && !is_suspended
                && allowed.is_some_and(|revision| is_due(state, key, owner, revision, site.cluster))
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
    let snapshot = snapshots::load(state, &digest, key)?;
    let mut template = snapshot.deleted_template(&digest).ok()?;
    if workload.spec.conflict_resolution == ConflictResolution::Overwrite {
        fields::annotate(&mut template.object, annotation::CONFLICT_RESOLUTION, &OnConflict::Overwrite);
    }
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
    renderer.stamp(&mut work, site, Share::default(), state.clock.millis());
    Some(work)
}
