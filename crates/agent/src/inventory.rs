//! Answers the hub's question which of its copies the member holds. It knows of them from the member alone.

use std::sync::Arc;
use std::time::Duration;

use eskadra_api::inventory::{self, Found, InventorySpec, InventoryStatus, PAGE_SIZE};
use eskadra_api::keys::{FIELD_MANAGER, label};
use eskadra_api::stamp::Stamp;
use eskadra_api::{ApiKind, MetaExt, ObjectMeta, TemplateKey, annotation, kinds};
use eskadra_interpreter::data;
use eskadra_runtime::{ApiError, Catalog};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::Link;

const RETRY: Duration = Duration::from_secs(2);

pub(crate) async fn run(link: &Link) {
    let (key, asked, store) = (inventory::key(&link.cluster.name), Arc::new(Notify::new()), &link.hub.inventories);
    let (watched, listener) = (key.clone(), asked.clone());
    let _subscription = store.subscribe(move |change| {
        if *change.key == watched {
            listener.notify_one();
        }
    });
    let mut catalog = link.catalog.subscribe();
    loop {
        let Some(question) = store.get(&key).filter(|inventory| inventory.status.taken_at.is_none()) else {
            asked.notified().await;
            continue;
        };
        // Without a catalog, the member may be another cluster than it should be.
        let _ = catalog.wait_for(Option::is_some).await;
        let mut status = InventoryStatus { taken_at: Some(eskadra_api::now()), ..InventoryStatus::default() };
        match page(link, &question.spec).await {
            Ok(copies) => status.copies = copies,
            Err(error) => status.failure = Some(error.to_string()),
        }
        if let Err(error) = store.write_status(&question, &status).await {
            tracing::warn!(%error, "cannot report the member's copies");
            tokio::time::sleep(RETRY).await;
        }
    }
}

async fn page(link: &Link, question: &InventorySpec) -> Result<Vec<Found>, ApiError> {
    let (after, only_data) = (question.after.as_deref().and_then(TemplateKey::decode), question.data == Some(true));
    let (catalog, selector) = (Catalog::fetch(&link.member, &Catalog::default()).await?, label::MANAGED);
    match link.member.unserved(&catalog).await.map(|mut all| all.pop()) {
        // Its copies would be taken for gone.
        Ok(Some(unlisted)) if !only_data => return Err(ApiError::NotServed(unlisted.kind.to_string())),
        Err(error) if !error.is_forbidden() => return Err(error),
        _ => {}
    }
    let is_due = |kind: &ApiKind| {
        after.as_ref().is_none_or(|after| kind.group_kind() >= after.kind)
            && (!only_data || data::may_hold_data(&kind.group_kind(), None))
    };
    let mut copies = Vec::new();
    for kind in catalog.kinds().filter(|served| served.stored).map(|served| &served.kind).filter(|kind| is_due(kind)) {
        let listed: Vec<Listed> = match link.member.api(kind).list_slim(None, &[("labelSelector", selector)]).await {
            // A pull agent's rights may be narrowed, and it has applied nothing that it may not list.
            Err(error) if error.is_forbidden() => continue,
            listed => listed?,
        };
        let is_wanted =
            |object: &&Listed| !only_data || data::may_hold_data(&kind.group_kind(), object.status.as_ref());
        let mut of_kind =
            Vec::from_iter(listed.iter().filter(is_wanted).filter_map(|object| object.as_copy(kind, &link.hub.id)));
        if only_data && *kind == kinds::CLAIM {
            let selector = format!("{}={},!{selector}", label::LEFT_BY_HUB, link.hub.id);
            let left: Vec<Listed> = link.member.api(kind).list_slim(None, &[("labelSelector", &selector)]).await?;
            of_kind.extend(
                left.iter()
                    .filter(is_wanted)
                    .filter(|claim| !claim.metadata.is_deleting())
                    .map(|claim| claim.as_found(kind)),
            );
        }
        of_kind.retain(|found| Some(found.key()) > after);
        of_kind.sort_by_cached_key(Found::key);
        copies.append(&mut of_kind);
        if copies.len() >= PAGE_SIZE {
            break;
        }
    }
    copies.truncate(PAGE_SIZE);
    Ok(copies)
}

#[derive(Deserialize)]
struct Listed {
    #[serde(deserialize_with = "without_field_sets")]
    metadata: ObjectMeta,
    #[serde(default, deserialize_with = "phase_only")]
    status: Option<Value>,
}

fn phase_only<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<Value>, D::Error> {
    Ok(Value::deserialize(from)?.get("phase").map(|phase| json!({"phase": phase})))
}

/// They are most of the memory that a long list would take.
fn without_field_sets<'de, D: serde::Deserializer<'de>>(from: D) -> Result<ObjectMeta, D::Error> {
    let mut metadata = ObjectMeta::deserialize(from)?;
    metadata.managed_fields.iter_mut().flatten().for_each(|entry| entry.fields_v1 = None);
    Ok(metadata)
}

impl Listed {
    fn as_copy(&self, kind: &ApiKind, hub: &str) -> Option<Found> {
        let metadata = &self.metadata;
        let is_applied = metadata.managed_fields.iter().flatten().any(|entry| {
            entry.manager.as_deref() == Some(FIELD_MANAGER) && entry.operation.as_deref() == Some("Apply")
        });
        let is_ours = is_applied && metadata.annotation(annotation::HUB_ID) == Some(hub);
        (is_ours && !metadata.is_deleting()).then(|| Found { made_by: None, ..self.as_found(kind) })
    }

    fn as_found(&self, kind: &ApiKind) -> Found {
        let metadata = &self.metadata;
        let is_selected = [label::POLICY_ID, label::CLUSTER_POLICY_ID].iter().any(|key| metadata.label(key).is_some());
        Found {
            api_version: kind.api_version(),
            kind: kind.kind.to_string(),
            namespace: metadata.namespace.clone(),
            name: metadata.name().to_owned(),
            selected: is_selected.then_some(true),
            replicas: metadata.get(annotation::REPLICAS),
            written: Stamp::of(metadata).map(|stamp| stamp.to_string()),
            made_by: metadata.get(annotation::MADE_BY),
        }
    }
}
