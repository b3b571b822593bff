//! Edits, scales, moves, rolls out and deletes workloads, straight at the hub's API server.

use std::time::Duration;

use anyhow::{Context, ensure};
use fastrand::Rng;
use serde_json::{Value, json};

use super::intent::{self, APPROVED, CHECKED, CONFIG_MAPS, DEPLOYMENTS, THEIRS, Workload};
use super::observer::Permits;
use super::{Clock, NAMESPACE, PATIENCE, pause};
use crate::{Fleet, HUB, Kube, eventually, output_of, status_code};

/// Only those that start with `brief` are ever deleted, which leaves the others little excuse for going.
const NAMES: [&str; 8] = ["brief-1", "brief-2", "brief-3", "web-1", "web-2", "web-3", APPROVED, CHECKED];
/// Never fewer than there are members, so a scale takes no copy away.
const REPLICAS: std::ops::Range<u64> = 3..7;

pub(super) struct Users {
    hub: Hub,
    members: Vec<(String, Kube)>,
    workloads: Vec<Workload>,
    /// The number in the newest image or setting.
    version: u32,
    permits: Permits,
}

/// It repeats each write until it is answered, so what was asked for is never in doubt.
struct Hub(Kube);

impl Hub {
    async fn apply(&self, object: &Value) -> anyhow::Result<()> {
        eventually(PATIENCE, async || self.0.apply(object, NAMESPACE).await.map(drop)).await
    }

    async fn store(&self, workload: &Workload) -> anyhow::Result<()> {
        self.apply(&workload.policy()).await?;
        self.apply(&intent::config_map(&workload.name, &workload.setting)).await?;
        self.apply(&workload.deployment()).await
    }

    async fn delete(&self, path: &str) -> anyhow::Result<()> {
        eventually(PATIENCE, async || match self.0.delete(path).await {
            Err(error) if status_code(&error) != Some(404) => Err(error),
            _ => Ok(()),
        })
        .await
    }
}

impl Users {
    pub(super) async fn begin(fleet: &Fleet, permits: Permits) -> anyhow::Result<Self> {
        let (hub, mut members) = (Hub(fleet.kube(HUB).await?), Vec::new());
        hub.apply(&intent::namespace()).await?;
        for member in fleet.members() {
            let kube = fleet.kube(&member).await?;
            let mut theirs = intent::config_map(THEIRS, "local");
            theirs["metadata"]["labels"] = json!({"karmada.io/managed": "true"});
            eventually(PATIENCE, async || kube.apply(&theirs, NAMESPACE).await).await?;
            members.push((member, kube));
        }
        hub.apply(&intent::policy(&intent::config_map(THEIRS, ""), json!({}))).await?;
        hub.apply(&intent::policy(&intent::service(), json!({}))).await?;
        hub.apply(&intent::service()).await?;
        let new = |name: &str| {
            let (image, setting) = ("v:0".to_owned(), "v:0".to_owned());
            Workload {
                name: name.to_owned(),
                image,
                setting,
                replicas: REPLICAS.start,
                members: fleet.members(),
                exists: true,
            }
        };
        let mut users = Self { hub, members, workloads: NAMES.map(new).into(), version: 0, permits };
        for workload in &mut users.workloads {
            workload.replicas = if workload.is_staged() { 1 } else { workload.replicas };
            users.hub.store(workload).await?;
        }
        users.wait_until_served(fleet, PATIENCE).await?;
        for workload in users.workloads.iter().filter(|workload| workload.is_staged()) {
            users.hub.apply(&workload.rollout_policy()).await?;
            let binding = format!(
                "/apis/work.karmada.io/v1alpha2/namespaces/{NAMESPACE}/resourcebindings/{}-deployment",
                workload.name
            );
            eventually(PATIENCE, async || {
                let rollout = users.hub.0.get(&binding).await?["status"]["rollout"].take();
                ensure!(rollout["phase"] == "Complete", "{} is not staged: {rollout}", workload.name);
                Ok(())
            })
            .await?;
        }
        Ok(users)
    }

