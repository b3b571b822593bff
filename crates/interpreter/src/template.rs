//! A user's object on the hub.

use eskadra_api::selector::Subject;
use eskadra_api::{MetaExt, ObjectMeta, TemplateKey};
use serde::Deserialize;
use serde_json::Value;

use crate::origins::Origins;

/// A template, with all that matching and rendering need to know of it.
#[derive(Clone, Debug)]
pub struct Template {
    pub key: TemplateKey,
    pub metadata: ObjectMeta,
    /// The whole stored object, less `managedFields`.
    pub object: Value,
    pub origins: Origins,
    /// Every `apiVersion` under which the hub serves the kind.
    pub api_versions: Vec<String>,
}

impl Template {
    pub fn new(object: Value, origins: Origins, api_versions: Vec<String>) -> Result<Self, serde_json::Error> {
        let metadata = ObjectMeta::deserialize(&object["metadata"])?;
        Ok(Self { key: TemplateKey::of(&object), metadata, object, origins, api_versions })
    }

    /// A template that is known at one version only, as when it comes from a file.
    pub fn from_object(mut object: Value) -> Result<Self, serde_json::Error> {
        let origins = Origins::take_from(&mut object);
        let api_versions = object["apiVersion"].as_str().map(str::to_owned).into_iter().collect();
        Self::new(object, origins, api_versions)
    }

    pub fn api_version(&self) -> &str {
        self.object["apiVersion"].as_str().unwrap_or_default()
    }

    pub fn subject(&self) -> Subject<'_> {
        Subject { key: &self.key, api_versions: &self.api_versions, labels: self.metadata.labels() }
    }
}
