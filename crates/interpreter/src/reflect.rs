//! Picks the part of a copy's status that travels back to the hub.

use eskadra_api::GroupKind;
use eskadra_api::keys::annotation::TEMPLATE_GENERATION;
use serde_json::{Map, Value, json};

use crate::{fields, items};

/// A binding holds one reflected status for each cluster, and must stay far below etcd's limit.
const MAX_BYTES: usize = 8 * 1024;

pub fn status(kind: &GroupKind, copy: &Value) -> Option<Value> {
    let own = copy["status"].as_object();
    let reflected = match kind.as_pair() {
        ("apps", "Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet") => {
            workload(copy, own.cloned().unwrap_or_default())
        }
        ("", "Service") if copy["spec"]["type"] != "LoadBalancer" => return None,
        _ => Value::Object(own.filter(|own| !own.is_empty())?.clone()),
    };
    (reflected.to_string().len() <= MAX_BYTES && fields::depth(&reflected) <= 32).then_some(reflected)
}

/// Adds the generations that say which version of the template the counters describe.
fn workload(copy: &Value, mut status: Map<String, Value>) -> Value {
    // Without their timestamps, conditions change only when there is news.
    if let Some(conditions) = status.get_mut("conditions") {
        let news = |c: &Value| json!({"type": c["type"], "status": c["status"], "reason": c["reason"].as_str().unwrap_or_default()});
        *conditions = items(conditions).iter().map(news).collect();
    }
    let template_generation = fields::annotation(copy, TEMPLATE_GENERATION).and_then(|text| text.parse::<i64>().ok());
    for (key, generation) in
        [("generation", copy["metadata"]["generation"].as_i64()), ("resourceTemplateGeneration", template_generation)]
    {
        status.extend(generation.map(|generation| (key.to_owned(), generation.into())));
    }
    Value::Object(status)
}
