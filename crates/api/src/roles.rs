//! The ClusterRoles that a hub comes with: for people, and for the dashboard's own identity.

use serde_json::{Value, json};

use crate::kinds::{self, ApiKind};

/// The name in the client certificate of a dedicated hub's dashboard. Kubernetes keeps the prefix from people.
pub const DASHBOARD_USER: &str = "system:eskadra-dashboard";
const DASHBOARD: &str = "eskadra-dashboard";

const READ: &[&str] = &["get", "list", "watch"];
const WRITE: &[&str] = &["get", "list", "watch", "create", "update", "patch", "delete"];

/// The usual kinds of templates, by group. Secrets are not among them.
const TEMPLATES: [(&str, &[&str]); 6] = [
    ("", &["configmaps", "services", "serviceaccounts", "persistentvolumeclaims"]),
    ("apps", &["deployments", "statefulsets", "daemonsets"]),
    ("batch", &["jobs", "cronjobs"]),
    ("autoscaling", &["horizontalpodautoscalers"]),
    ("policy", &["poddisruptionbudgets"]),
    ("networking.k8s.io", &["ingresses", "networkpolicies"]),
];

fn rules<'a>(verbs: &[&str], kinds: impl IntoIterator<Item = &'a ApiKind>) -> Vec<Value> {
    let rule = |kind: &ApiKind| json!({"apiGroups": [kind.group], "resources": [kind.plural], "verbs": verbs});
    kinds.into_iter().map(rule).collect()
}

fn on_templates(verbs: &[&str]) -> Vec<Value> {
    TEMPLATES.map(|(group, plurals)| json!({"apiGroups": [group], "resources": plurals, "verbs": verbs})).into()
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
    let rules_of_fleet = [&kinds::CUSTOMIZATION, &kinds::TAINT_POLICY, &kinds::REBALANCER];
    // It tells whether the hub process lives.
    let mut lease = rules(&["get"], [&kinds::LEASE]);
    lease[0]["resourceNames"] = json!([crate::keys::HUB_RECORD]);
    let global = policies.iter().map(|twins| &twins.global).chain([&kinds::CLUSTER]).chain(rules_of_fleet);
    let fleet = [rules(READ, global), lease.clone()].concat();
    let read = shown().chain(rules_of_fleet).chain([
        &kinds::EVENT,
        &kinds::NAMESPACE,
        &kinds::REPLICA_SET,
        &kinds::CONTROLLER_REVISION,
    ]);
    let viewer = [on_templates(READ), rules(READ, read), lease.clone()].concat();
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
    let group = &kinds::ROLE.global.group;
    let role = json!({"apiGroup": group, "kind": "ClusterRole", "name": DASHBOARD});
    let subjects = json!([{"apiGroup": group, "kind": "User", "name": DASHBOARD_USER}]);
    object(&kinds::ROLE_BINDING.global, DASHBOARD, json!({"roleRef": role, "subjects": subjects}))
}
