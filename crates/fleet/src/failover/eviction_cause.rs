//! Why a workload should leave a cluster, and when.

use std::time::Duration;

use eskadra_api::Time;
use eskadra_api::binding::Binding;
use eskadra_api::cluster::{Cluster, Taint, TaintEffect};
use eskadra_api::eviction::{Confirmation, EvictionTask, Phase};
use eskadra_api::keys::{FIELD_MANAGER, taint};
use eskadra_api::placement::Toleration;
use eskadra_api::work::Health;
use eskadra_interpreter::Site;
use k8s_openapi::jiff::Timestamp;

use super::{Situation, after, seconds};
use crate::taints;

const DEFAULT_TOLERATION: i32 = 300;
/// How long agents take to correct a health that went stale while the hub was away.
const FRESH_REPORTS: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cause {
    Taint,
    Drain,
    NotReady,
    Application,
}

impl Cause {
    /// The `reason` and the `producer` of its task.
    pub(super) fn marks(self, binding: &Binding) -> (&'static str, &'static str) {
        match self {
            Self::Taint => ("TaintUntolerated", "TaintManager"),
            Self::Drain => ("Drain", FIELD_MANAGER),
            Self::NotReady => ("ClusterNotReady", FIELD_MANAGER),
            Self::Application if binding.is_namespaced() => {
                ("ApplicationFailure", "resource-binding-application-failover-controller")
            }
            Self::Application => ("ApplicationFailure", "cluster-resource-binding-application-failover-controller"),
        }
    }

    /// `None` for a task that someone else wrote.
    pub(super) fn of(task: &EvictionTask, binding: &Binding) -> Option<Self> {
        let is_it = |cause: &Self| cause.marks(binding) == (task.reason.as_str(), task.producer.as_str());
        [Self::Taint, Self::Drain, Self::NotReady, Self::Application].into_iter().find(is_it)
    }
}

/// The most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Due {
    Now,
    Paused,
    At(Timestamp),
    NotEnabled,
    Tolerated,
}

pub(super) struct EvictionCause {
    pub due: Due,
    pub cause: Cause,
    /// The trouble, in words.
    pub what: String,
}

impl EvictionCause {
    /// Whether the cluster is no place for the workload now.
    pub(super) fn is_present(&self) -> bool {
        self.due <= Due::Paused
    }

    /// What to report while it is not due.
    pub(super) fn report(&self, cluster: &Cluster, situation: &Situation) -> (Phase, String) {
        let what = &self.what;
        match (self.due, situation.outage) {
            (Due::Paused, Some(outage)) if !cluster.status.is_ready() => (
                Phase::Paused,
                format!("{what}, but {outage}; `eskadra confirm-down {}` lets it go on", cluster.name()),
            ),
            (Due::Paused, Some(outage)) => (Phase::Paused, format!("{what}, but {outage}")),
            (Due::At(moment), _) if moment == Timestamp::MAX => {
                (Phase::Tolerated, format!("{what}, which is borne without a limit"))
            }
            (Due::At(moment), _) => (Phase::Waiting, format!("{what}; unless that ends, it is left at {moment}")),
            (Due::NotEnabled, _) => (
                Phase::NotEnabled,
                format!("{what}; nothing moves, as the policy does not have `spec.failover.cluster: {{}}`"),
            ),
            _ => (Phase::Tolerated, format!("{what}, which the policy's clusterTolerations bear without a limit")),
        }
    }
}

/// How long a taint is borne: by the first toleration that matches it. `None` is for ever.
pub fn tolerance(tolerations: &[Toleration], taint: &Taint) -> Option<Duration> {
    match tolerations.iter().find(|toleration| toleration.tolerates(taint)) {
        Some(toleration) => toleration.toleration_seconds.map(seconds),
        None => Some(Duration::ZERO),
    }
}

