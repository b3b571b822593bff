//! FederatedResourceQuota: what a namespace may use across the fleet, and in each member.

use schemars::{Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::binding::NodeClaim;
use crate::quantity::{ResourceList, is_extended};
use crate::schema::{self, LABEL_KEY, api_structs, rules};
use crate::{Condition, Object};

pub type Quota = Object<QuotaSpec, QuotaStatus>;

/// What the replicas themselves count as.
pub const PODS: &str = "pods";

/// What the pods count as that have a container without this limit, such as `limits.cpu`.
pub fn pods_without(limit: &str) -> String {
    format!("pods-without.{limit}")
}

api_structs! {
    /// The limits.
    #[schemars(extend("x-kubernetes-validations" = rules(&[(
        "!has(self.staticAssignments) || self.staticAssignments.all(own, own.hard.all(name, name in self.overall))",
        "each resource of staticAssignments must be in overall too",
    )])))]
    pub struct QuotaSpec {
        /// For all members together. Requests, limits and pods are enforced when workloads are scheduled.
        #[serde_with(skip_apply)]
        #[schemars(schema_with = "named_limits")]
        pub overall: ResourceList,
        /// Each becomes a ResourceQuota in its member. Together they may not pass overall.
        #[schemars(length(max = 1024), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["clusterName"]))]
        pub static_assignments: Vec<Assignment>,
    }

    /// One member's part.
    pub struct Assignment {
        /// The member.
        #[schemars(length(max = 48), pattern(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
        pub cluster_name: String,
        /// Its limits.
        #[serde_with(skip_apply)]
        #[schemars(schema_with = "limits")]
        pub hard: ResourceList,
    }

    /// What is in use.
    pub struct QuotaStatus {
        /// The generation that this status describes.
        pub observed_generation: Option<i64>,
        /// Ready is false while some limit is not in force.
        #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
        pub conditions: Vec<Condition>,
        /// The limits of the spec.
        #[schemars(schema_with = "schema::resource_list")]
        pub overall: ResourceList,
        /// What is placed, or the sum of what members with an assignment report, whichever is more.
        #[schemars(schema_with = "schema::resource_list")]
        pub overall_used: ResourceList,
        /// What each member with an assignment reports.
        pub aggregated_status: Vec<MemberUsage>,
    }

    /// The status of one member's ResourceQuota.
    pub struct MemberUsage {
        /// The member.
        pub cluster_name: String,
        /// Its limits.
        #[schemars(schema_with = "schema::resource_list")]
        pub hard: ResourceList,
        /// What is in use there.
        #[schemars(schema_with = "schema::resource_list")]
        pub used: ResourceList,
    }
}

fn limits(generator: &mut SchemaGenerator) -> Schema {
    let mut list = schema::resource_list(generator);
    list.insert("maxProperties".into(), json!(64));
    list
}

fn named_limits(generator: &mut SchemaGenerator) -> Schema {
    const STANDARD: &str = "^(((requests|limits)[.])?(cpu|memory|ephemeral-storage)|requests[.]storage|(requests[.])?hugepages-.+|pods|\
        services([.](nodeports|loadbalancers))?|configmaps|secrets|persistentvolumeclaims|replicationcontrollers|resourcequotas)$";
    let rule = format!("self.all(name, name.contains('/') ? name.matches('{LABEL_KEY}') : name.matches('{STANDARD}'))");
    let message = "each key must be a resource that a ResourceQuota takes, such as cpu, requests.memory, pods or count/jobs.batch";
    let mut list = limits(generator);
    list.insert("x-kubernetes-validations".into(), rules(&[(&rule, message)]));
    list
}

/// What stays as it is, as a new version of a template would pass a quota.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hold {
    /// The copies keep their manifests, and a cluster that takes over gets their like.
    Size,
    /// Nor does any cluster get a first copy.
    SizeAndClusters,
}

/// What one copy of a workload takes of a quota.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Footprint {
    /// For one replica, or one set of components, by the names that [`counted_as`] gives.
    pub each: ResourceList,
    pub replicas: u64,
    /// For a DaemonSet: the nodes that each run one instead.
    pub on_nodes: Option<NodeClaim>,
}

/// What of a workload counts against the limit of this name, if anything does: a request or a limit of its pods, or [`PODS`].
pub fn counted_as(limit: &str) -> Option<&str> {
    if let Some("cpu" | "memory" | "ephemeral-storage") = limit.strip_prefix("limits.") {
        return Some(limit);
    }
    let request = limit.strip_prefix("requests.");
    match request.unwrap_or(limit) {
        PODS | "count/pods" => Some(PODS),
        name @ ("cpu" | "memory" | "ephemeral-storage") => Some(name),
        name if name.starts_with("hugepages-") => Some(name),
        _ => request.filter(|name| is_extended(name)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requests_count_under_either_spelling_and_only_pods_are_counted() {
        let limits = ["cpu", "requests.cpu", "requests.nvidia.com/gpu", "count/pods", "hugepages-2Mi"];
        assert_eq!(limits.map(counted_as), ["cpu", "cpu", "nvidia.com/gpu", "pods", "hugepages-2Mi"].map(Some));
        assert_eq!(counted_as("limits.cpu"), Some("limits.cpu"));
        let others = [
            "limits.nvidia.com/gpu",
            "requests.storage",
            "count/jobs.batch",
            "services",
            "gold.storageclass.storage.k8s.io/requests.storage",
        ];
        assert_eq!(others.map(counted_as), [None; 5]);
    }
}
