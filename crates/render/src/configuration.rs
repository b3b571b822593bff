//! Restarts a staged workload's pods when a ConfigMap or a Secret that they use has changed in their cluster.
//!
//! The Work records a digest of each. Only a digest that changes puts a hash on the pod template, so beginning to keep
//! the record restarts nothing, and neither does ceasing to.

use std::collections::BTreeMap;

use eskadra_api::annotation::CONFIGURATION;
use eskadra_api::digest::digest;
use eskadra_api::keys::CONFIGURATION_HASH_PATH as HASH;
use eskadra_api::work::Work;
use eskadra_api::{GroupKind, MetaExt, StringMap};
use eskadra_interpreter::fields;
use serde_json::{Value, json};

/// What the record has for one that does not exist.
const ABSENT: &str = "";

/// The ConfigMaps and Secrets that a workload names, by kind and name.
pub type Configuration = BTreeMap<String, Content>;

pub enum Content {
    Digest(String),
    /// The hub has no such object.
    Absent,
    /// It has, and the cluster is not given it, or not yet.
    Unsent,
}

impl Content {
    pub fn of(dependency: &Work, salt: &str) -> Self {
        let data = dependency.manifests().iter().map(|manifest| [&manifest["data"], &manifest["binaryData"]]);
        Self::Digest(digest(&[salt, &json!(Vec::from_iter(data)).to_string()]))
    }
}

/// Whether a workload replaces its pods when its pod template changes, and they read such a dependency when they start.
pub fn restarts(workload: &GroupKind, dependency: &GroupKind) -> bool {
    eskadra_interpreter::pod::rolls_out(workload) && matches!(dependency.as_pair(), ("", "ConfigMap" | "Secret"))
}

fn recorded(work: &Work) -> StringMap {
    work.metadata.get(CONFIGURATION).unwrap_or_default()
}

/// One that is gone keeps its last digest, so that it restarts the pods if it comes back changed.
fn updated(old: &StringMap, present: &Configuration) -> StringMap {
    let entry = |(name, content): (&String, &Content)| {
        let digest = match content {
            Content::Digest(digest) => digest,
            Content::Absent => old.get(name).map_or(ABSENT, String::as_str),
            Content::Unsent => old.get(name)?,
        };
        Some((name.clone(), digest.to_owned()))
    };
    present.iter().filter_map(entry).collect()
}

pub fn has_changed(work: &Work, present: &Configuration) -> bool {
    let old = recorded(work);
    updated(&old, present).iter().any(|(name, new)| old.get(name).is_some_and(|old| old != new))
}

/// Records what is new, and leaves what has changed for [`follow`].
pub fn note(work: &mut Work, present: &Configuration) {
    let old = recorded(work);
    record(work, &updated(&old, present).into_iter().chain(old).collect());
}

/// Has the pods run with `present`.
pub fn follow(work: &mut Work, present: &Configuration) {
    let (is_due, new) = (has_changed(work, present), updated(&recorded(work), present));
    // No member knows the Work's UID, so the hash lets nobody there try out a Secret's values.
    let hash = digest(&[work.metadata.uid(), &json!(new).to_string()]);
    if let Some(manifest) =
        work.spec.workload.as_mut().and_then(|workload| workload.manifests.first_mut()).filter(|_| is_due)
    {
        fields::set(manifest, &HASH, hash);
    }
    record(work, &new);
}

fn record(work: &mut Work, digests: &StringMap) {
    work.metadata.set(CONFIGURATION, (!digests.is_empty()).then_some(digests));
}

pub(crate) fn keep_hash(manifest: &mut Value, old: Option<&Value>) {
    if let Some(hash) = old.and_then(|old| HASH.iter().try_fold(old, |node, key| node.get(key))) {
        fields::set(manifest, &HASH, hash.clone());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_content_that_differs_from_the_last_restarts_pods() {
        let restarts = |history: &str| {
            let empty = json!({"metadata": {}, "spec": {"workload": {"manifests": [{}]}}});
            let mut work: Work = serde_json::from_value(empty).unwrap();
            let step = |letter| {
                let content = match letter {
                    '-' => Content::Absent,
                    '?' => Content::Unsent,
                    _ => Content::Digest(String::from(letter)),
                };
                let before = work.spec.clone();
                follow(&mut work, &[("ConfigMap/c".to_owned(), content)].into());
                if work.spec == before { '.' } else { 'R' }
            };
            String::from_iter(history.chars().map(step))
        };
        assert_eq!(["aab", "?a", "-a", "a-?a", "a-?b"].map(restarts), ["..R", "..", ".R", "....", "...R"]);
    }
}
