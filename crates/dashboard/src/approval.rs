//! What an approval would let into a stage. The hub works that out, and the viewer is shown what they may read.

use axum::Json;
use axum::extract::{Query, State};
use eskadra_api::TemplateKey;
use eskadra_api::rollout::{ActionSpec, Verb};
use eskadra_rollout::controller::Rollout;
use eskadra_runtime::Catalog;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Shared;
use super::authenticator::SignedIn;
use super::problem::Problem;
use super::viewer::Visible;

#[derive(Deserialize)]
pub(super) struct Params {
    id: String,
    stage: String,
    revision: String,
}

pub(super) async fn show(
    State(dashboard): Shared,
    SignedIn(viewer): SignedIn,
    Query(Params { id, stage, revision }): Query<Params>,
) -> Result<Json<Value>, Problem> {
    let live = &*dashboard.live;
    let binding = Visible { viewer: &viewer, live }.workload(&id).await?.binding.parse()?;
    let spec = ActionSpec { action: Verb::Diff, stage: Some(stage), revision: Some(revision), ..ActionSpec::default() };
    let (_, mut answer) = Rollout::of_binding(&binding).ask(&live.hub, spec).await?;

    let (catalog, mut changes) = (Catalog::fetch(&viewer.hub, &Catalog::default()).await?, Vec::new());
    for change in &answer.changes {
        let key = TemplateKey::decode(&change.object).unwrap_or_default();
        let (namespace, name) = (key.object.namespace(), Some(key.object.name.as_str()));
        match catalog.versions(&key.kind).first() {
            Some(served) if viewer.hub.allows(("get", &served.kind), namespace, name).await? => {
                changes.push(json!({"title": change.title(), "clusters": change.clusters, "diff": change.diff}));
            }
            _ => answer.caveats.push(format!("the {} changes too, and you may not read it", key.title())),
        }
    }
    answer.caveats.dedup();
    Ok(Json(json!({"changes": changes, "caveats": answer.caveats})))
}
