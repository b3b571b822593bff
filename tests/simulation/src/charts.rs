//! A model of Helm and Argo CD: the order of their writes, and what they wait for.

use std::io::Write;
use std::time::Duration;

use anyhow::{Result, bail};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use eskadra_api::{ApiKind, TemplateKey, kinds};
use serde_json::{Value, json};

use crate::fleet::Fleet;
use crate::members::Event;
use crate::objects::{self, DEPLOYMENT, JOB, NAMESPACE, with};

pub const RELEASE: &str = "shop";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tool {
    Helm,
    ArgoCd,
}

/// Each object has the label `version`.
#[derive(Clone, Default)]
pub struct Chart {
    pub version: u32,
    pub pre_hooks: Vec<Value>,
    pub objects: Vec<Value>,
    pub post_hooks: Vec<Value>,
    /// Helm returns to it, and its hooks are for that.
    pub is_rollback: bool,
}

pub fn service(name: &str) -> Value {
    objects::object(&kinds::SERVICE, name, json!({"selector": {"app": name}, "ports": [{"port": 80}]}))
}

/// One with `failing` in its image fails.
pub fn job(name: &str, image: &str) -> Value {
    let pods = json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "job", "image": image}]}});
    objects::object(&JOB, name, json!({"parallelism": 1, "template": pods}))
}

impl Chart {
    /// Two workloads, their ConfigMap, a Service and a migration.
    pub fn shop(version: u32) -> Self {
        let image = format!("app:{version}");
        let workloads = ["web", "worker"].map(|name| objects::deployment(name, 1, &image));
        let objects = [objects::settings(&version.to_string()), service("web")].into_iter().chain(workloads).collect();
        Self { version, pre_hooks: vec![job("migrate", &image)], objects, ..Self::default() }
    }

    /// It sends all that a chart here can have.
    pub fn policy(clusters: &[&str]) -> Value {
        let kinds = [&DEPLOYMENT, &JOB, &kinds::SERVICE, &kinds::CLAIM];
        let selectors = kinds.map(|kind| json!({"apiVersion": kind.api_version(), "kind": kind.kind}));
        with(
            objects::duplicated(RELEASE, clusters),
            json!({"spec": {"resourceSelectors": selectors, "propagateDeps": true}}),
        )
    }

    fn rendered(&self, object: &Value) -> Value {
        with(object.clone(), json!({"metadata": {"labels": {"version": self.version.to_string()}, "generation": null}}))
    }

    fn hooks(&self, tool: Tool, is_pre: bool) -> Vec<Value> {
        let annotations = match tool {
            Tool::Helm => {
                let when = if is_pre { "pre" } else { "post" };
                let events = if self.is_rollback {
                    format!("{when}-rollback")
                } else {
                    format!("{when}-install,{when}-upgrade")
                };
                json!({"helm.sh/hook": events, "helm.sh/hook-delete-policy": "hook-succeeded"})
            }
            Tool::ArgoCd => {
                let phase = if is_pre { "PreSync" } else { "PostSync" };
                json!({"argocd.argoproj.io/hook": phase, "argocd.argoproj.io/hook-delete-policy": "HookSucceeded"})
            }
        };
        let hooks = if is_pre { &self.pre_hooks } else { &self.post_hooks };
        hooks.iter().map(|hook| with(self.rendered(hook), json!({"metadata": {"annotations": annotations}}))).collect()
    }
}

/// One release, and the tool that manages it.
pub struct Installer {
    tool: Tool,
    revision: u32,
    installed: Vec<TemplateKey>,
    /// Between any two writes.
    pub pause: Duration,
    /// Where Helm keeps its records.
    pub storage_namespace: &'static str,
}

impl Installer {
    pub fn new(tool: Tool) -> Self {
        Self {
            tool,
            revision: 0,
            installed: Vec::new(),
            pause: Duration::from_millis(30),
            storage_namespace: NAMESPACE,
        }
    }

    /// Installs or upgrades, as Helm does without `--wait`. Argo CD is left waiting for its post hooks.
    pub async fn upgrade(&mut self, fleet: &Fleet, chart: &Chart) -> Result<()> {
        self.begin(fleet, chart).await?;
        self.write(fleet, chart, usize::MAX).await?;
        match self.tool {
            Tool::Helm => self.finish(fleet, chart).await,
            Tool::ArgoCd => self.start_post_hooks(fleet, chart),
        }
    }

    pub fn start_pre_hooks(&self, fleet: &Fleet, chart: &Chart) -> Result<()> {
        chart.hooks(self.tool, true).into_iter().try_for_each(|hook| self.create(fleet, hook))
    }

    pub fn start_post_hooks(&self, fleet: &Fleet, chart: &Chart) -> Result<()> {
        chart.hooks(self.tool, false).into_iter().try_for_each(|hook| self.create(fleet, hook))
    }

    /// Up to the end of the pre hooks.
    pub async fn begin(&mut self, fleet: &Fleet, chart: &Chart) -> Result<()> {
        self.revision += 1;
        let status = match self.revision {
            1 => "pending-install",
            _ if chart.is_rollback => "pending-rollback",
            _ => "pending-upgrade",
        };
        self.record(fleet, chart, status)?;
        self.run_hooks(fleet, chart.hooks(self.tool, true)).await
    }

