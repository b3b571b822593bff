//! Labels, annotations, finalizers and well-known names. All of them are stored, so none may change.

/// The field manager of every write, on the hub and in members.
pub const FIELD_MANAGER: &str = "eskadra";
/// A Job whose `spec.managedBy` is this is left alone by a host's Job controller. Its copies go without.
pub const JOB_MANAGER: &str = "eskadra.dev/hub";
/// The `schedulerName` that Eskadra's own scheduler answers to.
pub const DEFAULT_SCHEDULER: &str = "default-scheduler";

/// Holds the hub's ID and its leader Lease.
pub const SYSTEM_NAMESPACE: &str = "karmada-system";
/// Holds members' credentials, accounts and heartbeat Leases on the hub, and the hub's identity in a member.
pub const CLUSTER_NAMESPACE: &str = "karmada-cluster";
/// The ConfigMap in [`SYSTEM_NAMESPACE`] whose `id` entry names this hub, and also the leader Lease.
pub const HUB_RECORD: &str = "eskadra-hub";
/// Where a workload has [`annotation::CONFIGURATION_HASH`].
pub const CONFIGURATION_HASH_PATH: [&str; 5] =
    ["spec", "template", "metadata", "annotations", annotation::CONFIGURATION_HASH];

pub mod label {
    pub const POLICY_ID: &str = "propagationpolicy.karmada.io/permanent-id";
    pub const CLUSTER_POLICY_ID: &str = "clusterpropagationpolicy.karmada.io/permanent-id";
    pub const BINDING_ID: &str = "resourcebinding.karmada.io/permanent-id";
    pub const CLUSTER_BINDING_ID: &str = "clusterresourcebinding.karmada.io/permanent-id";
    pub const WORK_ID: &str = "work.karmada.io/permanent-id";
    pub const MANAGED: &str = "karmada.io/managed";
    pub const SYSTEM: &str = "karmada.io/system";
    pub const SKIP_NAMESPACE: &str = "namespace.karmada.io/skip-auto-propagation";
    pub const CLAIMED_BY: &str = "resourcetemplate.karmada.io/claimed-by";
    pub const DELETION_PROTECTED: &str = "resourcetemplate.karmada.io/deletion-protected";

    pub const RETAIN_REPLICAS: &str = "resourcetemplate.karmada.io/retain-replicas";
    /// On a dependency's binding, followed by a hash of the name of a binding that needs it.
    pub const DEPENDED_BY: &str = "resourcebinding.karmada.io/depended-by-";

    /// On a namespace of a hub in host mode: `true` makes its objects templates.
    pub const FEDERATED: &str = "eskadra.dev/federated";

    /// On a Secret in the system namespace: it holds a part of a rollout's revision.
    pub const REVISION_PART: &str = "eskadra.dev/revision-part";

    /// On the Work of a static assignment: its FederatedResourceQuota.
    pub const QUOTA_NAMESPACE: &str = "federatedresourcequota.karmada.io/namespace";
    pub const QUOTA_NAME: &str = "federatedresourcequota.karmada.io/name";
    /// On a Cluster API cluster: `true` has it join the fleet.
    pub const JOIN: &str = "eskadra.dev/join";

    /// What a copy loses when it is released.
    pub const ON_COPIES: [&str; 6] = [POLICY_ID, CLUSTER_POLICY_ID, BINDING_ID, CLUSTER_BINDING_ID, WORK_ID, MANAGED];

    pub fn policy_id(namespaced: bool) -> &'static str {
        if namespaced { POLICY_ID } else { CLUSTER_POLICY_ID }
    }

    pub fn binding_id(namespaced: bool) -> &'static str {
        if namespaced { BINDING_ID } else { CLUSTER_BINDING_ID }
    }
}

pub mod annotation {
    pub const POLICY_NAMESPACE: &str = "propagationpolicy.karmada.io/namespace";
    pub const POLICY_NAME: &str = "propagationpolicy.karmada.io/name";
    pub const CLUSTER_POLICY_NAME: &str = "clusterpropagationpolicy.karmada.io/name";
    pub const BINDING_NAMESPACE: &str = "resourcebinding.karmada.io/namespace";
    pub const BINDING_NAME: &str = "resourcebinding.karmada.io/name";
    pub const CLUSTER_BINDING_NAME: &str = "clusterresourcebinding.karmada.io/name";
    pub const WORK_NAMESPACE: &str = "work.karmada.io/namespace";
    pub const WORK_NAME: &str = "work.karmada.io/name";
    pub const TEMPLATE_UID: &str = "resourcetemplate.karmada.io/uid";
    pub const TEMPLATE_GENERATION: &str = "resourcetemplate.karmada.io/generation";
    pub const CONFLICT_RESOLUTION: &str = "work.karmada.io/conflict-resolution";
    pub const APPLIED_PLACEMENT: &str = "policy.karmada.io/applied-placement";
    pub const APPLIED_OVERRIDES: &str = "policy.karmada.io/applied-overrides";
    pub const APPLIED_CLUSTER_OVERRIDES: &str = "policy.karmada.io/applied-cluster-overrides";
    /// On a binding, what its template names. On a Work, what its manifest and any older pods of its copy name.
    pub const DEPENDENCIES: &str = "resourcebinding.karmada.io/dependencies";

