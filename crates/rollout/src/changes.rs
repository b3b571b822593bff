//! What the newest revision would change in a cluster, for whoever is to approve it.

use eskadra_api::rollout::{HookPhase, HookProgress, Revision, RolloutState};

/// What a cluster has of one object, or is to have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Version<'a> {
    Stored(&'a str),
    Absent,
    /// No revision says, so its Work does.
    AsSent,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Change<'a> {
    pub key: &'a str,
    pub hook: Option<HookPhase>,
    pub before: Version<'a>,
    pub after: Version<'a>,
}

/// A hook is shown whole, as it runs even if it has not changed.
pub(crate) fn changes_in<'a>(state: &'a RolloutState, cluster: &str) -> Vec<Change<'a>> {
    let Some(newest) = state.newest() else { return Vec::new() };
    let present = state.in_force(cluster);
    let version = |snapshot: &'a Option<String>| snapshot.as_deref().map_or(Version::Absent, Version::Stored);
    let before = |key: &str| present.and_then(|revision| revision.snapshots.get(key)).map_or(Version::AsSent, version);
    let edited = newest.snapshots.iter().map(|(key, snapshot)| (key, version(snapshot)));
    let pruned = state.pruned.keys().filter(|key| !newest.snapshots.contains_key(*key));
    let objects = edited.chain(pruned.map(|key| (key, Version::Absent)));
    let objects = objects.map(|(key, after)| Change { key, hook: None, before: before(key), after });

    let unknown = HookProgress { is_new: !state.clusters.contains_key(cluster), ..HookProgress::default() };
    let progress = state.hooks.clusters.get(cluster).unwrap_or(&unknown);
    let phase_of = |key: &str| newest.hooks.get(key)?.phase_in(progress);
    let due = newest.hooks.iter().filter_map(|(key, hook)| Some((key, phase_of(key)?, &hook.snapshot)));
    let is_shown = |key: &str, substance| phase_of(key).is_some() && newest.hooks[key].substance == substance;
    let announced = newest.announced.iter().filter(|(key, hook)| !is_shown(key, hook.substance.as_str()));
    let hooks = due.chain(announced.map(|(key, hook)| (key, HookPhase::Post, &hook.snapshot)));
    let hooks = hooks.map(|(key, phase, snapshot)| Change {
        key,
        hook: Some(phase),
        before: Version::Absent,
        after: Version::Stored(snapshot),
    });
    // These do not run there now, but the approval covers them too.
    let allowed = state.allowed(cluster);
    let of_hooks = newest.hooks.iter().filter(|(key, _)| phase_of(key).is_none()).map(|(key, hook)| {
        let before = allowed.and_then(|revision| revision.hooks.get(key));
        let before = before.map_or(Version::AsSent, |before| Version::Stored(&before.snapshot));
        Change { key, hook: None, before, after: Version::Stored(&hook.snapshot) }
    });
    let mut changes =
        Vec::from_iter(objects.chain(of_hooks).filter(|change| change.before != change.after).chain(hooks));
    changes.sort_by_key(|change| change.hook.unwrap_or(HookPhase::Sync));
    changes
}

/// The objects that the release gives up with its newest revision, though the hub still has them.
pub(crate) fn leaving<'a>(state: &'a RolloutState, cluster: &str) -> impl Iterator<Item = &'a String> + use<'a> {
    let stays = |key: &String| {
        state.pruned.contains_key(key)
            || state.newest().is_some_and(|newest| newest.snapshots.contains_key(key) || newest.hooks.contains_key(key))
    };
    state.in_force(cluster).into_iter().flat_map(Revision::objects).filter(move |key| !stays(key))
}
