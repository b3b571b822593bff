//! Discovery with one call for each group and version, for a server or a proxy that does not aggregate it.

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResource, APIResourceList};
use kube::core::discovery::v2::APIGroupDiscoveryList;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{ApiError, Server};

const CONCURRENCY: usize = 8;

/// What `/api` or `/apis` answers.
#[derive(Deserialize)]
struct Index {
    #[serde(default)]
    versions: Vec<String>,
    #[serde(default)]
    groups: Vec<APIGroup>,
}

/// Puts what `index` leads to into the aggregated form.
pub(crate) async fn aggregate(server: &Server, index: &str) -> Result<APIGroupDiscoveryList, ApiError> {
    let Index { versions, groups } = serde_json::from_str(index)?;
    let mut all = Vec::from_iter(versions.into_iter().map(|version| (String::new(), version)));
    for mut group in groups {
        group.versions.sort_by_key(|version| Some(version) != group.preferred_version.as_ref());
        all.extend(group.versions.into_iter().map(|version| (group.name.clone(), version.version)));
    }
    let reads = Vec::from_iter(all.iter().map(|(group, version)| read(server, group, version)));
    let items: Vec<Value> = futures::stream::iter(reads).buffered(CONCURRENCY).try_collect().await?;
    Ok(serde_json::from_value(json!({"items": items}))?)
}

async fn read(server: &Server, group: &str, version: &str) -> Result<Value, ApiError> {
    let version_path = crate::api::segment(version)?;
    let path = match group {
        "" => format!("/api/{version_path}"),
        _ => format!("/apis/{}/{version_path}", crate::api::segment(group)?),
    };
    let (listed, freshness) = match server.get_text(&path, "application/json").await {
        Ok(text) => (serde_json::from_str::<APIResourceList>(&text)?.resources, "Current"),
        // An aggregated API whose own server is down.
        Err(error) if error.code().is_some() && !group.is_empty() => (Vec::new(), "Stale"),
        Err(error) => return Err(error),
    };
    let describe = |resource: &APIResource| {
        let parts = listed.iter().filter_map(|other| other.name.strip_prefix(&resource.name)?.strip_prefix('/'));
        json!({
            "resource": resource.name,
            "responseKind": {"kind": resource.kind},
            "scope": if resource.namespaced { "Namespaced" } else { "Cluster" },
            "verbs": resource.verbs,
            "shortNames": resource.short_names.as_deref().unwrap_or_default(),
            "categories": resource.categories.as_deref().unwrap_or_default(),
            "subresources": Vec::from_iter(parts.map(|part| json!({"subresource": part, "verbs": []}))),
        })
    };
    let resources = Vec::from_iter(listed.iter().filter(|resource| !resource.name.contains('/')).map(describe));
    Ok(
        json!({"metadata": {"name": group}, "versions": [{"version": version, "freshness": freshness, "resources": resources}]}),
    )
}
