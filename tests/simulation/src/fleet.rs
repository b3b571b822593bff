//! A hub with three members, and what a story can do to them and ask of them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use eskadra_api::binding::Binding;
use eskadra_api::cluster::{ApiEnablement, Cluster, READY};
use eskadra_api::reason::ClusterReason;
use eskadra_api::rollout::RolloutReport;
use eskadra_api::{ApiKind, Condition, Conditions, MetaExt, ObjectKey, TemplateKey, kinds};
use eskadra_hub::Settings;
use eskadra_runtime::{Catalog, Task};
use eskadra_state::memory::{Call, Connection, Fault};
use eskadra_state::{Clock, Memory};
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::members::Members;
use crate::objects::{self, DEPLOYMENT, JOB, LIMIT_RANGE, NAMESPACE, image_of, key};
use crate::replica::{Replica, SETTINGS};

pub const MEMBERS: [&str; 3] = ["member1", "member2", "member3"];

/// Every story begins on this Monday, at midnight UTC.
const START: Timestamp = Timestamp::constant(1_798_416_000, 0);
/// Longer than the hub puts any write off that no timer of a policy's is behind.
const QUIET_SECONDS: u64 = 20;

/// Plays a story on a fresh fleet. The `seed` decides how long each call takes, and which of them fail.
pub fn simulate<T>(seed: u64, story: impl AsyncFnOnce(&mut Fleet) -> Result<T>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build()?;
    runtime.block_on(async { story(&mut Fleet::new(seed)?).await })
}

struct Network {
    rng: fastrand::Rng,
    failure_rate: f32,
}

pub struct Fleet {
    pub memory: Arc<Memory>,
    pub(crate) members: Arc<Members>,
    /// What the next leader starts with.
    pub settings: Settings,
    clock: Clock,
    network: Arc<Mutex<Network>>,
    pub(crate) leader: Option<Replica>,
    pub(crate) standby: Option<Replica>,
    _agents: Task,
}

impl Fleet {
    fn new(seed: u64) -> Result<Self> {
        let (clock, mut catalog) = (Clock::starting_at(START), Catalog::default());
        let served = [
            &DEPLOYMENT,
            &JOB,
            &kinds::CONFIG_MAP,
            &kinds::SERVICE,
            &kinds::SERVICE_ACCOUNT,
            &kinds::CLAIM,
            &LIMIT_RANGE,
            &kinds::NAMESPACE,
        ];
        served.into_iter().for_each(|kind| catalog.assume(kind));
        let status = json!({"kubernetesVersion": "v1.34.0", "apiEnablements": ApiEnablement::of(catalog.all())});
        let memory = Memory::new(catalog, move || clock.now());
        let (members, _agents) = Members::start(&memory, clock);
        let network = Arc::new(Mutex::new(Network { rng: fastrand::Rng::with_seed(seed), failure_rate: 0.0 }));
        let mut fleet =
            Self { memory, members, settings: SETTINGS, clock, network, leader: None, standby: None, _agents };
        for name in MEMBERS {
            fleet.apply(objects::with(
                objects::object(&kinds::CLUSTER, name, json!({"syncMode": "Push"})),
                json!({"status": status}),
            ))?;
            fleet.report_ready(name, true)?;
        }
        fleet.restart_hub();
        Ok(fleet)
    }

    pub async fn pass(&self, seconds: u64) {
        tokio::time::sleep(Duration::from_secs(seconds)).await;
    }

    /// Waits until nothing has been written for a while. Fails if that takes an hour.
    pub async fn settle(&self) -> Result<()> {
        for _ in 0..3600 / QUIET_SECONDS {
            let before = self.memory.version();
            self.pass(QUIET_SECONDS).await;
            if self.memory.version() == before {
                return Ok(());
            }
        }
        anyhow::bail!("the writes never stop")
    }

    fn start_replica(&self) -> Replica {
        let network = self.network.clone();
        let call = move || {
            let Network { rng, failure_rate } = &mut *network.lock();
            let fault =
                (rng.f32() < *failure_rate).then(|| if rng.bool() { Fault::RequestLost } else { Fault::ReplyLost });
            Call { latency: Duration::from_millis(rng.u64(1..20)), fault }
        };
        Replica::start(Connection::over(&self.memory, call), self.clock)
    }

    pub fn kill_hub(&mut self) {
        self.leader = None;
    }

    /// Kills the leader, and starts another with empty caches.
    pub fn restart_hub(&mut self) {
        self.leader = Some(self.start_replica().lead(self.settings));
    }

    /// The leader loses its Lease in the middle of whatever it does, and wins it back.
    pub fn interrupt_leader(&mut self) {
        self.leader = self.leader.take().map(|leader| leader.lead(self.settings));
    }

    pub fn start_standby(&mut self) {
        self.standby = Some(self.start_replica());
    }

    /// Kills the leader, and has the standby lead.
    pub fn hand_over(&mut self) -> Result<()> {
        self.leader = Some(self.standby.take().context("there is no standby")?.lead(self.settings));
        Ok(())
    }

