//! A model of the members and their agents. Pods take a few seconds to start, and nothing else goes wrong by itself.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use eskadra_api::reason::WorkReason;
use eskadra_api::work::{APPLIED, ManifestStatus, REMOVED, Work};
use eskadra_api::{Condition, Conditions, MetaExt, ObjectKey, TemplateKey, kinds, names};
use eskadra_interpreter::Interpreter;
use eskadra_runtime::{Priority, Queue, Scope, Task};
use eskadra_state::memory::Connection;
use eskadra_state::{Backend, Clock, Memory, Store, StoredWork};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::objects::image_of;

/// From a Work's change to its agent's report.
const REACTION: Duration = Duration::from_millis(200);
const POD_START: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Copy {
    pub manifest: Value,
    generation: i64,
    /// Of whichever version.
    pub ready_pods: i64,
    /// When all the pods of the present version are ready, if they ever are.
    rolled_out_at: Option<Instant>,
}

/// What has happened to a copy.
pub enum Event {
    Applied { member: String, key: TemplateKey, manifest: Value },
    Removed { member: String, key: TemplateKey, copy: Copy, others: Copies },
}

/// By template and member.
pub type Copies = BTreeMap<(TemplateKey, String), Copy>;

pub struct Members {
    clock: Clock,
    works: Arc<Store<StoredWork>>,
    queue: Arc<Queue<ObjectKey>>,
    down: Mutex<BTreeSet<String>>,
    pub copies: Mutex<Copies>,
    pub events: Mutex<Vec<Event>>,
}

impl Copy {
    pub fn replicas(&self) -> i64 {
        self.manifest["spec"]["replicas"].as_i64().unwrap_or(0)
    }

    /// The next version. The pods of the last one serve until it has rolled out.
    fn of(manifest: &Value, old: Option<&Self>) -> Self {
        let mut copy = Self { manifest: manifest.clone(), generation: 1, ready_pods: 0, rolled_out_at: None };
        copy.rolled_out_at = (!image_of(manifest).contains("broken")).then(|| Instant::now() + POD_START);
        if let Some(old) = old {
            copy.generation = old.generation + i64::from(old.manifest["spec"] != manifest["spec"]);
            copy.ready_pods = old.ready_pods.min(copy.replicas());
            if old.manifest["spec"]["template"] == manifest["spec"]["template"] && copy.replicas() <= old.replicas() {
                copy.rolled_out_at = old.rolled_out_at;
            }
        }
        copy
    }

    /// As its member would serve it now.
    fn observe(&mut self) -> Value {
        let mut object = self.manifest.clone();
        if object["kind"] == "Deployment" {
            let is_rolled_out = self.rolled_out_at.is_some_and(|at| at <= Instant::now());
            if is_rolled_out {
                self.ready_pods = self.replicas();
            }
            object["metadata"]["generation"] = json!(self.generation);
            object["status"] = json!({
                "observedGeneration": self.generation,
                "replicas": self.replicas(),
                "updatedReplicas": if is_rolled_out { self.replicas() } else { 0 },
                "readyReplicas": self.ready_pods,
                "availableReplicas": self.ready_pods,
            });
        }
        if object["kind"] == "Job" && self.rolled_out_at.is_some_and(|at| at <= Instant::now()) {
            let end = if image_of(&object).contains("failing") { "Failed" } else { "Complete" };
            object["status"] = json!({"conditions": [{"type": end, "status": "True"}]});
        }
        object
    }
}

impl Members {
    /// They run for as long as the task is held.
    pub fn start(memory: &Arc<Memory>, clock: Clock) -> (Arc<Self>, Task) {
        let works = Store::on(&Backend::Memory(Connection::new(memory)), &kinds::WORK);
        let (down, copies, events) = Default::default();
        let members = Arc::new(Self { clock, works, queue: Queue::new("simulated_agent"), down, copies, events });
        let (agents, queue) = (members.clone(), members.queue.clone());
        let subscription = members.works.subscribe(move |change| {
            if change.alters(|work| work.intent) {
                queue.add_after(change.key.clone(), Priority::Change, REACTION);
            }
        });
        let watch = members.works.follow(Scope::default());
        let task = eskadra_runtime::spawn(async move {
            let _held = (subscription, watch);
            agents.queue.clone().run(1, |key, _| agents.clone().reconcile(key)).await;
        });
        (members, task)
    }

    /// A member that is down keeps what it runs, and its agent does nothing.
    pub fn set_down(&self, member: &str, is_down: bool) {
        if is_down {
            self.down.lock().insert(member.to_owned());
        } else if self.down.lock().remove(member) {
            let works = self.works.list(Some(&names::execution_namespace(member)));
            works.iter().for_each(|work| self.queue.add(work.key.clone(), Priority::Change));
        }
    }

    async fn reconcile(self: Arc<Self>, key: ObjectKey) -> anyhow::Result<()> {
        let Some(entry) = self.works.get(&key) else { return Ok(()) };
        let work = entry.work.parse()?;
        let (Some(member), Some(manifest)) = (work.cluster(), work.manifests().first()) else { return Ok(()) };
        if self.down.lock().contains(member) || (entry.deleting && !work.removal_is_meant()) {
            return Ok(());
        }
        let mut status = work.status.clone();
        let condition = if entry.deleting {
            self.remove(&work, member, manifest)
        } else {
            status.manifest_statuses = vec![self.apply(&work, member, manifest)?];
            Condition::new(APPLIED, true, WorkReason::AppliedSuccessful, "")
        };
        status.conditions.set(condition.at(entry.generation), &self.clock.now());
        if status != work.status {
            self.works.write_status(&entry, &status).await?;
        }
        Ok(())
    }

    /// A suspended Work's copy is only looked at.
    fn apply(&self, work: &Work, member: &str, manifest: &Value) -> anyhow::Result<ManifestStatus> {
        let (place, mut copies) = ((TemplateKey::of(manifest), member.to_owned()), self.copies.lock());
        let kept = copies.get(&place).filter(|_| work.spec.suspend_dispatching == Some(true));
        let manifest = &kept.map_or(manifest, |copy| &copy.manifest).clone();
        let mut copy = Copy::of(manifest, copies.get(&place));
        if copies.get(&place).is_none_or(|old| old.manifest != *manifest) {
            self.events.lock().push(Event::Applied {
                member: member.to_owned(),
                key: place.0.clone(),
                manifest: manifest.clone(),
            });
        }
        if let Some(wait) = copy.rolled_out_at.map(|at| at - Instant::now()).filter(|wait| !wait.is_zero()) {
            self.queue.add_after(work.metadata.key(), Priority::Resync, wait);
        }
        let (object, interpreter) = (copy.observe(), Interpreter::default());
        copies.insert(place, copy);
        let (health, status) = (Some(interpreter.health(&object)?), interpreter.reflect(&object)?.status);
        Ok(ManifestStatus { health, status, ..ManifestStatus::default() })
    }

    fn remove(&self, work: &Work, member: &str, manifest: &Value) -> Condition {
        if work.spares_needed_copy() && !self.works.users_of(&names::execution_namespace(member), manifest).is_empty() {
            self.queue.add_after(work.metadata.key(), Priority::Resync, POD_START);
            return Condition::new(REMOVED, false, WorkReason::StillNeeded, "");
        }
        let (key, mut copies) = (TemplateKey::of(manifest), self.copies.lock());
        if let Some(copy) = copies.remove(&(key.clone(), member.to_owned())) {
            self.events.lock().push(Event::Removed { member: member.to_owned(), key, copy, others: copies.clone() });
        }
        Condition::new(REMOVED, true, WorkReason::Removed, "")
    }
}
