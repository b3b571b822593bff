//! A connection that a pull agent opens, and over which the gateway then asks.
//!
//! It is HTTP/2 with the roles turned round. Each stream has a window of its own, so a slow reader stalls no other.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use axum::body::Body;
use eskadra_api::consent::Consent;
use eskadra_runtime::{ApiError, Server, describe};
use http::{HeaderValue, StatusCode};
use hyper::client::conn::http2::SendRequest;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioTimer;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::address::Address;
use crate::problem::json_response;
use crate::relay::Relay;
use crate::{Request, Response, route, streams};

const PROTOCOL: HeaderValue = HeaderValue::from_static("eskadra-tunnel");
/// The gateway asks here for the agent's present token, so that a renewal cuts no stream.
pub(crate) const TOKEN_PATH: &str = "/token";
const STREAM_WINDOW: u32 = 512 << 10;
/// The connection's window is the greatest that there is, and so many full streams do not fill it.
const MAX_STREAMS: u32 = 4000;
const CONNECTION_WINDOW: u32 = i32::MAX.unsigned_abs();
const MAX_FRAME: u32 = 64 << 10;
/// Below the idle limits of load balancers. A ping is given as long again.
const PING_PERIOD: Duration = Duration::from_secs(20);
const DIAL_DEADLINE: Duration = Duration::from_secs(10);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LAST_RETRY: Duration = Duration::from_secs(16);

/// Runs a connection's tasks until the token is cancelled. Left alone, they would see every open stream out.
#[derive(Clone)]
struct Tasks(CancellationToken);

impl<F: Future<Output: Send> + Send + 'static> hyper::rt::Executor<F> for Tasks {
    fn execute(&self, task: F) {
        tokio::spawn(self.0.clone().run_until_cancelled_owned(task));
    }
}

/// The asking end.
#[derive(Clone)]
pub(crate) struct Tunnel {
    sender: SendRequest<Body>,
    /// Cancelled when it has ended, or to end it.
    pub end: CancellationToken,
}

impl Tunnel {
    pub(crate) async fn over(connection: Upgraded) -> hyper::Result<Self> {
        let end = CancellationToken::new();
        let (sender, connection) = hyper::client::conn::http2::Builder::new(Tasks(end.clone()))
            .timer(TokioTimer::new())
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_frame_size(MAX_FRAME)
            .keep_alive_interval(PING_PERIOD)
            .keep_alive_timeout(PING_PERIOD)
            .keep_alive_while_idle(true)
            .handshake(connection)
            .await?;
        let ended = end.clone();
        tokio::spawn(async move {
            ended.run_until_cancelled(connection).await;
            ended.cancel();
        });
        Ok(Self { sender, end })
    }

    pub(crate) fn is_open(&self) -> bool {
        !self.end.is_cancelled()
    }

    pub(crate) async fn send(mut self, request: Request) -> hyper::Result<Response> {
        Ok(self.sender.send_request(request).await?.map(Body::new))
    }
}

/// The answering end. Its streams end with it.
pub(crate) async fn answer<F>(connection: Upgraded, reply: impl Fn(Request) -> F) -> hyper::Result<()>
where
    F: Future<Output = Response> + Send + 'static,
{
    let end = CancellationToken::new();
    let _guard = end.clone().drop_guard();
    let service = hyper::service::service_fn(|request: http::Request<hyper::body::Incoming>| {
        futures::FutureExt::map(reply(request.map(Body::new)), Ok::<_, Infallible>)
    });
    let serving = hyper::server::conn::http2::Builder::new(Tasks(end))
        .timer(TokioTimer::new())
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_send_buf_size(streams::BUFFER_BYTES)
        .max_concurrent_streams(MAX_STREAMS)
        // A command that is interrupted drops all its streams at once.
        .max_pending_accept_reset_streams(MAX_STREAMS as usize)
        .keep_alive_interval(PING_PERIOD)
        .keep_alive_timeout(PING_PERIOD)
        .serve_connection(connection, service);
    serving.await
}

/// The gateway's reply to a dial.
pub(crate) fn accept() -> Response {
    let mut reply = Response::new(Body::empty());
    *reply.status_mut() = StatusCode::SWITCHING_PROTOCOLS;
    streams::set_upgrade(reply.headers_mut(), PROTOCOL);
    reply
}

pub(crate) async fn dial(gateway: kube::Config, path: String) -> anyhow::Result<Upgraded> {
    let mut request = http::Request::post(path).body(kube::client::Body::empty())?;
    streams::set_upgrade(request.headers_mut(), PROTOCOL);
    let open = async {
        let reply = streams::client(gateway)?.send(request).await.map_err(ApiError::from)?;
        if reply.status() != StatusCode::SWITCHING_PROTOCOLS {
            let (code, body) = (reply.status(), reply.into_body().collect_bytes().await?);
            let status: Value = serde_json::from_slice(&body).unwrap_or_default();
            bail!("it answers {code}: {}", status["message"].as_str().unwrap_or_default());
        }
        Ok(hyper::upgrade::on(reply).await?)
    };
    timeout(DIAL_DEADLINE, open).await.context("it does not answer")?
}

/// A pull agent's part.
#[derive(Clone)]
pub struct Dialer {
    pub cluster: String,
    /// The only server that a tunnel leads to.
    pub member: Server,
    pub consent: Consent,
    /// Replaces the one that the gateway publishes.
    pub url: Option<String>,
}

impl Dialer {
    /// Keeps a tunnel open whenever the hub has a gateway, until the future is dropped.
    pub async fn run(self, hub: Server, hub_id: String) {
        let (mut pause, mut last_failure) = (FIRST_RETRY, String::new());
        loop {
            let began = Instant::now();
            let failure =
                self.serve(&hub, &hub_id).await.err().map(|error| describe(error.as_ref())).unwrap_or_default();
            if failure != last_failure && !failure.is_empty() {
                tracing::warn!("no tunnel, so the hub's users cannot reach this member's pods: {failure}");
            }
            pause =
                if began.elapsed() > DIAL_DEADLINE + FIRST_RETRY { FIRST_RETRY } else { (pause * 2).min(LAST_RETRY) };
            last_failure = failure;
            // All agents lose a gateway at the same moment.
            sleep(pause.mul_f32(0.5 + fastrand::f32() / 2.0)).await;
        }
    }

    async fn serve(&self, hub: &Server, hub_id: &str) -> anyhow::Result<()> {
        let Some(address) = Address::find(hub, self.url.as_deref()).await? else { return Ok(()) };
        let speaker = format!("the agent of {}", self.cluster);
        let relay = Arc::new(Relay::new(&self.cluster, speaker, &self.member, self.consent, hub, hub_id)?);
        let dialled = dial(address.config(hub.config())?, route::own(&self.cluster, "tunnel")).await;
        let connection = dialled.with_context(|| format!("cannot use the gateway at {}", address.url))?;
        tracing::info!(url = address.url, "opened a tunnel to the gateway");
        let reply = |request: Request| {
            let (relay, hub) = (relay.clone(), hub.clone());
            async move {
                if request.uri().path() == TOKEN_PATH {
                    return json_response(json!(hub.config().auth_info)["token"].to_string());
                }
                relay.log(&request);
                relay.answer(request).await
            }
        };
        answer(connection, reply).await.context("the tunnel has broken")
    }
}
