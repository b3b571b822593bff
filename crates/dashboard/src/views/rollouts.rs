//! The staged workloads, and one of them in full.

use eskadra_api::kinds;
use eskadra_api::rollout::{Phase, RolloutState};
use serde_json::{Value, json};

use super::Filters;
use crate::problem::Problem;
use crate::viewer::Sight;
use crate::workload::Workload;

const LISTED: usize = 100;

pub(super) async fn make(sight: Sight<'_>, filters: &Filters) -> Result<Value, Problem> {
    let (mut staged, is_sought) = (sight.workloads(|own| own.rollout.is_some()).await?, filters.search());
    staged.retain(|own| is_sought(&own.template));
    staged.sort_by_key(|own| match own.rollout {
        Some(Phase::WaitingForApproval) => 0,
        Some(Phase::Failed | Phase::RolledBack | Phase::Blocked | Phase::WaitingForMember) => 1,
        Some(Phase::Complete) => 3,
        _ => 2,
    });
    let chosen = if filters.id.is_empty() { staged.first().cloned() } else { Some(sight.workload(&filters.id).await?) };
    let chosen = match chosen {
        Some(workload) => in_full(sight, &workload).await?,
        None => None,
    };
    let listed = staged.iter().take(LISTED).map(|own| json!({"label": own.label(), "phase": own.rollout}));
    Ok(json!({"rollouts": Vec::from_iter(listed), "unlisted": staged.len().saturating_sub(LISTED), "chosen": chosen}))
}

async fn in_full(sight: Sight<'_>, workload: &Workload) -> Result<Option<Value>, Problem> {
    let (binding, namespace) = (workload.binding.parse()?, workload.template.object.namespace());
    let Some((state, report)) = RolloutState::of(&binding).zip(binding.status.rollout) else { return Ok(None) };
    let (actions, mut may) = (kinds::ROLLOUT_ACTION.of(namespace), Vec::new());
    for verb in ["approve", "pause", "resume"] {
        if sight.may("create", actions, namespace).await? && sight.may(verb, actions, namespace).await? {
            may.push(verb);
        }
    }
    let revisions = state.revisions.iter().rev().map(|own| {
        json!({
            "name": own.name(),
            "at": own.at,
            "outcome": own.outcome,
            "isStable": state.stable == Some(own.number),
            "change": own.change,
            "cause": own.cause,
            "acts": Vec::from_iter(state.acts.iter().filter(|act| act.revision == own.number)),
        })
    });
    Ok(Some(json!({
        "label": workload.label(),
        "report": report,
        "isPaused": state.paused.is_some(),
        "revisions": Vec::from_iter(revisions),
        "may": may,
    })))
}
