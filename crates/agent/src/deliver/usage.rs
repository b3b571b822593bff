//! Keeps a copy from being deleted from under a workload.
//!
//! The hub decides on a removal and on a workload's return side by side. Only the agent sees the order in which they
//! reach the member: it spares a copy that is needed by now, or else has the workload wait until the deletion is over.

use std::sync::Arc;

use eskadra_api::selector::Subject;
use eskadra_api::{ObjectKey, StringMap, TemplateKey, kinds};
use eskadra_interpreter::companions::Tie;
use eskadra_interpreter::external_secret;
use eskadra_runtime::records::StoredWork;
use eskadra_runtime::{ApiError, Entry, Store};
use serde::Deserialize;
use serde_json::Value;

use super::{Courier, Problem};

/// The ways in which a workload can need one copy.
pub(super) struct Usage {
    key: TemplateKey,
    labels: StringMap,
    /// The Secret that it writes, if it is an ExternalSecret.
    output: Option<TemplateKey>,
    tie: Option<Tie>,
}

impl Usage {
    fn of(manifest: &Value) -> Self {
        let key = TemplateKey::of(manifest);
        let output = external_secret::output(manifest).map(|own| TemplateKey {
            kind: kinds::SECRET.group_kind(),
            object: ObjectKey::new(key.object.namespace(), &own.name),
        });
        let labels = StringMap::deserialize(&manifest["metadata"]["labels"]).unwrap_or_default();
        Self { key, labels, output, tie: Tie::of(manifest) }
    }

    fn is_needed_by(&self, work: &StoredWork) -> bool {
        let Some((workload, needs)) = work.template.as_ref().zip(work.needs.as_ref()) else { return false };
        let names = |key, labels| {
            let subject = Subject { key, api_versions: &[], labels };
            needs.references.iter().any(|reference| reference.specificity_at_any_version(subject).is_some())
        };
        let no_labels = StringMap::new();
        let reads_output =
            || workload.kind != self.key.kind && self.output.as_ref().is_some_and(|own| names(own, &no_labels));
        let is_tied = || self.tie.as_ref().zip(work.pods()).is_some_and(|(tie, (_, pods))| tie.holds(workload, pods));
        *workload != self.key
            && workload.object.namespace == self.key.object.namespace
            && (names(&self.key, &self.labels) || reads_output() || is_tied())
    }
}

/// The Works of one execution namespace for which an agent spares a manifest's copy.
pub fn users_of(works: &Store<StoredWork>, namespace: &str, manifest: &Value) -> Vec<Arc<Entry<StoredWork>>> {
    let usage = Usage::of(manifest);
    let naming = std::iter::once(&usage.key).chain(&usage.output).flat_map(|key| works.needing(key));
    let tied = usage.tie.as_ref().and(usage.key.object.namespace()).map(|home| works.kept_together(home));
    let candidates = naming.chain(tied.into_iter().flatten());
    candidates.filter(|own| own.key.namespace() == Some(namespace) && usage.is_needed_by(own)).collect()
}

impl Courier {
    /// Runs the `deletion` of a manifest's copy, unless another of the member's Works needs it.
    pub(super) async fn unless_needed<T>(
        &self,
        work: &str,
        manifest: &Value,
        deletion: impl Future<Output = Result<T, ApiError>>,
    ) -> Result<Result<T, ApiError>, Problem> {
        // Entered before the look at the Works, so that one which comes after the look finds it.
        self.deletions.lock().insert(work.to_owned(), Usage::of(manifest));
        let result =
            match users_of(&self.link.hub.works, &self.namespace, manifest).iter().find_map(|own| own.template.clone())
            {
                Some(workload) => Err(Problem::StillNeeded(workload)),
                None => Ok(deletion.await),
            };
        self.deletions.lock().remove(work);
        result
    }

    pub(super) fn awaits_deletion(&self, work: &Entry<StoredWork>) -> bool {
        work.needs.is_some() && self.deletions.lock().values().any(|usage| usage.is_needed_by(work))
    }
}
