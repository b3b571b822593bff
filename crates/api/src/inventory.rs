//! Inventory: a question to one member's agent, and its answer: which copies of this hub's does the member hold?

use crate::schema::api_structs;
use crate::stamp::Stamp;
use crate::{Object, ObjectKey, TemplateKey, Time, names};

pub type Inventory = Object<InventorySpec, InventoryStatus>;

/// Copies in one answer. With the longest names they still fit into etcd.
pub const PAGE_SIZE: usize = 1500;

/// A member has at most one, in its execution namespace.
pub fn key(cluster: &str) -> ObjectKey {
    ObjectKey::namespaced(&names::execution_namespace(cluster), "copies")
}

api_structs! {
    /// Which page is wanted. `eskadra recover`, `eskadra prune` and `eskadra left-behind` write it.
    pub struct InventorySpec {
        /// The last copy of the page before, as group/Kind/namespace/name.
        pub after: Option<String>,
        /// True asks only for claims and volumes, with the claims that StatefulSets have left.
        pub data: Option<bool>,
    }

    /// The answer. The agent writes it once.
    pub struct InventoryStatus {
        /// When, by the agent's clock.
        pub taken_at: Option<Time>,
        /// In order of group, kind, namespace and name. A full page may be followed by another.
        pub copies: Vec<Found>,
        /// Why the member could not be searched.
        pub failure: Option<String>,
    }

    /// An object that this hub has applied in the member.
    pub struct Found {
        /// Its group and version.
        pub api_version: String,
        /// Its kind.
        pub kind: String,
        /// Its namespace.
        pub namespace: Option<String>,
        /// Its name.
        pub name: String,
        /// True if a policy held its template, which was then more than a dependency.
        #[serde(rename = "claimed")]
        pub selected: Option<bool>,
        /// The member's share, before overrides and autoscalers.
        #[schemars(range(min = 0))]
        pub replicas: Option<i32>,
        /// The value of its annotation eskadra.dev/written.
        pub written: Option<String>,
        /// For a claim that is no copy: the StatefulSet that has left it.
        pub made_by: Option<String>,
    }
}

impl Found {
    pub fn stamp(&self) -> Option<Stamp> {
        Stamp::parse(self.written.as_deref()?)
    }

    pub fn key(&self) -> TemplateKey {
        TemplateKey::new(&self.api_version, &self.kind, self.namespace.as_deref(), &self.name)
    }
}
