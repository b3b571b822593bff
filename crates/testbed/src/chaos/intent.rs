//! What the users have asked for, and whether the fleet shows it.

use anyhow::{Context, ensure};
use serde_json::{Value, json};

use super::NAMESPACE;
use crate::Kube;

/// A staged workload whose production needs an approval.
pub(super) const APPROVED: &str = "approved";
/// One whose production waits for health alone.
pub(super) const CHECKED: &str = "checked";
/// A ConfigMap of each member's own, and at times a template on the hub.
pub(super) const THEIRS: &str = "theirs";
pub(super) const STAGING: &str = "member1";

pub(super) const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/chaos/deployments";
pub(super) const CONFIG_MAPS: &str = "/api/v1/namespaces/chaos/configmaps";
pub(super) const SERVICES: &str = "/api/v1/namespaces/chaos/services";
/// It is in every member throughout.
pub(super) const SERVICE: &str = "front";
pub(super) const IMAGE: &str = "/spec/template/spec/containers/0/image";
pub(super) const SETTING: &str = "/data/version";

/// A Deployment, its ConfigMap and its policy, all of one name.
pub(super) struct Workload {
    pub name: String,
    /// Each is `v:` and a number, and then `-broken` if its pods are never to be Ready.
    pub image: String,
    pub setting: String,
    pub replicas: u64,
    pub members: Vec<String>,
    pub exists: bool,
}

impl Workload {
    pub(super) fn is_staged(&self) -> bool {
        [APPROVED, CHECKED].contains(&self.name.as_str())
    }

    pub(super) fn deployment(&self) -> Value {
        let (name, labels) = (&self.name, json!({"app": self.name}));
        let container = json!({"name": "app", "image": self.image, "env": variables(), "envFrom": [{"configMapRef": {"name": name}}]});
        let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
        let spec = json!({"replicas": self.replicas, "selector": {"matchLabels": labels}, "template": pod});
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})
    }

    /// A staged workload is duplicated, and any other divided evenly.
    pub(super) fn policy(&self) -> Value {
        let clusters = json!({"clusterNames": self.members});
        let mut placement = json!({"clusterAffinity": clusters});
        if !self.is_staged() {
            placement["replicaScheduling"] =
                json!({"weightPreference": {"staticWeightList": [{"targetCluster": clusters, "weight": 1}]}});
        }
        policy(&self.deployment(), placement)
    }

    pub(super) fn rollout_policy(&self) -> Value {
        let mut stages = json!([{"name": "staging", "clusters": {"clusterNames": [STAGING]}}, {"name": "production"}]);
        if self.name == APPROVED {
            stages[1]["approval"] = json!("Manual");
        }
        let spec = json!({"resourceSelectors": [selector(&self.deployment())], "stages": stages});
        json!({"apiVersion": "eskadra.dev/v1alpha1", "kind": "RolloutPolicy", "metadata": {"name": self.name}, "spec": spec})
    }

    /// A member that was down at the time may have been passed over, so any split among the named members is right.
    pub(super) async fn check(&self, hub: &Kube, members: &[(String, Kube)]) -> anyhow::Result<()> {
        let (deployment, config_map) = (format!("{DEPLOYMENTS}/{}", self.name), format!("{CONFIG_MAPS}/{}", self.name));
        let mut ready = 0;
        for (member, kube) in members {
            let (copy, settings) = (kube.find(&deployment).await?, kube.find(&config_map).await?);
            let Some(copy) = copy else {
                ensure!(settings.is_none(), "its ConfigMap is left over in {member}");
                continue;
            };
            ensure!(self.exists && self.members.contains(member), "it is left over in {member}");
            let settings = settings.with_context(|| format!("it lacks its ConfigMap in {member}"))?;
            let found = [copy.pointer(IMAGE), settings.pointer(SETTING)].map(|value| value.and_then(Value::as_str));
            ensure!(
                found == [Some(&*self.image), Some(&*self.setting)],
                "{member} has {found:?}, not {} and {}",
                self.image,
                self.setting
            );
            let env = &copy["spec"]["template"]["spec"]["containers"][0]["env"];
            ensure!(*env == variables(), "{member} has the variables {env}");
            let share = copy["spec"]["replicas"].as_u64().context("no replicas")?;
            ensure!(is_rolled_out(&copy, share), "it is not ready in {member}: {}", copy["status"]);
            ready += share;
        }
        if self.exists {
            let wanted = self.replicas * if self.is_staged() { members.len() as u64 } else { 1 };
            ensure!(ready == wanted, "it has {ready} replicas, not {wanted}");
            let template = hub.get(&deployment).await?;
            ensure!(is_rolled_out(&template, wanted), "its status on the hub is {}", template["status"]);
        }
        Ok(())
    }
}

fn variables() -> Value {
    json!([{"name": "MODE", "value": "live"}])
}

pub(super) fn service() -> Value {
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": SERVICE}, "spec": {"ports": [{"name": "http", "port": 80}]}})
}

fn is_rolled_out(deployment: &Value, replicas: u64) -> bool {
    let status = &deployment["status"];
    status["observedGeneration"] == deployment["metadata"]["generation"]
        && ["replicas", "updatedReplicas", "readyReplicas"]
            .iter()
            .all(|count| status[count].as_u64().unwrap_or(0) == replicas)
}

pub(super) fn namespace() -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}})
}

pub(super) fn config_map(name: &str, setting: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"version": setting}})
}

pub(super) fn policy(template: &Value, placement: Value) -> Value {
    let spec = json!({"resourceSelectors": [selector(template)], "propagateDeps": true, "placement": placement});
    json!({"apiVersion": "policy.karmada.io/v1alpha1", "kind": "PropagationPolicy", "metadata": template["metadata"], "spec": spec})
}

fn selector(template: &Value) -> Value {
    json!({"apiVersion": template["apiVersion"], "kind": template["kind"], "name": template["metadata"]["name"]})
}
