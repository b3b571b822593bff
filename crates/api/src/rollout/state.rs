//! All that the hub remembers of a rollout. It is an annotation of the binding, and so is stored before any Work acts on it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Verb;
use crate::binding::Binding;
use crate::object::is_default;
use crate::{MetaExt, StringMap, TemplateKey, annotation};

/// Milliseconds since 1970.
pub type Millis = i64;

macro_rules! stored_structs {
    ($($item:item)*) => {$(
        #[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        $item
    )*};
}

stored_structs! {
    pub struct RolloutState {
        /// The kind and name of the policy that last staged it.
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
        /// The dependencies that go wherever the workload does, or did until they were deleted, by their encoded keys.
        pub followers: BTreeSet<String>,
        /// The stages that have lost a cluster, and have not been skipped since. Leaving one does not pass it.
        pub left_stages: BTreeSet<String>,
        /// What a policy's label selector is matched against: the template's labels, as last approved.
        pub labels: Option<StringMap>,
    }

    /// One state of a template, its overrides and its dependencies. It names the snapshot of each, which is stored apart.
    pub struct Revision {
        pub number: u32,
        /// The digest of the template and its overrides.
        #[serde(rename = "part")]
        pub snapshot: String,
        /// The same for each dependency, by its encoded key; `None` for one that the hub did not have.
        pub dependencies: BTreeMap<String, Option<String>>,
        /// It was made while no policy sent the template, so its copies stay as they are, and no pod tries it.
        pub dependencies_only: bool,
        pub at: Millis,
        /// What differs from the revision before it.
        pub change: String,
        pub outcome: Outcome,
        /// Why it failed, or was undone.
        pub cause: String,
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
    }

    /// What a cluster is allowed to run.
    pub struct Assignment {
        /// `None` keeps a copy from before the policy as it is.
        pub revision: Option<u32>,
        /// These two run only while the revision is being rolled out.
        pub healthy_since: Option<Millis>,
        pub unhealthy_since: Option<Millis>,
        /// Its share has changed during the soak, and it has not been healthy since. That is no break in its health.
        pub is_scaling: bool,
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

impl Assignment {
    /// With no clock running.
    pub fn at(revision: u32) -> Self {
        Self { revision: Some(revision), ..Self::default() }
    }
}

impl Revision {
    /// The digest keeps an action from fitting the same number of another workload of that name, or of a restored hub.
    pub fn name(&self) -> String {
        let content = serde_json::json!([self.snapshot, self.dependencies]).to_string();
        format!("{}-{:.8}", self.number, crate::digest::digest(&[&content]))
    }

    pub fn has_content_of(&self, other: &Self) -> bool {
        self.snapshot == other.snapshot
            && self.dependencies == other.dependencies
            && self.dependencies_only == other.dependencies_only
    }

    pub fn snapshots(&self) -> impl Iterator<Item = &String> {
        self.dependencies.values().flatten().chain([&self.snapshot])
    }
}

impl RolloutState {
    /// One that cannot be read shows as empty. Nothing acts on that, as it is [damage](crate::damage).
    pub fn of(binding: &Binding) -> Option<Self> {
        binding.metadata.read(annotation::ROLLOUT).unwrap_or_else(|_| Some(Self::default()))
    }

    pub fn store(state: Option<&Self>, binding: &mut Binding) {
        binding.metadata.set(annotation::ROLLOUT, state);
    }

    pub fn revision(&self, number: u32) -> Option<&Revision> {
        self.revisions.iter().find(|revision| revision.number == number)
    }

    pub fn stable_revision(&self) -> Option<&Revision> {
        self.revision(self.stable?)
    }

    pub fn allowed(&self, cluster: &str) -> Option<&Revision> {
        self.revision(self.clusters.get(cluster)?.revision?)
    }

    /// The dependencies of the newest revision, of the last good one, and of those that clusters are allowed.
    pub fn dependencies(&self) -> BTreeSet<TemplateKey> {
        let numbers =
            BTreeSet::from_iter(self.clusters.values().filter_map(|assignment| assignment.revision).chain(self.stable));
        let in_use = numbers.into_iter().filter_map(|number| self.revision(number)).chain(self.revisions.last());
        in_use.flat_map(|revision| revision.dependencies.keys()).filter_map(|key| TemplateKey::decode(key)).collect()
    }
}
