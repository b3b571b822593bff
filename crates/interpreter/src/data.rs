//! Which objects hold or use data that stays in its cluster.

use eskadra_api::GroupKind;
use eskadra_api::annotation::{LEFT_BEHIND, LeftBehind};
use serde_json::Value;

use crate::{fields, items, pod};

/// Whether deleting a copy could destroy data. A claim with no reflected status might be bound.
pub fn may_hold_data(kind: &GroupKind, status: Option<&Value>) -> bool {
    match kind.as_pair() {
        ("", "PersistentVolumeClaim") => status.is_none_or(|status| status["phase"] != "Pending"),
        ("", "PersistentVolume") => true,
        _ => false,
    }
}

/// Whether its author has said that its data may go when it loses its place.
pub fn is_expendable(object: &Value) -> bool {
    LEFT_BEHIND.of(object) == Some(LeftBehind::Delete)
}

/// The claims that its pods name.
pub fn claims_of(workload: &Value) -> Vec<&str> {
    let pod = pod::spec_pointer(&GroupKind::of(workload)).and_then(|pointer| workload.pointer(pointer));
    pod.into_iter()
        .flat_map(|pod| fields::along(pod, "volumes.persistentVolumeClaim.claimName"))
        .filter_map(Value::as_str)
        .collect()
}

/// Whether it is a StatefulSet that makes claims in a member, and leaves them there.
pub fn leaves_own_claims(workload: &Value) -> bool {
    let spec = &workload["spec"];
    let takes_them = is_expendable(workload) && spec["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete";
    !items(&spec["volumeClaimTemplates"]).is_empty() && !takes_them
}

/// A member cannot tell a move from a deletion or a scale-down, so a StatefulSet there must never take its claims along.
/// Returns whether this one would have.
pub fn retain_claims(manifest: &mut Value) -> bool {
    if GroupKind::of(manifest).as_pair() != ("apps", "StatefulSet") || is_expendable(manifest) {
        return false;
    }
    let policy = manifest.pointer_mut("/spec/persistentVolumeClaimRetentionPolicy").and_then(Value::as_object_mut);
    let deleting = policy.into_iter().flat_map(|policy| policy.values_mut()).filter(|when| **when == "Delete");
    deleting.map(|when| *when = "Retain".into()).count() > 0
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_very_word_lets_a_stateful_set_delete_its_claims() {
        let when_deleted = |asked: &str| {
            let spec =
                json!({"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete", "whenScaled": "Delete"}});
            let metadata = json!({"annotations": {LEFT_BEHIND: asked}});
            let mut set = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": metadata, "spec": spec});
            (retain_claims(&mut set), set.to_string().matches("Retain").count())
        };
        assert_eq!(["Delete", "delete", "Keep"].map(when_deleted), [(false, 0), (true, 2), (true, 2)]);
    }
}
