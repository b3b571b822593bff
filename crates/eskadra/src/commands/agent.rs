//! `eskadra agent`

use std::path::PathBuf;

use anyhow::Context;
use eskadra_api::ObjectKey;
use eskadra_runtime::{Readiness, Server};

use crate::daemon;
use crate::kubeconfig::{self, HubOptions};

#[derive(clap::Args)]
pub struct Options {
    /// The name of this member's Cluster on the hub.
    #[arg(long, value_name = "NAME", value_parser = super::cluster_name)]
    cluster_name: String,
    #[command(flatten)]
    hub: HubOptions,
    /// The member's kubeconfig [default: the pod's own cluster]
    #[arg(long, value_name = "FILE")]
    cluster_kubeconfig: Option<PathBuf>,
    /// The context to use in it [default: the current one]
    #[arg(long, value_name = "NAME", requires = "cluster_kubeconfig")]
    cluster_context: Option<String>,
    #[command(flatten)]
    daemon: daemon::Options,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let hub = options.hub.connect().await?;
    // Never the user's current context: that may well be the hub, or another member.
    let config = match &options.cluster_kubeconfig {
        Some(path) => kubeconfig::load(Some(path), options.cluster_context.as_deref()).await,
        None => kube::Config::incluster().context("this is not a pod, so give --cluster-kubeconfig"),
    };
    let config = config.context("cannot use the member's kubeconfig")?;
    // Replicas agree in the member, in their own namespace, so that an agent cut off from the hub still repairs drift.
    let lease = ObjectKey::namespaced(&config.default_namespace, &format!("eskadra-agent-{}", options.cluster_name));
    let (member, readiness) =
        (Server::member(config).context("cannot use the member's kubeconfig")?, Readiness::default());
    let agent =
        || eskadra_agent::pull(&options.cluster_name, &hub, member.clone(), options.daemon.probing(), &readiness);
    options.daemon.run((&member, lease), &readiness, async {}, agent).await
}
