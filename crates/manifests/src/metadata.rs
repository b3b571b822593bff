//! What an API server asks of any object's metadata.

use std::sync::LazyLock;

use eskadra_api::{GroupKind, ObjectMeta, names};
use serde_json::Value;

use crate::FieldPath;

const MAX_LABEL: usize = 63;

pub(crate) static SCHEMA: LazyLock<Value> = LazyLock::new(|| schemars::schema_for!(ObjectMeta).to_value());

fn is_key(key: &str) -> bool {
    let (prefix, name) = key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(names::is_subdomain) && !name.is_empty() && names::is_label_value(name)
}

pub(crate) fn flaws(object: &Value) -> Vec<(FieldPath, &'static str)> {
    let (kind, metadata, mut flaws) = (GroupKind::of(object), &object["metadata"], Vec::new());
    let at = |field: &str| FieldPath::parse("metadata").key(field);
    let is_label = |name: &str| name.len() <= MAX_LABEL && names::is_label(name);
    let as_label = "use at most 63 lower-case letters, digits and hyphens, with no hyphen first or last";
    let name = metadata["name"].as_str().unwrap_or_default();
    let flaw = match kind.as_pair() {
        ("", "Namespace" | "Service") => (!is_label(name)).then_some(as_label),
        ("rbac.authorization.k8s.io" | "apiregistration.k8s.io", _) => (name.contains(['/', '%'])
            || matches!(name, "." | ".."))
        .then_some("it cannot contain / or %, or be . or .."),
        _ => (!names::is_subdomain(name)).then_some(
            "use at most 253 lower-case letters, digits, hyphens and dots, with a letter or digit at each end",
        ),
    };
    flaws.extend(flaw.map(|flaw| (at("name"), flaw)));
    flaws.extend(
        metadata["namespace"].as_str().filter(|namespace| !is_label(namespace)).map(|_| (at("namespace"), as_label)),
    );
    for (field, is_labels) in [("labels", true), ("annotations", false)] {
        for (key, value) in metadata[field].as_object().into_iter().flatten() {
            if !is_key(&if is_labels { key.clone() } else { key.to_lowercase() }) {
                flaws.push((at(field).key(key), "is not a valid key, such as example.com/tier"));
            } else if is_labels && value.as_str().is_some_and(|value| !names::is_label_value(value)) {
                let flaw =
                    "use at most 63 letters, digits, hyphens, underscores and dots, with a letter or digit at each end";
                flaws.push((at(field).key(key), flaw));
            }
        }
    }
    flaws
}
