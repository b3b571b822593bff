//! PropagationPolicy and ClusterPropagationPolicy.

use crate::keys::DEFAULT_SCHEDULER;
use crate::placement::Placement;
use crate::schema::{LABEL_KEY, api_enums, api_structs, rules};
use crate::selector::{ResourceSelector, Specificity, Subject, best_match};
use crate::{Condition, MetaExt, Object};

pub type PropagationPolicy = Object<PropagationSpec, PolicyStatus>;

/// The condition that says whether everything a policy asks for is honoured.
pub const READY: &str = "Ready";

api_enums! {
    pub enum Preemption { Always, #[default] Never }
    pub enum ConflictResolution { #[default] Abort, Overwrite }
    pub enum ActivationPreference { #[default] Lazy }
    pub enum PurgeMode { Directly, #[default] Gracefully, Never }
    pub enum PriorityClassSource { #[default] KubePriorityClass }
}

api_structs! {
    /// Which templates to propagate, and where.
    #[schemars(extend("x-kubernetes-validations" = rules(&[
        (
            "self.preemption != 'Always' || self.resourceSelectors.all(s, has(s.name) && size(s.name) > 0)",
            "with preemption: Always, each of resourceSelectors must have a name",
        ),
        (
            "!self.?failover.?application.hasValue() || self.?propagateDeps.orValue(false)",
            "failover.application needs propagateDeps: true",
        ),
    ])))]
    pub struct PropagationSpec {
        /// The templates that this policy selects: those that any selector matches.
        #[serde_with(skip_apply)]
        #[schemars(length(min = 1, max = 1024))]
        pub resource_selectors: Vec<ResourceSelector>,
        /// Deprecated and without effect; see propagateDeps.
        pub association: Option<bool>,
        /// Sends the ConfigMaps, Secrets, claims and ServiceAccount that a workload names along with it.
        pub propagate_deps: Option<bool>,
        /// Where the templates run. Without it, they are copied to every cluster.
        pub placement: Option<Placement>,
        /// Among policies that match a template that has none yet, the highest wins.
        #[serde(default)]
        pub priority: i32,
        /// Whether this policy takes templates that a policy of lower priority has selected.
        #[serde(default)]
        pub preemption: Preemption,
        /// Override policies, of the same scope, that must exist before anything is sent.
        pub dependent_overrides: Vec<String>,
        /// The scheduler that fills in the bindings' clusters. Eskadra's own is default-scheduler.
        #[serde(default = "default_scheduler")]
        #[schemars(length(max = 253))]
        #[schemars(extend("x-kubernetes-validations" = rules(&[("self == oldSelf", "cannot be changed")])))]
        pub scheduler_name: String,
        /// When and how workloads leave a failed cluster.
        pub failover: Option<Failover>,
        /// What to do when a member already has an object of that name: Abort leaves it, Overwrite takes it over.
        #[serde(default)]
        pub conflict_resolution: ConflictResolution,
        /// Lazy holds an edit of this policy back until each template next changes.
        pub activation_preference: Option<ActivationPreference>,
        /// Stops changes from reaching members. Deletions still do.
        pub suspension: Option<Suspension>,
        /// Leaves copies running, unmanaged, when they would be deleted.
        pub preserve_resources_on_deletion: Option<bool>,
        /// The order in which bindings that wait for capacity get it.
        pub schedule_priority: Option<SchedulePriority>,
    }

    /// Holds changes back from all members or from some.
    #[schemars(extend("x-kubernetes-validations" = rules(&[(
        "!self.?dispatching.orValue(false) || size(self.?dispatchingOnClusters.?clusterNames.orValue([])) == 0",
        "dispatching and dispatchingOnClusters cannot be used together",
    )])))]
    pub struct Suspension {
        /// Holds changes back from every member.
        pub dispatching: Option<bool>,
        /// Holds changes back from these members.
        pub dispatching_on_clusters: Option<ClusterNames>,
    }

    /// A list of clusters.
    pub struct ClusterNames {
        /// Their names.
        pub cluster_names: Vec<String>,
    }

    /// Takes a scheduling priority from a class.
    pub struct SchedulePriority {
        /// The kind of class.
        pub priority_class_source: PriorityClassSource,
        /// The name of the class, on the hub.
        pub priority_class_name: String,
    }

    /// When and how workloads leave a cluster.
    pub struct Failover {
        /// Moves a workload that stays unhealthy in a cluster.
        pub application: Option<ApplicationFailover>,
        /// Moves workloads off a cluster that has not been Ready for 5 minutes.
        pub cluster: Option<ClusterFailover>,
    }

    /// Moves a workload that stays unhealthy in a cluster.
    #[schemars(extend("x-kubernetes-validations" = rules(&[(
        "!has(self.gracePeriodSeconds) || self.purgeMode == 'Gracefully'",
        "gracePeriodSeconds needs purgeMode: Gracefully",
    )])))]
    pub struct ApplicationFailover {
        /// When to move it.
        pub decision_conditions: DecisionConditions,
        /// When the old copy goes: Directly at once, Gracefully once replaced, Never until a person says so.
        #[serde(default)]
        pub purge_mode: PurgeMode,
        /// The longest wait for a replacement; 600 if unset.
        #[schemars(range(min = 1))]
        pub grace_period_seconds: Option<i32>,
        /// Status of the old copy to hand to the new one.
        pub state_preservation: Option<StatePreservation>,
    }

    /// When an unhealthy workload is moved.
    pub struct DecisionConditions {
        /// How long it may stay unhealthy.
        #[schemars(range(min = 0), extend("default" = 300))]
        pub toleration_seconds: Option<i32>,
    }

    /// Moves workloads off a failed cluster.
    pub struct ClusterFailover {
        /// When the old copy goes: Directly at once, or Gracefully once replaced.
        #[serde(default)]
        #[schemars(extend("enum" = ["Directly", "Gracefully"]))]
        pub purge_mode: PurgeMode,
        /// Status of the old copy to hand to the new one.
        pub state_preservation: Option<StatePreservation>,
    }

    /// Carries status from an evicted copy to its replacement, as labels.
    pub struct StatePreservation {
        /// One rule for each label.
        #[serde_with(skip_apply)]
        #[schemars(length(max = 64))]
        pub rules: Vec<StateRule>,
    }

    /// Turns one status field into a label.
    pub struct StateRule {
        /// The label to set.
        #[schemars(pattern(LABEL_KEY))]
        pub alias_label_name: String,
        /// The field, such as {.checkpoint}, relative to the copy's status.
        #[schemars(length(max = 1024))]
        pub json_path: String,
    }

    /// What Eskadra makes of the policy.
    pub struct PolicyStatus {
        /// The generation that this status describes.
        pub observed_generation: Option<i64>,
        /// Ready is false when the policy asks for something that is not honoured.
        #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
        pub conditions: Vec<Condition>,
        /// How many objects it selects. An override policy counts only those that are propagated, a taint policy clusters.
        pub matched: Option<i64>,
        /// What may not be as its author meant.
        pub warnings: Vec<Warning>,
        /// The reasons of the warnings on one line, for kubectl get.
        pub warning_reasons: Option<String>,
        /// The kinds in its selectors, such as "example.com/v1 Widget", that the hub has served at that version. They go on matching if it is retired.
        pub served_kinds: Vec<String>,
    }

    /// Something that is allowed, but may be a mistake.
    pub struct Warning {
        /// The cause, as one word for programs.
        pub reason: String,
        /// The cause, for people.
        pub message: String,
        /// What it is about, until that is written into the message.
        #[serde_with(skip_apply)]
        #[serde(skip)]
        pub things: Vec<String>,
    }
}

