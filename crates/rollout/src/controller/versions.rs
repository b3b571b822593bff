//! Which version of a template each cluster gets, by the rollouts that have a say.

use std::time::Duration;

use eskadra_api::cluster::Cluster;
use eskadra_api::rollout::{RolloutReport, RolloutState};
use eskadra_api::{TemplateKey, annotation};
use eskadra_interpreter::Site;
use eskadra_render::{Source, Version, Versions};
use eskadra_runtime::Priority;
use eskadra_state::{Resource, State};

use super::selection::pin;
use super::{capture, copies, deleted, dependencies, snapshots};
use crate::Standing;

/// A workload's first revision does not always lead to a reconcile of its dependencies.
const FIRST_REVISION_POLL: Duration = Duration::from_secs(5);

/// `report` is that of the template's own rollout, and `destinations` are the clusters that are to have a copy.
pub(super) fn versions(
    state: &State,
    resource: &Resource,
    report: Option<&RolloutReport>,
    clusters: &[&Cluster],
    destinations: &[Site],
) -> Versions {
    let (key, mut versions) = (resource.key(), Versions::default());
    let rollout = resource.bound.as_ref().and_then(|(entry, _)| entry.rollout.as_deref());
    let stagers = state.bindings.namespaced.staging(key);
    if rollout.is_none() && stagers.is_empty() {
        return versions;
    }
    let live = capture::snapshot(state, &resource.template, &resource.interpreter, clusters).0.digest(&state.id);
    // An edit of its overrides is a new revision of theirs.
    let is_behind = |rollout: &RolloutState| {
        rollout
            .revisions
            .last()
            .and_then(|revision| revision.dependencies.get(&key.encode()))
            .is_some_and(|snapshot| snapshot.as_ref() != Some(&live))
    };
    let behind = stagers.iter().filter(|binding| binding.rollout.as_deref().is_some_and(is_behind));
    behind
        .filter_map(|binding| binding.template.clone())
        .for_each(|workload| state.queue.add(workload, Priority::Change));

    for site in destinations {
        let name = site.cluster.name();
        let Some(pin) = pin(state, key, name) else { continue };
        let allowed = rollout.and_then(|rollout| rollout.allowed(name));
        allowed.into_iter().for_each(|revision| deleted::wake_unsent(state, revision, name));
        let lacks = rollout
            .zip(allowed)
            .map(|(rollout, allowed)| dependencies::missing(state, key, rollout, allowed, site.cluster))
            .unwrap_or_default();
        // The way back must not wait for another workload.
        let is_stable = rollout.zip(allowed).is_some_and(|(rollout, revision)| rollout.stable == Some(revision.number));
        let is_ready = allowed.is_some_and(|revision| !revision.dependencies_only)
            && lacks.iter().all(|lack| is_stable && matches!(lack, Standing::Blocked(_)));
        // Its dependencies change first, so that no pod starts with half of a revision.
        let snapshot = match site.live_work().filter(|_| allowed.is_some() && !is_ready) {
            Some(work) => work.snapshot().map(str::to_owned),
            None => pin.snapshot,
        };
        let source = match &snapshot {
            Some(snapshot) if *snapshot == live => Source::Live,
            snapshot => snapshot
                .as_deref()
                .and_then(|snapshot| stored(state, resource, snapshot, site))
                .unwrap_or(Source::Existing),
        };
        let newest = rollout.and_then(|rollout| rollout.revisions.last());
        if !matches!(source, Source::Live) || allowed != newest || !lacks.is_empty() {
            let by_its_rollout = report.filter(|_| pin.owner == *key).map(|report| why_held(report, name));
            let why =
                by_its_rollout.unwrap_or_else(|| format!("it changes with the rollout of the {}", pin.owner.title()));
            versions.held.insert(name.to_owned(), why);
        }
        let configuration =
            allowed.or(newest).map(|revision| dependencies::configuration_in(state, resource, revision, name));
        versions
            .by_cluster
            .insert(name.to_owned(), Version { source, snapshot, configuration, restarts_pods: is_ready });
    }
    versions
}

/// Keeps an edit of a dependency from the clusters of `workloads`, whose rollouts have yet to begin.
pub(super) fn hold_for_first_revisions(
    state: &State,
    resource: &Resource,
    workloads: &[TemplateKey],
    clusters: &[&Cluster],
    destinations: &[Site],
    versions: &mut Versions,
) {
    let Resource { template, interpreter, .. } = resource;
    let live = capture::snapshot(state, template, interpreter, clusters).0.digest(&state.id);
    for (site, work) in destinations.iter().filter_map(|site| Some((site, site.live_work()?))) {
        let name = site.cluster.name();
        let Some(workload) = workloads.iter().find(|workload| state.work_in(workload, name).is_some()) else {
            continue;
        };
        if !copies::is_from(state, template, interpreter, &live, site.cluster, work) {
            versions.withhold(name, format!("it waits for the first revision of the {}", workload.title()));
            state.recheck(resource.key(), FIRST_REVISION_POLL);
        }
    }
}

fn why_held(report: &RolloutReport, cluster: &str) -> String {
    let progress = report.stages.iter().flat_map(|stage| &stage.clusters).find(|candidate| candidate.name == cluster);
    progress.map(|found| &found.message).filter(|message| !message.is_empty()).unwrap_or(&report.message).clone()
}

fn stored(state: &State, resource: &Resource, digest: &str, site: &Site) -> Option<Source> {
    let snapshot = snapshots::load(state, digest, &resource.template.key)?;
    // A copy names the generation that it was rendered from. That stays, or else is any but the present one.
    let kept =
        site.live_work().filter(|work| work.snapshot() == Some(digest)).and_then(|work| work.manifests().first());
    let kept = kept.and_then(|manifest| annotation::TEMPLATE_GENERATION.of(manifest));
    let generation = kept.or(resource.template.metadata.generation.map(|present| present - 1));
    let template = snapshot.template(&resource.template, &resource.interpreter, generation).ok()?;
    Some(Source::Snapshot(Box::new(template), snapshot.overrides))
}
