//! Keeps the Work of a deleted dependency while old pods in its member may still use it, or a rollout may.
//!
//! Helm and Kustomize delete a generated ConfigMap as soon as its workloads name the next one. One that a workload still
//! names goes at once, as deleting it can only have been meant, but for clusters in which that change is staged.

use std::time::Duration;

use eskadra_api::keys::annotation;
use eskadra_api::selector::ResourceSelector;
use eskadra_api::work::Removal;
use eskadra_api::{MetaExt, TemplateKey};
use eskadra_interpreter::{data, fields};
use eskadra_runtime::records::StoredWork;
use eskadra_runtime::{ApiError, Entry, Priority};
use serde_json::json;

use super::{Hub, removal};

const RECHECK: Duration = Duration::from_secs(5);

/// Marks the Work to stay, if it should. Returns whether it does.
pub(super) async fn hold(hub: &Hub, template: &TemplateKey, work: &Entry<StoredWork>) -> Result<bool, ApiError> {
    let is_held = !data::may_hold_data(&template.kind, None)
        && (is_staged(hub, template, work) || is_used_by_old_pods(hub, template, work).await?);
    if is_held {
        hub.works.patch(work, json!({"metadata": {"annotations": {annotation::OUTLIVES: "true"}}})).await?;
    }
    Ok(is_held)
}

/// For a template that has no binding: removes the Works that have stayed long enough.
pub(super) async fn release(hub: &Hub, template: &TemplateKey) -> Result<(), ApiError> {
    for entry in hub.works.of_template(template).iter().filter(|work| !work.deleting) {
        if entry.work.parse()?.metadata.annotation(annotation::OUTLIVES).is_none() {
            continue;
        }
        // A namesake, as after a rollback, takes the Work over.
        let has_namesake = || async {
            let Some(shelf) = hub.templates.shelf(&template.kind) else { return Ok(true) };
            Ok::<_, ApiError>(shelf.store.refresh(&template.object).await?.is_some())
        };
        let is_needed = !users(hub, template, entry).is_empty();
        if is_staged(hub, template, entry)
            || (is_needed && (is_used_by_old_pods(hub, template, entry).await? || has_namesake().await?))
        {
            hub.queue.add_after(template.clone(), Priority::Resync, RECHECK);
        } else {
            removal::remove_work(hub, entry, Removal::Plain, false).await?;
        }
    }
    Ok(())
}

fn is_staged(hub: &Hub, template: &TemplateKey, work: &Entry<StoredWork>) -> bool {
    work.cluster().is_some_and(|cluster| hub.is_kept_for_a_revision(template, cluster))
}

fn is_named(references: &[ResourceSelector], template: &TemplateKey) -> bool {
    references.iter().any(|own| own.group_kind() == template.kind && own.object_name() == Some(&template.object.name))
}

/// The Works in the same member that keep it.
fn users(hub: &Hub, template: &TemplateKey, work: &Entry<StoredWork>) -> Vec<std::sync::Arc<Entry<StoredWork>>> {
    let mut users = hub.works.needing(template);
    users.retain(|user| {
        user.key.namespace == work.key.namespace
            && user.needs.as_ref().is_some_and(|needs| is_named(&needs.references, template))
    });
    users
}

async fn is_used_by_old_pods(hub: &Hub, template: &TemplateKey, work: &Entry<StoredWork>) -> Result<bool, ApiError> {
    for user in users(hub, template, work) {
        let parsed = user.work.parse()?;
        let (Some(workload), Some(manifest)) = (&user.template, parsed.manifests().first()) else { continue };
        let interpreter = hub.interpreter(manifest["apiVersion"].as_str().unwrap_or_default(), &workload.kind.kind);
        if !interpreter.dependencies(manifest).is_ok_and(|named| is_named(&named, template)) {
            return Ok(true);
        }
        // The edit that drops the reference comes just before the deletion, and may not have had its turn.
        let Some(shelf) = hub.templates.shelf(&workload.kind) else { return Err(ApiError::Outdated) };
        let rendered = fields::annotation(manifest, annotation::TEMPLATE_GENERATION).and_then(|own| own.parse().ok());
        if shelf.store.refresh(&workload.object).await?.is_some_and(|live| live.generation > rendered) {
            return Ok(true);
        }
    }
    Ok(false)
}
