//! The caller's side: finds the gateway, and gives each member as a server.

pub mod describe;
pub mod events;
pub mod forward;
pub mod jsonpath;
pub mod pods;
pub mod session;
pub mod usage;

use std::time::Duration;

use anyhow::Context;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use eskadra_runtime::Server;
use serde_json::{Value, json};

use crate::address::Address;
use crate::route;

const GREETING_DEADLINE: Duration = Duration::from_secs(3);
/// Longer than the gateway's own, so that its answer says which hop has failed.
const DEADLINE: Duration = Duration::from_secs(10);

const BUFFER_BYTES: usize = 32 << 10;
/// Below the idle limits of load balancers.
const PING_PERIOD: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Client(Server);

impl Client {
    /// `url` replaces the one that is published.
    pub async fn connect(hub: &Server, url: Option<&str>) -> anyhow::Result<Self> {
        let address = find(hub, url).await?;
        let gateway = Server::member(address.config(hub.config())?)?;
        let greeting = gateway.with_deadline(GREETING_DEADLINE).get_text(route::HEALTH, "*/*").await;
        greeting.map_err(|error| {
            let cause = error.to_string().replace("cannot reach the API server: ", "").replace("the API server", "it");
            anyhow::anyhow!(
                "the gateway at {} cannot be reached ({cause}), and --gateway-url names no other way",
                address.url
            )
        })?;
        Ok(Self(gateway.with_deadline(DEADLINE)))
    }

    /// What the hub has sent there, under the hub's RBAC.
    pub fn workloads(&self, member: &str) -> Server {
        self.0.under(route::own(member, "workloads"))
    }

    /// Its whole API, under its own RBAC.
    pub fn proxy(&self, member: &str) -> Server {
        self.0.under(route::proxy(member))
    }

    pub async fn members(&self, namespace: &str) -> anyhow::Result<Vec<String>> {
        Ok(serde_json::from_str(&self.0.get_text(&route::members(namespace), "application/json").await?)?)
    }
}

async fn find(hub: &Server, url: Option<&str>) -> anyhow::Result<Address> {
    Address::find(&hub.with_deadline(DEADLINE), url).await?.context("the hub has no gateway")
}

/// The `cluster` of a kubeconfig for one member's whole API, or else for searches.
pub async fn kubeconfig_cluster(hub: &Server, url: Option<&str>, member: Option<&str>) -> anyhow::Result<Value> {
    let Address { url, ca_bundle, server_name } = find(hub, url).await?;
    let path = member.map_or_else(|| route::SEARCH_PROXY.to_owned(), route::proxy);
    Ok(
        json!({"server": url + &path, "certificate-authority-data": BASE64_STANDARD.encode(ca_bundle), "tls-server-name": server_name}),
    )
}
