//! Makes a template of an object that runs in a member.

use eskadra_api::keys::label;
use eskadra_api::{GroupKind, TemplateKey, kinds};
use eskadra_interpreter::origins::Origins;
use eskadra_interpreter::{fields, portable};
use eskadra_plan::without_bookkeeping;
use serde_json::{Value, json};

/// What a member's volume controller notes on a claim.
const OF_BINDING: [&str; 4] = [
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
    "volume.beta.kubernetes.io/storage-provisioner",
    "volume.kubernetes.io/storage-provisioner",
];

/// Without what the member has assigned, which stays the member's. With `is_autoscaled`, so do its replicas.
pub(super) fn of(live: &Value, is_autoscaled: bool) -> Value {
    let mut template = live.clone();
    Origins::take_from(&mut template).drop_allocated(live, &mut template);
    portable::drop_tracking_marks(live, &mut template);
    portable::prune(&GroupKind::of(live), &mut template);
    if fields::annotation(live, OF_BINDING[1]).is_some() {
        fields::remove(&mut template, "/spec", &["volumeName"]);
    }
    fields::remove(&mut template, "/metadata/annotations", &OF_BINDING);
    if is_autoscaled {
        fields::set_label(&mut template, label::RETAIN_REPLICAS, "true");
    }
    without_bookkeeping(&template)
}

/// Keeps it where it runs, takes it over there, and brings its dependencies.
pub(super) fn policy(workload: &Value, member: &str) -> Value {
    let key = TemplateKey::of(workload);
    let (kind, name) =
        (kinds::PROPAGATION_POLICY.of(key.object.namespace()), eskadra_api::names::binding_name(&key, |_| false));
    let mut policy = json!({
        "apiVersion": kind.api_version(),
        "kind": kind.kind,
        "metadata": {"name": name},
        "spec": {
            "resourceSelectors": [{"apiVersion": workload["apiVersion"], "kind": key.kind.kind, "name": key.object.name}],
            "placement": {"clusterAffinity": {"clusterNames": [member]}},
            "conflictResolution": "Overwrite",
            "propagateDeps": true,
        },
    });
    key.object
        .namespace
        .into_iter()
        .for_each(|namespace| fields::set(&mut policy, &["metadata", "namespace"], namespace));
    policy
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_keeps_only_a_volume_that_its_author_chose() {
        let claim = |annotations: Value| {
            let metadata = json!({"name": "data", "uid": "u", "annotations": annotations});
            json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": {"volumeName": "pv"}, "status": {}})
        };
        let provisioned = of(&claim(json!({OF_BINDING[0]: "yes", OF_BINDING[1]: "yes"})), false);
        assert_eq!([&provisioned["metadata"], &provisioned["spec"]], [&json!({"name": "data"}), &json!({})]);
        assert_eq!(of(&claim(json!({OF_BINDING[0]: "yes"})), false)["spec"]["volumeName"], "pv");
    }
}
