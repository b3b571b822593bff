//! ConfinementPolicy: the clusters that some namespaces may use.

use std::collections::BTreeMap;

use crate::cluster::Cluster;
use crate::placement::ClusterAffinity;
use crate::policy::PolicyStatus;
use crate::schema::{api_structs, rules};
use crate::selector::LabelSelector;
use crate::{Object, StringMap};

pub type ConfinementPolicy = Object<ConfinementSpec, PolicyStatus>;

/// By cluster, the name of the policy that keeps a namespace out of it.
pub type Forbidden = BTreeMap<String, String>;

api_structs! {
    /// Which namespaces are confined to which clusters. If several policies select a namespace, all of them hold.
    #[schemars(extend("x-kubernetes-validations" = rules(&[(
        "(has(self.namespaces) && size(self.namespaces) > 0) || has(self.namespaceSelector)",
        "give namespaces or a namespaceSelector",
    )])))]
    pub struct ConfinementSpec {
        /// The namespaces of these names.
        #[schemars(length(max = 1024))]
        pub namespaces: Vec<String>,
        /// And those with these labels. An empty selector takes every namespace.
        pub namespace_selector: Option<LabelSelector>,
        /// The only clusters that they may use.
        pub cluster_affinity: ClusterAffinity,
    }
}

impl ConfinementSpec {
    pub fn selects(&self, namespace: &str, labels: &StringMap) -> bool {
        self.namespaces.iter().any(|name| name == namespace)
            || self.namespace_selector.as_ref().is_some_and(|selector| selector.matches(labels))
    }
}

/// `policies` are those that select the namespace.
pub fn forbidden(policies: &[&ConfinementPolicy], clusters: &[&Cluster]) -> Forbidden {
    let verdict = |cluster: &&Cluster| {
        let policy = policies.iter().find(|policy| !policy.spec.cluster_affinity.matches(cluster))?;
        Some((cluster.name().to_owned(), policy.name().to_owned()))
    };
    clusters.iter().filter_map(verdict).collect()
}
