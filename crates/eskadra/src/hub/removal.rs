//! Removes Works, and so their copies.

use std::sync::Arc;

use eskadra_api::TemplateKey;
use eskadra_api::binding::Binding;
use eskadra_api::keys::annotation;
use eskadra_api::policy::PurgeMode;
use eskadra_api::work::{Removal, Work};
use eskadra_binding::Snapshot;
use eskadra_interpreter::companions::pod_labels;
use eskadra_interpreter::{Site, data};
use eskadra_runtime::records::{StoredBinding, StoredWork};
use eskadra_runtime::{ApiError, Entry};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Hub, outliving};

/// Removes a copy that has lost its place, while its template lives on.
pub(super) async fn displace(
    hub: &Hub,
    snapshot: &Snapshot<'_>,
    work: &Entry<StoredWork>,
    site: &Site<'_>,
) -> Result<(), ApiError> {
    let template = snapshot.template;
    let task = snapshot.binding.and_then(|binding| binding.spec.task_for(site.cluster.name()));
    let is_awaited = work.needs.is_some() || task.is_some_and(|task| task.purge_mode == Some(PurgeMode::Directly));
    let how = if data::may_hold_data(&template.key.kind, None) && !data::is_expendable(&template.object) {
        Removal::IfUnbound
    } else if is_awaited && pod_labels(&template.object).is_some() {
        Removal::AfterPods
    } else {
        Removal::IfUnused
    };
    remove(hub, work, snapshot.binding, how).await
}

/// The Works for which a Work's agent would spare its copy.
pub(super) fn users_of(hub: &Hub, work: &Work) -> Vec<Arc<Entry<StoredWork>>> {
    let namespace = work.metadata.namespace.as_deref().unwrap_or_default();
    work.manifests().iter().flat_map(|manifest| eskadra_agent::users_of(&hub.works, namespace, manifest)).collect()
}

/// For a copy that is spared though the hub, as of `decided_at`, has no place for it. An agent goes by the last manifest
/// that it was sent, whose labels or selector the template may have lost.
pub(super) async fn insist(
    hub: &Hub,
    (entry, work): (&Entry<StoredWork>, &Work),
    decided_at: Instant,
) -> Result<(), ApiError> {
    let users = users_of(hub, work);
    if users.iter().any(|user| user.seen_at >= decided_at) {
        return Err(ApiError::Outdated);
    }
    // With none left, the agent's next try goes through.
    if users.is_empty() { Ok(()) } else { mark_as_not_needed(hub, entry).await }
}

async fn mark_as_not_needed(hub: &Hub, work: &Entry<StoredWork>) -> Result<(), ApiError> {
    hub.works.patch(work, annotation_patch(annotation::NOT_NEEDED, "true", false)).await.map(drop)
}

/// Checks with the live hub that a binding which calls for a removal is the present one.
pub(super) async fn confirm(hub: &Hub, entry: &Entry<StoredBinding>) -> Result<(), ApiError> {
    let live = hub.bindings.of(entry.key.namespace()).refresh(&entry.key).await?;
    if live.is_some_and(|live| live.version == entry.version) { Ok(()) } else { Err(ApiError::Outdated) }
}

/// A Work that fails holds no other up. Returns the first failure.
pub(super) async fn remove_all(
    hub: &Hub,
    template: &TemplateKey,
    binding: Option<&Binding>,
    how: Removal,
) -> Result<(), ApiError> {
    let mut result = Ok(());
    for work in &hub.works.of_template(template) {
        if work.deleting {
            if work.work.parse().is_ok_and(|own| own.spares_needed_copy()) {
                result = result.and(mark_as_not_needed(hub, work).await);
            }
            continue;
        }
        let is_held =
            !binding.is_some_and(|own| is_preserved(hub, own)) && outliving::is_held(hub, template, work).await;
        result =
            result.and(if is_held { outliving::hold(hub, work).await } else { remove(hub, work, binding, how).await });
    }
    result
}

async fn remove(hub: &Hub, work: &Entry<StoredWork>, binding: Option<&Binding>, how: Removal) -> Result<(), ApiError> {
    remove_work(hub, work, how, binding.is_some_and(|binding| is_preserved(hub, binding))).await
}

/// Marks the Work, then deletes it. An agent removes a copy only when it sees both.
pub(super) async fn remove_work(
    hub: &Hub,
    work: &Entry<StoredWork>,
    how: Removal,
    preserve: bool,
) -> Result<(), ApiError> {
    let marked = hub.works.patch(work, annotation_patch(annotation::REMOVE, how.as_str(), preserve)).await?;
    hub.works.delete(&marked).await
}

pub(super) fn annotation_patch(key: &str, value: &str, preserve: bool) -> Value {
    let mut patch = json!({"metadata": {"annotations": {key: value}}});
    if preserve {
        patch["spec"] = json!({"preserveResourcesOnDeletion": true});
    }
    patch
}

/// The wish to preserve may not have reached the Work, as after a failed render, or even the binding, if the template
/// was deleted right after the policy's edit.
pub(super) fn is_preserved(hub: &Hub, binding: &Binding) -> bool {
    let holder =
        eskadra_propagation::holder(&binding.metadata).and_then(|key| hub.policies.of(key.namespace()).get(&key));
    binding.spec.preserve_resources_on_deletion == Some(true)
        || holder.is_some_and(|policy| policy.spec.preserve_resources_on_deletion == Some(true))
}
