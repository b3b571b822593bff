//! Keeps a copy from being deleted from under a workload.
//!
//! The hub decides on a removal and on a workload's return side by side. Only the agent sees the order in which they
//! reach the member: it spares a copy that is needed by now, or else has the workload wait until the deletion is over.

use eskadra_runtime::ApiError;
use eskadra_state::{Entry, StoredWork, Usage};
use serde_json::Value;

use super::{Problem, WorkController};

impl WorkController {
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
            match self.link.hub.works.users_of(&self.namespace, manifest).iter().find_map(|user| user.template.clone())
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
