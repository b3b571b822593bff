//! The gateway: serves HTTPS, finds out who calls, and hands what the hub allows them to a member's relay.

pub(crate) mod callers;
mod dispatch;
mod keys;
pub(crate) mod members;
mod publication;
mod tunnels;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::serve::Listener;
use eskadra_api::kinds;
use eskadra_api::registry::Registry;
use eskadra_runtime::{ApiError, Catalog, Readiness, Scope, Server, describe};
use eskadra_state::{Store, hub_record};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use self::callers::Callers;
use self::keys::Keys;
use self::members::Members;
pub use self::publication::HostService;
use crate::memo::Memo;
use crate::places::Places;
use crate::streams::KEEPALIVE;
use crate::{profiles, search};

/// On a handshake, and on a request's headers.
const GREETING_DEADLINE: Duration = Duration::from_secs(30);
const HUB_DEADLINE: Duration = Duration::from_secs(5);
/// How often the keys, the hub's client CA and the address are read again.
const PERIOD: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(2);

pub struct Settings {
    /// Where users and agents reach it [default: where its Service is, or else its listener]
    pub url: Option<String>,
    pub service: Option<HostService>,
    /// Each is a `HOST:PORT`, and stands for all the addresses of that host.
    pub peers: Vec<String>,
    pub profile_namespaces: Vec<String>,
}

pub(crate) struct Gateway {
    pub hub: Server,
    pub callers: Callers,
    pub members: Members,
    pub registries: Arc<Store<Registry>>,
    /// Each may hold a window's worth of memory.
    requests: Places,
    pub searches: Places,
    catalog: Memo<Arc<Catalog>>,
    /// `None` until the hub has first answered.
    keys: watch::Sender<Option<Arc<Keys>>>,
}

impl Gateway {
    pub(crate) async fn hub_catalog(&self) -> Result<Arc<Catalog>, ApiError> {
        self.catalog
            .get(String::new(), async { Catalog::fetch(&self.hub, &Catalog::default()).await.map(Arc::new) })
            .await
    }
}

/// Runs until the future is dropped. Every replica does the same, and none leads.
pub async fn run(
    hub: &Server,
    mut listener: TcpListener,
    settings: Settings,
    readiness: &Readiness,
) -> anyhow::Result<()> {
    let (listening_on, asked) = (listener.local_addr()?, hub.with_deadline(HUB_DEADLINE));
    let gateway = Arc::new(Gateway {
        callers: Callers::new(&asked),
        members: Members::new(hub, settings.peers.clone()),
        registries: Store::new(hub, &kinds::REGISTRY),
        requests: Places::new("requests and streams", 512, 16_384),
        searches: Places::new("searches", 2, 4),
        catalog: Memo::default(),
        keys: watch::Sender::default(),
        hub: asked,
    });
    hub_record::wait_for(hub, readiness).await;
    let _watches = [gateway.members.store.follow(Scope::default()), gateway.registries.follow(Scope::default())];
    let address = watch::Sender::default();
    let keep_up = async {
        loop {
            let refresh = async {
                let old = gateway.keys.borrow().clone();
                let keys = Keys::read(&gateway.hub, settings.url.as_deref(), old).await?;
                gateway.keys.send_replace(Some(keys.clone()));
                readiness.ready();
                address.send_replace(publication::publish(&gateway.hub, &settings, listening_on, &keys).await?);
                anyhow::Ok(address.borrow().is_some())
            };
            let refreshed = refresh.await;
            match &refreshed {
                Err(error) if gateway.keys.borrow().is_none() => readiness.blocked(describe(error.as_ref())),
                Err(error) => tracing::warn!("{}", describe(error.as_ref())),
                Ok(_) => {}
            }
            sleep(if matches!(refreshed, Ok(true)) { PERIOD } else { RETRY }).await;
        }
    };
    let accept = async {
        let _ = gateway.keys.subscribe().wait_for(Option::is_some).await;
        loop {
            tokio::spawn(serve(gateway.clone(), Listener::accept(&mut listener).await.0));
        }
    };
    gateway.members.store.synced().await;
    let _cuts = gateway.members.cut_tunnels_of_those_that_leave();
    tokio::join!(
        keep_up,
        accept,
        search::keep_statuses(&gateway),
        profiles::run(&gateway, &settings, address.subscribe())
    );
    Ok(())
}

async fn serve(gateway: Arc<Gateway>, stream: TcpStream) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    // Or a caller that vanishes would keep a quiet stream for ever.
    rustix::net::sockopt::set_socket_keepalive(&stream, true).ok()?;
    rustix::net::sockopt::set_tcp_keepidle(&stream, KEEPALIVE).ok()?;
    let keys = gateway.keys.borrow().clone()?;
    let stream = timeout(GREETING_DEADLINE, keys.acceptor.accept(stream)).await.ok()?.ok()?;
    let certified =
        stream.get_ref().1.peer_certificates().and_then(|chain| callers::User::of_certificate(chain.first()?));
    let service = hyper::service::service_fn(move |request: http::Request<hyper::body::Incoming>| {
        let (gateway, certified) = (gateway.clone(), certified.clone());
        async move { Ok::<_, Infallible>(dispatch::answer(&gateway, certified, request.map(Body::new)).await) }
    });
    let mut http = hyper::server::conn::http1::Builder::new();
    let connection = http
        .timer(TokioTimer::new())
        .header_read_timeout(GREETING_DEADLINE)
        .serve_connection(TokioIo::new(stream), service);
    connection.with_upgrades().await.ok()
}
