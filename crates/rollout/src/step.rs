//! The state machine: from a rollout's stored state and what is seen now, the next state and its report.

use std::collections::BTreeMap;

use eskadra_api::condition::shorten;
use eskadra_api::rollout::{
    Assignment, Millis, OnFailure, Outcome, Phase, Revision, RolloutAction, RolloutReport, RolloutState,
};

use crate::duration::spell;
use crate::gates::{Wait, Walk};
use crate::proof::{is_on_trial, note_departures};
use crate::{Place, Rules, Situation, Standing, actions, history, title};

const MAX_CAUSE: usize = 512;

#[derive(Debug, Default)]
pub struct Decision {
    /// `None` once no policy selects the template and nothing is held back.
    pub state: Option<RolloutState>,
    pub report: Option<RolloutReport>,
    /// One for each action.
    pub answers: Vec<Result<(), String>>,
    /// When the passing of time alone may next change something.
    pub recheck_at: Option<Millis>,
}

pub fn step(mut state: RolloutState, situation: &Situation) -> Decision {
    let is_sent = |place: &Place| !place.is_target || place.is_sent || place.runs_live;
    let is_over = situation.policy.is_none() && situation.actions.is_empty() && situation.places.iter().all(is_sent);
    if is_over && holds_nothing(&state, situation) {
        return Decision::default();
    }
    let rules = match situation.policy {
        Some(policy) => Rules::new(policy).map_err(|cause| format!("the {} is invalid: {cause}", title(policy))),
        None => Err(format!("the {} no longer selects it; restore that, or force the revision", state.policy)),
    };
    let (rules, flaw) = rules.map_or_else(|flaw| (Rules::none(), Some(flaw)), |rules| (rules, None));
    follow_policy(&mut state, situation);
    let before = state.clone();
    if let Ok(live) = &situation.live {
        history::record(&mut state, live, situation.now);
    }
    note_departures(&mut state, &rules, &situation.places);
    take_stock(&mut state, situation, before.revisions.is_empty());
    let answer = |action: &&RolloutAction| actions::take(&mut state, action, &rules, situation);
    let answers = situation.actions.iter().map(answer).collect();

    let standings = standings(&before, &state, situation);
    let mut recheck_at = watch_health(&mut state, &rules, &standings, situation);
    place_newcomers(&mut state, &rules, situation);
    let halt = halt(&state, flaw.as_deref());
    let mut walk = Walk { state: &mut state, rules: &rules, situation, standings, halt, recheck_at: &mut recheck_at };
    let (stages, wait) = walk.through_stages();
    follow_labels(&before, &mut state, &rules, situation);
    history::trim(&mut state, &rules);

    let Wait { phase, message } = match (&situation.live, flaw) {
        (Err(cause), _) => Wait::new(Phase::Blocked, format!("the template's changes are held: {cause}")),
        (_, Some(flaw)) if !wait.phase.has_failed() => Wait::new(Phase::Blocked, flaw),
        _ => wait,
    };
    let report = RolloutReport {
        policy: state.policy.clone(),
        revision: state.revisions.last().map(Revision::name),
        stable_revision: state.stable_revision().map(Revision::name),
        template_generation: None,
        phase,
        message,
        stages,
    };
    Decision { state: Some(state), report: Some(report), answers, recheck_at }
}

/// Whether every cluster that the template is placed on is allowed what the hub holds now.
fn holds_nothing(state: &RolloutState, situation: &Situation) -> bool {
    let Ok(live) = &situation.live else { return false };
    let mut targets = situation.places.iter().filter(|place| place.is_target);
    targets.all(|place| {
        state.allowed(place.cluster.name()).map_or(place.runs_live, |revision| revision.has_content_of(live))
    })
}

