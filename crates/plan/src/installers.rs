//! Files lack the marks that Helm, Argo CD and Flux add as they apply them. A plan adds those, or it would take each
//! object out of its release.

use eskadra_api::{ObjectKey, ObjectMeta, TemplateKey, annotation};
use eskadra_interpreter::{fields, release};
use eskadra_state::describes_the_hub;
use serde::Deserialize;
use serde_json::Value;

const MARKS: [(&str, &str); 9] = [
    ("annotations", "meta.helm.sh/release-name"),
    ("annotations", "meta.helm.sh/release-namespace"),
    ("annotations", "argocd.argoproj.io/tracking-id"),
    ("labels", "app.kubernetes.io/managed-by"),
    ("labels", "argocd.argoproj.io/instance"),
    ("labels", "helm.toolkit.fluxcd.io/name"),
    ("labels", "helm.toolkit.fluxcd.io/namespace"),
    ("labels", "kustomize.toolkit.fluxcd.io/name"),
    ("labels", "kustomize.toolkit.fluxcd.io/namespace"),
];

fn metadata_of(object: &Value) -> ObjectMeta {
    ObjectMeta::deserialize(&object["metadata"]).unwrap_or_default()
}

fn release_of(object: &Value) -> Option<ObjectKey> {
    release::of(&metadata_of(object)).map(|(name, _)| name)
}

/// Its tool deletes the last one, and makes it anew.
pub(crate) fn is_hook(object: &Value) -> bool {
    release::hook(&metadata_of(object)).is_some()
}

/// Gives the object of a file the marks of its `live` version.
pub(crate) fn keep_marks(object: &mut Value, live: &Value) {
    for (section, key) in MARKS.into_iter().filter(|_| release_of(live).is_some()) {
        let mark = &live["metadata"][section][key];
        if !mark.is_null() && object["metadata"][section][key].is_null() {
            fields::set(object, &["metadata", section, key], mark.clone());
        }
    }
}

/// If the files are the next version of one release, their hooks and their new objects are of it too.
pub(crate) fn join_release(objects: &mut [Value], is_new: impl Fn(&TemplateKey) -> bool) {
    let is_addition = |object: &Value| is_hook(object) || is_new(&TemplateKey::of(object));
    let is_template = |object: &Value| {
        let kind = TemplateKey::of(object).kind;
        !describes_the_hub(&kind) && !kind.is_namespace()
    };
    let mut releases = objects.iter().filter(|it| is_template(it) && !is_addition(it)).map(release_of);
    let Some(release) = releases.next().flatten().filter(|first| releases.all(|other| other.as_ref() == Some(first)))
    else {
        return;
    };
    for object in objects.iter_mut().filter(|it| is_template(it) && is_addition(it) && release_of(it).is_none()) {
        fields::set_annotation(object, annotation::RELEASE, &release.to_string());
    }
}
