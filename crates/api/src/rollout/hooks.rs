//! What a release remembers of its hooks. Helm and Argo CD delete their templates long before the last cluster has run them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Millis, RolloutState};
use crate::placement::ClusterAffinity;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum HookPhase {
    /// Before the cluster's objects change.
    Pre,
    /// Along with them.
    Sync,
    /// Once they are healthy.
    Post,
}

stored_structs! {
    pub struct Hooks {
        /// The latest of each, by its encoded key. The next revision is made of these.
        pub recorded: BTreeMap<String, Hook>,
        /// The UID of each template that has been recorded, while it exists.
        pub seen: BTreeMap<String, String>,
        pub last_serial: u32,
        pub clusters: BTreeMap<String, HookProgress>,
        /// For each hook that runs once for the fleet.
        pub runners: BTreeMap<String, Runner>,
    }

    /// One template of a hook. The next of that name is another run.
    pub struct Hook {
        /// It rises with each hook of the release. It is 0 for what is no hook itself, and only named by one.
        pub serial: u32,
        pub uid: String,
        pub snapshot: String,
        /// A digest of what it runs, without defaults and metadata.
        pub substance: String,
        /// The same with the name of a workload in the place of each image that it shares with one.
        pub pattern: Option<String>,
        /// When it runs in a cluster that has the release. `None` if it has been there without the release's help.
        pub phase: Option<HookPhase>,
        /// When it runs in a cluster that is new to the release.
        pub install: Option<HookPhase>,
        pub weight: i64,
        pub replicas: Option<i32>,
        /// It is a Job or a Pod, so its end is waited for.
        pub runs: bool,
        pub runs_once: bool,
        /// Its tool does not delete it once it has succeeded.
        pub is_lasting: bool,
        /// Its template shows how it has fared, as its tool has nothing to write that the revision lacks.
        pub is_awaited: bool,
        pub is_of_rollback: bool,
        /// Its `generateName`.
        pub series: Option<String>,
        /// The revision of Helm's that made it.
        pub helm_revision: Option<u64>,
        pub sender: Option<Sender>,
        /// The clusters that its own binding has sent it to.
        pub bound_to: BTreeSet<String>,
    }

    /// The propagation policy of a template without a binding, and what counts of it should it be deleted too.
    pub struct Sender {
        pub policy: String,
        pub is_cluster_scoped: bool,
        pub affinities: Vec<ClusterAffinity>,
        pub propagates_dependencies: bool,
        pub overwrites: bool,
    }

    /// A hook that Helm's record lists, and that Helm creates only when the whole fleet is ready.
    pub struct Announced {
        /// It is shown to approvers, and never sent.
        pub snapshot: String,
        pub substance: String,
        pub replicas: Option<i32>,
    }

    /// How far one cluster has got.
    pub struct HookProgress {
        /// The revision whose hooks it runs.
        pub revision: Option<u32>,
        /// It has nothing more to do with the hooks up to this serial number.
        pub done: u32,
        /// The serial numbers of those that it has been given since.
        pub started: BTreeSet<u32>,
        /// When the last of those was.
        pub since: Millis,
        /// It had none of the workloads, and so runs the install hooks.
        pub is_new: bool,
        /// Its objects wait for a hook, at the revision `kept`.
        pub holds_objects: bool,
        pub kept: Option<u32>,
        /// Why it has gone on without a hook.
        pub failure: Option<String>,
    }

    /// The one cluster that runs a hook.
    pub struct Runner {
        pub serial: u32,
        pub cluster: String,
        pub has_succeeded: bool,
    }
}

impl Hook {
    pub fn is_only_named(&self) -> bool {
        self.serial == 0
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.serial == other.serial && self.snapshot == other.snapshot
    }

    /// When it runs in a cluster, if it has yet to.
    pub fn phase_in(&self, progress: &HookProgress) -> Option<HookPhase> {
        if progress.is_new { self.install } else { self.phase }.filter(|_| self.serial > progress.done)
    }
}

impl RolloutState {
    /// Those of the revision that a cluster is allowed. Without a rollout policy, the latest.
    pub fn hooks_in(&self, cluster: &str) -> Option<&BTreeMap<String, Hook>> {
        if self.is_staged() {
            self.allowed(cluster).map(|revision| &revision.hooks)
        } else {
            Some(&self.hooks.recorded)
        }
    }

    /// A hook that a cluster is to have now.
    pub fn started_hook(&self, key: &str, cluster: &str) -> Option<&Hook> {
        let progress = self.hooks.clusters.get(cluster)?;
        self.hooks_in(cluster)?.get(key).filter(|hook| progress.started.contains(&hook.serial))
    }

    /// Whether a cluster may not begin to run the release's workloads, as it has install hooks to run first, or may have.
    pub fn awaits_install_hooks(&self, cluster: &str) -> bool {
        match self.hooks.clusters.get(cluster) {
            Some(progress) => progress.is_new && progress.holds_objects,
            None => self.hooks_in(cluster).is_some_and(|hooks| hooks.values().any(|hook| hook.install.is_some())),
        }
    }

    /// What marks a hook's Work in a cluster. A Job that has failed under another mark is run again.
    pub fn mark_of_run(&self, hook: &Hook, cluster: &str) -> String {
        let (number, attempt) = self.allowed(cluster).map_or((0, 0), |revision| (revision.number, revision.attempt));
        format!("{}/{number}.{attempt}", hook.uid)
    }

    /// Whether a hook's copy stays in a cluster. `mark` is that of a Job's or a Pod's Work.
    pub fn keeps_hook(&self, key: &str, cluster: &str, mark: Option<&str>, has_failed: bool) -> bool {
        let is_of = |hook: &Hook| match mark.and_then(|mark| mark.split_once('/')) {
            Some((uid, _)) => uid == hook.uid,
            None => !hook.runs,
        };
        if let Some(hook) = self.started_hook(key, cluster) {
            return is_of(hook) && (!has_failed || mark == Some(&self.mark_of_run(hook, cluster)));
        }
        let allowed = self.hooks_in(cluster).and_then(|hooks| hooks.get(key));
        // One that has failed stays for its logs, through a rollback too.
        let is_wanted = allowed.is_some_and(|hook| is_of(hook) && hook.is_lasting)
            || (has_failed && self.hooks.recorded.get(key).is_some_and(is_of));
        is_wanted && self.hooks.clusters.contains_key(cluster)
    }
}
