//! The diff of one manifest, as a person wants to read it.

use std::sync::Arc;

use eskadra_api::keys::label;
use eskadra_api::{TemplateKey, annotation};
use eskadra_interpreter::{Interpreter, fields};
use eskadra_render::unified;
use serde_json::Value;

/// Without the labels and annotations by which Eskadra, or Karmada, keeps track of a copy.
pub fn without_bookkeeping(manifest: &Value) -> Value {
    let mut manifest = manifest.clone();
    for (field, ours) in [("labels", &label::ON_COPIES[..]), ("annotations", &annotation::ON_COPIES[..])] {
        let marks =
            manifest.get_mut("metadata").and_then(|metadata| metadata.get_mut(field)).and_then(Value::as_object_mut);
        let Some(marks) = marks else { continue };
        marks.retain(|key, _| !ours.contains(&key.as_str()));
        if marks.is_empty() {
            fields::remove(&mut manifest, "/metadata", &[field]);
        }
    }
    manifest
}

/// Before and after.
type Versions = [Option<Value>; 2];

#[derive(Clone)]
pub(super) struct Shown {
    pub diff: Arc<str>,
    pub replicas: [Option<i32>; 2],
}

/// Remembers the diffs of the object that it was last asked about.
#[derive(Default)]
pub(super) struct Differ {
    about: TemplateKey,
    known: Vec<(Versions, Shown)>,
}

impl Differ {
    pub(super) fn show(
        &mut self,
        key: &TemplateKey,
        versions: Versions,
        interpreter: impl Fn() -> Interpreter,
    ) -> anyhow::Result<Shown> {
        if self.about != *key {
            *self = Self { about: key.clone(), known: Vec::new() };
        }
        if let Some((_, shown)) = self.known.iter().find(|(known, _)| *known == versions) {
            return Ok(shown.clone());
        }
        let interpreter = interpreter();
        let replicas = versions.each_ref().map(|version| interpreter.size(version.as_ref()?).ok()?.replicas);
        let shown = Shown { diff: unified(versions[0].as_ref(), versions[1].as_ref())?.into(), replicas };
        self.known.push((versions, shown.clone()));
        Ok(shown)
    }
}
