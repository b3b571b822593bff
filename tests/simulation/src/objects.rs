//! The objects that stories are told with. All are in one namespace.

use eskadra_api::{ApiKind, ObjectKey, TemplateKey, kinds};
use serde_json::{Value, json};

pub const NAMESPACE: &str = "shop";

pub use eskadra_api::kinds::DEPLOYMENT;
pub static JOB: ApiKind = ApiKind::namespaced("batch", "v1", "Job", "jobs");
pub static LIMIT_RANGE: ApiKind = ApiKind::namespaced("", "v1", "LimitRange", "limitranges");

pub fn key(kind: &ApiKind, name: &str) -> TemplateKey {
    TemplateKey { kind: kind.group_kind(), object: ObjectKey::new(kind.namespaced.then_some(NAMESPACE), name) }
}

pub fn object(kind: &ApiKind, name: &str, spec: Value) -> Value {
    let metadata = json!({"namespace": kind.namespaced.then_some(NAMESPACE), "name": name, "generation": 1});
    json!({"apiVersion": kind.api_version(), "kind": kind.kind, "metadata": metadata, "spec": spec})
}

/// Its pods read the ConfigMap `settings`. Those of an image with `broken` in its name never get ready.
pub fn deployment(name: &str, replicas: i32, image: &str) -> Value {
    let container = json!({"name": "app", "image": image, "envFrom": [{"configMapRef": {"name": "settings"}}]});
    let pods = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}});
    object(
        &DEPLOYMENT,
        name,
        json!({"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": pods}),
    )
}

pub fn image_of(deployment: &Value) -> &str {
    deployment["spec"]["template"]["spec"]["containers"][0]["image"].as_str().unwrap_or_default()
}

pub fn settings(colour: &str) -> Value {
    let metadata = json!({"namespace": NAMESPACE, "name": "settings"});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"colour": colour}})
}

fn selecting(deployment: &str) -> Value {
    json!([{"apiVersion": "apps/v1", "kind": "Deployment", "name": deployment}])
}

/// A policy for the Deployment of the same name, which each of `clusters` runs in full.
pub fn duplicated(name: &str, clusters: &[&str]) -> Value {
    let placement = json!({"clusterAffinity": {"clusterNames": clusters}});
    object(
        &kinds::PROPAGATION_POLICY.namespaced,
        name,
        json!({"resourceSelectors": selecting(name), "placement": placement}),
    )
}

/// The same, but they share its replicas evenly.
pub fn divided(name: &str, clusters: &[&str]) -> Value {
    let weights =
        Vec::from_iter(clusters.iter().map(|name| json!({"targetCluster": {"clusterNames": [name]}, "weight": 1})));
    let scheduling = json!({
        "replicaSchedulingType": "Divided",
        "replicaDivisionPreference": "Weighted",
        "weightPreference": {"staticWeightList": weights},
    });
    with(duplicated(name, clusters), json!({"spec": {"placement": {"replicaScheduling": scheduling}}}))
}

/// A rollout policy for the Deployment of the same name.
pub fn staged(name: &str, stages: Value) -> Value {
    object(&kinds::ROLLOUT_POLICY.namespaced, name, json!({"resourceSelectors": selecting(name), "stages": stages}))
}

pub fn with(mut object: Value, merge_patch: Value) -> Value {
    json_patch::merge(&mut object, &merge_patch);
    object
}
