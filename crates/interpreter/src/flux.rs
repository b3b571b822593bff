//! Flux's Kustomization, HelmRelease and sources, at any version.

use eskadra_api::GroupKind;
use eskadra_api::selector::ResourceSelector;
use serde_json::Value;

use crate::fields;
use crate::references::{Source, named_in, reference};

pub(crate) const SOURCES: &str = "source.toolkit.fluxcd.io";

/// The part of the status that travels. Inventories and histories grow without bound.
pub(crate) const STATUS_FIELDS: [&str; 4] =
    ["artifact", "lastAppliedRevision", "lastAttemptedRevision", "lastHandledReconcileAt"];

/// The kinds share their field names, so one list serves all.
const BY_NAME: [Source; 3] = [
    ("v1", "ConfigMap", &["kubeConfig.configMapRef.name"]),
    (
        "v1",
        "Secret",
        &[
            "secretRef.name",
            "certSecretRef.name",
            "proxySecretRef.name",
            "verify.secretRef.name",
            "sts.secretRef.name",
            "sts.certSecretRef.name",
            "decryption.secretRef.name",
            "kubeConfig.secretRef.name",
            "chart.spec.verify.secretRef.name",
        ],
    ),
    ("v1", "ServiceAccount", &["serviceAccountName", "decryption.serviceAccountName"]),
];
/// References that name their own kind, with the `apiVersion` that it has.
const BY_KIND: [(&str, &[&str]); 2] = [
    ("v1", &["valuesFrom", "postBuild.substituteFrom"]),
    ("source.toolkit.fluxcd.io/v1", &["sourceRef", "chartRef", "chart.spec.sourceRef"]),
];

pub(crate) fn is_flux(kind: &GroupKind) -> bool {
    kind.group == SOURCES
        || matches!(
            kind.as_pair(),
            ("kustomize.toolkit.fluxcd.io", "Kustomization") | ("helm.toolkit.fluxcd.io", "HelmRelease")
        )
}

/// At every interval, Flux sets `Ready` to Unknown until it has looked at a generation once more.
pub(crate) fn is_rechecking(kind: &GroupKind, copy: &Value) -> bool {
    let status = &copy["status"];
    is_flux(kind)
        && crate::condition(status, "Ready").is_some_and(|ready| ready["status"] == "Unknown")
        && status["observedGeneration"] == copy["metadata"]["generation"]
}

pub(crate) fn dependencies(spec: &Value, namespace: &str) -> Vec<ResourceSelector> {
    let mut found = named_in(spec, &BY_NAME, namespace);
    for (api_version, paths) in BY_KIND {
        found.extend(paths.iter().flat_map(|path| fields::along(spec, path)).filter_map(|named| {
            let namespace = named["namespace"].as_str().unwrap_or(namespace);
            Some(reference(api_version, named["kind"].as_str()?, namespace, named["name"].as_str()?))
        }));
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::dependencies::tests::needs;

    #[test]
    fn a_release_needs_its_source_and_values_and_a_source_its_credentials() {
        let release = json!({
            "chart": {"spec": {"sourceRef": {"kind": "HelmRepository", "name": "charts"}}},
            "valuesFrom": [{"kind": "Secret", "name": "values"}], "values": {"secretRef": {"name": "not-flux's"}},
        });
        assert_eq!(
            needs("helm.toolkit.fluxcd.io/v2", "HelmRelease", release),
            ["Secret values", "HelmRepository charts"]
        );
        let source = json!({"secretRef": {"name": "git"}, "verify": {"secretRef": {"name": "keys"}}});
        assert_eq!(needs("source.toolkit.fluxcd.io/v1", "GitRepository", source), ["Secret git", "Secret keys"]);
    }
}
