//! Adds revisions to a rollout's state, finds the good ones, and forgets the old ones.

use eskadra_api::TemplateKey;
use eskadra_api::cluster::Cluster;
use eskadra_api::condition::shorten;
use eskadra_api::rollout::{Assignment, Millis, Outcome, Revision, RolloutState};

use crate::Rules;

const MAX_CHANGE: usize = 200;

/// Begins a new revision, unless `live` is what the newest holds.
pub(crate) fn record(state: &mut RolloutState, live: &Revision, now: Millis) {
    let last = state.revisions.last();
    if last.is_some_and(|last| last.has_content_of(live)) {
        return;
    }
    let revision = Revision {
        number: last.map_or(1, |last| last.number.saturating_add(1)),
        at: last.map_or(now, |last| now.max(last.at.saturating_add(1))),
        change: last.map_or_else(|| "first revision".to_owned(), |last| change(last, live)),
        ..live.clone()
    };
    // After a revert, clusters that never got the change have nothing to wait for.
    let is_same = |cluster: &&String| state.allowed(cluster).is_some_and(|revision| revision.has_content_of(live));
    for cluster in Vec::from_iter(state.clusters.keys().filter(is_same).cloned()) {
        state.clusters.insert(cluster, Assignment::at(revision.number));
    }
    if let Some(last) = state.revisions.last_mut() {
        if last.outcome == Outcome::Rolling {
            last.outcome = Outcome::Superseded;
        }
        if last.outcome != Outcome::Complete {
            last.unproven.clear();
        }
        for gates in [&mut last.approved, &mut last.skipped, &mut last.started] {
            gates.clear();
        }
    }
    state.revisions.push(revision);
}

fn change(old: &Revision, new: &Revision) -> String {
    let of_workload = (old.snapshot != new.snapshot).then(|| "the template or its overrides".to_owned());
    let edited = new
        .dependencies
        .iter()
        .filter(|(key, snapshot)| old.dependencies.get(*key).is_some_and(|was| was != *snapshot));
    let edited = edited.filter_map(|(key, _)| TemplateKey::decode(key));
    let changed = Vec::from_iter(
        of_workload.into_iter().chain(edited.map(|key| format!("{} {}", key.kind.kind, key.object.name))),
    );
    if changed.is_empty() { "its dependencies".to_owned() } else { shorten(&changed.join(", "), MAX_CHANGE) }
}

/// The revisions that a cluster could be sent back to, from the one numbered `last` back.
pub(crate) fn good_up_to(state: &RolloutState, last: Option<u32>) -> impl Iterator<Item = &Revision> {
    let is_earlier =
        move |revision: &&Revision| Some(revision.number) == last || (Some(revision.number) < last && !revision.undone);
    state.revisions.iter().rev().filter(is_earlier).filter(|revision| is_good(revision))
}

pub(crate) fn is_good(revision: &Revision) -> bool {
    revision.outcome == Outcome::Complete && !revision.dependencies_only
}

/// The last good revision that has passed the gates of a cluster's stage.
pub(crate) fn last_good_for<'a>(state: &'a RolloutState, rules: &Rules, cluster: &Cluster) -> Option<&'a Revision> {
    good_up_to(state, state.stable).find(|revision| rules.may_run(cluster, revision))
}

/// Keeps the newest revisions, the last good one for each stage, and those that clusters are allowed.
pub(crate) fn trim(state: &mut RolloutState, rules: &Rules) {
    let last_good = |stage| good_up_to(state, state.stable).find(|revision| rules.has_passed(stage, revision));
    let good = Vec::from_iter(rules.stages.iter().filter_map(last_good).map(|revision| revision.number));
    let RolloutState { revisions, stable, clusters, acts, .. } = state;
    let newest = revisions.iter().rev().take(rules.history.max(1)).next_back().map_or(0, |revision| revision.number);
    revisions.retain(|revision| {
        revision.number >= newest
            || *stable == Some(revision.number)
            || good.contains(&revision.number)
            || clusters.values().any(|it| it.revision == Some(revision.number))
    });
    acts.retain(|act| revisions.iter().any(|revision| revision.number == act.revision));
}
