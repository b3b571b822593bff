//! Finds a release's unanswered actions, and answers them.

use std::sync::Arc;

use eskadra_api::rollout::{ActionStatus, Release, RolloutAction};
use eskadra_api::{TemplateKey, kinds};
use eskadra_runtime::ApiError;
use eskadra_state::{Entry, State};

use super::triggers;

/// Far fewer than a rollout keeps the record of.
const ACTIONS_AT_ONCE: usize = 8;

/// The oldest first.
pub(super) fn unanswered(state: &State, release: &Entry<Release>) -> Vec<Arc<Entry<RolloutAction>>> {
    let itself =
        TemplateKey { kind: kinds::RELEASE.of(release.key.namespace()).group_kind(), object: release.key.clone() };
    let subjects = release.spec.state.templates().into_iter().chain([itself]);
    let mut actions =
        Vec::from_iter(subjects.flat_map(|key| state.rollout_actions.of(key.object.namespace()).lookup(&key)));
    actions.retain(|action| triggers::release_of_action(state, action) == Some(release.id()));
    // Two within a second are told apart by their versions, which only the answer changes.
    actions.sort_by_key(|action| {
        (action.metadata.creation_timestamp.clone(), action.version.len(), action.version.clone())
    });
    actions.truncate(ACTIONS_AT_ONCE);
    actions
}

pub(super) async fn answer(
    state: &State,
    action: &Entry<RolloutAction>,
    verdict: Result<ActionStatus, String>,
) -> Result<(), ApiError> {
    let (accepted, answered_at) = (Some(verdict.is_ok()), Some(state.clock.now()));
    let status = verdict.unwrap_or_else(|cause| ActionStatus { message: Some(cause), ..ActionStatus::default() });
    let status = ActionStatus { accepted, answered_at, ..status };
    state.rollout_actions.of(action.key.namespace()).write_status(action, &status).await.map(drop)
}
