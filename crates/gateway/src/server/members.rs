//! The way to each member's relay: in this process, through a tunnel, or through the replica that has the tunnel.

use std::collections::HashMap;
use std::sync::Arc;

use eskadra_api::cluster::{Cluster, SyncMode};
use eskadra_api::{ApiKind, ObjectKey, kinds};
use eskadra_runtime::{RawObject, Server};
use eskadra_state::credentials::{Credentials, Endpoint};
use eskadra_state::{Cached, Entry, Store, Subscription};
use futures::FutureExt;
use futures::future::{join_all, select_ok};
use http::StatusCode;
use parking_lot::Mutex;

use super::Gateway;
use super::keys::Keys;
use crate::memo::Memo;
use crate::problem::Problem;
use crate::relay::Relay;
use crate::tunnel::{self, Tunnel};
use crate::{Request, Response, route};

/// A Cluster, without the large parts of its status.
pub(crate) struct Member(pub Cluster);

impl Cached for Member {
    type Index = ();

    fn read(_: &ApiKind, object: &RawObject) -> Result<Self, serde_json::Error> {
        let mut cluster: Cluster = object.parse_unmanaged()?;
        (cluster.status.api_enablements, cluster.status.free_capacity, cluster.status.resource_summary) =
            Default::default();
        Ok(Self(cluster))
    }
}

/// With what it was made from.
struct PushRelay {
    credentials: Credentials,
    keys: Arc<Keys>,
    relay: Arc<Relay>,
}

/// By member.
type Tunnels = Arc<Mutex<HashMap<String, Vec<Tunnel>>>>;

pub(crate) struct Members {
    pub store: Arc<Store<Member>>,
    peers: Vec<String>,
    /// The newest last. An agent's last tunnel may not have timed out yet, or may still carry streams.
    tunnels: Tunnels,
    through_peers: Mutex<HashMap<String, Tunnel>>,
    credentials: Memo<Credentials>,
    relays: Mutex<HashMap<String, PushRelay>>,
}

impl Members {
    pub(super) fn new(hub: &Server, peers: Vec<String>) -> Self {
        let (tunnels, through_peers, credentials, relays) = Default::default();
        Self { store: Store::new(hub, &kinds::CLUSTER), peers, tunnels, through_peers, credentials, relays }
    }

    pub(super) fn get(&self, name: &str) -> Result<Arc<Entry<Member>>, Problem> {
        let missing = || Problem::new(StatusCode::NOT_FOUND, format!("the fleet has no member {name}"));
        self.store.get(&ObjectKey::cluster_scoped(name)).ok_or_else(missing)
    }

    pub(super) fn add_tunnel(&self, member: &str, tunnel: Tunnel) {
        self.tunnels.lock().entry(member.to_owned()).or_default().push(tunnel);
        self.forget_closed_tunnels(member);
    }

    /// A member's agent has no use for more than two.
    pub(super) fn forget_closed_tunnels(&self, member: &str) {
        let mut tunnels = self.tunnels.lock();
        let mut open = Vec::from_iter(tunnels.remove(member).into_iter().flatten().filter(Tunnel::is_open));
        open.drain(..open.len().saturating_sub(2)).for_each(|oldest| oldest.end.cancel());
        tunnels.extend((!open.is_empty()).then(|| (member.to_owned(), open)));
    }

    pub(super) fn own_tunnel(&self, member: &str) -> Option<Tunnel> {
        self.tunnels.lock().get(member)?.iter().rfind(|tunnel| tunnel.is_open()).cloned()
    }

    pub(super) fn cut_tunnels_of_those_that_leave(&self) -> Subscription {
        let tunnels = self.tunnels.clone();
        self.store.subscribe(move |change| {
            if change.old.is_some_and(|old| change.new.is_none_or(|new| new.uid != old.uid)) {
                tunnels.lock().remove(&change.key.name).into_iter().flatten().for_each(|tunnel| tunnel.end.cancel());
            }
        })
    }

