//! What a binding's status says that needs a person. Metrics and policies' warnings are made from this.

use eskadra_api::Conditions;
use eskadra_api::binding::{Binding, FULLY_APPLIED, SCHEDULED, Unapplied};
use eskadra_api::eviction;
use eskadra_api::reason::BindingReason;
use eskadra_api::rollout::Phase;

/// Its name is the value of a metric's label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trouble {
    /// A member refuses it, or it cannot be rendered or read.
    DeliveryFailed,
    Unschedulable,
    /// It should leave a member, and its data or the lack of another place keeps it there.
    MoveHeld,
    /// A move waits for its destination, as every move does for a while.
    Moving,
    WaitingForApproval,
    RolloutFailed,
}

/// Each with the member that it is about, or with an empty name.
pub(super) fn troubles_of(binding: &Binding) -> Box<[(Trouble, String)]> {
    let status = &binding.status;
    let reason = |type_| status.conditions.of_type(type_).filter(|it| !it.is_true())?.reason_as::<BindingReason>();
    let refusing = status.aggregated_status.iter().filter(|report| report.applied_reason == Some(Unapplied::Failed));
    let mut found = Vec::from_iter(refusing.map(|report| (Trouble::DeliveryFailed, report.cluster_name.clone())));
    let blocked = status.evictions.iter().filter(|report| report.phase == eviction::Phase::Blocked);
    found.extend(blocked.map(|report| (Trouble::MoveHeld, report.cluster_name.clone())));
    let is_held = found.iter().any(|(trouble, _)| *trouble == Trouble::MoveHeld);
    match reason(SCHEDULED) {
        Some(BindingReason::HeldByData) if is_held => {}
        Some(BindingReason::HeldByData) => {
            let claims = binding.data().claims;
            let holding = binding.spec.clusters.iter().filter(|target| claims.contains_key(&target.name));
            found.extend(holding.map(|target| (Trouble::MoveHeld, target.name.clone())));
        }
        Some(BindingReason::NoClusterFit | BindingReason::Unschedulable | BindingReason::QuotaExceeded) => {
            found.push((Trouble::Unschedulable, String::new()));
        }
        _ => {}
    }
    let of_delivery = reason(FULLY_APPLIED).and_then(|reason| match reason {
        BindingReason::Unreadable | BindingReason::InterpreterFailed => Some(Trouble::DeliveryFailed),
        BindingReason::Moving => Some(Trouble::Moving),
        _ => None,
    });
    let of_rollout = status.rollout.as_ref().and_then(|report| match report.phase {
        Phase::WaitingForApproval => Some(Trouble::WaitingForApproval),
        phase => phase.has_failed().then_some(Trouble::RolloutFailed),
    });
    found.extend(of_delivery.into_iter().chain(of_rollout).map(|trouble| (trouble, String::new())));
    found.into()
}
