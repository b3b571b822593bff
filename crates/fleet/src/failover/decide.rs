//! Begins the evictions that are due and have a destination, and calls off those whose cause has passed.

use std::collections::BTreeSet;
use std::time::Duration;

use eskadra_api::binding::{Binding, LastDecision, TargetCluster};
use eskadra_api::condition::shorten;
use eskadra_api::eviction::{EvictionTask, History, Phase};
use eskadra_api::policy::PurgeMode;
use eskadra_api::work::Health;
use eskadra_api::{MetaExt, annotation};
use eskadra_interpreter::Site;

use super::eviction_cause::{self, Cause, Due, EvictionCause};
use super::{EvictionPlan, Situation, belongs_on, state};
use crate::taints;

/// How soon an eviction that has nowhere to go looks for free capacity again.
const RETRY: Duration = Duration::from_secs(10);
/// A revision that is unhealthy in this many clusters, one after the other, and healthy in none, is itself at fault.
const MAX_FAILURES: usize = 3;
const DEFAULT_GRACE_SECONDS: i32 = 600;
/// The CRD's limit for a task's message.
const MAX_MESSAGE: usize = 1024;

/// What evictions need of the hub.
pub trait Dispatcher {
    /// Schedules a variant of the binding, to no new cluster among `barred`. The error says why that failed.
    fn try_out(&mut self, variant: &mut Binding, barred: &BTreeSet<String>) -> Result<(), String>;
    /// Lets an eviction begin now, or says how long it must wait.
    fn admit(&mut self) -> Result<(), Duration>;
}

type Trouble<'a> = (&'a Site<'a>, EvictionCause);

/// A binding is changed only together with a schedule that succeeded.
pub fn decide(binding: &mut Binding, situation: &Situation, dispatcher: &mut impl Dispatcher) -> EvictionPlan {
    let mut history = History::of(binding);
    if !history.failed.is_empty()
        && (Some(history.revision.as_str()) != situation.revision || binding.awaits_rebalance())
    {
        history.failed.clear();
        history.clone().store(binding);
    }
    let troubles = |binding: &Binding| {
        Vec::from_iter(
            situation.sites.iter().filter_map(|site| Some((site, eviction_cause::worst(binding, site, situation)?))),
        )
    };
    let mut found = troubles(binding);
    let unfit = BTreeSet::from_iter(
        found.iter().filter(|(_, eviction_cause)| eviction_cause.is_present()).map(|(site, _)| name(site)),
    );
    let mut plan = EvictionPlan { barred: &unfit | &history.failed, ..EvictionPlan::default() };

    for task in binding.spec.graceful_eviction_tasks.clone().iter().filter(|task| !unfit.contains(&task.from_cluster)) {
        if let Some(restored) = called_off(binding, task, situation, &plan.barred, dispatcher) {
            *binding = restored;
            plan.barred.remove(&task.from_cluster);
            found = troubles(binding);
        }
    }

    found.retain(|(site, _)| binding.spec.uses(&name(site)) && binding.spec.task_for(&name(site)).is_none());
    let mut due = Vec::new();
    for (site, eviction_cause) in found {
        if situation.is_finished {
            plan.report(&name(site), Phase::Finished, format!("{}; a Job that has ended stays", eviction_cause.what));
        } else if eviction_cause.due == Due::Now {
            due.push((site, eviction_cause));
        } else {
            let (phase, message) = eviction_cause.report(site.cluster, situation);
            plan.report(&name(site), phase, message);
            if let Due::At(moment) = eviction_cause.due {
                plan.look_again(situation.time_until(moment).unwrap_or_default());
            }
        }
    }
    evict(binding, &due, situation, &mut plan, dispatcher);
    plan
}

fn name(site: &Site) -> String {
    site.cluster.name().to_owned()
}

