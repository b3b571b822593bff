//! Changes workloads at random while processes and connections break, and checks the invariants from outside.
//!
//! A seed fixes the series of changes and of faults. How they interleave is up to the machine.

mod crashes;
mod intent;
mod lifetimes;
mod locals;
mod observer;
mod plant;
mod users;
mod widgets;
mod wires;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::ensure;
use clap::ValueEnum;
use fastrand::Rng;
use serde_json::json;
use tokio::task::JoinSet;

use self::intent::{CHECKED, DEPLOYMENTS};
use self::locals::Locals;
use self::observer::Observer;
use self::users::Users;
use self::widgets::Widgets;
pub use self::wires::Wire;
use self::wires::Wires;
use crate::{Fleet, Options, checkout, eventually, progress};

const NAMESPACE: &str = "chaos";
/// In seconds. A stalled watch is given up after a minute, and a stage may wait for that in each member.
pub const PATIENCE: u64 = 300;
/// So that a short outage is noticed.
const THRESHOLDS: [&str; 3] =
    ["--cluster-status-update-frequency=2s", "--cluster-failure-threshold=10s", "--cluster-success-threshold=2s"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Check {
    /// Nothing wanted is deleted or replaced
    Deletion,
    /// No ConfigMap is deleted from under its workload
    Dependency,
    /// No change of a CRD's versions changes a share
    Share,
    /// Nothing foreign is touched
    Foreign,
    /// No change skips a health gate or an approval
    Gate,
    /// Once the faults stop, the members and the statuses are as asked
    Convergence,
    /// Then the writes stop
    Writes,
}

#[derive(Clone, Debug)]
pub struct Violation {
    pub check: Check,
    pub message: String,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Plan {
    #[arg(long, value_name = "N")]
    seed: u32,
    /// How many seeds to run, counting up, each on a fresh fleet.
    #[arg(long, value_name = "N", default_value_t = 1)]
    runs: u32,
    /// How long the faults last.
    #[arg(long, value_name = "N", default_value_t = 180)]
    seconds: u32,
    /// Afterwards, break what these checks guard, to see them fail.
    #[arg(long, value_name = "CHECK", value_enum, value_delimiter = ',')]
    plant: Vec<Check>,
    /// Where the fleets and their logs go [default: .local/chaos]
    #[arg(long)]
    dir: Option<PathBuf>,
}

pub async fn run(Plan { seed, runs, seconds, plant, dir }: Plan) -> anyhow::Result<()> {
    let dir = dir.unwrap_or_else(|| checkout().join(".local/chaos"));
    let mut failed = Vec::new();
    for seed in (seed..=u32::MAX).take(runs as usize) {
        let mut chaos = Chaos::begin(&dir.join(format!("seed-{seed}"))).await?;
        chaos.rage(seed, seconds, progress).await?;
        let mut violations = chaos.verdict(PATIENCE).await;
        if !plant.is_empty() {
            chaos.plant(&plant).await?;
            violations = chaos.verdict(30).await;
        }
        println!("Seed {seed}: {} violations", violations.len());
        violations.iter().for_each(|Violation { check, message }| println!("  {check:?}: {message}"));
        failed.extend((!violations.is_empty()).then_some(seed));
    }
    ensure!(failed.is_empty(), "an invariant broke with the seeds {failed:?}; the logs are in {}", dir.display());
    Ok(())
}

/// A fleet with workloads, whose every connection can be broken.
pub struct Chaos {
    fleet: Fleet,
    wires: Wires,
    users: Users,
    widgets: Widgets,
    locals: Locals,
    observer: Observer,
    planted: JoinSet<anyhow::Result<()>>,
}

impl Chaos {
    pub async fn begin(dir: &Path) -> anyhow::Result<Self> {
        Fleet::down(dir)?;
        let eskadra_args = THRESHOLDS.map(str::to_owned).to_vec();
        let fleet = Fleet::up(Options { eskadra_args, ..Options::new(dir.to_owned()) }).await?;
        let wires = Wires::lay(&fleet).await?;
        let widgets = Widgets::define(&fleet).await?;
        let observer = Observer::start(&fleet).await?;
        let users = Users::begin(&fleet, observer.permits()).await?;
        widgets.create().await?;
        let locals = Locals::begin(&fleet).await?;
        Ok(Self { fleet, wires, users, widgets, locals, observer, planted: JoinSet::new() })
    }

    /// Lets the users and both kinds of fault loose, side by side. `tell` hears of each step.
    pub async fn rage(&mut self, seed: u32, seconds: u32, tell: impl Fn(&str)) -> anyhow::Result<()> {
        let (mut rng, fleet) = (Rng::with_seed(seed.into()), &self.fleet);
        let clock = Clock { started: Instant::now(), length: Duration::from_secs(seconds.into()), tell: &tell };
        tokio::try_join!(
            self.users.work(fleet, rng.fork(), &clock),
            self.wires.disturb(rng.fork(), &clock),
            crashes::inflict(fleet, rng.fork(), &clock),
            self.widgets.work(rng.fork(), &clock),
            self.locals.work(rng.fork(), &clock),
        )?;
        self.users.finish().await
    }

    /// Scales a copy in its member, unseen by the hub's present watch.
    pub async fn drift_behind_a_stalled_watch(&self) -> anyhow::Result<()> {
        self.wires.stall_watches_of("member2");
        let (copy, scale) = (format!("{DEPLOYMENTS}/{CHECKED}"), json!({"spec": {"replicas": 9}}));
        self.fleet.kube("member2").await?.merge(&copy, &scale).await.map(drop)
    }

    /// All that the observer has seen go wrong, and what does not come right within `patience` seconds.
    pub async fn verdict(&self, patience: u64) -> Vec<Violation> {
        let ends = [
            (Check::Convergence, self.users.wait_until_served(&self.fleet, patience).await),
            (
                Check::Convergence,
                eventually(patience, async || self.widgets.check().await.and(self.locals.check().await)).await,
            ),
            (Check::Writes, self.fleet.wait_until_quiet(patience).await),
        ];
        let late =
            ends.into_iter().filter_map(|(check, end)| Some(Violation { check, message: format!("{:#}", end.err()?) }));
        self.observer.violations().into_iter().chain(late).collect()
    }
}

struct Clock<'a> {
    started: Instant,
    length: Duration,
    tell: &'a dyn Fn(&str),
}

impl Clock<'_> {
    fn runs(&self) -> bool {
        self.started.elapsed() < self.length
    }

    fn note(&self, step: &str) {
        (self.tell)(&format!("{:>6.1} s  {step}", self.started.elapsed().as_secs_f64()));
    }
}

async fn pause(rng: &mut Rng, millis: std::ops::Range<u64>) {
    tokio::time::sleep(Duration::from_millis(rng.u64(millis))).await;
}

/// Each in turn, in a new order each round, so that even a short run meets many.
fn rounds<T: Copy, const N: usize>(mut all: [T; N], mut rng: Rng) -> impl Iterator<Item = T> {
    std::iter::repeat_with(move || {
        rng.shuffle(&mut all);
        all
    })
    .flatten()
}

fn pick<'a, T>(rng: &mut Rng, among: &'a [T]) -> &'a T {
    &among[rng.usize(..among.len())]
}
