//! `eskadra logs`

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, ensure};
use eskadra_api::cluster::Cluster;
use eskadra_api::selector::LabelSelector;
use eskadra_api::{ApiKind, ObjectKey, TemplateKey, kinds};
use eskadra_gateway::client::pods;
use eskadra_interpreter::fields;
use eskadra_runtime::{ApiError, Server, describe};
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use futures::{AsyncBufReadExt, AsyncReadExt, StreamExt};
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::reach::{Members, Purpose};
use super::target::{Connection, InNamespace};
use crate::terminal::{self, ClosedPipe, one_line, warn};

/// How often `--follow` looks for new pods.
const POLL: Duration = Duration::from_secs(2);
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
    /// Go on, with the pods that start later too.
    #[arg(short, long, conflicts_with = "previous")]
    follow: bool,
    /// The container [default: the pod's default one, or its first]
    #[arg(short, long)]
    container: Option<String>,
    /// Every container, init containers included.
    #[arg(long, conflicts_with = "container")]
    all_containers: bool,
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
}

/// One run of one container.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Run {
    pod: ObjectKey,
    container: String,
    uid: String,
    restarts: i64,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let connection = options.place.connect().await?;
    let object = (!options.object.is_empty()).then(|| connection.object(&options.object.join("/"))).transpose()?;
    let clusters = match &object {
        // One that is followed may move to any member.
        Some((_, key)) => {
            options.members.holding(&connection, key, |it| options.follow && it.status.is_ready()).await?
        }
        None => options.members.list(&connection).await?,
    };
    let what = object.as_ref().map_or_else(|| "such a pod".to_owned(), |(_, key)| key.title());
    let workload = Workload { options: &options, connection: &connection, object };
    let mut members = FuturesUnordered::from_iter(clusters.iter().map(|cluster| workload.in_member(cluster)));
    let mut shown = 0;
    while let Some(count) = members.next().await {
        shown += count?;
    }
    ensure!(
        shown > 0,
        "no member that could be asked has a log of {what}; `eskadra explain` says why a pod has not started"
    );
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
    /// Returns how many logs were shown.
    async fn in_member(&self, cluster: &Cluster) -> Result<usize, ClosedPipe> {
        let (name, reach) = (cluster.name(), || self.options.members.reach(self.connection, cluster, Purpose::Reading));
        let mut reached = tolerate(reach().await.map(Some), name)?;
        while reached.is_none() && self.options.follow {
            tokio::time::sleep(POLL).await;
            reached = reach().await.ok();
        }
        let Some(member) = reached else { return Ok(0) };
        if !self.options.follow {
            let runs = tolerate(self.runs(&member).await, name)?;
            let shown = join_all(runs.into_iter().map(|run| self.show(name, &member, run, true))).await;
            return shown.into_iter().map(|shown| shown.map(usize::from)).sum();
        }
        let (mut begun, mut logs, mut last_error) = (BTreeSet::new(), FuturesUnordered::new(), None);
        let mut has_listed = false;
        for round in 0.. {
            let look = async {
                tokio::time::sleep(if round == 0 { Duration::ZERO } else { POLL }).await;
                self.runs(&member).await
            };
            let mut look = std::pin::pin!(look);
            let found = loop {
                tokio::select! {
                    found = &mut look => break found,
                    Some(shown) = logs.next() => {
                        shown?;
                    }
                }
            };
            let error = found.as_ref().err().map(ToString::to_string);
            if std::mem::replace(&mut last_error, error.clone()) == error && error.is_some() {
                continue;
            }
            let runs = tolerate(found, name)?;
            logs.extend(runs.difference(&begun).map(|run| self.show(name, &member, run.clone(), !has_listed)));
            if error.is_none() {
                (begun, has_listed) = (runs, true);
            }
        }
        Ok(begun.len())
    }

    async fn runs(&self, member: &Server) -> anyhow::Result<BTreeSet<Run>> {
        let pods = match (&self.object, &self.options.selector) {
            (Some((kind, key)), _) => pods::of(member, kind, &key.object).await?,
            (None, selector) => {
                let selector = selector.as_ref().map(ToString::to_string).unwrap_or_default();
                pods::selected(member, Some(&self.connection.namespace), &selector).await?
            }
        };
        Ok(pods.iter().flat_map(|pod| self.runs_of(pod)).collect())
    }

    fn runs_of(&self, pod: &Value) -> Vec<Run> {
        let names = |path| fields::along(pod, path).into_iter().filter_map(Value::as_str);
        let containers = match self.options.container.as_deref() {
            _ if self.options.all_containers => {
                names("spec.initContainers.name").chain(names("spec.containers.name")).collect()
            }
            named => Vec::from_iter(named.or(pods::default_container(pod))),
        };
        let statuses =
            [fields::along(pod, "status.initContainerStatuses"), fields::along(pod, "status.containerStatuses")]
                .concat();
        let run = |container: &str| {
            let status =
                statuses.iter().find(|candidate| candidate["name"] == container).copied().unwrap_or(&Value::Null);
            // A container that has never started has no log yet.
            let is_waiting = status["state"]["waiting"].is_object() && status["lastState"]["terminated"].is_null();
            let (uid, restarts) = (
                pod["metadata"]["uid"].as_str().unwrap_or_default().to_owned(),
                status["restartCount"].as_i64().unwrap_or(0),
            );
            let has_begun = !is_waiting && (pod["status"]["phase"] != "Pending" || !status.is_null());
            has_begun.then(|| Run { pod: TemplateKey::of(pod).object, container: container.to_owned(), uid, restarts })
        };
        containers.into_iter().filter_map(run).collect()
    }

    /// A container that starts while we follow is shown from its first line. A log that breaks off is taken up again.
    async fn show(&self, cluster: &str, member: &Server, run: Run, was_there: bool) -> Result<bool, ClosedPipe> {
        let (options, source) = (self.options, format!("{cluster}/{}/{}", run.pod.name, run.container));
        let number = |number: Option<u64>| number.map(|count| count.to_string()).unwrap_or_default();
        let mut start = vec![
            ("tailLines", number(options.tail.try_into().ok())),
            ("sinceSeconds", number(options.since.map(|since| since.as_secs().max(1)))),
            ("sinceTime", options.since_time.map(|time| time.to_string()).unwrap_or_default()),
        ];
        start.retain(|_| was_there);
        let (mut last_time, mut is_broken) = (None, false);
        loop {
            let before = last_time;
            let copied = self.copy(member, &run, &source, &start, &mut last_time).await;
            // A log also ends cleanly when its kubelet restarts.
            let error = match copied {
                Ok(()) if !self.resumes() || !still_runs(member, &run).await => return Ok(true),
                Ok(()) => None,
                Err(error) => Some(error),
            };
            if let Some(error) = error {
                let is_refused =
                    error.downcast_ref::<ApiError>().is_some_and(|it| it.code() < Some(500) && !it.is_outage());
                if !self.resumes() || is_refused || error.is::<ClosedPipe>() {
                    return tolerate(Err(error), &source);
                }
                if !std::mem::replace(&mut is_broken, true) || last_time != before {
                    warn(&format!(
                        "{source} has broken off, and will go on where it was: {}",
                        describe(error.as_ref())
                    ));
                }
            }
            tokio::time::sleep(POLL).await;
            if let Some(time) = last_time {
                start = vec![("sinceTime", format!("{time:.0}"))];
            }
        }
    }

    fn resumes(&self) -> bool {
        self.options.follow && self.options.limit_bytes.is_none()
    }

    /// Leaves out the lines up to `last_time`, and keeps that at the time of the last line.
    async fn copy(
        &self,
        member: &Server,
        run: &Run,
        source: &str,
        start: &[(&str, String)],
        last_time: &mut Option<Timestamp>,
    ) -> anyhow::Result<()> {
        let (options, printed_until) = (self.options, *last_time);
        let (flag, limit) =
            (|is_set: bool| if is_set { "true" } else { "" }, options.limit_bytes.map(|bytes| bytes.to_string()));
        let mut query = vec![
            ("container", run.container.as_str()),
            ("follow", flag(options.follow)),
            ("previous", flag(options.previous)),
            ("timestamps", flag(options.timestamps || self.resumes())),
            ("limitBytes", limit.as_deref().unwrap_or_default()),
        ];
        query.extend(start.iter().map(|(name, value)| (*name, value.as_str())));
        let mut log = Box::pin(member.api(&kinds::POD).log(&run.pod, &query).await?);
        let patience = if options.follow { Duration::MAX } else { SILENCE };
        let prefix = if options.prefix { format!("[{}] ", one_line(source)) } else { String::new() };
        let (mut is_repeat, mut begins_line) = (false, true);
        loop {
            let (mut line, mut part) = (Vec::new(), log.as_mut().take(LONGEST_LINE));
            if tokio::time::timeout(patience, part.read_until(b'\n', &mut line))
                .await
                .context("it has stopped sending")??
                == 0
            {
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

/// A member that does not answer may.
async fn still_runs(member: &Server, run: &Run) -> bool {
    let pod = member.api(&kinds::POD).get_as::<Value>(&run.pod).await;
    pod.map_or(true, |pod| pod.is_some_and(|pod| pods::still_runs(&pod, &run.uid, &run.container, run.restarts)))
}
