//! Reaches what the hub has sent to members: directly where the caller can, and else through the gateway.

use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use eskadra_api::cluster::Cluster;
use eskadra_api::{ApiKind, ObjectKey, TemplateKey, kinds};
use eskadra_gateway::client::{Client, pods};
use eskadra_plan::is_forbidden;
use eskadra_runtime::{ApiError, Server, describe};
use futures::StreamExt;
use serde_json::Value;
use tokio::sync::Mutex;

use super::members::{Access, Contexts};
use super::parse;
use super::target::{Connection, bindings_beside};
use crate::terminal::warn;

/// A member that the hub reaches may be out of reach of the caller's network.
const DIRECT_DEADLINE: Duration = Duration::from_secs(2);
/// For a command that goes on.
const GATEWAY_RETRY: Duration = Duration::from_secs(5);
/// Members that are asked side by side.
const CONCURRENCY: usize = 256;

/// In the place of what TLS and HTTP libraries say of a stream that is cut.
pub const BROKEN: &str = "the connection has broken";

#[derive(clap::Args)]
pub struct Members {
    /// Only these members.
    #[arg(short = 'C', long, value_name = "NAME", value_delimiter = ',', alias = "cluster")]
    pub clusters: Vec<String>,
    #[command(flatten)]
    contexts: Contexts,
    /// Where you reach the gateway [default: where it says]
    #[arg(long, value_name = "URL", env = "ESKADRA_GATEWAY_URL", value_parser = parse::server_url)]
    gateway_url: Option<String>,
    #[arg(skip)]
    gateway: Mutex<Option<(Instant, Result<Client, String>)>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Reading,
    /// That is for the member's owner to allow, so the member's Secret on the hub is not used for it.
    Session,
    /// Of what the hub has not sent.
    ReadingNodes,
}

pub enum Way {
    Direct(Server),
    Gateway(Server),
    /// Why there is none.
    Closed(String),
}

/// What one member has answered.
pub struct Answer<T> {
    pub member: String,
    pub server: Server,
    pub value: T,
}

impl Members {
    async fn gateway(&self, connection: &Connection) -> Result<Client, String> {
        let mut last = self.gateway.lock().await;
        if let Some((_, known)) = last.as_ref().filter(|(at, known)| known.is_ok() || at.elapsed() < GATEWAY_RETRY) {
            return known.clone();
        }
        let found = Client::connect(&connection.hub, self.gateway_url.as_deref())
            .await
            .map_err(|error| describe(error.as_ref()));
        last.insert((Instant::now(), found)).1.clone()
    }

    pub async fn list(&self, connection: &Connection) -> anyhow::Result<Vec<Cluster>> {
        match self.contexts.members(connection, &self.clusters).await {
            // A role of one's own may have nothing but pods.
            Err(refusal) if is_forbidden(&refusal) => {
                let Ok(gateway) = self.gateway(connection).await else { return Err(refusal) };
                let named =
                    |name: String| Cluster::new(&kinds::CLUSTER, ObjectKey::cluster_scoped(&name), Default::default());
                self.contexts.pick(
                    gateway.members(&connection.namespace).await?.into_iter().map(named).collect(),
                    &self.clusters,
                )
            }
            listed => listed,
        }
    }

    /// Those that an object is placed on, if it is a template and no member is named. `also` adds others.
    pub async fn holding(
        &self,
        connection: &Connection,
        key: &TemplateKey,
        also: impl Fn(&Cluster) -> bool,
    ) -> anyhow::Result<Vec<Cluster>> {
        let mut clusters = self.list(connection).await?;
        let bindings = bindings_beside(&connection.hub, key).await.unwrap_or_default();
        if let Some(binding) =
            bindings.iter().find(|it| self.clusters.is_empty() && it.template().as_ref() == Some(key))
        {
            clusters
                .retain(|it| binding.spec.uses(it.name()) || binding.status.report_of(it.name()).is_some() || also(it));
        }
        Ok(clusters)
    }

