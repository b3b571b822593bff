//! The ReplicaSets and ControllerRevisions that Helm 3 and `kubectl rollout` look for beside a workload. On the hub no
//! controller makes them, so these stand in. They run nothing.

use eskadra_api::digest::digest;
use eskadra_api::keys::label;
use eskadra_api::{ApiKind, GroupKind, annotation, kinds};
use eskadra_interpreter::fields;
use serde_json::{Value, json};

pub const REVISION: &str = "deployment.kubernetes.io/revision";
const HASH_LABEL: &str = "pod-template-hash";
const DEFAULT_HISTORY: usize = 10;
const MAX_HISTORY: usize = 32;
const MAX_NAME: usize = 240;

/// `kubectl rollout undo` gives a Deployment the annotations of the stand-in, and these must not come back with it.
const NOT_RECORDED: [&str; 7] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    REVISION,
    annotation::MOVE_WITHOUT_DATA.key,
    annotation::DEFERRED.key,
    annotation::POLICY_NAMESPACE.key,
    annotation::POLICY_NAME.key,
    annotation::CLUSTER_POLICY_NAME.key,
];

/// What is known of a stand-in that exists.
#[derive(Clone, Debug, PartialEq)]
pub struct StandIn {
    pub name: String,
    pub revision: i64,
    pub annotations: Value,
    /// A ReplicaSet's, or else null.
    pub status: Value,
}

#[derive(Debug, PartialEq)]
pub enum Write {
    Create(Value),
    Patch { name: String, patch: Value },
    Status { name: String, status: Value },
    Delete { name: String },
}

/// The kind of a workload's stand-ins, if it has any.
pub fn kind_for(workload: &GroupKind) -> Option<&'static ApiKind> {
    match workload.as_pair() {
        ("apps", "Deployment") => Some(&kinds::REPLICA_SET),
        ("apps", "StatefulSet" | "DaemonSet") => Some(&kinds::CONTROLLER_REVISION),
        _ => None,
    }
}

/// The next write that brings the stand-ins in line with a workload. `earlier` is a version of it from before it had any.
pub fn next_write(workload: &Value, earlier: Option<&Value>, existing: &[StandIn]) -> Option<Write> {
    let name = name_of(workload);
    if let Some(earlier) = earlier.filter(|earlier| existing.is_empty() && name_of(earlier) != name) {
        return Some(Write::Create(manifest(earlier, 1)));
    }
    let others = || existing.iter().filter(|other| other.name != name);
    let next = others().map(|other| other.revision).max().unwrap_or(0).saturating_add(1);
    let Some(current) = existing.iter().find(|stand_in| stand_in.name == name) else {
        return Some(Write::Create(manifest(workload, next)));
    };
    let revision = current.revision.max(next);
    let wanted = annotations(workload, revision);
    if current.revision != revision || current.annotations != wanted {
        let dropped = current.annotations.as_object().into_iter().flatten().map(|(key, _)| (key.clone(), Value::Null));
        let all = Value::from_iter(dropped.chain(wanted.as_object().cloned().unwrap_or_default()));
        let mut patch = json!({"metadata": {"annotations": all}});
        if !is_deployment(workload) {
            patch["revision"] = json!(revision);
        }
        return Some(Write::Patch { name, patch });
    }
    let limit = workload["spec"]["revisionHistoryLimit"].as_u64().and_then(|limit| limit.try_into().ok());
    if others().count() > limit.unwrap_or(DEFAULT_HISTORY).min(MAX_HISTORY) {
        return others().min_by_key(|other| other.revision).map(|oldest| Write::Delete { name: oldest.name.clone() });
    }
    existing.iter().filter(|_| is_deployment(workload)).find_map(|stand_in| {
        let status =
            if stand_in.name == name { status(workload) } else { json!({"replicas": 0, "observedGeneration": 1}) };
        (stand_in.status != status).then(|| Write::Status { name: stand_in.name.clone(), status })
    })
}

fn is_deployment(workload: &Value) -> bool {
    workload["kind"] == "Deployment"
}

/// Helm 3 is content with a ReplicaSet that is observed and nearly ready, so that is said only once the whole fleet is.
fn status(deployment: &Value) -> Value {
    let mut conditions = deployment["status"]["conditions"].as_array().into_iter().flatten();
    let is_rolled_out = deployment["status"]["observedGeneration"] == deployment["metadata"]["generation"]
        && conditions.any(|condition| condition["reason"] == "NewReplicaSetAvailable");
    match deployment["spec"]["replicas"].as_i64().unwrap_or(1) {
        _ if !is_rolled_out => json!({"replicas": 0}),
        0 => json!({"replicas": 0, "observedGeneration": 1}),
        all => json!({"replicas": all, "readyReplicas": all, "availableReplicas": all, "observedGeneration": 1}),
    }
}

/// With the UID, it differs from those of an earlier workload of that name, which may not have been collected yet.
fn hash_of(workload: &Value) -> String {
    let uid = workload["metadata"]["uid"].as_str().unwrap_or_default();
    format!("{:.10}", digest(&[uid, &workload["spec"]["template"].to_string()]))
}

