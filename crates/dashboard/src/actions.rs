//! What a viewer does to a rollout. It is done with the viewer's credentials, so the hub decides, and records who it was.

use axum::Json;
use axum::extract::State;
use eskadra_api::rollout::{ActionSpec, Verb};
use eskadra_rollout::controller::Rollout;
use serde::Deserialize;

use super::Shared;
use super::authenticator::SignedIn;
use super::problem::Problem;
use super::viewer::Visible;

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "lowercase")]
enum Action {
    /// The revision is the one that the viewer has been shown.
    Approve {
        stage: String,
        revision: String,
    },
    Pause,
    Resume {
        revision: String,
    },
}

#[derive(Deserialize)]
pub(super) struct Params {
    id: String,
    #[serde(flatten)]
    action: Action,
    reason: Option<String>,
}

pub(super) async fn take(
    State(dashboard): Shared,
    SignedIn(viewer): SignedIn,
    Json(params): Json<Params>,
) -> Result<Json<String>, Problem> {
    let binding = Visible { viewer: &viewer, live: &dashboard.live }.workload(&params.id).await?.binding.parse()?;
    let (action, stage, revision) = match params.action {
        Action::Approve { stage, revision } => (Verb::Approve, Some(stage), Some(revision)),
        Action::Pause => (Verb::Pause, None, None),
        Action::Resume { revision } => (Verb::Resume, None, Some(revision)),
    };
    let reason = params.reason.filter(|reason| !reason.trim().is_empty());
    let spec = ActionSpec { action, stage, revision, reason, ..ActionSpec::default() };
    Ok(Json(Rollout::of_binding(&binding).submit(&viewer.hub, spec).await?))
}