    pub async fn way_to(&self, connection: &Connection, cluster: &Cluster, purpose: Purpose) -> anyhow::Result<Way> {
        let name = cluster.name();
        let direct = match self.contexts.reach((&connection.hub, &connection.options), cluster).await {
            Ok(Access::Direct(member)) if self.contexts.has_one_for(name) => return Ok(Way::Direct(member)),
            Err(error) if self.contexts.has_one_for(name) => return Err(error),
            _ if purpose == Purpose::Session => {
                Ok(Way::Closed(format!("--member-context {name}=CONTEXT asks the member itself")))
            }
            Ok(Access::Direct(member)) => match member.with_deadline(DIRECT_DEADLINE).get_text("/version", "*/*").await
            {
                Ok(_) => return Ok(Way::Direct(member)),
                Err(_) => Ok(Way::Direct(member)),
            },
            Ok(Access::Closed(why)) => Ok(Way::Closed(why)),
            Err(error) => Err(error),
        };
        match (self.gateway(connection).await, direct) {
            (Ok(gateway), _) if purpose == Purpose::ReadingNodes => Ok(Way::Gateway(gateway.proxy(name))),
            (Ok(gateway), _) => Ok(Way::Gateway(gateway.workloads(name))),
            (Err(cause), Ok(Way::Closed(why))) => Ok(Way::Closed(format!("{cause}; {why}"))),
            (Err(_), direct) => direct,
        }
    }

    pub async fn reach(&self, connection: &Connection, cluster: &Cluster, purpose: Purpose) -> anyhow::Result<Server> {
        match self.way_to(connection, cluster, purpose).await? {
            Way::Direct(member) | Way::Gateway(member) => Ok(member),
            Way::Closed(why) => bail!("{why}"),
        }
    }

    /// A member that fails is left out with a warning, unless all do.
    pub async fn ask<T>(
        &self,
        connection: &Connection,
        clusters: &[Cluster],
        purpose: Purpose,
        question: impl AsyncFn(&Server) -> anyhow::Result<T>,
    ) -> anyhow::Result<Vec<Answer<T>>> {
        let ask = async |cluster: &Cluster| {
            let server = self.reach(connection, cluster, purpose).await?;
            anyhow::Ok(Answer { member: cluster.name().to_owned(), value: question(&server).await?, server })
        };
        let results: Vec<_> = futures::stream::iter(clusters).map(ask).buffered(CONCURRENCY).collect().await;
        let (mut answers, mut failures) = (Vec::new(), Vec::new());
        for (cluster, result) in clusters.iter().zip(results) {
            match result {
                Ok(answer) => answers.push(answer),
                Err(error) => failures.push((cluster.name(), describe(error.as_ref()))),
            }
        }
        leave_out(&failures, !answers.is_empty())?;
        Ok(answers)
    }

    /// The pod for a session. Of a workload's, it is one that is ready.
    pub async fn one_pod(
        &self,
        connection: &Connection,
        kind: &ApiKind,
        key: &TemplateKey,
    ) -> anyhow::Result<Answer<Value>> {
        let clusters = self.holding(connection, key, |_| false).await?;
        let answers = self
            .ask(connection, &clusters, Purpose::Session, async |member| pods::of(member, kind, &key.object).await)
            .await?;
        let having = Vec::from_iter(answers.iter().filter(|it| !it.value.is_empty()).map(|it| it.member.as_str()));
        ensure!(
            *kind != kinds::POD || having.len() < 2,
            "{} each have that pod; name one with --clusters",
            having.join(" and ")
        );
        let all = answers.iter().flat_map(|answer| answer.value.iter().map(move |pod| (answer, pod)));
        let (Answer { member, server, .. }, pod) =
            all.rev().max_by_key(|(_, pod)| pods::fitness(pod)).with_context(|| match *kind == kinds::POD {
                true => format!("no member has the {} among what the hub has sent", key.title()),
                false => format!("no member has a pod of the {}", key.title()),
            })?;
        let phase = pod["status"]["phase"].as_str().unwrap_or_default();
        ensure!(
            phase == "Running",
            "the pod {} in {member} is {phase}; `eskadra describe` says why",
            TemplateKey::of(pod).object.name
        );
        Ok(Answer { member: member.clone(), server: server.clone(), value: pod.clone() })
    }
}

/// Of a server's refusal.
pub fn code_of(error: &anyhow::Error) -> Option<u16> {
    error.downcast_ref::<ApiError>()?.code()
}

/// Warns of each member that has failed. It is an error if none has answered.
pub fn leave_out(failures: &[(&str, String)], has_answers: bool) -> anyhow::Result<()> {
    if let [(_, cause), others @ ..] = failures
        && !has_answers
        && others.iter().all(|(_, other)| other == cause)
    {
        bail!("{cause}");
    }
    failures.iter().for_each(|(member, cause)| warn(&format!("{member} is left out: {cause}")));
    ensure!(failures.is_empty() || has_answers, "no member could be read");
    Ok(())
}