/// The most pressing reason to leave a cluster, if there is any.
pub(super) fn worst(binding: &Binding, site: &Site, situation: &Situation) -> Option<EvictionCause> {
    let cluster = site.cluster;
    let evicting = cluster.spec.taints.iter().filter(|taint| taint.effect == TaintEffect::NoExecute);
    let causes = evicting.map(|taint| of_taint(binding, cluster, taint, situation));
    let others = [of_ill_health(binding, cluster, situation), of_application(binding, site, situation)];
    causes
        .chain(others.into_iter().flatten())
        .min_by_key(|eviction_cause| (eviction_cause.due, eviction_cause.cause != Cause::Drain))
}

fn of_taint(binding: &Binding, cluster: &Cluster, evicting: &Taint, situation: &Situation) -> EvictionCause {
    let moment = tolerance(binding.spec.tolerations(), evicting).map(|borne| match &evicting.time_added {
        _ if borne.is_zero() => situation.now.0,
        added => after(added.as_ref().unwrap_or(situation.now), borne),
    });
    let due = match moment {
        Some(moment) if taints::is_from_policy(cluster, evicting) => automatic(moment, cluster, situation),
        Some(moment) => at(moment, situation),
        None => Due::Tolerated,
    };
    let cause = if evicting.key == taint::DRAIN { Cause::Drain } else { Cause::Taint };
    EvictionCause { due, cause, what: format!("it has the taint {}", evicting.id()) }
}

fn of_ill_health(binding: &Binding, cluster: &Cluster, situation: &Situation) -> Option<EvictionCause> {
    let since = down_since(cluster, situation)?;
    let due = match binding.spec.failover.as_ref().and_then(|failover| failover.cluster.as_ref()) {
        None => Due::NotEnabled,
        Some(_) if Confirmation::of(cluster).is_some() => Due::Now,
        Some(_) => automatic(after(since, situation.settings.of(&binding.metadata).failover_after), cluster, situation),
    };
    Some(EvictionCause { due, cause: Cause::NotReady, what: format!("it has not been Ready since {}", since.0) })
}

fn of_application(binding: &Binding, site: &Site, situation: &Situation) -> Option<EvictionCause> {
    let (asked, name) = (binding.spec.failover.as_ref()?.application.as_ref()?, site.cluster.name());
    if site.health() != Health::Unhealthy || !binding.spec.uses(name) {
        return None;
    }
    let report = binding.status.report_of(name);
    let report = report.filter(|_| binding.status.timed_revision.as_deref() == situation.revision);
    let since = report.and_then(|reported| reported.unhealthy_since.as_ref()).unwrap_or(situation.now);
    let borne = seconds(asked.decision_conditions.toleration_seconds.unwrap_or(DEFAULT_TOLERATION));
    let moment = after(since, borne).max(after(situation.calm_since, FRESH_REPORTS));
    let what = format!("the copy there has been unhealthy since {}", since.0);
    Some(EvictionCause { due: automatic(moment, site.cluster, situation), cause: Cause::Application, what })
}

fn down_since<'a>(cluster: &'a Cluster, situation: &Situation<'a>) -> Option<&'a Time> {
    let changed = cluster.status.ready().and_then(|ready| ready.last_transition_time.as_ref());
    (!cluster.status.is_ready())
        .then(|| changed.or(cluster.metadata.creation_timestamp.as_ref()).unwrap_or(situation.now))
}

/// What nobody asked for just now waits until the hub can trust its own view of the fleet.
fn automatic(moment: Timestamp, cluster: &Cluster, situation: &Situation) -> Due {
    if Confirmation::of(cluster).is_some() {
        return at(moment, situation);
    }
    if situation.outage.is_some() && moment != Timestamp::MAX {
        return Due::Paused;
    }
    let changed = down_since(cluster, situation).map(|since| since.max(situation.calm_since));
    at(changed.map_or(moment, |changed| moment.max(after(changed, situation.settings.settle))), situation)
}

fn at(moment: Timestamp, situation: &Situation) -> Due {
    if moment <= situation.now.0 { Due::Now } else { Due::At(moment) }
}
