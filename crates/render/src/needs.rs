//! What a Work keeps beside it in its member: what its manifest names, and what older pods there may still use.

use eskadra_api::selector::ResourceSelector;
use eskadra_api::work::{APPLIED, Work};
use eskadra_api::{GroupKind, StringMap};
use eskadra_interpreter::{companions, dependencies, health};
use serde_json::Value;

/// A workload that is edited again and again, and never gets healthy, must not outgrow its annotation.
const MAX_OUTDATED: usize = 256;
const MAX_OLD_PODS: usize = 8;

/// `named` is what the new manifest names. Nothing in another namespace is followed.
pub(crate) fn of(manifest: &Value, mut named: Vec<ResourceSelector>, existing: Option<&Work>) -> Vec<ResourceSelector> {
    named.retain(|reference| reference.object_namespace() == manifest["metadata"]["namespace"].as_str());
    let mut outdated =
        existing.filter(|work| !has_rolled_out(work, manifest)).map(Work::dependencies).unwrap_or_default();
    outdated.retain(|reference| !named.contains(reference));
    named.extend(outdated.into_iter().take(MAX_OUTDATED));
    dependencies::tidy(named)
}

/// The labels of its pods, then those of older pods, whose Services must stay too.
pub(crate) fn pods(manifest: &Value, existing: Option<&Work>) -> Vec<StringMap> {
    let mut pods = Vec::from_iter(companions::pod_labels(manifest));
    let mut outdated = existing.filter(|work| !has_rolled_out(work, manifest)).and_then(Work::pods).unwrap_or_default();
    outdated.retain(|labels| !pods.contains(labels));
    // The oldest are those that last worked.
    pods.extend(outdated.split_off(outdated.len().saturating_sub(MAX_OLD_PODS)));
    pods
}

fn has_rolled_out(work: &Work, manifest: &Value) -> bool {
    let (kind, status) = (GroupKind::of(manifest), work.copy_status());
    work.manifests().first() == Some(manifest)
        && match kind.as_pair() {
            // It has no pods, and in some clusters never gets the address that would make it healthy.
            ("networking.k8s.io", "Ingress") => work.current(APPLIED).is_some_and(|applied| applied.is_true()),
            _ => work.is_healthy() && !status.is_some_and(|status| health::keeps_old_pods(&kind, status)),
        }
}

#[cfg(test)]
mod tests {
    use eskadra_api::annotation::NEEDS;
    use serde_json::json;

    use super::*;

    fn secret(namespace: &str, name: &str) -> ResourceSelector {
        serde_json::from_value(json!({"apiVersion": "v1", "kind": "Secret", "namespace": namespace, "name": name}))
            .unwrap()
    }

    #[test]
    fn what_is_no_longer_named_stays_until_the_new_pods_have_taken_over() {
        let kept = |(api_version, kind): (&str, &str), version, health: &str, status: Value| {
            let manifest = |version: u8| json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": "shop"}, "spec": version});
            let identifier = json!({"ordinal": 0, "version": "", "kind": "", "resource": "", "name": ""});
            let work = json!({
                "metadata": {"annotations": {NEEDS: json!([secret("shop", "old")]).to_string()}},
                "spec": {"workload": {"manifests": [manifest(version)]}},
                "status": {
                    "conditions": [{"type": APPLIED, "status": "True", "reason": "", "message": ""}],
                    "manifestStatuses": [{"identifier": identifier, "health": health, "status": status}],
                },
            });
            let named = vec![secret("shop", "new"), secret("other", "foreign")];
            Vec::from_iter(
                of(&manifest(2), named, Some(&serde_json::from_value(work).unwrap()))
                    .into_iter()
                    .flat_map(|reference| reference.name),
            )
        };
        let (deployment, both) = (("apps/v1", "Deployment"), ["new", "old"]);
        assert_eq!(kept(deployment, 1, "Healthy", json!({})), both);
        assert_eq!(kept(deployment, 2, "Unhealthy", json!({})), both);
        assert_eq!(kept(deployment, 2, "Healthy", json!({})), ["new"]);
        for (kind, with_old_pods) in [
            (("apps/v1", "StatefulSet"), json!({"replicas": 2, "updatedReplicas": 1})),
            (("apps/v1", "ReplicaSet"), json!({"replicas": 1})),
            (("batch/v1", "CronJob"), json!({"active": [{"name": "earlier"}]})),
        ] {
            assert_eq!(kept(kind, 2, "Healthy", with_old_pods), both);
            assert_eq!(kept(kind, 2, "Healthy", json!({})), ["new"]);
        }
    }
}
