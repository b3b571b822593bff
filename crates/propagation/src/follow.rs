//! A companion that its workload's own policy selects has no placement: it goes where the workload does.

use eskadra_api::binding::Binding;
use eskadra_api::keys::label;
use eskadra_api::{MetaExt, annotation};

fn policy_id(binding: &Binding) -> Option<&str> {
    [label::POLICY_ID, label::CLUSTER_POLICY_ID].into_iter().find_map(|key| binding.metadata.label(key))
}

/// Whether it has given up its placement under its present policy. That lasts when its workloads have gone, so that it
/// leaves with them.
pub fn is_follower(binding: &Binding) -> bool {
    binding.keeps_together()
        && policy_id(binding).is_some_and(|id| binding.metadata.annotation(annotation::FOLLOWS) == Some(id))
}

/// Whether any of the workloads that it is tied to is held by its own policy.
pub fn should_follow<'a>(binding: &Binding, workloads: impl IntoIterator<Item = &'a Binding>) -> bool {
    binding.keeps_together() && workloads.into_iter().any(|workload| policy_id(workload) == policy_id(binding))
}

pub fn set_follower(binding: &mut Binding, follows: bool) {
    let id = policy_id(binding).filter(|_| follows).map(str::to_owned);
    binding.metadata.set_annotation(annotation::FOLLOWS, id.as_deref());
    if follows {
        drop_placement(binding);
    }
}

/// Its copies then stay only where a workload needs them.
pub fn drop_placement(binding: &mut Binding) {
    binding.spec.placement = None;
    binding.spec.clusters.clear();
    binding.spec.graceful_eviction_tasks.clear();
    for key in [annotation::APPLIED_PLACEMENT.key, annotation::DECISION.key, annotation::EVICTIONS.key] {
        binding.metadata.set_annotation(key, None);
    }
}
