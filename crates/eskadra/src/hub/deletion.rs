//! The turn of a template that is gone, or whose binding is going.

use std::sync::Arc;

use eskadra_api::binding::Binding;
use eskadra_api::keys::finalizer;
use eskadra_api::{MetaExt, TemplateKey};
use eskadra_binding::Report;
use eskadra_runtime::records::StoredBinding;
use eskadra_runtime::{ApiError, Entry};

use super::bind::Bound;
use super::deliver::{Delivered, Works};
use super::templates::Shelf;
use super::{Hub, removal, values};

pub(super) fn owner_of(binding: &Binding) -> Option<&str> {
    let owners = binding.metadata.owner_references.as_ref()?;
    owners.iter().find(|owner| owner.controller == Some(true)).map(|owner| owner.uid.as_str())
}

/// The template seems to be gone. If the live hub agrees, its binding goes, or for a namespace its Works.
pub(super) async fn follow_deletion(
    hub: &Hub,
    shelf: &Shelf,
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
    if let Some(live) = shelf.store.fetch(&key.object).await?
        && (owner.is_none() || owner != deleted_uid || owner == Some(live.identity.uid()))
    {
        return Ok(());
    }
    match &bound {
        Some((entry, _)) if owner.is_some() => hub.bindings.of(key.object.namespace()).delete(entry).await,
        Some((entry, binding)) => report_orphan(hub, key, entry, binding).await,
        None => removal::remove_all(hub, key, None).await,
    }
}

/// A binding without an owner was orphaned on purpose, by `kubectl delete --cascade=orphan`.
async fn report_orphan(
    hub: &Hub,
    key: &TemplateKey,
    entry: &Entry<StoredBinding>,
    binding: &Binding,
) -> Result<(), ApiError> {
    let clusters = hub.clusters.list(None);
    let clusters = values(&clusters);
    let standstill = ("Orphaned", "the template is gone; its copies stay until this binding is deleted".to_owned());
    let bound = Bound { standstill: Some(standstill), ..Bound::default() };
    let left = Delivered::nothing(Works::read(hub, key)?, &clusters, bound);
    let status =
        Report::new(&left.outcome, binding, &left.works.sites(&clusters)).binding_status(binding, &eskadra_api::now());
    if status != binding.status {
        hub.bindings.of(entry.key.namespace()).write_status(entry, &status).await?;
    }
    Ok(())
}

/// A binding that is being deleted takes its Works along. It does not wait for them: one dead member would then
/// keep a namesake from all the others.
pub(super) async fn retire(hub: &Hub, key: &TemplateKey, entry: &Entry<StoredBinding>) -> Result<(), ApiError> {
    let (store, binding) = (hub.bindings.of(entry.key.namespace()), entry.binding.parse()?);
    let ours = finalizer::binding(binding.is_namespaced());
    if !binding.metadata.has_finalizer(ours) {
        return Ok(());
    }
    removal::confirm(hub, entry).await?;
    // The garbage collector may know of a deletion that our watch has yet to show. A template that is only in the cache
    // would be bound and delivered again, and collected again.
    if let Some(shelf) = hub.templates.shelf(&key.kind).filter(|shelf| shelf.store.get(&key.object).is_some()) {
        shelf.store.refresh(&key.object).await?;
    }
    removal::remove_all(hub, key, Some(&binding)).await?;
    store.lift_finalizer(entry, binding.metadata.finalizers.as_deref().unwrap_or_default(), ours).await
}
