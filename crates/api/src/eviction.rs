//! Evictions: their tasks in a binding's spec, their reports in its status, and what is remembered of them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::binding::Binding;
use crate::cluster::Cluster;
use crate::object::is_default;
use crate::policy::PurgeMode;
use crate::schema::{api_enums, api_structs};
use crate::{MetaExt, StringMap, Time, annotation};

api_enums! {
    /// The later a phase, the more it matters.
    #[derive(PartialOrd, Ord)]
    pub enum Phase {
        Finished, Tolerated, #[default] NotEnabled, Waiting, Paused, Blocked, SetAside, Kept, Replacing, Purging,
    }
}

api_structs! {
    /// An eviction in progress.
    pub struct EvictionTask {
        /// The cluster being left.
        pub from_cluster: String,
        /// When the old copy goes.
        pub purge_mode: Option<PurgeMode>,
        /// The replicas that ran there.
        pub replicas: Option<i32>,
        /// The cause, as one word for programs.
        #[schemars(length(min = 1, max = 32), pattern(r"^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$"))]
        pub reason: String,
        /// The cause, for people.
        #[schemars(length(max = 1024))]
        pub message: Option<String>,
        /// Who started the eviction.
        pub producer: String,
        /// The longest wait for a replacement.
        pub grace_period_seconds: Option<i32>,
        /// While true, the old copy stays.
        pub suppress_deletion: Option<bool>,
        /// Labels that carry the old copy's state to its replacement.
        pub preserved_label_state: StringMap,
        /// When the eviction began.
        pub creation_timestamp: Option<Time>,
        /// The clusters in use before it began.
        pub clusters_before_failover: Vec<String>,
    }

    /// Where the workload stands with a cluster that it is leaving, or has cause to leave.
    pub struct EvictionReport {
        /// The cluster.
        pub cluster_name: String,
        /// It stays while Finished, Tolerated, NotEnabled, Waiting, Paused or Blocked. In any other phase it is evicted.
        pub phase: Phase,
        /// The cause, and what happens next.
        pub message: String,
    }
}

impl Phase {
    pub fn is_evicted(self) -> bool {
        self >= Self::SetAside
    }
}

/// What delivery does with the copy in a cluster that has an eviction task.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purge {
    /// It stays as it is, and still counts in the template's status.
    Later,
    /// It stays as it is, and counts no more.
    Deferred,
    Now,
    /// It goes now, and nothing takes its place until it is gone.
    First,
}

/// What an operator knows of a member that the hub cannot see.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Confirmation {
    /// The fault is the member's, and not the hub's.
    Down,
    /// What is more, nothing runs there.
    Fenced,
}

impl Confirmation {
    pub fn of(cluster: &Cluster) -> Option<Self> {
        cluster.metadata.get(annotation::CONFIRMED).filter(|_| !cluster.status.is_ready())
    }
}

/// What outlasts the tasks. It is written with the clusters, in an annotation of the binding.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct History {
    /// The clusters that it was evicted from, and has not returned to.
    #[serde(skip_serializing_if = "is_default")]
    pub left: BTreeSet<String>,
    /// Those of them in which `revision` stayed unhealthy.
    #[serde(skip_serializing_if = "is_default")]
    pub failed: BTreeSet<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub revision: String,
    /// The preserved state of the last eviction that had any.
    #[serde(skip_serializing_if = "is_default")]
    pub labels: StringMap,
    /// The clusters whose copies get it.
    #[serde(skip_serializing_if = "is_default")]
    pub heirs: BTreeSet<String>,
}

impl History {
    pub fn of(binding: &Binding) -> Self {
        binding.metadata.get(annotation::EVICTIONS).unwrap_or_default()
    }

    pub fn store(mut self, binding: &mut Binding) {
        if self.failed.is_empty() {
            self.revision.clear();
        }
        if self.heirs.is_empty() {
            self.labels.clear();
        }
        binding.metadata.set(annotation::EVICTIONS, (!is_default(&self)).then_some(&self));
    }
}
