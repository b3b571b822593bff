//! `eskadra gateway`

use anyhow::Context;
use eskadra_api::ObjectKey;
use eskadra_gateway::server::{HostService, Settings};
use eskadra_runtime::{Readiness, Server};

use super::parse;
use crate::daemon;
use crate::kubeconfig::HubOptions;

#[derive(clap::Args)]
pub struct Options {
    /// Where to serve HTTPS.
    #[arg(long, value_name = "ADDR", default_value = ":8443")]
    listen: String,
    /// Where users and agents reach it [default: where --service is; or else --listen, at the hub's host if that names none]
    #[arg(long, value_name = "URL", value_parser = parse::server_url)]
    url: Option<String>,
    /// The Service in front of this pod. ClusterProfiles then go to the pod's own cluster, and not to the hub.
    #[arg(long, value_name = "NAME")]
    service: Option<String>,
    /// The other replicas. A host stands for all its addresses, as a headless Service has them.
    #[arg(long, value_name = "HOST:PORT", value_delimiter = ',')]
    peers: Vec<String>,
    /// Publish a ClusterProfile for each member in these namespaces.
    #[arg(long, value_name = "NAMESPACE", value_delimiter = ',', value_parser = parse::namespace)]
    cluster_profile_namespaces: Vec<String>,
    #[command(flatten)]
    hub: HubOptions,
    #[command(flatten)]
    probes: daemon::Probes,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let (stop, listener, readiness) =
        (daemon::stop_signal()?, daemon::listen(&options.listen).await?, Readiness::default());
    let _endpoints = options.probes.serve(readiness.clone()).await?;
    let (hub, renewals) = options.hub.connect_for_good().await?;
    let service =
        options.service.as_deref().map(host_service).transpose().context("--service needs a pod's own cluster")?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), address = %listener.local_addr()?, "serving the gateway");
    let settings = Settings {
        url: options.url,
        service,
        peers: options.peers,
        profile_namespaces: options.cluster_profile_namespaces,
    };
    tokio::select! {
        () = stop => Ok(()),
        () = renewals => Ok(()),
        result = eskadra_gateway::server::run(&hub, listener, settings, &readiness) => result,
    }
}

fn host_service(name: &str) -> anyhow::Result<HostService> {
    let config = kube::Config::incluster()?;
    Ok(HostService { key: ObjectKey::namespaced(&config.default_namespace, name), host: Server::host(config)? })
}
