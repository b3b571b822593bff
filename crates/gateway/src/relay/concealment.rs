//! Keeps from a reader what a ClusterOverridePolicy injects, or once did: an old ReplicaSet still has the old value.

use std::collections::HashSet;

use eskadra_api::work::Work;
use eskadra_overrides::{HIDDEN, Injected};
use serde_json::Value;

/// Clients find their way by these, and none holds a setting.
const STRUCTURE: [&str; 11] = [
    "apiVersion",
    "kind",
    "name",
    "namespace",
    "uid",
    "resourceVersion",
    "selector",
    "ownerReferences",
    "type",
    "phase",
    "fieldPath",
];
/// Below these, a text shows only if the manifest has it now, from its own author.
const SETTINGS: [&str; 6] = ["value", "args", "command", "annotations", "data", "binaryData"];

pub(super) struct Concealment {
    injected: Injected,
    authors_texts: HashSet<String>,
}

impl Concealment {
    pub(super) fn of(work: &Work) -> Self {
        let (injected, mut authors_texts) = (Injected::of(work), HashSet::new());
        let mut pending =
            Vec::from_iter(work.manifests().iter().filter_map(|it| injected.hide_in_manifest(it.clone())));
        while let Some(value) = pending.pop() {
            match value {
                Value::String(text) => drop(authors_texts.insert(text)),
                Value::Array(items) => pending.extend(items),
                Value::Object(fields) => pending.extend(fields.into_values()),
                _ => {}
            }
        }
        Self { injected, authors_texts }
    }

    pub(super) fn apply(&self, value: &mut Value) {
        self.visit(value, "", false);
    }

    fn visit(&self, value: &mut Value, within: &str, is_setting: bool) {
        match value {
            Value::String(text) if is_setting && !self.authors_texts.contains(text) => *text = HIDDEN.to_owned(),
            Value::String(text) if self.injected.is_unknown() => *text = HIDDEN.to_owned(),
            Value::String(text) if !is_setting && !self.injected.is_empty() => *text = self.injected.hide(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.visit(item, within, is_setting)),
            Value::Object(fields) => {
                let names_another =
                    within.ends_with("Ref") || ["imagePullSecrets", "configMap", "secret"].contains(&within);
                for (key, field) in fields
                    .iter_mut()
                    .filter(|(key, _)| is_setting || names_another || !STRUCTURE.contains(&key.as_str()))
                {
                    let is_controllers =
                        ["deployment.kubernetes.io/", "batch.kubernetes.io/"].iter().any(|it| key.starts_with(it));
                    self.visit(field, key, (is_setting && !is_controllers) || SETTINGS.contains(&key.as_str()));
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use eskadra_api::annotation::APPLIED_CLUSTER_OVERRIDES;
    use serde_json::json;

    use super::*;

    #[test]
    fn neither_the_present_injected_value_nor_an_earlier_one_shows() {
        let pod = |key: &str| {
            let env = json!([{"name": "MODE", "value": "fast"}, {"name": "KEY", "value": key}]);
            json!({"metadata": {"namespace": "shop", "name": "web"}, "spec": {"env": env}, "status": {"message": format!("bad {key}")}})
        };
        let rules = json!([{"overriders": {"plaintext": [{"path": "/spec/env/1/value", "operator": "add", "value": "hunter2"}]}}]);
        let metadata = json!({"annotations": {APPLIED_CLUSTER_OVERRIDES.key: rules.to_string()}});
        let work = json!({"metadata": metadata, "spec": {"workload": {"manifests": [pod("hunter2")]}}});
        let (concealment, mut present, mut earlier) =
            (Concealment::of(&serde_json::from_value(work).unwrap()), pod("hunter2"), pod("old"));
        [&mut present, &mut earlier].into_iter().for_each(|pod| concealment.apply(pod));
        assert_eq!((&present, &earlier["spec"]), (&pod(HIDDEN), &pod(HIDDEN)["spec"]));
    }
}
