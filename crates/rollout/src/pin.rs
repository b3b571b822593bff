//! Which version of a template a cluster gets, by one release and by several.

use eskadra_api::rollout::{Hook, Millis, Revision, RolloutState};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Allowed {
    /// What the cluster has stays, be it nothing.
    AsItIs,
    Snapshot(String),
    /// A later revision has added it, and the cluster is not at that one.
    Absent,
}

/// What a template is to a release, beyond what its revisions say.
#[derive(Clone, Copy, Debug, Default)]
pub struct Role {
    /// It is marked for the release, or accompanies one of its workloads. No revision may have it yet.
    pub is_member: bool,
    pub has_pods: bool,
}

/// What one release allows of one template in one cluster.
///
/// The least of several decides. Each revision is a state of the hub, so the earliest has the oldest version.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pin {
    at: Millis,
    pub allowed: Allowed,
}

impl Pin {
    /// `None` if the release does not care. `key` is the template's, encoded.
    pub fn of(state: &RolloutState, key: &str, role: Role, cluster: &str) -> Option<Self> {
        let is_part = role.is_member || state.newest().is_some_and(|newest| newest.includes(key));
        let at = |at, allowed| Some(Self { at, allowed });
        let snapshot_in = |revision: &Revision| revision.snapshot_of(key).map(|it| Allowed::Snapshot(it.to_owned()));
        if let Some((revision, snapshot)) = hook_in(state, key, cluster) {
            return at(revision.at, Allowed::Snapshot(snapshot.to_owned()));
        }
        // A cluster that takes work over gets all but the workloads at once, as nothing may hold a failover for long.
        let is_first_install = state.is_staged() && state.stable.is_none();
        if is_part && (role.has_pods || is_first_install) && state.awaits_install_hooks(cluster) {
            return at(Millis::MIN, Allowed::AsItIs);
        }
        match state.in_force(cluster) {
            _ if !state.is_staged() => None,
            Some(revision) if revision.snapshots.contains_key(key) && (!is_part || snapshot_in(revision).is_some()) => {
                at(revision.at, snapshot_in(revision).unwrap_or(Allowed::AsItIs))
            }
            Some(revision) if is_part => {
                let is_added = state.revisions.iter().any(|it| it.number > revision.number && it.added.contains(key));
                at(revision.at, if is_added { Allowed::Absent } else { Allowed::AsItIs })
            }
            // A hook of the cluster's own revision may be waiting for it.
            Some(revision) if state.newest()?.hooks.get(key).is_some_and(Hook::is_only_named) => {
                at(revision.at, Allowed::AsItIs)
            }
            Some(_) => None,
            None if state.clusters.contains_key(cluster) => at(Millis::MIN, Allowed::AsItIs),
            // The release is not there, so another may decide. It is only needed there, or about to be placed.
            None if is_part => {
                let has_passed = |stable: &&Revision| stable.unapproved.is_empty() && stable.unproven.is_empty();
                let passed = state.stable_revision().filter(|_| !role.has_pods).filter(has_passed);
                at(Millis::MAX, passed.and_then(snapshot_in).unwrap_or(Allowed::AsItIs))
            }
            None => None,
        }
    }

    pub fn snapshot(&self) -> Option<&str> {
        if let Allowed::Snapshot(digest) = &self.allowed { Some(digest) } else { None }
    }
}

/// A hook that is no Job, such as the ServiceAccount of one, changes when its turn among the hooks has come.
fn hook_in<'a>(state: &'a RolloutState, key: &str, cluster: &str) -> Option<(&'a Revision, &'a str)> {
    let revision = state.allowed(cluster)?;
    let hook = revision.hooks.get(key).filter(|hook| !hook.runs)?;
    let has_come = state.hooks.clusters.get(cluster).is_none_or(|progress| {
        progress.started.contains(&hook.serial) || (hook.is_lasting && hook.phase_in(progress).is_none())
    });
    has_come.then_some((revision, &hook.snapshot))
}
