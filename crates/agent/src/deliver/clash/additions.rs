//! What a copy has that its manifest lacks, and that an apply would leave in place.

use eskadra_interpreter::fields;
use serde_json::{Map, Value, json};

use crate::deliver::copy::{is_our_apply, managers};
use crate::deliver::field_set::{Parts, edit_each, inner, unite};
use crate::deliver::takeover::our_entry;

pub(super) struct Addition {
    /// The members of the `fieldsV1` sets that lead to it.
    path: Vec<String>,
    /// What of it would outlast an apply.
    value: Value,
    /// The set of all its fields.
    fields: Value,
    /// None has it if the member's server filled it in.
    pub manager: Option<String>,
}

/// The field sets of one place in an object.
#[derive(Clone, Copy)]
struct Owners<'a> {
    ours: Option<&'a Value>,
    theirs: Option<&'a Value>,
}

impl Owners<'_> {
    fn of(self, member: &str) -> Self {
        Self { ours: self.ours.and_then(|set| set.get(member)), theirs: self.theirs.and_then(|set| set.get(member)) }
    }

    fn united(self) -> Value {
        let mut all = json!({});
        self.ours.into_iter().chain(self.theirs).for_each(|set| unite(&mut all, set));
        all
    }
}

fn members(set: &Value) -> impl Iterator<Item = (&String, &Value)> {
    set.as_object().into_iter().flatten().filter(|(member, _)| *member != ".")
}

fn keys_of(member: &str) -> Option<Map<String, Value>> {
    serde_json::from_str(member.strip_prefix("k:")?).ok()
}

pub(super) fn find(manifest: &Value, live: &Value) -> Vec<Addition> {
    let [mut ours, mut theirs] = [json!({}), json!({})];
    for entry in managers(live) {
        unite(if is_our_apply(entry) { &mut ours } else { &mut theirs }, &entry["fieldsV1"]);
    }
    let mut found = Vec::new();
    collect(manifest, live, Owners { ours: Some(&ours), theirs: Some(&theirs) }, &[], &mut found);
    for addition in &mut found {
        let owns =
            |entry: &&Value| addition.path.iter().try_fold(&entry["fieldsV1"], |set, member| set.get(member)).is_some();
        let owner = managers(live).filter(|entry| !is_our_apply(entry)).find(owns);
        addition.manager = owner.and_then(|entry| entry["manager"].as_str()).map(str::to_owned);
    }
    found
}

fn collect(wanted: &Value, live: &Value, owners: Owners, path: &[String], found: &mut Vec<Addition>) {
    let sets = || owners.ours.into_iter().chain(owners.theirs);
    let children: std::collections::BTreeSet<String> = match live {
        // What is owned without any of its fields, such as a selector, is replaced whole.
        Value::Object(_) if sets().next().is_some() && sets().all(|set| *set == json!({})) => return,
        Value::Object(map) => {
            let is_content =
                |name: &&String| !path.is_empty() || !matches!(name.as_str(), "apiVersion" | "metadata" | "status");
            map.keys().filter(is_content).map(|name| format!("f:{name}")).collect()
        }
        Value::Array(_) => sets().flat_map(members).map(|(member, _)| member.clone()).collect(),
        _ => return,
    };
    let [mut live, mut wanted] = [live, wanted].map(Parts::of);
    for member in children {
        let Some(present) = live.get(&member) else { continue };
        let (owners, below) = (owners.of(&member), wanted.get(&member).filter(|value| !value.is_null()));
        let path = [path, std::slice::from_ref(&member)].concat();
        let value = match (below, owners.ours, owners.theirs) {
            (Some(below), ..) => {
                collect(below, present, owners, &path, found);
                continue;
            }
            // The apply removes it anyway.
            (None, Some(_), None) => continue,
            (None, Some(_), Some(theirs)) => owned_part(present, &member, theirs),
            (None, None, _) => present.clone(),
        };
        found.push(Addition { path, value, fields: owners.united(), manager: None });
    }
}

/// The fields of a value that are in a set. An item of a list keeps the keys that `member` names it by.
fn owned_part(value: &Value, member: &str, set: &Value) -> Value {
    let mut within = Parts::of(value);
    let parts =
        members(set).filter_map(|(member, subset)| Some((member, owned_part(within.get(member)?, member, subset))));
    match value {
        _ if members(set).next().is_none() => value.clone(),
        Value::Array(_) => parts.map(|(_, item)| item).collect(),
        _ => {
            let owned = parts.map(|(member, part)| (member.trim_start_matches("f:").to_owned(), part));
            keys_of(member).into_iter().flatten().chain(owned).collect()
        }
    }
}

/// What an apply of `manifest` would make of the copy, if it had only these additions.
pub(super) fn merged(manifest: &Value, live: &Value, additions: &[Addition]) -> Value {
    let mut object = manifest.clone();
    fields::set(&mut object, &["metadata"], live["metadata"].clone());
    fields::remove(&mut object, "/metadata", &["managedFields"]);
    let places =
        additions.iter().filter_map(|it| it.path.split_last().map(|(last, parents)| (parents, (last, &it.value))));
    edit_each(&mut object, places.collect(), &mut |parent, (last, value)| match parent {
        Value::Array(list) => list.push(value.clone()),
        Value::Object(map) => drop(map.insert(last.trim_start_matches("f:").to_owned(), value.clone())),
        _ => {}
    });
    object
}