fn name_of(workload: &Value) -> String {
    let name = format!("{:.MAX_NAME$}", workload["metadata"]["name"].as_str().unwrap_or_default());
    format!("{}-{}", name.trim_end_matches('.'), hash_of(workload))
}

fn annotations(workload: &Value, revision: i64) -> Value {
    let mut annotations = workload["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
    annotations.retain(|key, _| !NOT_RECORDED.contains(&key.as_str()));
    annotations.extend(is_deployment(workload).then(|| (REVISION.to_owned(), revision.to_string().into())));
    annotations.into()
}

fn manifest(workload: &Value, revision: i64) -> Value {
    let (of_workload, spec, hash) = (&workload["metadata"], &workload["spec"], hash_of(workload));
    let owner = json!({
        "apiVersion": "apps/v1", "kind": workload["kind"], "name": of_workload["name"], "uid": of_workload["uid"], "controller": true,
    });
    let metadata = json!({
        "namespace": of_workload["namespace"],
        "name": name_of(workload),
        "labels": spec["template"]["metadata"]["labels"],
        "annotations": annotations(workload, revision),
        "ownerReferences": [owner],
    });
    let (mut object, mut template) = (json!({"apiVersion": "apps/v1", "metadata": metadata}), spec["template"].clone());
    fields::set_label(&mut object, label::STAND_IN, "true");
    if is_deployment(workload) {
        let mut selector = spec["selector"].clone();
        fields::set(&mut selector, &["matchLabels", HASH_LABEL], hash.as_str());
        fields::set_label(&mut template, HASH_LABEL, &hash);
        fields::set_label(&mut object, HASH_LABEL, &hash);
        object["kind"] = json!(kinds::REPLICA_SET.kind);
        object["spec"] = json!({"replicas": 0, "selector": selector, "template": template});
    } else {
        fields::set(&mut template, &["$patch"], "replace");
        object["kind"] = json!(kinds::CONTROLLER_REVISION.kind);
        (object["revision"], object["data"]) = (json!(revision), json!({"spec": {"template": template}}));
    }
    object
}

impl StandIn {
    pub fn of(object: &Value) -> Self {
        let annotations = object["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
        let of_replica_set = annotations.get(REVISION).and_then(|text| text.as_str()?.parse().ok());
        Self {
            name: object["metadata"]["name"].as_str().unwrap_or_default().to_owned(),
            revision: object["revision"].as_i64().or(of_replica_set).unwrap_or(0),
            annotations: annotations.into(),
            status: object["status"].clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn deployment(image: u8, is_rolled_out: bool) -> Value {
        let metadata =
            json!({"name": "web", "uid": "u", "generation": 2, "annotations": {annotation::MOVE_WITHOUT_DATA: "true"}});
        let reason = if is_rolled_out { "NewReplicaSetAvailable" } else { "ReplicaSetUpdated" };
        json!({
            "kind": "Deployment", "metadata": metadata,
            "spec": {"replicas": 3, "revisionHistoryLimit": 2, "template": {"spec": image}},
            "status": {"observedGeneration": 2, "conditions": [{"reason": reason}]},
        })
    }

    /// Carries out every write, and returns each stand-in's image, revision and ready replicas.
    fn settle(stored: &mut Vec<Value>, workload: &Value, earlier: Option<&Value>) -> Value {
        while let Some(write) = next_write(workload, earlier, &Vec::from_iter(stored.iter().map(StandIn::of))) {
            let place = |name: &str| stored.iter().position(|object| object["metadata"]["name"] == name).unwrap();
            match write {
                Write::Create(object) => stored.push(object),
                Write::Patch { name, patch } => {
                    let place = place(&name);
                    stored[place]["metadata"]["annotations"] = patch["metadata"]["annotations"].clone();
                }
                Write::Status { name, status } => {
                    let place = place(&name);
                    stored[place]["status"] = status;
                }
                Write::Delete { name } => drop(stored.remove(place(&name))),
            }
        }
        let row = |object: &Value| {
            assert_eq!((&object["spec"]["replicas"], annotation::MOVE_WITHOUT_DATA.of(object)), (&json!(0), None));
            json!([object["spec"]["template"]["spec"], StandIn::of(object).revision, object["status"]["readyReplicas"]])
        };
        stored.iter().map(row).collect()
    }

    #[test]
    fn history_is_numbered_and_bounded_and_only_a_finished_rollout_is_ready() {
        let stored = &mut Vec::new();
        let first = deployment(1, true);
        assert_eq!(settle(stored, &deployment(2, false), Some(&first)), json!([[1, 1, null], [2, 2, null]]));
        assert_eq!(settle(stored, &deployment(2, true), None), json!([[1, 1, null], [2, 2, 3]]));
        assert_eq!(settle(stored, &deployment(1, false), None), json!([[1, 3, null], [2, 2, null]]));
        settle(stored, &deployment(3, true), None);
        assert_eq!(settle(stored, &deployment(4, true), None), json!([[1, 3, null], [3, 4, null], [4, 5, 3]]));
    }
}
