//! `eskadra logs`

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, ensure};
use eskadra_api::cluster::Cluster;
use eskadra_api::selector::LabelSelector;
use eskadra_api::{ApiKind, ObjectKey, TemplateKey, kinds};
use eskadra_interpreter::fields;
use eskadra_runtime::{Server, describe};
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use futures::{AsyncBufReadExt, AsyncReadExt, StreamExt};
use serde::Deserialize;
use serde_json::Value;

use super::members::{Access, Contexts};
use super::target::{Connection, Target, bindings_beside};
use crate::terminal::{self, ClosedPipe, one_line, warn};

/// How often `--follow` looks for new pods.
const POLL: Duration = Duration::from_secs(2);
/// How long a member may send nothing, unless it is followed.
const SILENCE: Duration = Duration::from_secs(10);
/// A longer line is printed in parts.
const LONGEST_LINE: u64 = 64 << 10;

const EXAMPLES: &str = "Examples:
  eskadra logs deploy/web --tail 20
  eskadra logs deploy/web -f -c proxy --member-context member3=edge-admin";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    #[command(flatten)]
    target: Target,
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
    /// Start each line with its time.
    #[arg(long)]
    timestamps: bool,
    /// Those of each container's previous run.
    #[arg(short, long)]
    previous: bool,
    /// Only these members [default: those that it is placed on]
    #[arg(short = 'C', long, value_name = "NAME", value_delimiter = ',', alias = "cluster")]
    clusters: Vec<String>,
    #[command(flatten)]
    contexts: Contexts,
}

struct Workload<'a> {
    options: &'a Options,
    connection: &'a Connection,
    kind: &'a ApiKind,
    key: &'a TemplateKey,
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
    let connection = options.target.connect().await?;
    let (kind, key) = options.target.object(&connection)?;
    let mut clusters = options.contexts.members(&connection, &options.clusters).await?;
    let binding = bindings_beside(&connection.hub, &key)
        .await
        .unwrap_or_default()
        .into_iter()
        .find(|work| work.template().as_ref() == Some(&key));
    if let Some(binding) = binding.filter(|_| options.clusters.is_empty()) {
        let reported = |name: &str| binding.status.aggregated_status.iter().any(|report| report.cluster_name == name);
        // One that is followed may move to any member that can be called.
        let may_come =
            |cluster: &Cluster| options.follow && cluster.spec.secret_ref.is_some() && cluster.status.is_ready();
        clusters.retain(|cluster| binding.spec.uses(cluster.name()) || reported(cluster.name()) || may_come(cluster));
    }
    let workload = Workload { options: &options, connection: &connection, kind: &kind, key: &key };
    let mut members = FuturesUnordered::from_iter(clusters.iter().map(|cluster| workload.in_member(cluster)));
    let mut shown = 0;
    while let Some(count) = members.next().await {
        shown += count?;
    }
    ensure!(shown > 0, "no member that could be asked has a log of {}", key.title());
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
        let reached = async {
            match self.options.contexts.reach((&self.connection.hub, &self.options.target.hub), cluster).await? {
                Access::Direct(member) => Ok(Some(member)),
                Access::Closed(why) => anyhow::bail!("the hub has no logs, and {why}"),
            }
        };
        let (name, Some(member)) = (cluster.name(), tolerate(reached.await, cluster.name())?) else { return Ok(0) };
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
        let Some(object) = member.api(self.kind).get_as::<Value>(&self.key.object).await? else {
            return Ok(BTreeSet::new());
        };
        let pods = if *self.kind == kinds::POD {
            vec![object]
        } else {
            let selector = &object["spec"]["selector"];
            let selector = match self.kind.group.as_ref() {
                "" => Deserialize::deserialize(selector)
                    .map(|match_labels| LabelSelector { match_labels, ..Default::default() }),
                _ => LabelSelector::deserialize(selector),
            };
            let selector = selector.ok().map(|parsed| parsed.to_string()).filter(|text| !text.is_empty());
            let query =
                [("labelSelector", &*selector.with_context(|| format!("a {} selects no pods", self.kind.kind))?)];
            let pods = member.api(&kinds::POD).list(self.key.object.namespace(), &query).await?;
            pods.iter().map(|pod| pod.parse()).collect::<Result<_, _>>()?
        };
        Ok(pods.iter().flat_map(|pod| self.runs_of(pod)).collect())
    }

    fn runs_of(&self, pod: &Value) -> Vec<Run> {
        let names = |path| fields::along(pod, path).into_iter().filter_map(Value::as_str);
        let usual =
            fields::annotation(pod, "kubectl.kubernetes.io/default-container").or(names("spec.containers.name").next());
        let containers = match self.options.container.as_deref() {
            _ if self.options.all_containers => {
                names("spec.initContainers.name").chain(names("spec.containers.name")).collect()
            }
            named => Vec::from_iter(named.or(usual)),
        };
        let statuses =
            [fields::along(pod, "status.initContainerStatuses"), fields::along(pod, "status.containerStatuses")]
                .concat();
        let run = |container: &str| {
            let status =
                statuses.iter().find(|candidate| candidate["name"] == container).copied().unwrap_or(&Value::Null);
            // A container that has never started has no log yet.
            let is_waiting = status["state"]["waiting"].is_object() && status["lastState"]["terminated"].is_null();
            let (uid, restarts) = (pod["metadata"]["uid"].to_string(), status["restartCount"].as_i64().unwrap_or(0));
            let has_begun = !is_waiting && (pod["status"]["phase"] != "Pending" || !status.is_null());
            has_begun.then(|| Run { pod: TemplateKey::of(pod).object, container: container.to_owned(), uid, restarts })
        };
        containers.into_iter().filter_map(run).collect()
    }

    /// A container that starts while we follow is shown from its first line.
    async fn show(&self, cluster: &str, member: &Server, run: Run, was_there: bool) -> Result<bool, ClosedPipe> {
        let (options, source) = (self.options, format!("{cluster}/{}/{}", run.pod.name, run.container));
        let flag = |is_set: bool| if is_set { "true" } else { "" };
        let limit =
            |number: Option<u64>| number.filter(|_| was_there).map(|count| count.to_string()).unwrap_or_default();
        let (tail, since) =
            (limit(options.tail.try_into().ok()), limit(options.since.map(|since| since.as_secs().max(1))));
        let query = [
            ("container", run.container.as_str()),
            ("follow", flag(options.follow)),
            ("previous", flag(options.previous)),
            ("timestamps", flag(options.timestamps)),
            ("tailLines", &tail),
            ("sinceSeconds", &since),
        ];
        let copy = async {
            let mut log = Box::pin(member.api(&kinds::POD).log(&run.pod, &query).await?);
            let patience = if options.follow { Duration::MAX } else { SILENCE };
            loop {
                let (mut line, mut part) = (Vec::new(), log.as_mut().take(LONGEST_LINE));
                if tokio::time::timeout(patience, part.read_until(b'\n', &mut line))
                    .await
                    .context("it has stopped sending")??
                    == 0
                {
                    return Ok(true);
                }
                let line = String::from_utf8_lossy(&line);
                terminal::print(&format!("[{}] {}\n", one_line(&source), line.trim_end_matches(['\n', '\r'])))?;
            }
        };
        tolerate(copy.await, &source)
    }
}
