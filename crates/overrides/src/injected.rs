//! Keeps the text that a ClusterOverridePolicy injects from those who may not read that policy.

use std::cmp::Reverse;

use eskadra_api::digest::digest;
use eskadra_api::overrides::{ImageComponent, OverridePolicy, Overriders};
use eskadra_api::work::Work;
use eskadra_api::{MetaExt, ObjectMeta, annotation};
use serde::Deserialize;
use serde_json::Value;

const HIDDEN: &str = "(hidden)";
/// A shorter text is in too many others, and is looked for only whole or in quotes.
const SHORTEST_PART: usize = 4;
/// So many characters of a longer one betray a message that has been cut within it.
const TELLING_PREFIX: usize = 16;

fn visit_leaves(value: &mut Value, visit: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| visit_leaves(item, visit)),
        // A quota counts them, and shows what it counts.
        Value::Object(fields) => {
            fields.iter_mut().filter(|(key, _)| *key != "resources").for_each(|(_, field)| visit_leaves(field, visit));
        }
        _ => {}
    }
}

/// `visit` is also told whether a text is a registry.
fn visit_texts(overriders: &mut Overriders, visit: &mut impl FnMut(&mut String, bool)) {
    for overrider in &mut overriders.image_overrider {
        overrider.value.iter_mut().for_each(|text| visit(text, overrider.component == ImageComponent::Registry));
    }
    let mut visit = |text: &mut String| visit(text, false);
    let words =
        overriders.command_overrider.iter_mut().chain(&mut overriders.args_overrider).flat_map(|it| &mut it.value);
    let labels = overriders.labels_overrider.iter_mut().flat_map(|it| it.value.values_mut());
    words
        .chain(labels)
        .chain(overriders.annotations_overrider.iter_mut().flat_map(|it| it.value.values_mut()))
        .for_each(&mut visit);
    let edits = overriders.field_overrider.iter_mut().flat_map(|it| it.json.iter_mut().chain(&mut it.yaml));
    let steps = overriders.plaintext.iter_mut().filter(|step| !step.path.split('/').any(|part| part == "resources"));
    for value in edits.flat_map(|edit| &mut edit.value).chain(steps.flat_map(|step| &mut step.value)) {
        visit_leaves(value, &mut visit);
    }
}

/// A cluster-scoped policy that changes the same fields, each to a keyed digest of its text. So a diff still shows
/// what changes. A namespaced policy comes back as it is.
pub fn concealed(policy: &OverridePolicy, salt: &str) -> OverridePolicy {
    if policy.metadata.namespace.is_some() {
        return policy.clone();
    }
    // kubectl keeps a copy of the spec in an annotation, and a warning may quote it.
    let ObjectMeta { name, uid, generation, creation_timestamp, resource_version, .. } = policy.metadata.clone();
    let metadata = ObjectMeta { name, uid, generation, creation_timestamp, resource_version, ..ObjectMeta::default() };
    let mut spec = policy.spec.clone();
    for overriders in spec.override_rules.iter_mut().map(|rule| &mut rule.overriders).chain(&mut spec.overriders) {
        visit_texts(overriders, &mut |text, is_registry| {
            *text = format!("hidden-{:.8}{}", digest(&[salt, text]), if is_registry { ".invalid" } else { "" });
        });
    }
    OverridePolicy { metadata, spec, status: Default::default(), ..policy.clone() }
}

/// The texts that cluster-scoped policies have put into the manifest of one namespaced object.
#[derive(Default)]
pub struct Injected {
    /// The longest first.
    texts: Vec<String>,
    /// The Work names its policies only, as their rules are too large.
    is_unknown: bool,
}

impl Injected {
    pub fn of(work: &Work) -> Self {
        #[derive(Deserialize)]
        struct Rule {
            overriders: Overriders,
        }
        let is_namespaced = work.manifests().iter().any(|manifest| manifest["metadata"]["namespace"].is_string());
        let Some(record) = work.metadata.annotation(annotation::APPLIED_CLUSTER_OVERRIDES).filter(|_| is_namespaced)
        else {
            return Self::default();
        };
        let Ok(mut rules) = serde_json::from_str::<Vec<Rule>>(record) else {
            return Self { is_unknown: true, ..Self::default() };
        };
        let mut texts = Vec::new();
        for rule in &mut rules {
            visit_texts(&mut rule.overriders, &mut |text, _| texts.extend((!text.is_empty()).then(|| text.clone())));
        }
        texts.sort_by_key(|text| Reverse(text.len()));
        Self { texts, is_unknown: false }
    }

