//! A user's object on the hub.

use eskadra_api::cluster::Cluster;
use eskadra_api::selector::Subject;
use eskadra_api::versions::Conversion;
use eskadra_api::work::Work;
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
    /// Every `apiVersion` that a selector may name the kind by: first those that the hub serves, then the retired ones.
    pub api_versions: Vec<String>,
    /// How many of them are retired.
    pub retired: usize,
    pub conversion: Conversion,
}

impl Template {
    pub fn new(object: Value, origins: Origins, api_versions: Vec<String>) -> Result<Self, serde_json::Error> {
        let metadata = ObjectMeta::deserialize(&object["metadata"])?;
        Ok(Self {
            key: TemplateKey::of(&object),
            metadata,
            object,
            origins,
            api_versions,
            retired: 0,
            conversion: Conversion::default(),
        })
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

    pub fn served_and_retired(&self) -> (&[String], &[String]) {
        self.api_versions.split_at(self.api_versions.len().saturating_sub(self.retired))
    }

    /// The `apiVersion` that a cluster is to be sent, given the Work that it has.
    pub fn api_version_for<'a>(&'a self, cluster: &'a Cluster, work: Option<&'a Work>) -> &'a str {
        if !self.key.kind.has_changing_versions() {
            return self.api_version();
        }
        let sent = work.and_then(Work::api_version_sent);
        self.conversion.version_to_send(
            cluster,
            &self.key.kind.kind,
            self.api_version(),
            self.served_and_retired().0,
            sent,
        )
    }

    pub fn subject(&self) -> Subject<'_> {
        Subject { key: &self.key, api_versions: &self.api_versions, labels: self.metadata.labels() }
    }
}
