//! Makes one release's state of the rollouts that 0.1.0 kept for each of its workloads.

use std::collections::{BTreeMap, BTreeSet};

use eskadra_api::TemplateKey;
use eskadra_api::rollout::{Act, Assignment, Outcome, Revision, RolloutState};

type Rollout = (TemplateKey, RolloutState);

/// Each cluster stays at just what it was allowed of each workload.
///
/// The histories are put in the order of time. A stage counts as approved if every workload that has yet to get
/// through it was; the record of actions has the other approvals.
pub fn merge(mut rollouts: Vec<Rollout>) -> RolloutState {
    rollouts.retain(|(_, state)| !state.revisions.is_empty());
    if rollouts.len() < 2 {
        return rollouts.pop().map(|(_, state)| state).unwrap_or_default();
    }
    let states = || rollouts.iter().map(|(_, state)| state);
    let mut merged = RolloutState {
        policy: rollouts[0].1.policy.clone(),
        paused: states().find_map(|state| state.paused.clone()),
        followers: states().flat_map(|state| state.followers.clone()).collect(),
        ..RolloutState::default()
    };
    let mut timeline = Vec::from_iter(rollouts.iter().flat_map(|it| it.1.revisions.iter().map(move |its| (it, its))));
    timeline.sort_by_key(|(_, revision)| revision.at);
    let last = timeline.len() - 1;
    let mut acts = Vec::new();
    for (index, ((workload, state), revision)) in timeline.into_iter().enumerate() {
        let change =
            format!("{} {}, as {}: {}", workload.kind.kind, workload.object.name, revision.name(), revision.change);
        let number = if index == last {
            add_those_in_use(&mut merged, &rollouts);
            add(&mut merged, Revision { change, ..newest(&rollouts) })
        } else {
            let at_that_time = |state: &'_ RolloutState| state.revisions.iter().rposition(|it| it.at <= revision.at);
            let parts = Vec::from_iter(states().map(|state| &state.revisions[at_that_time(state).unwrap_or(0)]));
            let mut whole = combined(&parts);
            if revision.outcome.has_failed() {
                (whole.outcome, whole.cause) = (revision.outcome, revision.cause.clone());
            }
            add(&mut merged, Revision { change, at: revision.at, ..whole })
        };
        let its = state.acts.iter().filter(|act| act.revision == revision.number);
        acts.extend(its.map(|act| Act { revision: number, ..act.clone() }));
    }
    acts.sort_by_key(|act| act.at);
    merged.acts = acts;
    // What is the newest of every workload has been added twice, and only the last is rolled out.
    if let Some(newest) = merged.newest().cloned() {
        let is_same = |number: &u32| merged.revision(*number).is_some_and(|it| it.has_content_of(&newest));
        let moved = BTreeSet::from_iter(merged.revisions.iter().map(|it| it.number).filter(is_same));
        let numbers = merged.clusters.values_mut().map(|assignment| &mut assignment.revision);
        let stable = (newest.outcome == Outcome::Complete).then_some(&mut merged.stable);
        for number in numbers.chain(stable).flatten().filter(|number| moved.contains(number)) {
            *number = newest.number;
        }
    }
    merged
}

/// 0.1.0 knew nothing of hooks, nor of a release's `unsent` objects. A new revision for those would end its approvals.
pub(crate) fn take_in_the_rest(state: &mut RolloutState, live: &Revision, unsent: &BTreeSet<String>) {
    crate::history::adopt(state, live, unsent);
    state.hooks.recorded.clone_from(&live.hooks);
    // They have gone everywhere by their own bindings.
    state.hooks.recorded.values_mut().for_each(|hook| hook.phase = None);
    if let Some(newest) = state.revisions.last_mut() {
        newest.hooks.clone_from(&state.hooks.recorded);
    }
}

/// A Service's digest has changed since 0.1.0, and that is no new revision.
pub(crate) fn rename_snapshots(state: &mut RolloutState, names: &BTreeMap<String, String>) {
    for digest in state.revisions.iter_mut().flat_map(|revision| revision.snapshots.values_mut().flatten()) {
        if let Some(new) = names.get(digest) {
            digest.clone_from(new);
        }
    }
}

