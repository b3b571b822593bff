//! `eskadra hub`

use std::time::Duration;

use eskadra_agent::Probing;
use eskadra_api::cluster::LEASE_DURATION;
use eskadra_fleet::failover::{Settings, parse_limit};
use eskadra_runtime::{Readiness, hub_record};

use crate::hub::failover;
use crate::kubeconfig::HubOptions;
use crate::{daemon, hub};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    hub: HubOptions,
    #[command(flatten)]
    daemon: daemon::Options,
    #[command(flatten)]
    probing: super::ProbingOptions,
    #[command(flatten)]
    skips: super::SkipOptions,
    /// How long a member may be not Ready before the workloads whose policy has failover.cluster leave it.
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = parse_limit)]
    failover_after: Duration,
    /// How long an evicted copy is kept for a replacement that works only in part, or `never` to give up.
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = parse_limit)]
    graceful_eviction_timeout: Duration,
    /// How long purgeMode Directly waits for the old copy to be gone before it starts the new one, or `never`.
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = parse_limit)]
    fence_timeout: Duration,
    /// The most workloads to evict in a second; 0 is no limit.
    #[arg(long, value_name = "N", default_value = "0", value_parser = super::parse::rate)]
    eviction_rate: f64,
}

impl Options {
    fn failover(&self) -> failover::Options {
        let Probing { period, failure_threshold, success_threshold } = self.probing.get();
        // Push and pull members are given up on at different times, and each is looked at only once a period.
        let lag = LEASE_DURATION.abs_diff(failure_threshold).max(success_threshold);
        let settings = Settings {
            failover_after: self.failover_after,
            grace: self.graceful_eviction_timeout,
            fence_timeout: self.fence_timeout,
            settle: lag.saturating_add(period.saturating_mul(2)),
        };
        failover::Options { settings, rate: self.eviction_rate }
    }
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let ((server, follow_certificates), readiness) = (options.hub.connect_for_good().await?, Readiness::default());
    // The Lease has the name and the namespace of the hub's record, and `init` makes that namespace.
    let set_up = hub_record::wait_for(&server, &readiness);
    let controllers =
        |since| hub::run(&server, since, options.probing.get(), options.skips.get(), options.failover(), &readiness);
    tokio::select! {
        result = options.daemon.run((&server, hub_record::key()), &readiness, set_up, controllers) => result,
        () = follow_certificates => Ok(()),
    }
}
