//! A container may give one port two names. An update accepts that and an apply does not, so such a manifest is merged
//! by a dry run without the repeats, and written as an update with them.

use std::collections::HashSet;

use eskadra_api::keys::FIELD_MANAGER;
use eskadra_api::{GroupKind, ObjectKey};
use eskadra_interpreter::{fields, pod};
use eskadra_runtime::{Api, ApiError, RawObject, Trial};
use serde_json::{Value, json};

use super::copy::{is_our_apply, managers};

/// Only a Pod or a pod template has the ports of containers.
fn containers(object: &Value) -> impl Iterator<Item = (String, &Value)> {
    let spec = pod::spec_pointer(&GroupKind::of(object));
    let lists = spec.into_iter().flat_map(|spec| ["initContainers", "containers"].map(|list| format!("{spec}/{list}")));
    lists.flat_map(|list| {
        let items = object.pointer(&list).and_then(Value::as_array).into_iter().flatten().enumerate();
        items.map(move |(index, container)| (format!("{list}/{index}"), container))
    })
}

fn number(port: &Value) -> (Option<i64>, String) {
    (port["containerPort"].as_i64(), port["protocol"].as_str().unwrap_or("TCP").to_owned())
}

/// A container's first port of each number, and then the others.
fn split(container: &Value) -> (Vec<Value>, Vec<Value>) {
    let mut listed = HashSet::new();
    container["ports"].as_array().into_iter().flatten().cloned().partition(|port| listed.insert(number(port)))
}

pub(super) fn has_any(object: &Value) -> bool {
    containers(object).any(|(_, container)| container["ports"][1].is_object() && !split(container).1.is_empty())
}

/// Where pods cannot be edited, even a dry run may not take a repeat away, so their ports are never applied.
fn without_repeats(object: &Value) -> Value {
    let is_fixed = matches!(GroupKind::of(object).as_pair(), ("batch", "Job") | ("", "Pod"));
    let mut single = object.clone();
    for (pointer, container) in containers(object).filter(|(_, container)| !split(container).1.is_empty()) {
        match single.pointer_mut(&format!("{pointer}/ports")) {
            Some(ports) if !is_fixed => *ports = split(container).0.into(),
            _ => fields::remove(&mut single, &pointer, &["ports"]),
        }
    }
    single
}

/// Gives each container of `merged` that repeats a port in `object` that one's ports, followed by the member's own.
fn restore(merged: &mut Value, object: &Value) {
    for (_, container) in containers(object).filter(|(_, container)| !split(container).1.is_empty()) {
        let place = containers(merged).find(|(_, other)| other["name"] == container["name"]).map(|(place, _)| place);
        let Some(Value::Array(ports)) = place.and_then(|place| merged.pointer_mut(&format!("{place}/ports"))) else {
            continue;
        };
        let ours = container["ports"].as_array().cloned().unwrap_or_default();
        let numbers = HashSet::<_>::from_iter(ours.iter().map(number));
        ports.retain(|port| !numbers.contains(&number(port)));
        ports.splice(..0, ours);
    }
}

/// What an apply would make of the copy, if it took repeats.
pub(super) async fn dry_run(api: &Api, object: &Value) -> Result<Value, ApiError> {
    let mut merged = api.dry_run(&without_repeats(object), Trial::Apply, FIELD_MANAGER).await?;
    restore(&mut merged, object);
    Ok(merged)
}

/// The pod template is written once, so no pod restarts for this. The fields are then booked as if they had been applied.
pub(super) async fn apply(api: &Api, key: &ObjectKey, object: &Value, exists: bool) -> Result<RawObject, ApiError> {
    let merged = dry_run(api, object).await?;
    let ours = managers(&merged).find(|entry| is_our_apply(entry)).cloned();
    // A dry run of a creation has made up a UID, and a Job's selector with it.
    let mut written: Value =
        if exists { api.replace(key, &merged).await? } else { api.create(key.namespace(), object).await? }.parse()?;
    loop {
        let others = managers(&written).filter(|entry| entry["manager"] != FIELD_MANAGER).cloned();
        let mut patch = json!({"metadata": {"managedFields": Value::from_iter(others.chain(ours.clone()))}});
        fields::set(&mut patch, &["metadata", "resourceVersion"], written["metadata"]["resourceVersion"].clone());
        match api.merge_patch(key, &patch).await {
            // The member's controllers answer a write at once.
            Err(error) if error.is_conflict() => {
                let live: Option<Value> = api.get_as(key).await?;
                let is_later = |live: &Value| {
                    let [old, new] = [&written, live].map(|object| &object["metadata"]);
                    old["uid"] == new["uid"] && old["resourceVersion"] != new["resourceVersion"]
                };
                written = live.filter(is_later).ok_or(error)?;
            }
            reply => return reply,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_are_taken_out_and_put_back_in_their_order_beside_what_the_member_has_added() {
        let port = |name: &str, number: u16| json!({"name": name, "containerPort": number});
        let pod = |containers: Value| json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"template": {"spec": {"containers": containers}}}});
        let ours = [port("http", 80), port("metrics", 80), port("admin", 81)];
        let object = pod(json!([{"name": "app", "ports": ours}]));
        let single = without_repeats(&object);
        assert_eq!(single, pod(json!([{"name": "app", "ports": [ours[0], ours[2]]}])));
        assert!(has_any(&object) && !has_any(&single));

        let mut merged =
            pod(json!([{"name": "proxy"}, {"name": "app", "ports": [port("debug", 9), ours[0], ours[2]]}]));
        restore(&mut merged, &object);
        assert_eq!(
            merged["spec"]["template"]["spec"]["containers"][1]["ports"],
            json!([ours[0], ours[1], ours[2], port("debug", 9)])
        );
    }
}
