//! Makes a revision of what the hub holds now.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use eskadra_api::TemplateKey;
use eskadra_api::cluster::Cluster;
use eskadra_api::rollout::{Revision, RolloutState};
use eskadra_interpreter::{Interpreter, Template};
use eskadra_runtime::{ApiError, Priority};
use eskadra_state::{Entry, Resource, State, StoredBinding, reaching, unreadable, values};

use super::snapshots;
use crate::Snapshot;

/// Each revision lists them in an annotation.
const MAX_DEPENDENCIES: usize = 64;
const LOADING_DELAY: Duration = Duration::from_millis(250);
const REFUSAL_DELAY: Duration = Duration::from_secs(30);

pub(super) fn snapshot(
    state: &State,
    template: &Template,
    interpreter: &Interpreter,
    clusters: &[&Cluster],
) -> (Snapshot, BTreeSet<TemplateKey>) {
    let overrides = reaching(&state.overrides, &template.key);
    Snapshot::of(template, interpreter, &values(&overrides), clusters)
}

/// A dependency as the hub has it, if it is one that can be propagated.
pub(super) fn open(state: &State, key: &TemplateKey) -> Option<(Template, Interpreter)> {
    let template = state.templates.open(key).filter(|template| state.skips.is_template(template.subject()))?;
    let interpreter = state.interpreter(template.api_version(), &key.kind.kind);
    Some((template, interpreter))
}

fn is_still_sent(state: &State, key: &TemplateKey) -> bool {
    let is_bound =
        |binding: Arc<Entry<StoredBinding>>| binding.selected.is_some() || binding.workloads().next().is_some();
    state.binding_of(key).is_some_and(is_bound)
}

/// Its snapshots are stored when this returns. The inner error is why there can be none for now.
///
/// Nothing sends the edits of a template that `is_abandoned`, so only those of its dependencies make a revision.
pub(super) async fn revision(
    state: &State,
    resource: &Resource,
    rollout: &RolloutState,
    clusters: &[&Cluster],
    is_abandoned: bool,
) -> Result<Result<Revision, String>, ApiError> {
    let (mut revision, mut snapshots) = (Revision::default(), Vec::new());
    let last_sent = rollout.revisions.last().filter(|_| is_abandoned);
    let named = match last_sent {
        Some(newest) => {
            (revision.snapshot, revision.dependencies) = (newest.snapshot.clone(), newest.dependencies.clone());
            let keys = newest.dependencies.keys().filter_map(|key| TemplateKey::decode(key));
            keys.filter(|key| is_still_sent(state, key)).collect()
        }
        None => {
            let (of_workload, named) = snapshot(state, &resource.template, &resource.interpreter, clusters);
            revision.snapshot = of_workload.digest(&state.id);
            snapshots.push((revision.snapshot.clone(), of_workload));
            named
        }
    };
    if named.len() > MAX_DEPENDENCIES {
        return Ok(Err(format!("it has {} dependencies, and a rollout holds up to {MAX_DEPENDENCIES}", named.len())));
    }
    for key in &named {
        if state.templates.of_revisions.lock().insert(key.kind.clone()) {
            state.templates.want(&key.kind);
        }
    }
    // One that cannot be read must not be taken for deleted.
    let was_held = |key: &TemplateKey| {
        rollout.revisions.last().and_then(|revision| revision.dependencies.get(&key.encode())?.as_ref()).is_some()
    };
    let is_unknown = |key: &&TemplateKey| {
        state.is_loading(&key.kind)
            || (was_held(key) && state.templates.of_kind(&key.kind).is_some_and(|cache| !cache.store.is_synced()))
    };
    if let Some(unknown) = named.iter().find(is_unknown) {
        state.queue.add_after(resource.template.key.clone(), Priority::Resync, LOADING_DELAY);
        return Ok(Err(format!("the {} has not been read yet", unknown.title())));
    }

    if let Some(cause) = named.iter().find_map(|key| {
        state.templates.fault(&key.kind).filter(|_| was_held(key)).or_else(|| unreadable::among_inputs(state, key))
    }) {
        state.queue.add_after(resource.template.key.clone(), Priority::Resync, REFUSAL_DELAY);
        return Ok(Err(cause));
    }
    for key in &named {
        let found =
            open(state, key).map(|(template, interpreter)| snapshot(state, &template, &interpreter, clusters).0);
        let found = found.map(|snapshot| (snapshot.digest(&state.id), snapshot));
        revision.dependencies.insert(key.encode(), found.as_ref().map(|(digest, _)| digest.clone()));
        snapshots.extend(found);
    }
    if let Some(newest) = last_sent {
        revision.dependencies_only = newest.dependencies_only || newest.dependencies != revision.dependencies;
    }
    if revision.dependencies_only {
        // A cluster that was still held needs those of the last good revision.
        for (key, snapshot) in rollout.stable_revision().into_iter().flat_map(|stable| &stable.dependencies) {
            revision.dependencies.entry(key.clone()).or_insert_with(|| snapshot.clone());
        }
    }
    for (digest, snapshot) in &snapshots {
        match snapshots::store(state, digest, snapshot).await {
            Err(refusal) if refusal.is_lasting() => {
                state.queue.add_after(resource.template.key.clone(), Priority::Resync, REFUSAL_DELAY);
                return Ok(Err(format!(
                    "the hub refuses to store a snapshot of the {}: {refusal}",
                    snapshot.key().title()
                )));
            }
            stored => stored?,
        }
    }
    Ok(Ok(revision))
}
