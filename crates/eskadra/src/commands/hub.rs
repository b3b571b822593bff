//! `eskadra hub`

use eskadra_runtime::{Readiness, hub_id};

use crate::kubeconfig::HubOptions;
use crate::{daemon, hub};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    hub: HubOptions,
    #[command(flatten)]
    daemon: daemon::Options,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let (server, readiness) = (options.hub.connect().await?, Readiness::default());
    // The Lease has the name and the namespace of the ID's record, and `init` makes that namespace.
    let set_up = hub_id::wait_for(&server, &readiness);
    let controllers = || hub::run(&server, options.daemon.probing(), &readiness);
    options.daemon.run((&server, hub_id::key()), &readiness, set_up, controllers).await
}
