//! CronFederatedHPA: scales a template, or moves a FederatedHPA's bounds, at set times.

use crate::autoscaler::ScaleTarget;
use crate::schema::{api_structs, rules};
use crate::{Condition, Object, Time, kinds};

pub type CronScaler = Object<CronSpec, CronStatus>;

api_structs! {
    /// What is scaled, and when.
    #[schemars(extend("x-kubernetes-validations" = rules(&[
        (
            "self.scaleTargetRef.kind == 'FederatedHPA' || self.rules.all(own, has(own.targetReplicas))",
            "each rule needs targetReplicas, unless the target is a FederatedHPA",
        ),
        (
            "self.scaleTargetRef.kind != 'FederatedHPA' || self.rules.all(own, has(own.targetMinReplicas) || has(own.targetMaxReplicas))",
            "for a FederatedHPA, each rule needs targetMinReplicas or targetMaxReplicas",
        ),
        ("self.rules.all(a, self.rules.exists_one(b, a.name == b.name))", "each rule needs a name of its own"),
    ])))]
    pub struct CronSpec {
        /// A template with a scale subresource, or a FederatedHPA.
        pub scale_target_ref: ScaleTarget,
        /// When to scale, and to what.
        #[serde_with(skip_apply)]
        #[schemars(length(max = 64))]
        pub rules: Vec<CronRule>,
    }

    /// A time, and what to set then.
    #[schemars(extend("x-kubernetes-validations" = rules(&[(
        "!has(self.targetMinReplicas) || !has(self.targetMaxReplicas) || self.targetMinReplicas <= self.targetMaxReplicas",
        "targetMaxReplicas must be at least targetMinReplicas",
    )])))]
    pub struct CronRule {
        /// What its history goes by.
        #[schemars(length(min = 1, max = 32))]
        pub name: String,
        /// Five cron fields, such as 0 8 * * MON-FRI.
        #[schemars(length(min = 1, max = 256))]
        pub schedule: String,
        /// An IANA time zone, such as Europe/Warsaw; UTC if unset.
        #[schemars(length(max = 64))]
        pub time_zone: Option<String>,
        /// While true, it does not fire.
        pub suspend: Option<bool>,
        /// The template's replicas.
        #[schemars(range(min = 0))]
        pub target_replicas: Option<i32>,
        /// The FederatedHPA's minReplicas.
        #[schemars(range(min = 1))]
        pub target_min_replicas: Option<i32>,
        /// The FederatedHPA's maxReplicas.
        #[schemars(range(min = 1))]
        pub target_max_replicas: Option<i32>,
        /// How many successes are kept; 3 if unset.
        #[schemars(range(min = 1, max = 32))]
        pub successful_history_limit: Option<i32>,
        /// How many failures are kept; 3 if unset.
        #[schemars(range(min = 0, max = 32))]
        pub failed_history_limit: Option<i32>,
    }

    /// What each rule has done.
    pub struct CronStatus {
        /// The generation that this status describes.
        pub observed_generation: Option<i64>,
        /// Ready is false while a rule is invalid, or the target cannot be found.
        #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
        pub conditions: Vec<Condition>,
        /// One for each rule.
        pub execution_histories: Vec<RuleHistory>,
    }

    /// What one rule has done, the newest first.
    pub struct RuleHistory {
        /// The rule.
        pub rule_name: String,
        /// When it fires next. A suspended or invalid rule has none.
        pub next_execution_time: Option<Time>,
        /// The firings that were carried out.
        pub successful_executions: Vec<Execution>,
        /// Those that were not.
        pub failed_executions: Vec<Execution>,
    }

    /// One firing.
    pub struct Execution {
        /// When it was due.
        pub schedule_time: Option<Time>,
        /// When it was acted on.
        pub execution_time: Option<Time>,
        /// The replicas that it set.
        pub applied_replicas: Option<i32>,
        /// The minReplicas that it set.
        pub applied_min_replicas: Option<i32>,
        /// The maxReplicas that it set.
        pub applied_max_replicas: Option<i32>,
        /// Why it failed.
        pub message: Option<String>,
    }
}

impl CronSpec {
    pub fn moves_bounds(&self) -> bool {
        self.scale_target_ref.kind == kinds::AUTOSCALER.kind
    }
}
