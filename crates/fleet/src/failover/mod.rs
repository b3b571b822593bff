//! When a workload leaves a cluster, and what becomes of its copy there.
//!
//! A template's reconcile calls [`decide`] before its binding is scheduled, and [`follow`] after. Neither has a client or
//! reads a clock, and the scheduler is handed in, so the same answers can be had without a hub.

mod brake;
mod decide;
mod eviction_cause;
mod json_path;
mod progress;
mod rate_limiter;
mod review;
mod settings;
mod state;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

pub use brake::Outage;
pub use decide::{Dispatcher, decide};
use eskadra_api::binding::Binding;
use eskadra_api::cluster::Cluster;
use eskadra_api::eviction::{EvictionReport, Phase, Purge};
use eskadra_api::{GroupKind, Time};
use eskadra_interpreter::Site;
pub use eviction_cause::tolerance;
use k8s_openapi::jiff::Timestamp;
pub use progress::follow;
pub use rate_limiter::RateLimiter;
pub use review::{unreadable_paths, unusable_tolerations};
pub use settings::Settings;

/// All that a decision about one template rests on, besides its binding.
pub struct Situation<'a> {
    pub settings: Settings,
    pub kind: &'a GroupKind,
    /// Every member that is not leaving the fleet.
    pub sites: &'a [Site<'a>],
    /// Changes with the template's spec and overrides, replicas aside. Only application failover has one.
    pub revision: Option<&'a str>,
    /// Why nothing can be scheduled or sent, if that is so.
    pub standstill: Option<&'a str>,
    /// It is a Job that has ended.
    pub is_finished: bool,
    /// It is a namespace that every member gets, whatever its binding says.
    pub follows_hub: bool,
    /// The clusters in which it stays for the pods of its policy's workloads.
    pub kept_for_pods: BTreeSet<String>,
    /// The binding's clusters or shares have yet to be stored.
    pub has_new_shares: bool,
    pub outage: Option<Outage>,
    /// Since when the hub has watched the fleet with no such outage.
    pub calm_since: &'a Time,
    pub now: &'a Time,
}

/// What the rest of the reconcile needs to know.
#[derive(Debug, Default)]
pub struct EvictionPlan {
    /// Clusters that the scheduler must not newly choose.
    pub barred: BTreeSet<String>,
    /// What becomes of each evicted copy.
    pub purges: BTreeMap<String, Purge>,
    /// By cluster.
    pub reports: Vec<EvictionReport>,
    /// When the passing of time alone may change any of this.
    pub recheck: Option<Duration>,
}

impl EvictionPlan {
    fn report(&mut self, cluster: &str, phase: Phase, message: String) {
        self.reports.push(EvictionReport { cluster_name: cluster.to_owned(), phase, message });
    }

    fn look_again(&mut self, delay: Duration) {
        self.recheck = self.recheck.into_iter().chain([delay]).min();
    }
}

impl<'a> Situation<'a> {
    fn site(&self, cluster: &str) -> Option<&Site<'a>> {
        self.sites.iter().find(|site| site.cluster.name() == cluster)
    }

    fn time_until(&self, moment: Timestamp) -> Option<Duration> {
        Duration::try_from(moment.duration_since(self.now.0)).ok().filter(|left| !left.is_zero())
    }

    /// Whether the cluster runs its share of the binding as it now is, and is healthy.
    fn has_arrived(&self, binding: &Binding, cluster: &str) -> bool {
        self.site(cluster)
            .is_some_and(|site| site.cluster.status.is_ready() && site.can_take_over() && was_well(binding, site))
    }

    /// Whether every cluster of the binding has. One that is out of sight need not, if it had when last seen. One that
    /// gains nothing need only be healthy.
    fn is_replaced(&self, binding: &Binding) -> bool {
        let targets = || binding.spec.clusters.iter().map(|target| target.name.as_str());
        let tasks = &binding.spec.graceful_eviction_tasks;
        let gains = |name: &str| {
            binding.spec.is_divided()
                || tasks.iter().any(|task| task.clusters_before_failover.iter().all(|old| old != name))
        };
        targets().all(|name| {
            self.site(name).is_some_and(|site| was_well(binding, site) && (site.can_take_over() || !gains(name)))
        }) && targets().any(|name| self.has_arrived(binding, name))
    }
}

fn was_well(binding: &Binding, site: &Site) -> bool {
    let target = binding.spec.clusters.iter().find(|target| target.name == site.cluster.name());
    target.is_some_and(|target| site.replicas() >= binding.spec.replicas.map(|_| target.share()))
        && site.is_applied()
        && site.live_work().is_some_and(|work| work.is_healthy())
}

/// Whether the scheduler would put a copy on the cluster again as soon as it could.
fn belongs_on(binding: &Binding, cluster: &Cluster) -> bool {
    let Some(placement) = &binding.spec.placement else { return true };
    let is_divided = binding.spec.is_divided() && !(binding.is_autoscaled() && placement.strategy().is_weighted());
    let in_use = binding.affinity_name();
    let group = placement.cluster_affinities.iter().find(|candidate| Some(&candidate.affinity_name) == in_use.as_ref());
    let affinity = group.map(|named| &named.affinity).or(placement.cluster_affinity.as_ref());
    !is_divided && placement.spread_constraints.is_empty() && affinity.is_none_or(|wanted| wanted.matches(cluster))
}

/// A time so far off that it cannot be told never comes.
fn after(start: &Time, wait: Duration) -> Timestamp {
    start.0.checked_add(wait).unwrap_or(Timestamp::MAX)
}

/// A negative count is none.
fn seconds(count: impl Into<i64>) -> Duration {
    Duration::from_secs(count.into().max(0).unsigned_abs())
}