/// When a policy is deleted, a laxer one may be next in line. That must not release what the first one held.
fn follow_policy(state: &mut RolloutState, situation: &Situation) {
    let Some(policy) = situation.policy.map(title).filter(|policy| *policy != state.policy) else { return };
    if !state.policy.is_empty() && !holds_nothing(state, situation) {
        state.paused = Some(format!("paused, as the {policy} has taken the place of the {}", state.policy));
    }
    state.policy = policy;
}

/// An edit of the labels could choose a laxer policy, or none. So it counts only once it has passed every gate.
fn follow_labels(before: &RolloutState, state: &mut RolloutState, rules: &Rules, situation: &Situation) {
    let passed = |state: &RolloutState| {
        let newest = state.revisions.last().filter(|newest| newest.outcome == Outcome::Complete)?;
        let is_approved = newest.forced || rules.manual_stages().all(|stage| newest.approved.contains(stage));
        is_approved.then_some(newest.number)
    };
    let has_just_passed = situation.live.is_ok() && passed(state).is_some_and(|newest| Some(newest) != passed(before));
    if has_just_passed || state.labels.is_none() || situation.labels.is_none() {
        state.labels = situation.labels.cloned();
    }
}

/// Forgets the clusters that it has left, and takes in copies from before the policy.
fn take_stock(state: &mut RolloutState, situation: &Situation, is_first: bool) {
    let places = Vec::from_iter(situation.places.iter().filter(|place| place.is_target || place.has_copy));
    state.clusters.retain(|name, _| places.iter().any(|place| place.cluster.name() == name));
    let newest = state.revisions.last().filter(|_| situation.live.is_ok()).map(|revision| revision.number);
    let copies = Vec::from_iter(places.into_iter().filter(|place| place.has_copy));
    for place in &copies {
        if state.allowed(place.cluster.name()).is_none() {
            let assignment = Assignment { revision: newest.filter(|_| place.runs_live), ..Assignment::default() };
            state.clusters.insert(place.cluster.name().to_owned(), assignment);
        }
    }
    let is_in_place = is_first && !copies.is_empty() && copies.iter().all(|place| place.runs_live);
    if let Some(first) = state.revisions.last_mut().filter(|_| is_in_place) {
        (first.outcome, state.stable) = (Outcome::Complete, newest);
    }
}

/// What was seen of a cluster says nothing of a revision that it has only just been allowed.
fn standings<'a>(before: &RolloutState, state: &RolloutState, situation: &'a Situation) -> BTreeMap<&'a str, Standing> {
    let standing = |place: &'a Place| {
        let name = place.cluster.name();
        let is_same = before.allowed(name).zip(state.allowed(name)).is_some_and(|(old, new)| old.has_content_of(new));
        (
            name,
            if is_same || place.standing == Standing::Unseen { place.standing.clone() } else { Standing::on_its_way() },
        )
    };
    situation.places.iter().filter(|place| place.is_target).map(standing).collect()
}

/// Runs the clocks of the clusters at the newest revision, and fails it. Returns when a deadline next passes.
fn watch_health(
    state: &mut RolloutState,
    rules: &Rules,
    standings: &BTreeMap<&str, Standing>,
    situation: &Situation,
) -> Option<Millis> {
    let RolloutState { revisions, clusters, .. } = state;
    let (newest, now) = (revisions.last()?, situation.now);
    let (mut failure, mut deadlines) = (None, Vec::new());
    for place in &situation.places {
        let name = place.cluster.name();
        let Some(assignment) = clusters.get_mut(name) else { continue };
        let is_watched = matches!(newest.outcome, Outcome::Rolling | Outcome::Complete)
            && is_on_trial(newest, rules.stage_of(place.cluster))
            && assignment.revision == Some(newest.number)
            && !newest.skipped.contains(name);
        let standing = standings.get(name).filter(|_| is_watched);
        (assignment.healthy_since, assignment.is_scaling) = match standing {
            Some(Standing::Healthy) => (assignment.healthy_since.or(Some(now)), place.is_scaling),
            // Or a workload that is scaled more often than it soaks would never get on.
            Some(Standing::Unhealthy(_)) if assignment.is_scaling => (assignment.healthy_since, true),
            _ => (None, false),
        };
        // A stage that comes late must not take a complete revision from the others.
        let standing = standing.filter(|_| newest.outcome == Outcome::Rolling);
        assignment.unhealthy_since =
            matches!(standing, Some(Standing::Unhealthy(_))).then(|| assignment.unhealthy_since.unwrap_or(now));
        let deadline =
            assignment.unhealthy_since.map(|since| since.max(situation.watching_since).saturating_add(rules.deadline));
        deadlines.extend(deadline);
        failure = failure.or(match standing {
            Some(Standing::Broken(cause)) => Some(format!("it cannot be sent to {name}: {cause}")),
            Some(Standing::Unhealthy(cause)) if deadline <= Some(now) => {
                Some(format!("{name} was not healthy within {}: {cause}", spell(rules.deadline)))
            }
            _ => None,
        });
    }
    let Some(cause) = failure else { return deadlines.into_iter().min() };
    fail(state, &cause, rules, situation);
    None
}

