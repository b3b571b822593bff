//! Repairs a copy that an apply cannot.
//!
//! An apply merges: it puts our fields back, and leaves what the member has added. If that was added in place of ours,
//! such as the same port under another number, the two are invalid together. Dry runs find the fewest additions that
//! must go. They are made ours, so that the next apply, which lacks them, removes them in the same write.

mod additions;

use eskadra_api::ObjectKey;
use eskadra_api::keys::FIELD_MANAGER;
use eskadra_api::work::Drift;
use eskadra_interpreter::fields;
use eskadra_runtime::{Api, ApiError, Trial};
use serde_json::{Value, json};

use self::additions::Addition;
use super::drift::{self, Difference};

/// Each costs up to two dry runs.
const MAX_SUSPECTS: usize = 16;

/// The member's additions with which a manifest is invalid.
pub(super) struct Clash {
    live: Value,
    additions: Vec<Addition>,
}

impl Clash {
    /// `None` if no addition is to blame for the `refusal` of `object`.
    pub(super) async fn find(
        api: &Api,
        key: &ObjectKey,
        object: &Value,
        refusal: &ApiError,
    ) -> Result<Option<Self>, ApiError> {
        let Some(invalid_fields) = refusal.invalid_fields() else { return Ok(None) };
        let live: Value = api.get_as(key).await?.ok_or(ApiError::Outdated)?;
        let mut kept = additions::find(object, &live);
        kept.sort_by_cached_key(|addition| std::cmp::Reverse(addition.nearness(&invalid_fields)));
        let trial = Trials { api, object, live: &live };
        let mut complaints @ 1.. = trial.count(&kept).await? else { return Ok(None) };

        let (mut dropped, mut next) = (Vec::new(), 0);
        for _ in 0..MAX_SUSPECTS.min(kept.len()) {
            let suspect = kept.remove(next);
            // To drop one of two may mend nothing yet. What makes things worse, such as an allocated address, stays.
            match trial.complaints(&kept).await?.filter(|count| *count <= complaints) {
                Some(fewer) => {
                    complaints = fewer;
                    dropped.push(suspect);
                }
                None => {
                    kept.insert(next, suspect);
                    next += 1;
                }
            }
            if complaints == 0 {
                break;
            }
        }
        if complaints > 0 {
            return Ok(None);
        }
        // The last to be dropped is to blame for certain.
        let mut additions = Vec::from_iter(dropped.pop());
        for suspect in dropped {
            kept.push(suspect);
            if trial.complaints(&kept).await? != Some(0) {
                additions.extend(kept.pop());
            }
        }
        Ok(Some(Self { live, additions }))
    }

    /// Has the next apply of `object` remove the additions, provided that the copy changes no further.
    pub(super) async fn take_over(&self, api: &Api, key: &ObjectKey, object: &mut Value) -> Result<(), ApiError> {
        let (version, managers) =
            (&self.live["metadata"]["resourceVersion"], additions::made_ours(&self.live, &self.additions));
        let reply =
            api.merge_patch(key, &json!({"metadata": {"resourceVersion": version, "managedFields": managers}})).await?;
        fields::set(object, &["metadata", "resourceVersion"], reply.identity.resource_version);
        Ok(())
    }

    /// For where the member's edits stay: takes out of `object` what they have replaced, and says what that is.
    pub(super) fn give_way(&self, object: &mut Value) -> Vec<Drift> {
        let mut found = Vec::new();
        for addition in &self.additions {
            for (path, wanted) in addition.take_displaced(object, &self.live) {
                found.extend(drift::describe(
                    &[Difference::displaced(&path, &wanted, addition.manager.as_deref())],
                    &self.live,
                ));
            }
        }
        found
    }
}

struct Trials<'a> {
    api: &'a Api,
    object: &'a Value,
    live: &'a Value,
}

impl Trials<'_> {
    /// How many fields the member finds invalid in the manifest with these additions.
    async fn count(&self, kept: &[Addition]) -> Result<usize, ApiError> {
        let merged = additions::merged(self.object, self.live, kept);
        match self.api.dry_run(&merged, Trial::Replace, FIELD_MANAGER).await {
            Ok(_) => Ok(0),
            Err(error) => error.invalid_fields().map(|fields| fields.len().max(1)).ok_or(error),
        }
    }

    /// `None` if it refuses for another reason, as when a webhook insists on an addition.
    async fn complaints(&self, kept: &[Addition]) -> Result<Option<usize>, ApiError> {
        match self.count(kept).await {
            Err(error) if error.is_lasting() => Ok(None),
            count => count.map(Some),
        }
    }
}
