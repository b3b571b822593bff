//! `eskadra logs`

use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail, ensure};
use clap::builder::TypedValueParser;
use eskadra_api::cluster::Cluster;
use eskadra_api::selector::LabelSelector;
use eskadra_api::{ApiKind, ObjectKey, TemplateKey, kinds};
use eskadra_gateway::client::pods::{self, Progress};
use eskadra_runtime::{Server, describe};
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use futures::{AsyncBufReadExt, AsyncReadExt, StreamExt};
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;
use tokio::sync::watch;

use super::reach::{BROKEN, Members, Purpose, code_of};
use super::target::{Connection, InNamespace};
use crate::terminal::{self, ClosedPipe, one_line, warn};

/// How often `--follow` looks for new pods.
const POLL: Duration = Duration::from_secs(2);
/// How long `--follow` waits for a Job to reach a member.
const ARRIVAL: Duration = Duration::from_secs(20);
/// How long a member may send nothing, unless it is followed.
const SILENCE: Duration = Duration::from_secs(10);
/// A longer line is printed in parts.
const LONGEST_LINE: u64 = 64 << 10;

const EXAMPLES: &str = "Examples:
  eskadra logs deploy/web --tail 20
  eskadra logs deploy/web -f -c proxy
  eskadra logs web-7d4b9c6f5-x2x8q --previous";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// A pod's name; or a workload or a Service, as KIND/NAME or KIND NAME, for all its pods.
    #[arg(value_name = "POD | KIND/NAME", num_args = 1..=2, required_unless_present = "selector")]
    object: Vec<String>,
    /// The pods with these labels instead.
    #[arg(short = 'l', long, value_name = "SELECTOR", conflicts_with = "object")]
    selector: Option<LabelSelector>,
    #[command(flatten)]
    place: InNamespace,
    /// Go on, with the pods that start later too, until a pod or a Job that is named has finished.
    #[arg(short, long, conflicts_with = "previous")]
    follow: bool,
    /// The container [default: the pod's default one, or its first]
    #[arg(short, long)]
    container: Option<String>,
    /// Every container, init containers included.
    #[arg(long, value_name = "BOOL", action = clap::ArgAction::Set, num_args = 0..=1, require_equals = true, default_value_t = false, default_missing_value = "true", conflicts_with = "container")]
    all_containers: bool,
    /// kubectl needs it for what is always so here.
    #[arg(long, value_name = "BOOL", action = clap::ArgAction::Set, num_args = 0..=1, require_equals = true, default_value_t = true, default_missing_value = "true", value_parser = clap::builder::PossibleValuesParser::new(["true"]).map(|_| true), hide = true)]
    all_pods: bool,
    /// Only this many of each container's last lines; -1 for all.
    #[arg(long, value_name = "N", default_value_t = -1, allow_negative_numbers = true)]
    tail: i64,
    /// Only lines that are newer than this.
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    since: Option<Duration>,
    /// Only lines from this time on, such as 2027-01-02T15:04:05Z.
    #[arg(long, value_name = "TIME", conflicts_with = "since")]
    since_time: Option<Timestamp>,
    /// No more than this of each container's log.
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    limit_bytes: Option<u64>,
    /// Start each line with its member, pod and container.
    #[arg(long, value_name = "BOOL", action = clap::ArgAction::Set, num_args = 0..=1, require_equals = true, default_value_t = true, default_missing_value = "true")]
    prefix: bool,
    /// Start each line with its time.
    #[arg(long)]
    timestamps: bool,
    /// Those of each container's previous run.
    #[arg(short, long)]
    previous: bool,
    #[command(flatten)]
    members: Members,
}

struct Workload<'a> {
    options: &'a Options,
    connection: &'a Connection,
    /// `None` for the pods of a selector.
    object: Option<(ApiKind, TemplateKey)>,
    has_unstarted_container: Cell<bool>,
}

/// One container of one pod, through all its restarts.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Container {
    pod: ObjectKey,
    name: String,
    uid: String,
}

/// What one member has at one moment.
#[derive(Default)]
struct Sight {
    /// Those that have a log.
    containers: BTreeMap<Container, Progress>,
    has_object: bool,
    has_finished: bool,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let connection = options.place.connect().await?;
    let object = (!options.object.is_empty()).then(|| connection.object(&options.object.join("/"))).transpose()?;
    let what = object.as_ref().map_or_else(|| "such a pod".to_owned(), |(_, key)| key.title());
    let workload =
        Workload { options: &options, connection: &connection, object, has_unstarted_container: Cell::new(false) };
    let clusters = match &workload.object {
        Some((_, key)) => {
            let may_move_to =
                |cluster: &Cluster| options.follow && !workload.comes_to_an_end() && cluster.status.is_ready();
            options.members.holding(&connection, key, may_move_to).await?
        }
        None => options.members.list(&connection).await?,
    };
    let mut members = FuturesUnordered::from_iter(clusters.iter().map(|cluster| workload.in_member(cluster)));
    let mut shown = 0;
    while let Some(count) = members.next().await {
        shown += count?;
    }
    if shown == 0 && workload.has_unstarted_container.get() {
        bail!("{what} has no log yet; `eskadra explain` says why, and --all-containers includes init containers");
    }
    ensure!(shown > 0, "no member that could be asked has such a log of {what}");
    Ok(())
}