    /// On a template: `Sum` or `PerCluster` says how the counters of a Duplicated workload are merged.
    pub const REPLICA_STATUS: &str = "eskadra.dev/replica-status";
    /// On a template that a Lazy policy has claimed, until it is next edited: a keyed hash of its content.
    pub const DEFERRED: &str = "eskadra.dev/deferred";
    /// On a binding of a Lazy policy: the same, as of the last edit of the template.
    pub const ACTIVATED: &str = "eskadra.dev/activated";
    /// On a Work: the dependencies that its last write added, as far as the hub has them. They go to the member first.
    pub const AFTER: &str = "eskadra.dev/after";
    /// On a dependency's binding: a workload that was left running, unmanaged, may still use it.
    pub const IN_USE: &str = "eskadra.dev/in-use";
    /// On a Work whose binding is gone: `true` has it stay for old pods that may still use its copy, and `Binding` for
    /// as long as its template does.
    pub const OUTLIVES: &str = "eskadra.dev/outlives";
    /// On an unclaimed binding: no workload needs it any more, and copies that were there for one have yet to go.
    pub const WAS_NEEDED: &str = "eskadra.dev/was-needed";
    /// On a Work that was made for a Job that had ended already, so that it is not started.
    pub const FINISHED: &str = "eskadra.dev/finished";
    /// On a copy of a ServiceAccount: the `imagePullSecrets` that came from the hub.
    pub const PULL_SECRETS: &str = "eskadra.dev/pull-secrets";
    /// On a policy or template: `Directly` shrinks a move's source without waiting for its destination.
    pub const MOVE: &str = "eskadra.dev/move";
    /// On a policy or template: how long pods may stay unschedulable before they go to another cluster, such as `90s`.
    pub const UNSCHEDULABLE_AFTER: &str = "eskadra.dev/unschedulable-after";
    /// On a policy: `true` has a workload's Services, budgets, autoscalers and Ingresses go where it does.
    pub const KEEP_TOGETHER: &str = "eskadra.dev/keep-together";
    /// On the Work of a workload that is kept together: the labels of its pods, and of older ones that may still run.
    pub const PODS: &str = "eskadra.dev/pods";
    /// On a companion's binding: the ID of the policy whose placement it has given up, to follow that policy's workloads.
    pub const FOLLOWS: &str = "eskadra.dev/follows";
    /// On the Work of a HorizontalPodAutoscaler: its target, as `group/Kind/namespace/name`.
    pub const SCALES: &str = "eskadra.dev/scales";
    /// On a copy, and on its binding: the name of the propagated HorizontalPodAutoscaler that owns its replicas.
    pub const AUTOSCALER: &str = "eskadra.dev/autoscaler";
    /// On a claim, a volume or a StatefulSet: `Delete` lets its data go from a cluster that it leaves.
    pub const LEFT_BEHIND: &str = "eskadra.dev/left-behind";
    /// On a ClusterPropagationPolicy: skipped namespaces, separated by commas, whose objects it may claim all the same.
    pub const INCLUDE_NAMESPACES: &str = "eskadra.dev/include-namespaces";
    /// On a policy or template with `failover.cluster`: how long a member may be not Ready before it is left.
    pub const FAILOVER_AFTER: &str = "eskadra.dev/failover-after";
    /// On the same: how long `Directly` waits for the old copy's removal to be confirmed, or `never` to give up.
    pub const FENCE_TIMEOUT: &str = "eskadra.dev/fence-timeout";
    /// On a binding: see [`History`](crate::eviction::History).
    pub const EVICTIONS: &str = "eskadra.dev/evictions";
    /// On a Cluster, until it is Ready again: see [`Confirmation`](crate::eviction::Confirmation).
    pub const CONFIRMED: &str = "eskadra.dev/confirmed";
    /// On a Cluster: the taints that ClusterTaintPolicies have added, as `key:effect`, separated by commas.
    pub const POLICY_TAINTS: &str = "eskadra.dev/policy-taints";
    /// On a Cluster: what an autoscaler may still add to it, such as `cpu=64,memory=256Gi`.
    pub const HEADROOM: &str = "eskadra.dev/headroom";
    /// On a binding: the hub's other versions of the template's kind, separated by commas. A member may be sent any.
    pub const OTHER_VERSIONS: &str = "eskadra.dev/other-versions";
    /// On a binding: the versions of that kind which the hub once served. Selectors that name one go on matching.
    pub const RETIRED_VERSIONS: &str = "eskadra.dev/retired-versions";
    /// On a binding: see [`LastDecision`](crate::binding::LastDecision).
    pub const DECISION: &str = "eskadra.dev/decision";
    /// On a binding: see [`RolloutState`](crate::rollout::RolloutState).
    pub const ROLLOUT: &str = "eskadra.dev/rollout";
    /// On a Work that a rollout has a say in: the digest of the template and overrides that it was rendered from.
    pub const PART: &str = "eskadra.dev/part";
    /// On a staged workload's Work: a digest of each ConfigMap and Secret, as its pods were last started with it.
    pub const CONFIGURATION: &str = "eskadra.dev/configuration";
    /// On the pod template of a staged workload's copy, once its configuration has changed: a hash of that.
    pub const CONFIGURATION_HASH: &str = "eskadra.dev/configuration-hash";
    /// On a Cluster: when staged changes may begin there, as a list of [`Window`](crate::rollout::Window)s.
    pub const WINDOWS: &str = "eskadra.dev/windows";
    /// On a policy, a template or a Work: `Report` leaves a member's edits of a copy in place.
    pub const DRIFT: &str = "eskadra.dev/drift";
    /// On a Work: each new value has those edits undone once.
    pub const SYNC: &str = "eskadra.dev/sync";
    /// On a copy: the ID of the hub that owns it.
    pub const HUB_ID: &str = "eskadra.dev/hub-id";
    /// On a member's namespace: Eskadra created it, and so may remove it.
    pub const CREATED: &str = "eskadra.dev/created";
    /// On a Work that the hub rendered: its template, as `group/Kind/namespace/name`.
    pub const TEMPLATE: &str = "eskadra.dev/template";
    /// On a Work and its copy: the cluster's share of replicas, before overrides.
    pub const REPLICAS: &str = "eskadra.dev/replicas";
    /// On a Work and its copy: see [`Stamp`](crate::stamp::Stamp).
    pub const WRITTEN: &str = "eskadra.dev/written";
    /// On the hub's record: nothing is decided or delivered until `eskadra recover finish`.
    pub const RECOVERING: &str = "eskadra.dev/recovering";
    /// On a binding, until the scheduler has started from it: where a recovery found the copies, like `spec.clusters`.
    pub const FOUND_IN: &str = "eskadra.dev/found-in";
    /// On a Work: it gains replicas in a move whose sources are still waiting for it.
    pub const RECEIVING: &str = "eskadra.dev/receiving";
    /// On a Work: fields that only the hub's defaulting set, which a member that does not know them may go without.
    pub const DEFAULTED: &str = "eskadra.dev/defaulted-fields";
    /// On a Work: the hub decided that the copy goes, and [how](crate::work::Removal).
    /// Without it, deleting a rendered Work leaves the copy alone.
    pub const REMOVE: &str = "eskadra.dev/remove";
    /// On a Work that is being deleted: the hub knows of the workloads that its agent spares the copy for, and it goes.
    pub const NOT_NEEDED: &str = "eskadra.dev/not-needed";
    /// On a Cluster: what its deletion does in the member. See [`Leaving`](crate::membership::Leaving).
    pub const UNJOIN: &str = "eskadra.dev/unjoin";
    /// On a Cluster: the Cluster API cluster that it has joined for, as `namespace/name/UID`.
    pub const CLUSTER_API: &str = "eskadra.dev/cluster-api";
    /// On a Secret that `eskadra certs` made: a hash of what it was asked for.
    pub const ISSUED: &str = "eskadra.dev/issued";
    /// On the Service of a dedicated hub: the address that clients outside the host use.
    pub const HUB_URL: &str = "eskadra.dev/url";
    /// On the same: the Secret with the user's own certificate for that address.
    pub const SERVING_SECRET: &str = "eskadra.dev/serving-secret";

