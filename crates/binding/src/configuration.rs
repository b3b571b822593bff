//! Restarts a staged workload's pods when a ConfigMap or a Secret that they use has changed in their cluster.
//!
//! The Work records a digest of each. Only a digest that changes puts a hash on the pod template, so beginning to keep
//! the record restarts nothing, and neither does ceasing to.

use eskadra_api::digest::digest;
use eskadra_api::keys::annotation::{CONFIGURATION, CONFIGURATION_HASH};
use eskadra_api::work::Work;
use eskadra_api::{GroupKind, MetaExt, StringMap};
use eskadra_interpreter::fields;
use serde_json::{Value, json};

const HASH: [&str; 5] = ["spec", "template", "metadata", "annotations", CONFIGURATION_HASH];

/// The kinds that replace their pods when their pod template changes.
pub fn restarts(kind: &GroupKind) -> bool {
    matches!(kind.as_pair(), ("apps", "Deployment" | "StatefulSet" | "DaemonSet"))
}

/// The digest of a dependency's content, if pods read that.
pub fn content(dependency: &Work, salt: &str) -> Option<String> {
    let manifest = dependency.manifests().first()?;
    matches!(GroupKind::of(manifest).as_pair(), ("", "ConfigMap" | "Secret"))
        .then(|| digest(&[salt, &json!([manifest["data"], manifest["binaryData"]]).to_string()]))
}

fn recorded(work: &Work) -> StringMap {
    work.metadata.annotation(CONFIGURATION).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

pub fn has_changed(work: &Work, present: &StringMap) -> bool {
    recorded(work).iter().any(|(name, old)| present.get(name).is_some_and(|new| new != old))
}

/// Records what is new, and leaves what has changed for [`follow`].
pub fn note(work: &mut Work, present: &StringMap) {
    let known = StringMap::from_iter(present.clone().into_iter().chain(recorded(work)));
    record(work, &known);
}

/// Has the pods run with `present`.
pub fn follow(work: &mut Work, present: &StringMap) {
    let is_due = has_changed(work, present);
    if let Some(manifest) = work.spec.workload.as_mut().and_then(|own| own.manifests.first_mut()).filter(|_| is_due) {
        fields::set(manifest, &HASH, digest(&[&json!(present).to_string()]));
    }
    record(work, present);
}

fn record(work: &mut Work, digests: &StringMap) {
    work.metadata.set_annotation(CONFIGURATION, (!digests.is_empty()).then(|| json!(digests).to_string()).as_deref());
}

pub(crate) fn keep_hash(manifest: &mut Value, old: Option<&Value>) {
    if let Some(hash) = old.and_then(|old| HASH.iter().try_fold(old, |node, key| node.get(key))) {
        fields::set(manifest, &HASH, hash.clone());
    }
}
