//! ClusterTaintPolicy: taints that follow a cluster's conditions.

use crate::cluster::{Cluster, TaintEffect};
use crate::placement::{ClusterAffinity, FieldOperator};
use crate::policy::PolicyStatus;
use crate::schema::{LABEL_KEY, LABEL_VALUE, api_structs, rules};
use crate::{ConditionStatus, Conditions, Object};

pub type TaintPolicy = Object<TaintPolicySpec, PolicyStatus>;

api_structs! {
    /// Which clusters get which taints, and when.
    pub struct TaintPolicySpec {
        /// The clusters; all if unset.
        pub target_clusters: Option<ClusterAffinity>,
        /// The taints are added when there is an entry here, and all hold.
        pub add_on_conditions: Vec<ConditionTest>,
        /// The taints are removed when there is an entry here, and all hold. This wins over addOnConditions.
        pub remove_on_conditions: Vec<ConditionTest>,
        /// The taints.
        #[serde_with(skip_apply)]
        #[schemars(length(min = 1, max = 64), extend("x-kubernetes-validations" = rules(&[(
            "self.all(a, self.exists_one(b, a.key == b.key && a.effect == b.effect))",
            "each pair of key and effect must be unique",
        )])))]
        pub taints: Vec<PolicyTaint>,
    }

    /// A test of one condition. It fails for a cluster that lacks the condition.
    pub struct ConditionTest {
        /// The condition, such as Ready.
        pub condition_type: String,
        /// How to test its status.
        pub operator: FieldOperator,
        /// The statuses to look for.
        #[serde_with(skip_apply)]
        pub status_values: Vec<ConditionStatus>,
    }

    /// A taint to add and remove.
    pub struct PolicyTaint {
        /// What tolerations match on.
        #[schemars(length(max = 317), pattern(LABEL_KEY))]
        pub key: String,
        /// A value that tolerations may compare.
        #[schemars(pattern(LABEL_VALUE))]
        pub value: Option<String>,
        /// NoSchedule keeps new workloads away. NoExecute also evicts the others.
        pub effect: TaintEffect,
    }
}

impl TaintPolicySpec {
    pub fn targets(&self, cluster: &Cluster) -> bool {
        self.target_clusters.as_ref().is_none_or(|affinity| affinity.matches(cluster))
    }

    pub fn adds_to(&self, cluster: &Cluster) -> bool {
        all_hold(&self.add_on_conditions, cluster)
    }

    pub fn removes_from(&self, cluster: &Cluster) -> bool {
        all_hold(&self.remove_on_conditions, cluster)
    }
}

fn all_hold(tests: &[ConditionTest], cluster: &Cluster) -> bool {
    let holds = |test: &ConditionTest| {
        let condition = cluster.status.conditions.of_type(&test.condition_type);
        condition
            .is_some_and(|found| test.status_values.contains(&found.status) == (test.operator == FieldOperator::In))
    };
    !tests.is_empty() && tests.iter().all(holds)
}
