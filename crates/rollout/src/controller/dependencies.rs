//! How far the dependencies of a revision have got in a cluster.

use std::sync::Arc;

use eskadra_api::cluster::Cluster;
use eskadra_api::policy::PropagationPolicy;
use eskadra_api::rollout::{Revision, RolloutState};
use eskadra_api::work::{APPLIED, Work};
use eskadra_api::{MetaExt, TemplateKey};
use eskadra_render::configuration::{self, Configuration, Content};
use eskadra_state::{Entry, Resource, State, reaching};

use super::{capture, copies, deleted};
use crate::Standing;

/// Those that the hub had and can still send, each with its snapshot and any Work in the cluster.
fn held<'a>(
    state: &State,
    workload: &TemplateKey,
    revision: &'a Revision,
    cluster: &Cluster,
) -> Vec<(TemplateKey, &'a str, Option<Work>)> {
    let with_work = |(key, snapshot): (&String, &'a Option<String>)| {
        let (key, snapshot) = TemplateKey::decode(key).zip(snapshot.as_deref())?;
        let work = state.work_in(&key, cluster.name());
        let can_be_sent =
            !state.templates.is_missing(&key) || deleted::is_due(state, &key, workload, revision, cluster);
        can_be_sent.then_some((key, snapshot, work))
    };
    revision.dependencies.iter().filter_map(with_work).collect()
}

fn has_snapshot(state: &State, key: &TemplateKey, snapshot: &str, cluster: &Cluster, work: &Work) -> bool {
    match work.snapshot() {
        Some(marked) => marked == snapshot,
        None => capture::open(state, key).is_some_and(|(template, interpreter)| {
            copies::is_from(state, &template, &interpreter, snapshot, cluster, work)
        }),
    }
}

pub(super) fn are_in(state: &State, workload: &TemplateKey, revision: &Revision, cluster: &Cluster) -> bool {
    let all = held(state, workload, revision, cluster);
    all.iter()
        .all(|(key, snapshot, work)| work.as_ref().is_none_or(|work| has_snapshot(state, key, snapshot, cluster, work)))
}

/// Whether one that has no Work in the cluster is about to. Many never will, as the member has its own.
fn is_coming(state: &State, key: &TemplateKey, cluster: &str) -> bool {
    let is_made_there = key.kind.is_secret() && !state.writers_of(&key.object).is_empty();
    let is_needed = state.works.needing(key).iter().any(|work| work.cluster() == Some(cluster));
    let is_placed = match state.binding_of(key).filter(|binding| !binding.deleting) {
        Some(entry) => entry.binding.parse().is_ok_and(|binding| binding.spec.uses(cluster)),
        None => capture::open(state, key).is_some_and(|(template, _)| {
            let is_selected = |policy: &Arc<Entry<PropagationPolicy>>| policy.specificity(template.subject()).is_some();
            !template.metadata.is_deferred() && reaching(&state.policies, key).iter().any(is_selected)
        }),
    };
    is_placed || (is_needed && !is_made_there) || state.templates.is_missing(key)
}

/// What keeps each that is not in place, as the revision has it.
pub(super) fn missing(
    state: &State,
    workload: &TemplateKey,
    rollout: &RolloutState,
    revision: &Revision,
    cluster: &Cluster,
) -> Vec<Standing> {
    let stable = rollout.stable.and_then(|number| rollout.revision(number));
    let lack = |(key, snapshot, work): &(TemplateKey, &str, Option<Work>)| {
        // Trouble with one that has not changed, such as a member's own Secret of that name, is no news.
        let is_old = stable.and_then(|revision| revision.dependencies.get(&key.encode())?.as_deref()) == Some(snapshot);
        if work.is_none() && (is_old || !is_coming(state, key, cluster.name())) {
            return None;
        }
        let trouble = copies::held_by_another(state, key, snapshot, cluster).or_else(|| {
            match work.as_ref().filter(|work| has_snapshot(state, key, snapshot, cluster, work)) {
                Some(work) => copies::undelivered(work).filter(|_| !is_old || work.current(APPLIED).is_none()),
                None => Some(Standing::Unhealthy("it has not been sent".to_owned())),
            }
        });
        let about = |cause| format!("{} {}: {cause}", key.kind.kind, key.object.name);
        trouble.map(|standing| match standing {
            Standing::Blocked(cause) => Standing::Blocked(about(cause)),
            Standing::Unhealthy(cause) => Standing::Unhealthy(about(cause)),
            other => other,
        })
    };
    held(state, workload, revision, cluster).iter().filter_map(lack).collect()
}

/// The ConfigMaps and Secrets of a revision, as a cluster is given them.
pub(super) fn configuration_in(
    state: &State,
    resource: &Resource,
    revision: &Revision,
    cluster: &str,
) -> Configuration {
    let entry = |(key, snapshot): (&String, &Option<String>)| {
        let key =
            TemplateKey::decode(key).filter(|key| configuration::restarts(&resource.template.key.kind, &key.kind))?;
        let content = match state.work_in(&key, cluster) {
            Some(work) => Content::of(&work, &state.id),
            None if snapshot.is_none() => Content::Absent,
            None => Content::Unsent,
        };
        Some((format!("{}/{}", key.kind.kind, key.object.name), content))
    };
    revision.dependencies.iter().filter_map(entry).collect()
}
