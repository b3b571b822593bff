//! Takes each eviction task a step further: its copy stays or goes, and the task ends once it has gone.

use std::time::Duration;

use eskadra_api::MetaExt;
use eskadra_api::annotation::{EVICTIONS, FENCE_TIMEOUT};
use eskadra_api::binding::Binding;
use eskadra_api::eviction::{Confirmation, EvictionTask, History, Phase, Purge};
use eskadra_api::keys::FIELD_MANAGER;
use eskadra_api::policy::PurgeMode;
use eskadra_api::work::Health;
use eskadra_interpreter::Site;
use k8s_openapi::jiff::Timestamp;

use super::eviction_cause::Cause;
use super::{EvictionPlan, Situation, after, belongs_on, seconds};
use crate::taints;

/// Where an open task stands.
struct Stage {
    purge: Option<Purge>,
    phase: Phase,
    next: String,
    deadline: Option<Timestamp>,
}

impl Stage {
    fn new(purge: Purge, phase: Phase, next: &str) -> Self {
        Self { purge: Some(purge), phase, next: next.to_owned(), deadline: None }
    }

    fn removal() -> Self {
        Self::new(Purge::Now, Phase::Purging, "the old copy is being removed")
    }
}

/// The binding must be scheduled already, or a copy could go for a replacement that is no longer planned.
pub fn follow(binding: &mut Binding, situation: &Situation, plan: &mut EvictionPlan) {
    fence_moves(binding, situation);
    let mut open: Vec<EvictionTask> = Vec::new();
    for mut task in std::mem::take(&mut binding.spec.graceful_eviction_tasks) {
        task.creation_timestamp.get_or_insert_with(|| situation.now.clone());
        let is_repeat = open.iter().any(|other| other.from_cluster == task.from_cluster);
        let Some(stage) = stage(binding, &task, situation).filter(|_| !is_repeat) else { continue };
        let cause = task.message.as_deref().unwrap_or(&task.reason);
        plan.report(&task.from_cluster, stage.phase, format!("evicted, as {cause}; {}", stage.next));
        plan.purges.extend(stage.purge.map(|purge| (task.from_cluster.clone(), purge)));
        if let Some(left) = stage.deadline.and_then(|deadline| situation.time_until(deadline)) {
            plan.look_again(left);
        }
        open.push(task);
    }
    binding.spec.graceful_eviction_tasks = open;
    plan.reports.sort_by(|a, b| a.cluster_name.cmp(&b.cluster_name));
    forget_the_past(binding, situation);
}

/// Whoever sets a fence timeout for `Directly` wants no two copies, so a move for any other cause is fenced too.
fn fence_moves(binding: &mut Binding, situation: &Situation) {
    if !binding.spec.purges_directly() || !binding.metadata.has(FENCE_TIMEOUT) || binding.spec.clusters.is_empty() {
        return;
    }
    for name in situation.sites.iter().filter(|site| site.live_work().is_some()).map(|site| site.cluster.name()) {
        if !binding.spec.uses(name) && binding.spec.task_for(name).is_none() {
            binding.spec.graceful_eviction_tasks.push(EvictionTask {
                from_cluster: name.to_owned(),
                purge_mode: Some(PurgeMode::Directly),
                reason: "Moved".to_owned(),
                message: Some("it is scheduled elsewhere".to_owned()),
                producer: FIELD_MANAGER.to_owned(),
                ..EvictionTask::default()
            });
        }
    }
}

/// `None` if the task is over.
fn stage(binding: &Binding, task: &EvictionTask, situation: &Situation) -> Option<Stage> {
    let (from, spec) = (task.from_cluster.as_str(), &binding.spec);
    let old = situation.site(from)?;
    if spec.uses(from) || spec.clusters.is_empty() {
        let stays = Stage::new(Purge::Later, Phase::Blocked, "it stays until it is scheduled elsewhere");
        return Some(Stage { purge: stays.purge.filter(|_| !spec.uses(from)), ..stays });
    }
    let is_needed = spec.is_required_in(from) || situation.kept_for_pods.contains(from);
    if old.work.is_none() || is_needed || situation.follows_hub || old.may_hold_data(situation.kind) {
        return None;
    }
    let is_live = old.live_work().is_some();
    if let Some(cause) = situation.standstill.filter(|_| is_live) {
        return Some(Stage::new(Purge::Later, Phase::Blocked, &format!("the old copy stays: {cause}")));
    }
    match (task.suppress_deletion, task.purge_mode.unwrap_or_default()) {
        (None, PurgeMode::Directly) => directly(binding, task, old, situation),
        _ if !is_live => None,
        (Some(false), _) => Some(Stage::removal()),
        (None, PurgeMode::Gracefully) => Some(gracefully(binding, task, old, situation)),
        _ => Some(Stage::new(
            Purge::Deferred,
            Phase::Kept,
            "the old copy stays until its task has suppressDeletion: false",
        )),
    }
}

