//! A random series of edits, outages, restarts, stale caches and failed writes. A seed fixes all of it.

use std::time::Duration;

use anyhow::{Result, ensure};
use eskadra_api::rollout::Phase;
use eskadra_api::{ApiKind, kinds};
use fastrand::Rng;
use serde_json::json;

use crate::fleet::{Fleet, MEMBERS, simulate};
use crate::objects::{self, DEPLOYMENT, with};
use crate::observer::{Intent, Observer, STAGING};

const STEPS: usize = 10;
/// In milliseconds: within one reconcile, before an agent reacts, while pods start, and past a failover's wait.
pub(crate) const PAUSES: [u64; 6] = [0, 30, 150, 1000, 5000, 70_000];
/// It is divided, and fails over.
const DIVIDED: &str = "web";
const DUPLICATED: &str = "api";
const STAGED: &str = "checkout";

pub struct Run {
    /// What was done, with the hub's version at the time.
    pub steps: Vec<String>,
    pub result: Result<()>,
}

/// Every third series is about a release, and the others about single workloads.
pub fn run(seed: u64) -> Run {
    let mut steps = Vec::new();
    let result = simulate(seed, async |fleet| {
        if seed.is_multiple_of(3) {
            return crate::random_releases::play(fleet, Rng::with_seed(seed), &mut steps).await;
        }
        Series { fleet, rng: Rng::with_seed(seed), observer: Observer::default(), steps: &mut steps }.play().await
    });
    Run { steps, result }
}

struct Series<'a> {
    fleet: &'a mut Fleet,
    rng: Rng,
    observer: Observer,
    steps: &'a mut Vec<String>,
}

