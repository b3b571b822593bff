//! Checks what happens in the members against what users have asked for. It shares no rule with the controllers.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use eskadra_api::kinds;
use serde_json::Value;

use crate::fleet::{Fleet, MEMBERS};
use crate::members::Event;
use crate::objects::{DEPLOYMENT, image_of};

/// The first of [`MEMBERS`] gets a staged change before the others.
pub const STAGING: &str = MEMBERS[0];

/// What has been asked of one Deployment.
#[derive(Default)]
pub struct Intent {
    pub exists: bool,
    pub replicas: i32,
    /// Its images are `app:1`, `app:2` and so on.
    pub version: u32,
    pub is_broken: bool,
    pub clusters: Vec<&'static str>,
    pub is_divided: bool,
    /// For a staged one: the newest version that there was at the last approval.
    pub approved: Option<u32>,
    /// By member, how often something has been done that lets its copy go.
    pub removals_allowed: BTreeMap<&'static str, u32>,
    /// It has been deleted, or may have been evicted, so there can have been a moment with no pod.
    pub may_be_interrupted: bool,
}

impl Intent {
    pub fn image(&self) -> String {
        format!("{}:{}", if self.is_broken { "broken" } else { "app" }, self.version)
    }
}

#[derive(Default)]
pub struct Observer {
    pub intents: BTreeMap<&'static str, Intent>,

    /// By Deployment and member, the newest version that has been there.
    newest: BTreeMap<(String, String), u32>,
}

impl Observer {
    /// Checks all that has happened since the last call.
    pub fn check_events(&mut self, fleet: &Fleet) -> Result<()> {
        let events = std::mem::take(&mut *fleet.members.events.lock());
        events.into_iter().try_for_each(|event| self.check(event))
    }

    fn check(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Applied { member, key, manifest } => {
                let Some(intent) = self.intents.get(key.object.name.as_str()) else { return Ok(()) };
                let image = image_of(&manifest);
                let version: u32 = image.rsplit(':').next().unwrap_or_default().parse()?;
                if let Some(approved) = intent.approved {
                    let has_passed = version <= approved && !image.contains("broken");
                    ensure!(
                        member == STAGING || has_passed,
                        "gate: {member} got {image} of {key}, approved up to {approved}"
                    );
                } else {
                    let newest = self.newest.entry((key.object.name.clone(), member.clone())).or_default();
                    ensure!(version >= *newest, "order: {key} in {member} went back from version {newest} to {image}");
                    *newest = version;
                }
            }
            Event::Removed { member, key, copy, others } => {
                let Some(intent) = self.intents.get_mut(key.object.name.as_str()) else {
                    let user =
                        others.keys().find(|(other, there)| *there == member && other.kind == DEPLOYMENT.group_kind());
                    ensure!(user.is_none(), "dependency: {key} went from under {user:?}");
                    return Ok(());
                };
                let allowed = intent.removals_allowed.get_mut(member.as_str()).filter(|allowed| **allowed > 0);
                *allowed
                    .ok_or_else(|| anyhow::anyhow!("deletion: nothing has asked for {key} to leave {member}"))? -= 1;
                let serves_elsewhere = others.iter().any(|((other, _), copy)| *other == key && copy.ready_pods > 0);
                ensure!(
                    intent.may_be_interrupted || copy.ready_pods == 0 || serves_elsewhere,
                    "make before break: the last ready pods of {key} went from {member}"
                );
            }
        }
        Ok(())
    }

    /// For a fleet at rest, in which nothing is broken or waits for an approval.
    pub fn check_convergence(&self, fleet: &Fleet) -> Result<()> {
        let mut in_use = BTreeSet::new();
        for (name, intent) in &self.intents {
            let copies = fleet.copies(&DEPLOYMENT, name);
            in_use.extend(copies.keys().cloned());
            if !intent.exists {
                ensure!(copies.is_empty() && fleet.binding(name).is_err(), "convergence: something is left of {name}");
                continue;
            }
            let shares = BTreeMap::from_iter(
                copies.iter().map(|(member, copy)| (member.as_str(), copy["spec"]["replicas"].as_i64().unwrap_or(0))),
            );
            let (wanted, total) = (i64::from(intent.replicas), shares.values().sum::<i64>());
            // Replicas that have failed over do not return by themselves.
            let is_placed = if intent.is_divided {
                total == wanted && shares.keys().all(|member| intent.clusters.contains(member))
            } else {
                shares.keys().eq(&intent.clusters) && shares.values().all(|share| *share == wanted)
            };
            ensure!(is_placed, "convergence: {name} has {shares:?}, and should have {wanted} in {:?}", intent.clusters);
            let images = BTreeSet::from_iter(copies.values().map(image_of));
            ensure!(
                images == BTreeSet::from([&*intent.image()]),
                "convergence: {name} runs {images:?}, not {}",
                intent.image()
            );
            let template: Value = fleet.get(&DEPLOYMENT, name)?;
            let status = &template["status"];
            ensure!(
                status["readyReplicas"] == total && status["observedGeneration"] == template["metadata"]["generation"],
                "status: {name} has {total} ready pods at generation {}, and says {status}",
                template["metadata"]["generation"]
            );
        }
        let (settings, wanted) =
            (fleet.copies(&kinds::CONFIG_MAP, "settings"), fleet.get::<Value>(&kinds::CONFIG_MAP, "settings")?);
        ensure!(
            settings.keys().eq(&in_use) && settings.values().all(|copy| copy["data"] == wanted["data"]),
            "convergence: the workloads are in {in_use:?}, and their ConfigMap is {:?}",
            Vec::from_iter(settings.iter().map(|(member, copy)| (member, &copy["data"])))
        );
        Ok(())
    }
}
