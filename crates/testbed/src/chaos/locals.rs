//! What people and controllers in the members do to the copies: hold them with finalizers, and edit them.

use anyhow::ensure;
use fastrand::Rng;
use serde_json::{Value, json};

use super::intent::{self, DEPLOYMENTS, SERVICE, SERVICES};
use super::{Clock, PATIENCE, pause, pick};
use crate::{Fleet, Kube, eventually};

/// Those that move. A staged one is left alone, as an edit of it would look like a skipped gate.
const WORKLOADS: [&str; 6] = ["brief-1", "brief-2", "brief-3", "web-1", "web-2", "web-3"];

pub(super) struct Locals {
    members: Vec<(String, Kube)>,
}

fn own_port() -> Value {
    json!({"name": "metrics", "port": 9090})
}

/// A copy that is not there has nothing to edit.
async fn edit(kube: &Kube, path: &str, change: impl Fn(&mut Value)) -> anyhow::Result<()> {
    eventually(PATIENCE, async || {
        let Some(mut copy) = kube.find(path).await? else { return Ok(()) };
        change(&mut copy);
        kube.put(path, &copy).await.map(drop)
    })
    .await
}

impl Locals {
    /// Each member gives the Service a port of its own, which no repair may take away.
    pub(super) async fn begin(fleet: &Fleet) -> anyhow::Result<Self> {
        let (path, mut members) = (format!("{SERVICES}/{SERVICE}"), Vec::new());
        for member in fleet.members() {
            let kube = fleet.kube(&member).await?;
            let ports = json!({"spec": {"ports": [intent::service()["spec"]["ports"][0], own_port()]}});
            eventually(PATIENCE, async || kube.merge(&path, &ports).await).await?;
            members.push((member, kube));
        }
        Ok(Self { members })
    }

    pub(super) async fn work(&self, mut rng: Rng, clock: &Clock<'_>) -> anyhow::Result<()> {
        let mut held = Vec::new();
        while clock.runs() {
            let ((member, kube), name) = (pick(&mut rng, &self.members), pick(&mut rng, &WORKLOADS));
            let path = format!("{DEPLOYMENTS}/{name}");
            match rng.u8(..5) {
                0 | 1 => {
                    edit(kube, &path, |copy| hold(copy, true)).await?;
                    clock.note(&format!("put a finalizer on {name} in {member}"));
                    held.push((kube, path));
                }
                2 if !held.is_empty() => {
                    let (kube, path) = held.remove(0);
                    edit(kube, &path, |copy| hold(copy, false)).await?;
                    clock.note("lift the oldest finalizer");
                }
                2 | 3 => {
                    let swapped = json!([{"name": "MODE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]);
                    edit(kube, &path, |copy| {
                        copy["spec"]["template"]["spec"]["containers"][0]["env"] = swapped.clone()
                    })
                    .await?;
                    clock.note(&format!("swap a variable of {name} in {member}"));
                }
                _ => {
                    let number = rng.u16(8000..9000);
                    let renumber = |copy: &mut Value| {
                        let ports = copy["spec"]["ports"].as_array_mut().into_iter().flatten();
                        ports.filter(|port| port["name"] == "http").for_each(|port| port["port"] = json!(number));
                    };
                    edit(kube, &format!("{SERVICES}/{SERVICE}"), renumber).await?;
                    clock.note(&format!("renumber a port in {member}"));
                }
            }
            pause(&mut rng, 1000..6000).await;
        }
        for (kube, path) in held {
            edit(kube, &path, |copy| hold(copy, false)).await?;
        }
        Ok(())
    }

    pub(super) async fn check(&self) -> anyhow::Result<()> {
        for (member, kube) in &self.members {
            let ports = kube.get(&format!("{SERVICES}/{SERVICE}")).await?["spec"]["ports"].take();
            let mut numbers =
                Vec::from_iter(ports.as_array().into_iter().flatten().filter_map(|port| port["port"].as_u64()));
            numbers.sort_unstable();
            ensure!(numbers == [80, 9090], "the Service in {member} has the ports {numbers:?}");
        }
        Ok(())
    }
}

/// No finalizer can be added to what is being deleted.
fn hold(copy: &mut Value, is_held: bool) {
    const FINALIZER: &str = "example.com/slow";
    let metadata = &mut copy["metadata"];
    if !is_held || metadata["deletionTimestamp"].is_null() {
        let others = metadata["finalizers"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|finalizer| *finalizer != FINALIZER)
            .cloned();
        metadata["finalizers"] = others.chain(is_held.then(|| json!(FINALIZER))).collect();
    }
}
