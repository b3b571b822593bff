//! What an agent keeps of an object in its member: whose it is, a hash of our own fields, and its status.

use eskadra_api::digest::digest;
use eskadra_api::keys::{CONFIGURATION_HASH_PATH, FIELD_MANAGER, label};
use eskadra_api::stamp::Stamp;
use eskadra_api::work::Health;
use eskadra_api::{ApiKind, annotation};
use eskadra_interpreter::reflect::{self, Reflection};
use eskadra_interpreter::{fields, health, retain};
use eskadra_runtime::{Compact, RawObject};
use eskadra_state::Cached;
use serde_json::Value;
use std::borrow::Cow;

use super::field_set::Parts;

pub(super) struct Copy {
    /// The hub that the object names, if our field manager applied it. A label alone proves nothing: others copy them.
    hub: Option<String>,
    pub work: Option<String>,
    /// The stamp of the Work that it was last applied from.
    pub written: Option<Stamp>,
    pub configuration_hash: Option<Box<str>>,
    /// A namespace that we made.
    pub created: bool,
    /// It is a custom resource with a finalizer.
    pub has_finalizer: bool,
    /// Set for a Job, or a Pod that is not restarted.
    pub run: Option<Box<Run>>,
    /// Changes when a field that we applied does, and with nothing that others add.
    pub own_fields: String,
    pub health: Health,
    pub status: Option<Compact<Value>>,
    /// Says what `status` was too small for.
    pub left_out: Option<Box<str>>,
}

pub(super) struct Run {
    /// The permanent ID of its Work; empty for a hand-written one.
    pub work_id: String,
    pub has_ended: bool,
}

impl Copy {
    pub(super) fn belongs_to(&self, hub: &str) -> bool {
        self.hub.as_deref() == Some(hub)
    }

    pub(super) fn new(kind: &ApiKind, object: &Value) -> Result<Self, serde_json::Error> {
        let kind = kind.group_kind();
        let applied = managers(object).find(|entry| is_our_apply(entry));
        let mut own_fields = object["metadata"]["uid"].to_string();
        if let Some(applied) = applied {
            let mut owned = Cow::Borrowed(&applied["fieldsV1"]);
            if retain::replicas_kept_from(object).is_some_and(|least| {
                object["spec"]["replicas"].as_i64().is_none_or(|replicas| replicas >= least.into())
            }) {
                fields::remove(owned.to_mut(), "/f:spec", &["f:replicas"]);
            }
            write_owned(&owned, object, &mut own_fields);
        }
        let Reflection { status, left_out } = reflect::status(&kind, object);
        let run = health::runs_once(&kind, object).then(|| Run {
            work_id: object["metadata"]["labels"][label::WORK_ID].as_str().unwrap_or_default().to_owned(),
            has_ended: status.as_ref().is_some_and(|status| health::has_ended(&kind, status)),
        });
        Ok(Self {
            hub: managers(object).find(|entry| is_our_write(entry)).and(annotation::HUB_ID.of(object)),
            work: annotation::WORK_NAME.of(object),
            written: annotation::WRITTEN.of(object),
            configuration_hash: configuration_hash(object).map(Box::from),
            created: annotation::CREATED.of(object).is_some(),
            has_finalizer: kind.has_changing_versions()
                && !kind.group.ends_with(".k8s.io")
                && object["metadata"]["finalizers"][0].is_string(),
            run: run.map(Box::new),
            own_fields: digest(&[&own_fields]),
            health: health::judge(&kind, object),
            status: status.as_ref().map(Compact::new).transpose()?,
            left_out: left_out.map(Box::from),
        })
    }
}

impl Cached for Copy {
    type Index = ();

    fn read(kind: &ApiKind, object: &RawObject) -> Result<Self, serde_json::Error> {
        Self::new(kind, &object.parse()?)
    }
}

pub(super) fn configuration_hash(workload: &Value) -> Option<&str> {
    CONFIGURATION_HASH_PATH.iter().try_fold(workload, |node, key| node.get(key))?.as_str()
}

pub(super) fn managers(object: &Value) -> impl Iterator<Item = &Value> {
    object["metadata"]["managedFields"].as_array().into_iter().flatten()
}

/// That includes a creation that has yet to be booked as an apply. See [`repeated_ports`](super::repeated_ports).
fn is_our_write(manager: &Value) -> bool {
    let marks = &manager["fieldsV1"]["f:metadata"]["f:annotations"];
    is_our_apply(manager)
        || (manager["manager"] == FIELD_MANAGER && marks.get(format!("f:{}", annotation::HUB_ID)).is_some())
}

pub(super) fn is_our_apply(manager: &Value) -> bool {
    manager["manager"] == FIELD_MANAGER && manager["operation"] == "Apply"
}

/// Writes out each field of a `fieldsV1` set with its value. Whoever changes a field takes it out of our set, but a
/// mutating webhook does not, so both the set and the values count.
fn write_owned(set: &Value, value: &Value, out: &mut String) {
    let members = set.as_object().filter(|members| !members.is_empty());
    // An owned object without owned fields was applied empty, and others may fill it.
    if members.is_none() && !value.is_object() {
        out.push_str(&value.to_string());
    }
    let mut parts = Parts::of(value);
    for (member, subset) in members.into_iter().flatten() {
        out.push_str(member);
        out.push('(');
        write_owned(subset, parts.get(member).unwrap_or(&Value::Null), out);
        out.push(')');
    }
}

#[cfg(test)]
mod tests {
    use eskadra_api::kinds;
    use serde_json::json;

    use super::*;

    fn pod(manager: &str, containers: Value) -> Copy {
        let owned =
            json!({"f:spec": {"f:containers": {r#"k:{"name":"app"}"#: {".": {}, "f:image": {}, "f:resources": {}}}}});
        let managers = json!([{"manager": manager, "operation": "Apply", "fieldsV1": owned}]);
        let metadata = json!({"annotations": {annotation::HUB_ID: "hub"}, "managedFields": managers});
        Copy::new(&kinds::POD, &json!({"metadata": metadata, "spec": {"containers": containers}})).unwrap()
    }

    #[test]
    fn only_a_change_in_our_own_fields_is_drift() {
        let applied = pod(FIELD_MANAGER, json!([{"name": "app", "image": "a", "resources": {}}]));
        let added_to =
            json!([{"name": "sidecar"}, {"name": "app", "image": "a", "args": [], "resources": {"limits": {}}}]);
        assert_eq!(pod(FIELD_MANAGER, added_to).own_fields, applied.own_fields);
        assert_ne!(
            pod(FIELD_MANAGER, json!([{"name": "app", "image": "b", "resources": {}}])).own_fields,
            applied.own_fields
        );
    }

    #[test]
    fn a_copy_is_ours_by_hub_and_manager_together() {
        assert!(pod(FIELD_MANAGER, json!([])).belongs_to("hub"));
        assert!(!pod(FIELD_MANAGER, json!([])).belongs_to("another"));
        assert!(!pod("kubectl", json!([])).belongs_to("hub"));
    }
}
