//! Keeps the Work of a deleted dependency while old pods in its member may still use it, or a rollout may; and the
//! Works of a deleted binding while its template lives.
//!
//! Helm and Kustomize delete a generated ConfigMap as soon as its workloads name the next one. One that a workload still
//! names goes at once, as deleting it can only have been meant, but for clusters in which that change is staged.

use std::time::Duration;

use eskadra_api::binding::{Binding, TargetCluster};
use eskadra_api::keys::annotation;
use eskadra_api::selector::ResourceSelector;
use eskadra_api::work::Removal;
use eskadra_api::{MetaExt, TemplateKey};
use eskadra_interpreter::{Site, data, fields};
use eskadra_runtime::records::StoredWork;
use eskadra_runtime::{ApiError, Entry, Priority};

use super::{Hub, removal, unreadable};

const RECHECK: Duration = Duration::from_secs(5);

const FOR_OLD_PODS: &str = "true";
const FOR_TEMPLATE: &str = "Binding";

/// Whether the Work of a deleted template must stay for now. So it must if that cannot be told.
pub(super) async fn is_held(hub: &Hub, template: &TemplateKey, work: &Entry<StoredWork>) -> bool {
    !data::may_hold_data(&template.kind, None)
        && (is_staged(hub, template, work) || is_used_by_old_pods(hub, template, work).await.unwrap_or(true))
}

pub(super) async fn hold(hub: &Hub, work: &Entry<StoredWork>) -> Result<(), ApiError> {
    mark(hub, work, FOR_OLD_PODS, false).await
}

/// The template's next binding takes the Works over. If it gets none, they go when it does.
pub(super) async fn outlive_binding(hub: &Hub, template: &TemplateKey, binding: &Binding) -> Result<(), ApiError> {
    for work in hub.works.of_template(template).iter().filter(|work| !work.deleting) {
        mark(hub, work, FOR_TEMPLATE, removal::is_preserved(hub, binding)).await?;
    }
    Ok(())
}

/// The clusters and shares of the Works that a deleted binding has left, for the next one to start from.
pub(super) fn placement(sites: &[Site]) -> Vec<TargetCluster> {
    let is_left = |site: &&Site| {
        site.live_work().is_some_and(|work| work.metadata.annotation(annotation::OUTLIVES) == Some(FOR_TEMPLATE))
    };
    sites
        .iter()
        .filter(is_left)
        .map(|site| TargetCluster::new(site.cluster.name(), site.replicas().unwrap_or(0)))
        .collect()
}

async fn mark(hub: &Hub, work: &Entry<StoredWork>, cause: &str, preserve: bool) -> Result<(), ApiError> {
    if work.work.parse()?.metadata.annotation(annotation::OUTLIVES) != Some(cause) {
        hub.works.patch(work, removal::annotation_patch(annotation::OUTLIVES, cause, preserve)).await?;
    }
    Ok(())
}

/// For a template that has no binding: removes the Works that have stayed long enough. One that fails is tried again,
/// and holds up neither the others nor a namesake.
pub(super) async fn release(hub: &Hub, template: &TemplateKey) {
    if unreadable::own_objects(hub, template).is_some() {
        return;
    }
    for entry in hub.works.of_template(template).iter().filter(|work| work.outlives && !work.deleting) {
        let result = release_one(hub, template, entry).await;
        if !result.inspect_err(|error| tracing::debug!(work = %entry.key, %error, "will retry")).unwrap_or(false) {
            hub.queue.add_after(template.clone(), Priority::Resync, RECHECK);
        }
    }
}

/// Returns whether the matter is settled until the template next changes.
async fn release_one(hub: &Hub, template: &TemplateKey, entry: &Entry<StoredWork>) -> Result<bool, ApiError> {
    let work = entry.work.parse()?;
    let is_for_template = work.metadata.annotation(annotation::OUTLIVES) == Some(FOR_TEMPLATE);
    let is_cached =
        hub.templates.shelf(&template.kind).is_some_and(|shelf| shelf.store.get(&template.object).is_some());
    if is_for_template && is_cached {
        return Ok(true);
    }
    // A namesake, as after a rollback, takes the Work over.
    let is_needed = !users(hub, template, entry).is_empty();
    if is_held(hub, template, entry).await
        || ((is_for_template || is_needed) && hub.read_template(template).await?.is_some())
    {
        return Ok(false);
    }
    let how = if removal::users_of(hub, &work).is_empty() { Removal::IfUnused } else { Removal::Plain };
    removal::remove_work(hub, entry, how, false).await.map(|()| true)
}

fn is_staged(hub: &Hub, template: &TemplateKey, work: &Entry<StoredWork>) -> bool {
    work.cluster().is_some_and(|cluster| hub.is_kept_for_a_revision(template, cluster))
        || unreadable::may_be_staged_unseen(hub, template, work).is_some()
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

        let rendered = fields::annotation(manifest, annotation::TEMPLATE_GENERATION).and_then(|own| own.parse().ok());
        if !user.deleting && hub.read_template(workload).await?.is_some_and(|live| live.identity.generation > rendered)
        {
            return Ok(true);
        }
    }
    Ok(false)
}
