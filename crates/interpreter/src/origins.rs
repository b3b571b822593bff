//! Tells the fields that a user wrote from those that the hub's API server filled in.

use std::collections::{BTreeMap, BTreeSet};

use eskadra_api::keys::FIELD_MANAGER;
use eskadra_api::{GroupKind, Time};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{admitted, fields, items};

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// Bounds the annotation that carries the list to the agent. A field past it is merely treated as the user's.
const MAX_DEFAULTED: usize = 64;

/// What is worth keeping of an object's `managedFields`.
#[derive(Clone, Debug, Default, PartialEq, Hash, Deserialize, Serialize)]
pub struct Origins {
    /// JSON pointers to addresses and ports that the hub allocated. Each member must allocate its own.
    pub allocated: Vec<String>,
    /// Fields that only defaulting set, as dotted paths without list indexes: `.spec.ports.protocol`.
    pub defaulted: Vec<String>,
    /// JSON pointers to what the hub's admission added.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub admitted: Vec<String>,
    /// When anyone but Eskadra last wrote more than its status.
    pub written_at: Option<String>,
    /// The same, of more than its metadata and replicas too, in milliseconds since 1970.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revised_at: Option<i64>,
}

/// Whether an entry of `managedFields` has more than metadata and replicas.
fn owns_content(entry: &Value) -> bool {
    let has_more = |fields: &Value, known: [&str; 2]| {
        fields.as_object().into_iter().flat_map(Map::keys).any(|field| !known.contains(&field.as_str()))
    };
    has_more(&entry["fieldsV1"], ["f:metadata", "f:spec"])
        || has_more(&entry["fieldsV1"]["f:spec"], [".", "f:replicas"])
}

impl Origins {
    /// Reads `managedFields`, and removes it from the object.
    pub fn take_from(object: &mut Value) -> Self {
        let managers = object.pointer_mut("/metadata/managedFields").map(Value::take).unwrap_or_default();
        fields::remove(object, "/metadata", &["managedFields"]);
        let managers: Vec<&Value> = items(&managers).iter().filter(|entry| entry["subresource"] != "status").collect();
        let last_write = |counts: fn(&Value) -> bool| {
            let entries = managers.iter().filter(|entry| entry["manager"] != FIELD_MANAGER && counts(entry));
            entries.filter_map(|entry| entry["time"].as_str()).max()
        };
        let revised_at = last_write(owns_content).and_then(|time| time.parse().ok()).map(Time);
        Self {
            allocated: allocated(object, &managers),
            admitted: admitted::find(object, &managers),
            defaulted: defaulted(object, &managers),
            written_at: last_write(|_| true).map(str::to_owned),
            revised_at: revised_at.map(|time| time.0.as_millisecond()),
        }
    }

    /// Removes what the hub allocated, unless an override has set it to something else.
    pub fn drop_allocated(&self, template: &Value, manifest: &mut Value) {
        for pointer in &self.allocated {
            if let Some((parent, field)) = pointer.rsplit_once('/')
                && manifest.pointer(pointer) == template.pointer(pointer)
            {
                fields::remove(manifest, parent, &[field]);
            }
        }
    }

    /// Removes what the hub's admission added, but for what an override has changed or a copy was `created_with`.
    pub fn drop_admitted(&self, template: &Value, manifest: &mut Value, created_with: Option<&Value>) {
        admitted::drop_from(manifest, &self.admitted, template, created_with);
    }

    /// The defaulted fields that no override has touched.
    pub fn still_defaulted(&self, template: &Value, manifest: &Value) -> Vec<&str> {
        let untouched = |path: &&str| values_at(template, path) == values_at(manifest, path);
        self.defaulted.iter().map(String::as_str).filter(untouched).collect()
    }
}

fn allocated(object: &Value, managers: &[&Value]) -> Vec<String> {
    if GroupKind::of(object).as_pair() != ("", "Service") {
        return Vec::new();
    }
    let spec = &object["spec"];
    let owned_specs = || managers.iter().map(|entry| &entry["fieldsV1"]["f:spec"]);
    let addresses = ["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy", "healthCheckNodePort"]
        .into_iter()
        .filter(|field| spec.get(field).is_some_and(|value| value != "None"))
        .filter(|field| !owned_specs().any(|owned| owned.get(format!("f:{field}")).is_some()))
        .map(|field| format!("/spec/{field}"));
    let is_allocated = |port: &Value| {
        let key = port_key(port);
        port.get("nodePort").is_some() && !owned_specs().any(|owned| owned["f:ports"][&key].get("f:nodePort").is_some())
    };
    let ports = items(&spec["ports"]).iter().enumerate().filter(|(_, port)| is_allocated(port));
    addresses.chain(ports.map(|(index, _)| format!("/spec/ports/{index}/nodePort"))).collect()
}

