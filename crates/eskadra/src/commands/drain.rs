//! `eskadra drain`: taints a member, and reports while the hub moves its workloads. It can be interrupted and repeated.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{bail, ensure};
use eskadra_api::cluster::{Taint, TaintEffect};
use eskadra_api::keys::taint::{CORDON, DRAIN};
use eskadra_api::kinds::{self, Twins};
use eskadra_api::{MetaExt, TemplateKey, names};
use eskadra_fleet::drain::{Progress, progress};
use eskadra_interpreter::Site;
use eskadra_runtime::{Scope, Server};
use eskadra_state::{Cached, Store, StoredBinding, StoredWork, Subscription};
use tokio::time::{Instant, sleep};

use super::{Member, read_cluster, taint};
use crate::terminal::{remark, say};

const PERIOD: Duration = Duration::from_millis(500);
/// Works and bindings are watched apart, and dependencies leave a moment after their workloads.
const QUIET: Duration = Duration::from_secs(2);
/// How often it tells what it is waiting for, and how much at a time. Nothing is told twice.
const REMINDER: Duration = Duration::from_secs(5);
const MOST_LINES: usize = 10;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    member: Member,
    /// How long to wait. The hub goes on after that.
    #[arg(long, value_name = "DURATION", default_value = "15m", value_parser = humantime::parse_duration)]
    timeout: Duration,
}

pub async fn run(Options { member, timeout }: Options) -> anyhow::Result<()> {
    empty(&member.connect().await?, &member.name, timeout).await
}

pub(super) async fn empty(hub: &Server, name: &str, timeout: Duration) -> anyhow::Result<()> {
    ensure!(!read_cluster(hub, name).await?.metadata.is_deleting(), "{name} is leaving the fleet already");
    let (bindings, works) = (kinds::BINDING.map(|kind| Store::new(hub, kind)), Store::new(hub, &kinds::WORK));
    let _watches = tokio::try_join!(
        follow(&bindings.namespaced, None),
        follow(&bindings.global, None),
        follow(&works, Some(names::execution_namespace(name))),
    )?;
    let mut drain = DrainProgress { name, hub, bindings, works, objects: BTreeMap::new() };
    drain.update().await?;
    taint::add(hub, name, &[Taint::new(CORDON, TaintEffect::NoSchedule), Taint::new(DRAIN, TaintEffect::NoExecute)])
        .await?;
    remark(&format!("Draining {name}."));

    let (started, mut busy_at) = (Instant::now(), Instant::now());
    let (mut told, mut told_at) = (BTreeSet::new(), started);
    while busy_at.elapsed() < QUIET && started.elapsed() < timeout {
        sleep(PERIOD).await;
        let moved = drain.update().await?;
        let left = drain.count(|progress| matches!(progress, Progress::Moving(_)));
        moved.iter().for_each(|key| say(&format!("{key} has left; {left} to go")));
        if told_at.elapsed() >= REMINDER {
            told_at = Instant::now();
            drain.lines().filter(|line| told.insert(line.clone())).take(MOST_LINES).for_each(|line| remark(&line));
        }
        if left > 0 || !moved.is_empty() {
            busy_at = Instant::now();
        }
    }
    drain.conclude()
}

async fn follow<T: Cached>(store: &Arc<Store<T>>, namespace: Option<String>) -> anyhow::Result<Subscription> {
    let watch = store.follow(Scope { namespace, ..Scope::default() });
    store.synced_or_failing().await;
    store.failure().map_or(Ok(watch), |cause| bail!("cannot read the hub's {}: {cause}", store.kind().plural))
}

/// Everything that has been seen in the member during the drain.
struct DrainProgress<'a> {
    name: &'a str,
    hub: &'a Server,
    bindings: Twins<Arc<Store<StoredBinding>>>,
    works: Arc<Store<StoredWork>>,
    objects: BTreeMap<TemplateKey, Progress>,
}

impl DrainProgress<'_> {
    /// Returns what has left since the last call.
    async fn update(&mut self) -> anyhow::Result<Vec<TemplateKey>> {
        let cluster = read_cluster(self.hub, self.name).await?;
        let is_drained = cluster.spec.taints.iter().any(|taint| taint.key == DRAIN);
        let mut works = BTreeMap::new();
        for entry in self.works.list(None) {
            let work = entry.work.parse()?;
            works.extend(
                entry.template.clone().or(work.manifests().first().map(TemplateKey::of)).map(|key| (key, work)),
            );
        }
        let unfinished = self.objects.iter().filter(|(_, progress)| **progress != Progress::Moved).map(|(key, _)| key);
        let keys = BTreeSet::from_iter(unfinished.chain(works.keys()).filter(|key| !key.kind.is_namespace()).cloned());
        let (is_first_look, mut moved) = (self.objects.is_empty(), Vec::new());
        ensure!(is_drained || is_first_look, "{} was uncordoned meanwhile, so the drain is over", self.name);
        for key in keys {
            let binding = self.bindings.of(key.object.namespace()).of_template(&key);
            let binding = binding.map(|entry| entry.binding.parse()).transpose()?;
            let now =
                progress(&key.kind, &Site { cluster: &cluster, work: works.get(&key), lack: None }, binding.as_ref());
            let has_left = now == Progress::Moved;
            if self.objects.insert(key.clone(), now).is_some_and(|before| has_left && before != Progress::Moved) {
                moved.push(key);
            }
        }
        Ok(moved)
    }

    fn count(&self, test: fn(&Progress) -> bool) -> usize {
        self.objects.values().filter(|progress| test(progress)).count()
    }

    /// Of all that has not left.
    fn lines(&self) -> impl Iterator<Item = String> {
        self.objects.iter().filter_map(|(key, progress)| match progress {
            Progress::Moved => None,
            Progress::Follows => Some(format!("{key} stays as long as the workloads that need it")),
            Progress::Stays(why) => Some(format!("{key} stays: {why}")),
            Progress::Moving(why) => Some(format!("{key} is still moving: {why}")),
            Progress::Stuck(why) => Some(format!("{key} cannot move: {why}")),
        })
    }

    fn conclude(&self) -> anyhow::Result<()> {
        let name = self.name;
        self.lines().for_each(|line| say(&line));
        let left = self.count(|progress| matches!(progress, Progress::Moving(_) | Progress::Stuck(_)));
        ensure!(
            left == 0,
            "{left} of {} objects have not left {name}. The hub keeps trying until `eskadra uncordon {name}`",
            self.objects.len()
        );
        say(&format!("{name} is drained."));
        Ok(())
    }
}