    /// What a copy loses when it is released.
    pub const ON_COPIES: [&str; 17] = [
        REPLICAS,
        WRITTEN,
        AUTOSCALER,
        PULL_SECRETS,
        POLICY_NAMESPACE,
        POLICY_NAME,
        CLUSTER_POLICY_NAME,
        BINDING_NAMESPACE,
        BINDING_NAME,
        CLUSTER_BINDING_NAME,
        WORK_NAMESPACE,
        WORK_NAME,
        TEMPLATE_UID,
        TEMPLATE_GENERATION,
        CONFLICT_RESOLUTION,
        HUB_ID,
        CREATED,
    ];
}

pub mod finalizer {
    pub const WORK: &str = "karmada.io/execution-controller";
    pub const CLUSTER: &str = "karmada.io/cluster-controller";

    pub fn binding(namespaced: bool) -> &'static str {
        if namespaced { "karmada.io/binding-controller" } else { "karmada.io/cluster-resource-binding-controller" }
    }
}

pub mod taint {
    pub const NOT_READY: &str = "cluster.karmada.io/not-ready";
    pub const UNREACHABLE: &str = "cluster.karmada.io/unreachable";
    pub const CORDON: &str = "cluster.karmada.io/unschedulable";
    pub const DRAIN: &str = "eskadra.dev/drain";
}
