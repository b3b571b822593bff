//! The staged workloads, and one of them in full.

use eskadra_api::rollout::Phase;
use eskadra_api::{ObjectKey, kinds};
use serde_json::{Value, json};

use super::Filters;
use crate::problem::Problem;
use crate::viewer::Visible;
use crate::workload::Workload;

const LISTED: usize = 100;

pub(super) async fn make(visible: Visible<'_>, filters: &Filters) -> Result<Value, Problem> {
    let (mut staged, is_sought) = (visible.workloads(|workload| workload.rollout.is_some()).await?, filters.search());
    staged.retain(|workload| is_sought(&workload.template));
    staged.sort_by_key(|workload| match workload.rollout {
        Some(Phase::WaitingForApproval) => 0,
        Some(Phase::Failed | Phase::RolledBack | Phase::Blocked | Phase::WaitingForMember) => 1,
        Some(Phase::Complete) => 3,
        _ => 2,
    });
    let chosen =
        if filters.id.is_empty() { staged.first().cloned() } else { Some(visible.workload(&filters.id).await?) };
    let chosen = match chosen {
        Some(workload) => in_full(visible, &workload).await?,
        None => None,
    };
    let listed =
        staged.iter().take(LISTED).map(|workload| json!({"label": workload.label(), "phase": workload.rollout}));
    Ok(json!({"rollouts": Vec::from_iter(listed), "unlisted": staged.len().saturating_sub(LISTED), "chosen": chosen}))
}

async fn in_full(visible: Visible<'_>, workload: &Workload) -> Result<Option<Value>, Problem> {
    let (binding, namespace) = (workload.binding.parse()?, workload.template.object.namespace());
    let Some(report) = binding.status.rollout else { return Ok(None) };
    let release = report
        .release
        .as_ref()
        .and_then(|name| visible.live.releases.of(namespace).get(&ObjectKey::new(namespace, name)));
    let state = release.map(|release| release.spec.state.clone()).unwrap_or_default();
    let (actions, mut may) = (kinds::ROLLOUT_ACTION.of(namespace), Vec::new());
    for verb in ["approve", "pause", "resume"] {
        if visible.may("create", actions, namespace).await? && visible.may(verb, actions, namespace).await? {
            may.push(verb);
        }
    }
    let revisions = state.revisions.iter().rev().map(|revision| {
        json!({
            "name": revision.name(),
            "at": revision.at,
            "outcome": revision.outcome,
            "isStable": state.stable == Some(revision.number),
            "change": revision.change,
            "cause": revision.cause,
            "acts": Vec::from_iter(state.acts.iter().filter(|act| act.revision == revision.number)),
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