fn add(state: &mut RolloutState, revision: Revision) -> u32 {
    let number = state.newest().map_or(1, |last| last.number + 1);
    state.revisions.push(Revision { number, digest: revision.digest_of_content(), ..revision });
    number
}

/// A cluster may have had a mixture that the hub never held at one time.
fn add_those_in_use(merged: &mut RolloutState, rollouts: &[Rollout]) {
    let newest = newest(rollouts);
    let number_of = |merged: &mut RolloutState, parts: &[&Revision]| {
        let whole = combined(parts);
        let known = merged.revisions.iter().rfind(|it| it.has_content_of(&whole) && it.outcome == whole.outcome);
        match known.map(|revision| revision.number) {
            Some(number) => number,
            None => add(merged, Revision { change: "what some clusters had of each workload".to_owned(), ..whole }),
        }
    };
    let stable = Vec::from_iter(rollouts.iter().filter_map(|(_, state)| state.stable_revision()));
    merged.stable = (!stable.is_empty()).then(|| number_of(merged, &stable));
    for cluster in BTreeSet::from_iter(rollouts.iter().flat_map(|(_, state)| state.clusters.keys())) {
        // A workload that is not placed there counts as it was last good. One that is held from it has no part.
        let of_workload = |(_, state): &'_ Rollout| match state.clusters.get(cluster) {
            Some(assignment) => assignment.revision,
            None => state.stable,
        };
        let parts = Vec::from_iter(rollouts.iter().filter_map(|rollout| rollout.1.revision(of_workload(rollout)?)));
        let revision = (!parts.is_empty()).then(|| number_of(merged, &parts));
        let clocks = rollouts.iter().filter_map(|(_, state)| state.clusters.get(cluster)?.healthy_since);
        let healthy_since = clocks.max().filter(|_| combined(&parts).has_content_of(&newest));
        merged.clusters.insert(cluster.clone(), Assignment { revision, healthy_since, ..Assignment::default() });
    }
}

/// A dependency that several share is at the oldest version, as it was in the members.
fn combined(parts: &[&Revision]) -> Revision {
    let mut parts = parts.to_vec();
    parts.sort_by_key(|part| std::cmp::Reverse(part.at));
    let is_complete = parts.iter().all(|part| part.outcome == Outcome::Complete);
    Revision {
        snapshots: parts.iter().flat_map(|part| part.snapshots.clone()).collect(),
        dependencies: parts.iter().flat_map(|part| part.dependencies.clone()).collect(),
        needs: parts.iter().flat_map(|part| part.needs.clone()).collect(),
        at: parts.first().map_or(0, |part| part.at),
        outcome: if is_complete { Outcome::Complete } else { Outcome::Superseded },
        ..Revision::default()
    }
}

fn newest(rollouts: &[Rollout]) -> Revision {
    let parts = Vec::from_iter(rollouts.iter().filter_map(|(_, state)| state.newest()));
    let open = Vec::from_iter(parts.iter().filter(|part| part.outcome != Outcome::Complete));
    let unforced = Vec::from_iter(open.iter().filter(|part| !part.forced));
    let failed = open.iter().find(|part| part.outcome.has_failed());
    let in_all = |stage: &String| unforced.iter().all(|part| part.approved.contains(stage));
    Revision {
        outcome: failed.or(open.first()).map_or(Outcome::Complete, |part| part.outcome),
        cause: failed.map(|part| part.cause.clone()).unwrap_or_default(),
        approved: parts.iter().flat_map(|part| part.approved.clone()).filter(in_all).collect(),
        skipped: parts.iter().flat_map(|part| part.skipped.clone()).collect(),
        started: open
            .iter()
            .flat_map(|part| part.started.clone())
            .filter(|it| open.iter().all(|part| part.started.contains(it)))
            .collect(),
        forced: !open.is_empty() && unforced.is_empty(),
        ..combined(&parts)
    }
}
