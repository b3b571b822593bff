//! Makes a revision of what the hub holds now.

use std::collections::BTreeSet;
use std::time::Duration;

use eskadra_api::TemplateKey;
use eskadra_api::cluster::Cluster;
use eskadra_api::rollout::{Revision, State};
use eskadra_interpreter::{Interpreter, Template};
use eskadra_rollout::Part;
use eskadra_runtime::records::reaching;
use eskadra_runtime::{ApiError, Priority};

use crate::hub::reconcile::Pass;
use crate::hub::{Hub, unreadable, values};
use crate::terminal::title;

/// Each revision lists them in an annotation.
const MAX_DEPENDENCIES: usize = 64;
const LOADING_DELAY: Duration = Duration::from_millis(250);
const REFUSAL_DELAY: Duration = Duration::from_secs(30);

pub(super) fn part(
    hub: &Hub,
    (template, interpreter): (&Template, &Interpreter),
    clusters: &[&Cluster],
) -> (Part, BTreeSet<TemplateKey>) {
    let overrides = reaching(&hub.overrides, &template.key);
    Part::of(template, interpreter, &values(&overrides), clusters)
}

/// A dependency as the hub has it, if it is one that can be propagated.
pub(super) fn open(hub: &Hub, key: &TemplateKey) -> Option<(Template, Interpreter)> {
    let shelf = hub.templates.shelf(&key.kind)?;
    let stored = shelf.store.get(&key.object)?;
    let template = shelf.open(&stored).ok().filter(|own| hub.skips.is_template(own.subject()))?;
    let interpreter = hub.interpreter(template.api_version(), &key.kind.kind);
    Some((template, interpreter))
}

/// Its parts are stored when this returns. The inner error is why there can be none for now.
pub(super) async fn revision(
    pass: &Pass<'_>,
    state: &State,
    clusters: &[&Cluster],
) -> Result<Result<Revision, String>, ApiError> {
    let hub = pass.hub;
    let (own, named) = part(hub, (&pass.template, &pass.interpreter), clusters);
    if named.len() > MAX_DEPENDENCIES {
        return Ok(Err(format!("it has {} dependencies, and a rollout holds up to {MAX_DEPENDENCIES}", named.len())));
    }
    for key in &named {
        if hub.rollouts.kinds.lock().insert(key.kind.clone()) {
            hub.templates.want(&key.kind);
        }
    }
    // One that cannot be read must not be taken for deleted.
    let was_held = |key: &TemplateKey| {
        state.revisions.last().and_then(|own| own.dependencies.get(&key.encode())?.as_ref()).is_some()
    };
    let is_unknown = |key: &&TemplateKey| {
        hub.is_loading(&key.kind)
            || (was_held(key) && hub.templates.shelf(&key.kind).is_some_and(|shelf| !shelf.store.is_synced()))
    };
    if let Some(unknown) = named.iter().find(is_unknown) {
        hub.queue.add_after(pass.template.key.clone(), Priority::Resync, LOADING_DELAY);
        return Ok(Err(format!("the {} has not been read yet", title(unknown))));
    }

    if let Some(cause) = named.iter().find_map(|key| {
        hub.templates.fault(&key.kind).filter(|_| was_held(key)).or_else(|| unreadable::among_inputs(hub, key))
    }) {
        hub.queue.add_after(pass.template.key.clone(), Priority::Resync, REFUSAL_DELAY);
        return Ok(Err(cause));
    }
    let mut revision = Revision { part: own.digest(&hub.id), ..Revision::default() };
    let mut parts = vec![(revision.part.clone(), own)];
    for key in &named {
        let found = open(hub, key).map(|(template, interpreter)| part(hub, (&template, &interpreter), clusters).0);
        let found = found.map(|part| (part.digest(&hub.id), part));
        revision.dependencies.insert(key.encode(), found.as_ref().map(|(digest, _)| digest.clone()));
        parts.extend(found);
    }
    for (digest, part) in &parts {
        match hub.rollouts.parts.store(digest, part).await {
            Err(refusal) if refusal.is_lasting() => {
                hub.queue.add_after(pass.template.key.clone(), Priority::Resync, REFUSAL_DELAY);
                return Ok(Err(format!(
                    "the hub refuses to store a snapshot of the {}: {refusal}",
                    title(&part.key())
                )));
            }
            stored => stored?,
        }
    }
    Ok(Ok(revision))
}
