//! How objects are named in caches and queues.

use std::fmt;

use serde_json::Value;

/// An object within one kind. Cluster-scoped objects have no namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectKey {
    pub namespace: Option<String>,
    pub name: String,
}

impl ObjectKey {
    pub fn new(namespace: Option<&str>, name: &str) -> Self {
        Self { namespace: namespace.filter(|n| !n.is_empty()).map(str::to_owned), name: name.to_owned() }
    }

    pub fn namespaced(namespace: &str, name: &str) -> Self {
        Self::new(Some(namespace), name)
    }

    pub fn cluster_scoped(name: &str) -> Self {
        Self::new(None, name)
    }

    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }
}

impl fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{namespace}/{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

/// A kind, whatever its version. The core group is the empty string.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupKind {
    pub group: String,
    pub kind: String,
}

impl GroupKind {
    pub fn from_api_version(api_version: &str, kind: &str) -> Self {
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        Self { group: group.to_owned(), kind: kind.to_owned() }
    }

    pub fn of(manifest: &Value) -> Self {
        Self::from_api_version(text(&manifest["apiVersion"]), text(&manifest["kind"]))
    }

    /// For matching against known kinds.
    pub fn as_pair(&self) -> (&str, &str) {
        (&self.group, &self.kind)
    }

    pub fn is_namespace(&self) -> bool {
        self.as_pair() == ("", "Namespace")
    }

    pub fn is_secret(&self) -> bool {
        self.as_pair() == ("", "Secret")
    }

    /// Whether it binds every pod of its namespace, whichever policy has sent that.
    pub fn guards_pods(&self) -> bool {
        matches!(self.as_pair(), ("", "LimitRange" | "ResourceQuota") | ("networking.k8s.io", "NetworkPolicy"))
    }

    /// Whether it has an API server call pods, so that requests fail for as long as it outlasts them.
    pub fn calls_pods(&self) -> bool {
        matches!(
            self.as_pair(),
            ("admissionregistration.k8s.io", "ValidatingWebhookConfiguration" | "MutatingWebhookConfiguration")
                | ("apiregistration.k8s.io", "APIService")
        )
    }

    pub fn is_crd(&self) -> bool {
        self.as_pair() == ("apiextensions.k8s.io", "CustomResourceDefinition")
    }
}

impl fmt::Display for GroupKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group.as_str() {
            "" => f.write_str(&self.kind),
            group => write!(f, "{}.{group}", self.kind),
        }
    }
}

/// A template on the hub, and so also its copy in each member.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TemplateKey {
    pub kind: GroupKind,
    pub object: ObjectKey,
}

impl TemplateKey {
    pub fn new(api_version: &str, kind: &str, namespace: Option<&str>, name: &str) -> Self {
        Self { kind: GroupKind::from_api_version(api_version, kind), object: ObjectKey::new(namespace, name) }
    }

    pub fn of(manifest: &Value) -> Self {
        let metadata = &manifest["metadata"];
        let object = ObjectKey::new(metadata["namespace"].as_str(), text(&metadata["name"]));
        Self { kind: GroupKind::of(manifest), object }
    }

    /// Whether it is the Service through which a cluster's pods reach its API server, or that Service's endpoints.
    pub fn is_api_service(&self) -> bool {
        (self.object.namespace(), self.object.name.as_str()) == (Some("default"), "kubernetes")
            && matches!(self.kind.as_pair(), ("", "Service" | "Endpoints") | ("discovery.k8s.io", "EndpointSlice"))
    }

    pub fn claim(namespace: Option<&str>, name: &str) -> Self {
        Self::new("v1", "PersistentVolumeClaim", namespace, name)
    }

    pub fn secret(namespace: Option<&str>, name: &str) -> Self {
        Self::new("v1", "Secret", namespace, name)
    }

    /// For people, and so without the group, which they seldom need.
    pub fn title(&self) -> String {
        format!("{} {}", self.kind.kind, self.object)
    }

    /// The stored form, `group/Kind/namespace/name`. No part can hold a slash.
    pub fn encode(&self) -> String {
        let namespace = self.object.namespace().unwrap_or_default();
        format!("{}/{}/{namespace}/{}", self.kind.group, self.kind.kind, self.object.name)
    }

    pub fn decode(encoded: &str) -> Option<Self> {
        let [group, kind, namespace, name] = encoded.split('/').collect::<Vec<_>>()[..] else { return None };
        Some(Self {
            kind: GroupKind { group: group.to_owned(), kind: kind.to_owned() },
            object: ObjectKey::namespaced(namespace, name),
        })
    }
}

impl fmt::Display for TemplateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.object)
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_template_key_survives_its_stored_form() {
        for (manifest, stored) in [
            (json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "a"}}), "/Namespace//a"),
            (
                json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": "a", "name": "b"}}),
                "apps/Deployment/a/b",
            ),
        ] {
            let key = TemplateKey::of(&manifest);
            assert_eq!(key.encode(), stored);
            assert_eq!(TemplateKey::decode(stored), Some(key));
        }
        assert_eq!(TemplateKey::decode("apps/Deployment"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn what_decodes_is_encoded_as_it_was_written(text in ".{0,4}(/.{0,4}){0,4}") {
            if let Some(key) = TemplateKey::decode(&text) {
                prop_assert_eq!(key.encode(), text);
            }
        }
    }
}