fn default_scheduler() -> String {
    DEFAULT_SCHEDULER.to_owned()
}

impl Warning {
    pub fn new(reason: &str, message: &str) -> Self {
        Self { reason: reason.to_owned(), message: message.to_owned(), things: Vec::new() }
    }

    /// `None` if there are no `things`. They follow `lead`, in order.
    pub fn about(reason: &str, lead: &str, things: impl IntoIterator<Item = impl ToString>) -> Option<Self> {
        let things = std::collections::BTreeSet::from_iter(things.into_iter().map(|thing| thing.to_string()));
        (!things.is_empty()).then(|| Self { things: things.into_iter().collect(), ..Self::new(reason, lead) })
    }
}

impl PropagationSpec {
    /// A ServiceImport is of no use without the Service that is derived from it.
    pub fn propagates_dependencies(&self) -> bool {
        let is_import =
            |selector: &ResourceSelector| selector.group_kind().as_pair() == ("multicluster.x-k8s.io", "ServiceImport");
        self.propagate_deps == Some(true) || self.resource_selectors.iter().any(is_import)
    }
}

impl Suspension {
    pub fn holds_back(&self, cluster: &str) -> bool {
        let mut named = self.dispatching_on_clusters.iter().flat_map(|on| &on.cluster_names);
        self.dispatching == Some(true) || named.any(|name| name == cluster)
    }
}

impl PropagationPolicy {
    /// How narrowly it selects a template, if it does. A record of Helm's is selected only by its name.
    pub fn specificity(&self, subject: Subject) -> Option<Specificity> {
        self.best_match(subject).filter(|found| *found == Specificity::Name || !subject.is_helm_record())
    }

    /// One that is being deleted matches nothing.
    pub fn best_match(&self, subject: Subject) -> Option<Specificity> {
        best_match(self.metadata.namespace.as_deref(), &self.spec.resource_selectors, subject)
            .filter(|_| !self.metadata.is_deleting())
    }
}
