//! Carries out what people ask of a rollout.

use eskadra_api::MetaExt;
use eskadra_api::rollout::{Act, Assignment, Outcome, Revision, RolloutAction, RolloutState, Verb};

use crate::{Rules, Situation, history};

/// The record is also what makes an action count once, so it must outlast the writing of an answer.
const MAX_ACTS: usize = 50;
pub(crate) const ARRIVING: &str = "its next revision is still arriving";

/// The error says why it is refused.
pub(crate) fn take(
    state: &mut RolloutState,
    action: &RolloutAction,
    rules: &Rules,
    situation: &Situation,
) -> Result<(), String> {
    let (spec, uid) = (&action.spec, action.metadata.uid());
    if state.acts.iter().any(|act| act.uid == uid) {
        return Ok(());
    }
    if situation.arriving.is_some() && !matches!(spec.action, Verb::Pause | Verb::Resume | Verb::Undo) {
        return Err(ARRIVING.to_owned());
    }
    let mut newest = state.newest().cloned().ok_or("it has no revision yet")?;
    if let Some(named) = spec.revision.as_ref().filter(|named| **named != newest.name()) {
        return Err(format!("it names the revision {named}, and the newest is {}", newest.name()));
    }
    let has_stopped = newest.outcome.has_failed();
    let mut object = String::new();
    match spec.action {
        Verb::Diff => return Ok(()),
        Verb::Approve => {
            object = spec.stage.clone().unwrap_or_default();
            check_stage(&object, rules)?;
            newest.approved.insert(object.clone());
            newest.unapproved.remove(&object);
        }
        Verb::Skip => {
            object = spec.cluster.clone().unwrap_or_default();
            if situation.places.iter().all(|place| place.cluster.name() != object) {
                return Err(format!("the fleet has no member {object}"));
            }
            newest.skipped.insert(object.clone());
        }
        Verb::Force if has_stopped => return Err("the revision has failed or was undone; resume it first".to_owned()),
        Verb::Force if state.paused.is_some() => return Err("the rollout is paused; resume it first".to_owned()),
        Verb::Force => {
            newest.forced = true;
            newest.unapproved.clear();
        }
        Verb::Pause => state.paused = Some(format!("paused by {}", spec.by)),
        Verb::Resume if state.paused.is_some() => state.paused = None,
        Verb::Resume if !has_stopped => return Err("the rollout is neither paused nor failed".to_owned()),
        Verb::Resume if spec.revision.is_none() => return Err("to try a revision again, name it".to_owned()),
        Verb::Resume => {
            (newest.outcome, newest.forced) = (Outcome::Rolling, false);
            newest.attempt = newest.attempt.saturating_add(1);
            newest.cause.clear();
            newest.started_before.append(&mut newest.started);
        }
        Verb::Undo => {
            let good = last_good(state, &newest, spec.to_revision)?.clone();
            object = good.name();
            return_to(state, &good, rules, situation)?;
            (newest.outcome, newest.cause) = (Outcome::RolledBack, format!("undone by {}", spec.by));
            // Whoever tries it again must ask again.
            (newest.approved, newest.skipped, newest.forced) = Default::default();
            (newest.unapproved, newest.unproven) = Default::default();
        }
    }
    let (by, reason) = (spec.by.clone(), spec.reason.clone().unwrap_or_default());
    let (uid, revision) = (uid.to_owned(), newest.number);
    state.acts.push(Act { uid, action: spec.action, revision, object, by, reason, at: situation.now });
    state.acts.drain(..state.acts.len().saturating_sub(MAX_ACTS));
    state.revisions.pop();
    state.revisions.push(newest);
    Ok(())
}

/// Sends each cluster back to `good`, or further if that has not passed its stage. A refusal changes nothing.
pub(crate) fn return_to(
    state: &mut RolloutState,
    good: &Revision,
    rules: &Rules,
    situation: &Situation,
) -> Result<(), String> {
    (situation.check_restorable)(good)?;
    let mut returns = Vec::new();
    for place in situation.places.iter().filter(|place| state.clusters.contains_key(place.cluster.name())) {
        let mut earlier = history::good_up_to(state, Some(good.number));
        let Some(revision) = earlier.find(|revision| rules.may_run(place.cluster, revision)) else { continue };
        if revision.number != good.number {
            (situation.check_restorable)(revision)?;
        }
        returns.push((place.cluster.name().to_owned(), Assignment::at(revision.number)));
    }
    state.clusters.extend(returns);
    state.stable = Some(good.number);
    for revision in state.revisions.iter_mut().filter(|it| it.number >= good.number && history::is_good(it)) {
        revision.undone = revision.number > good.number;
    }
    Ok(())
}

fn check_stage(name: &str, rules: &Rules) -> Result<(), String> {
    match Vec::from_iter(rules.manual_stages()) {
        _ if rules.are_unknown => Err("its policy is invalid or gone".to_owned()),
        manual if manual.contains(&name) => Ok(()),
        manual if manual.is_empty() => Err("no stage of its policy needs approval".to_owned()),
        manual => Err(format!("{name} is no stage that needs approval; those are {}", manual.join(", "))),
    }
}

/// An undo passes no gate, so it goes only to what has been healthy everywhere.
pub(crate) fn last_good<'a>(
    state: &'a RolloutState,
    newest: &Revision,
    asked: Option<i32>,
) -> Result<&'a Revision, String> {
    let mut good =
        state.revisions.iter().rev().filter(|revision| history::is_good(revision) && !revision.has_objects_of(newest));
    match asked {
        Some(asked) => good
            .find(|revision| i64::from(revision.number) == i64::from(asked))
            .ok_or_else(|| format!("{asked} is no earlier revision that was complete and differs from the newest")),
        None => good
            .find(|revision| Some(revision.number) <= state.stable && !revision.undone)
            .ok_or_else(|| "the history has no earlier revision that was complete".to_owned()),
    }
}
