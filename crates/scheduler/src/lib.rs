//! The second stage for a template: which clusters run it, and how many replicas each.
//!
//! [`decide`] is one run of the scheduler: filter, then divide, for each affinity group in turn. [`schedule`] applies
//! it to a binding. Both are plain functions, and a failure carries the cause for each cluster.

mod divide;
mod filter;

use eskadra_api::MetaExt;
use eskadra_api::binding::{Binding, Mobility, Scheduling, TargetCluster};
use eskadra_api::cluster::Cluster;
use eskadra_api::keys::{DEFAULT_SCHEDULER, annotation};
use eskadra_api::placement::{ClusterAffinity, Placement};

pub use filter::Rejection;

/// The answer of a successful run.
#[derive(Debug, PartialEq)]
pub struct Decision {
    /// By name.
    pub clusters: Vec<TargetCluster>,
    /// The group of `clusterAffinities` that was used.
    pub affinity_name: Option<String>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    #[error("no cluster fits: {}", causes(.0))]
    NoClusterFit(Vec<(String, Rejection)>),
    #[error("every cluster that it may use is tainted, and takes no more replicas")]
    AllTainted,
    #[error("an Indexed Job cannot be divided, as each cluster would start from index 0; place it on one cluster")]
    Indivisible,
    #[error("the Job's completions are shared out already, so its clusters and their parallelism stay as they are")]
    SharedAlready,
    #[error("not supported by this release: {}", .0.join(", "))]
    Unsupported(Vec<&'static str>),
}

impl Failure {
    /// The reason of the `Scheduled` condition.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::NoClusterFit(_) => "NoClusterFit",
            Self::AllTainted | Self::Indivisible | Self::SharedAlready => "Unschedulable",
            Self::Unsupported(_) => "SchedulerError",
        }
    }
}

fn causes(rejections: &[(String, Rejection)]) -> String {
    let causes: Vec<String> = rejections.iter().map(|(cluster, cause)| format!("{cluster}: {cause}")).collect();
    if causes.is_empty() { "no cluster has joined".to_owned() } else { causes.join("; ") }
}

/// Whether a run may leave divided replicas where they are.
#[derive(Clone, Copy, PartialEq)]
pub enum Run {
    /// They stay if they add up and their clusters still fit, so a cluster that joins or recovers moves nothing.
    IfNeeded,
    Always,
}

/// Updates the binding's clusters, if they are ours to choose. A failed run leaves the binding as it was.
pub fn schedule(binding: &mut Binding, mobility: Mobility, clusters: &[&Cluster]) -> Scheduling {
    let spec = &binding.spec;
    let is_ours = spec.scheduler_name.as_deref().is_none_or(|name| name.is_empty() || name == DEFAULT_SCHEDULER);
    let is_suspended = spec.suspension.as_ref().is_some_and(|suspension| suspension.scheduling == Some(true));
    if !is_ours || is_suspended || mobility == Mobility::Finished {
        return Scheduling::NotRun;
    }
    let applied = binding.metadata.annotation(annotation::APPLIED_PLACEMENT);
    let is_applied = applied.and_then(|json| serde_json::from_str::<Placement>(json).ok()) == spec.placement;
    let run = if is_applied && !is_fresh(binding) { Run::IfNeeded } else { Run::Always };
    match decide(binding, clusters, run).and_then(|decision| permit(decision, binding, mobility)) {
        Ok(Decision { clusters, affinity_name }) => {
            if !is_applied {
                let placement = serde_json::to_string(&binding.spec.placement).ok();
                binding.metadata.set_annotation(annotation::APPLIED_PLACEMENT, placement.as_deref());
            }
            binding.spec.clusters = clusters;
            Scheduling::Placed { affinity_name }
        }
        Err(failure) => Scheduling::Failed { reason: failure.reason(), message: failure.to_string() },
    }
}

/// Refuses a division that would run some of a Job's work twice, or not at all.
fn permit(decision: Decision, binding: &Binding, mobility: Mobility) -> Result<Decision, Failure> {
    let (old, new) = (&binding.spec.clusters, &decision.clusters);
    let is_divided = binding.spec.placement.as_ref().is_some_and(|placement| placement.division().is_some());
    match mobility {
        Mobility::Indivisible if is_divided && new.len() > 1 => Err(Failure::Indivisible),
        Mobility::SharedOnce if is_divided && !old.is_empty() && old != new && old.len().max(new.len()) > 1 => {
            Err(Failure::SharedAlready)
        }
        _ => Ok(decision),
    }
}

/// One run of the scheduler. The order of `clusters` makes no difference.
pub fn decide(binding: &Binding, clusters: &[&Cluster], run: Run) -> Result<Decision, Failure> {
    let anywhere = Placement::default();
    let placement = binding.spec.placement.as_ref().unwrap_or(&anywhere);
    let unsupported = [placement.unsupported(), binding.spec.unsupported()].concat();
    if !unsupported.is_empty() {
        return Err(Failure::Unsupported(unsupported));
    }
    let mut clusters = clusters.to_vec();
    clusters.sort_by_key(|cluster| cluster.name());
    let attempt = |affinity: Option<&ClusterAffinity>, name: Option<&String>| {
        let feasible =
            filter::feasible(&binding.spec, placement, affinity, &clusters).map_err(Failure::NoClusterFit)?;
        Ok(Decision {
            clusters: divide::assign(&binding.spec, placement, &feasible, run)?,
            affinity_name: name.cloned(),
        })
    };

    // A workload that has fallen back to a later group returns to an earlier one only in a fresh run.
    let in_use = binding.status.scheduler_observing_affinity_name.as_ref().filter(|_| !is_fresh(binding));
    let groups = &placement.cluster_affinities;
    let start = groups.iter().position(|group| Some(&group.affinity_name) == in_use).unwrap_or(0);
    let mut attempts =
        groups.iter().skip(start).map(|group| attempt(Some(&group.affinity), Some(&group.affinity_name)));
    match attempts.next() {
        None => attempt(placement.cluster_affinity.as_ref(), None),
        Some(first) => first.or_else(|failure| attempts.find_map(Result::ok).ok_or(failure)),
    }
}

fn is_fresh(binding: &Binding) -> bool {
    matches!((&binding.spec.reschedule_triggered_at, &binding.status.last_scheduled_time), (Some(asked), Some(last)) if asked > last)
}

#[cfg(test)]
mod tests;