/// The copy's `managedFields`, with the additions owned by us alone.
pub(super) fn made_ours(live: &Value, additions: &[Addition]) -> Vec<Value> {
    let (mut ours, mut entries) = (json!({}), Vec::new());
    for entry in managers(live) {
        if is_our_apply(entry) {
            unite(&mut ours, &entry["fieldsV1"]);
        } else {
            let mut entry = entry.clone();
            additions.iter().for_each(|addition| disown(&mut entry["fieldsV1"], &addition.path));
            entries.push(entry);
        }
    }
    for addition in additions {
        let mut set = addition.fields.clone();
        if members(&set).next().is_some() {
            set["."] = json!({});
        }
        fields::set(&mut ours, &Vec::from_iter(addition.path.iter().map(String::as_str)), set);
    }
    entries.push(our_entry(&live["apiVersion"], ours));
    entries
}

/// A set that this leaves empty goes too, as it would stand for the whole of its field.
fn disown(set: &mut Value, path: &[String]) {
    let (Some((first, rest)), Some(set)) = (path.split_first(), set.as_object_mut()) else { return };
    let Some(subset) = set.get_mut(first).filter(|subset| rest.first().is_none_or(|next| subset.get(next).is_some()))
    else {
        return;
    };
    disown(subset, rest);
    if rest.is_empty() || *subset == json!({}) {
        set.remove(first);
    }
}

impl Addition {
    /// How many leading names it shares with the nearest of the fields that a server complains of.
    pub(super) fn nearness(&self, invalid_fields: &[&str]) -> usize {
        let shared = |field: &&str| {
            let theirs = field.split('.').map(|name| name.split('[').next().unwrap_or_default());
            self.path
                .iter()
                .filter_map(|member| member.strip_prefix("f:"))
                .zip(theirs)
                .take_while(|(a, b)| a == b)
                .count()
        };
        invalid_fields.iter().map(shared).max().unwrap_or(0)
    }

    /// Takes out of `manifest` the fields or items beside this one that the copy lacks. Returns each, with its path.
    pub(super) fn take_displaced(&self, manifest: &mut Value, live: &Value) -> Vec<(Vec<String>, Value)> {
        let Some((last, parents)) = self.path.split_last() else { return Vec::new() };
        let Some(present) = parents.iter().try_fold(live, |value, member| inner(value, member)) else {
            return Vec::new();
        };
        let (mut taken, mut present) = (Vec::new(), Parts::of(present));
        let mut keep = |member: String, value: &Value| {
            let is_there = present.get(&member).is_some();
            if !is_there {
                taken.push(([parents, &[member]].concat(), value.clone()));
            }
            is_there
        };
        edit_each(manifest, vec![(parents, ())], &mut |parent, ()| match parent {
            Value::Object(map) => map.retain(|name, value| keep(format!("f:{name}"), value)),
            Value::Array(list) => list.retain(|item| {
                let keys = keys_of(last)
                    .into_iter()
                    .flatten()
                    .filter_map(|(key, _)| item.get(&key).map(|value| (key, value.clone())));
                keep(format!("k:{}", Value::from_iter(keys)), item)
            }),
            _ => {}
        });
        taken
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PORT_80: &str = r#"k:{"port":80}"#;
    const PORT_81: &str = r#"k:{"port":81}"#;

    /// The member has renumbered the port, and its server has allocated an address.
    fn renumbered() -> (Value, Value) {
        let ours = json!({"f:spec": {"f:dropped": {}, "f:selector": {}}});
        let theirs = json!({"f:spec": {"f:ports": {PORT_81: {".": {}, "f:name": {}, "f:port": {}}}}});
        let managers = json!([our_entry(&json!("v1"), ours), {"manager": "kubectl-edit", "fieldsV1": theirs}]);
        let spec = json!({"clusterIP": "10.0.0.1", "dropped": 1, "selector": {"old": "a"}, "ports": [{"name": "http", "port": 81}]});
        let manifest = json!({"spec": {"selector": {"new": "a"}, "ports": [{"name": "http", "port": 80}]}});
        (
            manifest,
            json!({"apiVersion": "v1", "metadata": {"managedFields": managers}, "spec": spec, "status": {"a": 1}}),
        )
    }

    #[test]
    fn the_merge_has_what_the_member_added_and_nothing_that_an_apply_replaces() {
        let (manifest, live) = renumbered();
        let found = find(&manifest, &live);
        assert_eq!(Vec::from_iter(found.iter().map(|addition| addition.nearness(&["spec.ports[1].name"]))), [1, 2]);
        let ports = json!([{"name": "http", "port": 80}, {"name": "http", "port": 81}]);
        assert_eq!(
            merged(&manifest, &live, &found)["spec"],
            json!({"clusterIP": "10.0.0.1", "selector": {"new": "a"}, "ports": ports})
        );
    }

    #[test]
    fn an_addition_is_either_made_ours_or_given_way_to() {
        let (mut manifest, live) = renumbered();
        let port = find(&manifest, &live).split_off(1);
        let entries = made_ours(&live, &port);
        assert_eq!(entries[0]["fieldsV1"], json!({}));
        assert_eq!(entries[1]["fieldsV1"]["f:spec"]["f:ports"][PORT_81]["."], json!({}));
        let taken = port[0].take_displaced(&mut manifest, &live);
        assert_eq!((taken[0].0.last().unwrap().as_str(), &manifest["spec"]["ports"]), (PORT_80, &json!([])));
    }
}
