//! What the hub has on one workload besides its binding: the reasons, each cluster's manifest, and events.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::{Query, State};
use eskadra_api::binding::Binding;
use eskadra_api::work::Work;
use eskadra_api::{ObjectKey, TemplateKey, kinds, names};
use eskadra_overrides::Injected;
use eskadra_plan::explain::{self, Facts, Inquiry, Row, Tone};
use eskadra_plan::unified;
use eskadra_rollout::content;
use eskadra_runtime::{ApiError, Catalog};
use eskadra_state::Entry;
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Event;
use serde::Deserialize;
use serde_json::{Value, json};

use super::authenticator::SignedIn;
use super::problem::Problem;
use super::viewer::Visible;
use super::workload::Workload;
use super::{CONCURRENCY, Live, Shared};

const LISTED_EVENTS: usize = 30;
/// The others are on the page already, and live.
const SECTIONS: [&str; 4] = ["Policy", "Clusters", "Shares", "Overrides"];

#[derive(Deserialize)]
pub(super) struct Params {
    id: String,
}

pub(super) async fn show(
    State(dashboard): Shared,
    SignedIn(viewer): SignedIn,
    Query(params): Query<Params>,
) -> Result<Json<Value>, Problem> {
    let visible = Visible { viewer: &viewer, live: &dashboard.live };
    let workload = visible.workload(&params.id).await?;
    let (binding, key, mut inquiry) =
        (workload.binding.parse()?, &workload.template, Inquiry::new(&viewer.hub, workload.key.namespace()));
    let events = events(visible, &binding, &mut inquiry).await?;
    let catalog = Catalog::fetch(&viewer.hub, &Catalog::default()).await?;
    let object = match catalog.versions(&key.kind).first() {
        Some(served) => viewer.hub.api(&served.kind).get_as::<Value>(&key.object).await,
        None => Ok(None),
    };
    let object = match object {
        Ok(Some(object)) => object,
        Err(error) if !error.is_forbidden() => return Err(error.into()),
        missing => {
            let why = if missing.is_ok() { "the hub no longer has" } else { "you may not read" };
            let missing = format!("{why} the {}, so there are no reasons or manifests to show", key.title());
            let caveats = Vec::from_iter([missing].into_iter().chain(inquiry.caveat()));
            return Ok(Json(
                json!({"sections": [], "manifests": [], "labels": {}, "events": events, "caveats": caveats}),
            ));
        }
    };

    let mut facts = inquiry.facts(object, &catalog, dashboard.skips.clone()).await?;
    if !visible.may("list", &kinds::CLUSTER, None).await? {
        inquiry.go_without(&kinds::CLUSTER);
    }
    facts.clusters =
        visible.list(&visible.live.clusters, |_| true).await?.iter().map(|cluster| cluster.value.clone()).collect();
    facts.bindings = related(visible.live, &workload).into_iter().chain([binding]).collect();
    let mut caveats = Vec::from_iter(inquiry.caveat());
    let sees_injected = visible.may("list", &kinds::OVERRIDE_POLICY.global, None).await?;
    let reads = Vec::from_iter(workload.cells.iter().map(|cell| sent(visible.live, key, &cell.cluster, sees_injected)));
    let manifests = match futures::stream::iter(reads).buffered(CONCURRENCY).try_collect().await {
        Err(error) if error.is_forbidden() => {
            caveats.push("this dashboard may not read Works, so there are no manifests to show".to_owned());
            Vec::new()
        }
        manifests => manifests?,
    };
    // Scripts and diffs can take a while, and other viewers' updates must not wait for them.
    let describe = move || {
        let clusters = workload.cells.iter().map(|cell| &*cell.cluster);
        let manifests = diffs(&facts, clusters.zip(manifests))?;
        let labels = content(&facts.template.object)["metadata"]["labels"].as_object().cloned().unwrap_or_default();
        anyhow::Ok(
            json!({"sections": sections(&facts), "manifests": manifests, "labels": labels, "events": events, "caveats": caveats}),
        )
    };
    Ok(Json(tokio::task::spawn_blocking(describe).await??))
}

