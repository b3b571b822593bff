//! `eskadra join`

use std::path::PathBuf;

use anyhow::Context;
use eskadra_api::cluster::ClusterSpec;
use eskadra_api::consent::Consent;
use eskadra_fleet::join::{UNUSABLE, join};
use eskadra_runtime::kubeconfig;

use super::{MemberOptions, parse};
use crate::daemon::stop_signal;
use crate::kubeconfig::HubOptions;
use crate::terminal::{remark, say};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    member: MemberOptions,
    #[command(flatten)]
    hub: HubOptions,
    /// The member's kubeconfig, with an administrator's rights [default: $KUBECONFIG or ~/.kube/config]
    #[arg(long, value_name = "FILE", required_unless_present = "cluster_context")]
    cluster_kubeconfig: Option<PathBuf>,
    /// The context to use in it [default: the current one]
    #[arg(long, value_name = "NAME")]
    cluster_context: Option<String>,
    /// Where the hub reaches the member [default: the address in the member's kubeconfig]
    #[arg(long, value_name = "URL", value_parser = parse::server_url)]
    api_endpoint: Option<String>,
    /// A proxy that the hub reaches the member through [default: the one in the member's kubeconfig]
    #[arg(long, value_name = "URL", value_parser = parse::proxy_url)]
    proxy_url: Option<String>,
    /// What the hub's users may do there, beyond reading its workloads and their logs: exec, proxy, both, or none [default: as before, or none]
    #[arg(long, value_name = "LIST")]
    allow: Option<Consent>,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let hub = options.hub.connect().await?;
    let kubeconfig = kubeconfig::load(options.cluster_kubeconfig.as_deref(), options.cluster_context.as_deref()).await;
    let route =
        ClusterSpec { api_endpoint: options.api_endpoint, proxy_url: options.proxy_url, ..ClusterSpec::default() };
    join(&hub, kubeconfig.context(UNUSABLE)?, options.member.new_cluster(route), options.allow, remark, stop_signal)
        .await?;
    let name = options.member.name;
    if let Some(allowed) = options.allow {
        remark(&format!("Within 10 s, all that it allows beyond reading is: {allowed}."));
    }
    say(&format!("{name} has joined. To follow it: kubectl wait --for=condition=Ready mcl/{name}"));
    Ok(())
}
