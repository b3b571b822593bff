//! Enrols a pull member: its Cluster, and an identity on the hub with just the rights that an agent needs.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::fleet::HUB;
use crate::{Fleet, pki};

const ACCOUNTS: &str = "karmada-cluster";
const TOKEN_SECONDS: u32 = 365 * 24 * 3600;

impl Fleet {
    /// The hub's kubeconfig as a member's agent has it.
    pub fn agent_kubeconfig(&self, member: &str) -> PathBuf {
        self.state().join(format!("{member}-agent.kubeconfig"))
    }

    pub(crate) async fn start_pull_agent(&self, member: &str) -> anyhow::Result<()> {
        let hub = self.kube(HUB).await?;
        let id = self.kube(member).await?.get("/api/v1/namespaces/kube-system").await?["metadata"]["uid"].take();
        let account = format!("eskadra-agent-{member}");
        for object in enrolment(member, &id, &account) {
            hub.apply(&object, ACCOUNTS).await?;
        }

        let request = json!({"spec": {"expirationSeconds": TOKEN_SECONDS}});
        let token =
            hub.post(&format!("/api/v1/namespaces/{ACCOUNTS}/serviceaccounts/{account}/token"), &request).await?;
        let mut kubeconfig: Value = serde_yaml::from_slice(&std::fs::read(self.kubeconfig(HUB))?)?;
        kubeconfig["users"][0]["user"] = json!({"token": token["status"]["token"]});
        pki::write_private(&self.agent_kubeconfig(member), &serde_yaml::to_string(&kubeconfig)?)?;

        let args =
            [format!("--cluster-name={member}"), format!("--cluster-kubeconfig={}", self.kubeconfig(member).display())];
        self.start_daemon(&format!("eskadra-agent-{member}"), "agent", &self.agent_kubeconfig(member), &args)
    }
}

fn enrolment(member: &str, id: &Value, account: &str) -> Vec<Value> {
    const RBAC: &str = "rbac.authorization.k8s.io";
    let works = format!("karmada-es-{member}");
    let rule = |group: &str, resource: &str, names: &[&str], verbs: &[&str]| json!({"apiGroups": [group], "resources": [resource], "resourceNames": names, "verbs": verbs});
    let grant = |namespace: Option<&str>, rules: &[Value]| {
        let kind = if namespace.is_some() { "Role" } else { "ClusterRole" };
        let (api_version, metadata) = (format!("{RBAC}/v1"), json!({"namespace": namespace, "name": account}));
        [
            json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "rules": rules}),
            json!({
                "apiVersion": api_version, "kind": format!("{kind}Binding"), "metadata": metadata,
                "roleRef": {"apiGroup": RBAC, "kind": kind, "name": account},
                "subjects": [{"kind": "ServiceAccount", "namespace": ACCOUNTS, "name": account}],
            }),
        ]
    };
    let read = ["get", "list", "watch"];
    let objects = [
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": works}}),
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": account}}),
        json!({
            "apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster",
            "metadata": {"name": member}, "spec": {"syncMode": "Pull", "id": id},
        }),
    ];
    let grants = [
        grant(
            None,
            &[
                rule("cluster.karmada.io", "clusters", &[member], &read),
                rule("cluster.karmada.io", "clusters/status", &[member], &["patch"]),
            ],
        ),
        grant(
            Some(&works),
            &[rule("work.karmada.io", "works", &[], &read), rule("work.karmada.io", "works/status", &[], &["patch"])],
        ),
        grant(Some(ACCOUNTS), &[rule("coordination.k8s.io", "leases", &[member], &["create", "patch"])]),
        grant(Some("karmada-system"), &[rule("", "configmaps", &["eskadra-hub"], &["get"])]),
    ];
    objects.into_iter().chain(grants.into_iter().flatten()).collect()
}
