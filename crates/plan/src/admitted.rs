//! Users' files as a hub would store them, whether a real one was asked or not.

use std::collections::BTreeSet;

use eskadra_api::ApiKind;
use eskadra_interpreter::fields;
use eskadra_manifests::{FieldPath, Manifest, Mistake};
use eskadra_runtime::Catalog;
use serde_json::Value;

pub struct Admitted {
    pub objects: Vec<Value>,
    /// With the kinds that the files would add.
    pub catalog: Catalog,
    pub caveats: BTreeSet<String>,
}

/// The namespace of objects that name none.
pub struct Home {
    pub namespace: String,
    /// It was asked for, so an object may name no other.
    pub is_enforced: bool,
}

impl Home {
    pub(crate) fn settle(&self, manifest: &mut Manifest, kind: &ApiKind) -> Result<(), Mistake> {
        let named = &manifest.object["metadata"]["namespace"];
        if !kind.namespaced {
            fields::remove(&mut manifest.object, "/metadata", &["namespace"]);
        } else if named.is_null() || named == "" {
            fields::set(&mut manifest.object, &["metadata", "namespace"], self.namespace.as_str());
        } else if self.is_enforced && *named != self.namespace {
            let message = format!("it is not {}, which --namespace names", self.namespace);
            return Err(manifest.mistake(&FieldPath::parse("metadata.namespace"), &message));
        }
        Ok(())
    }
}

pub fn type_of(object: &Value) -> (&str, &str) {
    (object["apiVersion"].as_str().unwrap_or_default(), object["kind"].as_str().unwrap_or_default())
}