/// The bindings of its namespace that bear on where it goes.
fn related(live: &Live, workload: &Entry<Workload>) -> Vec<Binding> {
    let mut beside = live.bindings.of(workload.key.namespace()).list(workload.key.namespace());
    beside.retain(|other| {
        other.key != workload.key
            && ((workload.has_peers && other.has_peers) || workload.needed_by.contains(&other.key))
    });
    beside.iter().filter_map(|other| other.binding.parse().ok()).collect()
}

/// What a cluster has been sent. It is read with the dashboard's rights, so the viewer must be one who may read the template.
async fn sent(
    live: &Live,
    template: &TemplateKey,
    cluster: &str,
    sees_injected: bool,
) -> Result<Option<Value>, ApiError> {
    for is_taken in [false, true] {
        let key =
            ObjectKey::namespaced(&names::execution_namespace(cluster), &names::work_name(template, |_| is_taken));
        let work: Option<Work> = live.hub.api(&kinds::WORK).get_as(&key).await?;
        let mut manifests = work.iter().flat_map(Work::manifests);
        if let Some(manifest) = manifests.find(|candidate| TemplateKey::of(candidate) == *template) {
            let injected = work.as_ref().filter(|_| !sees_injected).map(Injected::of).unwrap_or_default();
            return Ok(injected.hide_in_manifest(content(manifest)));
        }
    }
    Ok(None)
}

fn diffs<'a>(facts: &Facts, manifests: impl Iterator<Item = (&'a str, Option<Value>)>) -> anyhow::Result<Vec<Value>> {
    let (template, mut by_diff) = (content(&facts.template.object), BTreeMap::<_, Vec<_>>::new());
    for (cluster, manifest) in manifests {
        let diff = manifest.map(|manifest| unified(Some(&template), Some(&manifest))).transpose()?;
        by_diff.entry(diff).or_default().push(cluster);
    }
    let mut groups = Vec::from_iter(by_diff);
    groups.sort_by(|a, b| a.1.cmp(&b.1));
    Ok(groups.into_iter().map(|(diff, clusters)| json!({"clusters": clusters, "diff": diff})).collect())
}

fn sections(facts: &Facts) -> Vec<Value> {
    let tone = |tone| match tone {
        Tone::Good => Some("good"),
        Tone::Bad => Some("bad"),
        Tone::Faint => Some("faint"),
        Tone::Plain | Tone::Changing => None,
    };
    let sections = explain::explain(facts).into_iter().filter(|section| SECTIONS.contains(&section.title));
    let row = |row: &Row| json!({"tone": tone(row.tone), "cells": row.cells});
    sections
        .map(|section| json!({"title": section.title, "rows": Vec::from_iter(section.rows.iter().map(row))}))
        .collect()
}

/// The newest first.
async fn events(visible: Visible<'_>, binding: &Binding, inquiry: &mut Inquiry<'_>) -> Result<Vec<Value>, ApiError> {
    let Some(uid) = &binding.spec.resource.uid else { return Ok(Vec::new()) };
    let (namespace, about) =
        (binding.metadata.namespace.as_deref().or(Some("default")), format!("involvedObject.uid={uid}"));
    let found = match visible.viewer.hub.api(&kinds::EVENT).list(namespace, &[("fieldSelector", &about)]).await {
        Err(error) if error.is_forbidden() => {
            inquiry.go_without(&kinds::EVENT);
            Vec::new()
        }
        found => found?,
    };
    let mut events = Vec::from_iter(found.iter().filter_map(|event| event.parse::<Event>().ok()));
    let at = |event: &Event| event.last_timestamp.clone().or(event.metadata.creation_timestamp.clone());
    events.sort_by_key(|event| std::cmp::Reverse(at(event)));
    let shown =
        |event: &Event| json!({"at": at(event), "type": event.type_, "reason": event.reason, "message": event.message});
    Ok(events.iter().take(LISTED_EVENTS).map(shown).collect())
}