fn port_key(port: &Value) -> String {
    format!(r#"k:{{"port":{},"protocol":{}}}"#, port["port"], port["protocol"])
}

/// For a Service that no server has seen: its addresses and ports are its author's, so they travel.
pub fn mark_as_written(object: &mut Value) {
    if GroupKind::of(object).as_pair() == ("", "Service") {
        let mut owned = as_field_set(object);
        for port in items(&object["spec"]["ports"]) {
            fields::set(&mut owned, &["f:spec", "f:ports", &port_key(port)], as_field_set(port));
        }
        fields::set(object, &["metadata", "managedFields"], serde_json::json!([{"fieldsV1": owned}]));
    }
}

fn defaulted(object: &Value, managers: &[&Value]) -> Vec<String> {
    // A client-side apply owns the defaults too, but keeps a record of what the user really wrote.
    let written = fields::annotation(object, LAST_APPLIED).and_then(|text| serde_json::from_str(text).ok());
    let written = written.as_ref().map(as_field_set);
    let authors = managers.iter().map(|entry| match &written {
        Some(written) if entry["manager"] == "kubectl-client-side-apply" => written,
        _ => &entry["fieldsV1"],
    });
    let (mut owned, mut found) = (Owned::default(), BTreeSet::new());
    authors.for_each(|set| owned.add(set));
    if !managers.is_empty() {
        collect_unowned(object, &owned, "", &mut found);
    }
    found.into_iter().take(MAX_DEFAULTED).collect()
}

/// A value in the form of `fieldsV1`, near enough for [`collect_unowned`].
fn as_field_set(value: &Value) -> Value {
    match value {
        Value::Object(map) => map.iter().map(|(key, value)| (format!("f:{key}"), as_field_set(value))).collect(),
        Value::Array(list) => list.iter().enumerate().map(|(i, item)| (format!("k:{i}"), as_field_set(item))).collect(),
        _ => Value::Object(Map::new()),
    }
}

/// Field sets, united. A field counts as owned in every item of a list if it is owned in any, as the paths carry no indexes.
#[derive(Default)]
struct Owned<'a> {
    is_whole: bool,
    fields: BTreeMap<&'a str, Self>,
    items: Option<Box<Self>>,
}

impl<'a> Owned<'a> {
    fn add(&mut self, set: &'a Value) {
        self.is_whole |= set.as_object().is_some_and(Map::is_empty);
        for (member, subset) in set.as_object().into_iter().flatten() {
            match member.split_once(':') {
                Some(("f", name)) => self.fields.entry(name).or_default().add(subset),
                Some(("k", _)) => self.items.get_or_insert_default().add(subset),
                _ => {}
            }
        }
    }
}

fn collect_unowned(value: &Value, owned: &Owned, path: &str, found: &mut BTreeSet<String>) {
    match (value, &owned.items) {
        _ if owned.is_whole => {}
        (Value::Array(list), Some(items)) => list.iter().for_each(|item| collect_unowned(item, items, path, found)),
        (Value::Object(map), _) => {
            for (key, field) in map {
                let is_envelope = matches!(key.as_str(), "apiVersion" | "kind" | "metadata" | "status");
                if is_envelope || !key.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
                    continue;
                }
                let path = format!("{path}.{key}");
                match owned.fields.get(key.as_str()) {
                    None => drop(found.insert(path)),
                    Some(owned) => collect_unowned(field, owned, &path, found),
                }
            }
        }
        _ => {}
    }
}

fn values_at<'a>(object: &'a Value, path: &str) -> Vec<&'a Value> {
    path.split('.').skip(1).fold(vec![object], |nodes, key| {
        let parents =
            nodes.into_iter().flat_map(|node| node.as_array().map_or(std::slice::from_ref(node), Vec::as_slice));
        parents.filter_map(|parent| parent.get(key)).collect()
    })
}

