//! A workload's rollout as 0.1.0 stored it, in an annotation of the binding. The hub moves it into a Release.

use std::collections::BTreeMap;

use super::{Revision, RolloutState};
use crate::TemplateKey;

stored_structs! {
    pub struct FormerState {
        revisions: Vec<FormerRevision>,
        #[serde(flatten)]
        rest: RolloutState,
    }

    struct FormerRevision {
        /// The workload's snapshot.
        part: String,
        dependencies: BTreeMap<String, Option<String>>,
        #[serde(flatten)]
        rest: Revision,
    }
}

impl FormerState {
    /// Each revision keeps its name.
    pub fn of_workload(self, workload: &TemplateKey) -> RolloutState {
        let convert = |FormerRevision { part, dependencies, rest }| {
            let content = serde_json::json!([part, dependencies]).to_string();
            let named: std::collections::BTreeSet<String> = dependencies.keys().cloned().collect();
            Revision {
                digest: format!("{:.8}", crate::digest::digest(&[&content])),
                needs: BTreeMap::from_iter((!named.is_empty()).then(|| (workload.encode(), named.clone()))),
                dependencies: named,
                snapshots: dependencies.into_iter().chain([(workload.encode(), Some(part))]).collect(),
                ..rest
            }
        };
        RolloutState { revisions: self.revisions.into_iter().map(convert).collect(), ..self.rest }
    }
}
