//! Removes the copies of a Work that is being deleted, and says when they are gone.

use std::time::Duration;

use eskadra_api::keys::label;
use eskadra_api::reason::WorkReason;
use eskadra_api::stamp::Stamp;
use eskadra_api::work::{REMOVED, Removal, Work};
use eskadra_api::{ApiKind, Condition, Conditions, GroupKind, MetaExt, ObjectKey, TemplateKey, annotation};
use eskadra_interpreter::data;
use eskadra_runtime::{ApiError, Priority};
use eskadra_state::{Entry, StoredWork};
use serde_json::{Value, json};

use super::apply::locate;
use super::copy::Copy;
use super::{Problem, WorkController};

/// What is in a namespace, or of a CRD, is usually deleted with it, and its Works follow within moments.
const IN_USE_PATIENCE: Duration = Duration::from_secs(20);
/// An uninstall is many deletions, and Helm's of a Service comes before that of its workload.
const UNINSTALL_PATIENCE: Duration = Duration::from_secs(5);
/// A pod on a dead node never stops, and must not keep a deleted RoleBinding in force.
const POD_PATIENCE: Duration = Duration::from_secs(300);
/// How soon a Work that waits for pods looks again, at first and at last.
const FIRST_LOOK: Duration = Duration::from_millis(250);
const LAST_LOOK: Duration = Duration::from_secs(5);

impl WorkController {
    pub(super) async fn remove(&self, entry: &Entry<StoredWork>, work: &Work) -> Result<(), Problem> {
        let is_done = work.current(REMOVED).is_some_and(Condition::is_true);
        let is_namespace = work.manifests().iter().any(|manifest| GroupKind::of(manifest).is_namespace());
        let must_wait = || is_namespace && !self.removal_limiter.lock().try_start(work.name());
        if is_done || !work.removal_is_meant() || self.awaits_pods(entry, work).await? {
            return Ok(());
        }
        if must_wait() || !self.is_confirmed(entry, work).await? {
            return Ok(());
        }
        let mut result = Ok(());
        for manifest in work.manifests() {
            result = result.and(match self.remove_copy(work, manifest).await {
                // It stays, still marked as ours, for the Work that a template of the same name is waiting to get.
                Err(Problem::InUse(_)) if self.age_of(entry) > IN_USE_PATIENCE => Ok(()),
                removal => removal,
            });
        }
        // An empty namespace does no harm, and `recover finish` leaves its Work as it is.
        if let Some(stamp) = Stamp::of(&work.metadata).filter(|_| !is_namespace) {
            self.removed.lock().note(&entry.uid, stamp);
        }
        self.report_removal(entry, work, result.as_ref().err()).await?;
        result
    }

    /// Whether a copy that leaves last must stay for now. If so, it is looked at again.
    async fn awaits_pods(&self, entry: &Entry<StoredWork>, work: &Work) -> Result<bool, ApiError> {
        let waited = self.age_of(entry);
        if !work.metadata.has(annotation::LEAVES_LAST) || waited > POD_PATIENCE {
            return Ok(false);
        }
        // It is reported on once, since each write makes it new.
        if entry.reported || waited >= UNINSTALL_PATIENCE {
            let Some(workload) = self.link.hub.works.stopping_beside(entry, work) else { return Ok(false) };
            if !entry.reported {
                self.report_removal(entry, work, Some(&Problem::AfterPodsOf(workload))).await?;
            }
        }
        self.queue.add_after(work.name().to_owned(), Priority::Resync, (waited / 4).clamp(FIRST_LOOK, LAST_LOOK));
        Ok(true)
    }

    async fn report_removal(
        &self,
        entry: &Entry<StoredWork>,
        work: &Work,
        problem: Option<&Problem>,
    ) -> Result<(), ApiError> {
        let removed = match problem {
            None => Condition::new(REMOVED, true, WorkReason::Removed, "nothing is left to remove"),
            Some(problem @ Problem::StillNeeded(_)) => {
                Condition::new(REMOVED, false, WorkReason::StillNeeded, &problem.to_string())
            }
            Some(problem) => Condition::new(REMOVED, false, WorkReason::RemovalPending, &problem.to_string()),
        };
        let mut status = work.status.clone();
        status.conditions.set(removed.at(work.metadata.generation), &eskadra_api::now());
        if status != work.status {
            self.link.hub.works.write_status(entry, &status).await?;
        }
        Ok(())
    }

    /// Asks the live hub. A member that is leaving the fleet keeps what it runs, unless it is purged.
    async fn is_confirmed(&self, entry: &Entry<StoredWork>, work: &Work) -> Result<bool, ApiError> {
        let hub = &self.link.hub;
        // A rendered Work carries the hub's mark; a hand-written one may just be going with its cluster's namespace.
        let cluster = match work.template() {
            Some(_) => hub.clusters.get(&self.link.cluster),
            None => hub.clusters.refresh(&self.link.cluster).await?,
        };
        let live = hub.works.refresh(&entry.key).await?;
        Ok(cluster.is_some_and(|cluster| cluster.is_served())
            && live.is_some_and(|live| live.uid == entry.uid && live.deleting))
    }