    pub fn is_empty(&self) -> bool {
        self.texts.is_empty() && !self.is_unknown
    }

    /// For a message. Servers put the values that they refuse in quotes.
    pub fn hide(&self, message: &str) -> String {
        if let Some((start, _)) = message.split_once('"').filter(|_| self.is_unknown) {
            return format!("{start}{HIDDEN}");
        }
        let mut message = message.to_owned();
        for text in &self.texts {
            let quoted = Value::from(text.as_str()).to_string();
            message = if message == *text { HIDDEN.to_owned() } else { message.replace(&quoted, HIDDEN) };
            for form in [text, &quoted[1..quoted.len() - 1]].into_iter().filter(|_| text.len() >= SHORTEST_PART) {
                message = message.replace(form, HIDDEN);
                let prefix = form.char_indices().nth(TELLING_PREFIX).map(|(end, _)| &form[..end]);
                if let Some(start) = prefix.and_then(|prefix| message.find(prefix)) {
                    message.replace_range(start.., HIDDEN);
                }
            }
        }
        message
    }

    /// For each `message` in a copy's status.
    pub fn hide_in_messages(&self, status: &mut Value) {
        match status {
            _ if self.is_empty() => {}
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_in_messages(item)),
            Value::Object(fields) => fields.iter_mut().for_each(|(key, field)| match field {
                Value::String(text) if key == "message" => *text = self.hide(text),
                _ => self.hide_in_messages(field),
            }),
            _ => {}
        }
    }

    /// `None` if nothing of the manifest is safe to show.
    pub fn hide_in_manifest(&self, mut manifest: Value) -> Option<Value> {
        let fields =
            manifest.as_object_mut()?.iter_mut().filter(|(key, _)| !["apiVersion", "kind"].contains(&key.as_str()));
        fields.for_each(|(_, field)| visit_leaves(field, &mut |text| *text = self.hide(text)));
        (!self.is_unknown).then_some(manifest)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn overriders() -> Value {
        let variable = json!({"name": "KEY", "value": "hunter2 \"and a long tail\""});
        json!({
            "imageOverrider": [{"component": "Registry", "operator": "replace", "value": "hunter2.example"}],
            "argsOverrider": [{"containerName": "app", "operator": "add", "value": ["--key=hunter2"]}],
            "labelsOverrider": [{"operator": "add", "value": {"a": "hunter2"}}],
            "plaintext": [{"path": "/spec/template/spec/containers/0/env", "operator": "add", "value": [variable]}],
        })
    }

    fn deployment() -> Value {
        let pods = json!({"spec": {"containers": [{"name": "app", "image": "app:1"}]}});
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": "shop"}, "spec": {"template": pods}})
    }

    #[test]
    fn a_concealed_policy_still_applies_and_has_none_of_its_text() {
        let metadata = json!({"name": "site", "annotations": {"last-applied": "hunter2"}});
        let policy =
            serde_json::from_value(json!({"metadata": metadata, "spec": {"overriders": overriders()}})).unwrap();
        let (policy, mut manifest) = (concealed(&policy, "salt"), deployment());
        crate::apply(&mut manifest, &[], &Default::default(), &[&policy]).unwrap();
        let shown = json!([policy, manifest]).to_string();
        assert!(!shown.contains("hunter2") && shown.contains(".invalid/app:1"), "{shown}");
    }

    #[test]
    fn a_message_loses_an_injected_text_be_it_whole_escaped_or_cut() {
        let injected = |record: Value| {
            let annotations = json!({annotation::APPLIED_CLUSTER_OVERRIDES.key: record.to_string()});
            let work =
                json!({"metadata": {"annotations": annotations}, "spec": {"workload": {"manifests": [deployment()]}}});
            Injected::of(&serde_json::from_value(work).unwrap())
        };
        let mut long = overriders();
        long["labelsOverrider"] = json!([]);
        for injected in [injected(json!([{"overriders": long}])), injected(json!([{"policyName": "large"}]))] {
            for said in [
                r#""hunter2.example/app:1""#,
                r#""hunter2 \"and a long tail\"""#,
                r#""hunter2 \"and a long..."#,
                r#""KEY""#,
            ] {
                let hidden = injected.hide(&format!("Invalid value: {said}"));
                assert!(
                    hidden.starts_with("Invalid value: ") && !hidden.contains("hunter") && !hidden.contains("KEY"),
                    "{hidden}"
                );
            }
        }
    }
}
