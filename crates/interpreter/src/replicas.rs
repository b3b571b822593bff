//! Reads and sets replica counts.

use eskadra_api::GroupKind;
use eskadra_api::apportion::apportion;
use eskadra_api::binding::{Mobility, ReplicaRequirements, TargetCluster};
use serde::Deserialize;
use serde_json::Value;

use crate::pod::{self, PodSpec};
use crate::{Template, fields, holds};

fn pointer(kind: &GroupKind) -> Option<&'static str> {
    match kind.as_pair() {
        ("apps", "Deployment" | "ReplicaSet" | "StatefulSet") => Some("/spec/replicas"),
        ("batch", "Job") => Some("/spec/parallelism"),
        _ => None,
    }
}

fn number(object: &Value, pointer: &str) -> Option<i32> {
    i32::try_from(object.pointer(pointer)?.as_i64()?).ok()
}

/// The template's replicas, or `None` for a kind that is copied whole.
pub fn count(template: &Template) -> Option<i32> {
    if template.key.kind.as_pair() == ("", "Pod") {
        return Some(1);
    }
    let replicas = number(&template.object, pointer(&template.key.kind)?).unwrap_or(0);
    Some(completions(template).map_or(replicas, |completions| replicas.min(completions)))
}

/// What one replica needs.
pub fn requirements(template: &Template) -> Option<ReplicaRequirements> {
    count(template)?;
    let spec = template.object.pointer(pod::spec_pointer(&template.key.kind)?)?;
    Some(ReplicaRequirements { pod: PodSpec::deserialize(spec).ok()?.requirements()?, namespace: None })
}

pub fn mobility(template: &Template) -> Mobility {
    let (spec, status) = (&template.object["spec"], &template.object["status"]);
    if template.key.kind.as_pair() != ("batch", "Job") {
        Mobility::Free
    } else if holds(status, "Complete") || holds(status, "Failed") {
        Mobility::Finished
    } else if spec["completionMode"] == "Indexed" {
        Mobility::Indivisible
    } else if completions(template).is_some() {
        Mobility::SharedOnce
    } else {
        Mobility::Free
    }
}

/// Gives a manifest its cluster's share.
pub fn revise(kind: &GroupKind, manifest: &mut Value, replicas: i32) {
    if let Some(field) = pointer(kind).and_then(|pointer| manifest.pointer_mut(pointer)) {
        *field = replicas.into();
    }
}

/// Splits a divided Job's completions like its replicas, so that the fleet runs each of them once.
pub fn revise_completions(template: &Template, manifest: &mut Value, shares: &[TargetCluster], cluster: &str) {
    let Some(total) = completions(template) else { return };
    let weights: Vec<_> = shares.iter().map(|s| (s.name.as_str(), u64::from(s.share().unsigned_abs()))).collect();
    let split = apportion(total.unsigned_abs(), &weights, template.metadata.uid.as_deref().unwrap_or_default());
    if let Some((_, own)) = weights.iter().zip(split).find(|((name, weight), _)| *name == cluster && *weight > 0) {
        fields::set(manifest, &["spec", "completions"], own);
    }
}

fn completions(template: &Template) -> Option<i32> {
    number(&template.object, "/spec/completions").filter(|_| template.key.kind.as_pair() == ("batch", "Job"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn template(api_version: &str, kind: &str, spec: Value) -> Template {
        Template::from_object(json!({"apiVersion": api_version, "kind": kind, "metadata": {}, "spec": spec})).unwrap()
    }

    #[test]
    fn only_known_kinds_have_replicas() {
        assert_eq!(count(&template("apps/v1", "Deployment", json!({"replicas": 3}))), Some(3));
        assert_eq!(count(&template("batch/v1", "Job", json!({"parallelism": 5, "completions": 2}))), Some(2));
        assert_eq!(count(&template("a.io/v1", "Deployment", json!({"replicas": 3}))), None);
    }

    #[test]
    fn a_jobs_completions_follow_its_replicas() {
        let job = template("batch/v1", "Job", json!({"parallelism": 3, "completions": 6}));
        let mut manifest = job.object.clone();
        revise(&job.key.kind, &mut manifest, 2);
        revise_completions(&job, &mut manifest, &[TargetCluster::new("a", 2), TargetCluster::new("b", 1)], "a");
        assert_eq!(manifest["spec"], json!({"parallelism": 2, "completions": 4}));
    }
}