    async fn remove_copy(&self, work: &Work, manifest: &Value) -> Result<(), Problem> {
        let group_kind = GroupKind::of(manifest);
        let Some((kind, key, object)) = self.find_copy(work, manifest).await? else { return Ok(()) };
        let api = self.link.member.api(&kind);
        let copy = Copy::new(&kind, &object).map_err(ApiError::from)?;
        if !copy.belongs_to(&self.link.hub.id)
            || self.other_owner(&copy, work).is_some()
            || work.was_deleted_before(copy.written)
        {
            return Ok(());
        }
        let removal = work.removal();
        let under_way = || {
            if matches!(removal, Removal::WithPods | Removal::AfterPods) {
                Problem::Stopping
            } else {
                Problem::Terminating
            }
        };
        let redact = |error: ApiError| error.redacted(&group_kind);
        let uid = object["metadata"]["uid"].as_str().unwrap_or_default();
        if !object["metadata"]["deletionTimestamp"].is_null() {
            // A second deletion ends the first one's wait for pods, which go on stopping.
            let finalizers = object["metadata"]["finalizers"].as_array();
            let is_hastened =
                removal == Removal::Plain && finalizers.is_some_and(|all| all.contains(&json!("foregroundDeletion")));
            let is_gone = is_hastened && api.delete(&key, uid, None).await.map_err(redact)?.is_none();
            return if is_gone { Ok(()) } else { Err(under_way()) };
        }
        if removal == Removal::IfUnbound && data::may_hold_data(&group_kind, object.get("status")) {
            tracing::warn!(kind = %group_kind, object = %key, "left a claim that was bound at the last moment");
            return Ok(());
        }

        if let Some(reason) = self.reason_to_keep(work, &key, &copy, &object).await? {
            api.merge_patch(&key, &release_patch(uid)).await.map_err(redact)?;
            tracing::info!(kind = %group_kind, object = %key, reason, "left a copy, unmanaged");
            return Ok(());
        }
        self.mark_claims_of(&key, &object).await?;
        let deletion = async {
            match removal {
                Removal::Plain | Removal::IfUnused => api.delete(&key, uid, None).await,
                Removal::IfUnbound => api.delete(&key, uid, object["metadata"]["resourceVersion"].as_str()).await,
                Removal::WithPods | Removal::AfterPods => api.delete_last(&key, uid).await,
            }
        };
        let deleted = if work.spares_needed_copy() {
            self.unless_needed(work.name(), manifest, deletion).await?
        } else {
            deletion.await
        };
        deleted.map_err(redact)?.map_or(Ok(()), |_| Err(under_way()))
    }

    /// `None` only if the member has said that it has no such object, or no such kind at all.
    async fn find_copy(&self, work: &Work, manifest: &Value) -> Result<Option<(ApiKind, ObjectKey, Value)>, ApiError> {
        if let Ok(kind) = self.served(manifest) {
            match self.read_copy(work, manifest, kind).await {
                Err(ApiError::NotServed(_)) => {}
                found => return found,
            }
        }
        match self.link.member.serving(&GroupKind::of(manifest)).await? {
            Some(kind) => self.read_copy(work, manifest, kind).await,
            None => Ok(None),
        }
    }

    async fn read_copy(
        &self,
        work: &Work,
        manifest: &Value,
        kind: ApiKind,
    ) -> Result<Option<(ApiKind, ObjectKey, Value)>, ApiError> {
        // What has no valid name was never applied.
        let Ok(key) = locate(work, manifest, &kind) else { return Ok(None) };
        match self.link.member.api(&kind).get_as(&key).await {
            Err(ApiError::InvalidName(_)) => Ok(None),
            found => Ok(found?.map(|object| (kind, key, object))),
        }
    }

    /// Deleting a namespace or a CRD takes everything in it along, so either goes only when it holds nothing.
    async fn reason_to_keep(
        &self,
        work: &Work,
        key: &ObjectKey,
        copy: &Copy,
        object: &Value,
    ) -> Result<Option<String>, Problem> {
        let kind = GroupKind::of(object);
        let occupant = if work.spec.preserve_resources_on_deletion == Some(true) {
            return Ok(Some("preserveResourcesOnDeletion is set".to_owned()));
        } else if TemplateKey::of(object).is_api_service() {
            return Ok(Some("the member's pods reach its API server through it".to_owned()));
        } else if kind.is_namespace() && !copy.created {
            return Ok(Some("the member had it first".to_owned()));
        } else if kind.is_namespace() {
            self.occupant_of_namespace(&key.name).await?
        } else if kind.is_crd() {
            self.instance_of_crd(object).await?
        } else {
            None
        };
        Ok(occupant.map(|occupant| format!("it holds the member's own {occupant}")))
    }
}

/// Takes our marks off an object and leaves the rest.
fn release_patch(uid: &str) -> Value {
    let without = |keys: &[&str]| keys.iter().map(|key| (*key, Value::Null)).collect::<Value>();
    json!({"metadata": {"uid": uid, "labels": without(&label::ON_COPIES), "annotations": without(&annotation::ON_COPIES)}})
}
