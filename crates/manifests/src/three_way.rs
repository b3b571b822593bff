//! What `kubectl apply` would make of an object that exists: the file's fields come, those that the last file had and
//! this one lacks go, and all others stay.

use eskadra_api::GroupKind;
use eskadra_interpreter::fields;
use eskadra_interpreter::origins::LAST_APPLIED;
use serde_json::{Map, Value};

/// A JSON merge patch for `live`. Lists of built-in kinds merge by the keys that its `managedFields` show.
pub fn apply_patch(file: &Value, live: &Value) -> Value {
    let last =
        fields::annotation(live, LAST_APPLIED).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let group = GroupKind::of(live).group;
    let is_built_in = !group.contains('.') || (group.ends_with(".k8s.io") && !group.starts_with("gateway."));
    let managers = live["metadata"]["managedFields"].as_array().filter(|_| is_built_in).into_iter().flatten();
    let mut patch =
        patch(&Versions { last: &last, file, live }, &Vec::from_iter(managers.map(|manager| &manager["fieldsV1"])), "");
    let mut recorded = file.clone();
    fields::remove(&mut recorded, "/metadata/annotations", &[LAST_APPLIED]);
    fields::set_annotation(&mut patch, LAST_APPLIED, &recorded.to_string());
    patch
}

struct Versions<'a> {
    last: &'a Value,
    file: &'a Value,
    live: &'a Value,
}

/// `sets` are the managers' field sets at this place, and `name` is the field's.
fn patch(Versions { last, file, live }: &Versions, sets: &[&Value], name: &str) -> Value {
    match (file, live) {
        (Value::Object(wanted), Value::Object(present)) => {
            let mut gone = Vec::from_iter(last.as_object().into_iter().flat_map(Map::keys));
            // These hold one of several alternatives, so a changed one keeps nothing that the file does not name.
            if matches!(name, "strategy" | "volumes") && !sets.is_empty() && !fields::is_within(file, live) {
                gone.extend(present.keys());
            }
            let removals =
                gone.into_iter().filter(|key| !wanted.contains_key(*key)).map(|key| (key.clone(), removal(key, last)));
            let edits = wanted.iter().map(|(key, file)| {
                let inner = Vec::from_iter(sets.iter().filter_map(|set| set.get(format!("f:{key}"))));
                (key.clone(), patch(&Versions { last: &last[key], file, live: &live[key] }, &inner, key))
            });
            removals.chain(edits).collect()
        }
        (Value::Array(wanted), Value::Array(present)) => {
            merge_items(last.as_array().map_or(&[], Vec::as_slice), wanted, present, sets, name)
        }
        _ => (*file).clone(),
    }
}

/// Of labels and annotations, only those that the last file had go. The hub would put its own back at once.
fn removal(key: &str, last: &Value) -> Value {
    match last[key].as_object().filter(|_| matches!(key, "labels" | "annotations")) {
        Some(marks) => marks.keys().map(|key| (key.clone(), Value::Null)).collect(),
        None => Value::Null,
    }
}

fn merge_items(last: &[Value], wanted: &[Value], present: &[Value], sets: &[&Value], name: &str) -> Value {
    let entries = || sets.iter().filter_map(|set| set.as_object()).flatten();
    let keys: Option<Map<String, Value>> =
        entries().find_map(|(key, _)| serde_json::from_str(key.strip_prefix("k:")?).ok());
    let Some(keys) = keys else { return wanted.into() };
    let inner = Vec::from_iter(entries().map(|(_, set)| set));
    // A file may leave out a key that has a default, such as a port's protocol.
    let are_one =
        |a: &Value, b: &Value| keys.keys().all(|key| a[key] == b[key] || a[key].is_null() || b[key].is_null());
    let merged = wanted.iter().map(|file| {
        let Some(live) = present.iter().find(|item| are_one(item, file)) else { return file.clone() };
        let last = last.iter().find(|item| are_one(item, file)).unwrap_or(&Value::Null);
        let mut item = live.clone();
        json_patch::merge(&mut item, &patch(&Versions { last, file, live }, &inner, name));
        item
    });
    let of_others = present.iter().filter(|live| !wanted.iter().chain(last).any(|item| are_one(item, live)));
    merged.chain(of_others.cloned()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn applied(last: Value, file: Value, live: Value) -> Value {
        let whole = |spec: Value| json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {}, "spec": spec});
        let mut live = whole(live);
        let owned = json!({"f:spec": {"f:env": {r#"k:{"name":"a"}"#: {}}, "f:strategy": {"f:type": {}}}});
        live["metadata"] =
            json!({"annotations": {LAST_APPLIED: whole(last).to_string()}, "managedFields": [{"fieldsV1": owned}]});
        let patch = apply_patch(&whole(file), &live);
        json_patch::merge(&mut live, &patch);
        live["spec"].take()
    }

    #[test]
    fn what_the_file_has_dropped_goes_and_what_others_added_stays() {
        let last = json!({"paused": true, "args": [1], "env": [{"name": "a", "value": "1"}, {"name": "b"}]});
        let live = json!({"paused": true, "replicas": 7, "args": [1, 2], "env": [{"name": "a", "value": "1", "more": 1}, {"name": "b"}, {"name": "theirs"}]});
        let file = json!({"args": [3], "env": [{"name": "new"}, {"name": "a"}]});
        let expected =
            json!({"replicas": 7, "args": [3], "env": [{"name": "new"}, {"name": "a", "more": 1}, {"name": "theirs"}]});
        assert_eq!(applied(last, file, live), expected);
    }

    #[test]
    fn a_new_strategy_drops_the_defaults_of_the_old() {
        let (live, file) = (
            json!({"strategy": {"type": "RollingUpdate", "rollingUpdate": {}}}),
            json!({"strategy": {"type": "Recreate"}}),
        );
        assert_eq!(applied(json!({}), file.clone(), live), file);
    }
}
