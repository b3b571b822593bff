//! What `kubectl apply` would make of an object that exists: the file's fields come, those that the last file had and
//! this one lacks go, and all others stay.

use std::collections::HashMap;

use eskadra_api::GroupKind;
use eskadra_interpreter::fields;
use eskadra_interpreter::origins::LAST_APPLIED;
use serde_json::{Map, Value};

/// No list of a built-in kind has more.
const MAX_KEYS: usize = 4;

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
    // The items' sets are united, or each item would look through all of them.
    let mut inner = Value::Null;
    entries().for_each(|(_, set)| unite_sample(&mut inner, set));
    let keys = Vec::from_iter(keys.keys().map(String::as_str).take(MAX_KEYS));
    let [in_last, in_file, in_live] = [last, wanted, present].map(|items| KeyedList::of(items, &keys));
    let merged = wanted.iter().map(|file| {
        let Some(live) = in_live.find(file) else { return file.clone() };
        let last = in_last.find(file).unwrap_or(&Value::Null);
        let mut item = live.clone();
        json_patch::merge(&mut item, &patch(&Versions { last, file, live }, &[&inner], name));
        item
    });
    let of_others = present.iter().filter(|live| in_file.find(live).or(in_last.find(live)).is_none());
    merged.chain(of_others.cloned()).collect()
}

/// Unites field sets, with one entry for all the items of a list.
fn unite_sample(all: &mut Value, set: &Value) {
    let Some(members) = set.as_object() else { return };
    if !all.is_object() {
        *all = Map::new().into();
    }
    for (member, subset) in members {
        let item = all.as_object().into_iter().flat_map(Map::keys).next_back().filter(|last| last.starts_with("k:"));
        let member = item.filter(|_| member.starts_with("k:")).unwrap_or(member).clone();
        unite_sample(&mut all[member], subset);
    }
}

/// Finds items by their keys. A key that either side leaves out matches, as it may have a default: a port's protocol.
struct KeyedList<'a> {
    items: &'a [Value],
    keys: &'a [&'a str],
    /// Each item is listed with each choice of its keys left out, which is `None`.
    first: HashMap<Vec<Option<&'a Value>>, usize>,
}

impl<'a> KeyedList<'a> {
    fn of(items: &'a [Value], keys: &'a [&'a str]) -> Self {
        let mut first = HashMap::new();
        for (index, item) in items.iter().enumerate().rev() {
            first.extend(choices(keys, |key| [Some(&item[key]), None]).map(|choice| (choice, index)));
        }
        Self { items, keys, first }
    }

    fn find(&self, item: &'a Value) -> Option<&'a Value> {
        let matches = |key: &str| if item[key].is_null() { [None; 2] } else { [Some(&item[key]), Some(&Value::Null)] };
        self.items.get(*choices(self.keys, matches).filter_map(|choice| self.first.get(&choice)).min()?)
    }
}

/// Every way to take one of two options for each key.
fn choices<T: Copy>(keys: &[&str], options: impl Fn(&str) -> [T; 2]) -> impl Iterator<Item = Vec<T>> {
    (0..1usize << keys.len())
        .map(move |bits| keys.iter().enumerate().map(|(index, key)| options(key)[bits >> index & 1]).collect())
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
    fn the_index_finds_what_a_search_does() {
        let values = [Value::Null, json!(1), json!(2)];
        let all = Vec::from_iter(values.iter().flat_map(|a| values.iter().map(move |b| json!({"a": a, "b": b}))));
        for chosen in 0..1 << all.len() {
            let items =
                Vec::from_iter((0..all.len()).rev().filter(|it| chosen >> it & 1 == 1).map(|it| all[it].clone()));
            let list = KeyedList::of(&items, &["a", "b"]);
            for sought in &all {
                let agree =
                    |item: &Value, key| item[key] == sought[key] || item[key].is_null() || sought[key].is_null();
                assert_eq!(list.find(sought), items.iter().find(|item| agree(item, "a") && agree(item, "b")));
            }
        }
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