/// Turns a member's failure into a warning. Only a closed pipe ends the command.
fn tolerate<T: Default>(result: anyhow::Result<T>, about: &str) -> Result<T, ClosedPipe> {
    result.or_else(|error| match error.downcast() {
        Ok(closed) => Err(closed),
        Err(error) => {
            warn(&format!("{about} is left out: {}", describe(error.as_ref())));
            Ok(T::default())
        }
    })
}

impl Workload<'_> {
    fn is(&self, group_and_kind: (&str, &str)) -> bool {
        self.object.as_ref().is_some_and(|(_, key)| key.kind.as_pair() == group_and_kind)
    }

    fn comes_to_an_end(&self) -> bool {
        self.is(("", "Pod")) || self.is(("batch", "Job"))
    }

    /// Returns how many logs were shown.
    async fn in_member(&self, cluster: &Cluster) -> Result<usize, ClosedPipe> {
        let name = cluster.name();
        let first_look = async || {
            let member = self.options.members.reach(self.connection, cluster, Purpose::Reading).await?;
            anyhow::Ok(Some((self.look(&member).await?, member)))
        };
        let mut first = tolerate(first_look().await, name)?;
        while first.is_none() && self.options.follow && !self.comes_to_an_end() {
            tokio::time::sleep(POLL).await;
            first = first_look().await.unwrap_or_default();
        }
        let Some((sight, member)) = first else { return Ok(0) };
        if self.options.follow {
            return self.follow(name, &member, sight).await;
        }
        let (_sender, sights) = watch::channel(sight);
        let containers = Vec::from_iter(sights.borrow().containers.keys().cloned());
        let shown = join_all(containers.into_iter().map(|it| self.show(name, &member, it, sights.clone(), true))).await;
        shown.into_iter().map(|shown| shown.map(usize::from)).sum()
    }

    async fn follow(&self, cluster: &str, member: &Server, first: Sight) -> Result<usize, ClosedPipe> {
        let (sights, mut logs, mut shown) = (watch::Sender::new(Sight::default()), FuturesUnordered::new(), 0);
        let (began, mut was_seen, mut last_error, mut next) = (Instant::now(), false, None, Ok(first));
        for round in 0.. {
            let error = next.as_ref().err().map(ToString::to_string);
            let is_news = std::mem::replace(&mut last_error, error.clone()) != error || error.is_none();
            if is_news && let Some(sight) = tolerate(next.map(Some), cluster)? {
                let before = sights.send_replace(sight);
                for new in sights.borrow().containers.keys().filter(|it| !before.containers.contains_key(it)) {
                    logs.push(self.show(cluster, member, new.clone(), sights.subscribe(), round == 0));
                }
                was_seen |= sights.borrow().has_object;
            }
            let is_done = |sight: &Sight| match sight.has_object {
                true => sight.has_finished,
                false => was_seen || self.is(("", "Pod")) || began.elapsed() > ARRIVAL,
            };
            let mut look = std::pin::pin!(async {
                tokio::time::sleep(POLL).await;
                self.look(member).await
            });
            next = loop {
                if logs.is_empty() && self.comes_to_an_end() && is_done(&sights.borrow()) {
                    return Ok(shown);
                }
                tokio::select! {
                    sight = &mut look => break sight,
                    Some(ended) = logs.next() => shown += usize::from(ended?),
                }
            };
        }
        Ok(shown)
    }

    async fn look(&self, member: &Server) -> anyhow::Result<Sight> {
        let (options, mut sight) = (self.options, Sight::default());
        let pods = match &self.object {
            Some((kind, key)) => {
                let Some(object) = member.api(kind).get_as::<Value>(&key.object).await? else { return Ok(sight) };
                (sight.has_object, sight.has_finished) = (true, pods::has_finished(&object));
                pods::of_object(member, kind, object).await?
            }
            None => {
                let selector = options.selector.as_ref().map(ToString::to_string).unwrap_or_default();
                pods::selected(member, Some(&self.connection.namespace), &selector).await?
            }
        };
        options.container.iter().try_for_each(|name| pods::ensure_one_has(&pods, name))?;
        for pod in &pods {
            let one = options.container.as_deref().or(pods::default_container(pod));
            for name in if options.all_containers { pods::containers(pod) } else { Vec::from_iter(one) } {
                let Some(progress) = pods::progress(pod, name) else {
                    self.has_unstarted_container.set(true);
                    continue;
                };
                sight.has_finished |= progress.is_over && self.is(("", "Pod")) && !options.all_containers;
                let uid = pod["metadata"]["uid"].to_string();
                sight
                    .containers
                    .insert(Container { pod: TemplateKey::of(pod).object, name: name.to_owned(), uid }, progress);
            }
        }
        Ok(sight)
    }

    /// A run that starts while we follow is shown from its first line. A log that breaks off is taken up again.
    ///
    /// One call shows all of a container's runs: its status lags, so a request for one run may well get the next.
    async fn show(
        &self,
        cluster: &str,
        member: &Server,
        container: Container,
        mut sights: watch::Receiver<Sight>,
        was_there: bool,
    ) -> Result<bool, ClosedPipe> {
        let (options, source) = (self.options, format!("{cluster}/{}/{}", container.pod.name, container.name));
        let number = |number: Option<u64>| number.map(|count| count.to_string()).unwrap_or_default();
        let mut start = vec![
            ("tailLines", number(options.tail.try_into().ok())),
            ("sinceSeconds", number(options.since.map(|since| since.as_secs().max(1)))),
            ("sinceTime", options.since_time.map(|time| time.to_string()).unwrap_or_default()),
        ];
        start.retain(|_| was_there);
        let progress = |sight: &Sight| sight.containers.get(&container).copied();
        let (mut last_time, mut is_broken, mut now) = (None, false, progress(&sights.borrow_and_update()));
        while let Some(at_opening) = now {
            let before = last_time;
            let copied = self.copy(member, &container, &source, &start, &mut last_time).await;
            let refusal = copied.as_ref().err().and_then(code_of);
            let has_broken = match copied {
                Ok(()) if !self.resumes() || at_opening.is_over => break,
                Ok(()) => false,
                Err(error) if !self.resumes() || error.is::<ClosedPipe>() || matches!(refusal, Some(401 | 403)) => {
                    return tolerate(Err(error), &source);
                }
                // It is between two runs, or its pod has just gone.
                Err(_) if matches!(refusal, Some(400 | 404)) && !at_opening.is_over => false,
                Err(error) if matches!(refusal, Some(400 | 404)) => return tolerate(Err(error), &source),
                Err(error) => {
                    if !std::mem::replace(&mut is_broken, true) || last_time != before {
                        warn(&format!("{source} will go on where it was: {}", describe(error.as_ref())));
                    }
                    true
                }
            };
            tokio::time::sleep(POLL).await;
            // A log also ends cleanly when its kubelet restarts.
            let has_more = |sight: &Sight| has_broken || at_opening.is_running || progress(sight) != Some(at_opening);
            now = sights.wait_for(has_more).await.ok().and_then(|sight| progress(&sight));
            match last_time {
                Some(time) => start = vec![("sinceTime", format!("{time:.0}"))],
                None => start.retain(|_| now.is_some_and(|now| now.restarts == at_opening.restarts)),
            }
        }
        Ok(true)
    }

    fn resumes(&self) -> bool {
        self.options.follow && self.options.limit_bytes.is_none()
    }

    /// Leaves out the lines up to `last_time`, and keeps that at the time of the last line.
    async fn copy(
        &self,
        member: &Server,
        container: &Container,
        source: &str,
        start: &[(&str, String)],
        last_time: &mut Option<Timestamp>,
    ) -> anyhow::Result<()> {
        let (options, printed_until) = (self.options, *last_time);
        let (flag, limit) =
            (|is_set: bool| if is_set { "true" } else { "" }, options.limit_bytes.map(|bytes| bytes.to_string()));
        let mut query = vec![
            ("container", container.name.as_str()),
            ("follow", flag(options.follow)),
            ("previous", flag(options.previous)),
            ("timestamps", flag(options.timestamps || self.resumes())),
            ("limitBytes", limit.as_deref().unwrap_or_default()),
        ];
        query.extend(start.iter().map(|(name, value)| (*name, value.as_str())));
        let mut log = Box::pin(member.api(&kinds::POD).log(&container.pod, &query).await?);
        let patience = if options.follow { Duration::MAX } else { SILENCE };
        let prefix = if options.prefix { format!("[{}] ", one_line(source)) } else { String::new() };
        let (mut is_repeat, mut begins_line) = (false, true);
        loop {
            let (mut line, mut part) = (Vec::new(), log.as_mut().take(LONGEST_LINE));
            let read = tokio::time::timeout(patience, part.read_until(b'\n', &mut line)).await;
            if read.context("it has stopped sending")?.map_err(|_| anyhow!(BROKEN))? == 0 {
                return Ok(());
            }
            let line = String::from_utf8_lossy(&line);
            let is_timed = std::mem::replace(&mut begins_line, line.ends_with('\n')) && self.resumes();
            let timed = line
                .split_once(' ')
                .filter(|_| is_timed)
                .and_then(|(time, text)| Some((time.parse::<Timestamp>().ok()?, text)));
            if let Some((time, _)) = timed {
                (is_repeat, *last_time) = (Some(time) <= printed_until, Some(time).max(*last_time));
            }
            let text = timed.filter(|_| !options.timestamps).map_or(&*line, |(_, text)| text);
            if !is_repeat {
                terminal::print(&format!("{prefix}{}\n", text.trim_end_matches(['\n', '\r'])))?;
            }
        }
    }
}
