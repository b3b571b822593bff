//! The ClusterRoles that a hub comes with: for people, and for the dashboard's own identity.

use serde_json::{Value, json};

use crate::kinds::{self, ApiKind};

/// The name in the client certificate of a dedicated hub's dashboard. Kubernetes keeps the prefix from people.
pub const DASHBOARD_USER: &str = "system:eskadra-dashboard";
const DASHBOARD: &str = "eskadra-dashboard";
const ADMIN: &str = "eskadra-admin";

const READ: &[&str] = &["get", "list", "watch"];
const WRITE: &[&str] = &["get", "list", "watch", "create", "update", "patch", "delete"];

/// The kinds of templates that `eskadra-editor` may write: each one's group, kind and plural.
pub(crate) const EDITOR_KINDS: [(&str, &str, &str); 14] = [
    ("", "ConfigMap", "configmaps"),
    ("", "Secret", "secrets"),
    ("", "Service", "services"),
    ("", "ServiceAccount", "serviceaccounts"),
    ("", "PersistentVolumeClaim", "persistentvolumeclaims"),
    ("apps", "Deployment", "deployments"),
    ("apps", "StatefulSet", "statefulsets"),
    ("apps", "DaemonSet", "daemonsets"),
    ("batch", "Job", "jobs"),
    ("batch", "CronJob", "cronjobs"),
    ("autoscaling", "HorizontalPodAutoscaler", "horizontalpodautoscalers"),
    ("policy", "PodDisruptionBudget", "poddisruptionbudgets"),
    ("networking.k8s.io", "Ingress", "ingresses"),
    ("networking.k8s.io", "NetworkPolicy", "networkpolicies"),
];

fn rules<'a>(verbs: &[&str], kinds: impl IntoIterator<Item = &'a ApiKind>) -> Vec<Value> {
    let rule = |kind: &ApiKind| json!({"apiGroups": [kind.group], "resources": [kind.plural], "verbs": verbs});
    kinds.into_iter().map(rule).collect()
}

/// Secrets are left out.
fn on_templates(verbs: &[&str]) -> Vec<Value> {
    let kinds = EDITOR_KINDS.iter().filter(|(_, kind, _)| *kind != kinds::SECRET.kind);
    kinds.map(|(group, _, plural)| json!({"apiGroups": [group], "resources": [plural], "verbs": verbs})).collect()
}

fn object(kind: &'static ApiKind, name: &str, mut rest: Value) -> (&'static ApiKind, Value) {
    (rest["apiVersion"], rest["kind"]) = (json!(kind.api_version()), json!(kind.kind));
    rest["metadata"]["name"] = json!(name);
    (kind, rest)
}

pub fn all() -> Vec<(&'static ApiKind, Value)> {
    let policies = [&kinds::PROPAGATION_POLICY, &kinds::OVERRIDE_POLICY, &kinds::ROLLOUT_POLICY];
    let scalers = [&kinds::AUTOSCALER, &kinds::CRON_SCALER];
    let shown = || {
        policies
            .into_iter()
            .chain([&kinds::BINDING, &kinds::RELEASE])
            .flat_map(|twins| twins.both())
            .chain([&kinds::CLUSTER, &kinds::QUOTA])
            .chain(scalers)
    };
    let rules_of_fleet = [&kinds::CUSTOMIZATION, &kinds::TAINT_POLICY, &kinds::REBALANCER, &kinds::CONFINEMENT_POLICY];
    // It tells whether the hub process lives.
    let mut lease = rules(&["get"], [&kinds::LEASE]);
    lease[0]["resourceNames"] = json!([crate::keys::HUB_RECORD]);
    // Not ClusterOverridePolicies, whose values are not for a team to see.
    let global = [&kinds::PROPAGATION_POLICY.global, &kinds::ROLLOUT_POLICY.global, &kinds::CLUSTER]
        .into_iter()
        .chain(rules_of_fleet);
    let fleet = [rules(READ, global), lease.clone()].concat();
    let read = shown().chain(rules_of_fleet).chain([
        &kinds::EVENT,
        &kinds::NAMESPACE,
        &kinds::REPLICA_SET,
        &kinds::CONTROLLER_REVISION,
    ]);
    let viewer =
        [on_templates(READ), rules(READ, read), rules(&["get", "create"], [&kinds::FLEET_VIEW]), lease.clone()]
            .concat();
    let acts = |verbs: &[&str]| rules(&[&["get", "create"], verbs].concat(), kinds::ROLLOUT_ACTION.both());
    // Not rollout policies or quotas, with which an editor could take a limit away.
    let edited = [&kinds::PROPAGATION_POLICY.namespaced, &kinds::OVERRIDE_POLICY.namespaced, &kinds::SECRET];
    let scale = json!({"apiGroups": ["apps"], "resources": ["deployments/scale", "statefulsets/scale"], "verbs": ["get", "update", "patch"]});
    // Helm 4 and Flux list a workload's pods while they wait for it.
    let operates = [vec![scale], rules(READ, [&kinds::POD])].concat();
    [
        ("eskadra-fleet-reader", fleet),
        ("eskadra-viewer", viewer.clone()),
        (
            "eskadra-editor",
            [
                viewer.clone(),
                on_templates(WRITE),
                rules(WRITE, edited.into_iter().chain(scalers)),
                acts(&["pause"]),
                operates,
            ]
            .concat(),
        ),
        ("eskadra-approver", [viewer, acts(&["approve", "pause", "resume"])].concat()),
        (
            DASHBOARD,
            [
                rules(READ, shown().chain([&kinds::CUSTOMIZATION])),
                rules(&["get"], [&kinds::WORK]),
                acts(&["diff"]),
                lease,
            ]
            .concat(),
        ),
    ]
    .map(|(name, rules)| object(&kinds::ROLE.global, name, json!({"rules": rules})))
    .into()
}

/// For a dedicated hub. On a host, the chart binds a ServiceAccount in the same way.
pub fn dashboard_grant() -> (&'static ApiKind, Value) {
    grant(DASHBOARD, DASHBOARD, DASHBOARD_USER)
}

fn grant(name: &str, role: &str, user: &str) -> (&'static ApiKind, Value) {
    let group = &kinds::ROLE.global.group;
    let role = json!({"apiGroup": group, "kind": "ClusterRole", "name": role});
    let subjects = json!([{"apiGroup": group, "kind": "User", "name": user}]);
    object(&kinds::ROLE_BINDING.global, name, json!({"roleRef": role, "subjects": subjects}))
}

/// The name in the administrator's certificate. A certificate cannot be revoked, so its rights go with its name instead.
pub fn admin_user(generation: u32) -> String {
    format!("{ADMIN}-{generation}")
}

/// Gives that one name every right, and so takes them from the earlier ones.
pub fn admin_grant(generation: u32) -> (&'static ApiKind, Value) {
    grant(ADMIN, "cluster-admin", &admin_user(generation))
}

/// The generation that such a grant is for.
pub fn admin_generation(grant: &Value) -> Option<u32> {
    grant["subjects"][0]["name"].as_str()?.strip_prefix(ADMIN)?.strip_prefix('-')?.parse().ok()
}