impl Series<'_> {
    async fn play(mut self) -> Result<()> {
        self.set_up().await?;
        for _ in 0..STEPS {
            let step = if self.rng.u8(..5) < 3 { self.edit()? } else { self.disturb()? };
            let pause = self.pick(PAUSES);
            self.steps.push(format!("[{}] {step}, and wait {pause} ms", self.fleet.memory.version()));
            tokio::time::sleep(Duration::from_millis(pause)).await;
            self.observer.check_events(self.fleet)?;
        }
        self.heal().await?;
        self.observer.check_events(self.fleet)?;
        self.observer.check_convergence(self.fleet)?;

        let before = self.fleet.memory.version();
        self.fleet.hand_over()?;
        self.fleet.pass(15).await;
        ensure!(self.fleet.memory.version() == before, "writes: a new leader has written to a fleet at rest");
        Ok(())
    }

    fn pick<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.rng.usize(..N)]
    }

    fn intent(&mut self, name: &'static str) -> &mut Intent {
        self.observer.intents.entry(name).or_default()
    }

    async fn set_up(&mut self) -> Result<()> {
        self.fleet.settings.failover.settings.failover_after = Duration::from_secs(60);
        self.fleet.restart_hub();
        self.fleet.start_standby();
        self.fleet.apply(objects::settings("0"))?;
        let stages = json!([{"name": "staging", "clusters": {"clusterNames": [STAGING]}}, {"name": "production", "approval": "Manual"}]);
        self.fleet.apply(objects::staged(STAGED, stages))?;
        for name in [DIVIDED, DUPLICATED, STAGED] {
            let (is_divided, approved) = (name == DIVIDED, (name == STAGED).then_some(0));
            *self.intent(name) =
                Intent { exists: true, replicas: 6, version: 1, is_divided, approved, ..Intent::default() };
            self.choose_clusters(name)?;
            self.apply_template(name)?;
        }
        self.fleet.pass(6).await;
        self.approve()?;
        self.fleet.pass(5).await;
        self.observer.check_events(self.fleet)
    }

    fn apply_template(&mut self, name: &'static str) -> Result<()> {
        let intent = self.intent(name);
        intent.exists = true;
        let template = objects::deployment(name, intent.replicas, &intent.image());
        self.fleet.apply(template)
    }

    fn choose_clusters(&mut self, name: &'static str) -> Result<()> {
        let chosen = self.rng.u8(1..8) | u8::from(name == STAGED);
        let clusters = Vec::from_iter((0..3).filter(|bit| chosen >> bit & 1 == 1).map(|index| MEMBERS[index]));
        let intent = self.intent(name);
        for dropped in
            std::mem::replace(&mut intent.clusters, clusters.clone()).into_iter().filter(|old| !clusters.contains(old))
        {
            *intent.removals_allowed.entry(dropped).or_default() += 1;
        }
        let policy = match name {
            DIVIDED => with(objects::divided(name, &clusters), json!({"spec": {"failover": {"cluster": {}}}})),
            _ => objects::duplicated(name, &clusters),
        };
        self.fleet.apply(with(policy, json!({"spec": {"propagateDeps": true}})))
    }

    fn approve(&mut self) -> Result<()> {
        let intent = self.intent(STAGED);
        intent.approved = Some(intent.version);
        self.fleet.steer(STAGED, json!({"action": "Approve", "stage": "production"}))
    }

    fn allow_removal(&mut self, name: &'static str, members: &[&'static str]) {
        let intent = self.intent(name);
        intent.may_be_interrupted = true;
        members.iter().for_each(|member| *intent.removals_allowed.entry(member).or_default() += 1);
    }

    /// Does something that a user would, and says what.
    fn edit(&mut self) -> Result<String> {
        let name = self.pick([DIVIDED, DUPLICATED, STAGED]);
        Ok(match self.rng.u8(..10) {
            0..=2 => {
                self.choose_clusters(name)?;
                format!("move {name} to {:?}", self.intent(name).clusters)
            }
            3 => {
                self.intent(name).replicas = self.rng.i32(3..10);
                self.apply_template(name)?;
                format!("scale {name} to {}", self.intent(name).replicas)
            }
            4 | 5 => {
                let is_broken = self.rng.u8(..3) == 0;
                let intent = self.intent(name);
                (intent.version, intent.is_broken) = (intent.version + 1, is_broken);
                self.apply_template(name)?;
                format!("give {name} the image {}", self.intent(name).image())
            }
            6 => {
                self.fleet.apply(objects::settings(&self.steps.len().to_string()))?;
                "edit the ConfigMap".to_owned()
            }
            _ if name == STAGED => {
                self.approve()?;
                format!("approve {name}")
            }
            7 => {
                self.fleet.delete(&kinds::BINDING.namespaced, &format!("{name}-deployment"))?;
                format!("delete the binding of {name}")
            }
            _ => {
                self.allow_removal(name, &MEMBERS);
                self.intent(name).exists = false;
                self.fleet.delete(&DEPLOYMENT, name)?;
                format!("delete {name}")
            }
        })
    }

    /// Breaks something, and says what.
    fn disturb(&mut self) -> Result<String> {
        let kind = self.pick(Self::watched());
        Ok(match self.rng.u8(..9) {
            0 | 1 => {
                let (member, is_down) = (self.pick(MEMBERS), self.rng.u8(..4) > 0);
                self.allow_removal(DIVIDED, &[member]);

                self.fleet.set_down(member, is_down)?;
                format!("{member} is {}", if is_down { "down" } else { "up" })
            }
            2 => {
                self.fleet.restart_hub();
                "restart the hub".to_owned()
            }
            3 => {
                self.fleet.hand_over()?;
                self.fleet.start_standby();
                "hand over".to_owned()
            }
            4 => {
                self.fleet.stall_leader(kind);
                format!("stall the leader's watch of {}", kind.plural)
            }
            5 => {
                self.fleet.stall_standby(kind);
                format!("stall the standby's watch of {}", kind.plural)
            }
            6 => {
                self.fleet.interrupt_leader();
                "the leader loses its Lease and wins it back".to_owned()
            }
            _ => {
                let rate = self.pick([0.0, 0.2, 0.5]);
                self.fleet.fail_calls(rate);
                format!("fail {rate} of the calls")
            }
        })
    }

    fn watched() -> [&'static ApiKind; 7] {
        let policy = &kinds::PROPAGATION_POLICY.namespaced;
        [
            &DEPLOYMENT,
            &kinds::CONFIG_MAP,
            policy,
            &kinds::BINDING.namespaced,
            &kinds::RELEASE.namespaced,
            &kinds::WORK,
            &kinds::CLUSTER,
        ]
    }

    /// Ends every fault, mends every image, and approves what waits.
    async fn heal(&mut self) -> Result<()> {
        self.fleet.fail_calls(0.0);
        for kind in Self::watched() {
            self.fleet.leader.iter().for_each(|leader| leader.connection.resume(&kind.group_kind()));
        }
        MEMBERS.iter().try_for_each(|member| self.fleet.set_down(member, false))?;
        for name in [DIVIDED, DUPLICATED, STAGED] {
            let intent = self.intent(name);
            if intent.is_broken && intent.exists {
                (intent.version, intent.is_broken) = (intent.version + 1, false);
                self.apply_template(name)?;
            }
        }
        // Past the longest backoff, and the time for which members that come back together are given to do so.
        self.fleet.pass(60).await;
        self.observer.check_events(self.fleet)?;
        if self.fleet.rollout(STAGED)?.phase == Phase::WaitingForApproval {
            self.approve()?;
        }
        self.fleet.settle().await
    }
}
