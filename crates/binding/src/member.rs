//! How far a template has got in one cluster, and why no further.

use eskadra_api::Condition;
use eskadra_api::binding::{ClusterReport, Unapplied};
use eskadra_api::condition::shorten;
use eskadra_api::reason::WorkReason;
use eskadra_api::work::{self, Health};
use eskadra_interpreter::Site;
use eskadra_interpreter::merge::{Delivery, Member};

use crate::{Outcome, Step};

pub(crate) const MAX_CLUSTER_MESSAGE: usize = 768;

pub(crate) fn member<'a>(site: &Site<'a>, outcome: &Outcome) -> Member<'a> {
    let cluster = site.cluster.name();
    let applied = site.live_work().and_then(|work| work.current(work::APPLIED));
    let delivery = if let Some(cause) = outcome.failures.get(cluster) {
        Delivery::Failed(cause.clone())
    } else if let Some(outage) = outage(site) {
        Delivery::Unseen(outage)
    } else if site.work.is_some() && site.live_work().is_none() {
        Delivery::Pending(removal(site))
    } else if let Some(lack) = site.lack {
        Delivery::Failed(lack.to_owned())
    } else if let Some(why) = outcome.staging.held.get(cluster).filter(|_| applied.is_none_or(Condition::is_true)) {
        Delivery::Held(why.clone())
    } else if outcome.plan.steps.get(cluster) == Some(&Step::Withhold) {
        Delivery::Pending("waiting until the evicted copy is gone".to_owned())
    } else {
        match applied {
            Some(applied) if applied.is_true() => Delivery::Applied,
            Some(applied) if applied.reason == WorkReason::SuspendDispatching => {
                Delivery::Pending(applied.message.clone())
            }
            Some(applied) => Delivery::Failed(applied.message.clone()),
            None => Delivery::Pending("waiting for its agent".to_owned()),
        }
    };
    // Health that was judged before the present manifest arrived says nothing about it.
    let health = if applied.is_some() { site.health() } else { Health::Unknown };
    Member {
        cluster,
        replicas: site.replicas(),
        overridden_replicas: overridden_replicas(site),
        autoscaler: site.autoscaler(),
        delivery,
        health,
        causes: site.causes(),
        status: site.status(),
        generation: site.live_work().and_then(|work| work.status.manifest_statuses.first()?.generation),
    }
}

fn overridden_replicas(site: &Site) -> Option<i32> {
    let count = site.live_work()?.manifests().first()?["spec"]["replicas"].as_i64()?.try_into().ok()?;
    (site.replicas()? != count).then_some(count)
}

fn outage(site: &Site) -> Option<String> {
    match site.cluster.status.ready() {
        Some(ready) if ready.is_true() => None,
        Some(Condition { last_transition_time: Some(since), message, .. }) => {
            Some(format!("not Ready since {}: {message}", since.0))
        }
        _ => Some("it has never been Ready".to_owned()),
    }
}

pub(crate) fn removal(site: &Site) -> String {
    let refusal = site.work.and_then(|work| work.current(work::REMOVED)).filter(|removed| !removed.is_true());
    match outage(site).or(refusal.map(|removed| removed.message.clone())) {
        Some(cause) => format!("the old copy is not removed yet: {cause}"),
        None => "the old copy is being removed".to_owned(),
    }
}

pub(crate) fn cause(delivery: &Delivery) -> Option<&str> {
    match delivery {
        Delivery::Applied => None,
        Delivery::Pending(cause) | Delivery::Held(cause) | Delivery::Failed(cause) | Delivery::Unseen(cause) => {
            Some(cause)
        }
    }
}

pub(crate) fn cluster_report(member: &Member) -> ClusterReport {
    ClusterReport {
        cluster_name: member.cluster.to_owned(),
        replicas: member.replicas,
        autoscaler: member.autoscaler.map(str::to_owned),
        applied: (!matches!(member.delivery, Delivery::Unseen(_))).then_some(member.delivery == Delivery::Applied),
        applied_reason: match member.delivery {
            Delivery::Applied | Delivery::Unseen(_) => None,
            Delivery::Pending(_) => Some(Unapplied::Pending),
            Delivery::Held(_) => Some(Unapplied::Held),
            Delivery::Failed(_) => Some(Unapplied::Failed),
        },
        applied_message: cause(&member.delivery).map(|cause| shorten(cause, MAX_CLUSTER_MESSAGE)),
        health: Some(member.health),
        unhealthy_since: None,
        overridden_replicas: member.overridden_replicas,
        causes: member.causes.to_vec(),
        drift: Vec::new(),
        status: member.status.cloned(),
    }
}
