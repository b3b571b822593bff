//! Spares a cluster the hooks of a Helm rollback if it never got the upgrade.
//!
//! They would undo a migration that has not run there. And `--atomic`, having timed out at an approval, would wait for another.

use std::collections::BTreeSet;

use eskadra_api::rollout::{Outcome, Revision, RolloutState};

use crate::{Place, Rules};

/// For when `state` has a newest revision that `before` lacks.
pub(crate) fn spare(before: &RolloutState, state: &mut RolloutState, rules: &Rules, places: &[Place]) {
    let RolloutState { revisions, hooks, .. } = state;
    let (Some(last), Some(newest)) = (before.newest(), revisions.last_mut()) else { return };
    if before.stable_revision().is_none_or(|stable| !stable.has_objects_of(newest)) {
        return;
    }
    // With `--wait`, the post hooks of one rollback make a second revision.
    newest.untouched = if last.helm_revision == newest.helm_revision && last.has_objects_of(newest) {
        last.untouched.clone()
    } else {
        find(before, newest, rules, places)
    };
    let (done, last_used) = (hooks.last_serial, crate::hooks::last_used_serial(before));
    let mut fresh = newest.hooks.values().filter(|hook| Some(hook.serial) > last_used).peekable();
    if fresh.peek().is_none() || !fresh.all(|hook| hook.is_of_rollback) {
        return;
    }
    for place in places.iter().filter(|place| newest.untouched.contains(place.cluster.name())) {
        let name = place.cluster.name().to_owned();
        let progress = hooks.clusters.entry(name.clone()).or_default();
        // A new cluster runs install hooks only, and must get to their end.
        if !progress.is_new {
            progress.done = done;
        }
        // It keeps its own revision, as nobody has approved this one's hooks.
        newest.skipped.extend(rules.approval_for(place.cluster).map(|_| name));
    }
}

fn find(before: &RolloutState, newest: &Revision, rules: &Rules, places: &[Place]) -> BTreeSet<String> {
    let is_untouched = |place: &&Place| {
        let stage = rules.stage_of(place.cluster);
        before.allowed(place.cluster.name()).is_some_and(|own| {
            let mut later = before.revisions.iter().filter(|revision| revision.number > own.number);
            own.outcome == Outcome::Complete
                && !own.unproven.contains(stage)
                && own.has_objects_of(newest)
                && later.all(|revision| !revision.started.contains(stage) && !revision.started_before.contains(stage))
        })
    };
    places.iter().filter(is_untouched).map(|place| place.cluster.name().to_owned()).collect()
}