    /// Writes the first `count` objects, and prunes if those are all.
    pub async fn write(&mut self, fleet: &Fleet, chart: &Chart, count: usize) -> Result<()> {
        let keys = Vec::from_iter(chart.objects.iter().map(TemplateKey::of));
        for (object, key) in chart.objects.iter().zip(&keys).take(count) {
            tokio::time::sleep(self.pause).await;
            let mut object = self.marked(chart.rendered(object), false);
            if fleet.memory.get(key).is_none() && key.kind == DEPLOYMENT.group_kind() {
                object["metadata"]["generation"] = json!(1);
            }
            fleet.apply(object)?;
        }
        if count >= keys.len() {
            let pruned =
                std::mem::replace(&mut self.installed, keys.clone()).into_iter().filter(|key| !keys.contains(key));
            pruned.into_iter().try_for_each(|key| fleet.memory.delete(&key, None, None).map(drop))?;
        }
        Ok(())
    }

    /// From the post hooks on.
    pub async fn finish(&mut self, fleet: &Fleet, chart: &Chart) -> Result<()> {
        let result = self.run_hooks(fleet, chart.hooks(self.tool, false)).await;
        self.record(fleet, chart, if result.is_ok() { "deployed" } else { "failed" })?;
        (1..self.revision).try_for_each(|earlier| fleet.delete(&kinds::SECRET, &Self::record_name(earlier)))?;
        result
    }

    pub async fn uninstall(&mut self, fleet: &Fleet) -> Result<()> {
        (1..=self.revision).try_for_each(|revision| fleet.delete(&kinds::SECRET, &Self::record_name(revision)))?;
        for key in std::mem::take(&mut self.installed) {
            tokio::time::sleep(self.pause).await;
            fleet.memory.delete(&key, None, None)?;
        }
        self.revision = 0;
        Ok(())
    }

    async fn run_hooks(&self, fleet: &Fleet, hooks: Vec<Value>) -> Result<()> {
        for hook in &hooks {
            let key = TemplateKey::of(hook);
            tokio::time::sleep(self.pause).await;
            self.create(fleet, hook.clone())?;
            if key.kind == JOB.group_kind() {
                wait_for_job(fleet, &key.object.name).await?;
            }
        }
        hooks.iter().try_for_each(|hook| Ok(fleet.memory.delete(&TemplateKey::of(hook), None, None).map(drop)?))
    }

    fn create(&self, fleet: &Fleet, hook: Value) -> Result<()> {
        fleet.memory.delete(&TemplateKey::of(&hook), None, None)?;
        fleet.apply(self.marked(hook, true))
    }

    fn marked(&self, object: Value, is_hook: bool) -> Value {
        let TemplateKey { kind, object: name } = TemplateKey::of(&object);
        let annotations = match self.tool {
            Tool::Helm if is_hook => json!({}),
            Tool::Helm => json!({"meta.helm.sh/release-name": RELEASE, "meta.helm.sh/release-namespace": NAMESPACE}),
            Tool::ArgoCd => {
                json!({"argocd.argoproj.io/tracking-id": format!("{RELEASE}:{}/{}:{name}", kind.group, kind.kind)})
            }
        };
        let managers = (is_hook && self.tool == Tool::Helm).then(|| json!([{"manager": "helm"}]));
        with(object, json!({"metadata": {"annotations": annotations, "managedFields": managers}}))
    }

    fn record_name(revision: u32) -> String {
        format!("sh.helm.release.v1.{RELEASE}.v{revision}")
    }

    fn record(&self, fleet: &Fleet, chart: &Chart, status: &str) -> Result<()> {
        if self.tool != Tool::Helm {
            return Ok(());
        }
        let manifest =
            Vec::from_iter(chart.objects.iter().map(|object| chart.rendered(object).to_string())).join("\n---\n");
        let hooks = [true, false].into_iter().flat_map(|is_pre| chart.hooks(self.tool, is_pre));
        let hooks = Vec::from_iter(hooks.map(|hook| json!({"manifest": hook.to_string()})));
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(json!({"manifest": manifest, "hooks": hooks}).to_string().as_bytes())?;
        let labels = json!({"owner": "helm", "name": RELEASE, "version": self.revision.to_string(), "status": status});
        let metadata =
            json!({"namespace": self.storage_namespace, "name": Self::record_name(self.revision), "labels": labels});
        let data = json!({"release": BASE64_STANDARD.encode(BASE64_STANDARD.encode(encoder.finish()?))});
        fleet.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}))
    }
}

/// For as long as Helm does by default.
async fn wait_for_job(fleet: &Fleet, name: &str) -> Result<()> {
    for _ in 0..3000 {
        match fleet.get::<Value>(&JOB, name)?["status"]["conditions"][1]["type"].as_str() {
            Some("Complete") => return Ok(()),
            Some("Failed") => bail!("the hook {name} has failed"),
            _ => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
    bail!("timed out waiting for the hook {name}")
}

/// A copy has come, changed its version, or gone.
#[derive(Debug)]
pub struct Delivery {
    pub member: String,
    pub key: TemplateKey,
    /// `None` if it has gone.
    pub version: Option<u32>,
}

impl Fleet {
    /// What has happened in the members since the last call.
    pub fn take_deliveries(&self) -> Vec<Delivery> {
        let delivery = |event| match event {
            Event::Applied { member, key, manifest } => Delivery { member, key, version: Some(version_of(&manifest)) },
            Event::Removed { member, key, .. } => Delivery { member, key, version: None },
        };
        std::mem::take(&mut *self.members.events.lock()).into_iter().map(delivery).collect()
    }

    /// The version of an object in each of the members. 0 is no copy.
    pub fn versions(&self, kind: &ApiKind, name: &str) -> [u32; 3] {
        let copies = self.copies(kind, name);
        crate::MEMBERS.map(|member| copies.get(member).map_or(0, version_of))
    }
}

fn version_of(manifest: &Value) -> u32 {
    manifest["metadata"]["labels"]["version"].as_str().and_then(|text| text.parse().ok()).unwrap_or(0)
}
