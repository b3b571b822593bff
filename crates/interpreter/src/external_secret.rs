//! The External Secrets Operator's ExternalSecret, at any version.

use eskadra_api::GroupKind;
use eskadra_api::selector::ResourceSelector;
use serde_json::Value;

use crate::fields;
use crate::references::{Source, named_in, reference};

pub const KIND: (&str, &str) = ("external-secrets.io", "ExternalSecret");

const TEMPLATES: [Source; 2] = [
    ("v1", "ConfigMap", &["target.template.templateFrom.configMap.name"]),
    ("v1", "Secret", &["target.template.templateFrom.secret.name"]),
];

pub fn kind() -> GroupKind {
    GroupKind { group: KIND.0.to_owned(), kind: KIND.1.to_owned() }
}

/// The Secret that an ExternalSecret writes.
#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    pub name: String,
    /// False if it only adds to a Secret that must come from elsewhere.
    pub is_created: bool,
}

pub fn output(object: &Value) -> Option<Output> {
    let target = &object["spec"]["target"];
    if GroupKind::of(object).as_pair() != KIND || target["manifest"].is_object() || target["creationPolicy"] == "None" {
        return None;
    }
    let name = target["name"].as_str().filter(|name| !name.is_empty()).or(object["metadata"]["name"].as_str())?;
    Some(Output { name: name.to_owned(), is_created: target["creationPolicy"] != "Merge" })
}

/// Whether its operator has yet to sync this generation. `syncedResourceVersion` starts with the one that it has.
pub(crate) fn is_behind(copy: &Value) -> bool {
    let spec = &copy["spec"];
    let has_no_interval =
        spec["refreshInterval"].as_str().is_some_and(|text| !text.contains(|digit| ('1'..='9').contains(&digit)));
    let syncs_once = spec["refreshPolicy"] == "CreatedOnce" || (has_no_interval && spec["refreshPolicy"] != "OnChange");
    let synced = copy["status"]["syncedResourceVersion"].as_str().and_then(|text| text.split_once('-')?.0.parse().ok());
    !syncs_once && synced.is_some_and(|synced: i64| synced < crate::count(&copy["metadata"]["generation"]))
}

/// Its namespaced inputs. Stores and generators of the whole cluster are the member's own affair.
pub(crate) fn dependencies(manifest: &Value, namespace: &str) -> Vec<ResourceSelector> {
    let spec = &manifest["spec"];
    let stores = ["secretStoreRef", "data.sourceRef.storeRef", "dataFrom.sourceRef.storeRef"];
    let generators = ["data.sourceRef.generatorRef", "dataFrom.sourceRef.generatorRef"];
    let mut found = named_in(spec, &TEMPLATES, namespace);
    for (paths, api_version) in [
        (&stores[..], manifest["apiVersion"].as_str().unwrap_or_default()),
        (&generators, "generators.external-secrets.io/v1alpha1"),
    ] {
        found.extend(paths.iter().flat_map(|path| fields::along(spec, path)).filter_map(|named| {
            let kind =
                Some(named["kind"].as_str().unwrap_or("SecretStore")).filter(|kind| !kind.starts_with("Cluster"));
            Some(reference(
                named["apiVersion"].as_str().unwrap_or(api_version),
                kind?,
                namespace,
                named["name"].as_str()?,
            ))
        }));
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::dependencies::tests::needs;

    #[test]
    fn it_needs_its_namespaced_inputs() {
        let spec = json!({
            "secretStoreRef": {"name": "vault"},
            "data": [{"sourceRef": {"storeRef": {"kind": "ClusterSecretStore", "name": "all"}}}],
            "dataFrom": [{"sourceRef": {"generatorRef": {"kind": "Password", "name": "fresh"}}}],
            "target": {"name": "output", "template": {"templateFrom": [{"configMap": {"name": "form"}}]}},
        });
        let found = needs("external-secrets.io/v1", "ExternalSecret", spec);
        assert_eq!(found, ["ConfigMap form", "SecretStore vault", "Password fresh"]);
    }

    #[test]
    fn its_output_is_its_target_or_else_has_its_name() {
        let output = |target: Value| {
            let (metadata, spec) = (json!({"name": "own"}), json!({"target": target}));
            output(&json!({"apiVersion": "external-secrets.io/v1", "kind": KIND.1, "metadata": metadata, "spec": spec}))
        };
        assert_eq!(output(Value::Null), Some(Output { name: "own".into(), is_created: true }));
        assert_eq!(
            output(json!({"name": "a", "creationPolicy": "Merge"})),
            Some(Output { name: "a".into(), is_created: false })
        );
        assert_eq!(output(json!({"manifest": {"kind": "ConfigMap"}})), None);
    }
}