/// Removes the `defaulted` fields that a member's refusal says it does not know. Returns whether there were any.
pub fn drop_unknown_defaults(manifest: &mut Value, defaulted: &[&str], refusal: &str) -> bool {
    let mut dropped = false;
    for (end, _) in refusal.match_indices(": field not declared in schema") {
        let with_indexes = refusal[..end].rsplit(char::is_whitespace).next().unwrap_or_default();
        let path: String = with_indexes.split(['[', ']']).step_by(2).collect();
        let covers =
            |default: &&str| path.strip_prefix(*default).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        if defaulted.iter().any(covers) {
            dropped |= remove_everywhere(manifest, &path.split('.').skip(1).collect::<Vec<_>>());
        }
    }
    dropped
}

fn remove_everywhere(node: &mut Value, path: &[&str]) -> bool {
    match (node, path) {
        (Value::Array(list), _) => list.iter_mut().fold(false, |any, item| remove_everywhere(item, path) | any),
        (Value::Object(map), [last]) => map.remove(*last).is_some(),
        (Value::Object(map), [first, rest @ ..]) => {
            map.get_mut(*first).is_some_and(|next| remove_everywhere(next, rest))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn service() -> Value {
        let owned = json!({"f:spec": {"f:type": {}, "f:ports": {
            r#"k:{"port":80,"protocol":"TCP"}"#: {".": {}, "f:port": {}},
            r#"k:{"port":443,"protocol":"TCP"}"#: {".": {}, "f:port": {}, "f:nodePort": {}},
        }}});
        json!({
            "apiVersion": "v1", "kind": "Service",
            "metadata": {"name": "web", "managedFields": [{"manager": "kubectl", "fieldsV1": owned}]},
            "spec": {"type": "NodePort", "clusterIP": "10.0.0.1", "sessionAffinity": "None", "ports": [
                {"port": 80, "protocol": "TCP", "nodePort": 30080},
                {"port": 443, "protocol": "TCP", "nodePort": 30443},
            ]},
        })
    }

    #[test]
    fn only_what_the_hub_allocated_is_dropped() {
        let mut template = service();
        let origins = Origins::take_from(&mut template);
        assert_eq!(origins.allocated, ["/spec/clusterIP", "/spec/ports/0/nodePort"]);

        let mut manifest = template.clone();
        manifest["spec"]["clusterIP"] = json!("10.9.9.9");
        origins.drop_allocated(&template, &mut manifest);
        assert_eq!(manifest["spec"]["clusterIP"], "10.9.9.9", "an override chose it");
        assert_eq!(values_at(&manifest, ".spec.ports.nodePort"), [30443]);
    }

    #[test]
    fn a_client_side_apply_is_judged_by_what_the_user_wrote() {
        let managers =
            json!([{"manager": "kubectl-client-side-apply", "fieldsV1": {"f:spec": {"f:a": {}, "f:b": {}}}}]);
        let metadata = json!({"annotations": {LAST_APPLIED: r#"{"spec":{"a":1}}"#}, "managedFields": managers});
        assert_eq!(
            Origins::take_from(&mut json!({"metadata": metadata, "spec": {"a": 1, "b": 2}})).defaulted,
            [".spec.b"]
        );
    }

    #[test]
    fn a_member_goes_without_a_default_but_not_without_a_users_field() {
        let mut manifest = service();
        let origins = Origins::take_from(&mut manifest);
        let defaulted = origins.still_defaulted(&manifest, &manifest);
        let refusal = |path| {
            format!(
                "failed to create typed patch object (a/web; /v1, Kind=Service): {path}: field not declared in schema"
            )
        };

        assert!(!drop_unknown_defaults(&mut manifest, &defaulted, &refusal(".spec.type")));
        assert!(drop_unknown_defaults(
            &mut manifest,
            &defaulted,
            &refusal(r#".spec.ports[port=80,name="a.b"].protocol"#)
        ));
        assert_eq!(manifest["spec"]["ports"][1], json!({"port": 443, "nodePort": 30443}));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_path_in_a_refusal_drops_more_than_a_default(path in r"\.spec\.(type|ports(\[.{0,4}\])?(\.port|\.protocol)?).?|.{0,16}") {
            let (mut manifest, mut bare) = (service(), service());
            remove_everywhere(&mut bare, &["spec", "ports", "protocol"]);
            let refusal = format!("{path}: field not declared in schema");
            let dropped = drop_unknown_defaults(&mut manifest, &[".spec.ports.protocol"], &refusal);
            prop_assert_eq!(manifest, if dropped { bare } else { service() });
        }
    }
}
