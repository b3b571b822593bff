//! A random series of upgrades and approvals of one release, among moves, outages, restarts and failed writes.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Result, ensure};
use eskadra_api::kinds;
use eskadra_api::rollout::Phase;
use fastrand::Rng;
use serde_json::json;

use crate::charts::{Chart, Delivery, Installer, Tool, job, service};
use crate::fleet::{Fleet, MEMBERS};
use crate::objects::{self, DEPLOYMENT, JOB, with};
use crate::observer::STAGING;
use crate::random::PAUSES;

const STEPS: usize = 10;

struct Series<'a> {
    fleet: &'a mut Fleet,
    rng: Rng,
    installer: Installer,
    version: u32,
    /// The versions whose migration fails.
    failing: BTreeSet<u32>,
    approved: BTreeSet<u32>,
    clusters: Vec<&'static str>,
    /// By member, the versions whose migration it has been given.
    migrated: BTreeMap<String, BTreeSet<u32>>,
}

pub(crate) async fn play(fleet: &mut Fleet, mut rng: Rng, steps: &mut Vec<String>) -> Result<()> {
    let tool = if rng.bool() { Tool::Helm } else { Tool::ArgoCd };
    let stages = json!([{"name": "staging", "clusters": {"clusterNames": [STAGING]}}, {"name": "production", "approval": "Manual"}]);
    let on_failure = if rng.bool() { "Rollback" } else { "Pause" };
    fleet.apply(with(objects::staged("web", stages), json!({"spec": {"onFailure": on_failure}})))?;
    fleet.apply(Chart::policy(&MEMBERS))?;
    fleet.start_standby();
    steps.push(format!("{tool:?}, {on_failure}"));
    let (failing, approved, migrated) = Default::default();
    let mut series = Series {
        fleet,
        rng,
        installer: Installer::new(tool),
        version: 0,
        failing,
        approved,
        clusters: MEMBERS.into(),
        migrated,
    };
    series.upgrade(false).await?;
    for _ in 0..STEPS {
        let (step, pause) = (series.step().await?, PAUSES[series.rng.usize(..PAUSES.len())]);
        steps.push(format!("[{}] {step}, and wait {pause} ms", series.fleet.memory.version()));
        tokio::time::sleep(Duration::from_millis(pause)).await;
        series.check()?;
    }
    series.converge().await
}

impl Series<'_> {
    /// Odd versions have one Service more.
    async fn upgrade(&mut self, fails: bool) -> Result<String> {
        self.version += 1;
        let mut chart = Chart::shop(self.version);
        chart.objects.extend((self.version % 2 == 1).then(|| service("worker")));
        if fails {
            chart.pre_hooks = vec![job("migrate", "failing")];
            self.failing.insert(self.version);
        }
        self.installer.pause = Duration::from_millis([0, 30, 600][self.rng.usize(..3)]);
        self.installer.begin(self.fleet, &chart).await?;
        self.installer.write(self.fleet, &chart, 2).await?;
        let is_killed = self.rng.u8(..4) == 0;
        if is_killed {
            self.fleet.restart_hub();
        }
        self.installer.write(self.fleet, &chart, usize::MAX).await?;
        self.installer.finish(self.fleet, &chart).await?;
        Ok(format!("upgrade to {}, failing: {fails}, hub killed: {is_killed}", self.version))
    }

    /// The approver goes by what staging runs.
    fn approve(&mut self) -> Result<String> {
        let is_waiting = self.fleet.rollout("web").is_ok_and(|report| report.phase == Phase::WaitingForApproval);
        if !is_waiting {
            return Ok("find nothing to approve".to_owned());
        }
        let version = self.fleet.versions(&DEPLOYMENT, "web")[0];
        self.approved.insert(version);
        self.fleet.steer("web", json!({"action": "Approve", "stage": "production"}))?;
        Ok(format!("approve {version}"))
    }

    async fn step(&mut self) -> Result<String> {
        Ok(match self.rng.u8(..12) {
            0..3 => {
                let fails = self.rng.u8(..3) == 0;
                self.upgrade(fails).await?
            }
            3..7 => {
                self.fleet.pass(20).await;
                self.check()?;
                self.approve()?
            }
            7 => {
                let chosen = self.rng.u8(..8) | 1;
                self.clusters = (0..3).filter(|bit| chosen >> bit & 1 == 1).map(|index| MEMBERS[index]).collect();
                self.fleet.apply(Chart::policy(&self.clusters))?;
                format!("move to {:?}", self.clusters)
            }
            8 => {
                let (member, is_down) = (MEMBERS[self.rng.usize(..3)], self.rng.bool());
                self.fleet.set_down(member, is_down)?;
                format!("{member} is down: {is_down}")
            }
            9 => {
                self.fleet.restart_hub();
                "restart the hub".to_owned()
            }
            10 => {
                self.fleet.hand_over()?;
                self.fleet.start_standby();
                "hand over".to_owned()
            }
            _ => {
                let rate = [0.0, 0.1, 0.2][self.rng.usize(..3)];
                self.fleet.fail_calls(rate);
                format!("fail {rate} of the calls")
            }
        })
    }

    fn check(&mut self) -> Result<()> {
        for Delivery { member, key, version } in self.fleet.take_deliveries() {
            let Some(version) = version else { continue };
            ensure!(
                member == STAGING || self.approved.contains(&version),
                "gate: {member} got version {version} of {key}"
            );
            let migrated = self.migrated.entry(member.clone()).or_default();
            if key.kind == JOB.group_kind() {
                migrated.insert(version);
            } else if key.kind == DEPLOYMENT.group_kind() {
                let is_migrated = migrated.contains(&version) && !self.failing.contains(&version);
                ensure!(is_migrated, "hook: {member} got version {version} of {key} without its migration");
            }
        }
        Ok(())
    }

    async fn converge(mut self) -> Result<()> {
        self.fleet.fail_calls(0.0);
        MEMBERS.iter().try_for_each(|member| self.fleet.set_down(member, false))?;
        self.upgrade(false).await?;
        self.fleet.pass(90).await;
        self.check()?;
        self.approve()?;
        self.fleet.settle().await?;
        self.check()?;
        let everywhere = MEMBERS.map(|member| if self.clusters.contains(&member) { self.version } else { 0 });
        for (kind, name, expected) in [
            (&DEPLOYMENT, "web", everywhere),
            (&DEPLOYMENT, "worker", everywhere),
            (&kinds::CONFIG_MAP, "settings", everywhere),
            (&kinds::SERVICE, "web", everywhere),
            (&kinds::SERVICE, "worker", if self.version % 2 == 1 { everywhere } else { [0; 3] }),
            (&JOB, "migrate", [0; 3]),
        ] {
            let (found, report) = (self.fleet.versions(kind, name), self.fleet.rollout("web")?);
            ensure!(
                found == expected,
                "convergence: the {} {name} is at {found:?}, not {expected:?}: {report:#?}",
                kind.kind
            );
        }
        let before = self.fleet.memory.version();
        self.fleet.hand_over()?;
        self.fleet.pass(15).await;
        ensure!(self.fleet.memory.version() == before, "writes: a new leader has written to a fleet at rest");

        self.installer.uninstall(self.fleet).await?;
        self.fleet.settle().await?;
        ensure!(self.fleet.works().is_empty(), "deletion: an uninstall has left {:?}", self.fleet.works());
        ensure!(
            self.fleet.memory.list(&kinds::RELEASE.namespaced.group_kind()).is_empty(),
            "deletion: the Release is left"
        );
        Ok(())
    }
}
