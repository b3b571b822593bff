//! The diff of one manifest, as a person wants to read it.

use std::sync::Arc;
use std::time::Duration;

use eskadra_api::keys::label;
use eskadra_api::{TemplateKey, annotation};
use eskadra_interpreter::{Interpreter, fields};
use serde_json::Value;

use crate::conceal;

/// After this a diff is still right, but may not be the shortest.
const PATIENCE: Duration = Duration::from_secs(1);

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

/// Empty if they are equal. A Secret's values are hidden.
pub fn unified(before: Option<&Value>, after: Option<&Value>) -> anyhow::Result<String> {
    let (before, after) = (shown(before, None)?, shown(after, before)?);
    Ok(similar::TextDiff::configure().timeout(PATIENCE).diff_lines(&before, &after).unified_diff().to_string())
}

fn shown(manifest: Option<&Value>, before: Option<&Value>) -> anyhow::Result<String> {
    let Some(mut manifest) = manifest.cloned() else { return Ok(String::new()) };
    conceal(&mut manifest, before);
    yaml(&manifest)
}

/// With quotes on whatever kubectl would not read back as text, such as `yes`.
pub fn yaml(value: &serde_json::Value) -> anyhow::Result<String> {
    // Folded lines would make a diff of one word span several.
    Ok(serde_saphyr::to_string_with_options(value, serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX })?)
}