    pub(super) async fn work(&mut self, fleet: &Fleet, mut rng: Rng, clock: &Clock<'_>) -> anyhow::Result<()> {
        while clock.runs() {
            let step = match rng.u8(..13) {
                12 => self.flip(&mut rng).await?,
                0 => {
                    self.approve(fleet).await;
                    "approve".to_owned()
                }
                1 if rng.bool() => {
                    self.hub.apply(&intent::config_map(THEIRS, "from the hub")).await?;
                    format!("create {THEIRS}")
                }
                1 => {
                    self.hub.delete(&format!("{CONFIG_MAPS}/{THEIRS}")).await?;
                    format!("delete {THEIRS}")
                }
                _ => self.change(fleet, &mut rng).await?,
            };
            clock.note(&step);
            pause(&mut rng, 200..2500).await;
        }
        Ok(())
    }

    /// Sends a workload back and forth between two members, faster than it can move.
    async fn flip(&mut self, rng: &mut Rng) -> anyhow::Result<String> {
        let pair = rng.choose_multiple(self.members.iter().map(|(name, _)| name.clone()), 2);
        let mut movable =
            Vec::from_iter(self.workloads.iter_mut().filter(|workload| workload.exists && !workload.is_staged()));
        let workload = movable.swap_remove(rng.usize(..movable.len()));
        for member in pair.iter().cycle().take(rng.usize(3..7)) {
            workload
                .members
                .iter()
                .filter(|other| *other != member)
                .for_each(|other| self.permits.allow_removal(other, &workload.name));
            workload.members = vec![member.clone()];
            self.hub.apply(&workload.policy()).await?;
            pause(rng, 0..900).await;
        }
        Ok(format!("flip {} between {}", workload.name, pair.join(" and ")))
    }

    /// A removal is permitted before it is asked for.
    async fn change(&mut self, fleet: &Fleet, rng: &mut Rng) -> anyhow::Result<String> {
        let workload = &mut self.workloads[rng.usize(..NAMES.len())];
        let (name, is_staged) = (workload.name.clone(), workload.is_staged());
        self.version += 1;
        let version = format!("v:{}{}", self.version, if is_staged && rng.u8(..3) == 0 { "-broken" } else { "" });
        let step = match rng.u8(..5) {
            _ if !workload.exists => {
                workload.exists = true;
                format!("create {name}")
            }
            0 if name.starts_with("brief") => {
                // A hub whose watch lags may place the next one of its name by an earlier placement first.
                fleet.members().iter().for_each(|member| self.permits.allow_removal(member, &name));
                workload.exists = false;
                self.hub.delete(&format!("{DEPLOYMENTS}/{name}")).await?;
                return Ok(format!("delete {name}"));
            }
            0 | 1 if !is_staged => {
                let count = rng.usize(1..=self.members.len());
                let members = rng.choose_multiple(fleet.members(), count);
                workload
                    .members
                    .iter()
                    .filter(|member| !members.contains(member))
                    .for_each(|member| self.permits.allow_removal(member, &name));
                workload.members = members;
                format!("move {name} to {}", workload.members.join(", "))
            }
            1 | 2 => {
                workload.replicas = rng.u64(if is_staged { 1..3 } else { REPLICAS });
                format!("scale {name} to {}", workload.replicas)
            }
            3 => {
                workload.setting = version;
                format!("set the ConfigMap of {name} to {}", workload.setting)
            }
            _ => {
                workload.image = version;
                format!("set the image of {name} to {}", workload.image)
            }
        };
        self.hub.store(workload).await.map(|()| step)
    }

    /// It fails if there is nothing to approve, and hangs while the hub does.
    async fn approve(&self, fleet: &Fleet) {
        self.permits.approve_up_to(self.version);
        let mut approve =
            fleet.eskadra(&format!("rollout approve deploy/{APPROVED} --stage production -n {NAMESPACE}"));
        let _ = tokio::time::timeout(Duration::from_secs(3), output_of(&mut approve)).await;
    }

    /// Mends what is broken, so that the rollouts can end.
    pub(super) async fn finish(&mut self) -> anyhow::Result<()> {
        self.version += 1;
        for workload in self.workloads.iter_mut().filter(|workload| workload.is_staged()) {
            (workload.image, workload.setting) = (format!("v:{}", self.version), format!("v:{}", self.version));
            self.hub.store(workload).await?;
        }
        Ok(())
    }

    pub(super) async fn wait_until_served(&self, fleet: &Fleet, seconds: u64) -> anyhow::Result<()> {
        eventually(seconds, async || {
            for workload in &self.workloads {
                let served = workload.check(&self.hub.0, &self.members).await;
                if served.is_err() {
                    self.approve(fleet).await;
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
                served.with_context(|| workload.name.clone())?;
            }
            fleet.check_members().await
        })
        .await
    }
}