    /// The leader's watches of a kind hang, and it does not notice.
    pub fn stall_leader(&self, kind: &ApiKind) {
        self.leader.iter().for_each(|leader| leader.connection.stall(&kind.group_kind()));
    }

    /// The same for the standby.
    pub fn stall_standby(&self, kind: &ApiKind) {
        self.standby.iter().for_each(|standby| standby.connection.stall(&kind.group_kind()));
    }

    /// This share of the hub's calls is lost from now on, on the way there or back.
    pub fn fail_calls(&self, rate: f32) {
        self.network.lock().failure_rate = rate;
    }

    /// A member dies or comes back, and the hub is told at once.
    pub fn set_down(&self, member: &str, is_down: bool) -> Result<()> {
        self.members.set_down(member, is_down);
        self.report_ready(member, !is_down)
    }

    fn report_ready(&self, member: &str, is_ready: bool) -> Result<()> {
        let mut cluster: Cluster = self.get(&kinds::CLUSTER, member)?;
        let reason = if is_ready { ClusterReason::ClusterReady } else { ClusterReason::ClusterNotReachable };
        cluster.status.conditions.set(Condition::new(READY, is_ready, reason, ""), &self.clock.now());
        Ok(self.memory.put(json!(cluster)).map(drop)?)
    }

    /// Creates an object, with a UID of its own, or merges it into the one of that name.
    pub fn apply(&self, mut object: Value) -> Result<()> {
        let key = TemplateKey::of(&object);
        if self.memory.get(&key).is_some() {
            self.memory.edit(&key, |stored| json_patch::merge(stored, &object))?;
        } else {
            object["metadata"]["uid"] = json!(format!("uid-{}", self.memory.version()));
            self.memory.put(object)?;
        }
        Ok(())
    }

    pub fn patch(&self, kind: &ApiKind, name: &str, merge_patch: Value) -> Result<()> {
        Ok(self.memory.edit(&key(kind, name), |stored| json_patch::merge(stored, &merge_patch)).map(drop)?)
    }

    pub fn delete(&self, kind: &ApiKind, name: &str) -> Result<()> {
        Ok(self.memory.delete(&key(kind, name), None, None).map(drop)?)
    }

    pub fn get<T: DeserializeOwned>(&self, kind: &ApiKind, name: &str) -> Result<T> {
        Ok(self
            .memory
            .get(&key(kind, name))
            .with_context(|| format!("the hub has no {} {name}", kind.kind))?
            .parse()?)
    }

    pub fn binding(&self, deployment: &str) -> Result<Binding> {
        self.get(&kinds::BINDING.namespaced, &format!("{deployment}-deployment"))
    }

    pub fn works(&self) -> Vec<ObjectKey> {
        self.memory.list(&kinds::WORK.group_kind()).iter().map(|work| work.identity.key()).collect()
    }

    pub fn rollout(&self, deployment: &str) -> Result<RolloutReport> {
        self.binding(deployment)?.status.rollout.context("it has no rollout")
    }

    /// Puts an action on the newest revision to the hub, such as `{"action": "Approve", "stage": "production"}`.
    pub fn steer(&self, deployment: &str, action: Value) -> Result<()> {
        let resource = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": deployment});
        let spec = objects::with(
            action,
            json!({"resource": resource, "revision": self.rollout(deployment)?.revision, "by": "test"}),
        );
        self.apply(objects::object(
            &kinds::ROLLOUT_ACTION.namespaced,
            &format!("action-{}", self.memory.version()),
            spec,
        ))
    }

    /// The manifest of an object's copy in each member that has one.
    pub fn copies(&self, kind: &ApiKind, name: &str) -> BTreeMap<String, Value> {
        let (copies, wanted) = (self.members.copies.lock(), key(kind, name));
        let its = copies.iter().filter(|((key, _), _)| *key == wanted);
        its.map(|((_, member), copy)| (member.clone(), copy.manifest.clone())).collect()
    }

    /// Checks the replicas of a Deployment in each of [`MEMBERS`]. 0 is no copy.
    pub fn expect_shares(&self, deployment: &str, expected: [i64; 3]) -> Result<()> {
        let copies = self.copies(&DEPLOYMENT, deployment);
        let found = MEMBERS.map(|member| copies.get(member).map(|copy| copy["spec"]["replicas"].as_i64().unwrap_or(0)));
        let now = self.clock.now().0;
        ensure!(
            found == expected.map(|count| (count > 0).then_some(count)),
            "at {now}, {NAMESPACE}/{deployment} has {found:?}, not {expected:?}"
        );
        Ok(())
    }

    /// The same for its image. An empty one is no copy.
    pub fn expect_images(&self, deployment: &str, expected: [&str; 3]) -> Result<()> {
        let copies = self.copies(&DEPLOYMENT, deployment);
        let (found, now) = (MEMBERS.map(|member| copies.get(member).map_or("", image_of)), self.clock.now().0);
        ensure!(found == expected, "at {now}, {NAMESPACE}/{deployment} has {found:?}, not {expected:?}");
        Ok(())
    }
}