fn directly(binding: &Binding, task: &EvictionTask, old: &Site, situation: &Situation) -> Option<Stage> {
    let limit = task.grace_period_seconds.map_or(situation.settings.of(&binding.metadata).fence_timeout, seconds);
    let deadline = deadline(task, limit, situation);
    if Confirmation::of(old.cluster) == Some(Confirmation::Fenced) || deadline <= situation.now.0 {
        return old.live_work().map(|_| Stage::removal());
    }
    let mut next = "no new copy starts until the old one is gone".to_owned();
    if !old.cluster.status.is_ready() {
        next += &format!(", or `eskadra confirm-down {} --fenced` is run", task.from_cluster);
    }
    if deadline != Timestamp::MAX {
        next += &format!(", or else at {deadline}");
    }
    Some(Stage { deadline: Some(deadline), ..Stage::new(Purge::First, Phase::Purging, &next) })
}

fn gracefully(binding: &Binding, task: &EvictionTask, old: &Site, situation: &Situation) -> Stage {
    let cause = Cause::of(task, binding);
    // Ordered now, the removal would happen on the member's return, just before the copy is made there again.
    if !taints::is_back(old.cluster) && cause.is_some() && belongs_on(binding, old.cluster) {
        return Stage::new(Purge::Deferred, Phase::SetAside, "the old copy is left as it is until the member is back");
    }
    let targets = || binding.spec.clusters.iter().filter_map(|target| situation.site(&target.name));
    let deadline = deadline(task, task.grace_period_seconds.map_or(situation.settings.grace, seconds), situation);
    let is_seen_to_fail = old.health() == Health::Unhealthy && !old.is_worth_keeping();
    // The time limit never costs the last copy that may work, and a drain is in no hurry.
    let can_be_spared = match cause {
        _ if is_seen_to_fail => targets().any(Site::is_applied),
        Some(Cause::Drain) => false,
        _ => targets().any(|site| site.is_worth_keeping() && site.shortfall.is_none()),
    };
    // What the other clusters' autoscalers must reach is known only once the new shares are stored.
    if binding.is_autoscaled() && situation.has_new_shares {
        let next = "the old copy stays until the others' autoscalers have their new bounds";
        return Stage {
            deadline: Some(after(situation.now, Duration::from_secs(1))),
            ..Stage::new(Purge::Later, Phase::Replacing, next)
        };
    }
    if situation.is_replaced(binding) || (deadline <= situation.now.0 && can_be_spared) {
        return Stage::removal();
    }
    let awaited = binding.spec.clusters.iter().map(|target| target.name.as_str());
    let awaited = awaited.filter(|name| !situation.has_arrived(binding, name));
    let awaited =
        Vec::from_iter(awaited.map(|name| situation.site(name).map_or(name.to_owned(), Site::awaited))).join(", ");
    let next = format!("the old copy stays until the workload is healthy in {awaited}");
    Stage { deadline: Some(deadline), ..Stage::new(Purge::Later, Phase::Replacing, &next) }
}

/// No time runs out while the hub doubts its view of the fleet.
fn deadline(task: &EvictionTask, limit: Duration, situation: &Situation) -> Timestamp {
    let is_confirmed = situation.site(&task.from_cluster).is_some_and(|old| Confirmation::of(old.cluster).is_some());
    let grace_ends = after(task.creation_timestamp.as_ref().unwrap_or(situation.now), limit);
    match situation.outage {
        _ if is_confirmed => grace_ends,
        Some(_) => Timestamp::MAX,
        None => grace_ends.max(after(situation.calm_since, situation.settings.settle)),
    }
}

fn forget_the_past(binding: &mut Binding, situation: &Situation) {
    if !binding.metadata.has(EVICTIONS) {
        return;
    }
    let mut history = History::of(binding);
    history.left.retain(|name| !binding.spec.uses(name) && situation.site(name).is_some());
    history.heirs.retain(|name| binding.spec.uses(name));
    // Healthy elsewhere, the revision is not at fault. But where it would return by itself, it would fail again.
    let is_cleared = binding.spec.graceful_eviction_tasks.is_empty() && situation.is_replaced(binding);
    let would_return = |name: &str| situation.site(name).is_some_and(|site| belongs_on(binding, site.cluster));
    history.failed.retain(|name| history.left.contains(name) && (!is_cleared || would_return(name)));
    history.store(binding);
}