/// The binding with an evicted copy in use again, if its cause has passed and that spares a deletion or a wait.
fn called_off(
    binding: &Binding,
    task: &EvictionTask,
    situation: &Situation,
    barred: &BTreeSet<String>,
    dispatcher: &mut impl Dispatcher,
) -> Option<Binding> {
    let from = task.from_cluster.as_str();
    let old = situation.site(from).filter(|old| old.live_work().is_some() && taints::is_back(old.cluster))?;
    let has_recovered = Cause::of(task, binding)? != Cause::Application || old.health() == Health::Healthy;
    let is_awaited = old.is_worth_keeping() && !situation.is_replaced(binding);
    let is_whole = belongs_on(binding, old.cluster);
    let is_wanted = binding.awaits_rebalance() || (has_recovered && (is_whole || is_awaited));
    if !is_wanted
        || situation.standstill.is_some()
        || task.suppress_deletion.is_some()
        || task.purge_mode == Some(PurgeMode::Directly)
    {
        return None;
    }

    let mut restored = binding.clone();
    restored
        .remember(&LastDecision { reasons: format!("{from}: its eviction was called off"), ..binding.last_decision() });
    let spec = &mut restored.spec;
    spec.graceful_eviction_tasks.retain(|other| other.from_cluster != from);
    spec.clusters
        .retain(|target| target.name != from && (is_whole || task.clusters_before_failover.contains(&target.name)));
    spec.clusters.push(TargetCluster::new(from, task.replicas.unwrap_or(0)));
    spec.clusters.sort_by(|a, b| a.name.cmp(&b.name));
    // Those shares are from before the eviction, and the placement may have been edited since. So they are divided
    // again, unless that would send replicas back to a cluster that an earlier eviction took them from.
    if spec.is_divided() && History::of(binding).left.iter().all(|left| left == from) {
        restored.metadata.set(annotation::APPLIED_PLACEMENT, None);
    }
    dispatcher.try_out(&mut restored, barred).ok()?;
    restored.spec.uses(from).then_some(restored)
}

/// All at once if that works, as each might otherwise be sent to the next. Failing that, as many as have a place.
fn evict(
    binding: &mut Binding,
    due: &[Trouble],
    situation: &Situation,
    plan: &mut EvictionPlan,
    dispatcher: &mut impl Dispatcher,
) {
    if due.is_empty() {
        return;
    }
    let mut attempt = |binding: &Binding, these| without(binding, these, situation, &plan.barred, dispatcher);
    let (mut moved, mut blocked) = (None, Vec::new());
    match attempt(binding, due) {
        Ok(variant) => moved = Some(variant),
        Err(why) if due.len() == 1 => blocked.push((&due[0], why)),
        Err(_) => {
            for trouble in due {
                match attempt(moved.as_ref().unwrap_or(binding), std::slice::from_ref(trouble)) {
                    Ok(variant) => moved = Some(variant),
                    Err(why) => blocked.push((trouble, why)),
                }
            }
        }
    }
    for ((site, eviction_cause), why) in blocked {
        plan.report(&name(site), Phase::Blocked, format!("{}, but the workload stays: {why}", eviction_cause.what));
        plan.look_again(RETRY);
    }
    let Some(moved) = moved else { return };
    match dispatcher.admit() {
        Ok(()) => *binding = moved,
        Err(wait) => {
            for (site, eviction_cause) in due.iter().filter(|(site, _)| moved.spec.task_for(&name(site)).is_some()) {
                let message = format!("{}; it waits its turn under the hub's --eviction-rate", eviction_cause.what);
                plan.report(&name(site), Phase::Waiting, message);
            }
            plan.look_again(wait);
        }
    }
}

