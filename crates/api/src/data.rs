//! Where a workload has data, which no move takes along.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::binding::Binding;
use crate::object::is_default;
use crate::{MetaExt, annotation};

/// It is kept in an annotation of the binding, as a Work goes with its member and with a move.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DataRecord {
    /// By cluster, those that it has left included.
    pub claims: BTreeMap<String, Claims>,
    /// The clusters in which it was last seen at work. What any other holds is older.
    #[serde(skip_serializing_if = "is_default")]
    pub newest: BTreeSet<String>,
}

/// A workload's PersistentVolumeClaims in one cluster, less those that are known to be unbound.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Claims {
    /// Those that its pods name. Any one pod keeps them in use.
    #[serde(skip_serializing_if = "is_default")]
    pub named: BTreeSet<String>,
    /// For each claim template of a StatefulSet, the first and the last claim in words. Each replica has its own.
    #[serde(skip_serializing_if = "is_default")]
    pub of_replicas: Vec<String>,
}

impl Claims {
    pub fn is_empty(&self) -> bool {
        is_default(self)
    }
}

impl Display for Claims {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.named.iter().chain(&self.of_replicas).map(String::as_str)).join(", "))
    }
}

impl Binding {
    pub fn data(&self) -> DataRecord {
        self.metadata.get(annotation::DATA).unwrap_or_default()
    }

    /// For the binding of a claim or a volume: whether a move has left its copy in a cluster.
    pub fn is_left_behind_in(&self, cluster: &str) -> bool {
        match self.metadata.read(annotation::LEFT_BEHIND_IN) {
            Ok(Some(left)) => left.contains(cluster),
            Ok(None) => !self.targets().contains_key(cluster),
            Err(_) => true,
        }
    }
}
