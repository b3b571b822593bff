//! A divided custom resource whose CRD gains, switches and retires versions, on the hub and in each member apart.

use anyhow::{Context, ensure};
use fastrand::Rng;
use serde_json::{Value, json};

use super::{Clock, NAMESPACE, PATIENCE, pause, pick};
use crate::{Fleet, HUB, Kube, eventually};

pub(super) const GROUP: &str = "chaos.example.com";
pub(super) const KIND: &str = "Widget";
/// Every member serves this one for the observer. The hub never does, so no copy is sent at it.
pub(super) const OBSERVED_VERSION: &str = "v1alpha1";
/// What each member is to have, at all times.
pub(super) const SHARE: u64 = 2;
const VERSIONS: [&str; 2] = ["v1", "v2"];
const NAME: &str = "widget";

pub(super) struct Widgets {
    hub: Kube,
    members: Vec<(String, Kube)>,
    /// Those of the hub.
    served: Vec<&'static str>,
    setting: u32,
}

/// The last that is served is also stored.
fn definition(served: &[&str]) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let stored = *served.last().unwrap_or(&VERSIONS[0]);
    let version =
        |name| json!({"name": name, "served": served.contains(&name), "storage": name == stored, "schema": schema});
    let versions = [OBSERVED_VERSION, VERSIONS[0], VERSIONS[1]].map(version);
    let spec = json!({"group": GROUP, "scope": "Namespaced", "names": {"plural": "widgets", "kind": KIND}, "versions": versions});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("widgets.{GROUP}")}, "spec": spec,
    })
}

async fn apply(kube: &Kube, object: &Value) -> anyhow::Result<()> {
    eventually(PATIENCE, async || kube.apply(object, NAMESPACE).await.map(drop)).await
}

async fn serve_in_member(member: &Kube, served: &[&str]) -> anyhow::Result<()> {
    apply(member, &definition(&[&[OBSERVED_VERSION], served].concat())).await
}

impl Widgets {
    /// Its policy and its script name `v1` throughout. The resource is made by [`Self::create`].
    pub(super) async fn define(fleet: &Fleet) -> anyhow::Result<Self> {
        let (hub, served, mut members) = (fleet.kube(HUB).await?, vec![VERSIONS[0]], Vec::new());
        apply(&hub, &definition(&served)).await?;
        for member in fleet.members() {
            let kube = fleet.kube(&member).await?;
            serve_in_member(&kube, &served).await?;
            members.push((member, kube));
        }
        let scripts = json!({
            "replicaResource": {"luaScript": "function GetReplicas(w) return w.spec.replicas end"},
            "replicaRevision": {"luaScript": "function ReviseReplica(w, n) w.spec.replicas = n return w end"},
        });
        let spec = json!({"target": {"apiVersion": format!("{GROUP}/v1"), "kind": KIND}, "customizations": scripts});
        let kind = "ResourceInterpreterCustomization";
        apply(&hub, &json!({"apiVersion": "config.karmada.io/v1alpha1", "kind": kind, "metadata": {"name": NAME}, "spec": spec})).await?;
        Ok(Self { hub, members, served, setting: 0 })
    }

    /// Waits until every member is known to serve it, as a share that is given later would rightly change the others.
    pub(super) async fn create(&self) -> anyhow::Result<()> {
        eventually(PATIENCE, async || {
            let clusters = self.hub.list(crate::CLUSTERS).await?;
            ensure!(
                clusters.iter().all(|cluster| cluster["status"].to_string().contains(&format!("{GROUP}/v1\""))),
                "not served yet"
            );
            Ok(())
        })
        .await?;
        let weights = json!({"staticWeightList": [{"targetCluster": {}, "weight": 1}]});
        apply(
            &self.hub,
            &super::intent::policy(&self.template("v1"), json!({"replicaScheduling": {"weightPreference": weights}})),
        )
        .await?;
        apply(&self.hub, &self.template("v1")).await?;
        eventually(PATIENCE, async || self.check().await).await
    }

    fn template(&self, version: &str) -> Value {
        let spec = json!({"replicas": SHARE * self.members.len() as u64, "setting": self.setting});
        json!({"apiVersion": format!("{GROUP}/{version}"), "kind": KIND, "metadata": {"name": NAME}, "spec": spec})
    }

    async fn edit(&mut self) -> anyhow::Result<()> {
        self.setting += 1;
        apply(&self.hub, &self.template(self.served.last().context("no version is served")?)).await
    }

    pub(super) async fn work(&mut self, mut rng: Rng, clock: &Clock<'_>) -> anyhow::Result<()> {
        while clock.runs() {
            let served = Vec::from_iter(VERSIONS.into_iter().filter(|_| rng.u8(..3) > 0));
            match rng.u8(..3) {
                0 if !self.served.is_empty() => {
                    self.edit().await?;
                    clock.note(&format!("set the {KIND} to {}", self.setting));
                }
                0 | 1 => {
                    apply(&self.hub, &definition(&served)).await?;
                    clock.note(&format!("serve {served:?} in {HUB}"));
                    self.served = served;
                }
                _ => {
                    let (member, kube) = pick(&mut rng, &self.members);
                    serve_in_member(kube, &served).await?;
                    clock.note(&format!("serve {served:?} in {member}"));
                }
            }
            pause(&mut rng, 3000..12_000).await;
        }
        // It ends with a last edit, and with members that serve different versions.
        self.served = VERSIONS.into();
        apply(&self.hub, &definition(&self.served)).await?;
        for ((_, kube), version) in self.members.iter().zip(VERSIONS.iter().cycle()) {
            serve_in_member(kube, &[version]).await?;
        }
        self.edit().await
    }

    pub(super) async fn check(&self) -> anyhow::Result<()> {
        for (member, kube) in &self.members {
            let copy =
                kube.find(&format!("/apis/{GROUP}/{OBSERVED_VERSION}/namespaces/{NAMESPACE}/widgets/{NAME}")).await?;
            let spec = copy.with_context(|| format!("{member} has no {KIND}"))?["spec"].take();
            ensure!(spec == json!({"replicas": SHARE, "setting": self.setting}), "the {KIND} in {member} has {spec}");
        }
        Ok(())
    }
}