/// The binding as it would be once evicted from these clusters, or why it cannot be.
fn without(
    binding: &Binding,
    troubles: &[Trouble],
    situation: &Situation,
    barred: &BTreeSet<String>,
    dispatcher: &mut impl Dispatcher,
) -> Result<Binding, String> {
    if let Some(cause) = situation.standstill {
        return Err(cause.to_owned());
    }
    let (mut variant, mut history) = (binding.clone(), History::of(binding));
    let is_healthy = |cluster: &str| situation.site(cluster).is_some_and(|site| site.health() == Health::Healthy);
    let is_own_fault = troubles.iter().all(|(_, eviction_cause)| eviction_cause.cause == Cause::Application);
    if is_own_fault
        && history.failed.len() + 1 >= MAX_FAILURES
        && !binding.spec.clusters.iter().any(|target| is_healthy(&target.name))
    {
        let others = Vec::from_iter(history.failed).join(", ");
        return Err(format!("this revision has failed in {others} too; an edit or a rebalance lets it try again"));
    }
    let tasks =
        Vec::from_iter(troubles.iter().map(|(site, eviction_cause)| task(binding, site, eviction_cause, situation)));
    let is_direct = tasks.iter().any(|task| task.purge_mode == Some(PurgeMode::Directly));
    if is_direct && binding.spec.preserve_resources_on_deletion == Some(true) {
        return Err(
            "preserveResourcesOnDeletion would leave a second copy running, and Directly forbids that".to_owned()
        );
    }
    variant.spec.graceful_eviction_tasks.extend(tasks.iter().cloned());
    dispatcher.try_out(&mut variant, barred)?;

    let suspension = binding.spec.suspension.as_ref();
    let is_destination = |cluster: &str| {
        situation.site(cluster).is_some_and(|site| site.cluster.status.is_ready())
            && !barred.contains(cluster)
            && !suspension.is_some_and(|suspended| suspended.delivery.holds_back(cluster))
            && (!is_own_fault || !binding.spec.uses(cluster) || is_healthy(cluster))
    };
    if !variant.spec.clusters.iter().any(|target| is_destination(&target.name)) {
        return Err("every other cluster that fits is in trouble too, or has dispatching suspended".to_owned());
    }

    history.left.extend(troubles.iter().map(|(site, _)| name(site)));
    for (site, _) in troubles.iter().filter(|(_, eviction_cause)| eviction_cause.cause == Cause::Application) {
        history.failed.insert(name(site));
        situation.revision.unwrap_or_default().clone_into(&mut history.revision);
    }
    if let Some(task) = tasks.into_iter().rfind(|task| !task.preserved_label_state.is_empty()) {
        let names = variant.spec.clusters.iter().map(|target| target.name.clone());
        (history.labels, history.heirs) =
            (task.preserved_label_state, names.filter(|name| !binding.spec.uses(name)).collect());
    }
    history.store(&mut variant);
    Ok(variant)
}

fn task(binding: &Binding, site: &Site, eviction_cause: &EvictionCause, situation: &Situation) -> EvictionTask {
    let failover = binding.spec.failover.clone().unwrap_or_default();
    let (purge_mode, grace, preservation) = match (eviction_cause.cause, failover.application) {
        (Cause::Application, Some(asked)) => {
            (asked.purge_mode, asked.grace_period_seconds.or(Some(DEFAULT_GRACE_SECONDS)), asked.state_preservation)
        }
        _ => {
            let asked = failover.cluster.unwrap_or_default();
            (asked.purge_mode, None, asked.state_preservation)
        }
    };
    let (labels, gaps) = state::capture(&preservation.unwrap_or_default().rules, site.status());
    let message = Vec::from_iter(std::iter::once(eviction_cause.what.clone()).chain(gaps)).join("; ");
    let ((reason, producer), targets) = (eviction_cause.cause.marks(binding), &binding.spec.clusters);
    EvictionTask {
        from_cluster: name(site),
        purge_mode: Some(purge_mode),
        replicas: targets.iter().find(|target| target.name == site.cluster.name()).and_then(|target| target.replicas),
        reason: reason.to_owned(),
        message: Some(shorten(&message, MAX_MESSAGE)),
        producer: producer.to_owned(),
        grace_period_seconds: grace.filter(|_| purge_mode == PurgeMode::Gracefully),
        suppress_deletion: (purge_mode == PurgeMode::Never).then_some(true),
        preserved_label_state: labels,
        creation_timestamp: Some(situation.now.clone()),
        clusters_before_failover: targets.iter().map(|target| target.name.clone()).collect(),
    }
}
