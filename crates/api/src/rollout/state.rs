//! All that the hub remembers of a release. It is stored before any Work acts on it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Announced, Hook, Hooks, Sender, Verb};
use crate::{StringMap, TemplateKey};

/// Milliseconds since 1970.
pub type Millis = i64;

stored_structs! {
    /// Templates are named by their encoded keys throughout.
    pub struct RolloutState {
        /// The kind and name of the policy that last staged it. Without one, it is only there for its hooks.
        pub policy: String,
        /// Oldest first. The last is the one that is being rolled out.
        pub revisions: Vec<Revision>,
        /// The number of the last good revision.
        pub stable: Option<u32>,
        /// A cluster without an entry has no copy, and may get none yet.
        pub clusters: BTreeMap<String, Assignment>,
        /// Why no cluster advances until someone resumes it.
        pub paused: Option<String>,
        /// Oldest first.
        pub acts: Vec<Act>,
        /// The dependencies that go wherever their workloads do, or did until they were deleted.
        pub followers: BTreeSet<String>,
        /// The stages that have lost a cluster, and have not been skipped since. Leaving one does not pass it.
        pub left_stages: BTreeSet<String>,
        /// The templates that a rollout policy selects, with the labels that it goes by: those that were last approved.
        pub selected: BTreeMap<String, StringMap>,
        /// The objects that a revision has, and whose templates have been deleted.
        pub pruned: BTreeMap<String, Pruned>,
        pub hooks: Hooks,
        /// The last that has been seen whole.
        pub helm: Option<HelmOperation>,
    }

    /// One state of a release's objects, their overrides and their dependencies. Each snapshot is stored apart.
    pub struct Revision {
        pub number: u32,
        /// Of its content when it was made. It keeps an action from fitting the same number of another release of that name.
        pub digest: String,
        /// The digest of each template with its overrides; `None` for a dependency that the hub did not have.
        pub snapshots: BTreeMap<String, Option<String>>,
        /// Those of them that are no part of the release, and only needed by it.
        pub dependencies: BTreeSet<String>,
        /// What each object names.
        pub needs: BTreeMap<String, BTreeSet<String>>,
        /// The objects that no cluster had before it.
        pub added: BTreeSet<String>,
        pub hooks: BTreeMap<String, Hook>,
        pub announced: BTreeMap<String, Announced>,
        /// It only adds post hooks to a complete revision whose approval covers them.
        pub is_follow_up: bool,
        /// It only adds post hooks to objects that have just been rolled out, so those fail with it.
        pub tests_objects: bool,
        /// The revision of Helm's that made it.
        pub helm_revision: Option<u64>,
        /// The clusters that never got what it takes back.
        pub untouched: BTreeSet<String>,
        /// It was made while no policy sent the workloads, so their copies stay as they are, and no pod tries it.
        pub dependencies_only: bool,
        pub at: Millis,
        /// When its objects took the place of the last good ones. A revert to those has no such time.
        pub objects_completed_at: Option<Millis>,
        /// What differs from the revision before it.
        pub change: String,
        pub outcome: Outcome,
        /// Why it failed, or was undone.
        pub cause: String,
        /// How often it has been tried again.
        pub attempt: u32,
        /// It was complete, and an undo has gone back past it.
        pub undone: bool,
        pub approved: BTreeSet<String>,
        /// The stages whose approval it became complete without, as it was placed on no cluster that needed it.
        pub unapproved: BTreeSet<String>,
        /// Clusters that it does not wait for.
        pub skipped: BTreeSet<String>,
        /// It waits for no approval, window or soak.
        pub forced: bool,
        /// Stages that have had clusters, and have yet to prove it. It can be complete while they have none.
        pub unproven: BTreeSet<String>,
        /// Stages in which a cluster has been given it.
        pub started: BTreeSet<String>,
        /// The same in its earlier attempts.
        pub started_before: BTreeSet<String>,
    }

    /// What a cluster is allowed to run.
    pub struct Assignment {
        /// `None` keeps the copies from before the policy as they are.
        pub revision: Option<u32>,
        /// These two run only while the revision is being rolled out.
        pub healthy_since: Option<Millis>,
        pub unhealthy_since: Option<Millis>,
        /// Its share of all workloads when it was last healthy. A change of that is no break in its health.
        pub replicas: Option<i64>,
        /// It has some of the release, and none of its workloads.
        pub is_without_workload: bool,
    }

    /// Where an object was when its template was deleted.
    pub struct Pruned {
        pub shares: BTreeMap<String, Option<i32>>,
        /// It was wherever the release's workloads were, and so goes along to another cluster.
        pub is_everywhere: bool,
        pub sender: Option<Sender>,
    }

    /// An install, an upgrade or a rollback, by its record.
    pub struct HelmOperation {
        pub revision: u64,
        pub uid: String,
    }

    /// An action that was carried out.
    pub struct Act {
        pub uid: String,
        pub action: Verb,
        pub revision: u32,
        /// The stage, the cluster or the revision that it named.
        pub object: String,
        pub by: String,
        pub reason: String,
        pub at: Millis,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    #[default]
    Rolling,
    Complete,
    Failed,
    RolledBack,
    Superseded,
}

impl Outcome {
    pub fn has_failed(self) -> bool {
        matches!(self, Self::Failed | Self::RolledBack)
    }
}

impl Assignment {
    /// With no clock running.
    pub fn at(revision: u32) -> Self {
        Self { revision: Some(revision), ..Self::default() }
    }
}

impl Revision {
    pub fn name(&self) -> String {
        format!("{}-{}", self.number, self.digest)
    }

    pub fn digest_of_content(&self) -> String {
        let hooks = Vec::from_iter(self.hooks.values().map(|hook| (hook.serial, &hook.snapshot)));
        format!("{:.8}", crate::digest::digest(&[&serde_json::json!([self.snapshots, hooks]).to_string()]))
    }

    pub fn has_objects_of(&self, other: &Self) -> bool {
        self.snapshots == other.snapshots && self.dependencies_only == other.dependencies_only
    }

    pub fn has_content_of(&self, other: &Self) -> bool {
        self.has_objects_of(other)
            && self.hooks.keys().eq(other.hooks.keys())
            && self.hooks.values().zip(other.hooks.values()).all(|(ours, theirs)| ours.is_same_as(theirs))
    }

    pub fn snapshot_of(&self, key: &str) -> Option<&str> {
        self.snapshots.get(key)?.as_deref()
    }

    /// Whether an object is part of the release, and not only a dependency.
    pub fn includes(&self, key: &str) -> bool {
        self.snapshots.contains_key(key) && !self.dependencies.contains(key)
    }

    /// All that it includes.
    pub fn objects(&self) -> impl Iterator<Item = &String> {
        self.snapshots.keys().filter(|key| !self.dependencies.contains(*key))
    }

    pub fn stored_snapshots(&self) -> impl Iterator<Item = &String> {
        let of_hooks = self.hooks.values().map(|hook| &hook.snapshot);
        self.snapshots.values().flatten().chain(of_hooks).chain(self.announced.values().map(|hook| &hook.snapshot))
    }
}

impl RolloutState {
    pub fn is_staged(&self) -> bool {
        !self.policy.is_empty()
    }

    pub fn revision(&self, number: u32) -> Option<&Revision> {
        self.revisions.iter().find(|revision| revision.number == number)
    }

    pub fn newest(&self) -> Option<&Revision> {
        self.revisions.last()
    }

    pub fn stable_revision(&self) -> Option<&Revision> {
        self.revision(self.stable?)
    }

    /// The revision that has passed a cluster's gates.
    pub fn allowed(&self, cluster: &str) -> Option<&Revision> {
        self.revision(self.clusters.get(cluster)?.revision?)
    }

    /// The revision of a cluster's objects. That is the one before, while the allowed one's pre hooks run.
    pub fn in_force(&self, cluster: &str) -> Option<&Revision> {
        match self.hooks.clusters.get(cluster).filter(|progress| progress.holds_objects && !progress.is_new) {
            Some(progress) => self.revision(progress.kept?),
            None => self.allowed(cluster),
        }
    }

    /// The newest, the last good one, and those that clusters have. A copy from before the policy may be of any.
    pub fn revisions_in_use(&self) -> impl Iterator<Item = &Revision> {
        let kept = self.hooks.clusters.values().filter_map(|progress| progress.kept);
        let numbers = BTreeSet::from_iter(
            (self.clusters.values().map(|assignment| assignment.revision))
                .chain(kept.chain(self.stable).chain(self.newest().map(|newest| newest.number)).map(Some)),
        );
        self.revisions.iter().filter(move |it| numbers.contains(&Some(it.number)) || numbers.contains(&None))
    }

    /// All that it may have a say in.
    pub fn templates(&self) -> BTreeSet<TemplateKey> {
        let of_revisions = self.revisions_in_use().flat_map(|it| it.snapshots.keys().chain(it.hooks.keys()));
        let keys = BTreeSet::from_iter(of_revisions.chain(self.hooks.recorded.keys()).chain(self.selected.keys()));
        keys.into_iter().filter_map(|key| TemplateKey::decode(key)).collect()
    }

    /// Whether a copy stays in a cluster though its template is deleted. A dependency, and what `holds_data`, also
    /// stay for as long as the cluster may be rolled back.
    pub fn keeps(&self, key: &str, cluster: &str, holds_data: bool) -> bool {
        let says = |revision: &Revision| revision.snapshots.get(key).map(Option::is_some);
        let way_back = self.stable_revision().filter(|stable| holds_data || stable.dependencies.contains(key));
        match self.in_force(cluster) {
            Some(revision) => says(revision).or_else(|| says(way_back?)).unwrap_or(false),
            None if self.clusters.contains_key(cluster) => self.revisions.iter().any(|it| says(it) == Some(true)),
            // The revision that prunes it may have left the cluster nothing else.
            None => holds_data && self.pruned.contains_key(key) && way_back.and_then(says) == Some(true),
        }
    }
}
