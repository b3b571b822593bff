//! Faults on the way to an API server. Each of Eskadra's connections goes through a relay that can cause them.

use axum::body::Body;
use axum::extract::Request;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use fastrand::Rng;
use futures::StreamExt;
use serde_json::json;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::crashes::STANDBY;
use super::{Clock, pause, pick, rounds};
use crate::credentials::{edited_kubeconfig, new_administrator};
use crate::relay::{self, Upstream};
use crate::{AGENT_PROCESS, CLUSTERS, Fleet, HUB, HUB_PROCESS, PULL_MEMBER, Signal};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    /// Those that are open fall silent for good.
    StalledWatches,
    /// A write is carried out, and its answer is lost.
    DroppedReplies,
    TooManyRequests,
    ServerErrors,
    NoDiscovery,
}

#[derive(Clone, Copy, Default)]
struct Condition {
    fault: Option<Fault>,
    /// How often the watches have been stalled.
    stalls: u32,
}

/// A relay in front of one API server.
pub struct Wire {
    cluster: String,
    url: String,
    condition: watch::Sender<Condition>,
    _relay: JoinSet<std::io::Result<()>>,
}

impl Wire {
    pub async fn to(fleet: &Fleet, cluster: &str) -> anyhow::Result<Self> {
        let ((condition, present), mut _relay) = (watch::channel(Condition::default()), JoinSet::new());
        let url =
            relay::serve(fleet, cluster, &mut _relay, move |server, request| pass(server, request, present.clone()))
                .await?;
        Ok(Self { cluster: cluster.to_owned(), url, condition, _relay })
    }

    /// Writes an administrator's kubeconfig that leads through it.
    pub async fn kubeconfig(&self, fleet: &Fleet) -> anyhow::Result<std::path::PathBuf> {
        let user = json!({"token": new_administrator(&fleet.kube(&self.cluster).await?, "relayed").await?});
        let edits = [("/clusters/0/cluster/server", json!(self.url)), ("/users/0/user", user)];
        edited_kubeconfig(
            &fleet.kubeconfig(&self.cluster),
            &fleet.state().join(format!("{}-relayed", self.cluster)),
            edits,
        )
    }

    /// Those that are open fall silent for good.
    pub fn stall_watches(&self) {
        self.condition.send_modify(|condition| condition.stalls += 1);
    }
}

pub(super) struct Wires(Vec<Wire>);

impl Wires {
    /// Restarts Eskadra behind the relays, and gives the hub a standby.
    pub(super) async fn lay(fleet: &Fleet) -> anyhow::Result<Self> {
        let (mut wires, hub) = (Vec::new(), fleet.kube(HUB).await?);
        [HUB_PROCESS, AGENT_PROCESS].iter().try_for_each(|name| fleet.processes.stop(name, Signal::TERM))?;
        let mut agent = vec![format!("--cluster-name={PULL_MEMBER}")];
        for flag in ["--hub-ca-file", "--join-token-file"] {
            agent.push(format!("{flag}={}", fleet.processes.argument(AGENT_PROCESS, flag)?));
        }
        for cluster in fleet.clusters() {
            let wire = Wire::to(fleet, &cluster).await?;
            let (url, kubeconfig) = (&wire.url, async || wire.kubeconfig(fleet).await);
            match cluster.as_str() {
                HUB => {
                    let flags = [format!("--kubeconfig={}", kubeconfig().await?.display())];
                    [HUB_PROCESS, STANDBY].iter().try_for_each(|name| fleet.start_daemon(name, "hub", &flags))?;
                    agent.push(format!("--hub-url={url}"));
                }
                PULL_MEMBER => agent.push(format!("--cluster-kubeconfig={}", kubeconfig().await?.display())),
                _ => drop(hub.merge(&format!("{CLUSTERS}/{cluster}"), &json!({"spec": {"apiEndpoint": url}})).await?),
            }
            wires.push(wire);
        }
        fleet.start_daemon(AGENT_PROCESS, "agent", &agent)?;
        Ok(Self(wires))
    }

    pub(super) fn stall_watches_of(&self, cluster: &str) {
        self.0.iter().filter(|wire| wire.cluster == cluster).for_each(Wire::stall_watches);
    }

    pub(super) async fn disturb(&self, mut rng: Rng, clock: &Clock<'_>) -> anyhow::Result<()> {
        use Fault::*;
        let all = [StalledWatches, DroppedReplies, TooManyRequests, ServerErrors, NoDiscovery];
        for fault in rounds(all, rng.fork()).take_while(|_| clock.runs()) {
            let Wire { cluster, condition: wire, .. } = pick(&mut rng, &self.0);
            clock.note(&format!("{fault:?} in {cluster}"));
            wire.send_modify(|condition| {
                *condition =
                    Condition { fault: Some(fault), stalls: condition.stalls + u32::from(fault == StalledWatches) }
            });
            pause(&mut rng, 3000..10_000).await;
            wire.send_modify(|condition| condition.fault = None);
            pause(&mut rng, 0..3000).await;
        }
        Ok(())
    }
}

async fn pass(server: Upstream, request: Request, condition: watch::Receiver<Condition>) -> anyhow::Result<Response> {
    let Condition { fault, stalls } = *condition.borrow();
    let path = Vec::from_iter(request.uri().path().trim_matches('/').split('/'));
    let is_discovery = matches!(path[..], ["api"] | ["api", _] | ["apis"] | ["apis", _] | ["apis", _, _]);
    let is_watch = request.uri().query().is_some_and(|query| query.contains("watch=true"));
    // Half of the calls pass, so that a series of them is cut short at any point.
    match fault.filter(|_| is_discovery || fastrand::bool()) {
        Some(Fault::TooManyRequests) => Ok(refusal(StatusCode::TOO_MANY_REQUESTS)),
        Some(Fault::ServerErrors) => Ok(refusal(StatusCode::INTERNAL_SERVER_ERROR)),
        Some(Fault::NoDiscovery) if is_discovery => Ok(refusal(StatusCode::SERVICE_UNAVAILABLE)),
        Some(Fault::DroppedReplies) if request.method() != Method::GET => {
            server.call(request).await?;
            let cut = futures::stream::iter([Err::<String, _>(std::io::Error::other("dropped"))]);
            Ok(Response::new(Body::from_stream(cut)))
        }
        _ if is_watch => Ok(server.call(request).await?.map(|body| {
            let events = futures::stream::unfold(
                (body.into_data_stream(), condition),
                move |(mut events, condition)| async move {
                    let next = events.next().await;
                    if condition.borrow().stalls != stalls {
                        std::future::pending::<()>().await;
                    }
                    Some((next?, (events, condition)))
                },
            );
            Body::from_stream(events)
        })),
        _ => server.call(request).await,
    }
}

fn refusal(code: StatusCode) -> Response {
    let status = json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code.as_u16(), "message": "injected"});
    (code, [(header::CONTENT_TYPE, "application/json"), (header::RETRY_AFTER, "1")], status.to_string()).into_response()
}