fn fail(state: &mut RolloutState, cause: &str, rules: &Rules, situation: &Situation) {
    let stable = state.stable_revision().cloned();
    let Some(newest) = state.revisions.last_mut() else { return };
    let rolls_back =
        rules.on_failure == OnFailure::Rollback && stable.is_some_and(|stable| !stable.has_content_of(newest));
    newest.outcome = if rolls_back { Outcome::RolledBack } else { Outcome::Failed };
    newest.cause = shorten(cause, MAX_CAUSE);
    let failed = newest.number;
    for cluster in situation.places.iter().map(|place| place.cluster) {
        let way_back = history::last_good_for(state, rules, cluster).filter(|_| rolls_back).map(|good| good.number);
        if let Some(assignment) = state.clusters.get_mut(cluster.name()).filter(|it| it.revision == Some(failed)) {
            *assignment = Assignment::at(way_back.unwrap_or(failed));
        }
    }
}

/// A cluster that takes work over waits for nothing, once there is a good revision that it may be given.
fn place_newcomers(state: &mut RolloutState, rules: &Rules, situation: &Situation) {
    let Some(newest) = state.revisions.last().filter(|_| state.stable.is_some()) else { return };
    for place in situation.places.iter().filter(|place| place.is_target) {
        let is_open = newest.outcome == Outcome::Rolling
            && state.paused.is_none()
            && newest.started.contains(rules.stage_of(place.cluster));
        let revision = if is_open { Some(newest) } else { history::last_good_for(state, rules, place.cluster) };
        if let Some(number) = revision.map(|revision| revision.number) {
            state.clusters.entry(place.cluster.name().to_owned()).or_insert(Assignment::at(number));
        }
    }
}

/// Why no cluster at all may advance.
fn halt(state: &RolloutState, flaw: Option<&str>) -> Option<Wait> {
    let newest = state.revisions.last()?;
    let (name, cause) = (newest.name(), &newest.cause);
    let stable = state.stable_revision().map(Revision::name).unwrap_or_default();
    match (newest.outcome, &state.paused) {
        (Outcome::Failed, _) => Some(Wait::new(Phase::Failed, format!("revision {name} has failed: {cause}"))),
        (Outcome::RolledBack, _) => {
            let is_stuck = state.clusters.values().any(|assignment| assignment.revision == Some(newest.number));
            let except = if is_stuck { ", except in stages that no earlier one has passed" } else { "" };
            let what = format!("revision {name} was rolled back to {stable}{except}");
            Some(Wait::new(Phase::RolledBack, format!("the members differ from the template: {what}: {cause}")))
        }
        (_, Some(why)) => Some(Wait::new(Phase::Paused, why)),
        _ => flaw.filter(|_| !newest.forced).map(|flaw| Wait::new(Phase::Blocked, flaw)),
    }
}
