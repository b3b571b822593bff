//! The turn of a template that is gone, or whose binding is going.

use std::sync::Arc;

use eskadra_api::binding::Binding;
use eskadra_api::keys::finalizer;
use eskadra_api::work::Removal;
use eskadra_api::{MetaExt, ObjectMeta, TemplateKey};
use eskadra_binding::{Report, Standstill};
use eskadra_runtime::records::StoredBinding;
use eskadra_runtime::{ApiError, Entry, RawObject};
use serde::Deserialize;

use super::bind::Bound;
use super::deliver::{Delivered, Works};
use super::{Hub, outliving, removal, unreadable, values};

pub(super) fn owner_of(binding: &Binding) -> Option<&str> {
    let owners = binding.metadata.owner_references.as_ref()?;
    owners.iter().find(|owner| owner.controller == Some(true)).map(|owner| owner.uid.as_str())
}

/// The template seems to be gone. If the live hub agrees, its binding goes, or for a namespace its Works.
pub(super) async fn follow_deletion(
    hub: &Hub,
    key: &TemplateKey,
    bound: Option<(Arc<Entry<StoredBinding>>, Binding)>,
    deleted_uid: Option<&str>,
) -> Result<(), ApiError> {
    // Other Works without a binding were not removed by anyone's decision, so they stay.
    let is_loose_namespace = key.kind.is_namespace() && !hub.works.of_template(key).is_empty();
    if bound.is_none() && !is_loose_namespace {
        return Ok(());
    }
    // A namesake counts as a new object only if we saw the old one go. After a restore, UIDs differ with no deletion.
    let owner = bound.as_ref().and_then(|(_, binding)| owner_of(binding));
    if let Some(live) = hub.read_template(key).await?
        && (owner.is_none() || owner != deleted_uid || owner == Some(live.identity.uid()))
    {
        return Ok(());
    }
    match &bound {
        Some((entry, _)) if owner.is_some() => hub.bindings.of(key.object.namespace()).delete(entry).await,
        // A binding without an owner was orphaned on purpose, by `kubectl delete --cascade=orphan`.
        Some((entry, binding)) => {
            let message = "the template is gone; its copies stay until this binding is deleted".to_owned();
            report_standstill(hub, key, (entry, binding), ("Orphaned", message)).await
        }
        None => removal::remove_all(hub, key, None, Removal::Plain).await,
    }
}

/// For when there is no template to write a status to.
pub(super) async fn report_standstill(
    hub: &Hub,
    key: &TemplateKey,
    (entry, binding): (&Entry<StoredBinding>, &Binding),
    standstill: Standstill,
) -> Result<(), ApiError> {
    let clusters = hub.clusters.list(None);
    let clusters = values(&clusters);
    let left = Delivered::nothing(
        Works::read(hub, key)?,
        &clusters,
        Bound { standstill: Some(standstill), ..Bound::default() },
    );
    let status =
        Report::new(&left.outcome, binding, &left.works.sites(&clusters)).binding_status(binding, &eskadra_api::now());
    if status != binding.status {
        hub.bindings.of(entry.key.namespace()).write_status(entry, &status).await?;
    }
    Ok(())
}

/// A binding that is being deleted takes its Works along, if its template has gone. It does not wait for them unless
/// the template does: one dead member would then keep a namesake from all the others.
pub(super) async fn retire(hub: &Hub, key: &TemplateKey, entry: &Entry<StoredBinding>) -> Result<(), ApiError> {
    let (store, binding) = (hub.bindings.of(entry.key.namespace()), entry.binding.parse()?);
    let ours = finalizer::binding(binding.is_namespaced());
    if !binding.metadata.has_finalizer(ours) {
        return Ok(());
    }
    removal::confirm(hub, entry).await?;
    // The garbage collector can take a version that is not served for a deletion, so its word is not enough.
    let owner = match read_owner(hub, key, &binding).await {
        Err(error) if !error.is_outage() => {
            let cause = format!("it cannot be told whether the template is gone: {error}");
            report_standstill(hub, key, (entry, &binding), unreadable::standstill(&cause)).await?;
            return Err(error);
        }
        owner => owner?,
    };
    match owner {
        Some(template) if !template.identity.is_deleting() && !key.is_api_service() => {
            outliving::outlive_binding(hub, key, &binding).await?
        }
        Some(template) if is_deleted_in_foreground(&template)? => {
            removal::remove_all(hub, key, Some(&binding), Removal::WithPods).await?;
            let works = hub.works.of_template(key);
            let awaited = Vec::from_iter(works.iter().filter(|work| work.deleting).filter_map(|work| work.cluster()));
            if !awaited.is_empty() {
                let message = format!("the template's deletion waits for its copies to go from {}", awaited.join(", "));
                return report_standstill(hub, key, (entry, &binding), ("Removing", message)).await;
            }
        }
        _ => removal::remove_all(hub, key, Some(&binding), Removal::Plain).await?,
    }
    // Nothing else would lead to a Work that cannot be read, once it can.
    if let Some(cause) = unreadable::own_objects(hub, key) {
        report_standstill(hub, key, (entry, &binding), unreadable::standstill(&cause)).await?;
        return Err(ApiError::Outdated);
    }
    store.lift_finalizer(entry, binding.metadata.finalizers.as_deref().unwrap_or_default(), ours).await
}

/// The very template that the binding was made for, if that still exists.
async fn read_owner(hub: &Hub, key: &TemplateKey, binding: &Binding) -> Result<Option<RawObject>, ApiError> {
    let Some(owner) = owner_of(binding) else { return Ok(None) };
    let shelf = hub.templates.shelf(&key.kind);
    let cached = shelf.as_ref().and_then(|shelf| shelf.store.get(&key.object));
    let live = hub.read_template(key).await?.filter(|live| live.identity.uid() == owner);
    // The watch may have yet to show the deletion. A template that is only in the cache would be bound and delivered
    // again, and collected again.
    if let Some((shelf, stale)) = shelf.zip(cached).filter(|(_, cached)| live.is_none() && cached.uid == owner) {
        shelf.store.forget(&stale);
    }
    Ok(live)
}

fn is_deleted_in_foreground(template: &RawObject) -> Result<bool, ApiError> {
    #[derive(Deserialize)]
    struct Envelope {
        metadata: ObjectMeta,
    }
    Ok(template.parse_unmanaged::<Envelope>()?.metadata.has_finalizer("foregroundDeletion"))
}
