//! Release and ClusterRelease: the objects that are rolled out together.

use std::fmt;

use super::{RolloutReport, RolloutState};
use crate::schema::{self, api_structs};
use crate::{Object, ObjectKey, TemplateKey};

pub type Release = Object<ReleaseSpec, RolloutReport>;

api_structs! {
    /// What the hub remembers of a release. Only the hub writes it.
    pub struct ReleaseSpec {
        /// The name that Helm, Argo CD, Flux or the annotation eskadra.dev/release gives its objects.
        pub name: Option<String>,
        /// Otherwise its one workload, as group/Kind/namespace/name.
        pub workload: Option<String>,
        /// Its revisions, the one that each cluster is allowed, its hooks, and the record of actions.
        #[serde(default)]
        #[schemars(schema_with = "schema::any_object")]
        pub state: RolloutState,
    }
}

/// What tells a release from the others.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ReleaseId {
    Named(ObjectKey),
    /// A template that no tool has marked, with its dependencies and companions.
    Workload(TemplateKey),
}

impl ReleaseId {
    pub fn namespace(&self) -> Option<&str> {
        match self {
            Self::Named(key) => key.namespace(),
            Self::Workload(key) => key.object.namespace(),
        }
    }
}

impl fmt::Display for ReleaseId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(key) => write!(f, "release {key}"),
            Self::Workload(key) => f.write_str(&key.title()),
        }
    }
}

impl ReleaseSpec {
    pub fn new(id: &ReleaseId, state: RolloutState) -> Self {
        match id {
            ReleaseId::Named(key) => Self { name: Some(key.name.clone()), workload: None, state },
            ReleaseId::Workload(key) => Self { name: None, workload: Some(key.encode()), state },
        }
    }
}

impl Release {
    pub fn id(&self) -> ReleaseId {
        let namespace = self.metadata.namespace.as_deref();
        let workload = self.spec.workload.as_deref().and_then(TemplateKey::decode);
        workload.filter(|key| key.object.namespace() == namespace).map_or_else(
            || ReleaseId::Named(ObjectKey::new(namespace, self.spec.name.as_deref().unwrap_or(self.name()))),
            ReleaseId::Workload,
        )
    }

    /// Whether a template is in it, and not only a dependency.
    pub fn includes(&self, template: &TemplateKey) -> bool {
        let (state, key) = (&self.spec.state, template.encode());
        state.selected.contains_key(&key) || state.newest().is_some_and(|newest| newest.includes(&key))
    }
}
