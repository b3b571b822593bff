//! `eskadra drain`: taints a member, and reports while the hub moves its workloads. It can be interrupted and repeated.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{bail, ensure};
use eskadra_api::keys::taint::DRAIN;
use eskadra_api::kinds::{self, Twins};
use eskadra_api::{MetaExt, TemplateKey, names};
use eskadra_fleet::drain::{self, Progress, progress};
use eskadra_fleet::left_behind;
use eskadra_interpreter::Site;
use eskadra_plan::{Simulation, Source};
use eskadra_runtime::{Catalog, Scope, Server};
use eskadra_state::{Cached, Store, StoredBinding, StoredWork, Subscription};
use tokio::time::{Instant, sleep};

use super::{Member, SkipOptions, read_cluster, survey, taint};
use crate::terminal::{remark, say, warn};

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
    /// Change nothing, and list what would move, what would be held and why. It fails if the drain would.
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten, next_help_heading = "As the hub was started, for a dry run")]
    skips: SkipOptions,
}

pub async fn run(Options { member, timeout, dry_run, skips }: Options) -> anyhow::Result<()> {
    let (hub, name) = (member.connect().await?, &member.name);
    if dry_run {
        return preview(hub, name, &skips).await;
    }
    let left = empty(&hub, name, timeout).await? + tell_of_old_claims(&hub, name).await?;
    ensure!(left == 0, "no workload is left in {name}, but it is not empty: what is named above remains");
    say(&format!("{name} is drained."));
    Ok(())
}

/// Names the claims that earlier moves have left in a member, if it can be asked. Returns how many there are.
async fn tell_of_old_claims(hub: &Server, name: &str) -> anyhow::Result<usize> {
    if !read_cluster(hub, name).await?.status.is_ready() {
        return Ok(0);
    }
    let findings = survey::data_in(hub, name).await?;
    let left = left_behind::list(&findings.survey, &findings.works, &findings.bindings);
    left.iter().for_each(|left| say(&format!("{} remains in {name}: {}", left.found.key(), left.cause)));
    Ok(left.len())
}

async fn preview(server: Server, name: &str, skips: &SkipOptions) -> anyhow::Result<()> {
    ensure!(!read_cluster(&server, name).await?.metadata.is_deleting(), "{name} is leaving the fleet already");
    let catalog = Catalog::fetch(&server, &Catalog::default()).await?;
    let source = Source::new(server.clone(), []);
    let mut simulation = Simulation::begin(Some(source), catalog, skips.get()).await?;
    let outlook = simulation.drain(name).await?;
    simulation.caveats.iter().for_each(|caveat| warn(caveat));
    for (key, (progress, clusters)) in &outlook {
        say(&match progress {
            Progress::Moved if clusters.is_empty() => format!("{key} would leave"),
            Progress::Moved => format!("{key} would leave, and be in {}", clusters.join(", ")),
            Progress::Follows => format!("{key} would stay as long as the workloads that need it"),
            Progress::Stays(why) => format!("{key} would stay: {why}"),
            Progress::LeftBehind(why) => format!("{key} would leave something behind: {why}"),
            Progress::Moving(why) => format!("{key} would have to wait: {why}"),
            Progress::Stuck(why) => format!("{key} would be held: {why}"),
        });
    }
    let is_trouble =
        |progress: &&Progress| !matches!(progress, Progress::Moved | Progress::Follows | Progress::Stays(_));
    let troubles = outlook.values().map(|(progress, _)| progress).filter(is_trouble).count();
    let old_claims = tell_of_old_claims(&server, name).await?;
    ensure!(troubles == 0, "{troubles} of {} objects would stay in {name}, or leave something there", outlook.len());
    ensure!(old_claims == 0, "{name} would not be empty, as those claims remain");
    say(&format!("{name} would be drained."));
    Ok(())
}

/// Fails unless every workload has left. Returns how many objects have left something behind.
pub(super) async fn empty(hub: &Server, name: &str, timeout: Duration) -> anyhow::Result<usize> {
    ensure!(!read_cluster(hub, name).await?.metadata.is_deleting(), "{name} is leaving the fleet already");
    let (bindings, works) = (kinds::BINDING.map(|kind| Store::new(hub, kind)), Store::new(hub, &kinds::WORK));
    let _watches = tokio::try_join!(
        follow(&bindings.namespaced, None),
        follow(&bindings.global, None),
        follow(&works, Some(names::execution_namespace(name))),
    )?;
    let mut drain = DrainProgress { name, hub, bindings, works, objects: BTreeMap::new() };
    drain.update().await?;
    taint::add(hub, name, &drain::taints()).await?;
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
        let works = self.works.list(None).iter().map(|entry| entry.work.parse()).collect::<Result<_, _>>()?;
        let works = drain::by_object(works);
        let unfinished = self.objects.iter().filter(|(_, progress)| **progress != Progress::Moved).map(|(key, _)| key);
        let keys = BTreeSet::from_iter(unfinished.chain(works.keys()).cloned());
        let (is_first_look, mut moved) = (self.objects.is_empty(), Vec::new());
        ensure!(is_drained || is_first_look, "{} was uncordoned meanwhile, so the drain is over", self.name);
        for key in keys {
            let binding = self.bindings.of(key.object.namespace()).of_template(&key);
            let binding = binding.map(|entry| entry.binding.parse()).transpose()?;
            let now = progress(&key.kind, &Site::new(&cluster, works.get(&key)), binding.as_ref());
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
            Progress::LeftBehind(why) => Some(format!("{key} leaves something behind: {why}")),
            Progress::Moving(why) => Some(format!("{key} is still moving: {why}")),
            Progress::Stuck(why) => Some(format!("{key} cannot move: {why}")),
        })
    }

    fn conclude(&self) -> anyhow::Result<usize> {
        let name = self.name;
        self.lines().for_each(|line| say(&line));
        let left = self.count(|progress| matches!(progress, Progress::Moving(_) | Progress::Stuck(_)));
        ensure!(
            left == 0,
            "{left} of {} objects have not left {name}. The hub keeps trying until `eskadra uncordon {name}`",
            self.objects.len()
        );
        Ok(self.count(|progress| matches!(progress, Progress::LeftBehind(_))))
    }
}