    /// Every replica is asked, and the first that has the tunnel answers for as long as it does.
    async fn tunnel_through_peer(&self, member: &str, keys: &Keys) -> Option<Tunnel> {
        if let Some(open) = self.through_peers.lock().get(member).filter(|tunnel| tunnel.is_open()) {
            return Some(open.clone());
        }
        let addresses = join_all(self.peers.iter().map(tokio::net::lookup_host)).await.into_iter().flatten().flatten();
        let dials = Vec::from_iter(addresses.filter_map(|address| {
            let (ca_bundle, server_name) = (Some(keys.ca_bundle.clone()), Some(eskadra_api::keys::GATEWAY.to_owned()));
            let peer = Endpoint { url: format!("https://{address}"), ca_bundle, server_name, proxy: None };
            Some(tunnel::dial(peer.config(&keys.peer_token).ok()?, route::own(member, "peer")).boxed())
        }));
        let (connection, _) = select_ok(Some(dials).filter(|dials| !dials.is_empty())?).await.ok()?;
        let tunnel = Tunnel::over(connection).await.ok()?;
        let mut known = self.through_peers.lock();
        known.retain(|_, tunnel| tunnel.is_open());
        // Another request may have been quicker.
        Some(known.entry(member.to_owned()).or_insert(tunnel).clone())
    }

    async fn relay_for(&self, hub: &Server, member: &Entry<Member>, keys: Arc<Keys>) -> Result<Arc<Relay>, Problem> {
        let name = &member.key.name;
        let unusable =
            |cause: &dyn std::fmt::Display| Problem::unavailable(format!("the gateway cannot call {name}: {cause}"));
        let read = async {
            Credentials::read(hub, &member.0.spec).await.map_err(Problem::of_hub)?.map_err(|error| unusable(&error))
        };
        let credentials = self.credentials.get(format!("{} {:?}", member.uid, member.generation), read).await?;
        let mut relays = self.relays.lock();
        if let Some(known) = relays.get(name).filter(|it| it.credentials == credentials && Arc::ptr_eq(&it.keys, &keys))
        {
            return Ok(known.relay.clone());
        }
        let server = credentials.connect().map_err(|error| unusable(&error))?;
        let relay = Relay::new(name, "the gateway".to_owned(), &server, credentials.consent, hub, &keys.hub_id);
        let relay = Arc::new(relay.map_err(|error| unusable(&error))?);
        relays.retain(|name, _| self.get(name).is_ok());
        relays.insert(name.clone(), PushRelay { credentials, keys, relay: relay.clone() });
        Ok(relay)
    }
}

impl Gateway {
    pub(super) fn keys(&self) -> Result<Arc<Keys>, Problem> {
        self.keys.borrow().clone().ok_or_else(|| Problem::unavailable("the gateway is starting"))
    }

    pub(crate) fn hub_id(&self) -> Result<String, Problem> {
        Ok(self.keys()?.hub_id.clone())
    }

    /// `request` is one that an [`Order`](crate::relay::Order) has made.
    pub(crate) async fn send(&self, name: &str, request: Request) -> Result<Response, Problem> {
        let (member, keys) = (self.members.get(name)?, self.keys()?);
        if member.0.spec.sync_mode == SyncMode::Push {
            return Ok(self.members.relay_for(&self.hub, &member, keys).await?.answer(request).await);
        }
        let tunnel = match self.members.own_tunnel(name) {
            Some(tunnel) => Some(tunnel),
            None => self.members.tunnel_through_peer(name, &keys).await,
        };
        let why = if member.0.status.is_ready() {
            "its log says why, unless it is older than 0.2.0"
        } else {
            "the member is not Ready"
        };
        let tunnel = tunnel
            .ok_or_else(|| Problem::unavailable(format!("the agent of {name} has no tunnel to the gateway; {why}")))?;
        through(tunnel, name, request).await
    }
}

pub(super) async fn through(tunnel: Tunnel, member: &str, request: Request) -> Result<Response, Problem> {
    let broken = |error| {
        Problem::new(StatusCode::BAD_GATEWAY, format!("the tunnel to the agent of {member} has broken: {error}"))
    };
    tunnel.send(request).await.map_err(broken)
}
