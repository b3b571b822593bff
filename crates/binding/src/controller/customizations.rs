//! Says in each ResourceInterpreterCustomization's status whether its scripts load and are used.

use std::sync::Arc;

use eskadra_api::customization::Target;
use eskadra_api::policy::READY;
use eskadra_api::reason::PolicyReason;
use eskadra_api::{Condition, Conditions, ObjectKey};
use eskadra_runtime::{ApiError, Priority, Queue};
use eskadra_state::State;

pub async fn run(state: &Arc<State>) {
    let (queue, mut catalog) = (Queue::new("customization"), state.templates.catalog.subscribe());
    // Any change of one reviews all policies, which is signalled as a change of the catalog.
    let follow = async {
        while catalog.wait_for(Option::is_some).await.is_ok() {
            state.customizations.list(None).iter().for_each(|entry| queue.add(entry.key.clone(), Priority::Resync));
            let _ = catalog.changed().await;
        }
    };
    tokio::join!(queue.clone().run(1, |key, _| reconcile(state.clone(), key)), follow);
}

pub async fn reconcile(state: Arc<State>, key: ObjectKey) -> Result<(), ApiError> {
    let Some(entry) = state.customizations.current(&key) else { return Ok(()) };
    let target = &entry.spec.target;
    let [broken, passed_over] = state.interpreter(&target.api_version, &target.kind).flaws_of(&key.name);
    let flaws = [
        (PolicyReason::InvalidScript, broken),
        (PolicyReason::Duplicate, passed_over),
        (PolicyReason::TargetNotUsed, Vec::from_iter(why_unused(&state, target))),
    ];
    let ready = match flaws.iter().find(|(_, causes)| !causes.is_empty()) {
        Some((reason, _)) => Condition::new(
            READY,
            false,
            *reason,
            &Vec::from_iter(flaws.iter().flat_map(|(_, causes)| causes.clone())).join("; "),
        ),
        None => Condition::new(READY, true, PolicyReason::Accepted, "every script loads and is used"),
    };
    let mut status = entry.status.clone();
    status.observed_generation = entry.generation;
    status.conditions.set(ready.at(entry.generation), &state.clock.now());
    if status != entry.status {
        state.customizations.write_status(&entry, &status).await?;
    }
    Ok(())
}

fn why_unused(state: &State, target: &Target) -> Option<String> {
    let (Target { api_version, kind }, catalog) = (target, state.templates.catalog.borrow());
    match catalog.as_ref()?.versions(&target.group_kind()).first().map(|served| served.kind.api_version()) {
        None => Some(format!("the hub does not serve {api_version} {kind}")),
        Some(sent) => (sent != *api_version && !target.group_kind().has_changing_versions())
            .then(|| format!("the hub sends {kind} as {sent}, so the target must name that version")),
    }
}
