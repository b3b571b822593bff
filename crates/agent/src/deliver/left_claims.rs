//! Marks the claims that a StatefulSet has made, before its copy goes. Nothing else would say whose they were.

use eskadra_api::keys::label;
use eskadra_api::{MetaExt, ObjectKey, annotation, kinds};
use eskadra_interpreter::data;
use eskadra_runtime::ApiError;
use serde_json::{Value, json};

use super::WorkController;

impl WorkController {
    pub(super) async fn mark_claims_of(&self, key: &ObjectKey, copy: &Value) -> Result<(), ApiError> {
        if !data::leaves_own_claims(copy) {
            return Ok(());
        }
        let api = self.link.member.api(&kinds::CLAIM);
        let mark = async {
            for claim in api.list(key.namespace(), &[]).await? {
                if data::has_made(copy, claim.identity.name()) && !claim.identity.is_deleting() {
                    let (labels, annotations) =
                        (json!({label::LEFT_BY_HUB: *self.link.hub.id}), json!({annotation::MADE_BY: key.name}));
                    let patch = json!({"metadata": {"labels": labels, "annotations": annotations}});
                    api.merge_patch(&claim.identity.key(), &patch).await?;
                }
            }
            Ok::<(), ApiError>(())
        };
        match mark.await {
            // An agent with narrowed rights, or a webhook that guards claims, must not keep the StatefulSet from going.
            Err(error) if error.is_lasting() || error.is_forbidden() => {
                tracing::warn!(statefulset = %key, %error, "cannot mark the claims that it leaves behind");
                Ok(())
            }
            marked => marked,
        }
    }
}
