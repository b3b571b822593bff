//! Tells when a revision is whole. An upgrade is many writes, and no tool marks the last.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use eskadra_api::TemplateKey;
use eskadra_api::rollout::{HookPhase, ReleaseId, Revision, RolloutState};
use eskadra_runtime::ApiError;
use eskadra_state::State;
use eskadra_state::helm::Status;
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::helm::Operations;
use super::membership::{Contents, exists};
use super::releases::{GATHERING, REFUSAL_DELAY};
use crate::Place;
use crate::actions::ARRIVING;

/// How many quiet periods pass between the writes of Argo CD, Flux or a script, at most.
pub(super) const BETWEEN_WRITES: u32 = 5;
/// The same between a pre hook and the objects that follow it.
const AFTER_A_HOOK: u32 = 60;
const READS_AT_ONCE: usize = 8;

/// Since when each release that differs from its newest revision has been as it is.
#[derive(Default)]
pub(super) struct Arrivals(Mutex<BTreeMap<ReleaseId, (String, Instant)>>);

impl Arrivals {
    /// How much longer it must stay as `content` says, to have been so for `patience`.
    pub(super) fn time_left(&self, id: &ReleaseId, content: String, patience: Duration) -> Option<Duration> {
        let mut all = self.0.lock();
        let since = all.get(id).filter(|(known, _)| *known == content).map_or_else(Instant::now, |(_, since)| *since);
        all.insert(id.clone(), (content, since));
        patience.checked_sub(since.elapsed()).filter(|left| !left.is_zero())
    }

    pub(super) fn forget(&self, id: &ReleaseId) {
        self.0.lock().remove(id);
    }
}

/// What the hub holds of a release, which may be only half of a revision.
pub(super) struct Candidate<'a> {
    pub state: &'a State,
    pub id: &'a ReleaseId,
    pub rollout: &'a RolloutState,
    pub contents: &'a Contents,
    pub live: &'a Revision,
    pub places: &'a [Place<'a>],
}

pub(super) struct Arriving {
    pub why: String,
    /// When to look again, even if nothing changes.
    pub recheck: Option<Duration>,
}

impl Candidate<'_> {
    /// `None` if it is whole.
    pub(super) async fn why_arriving(
        &self,
        arrivals: &Arrivals,
        helm: &Operations,
        quiet: Duration,
    ) -> Result<Option<Arriving>, ApiError> {
        let Self { state, id, rollout, contents, live, places } = *self;
        let arriving = |recheck| Ok(Some(Arriving { why: ARRIVING.to_owned(), recheck }));
        let (newest, is_staged) = (rollout.newest(), contents.policy().is_some() || rollout.is_staged());
        let is_new = match is_staged {
            true => newest.is_none_or(|newest| !newest.has_content_of(live)),
            // A workload that a policy selects may be yet to come.
            false => rollout.hooks.clusters.is_empty() && live.hooks.values().any(|hook| hook.phase.is_some()),
        };
        if is_staged && newest.is_none() && live.snapshots.is_empty() {
            return arriving(None);
        }
        if quiet.is_zero() || (is_staged && newest.is_none() && crate::step::is_in_place(places)) {
            return Ok(None);
        }
        if is_staged && let Some(why) = self.why_unwritten(helm, is_new).await? {
            return Ok(Some(Arriving { why, recheck: Some(REFUSAL_DELAY) }));
        }
        if !is_new {
            arrivals.forget(id);
            return Ok(None);
        }
        let patience = quiet * periods(id, contents.record.is_some(), newest, live);
        let content = format!("{} {}", live.digest_of_content(), contents.objects.len());
        let known = || {
            let keys = live.snapshots.keys().chain(newest.iter().flat_map(|it| it.snapshots.keys()));
            keys.filter_map(|key| TemplateKey::decode(key)).collect()
        };
        match arrivals.time_left(id, content, patience) {
            Some(left) => arriving(Some(left)),
            None if read_again(state, known()).await? => arriving(Some(GATHERING)),
            None => Ok(None),
        }
    }

    /// Names an object that Helm's record has, and the hub does not have like that.
    async fn why_unwritten(&self, helm: &Operations, is_new: bool) -> Result<Option<String>, ApiError> {
        let Self { state, rollout, contents, live, .. } = *self;
        let Some(record) = contents.record.as_ref().filter(|record| {
            record.status != Status::Deployed
                && rollout.helm.as_ref().is_none_or(|last| last.uid != record.uid)
                && (is_new || record.is_pending())
        }) else {
            return Ok(None);
        };
        // One that has changed at all has been written, whatever a webhook has made of it. That holds unless the
        // change may be of an operation just before this one, which never became a revision.
        let last = rollout.helm.as_ref().map_or(0, |last| last.revision);
        let follows_another = record.is_pending() && record.revision > last.saturating_add(1);
        let is_untouched = |key: &&TemplateKey| {
            let encoded = key.encode();
            let before = rollout.newest().and_then(|newest| newest.snapshot_of(&encoded));
            follows_another || !exists(state, key) || (before.is_some() && before == live.snapshot_of(&encoded))
        };
        let advice = if record.is_pending() { "" } else { ". It has failed, so upgrade again, or roll back" };
        let operation = helm.of(state, record).await?;
        let unwritten = operation.unwritten(state, &record.release).find(is_untouched);
        Ok(unwritten.map(|key| format!("Helm has yet to write the {}{advice}", key.title())))
    }
}

/// For how many quiet periods a release must be unchanged. Helm's record has said by then that its writes are over.
fn periods(id: &ReleaseId, has_record: bool, newest: Option<&Revision>, live: &Revision) -> u32 {
    let awaits_objects = |newest: &Revision| {
        let is_new = |key: &String, serial| newest.hooks.get(key).is_none_or(|old| old.serial < serial);
        newest.has_objects_of(live)
            && live.hooks.iter().any(|(key, hook)| is_new(key, hook.serial) && hook.phase == Some(HookPhase::Pre))
            && !live.hooks.iter().any(|(key, hook)| is_new(key, hook.serial) && hook.phase > Some(HookPhase::Pre))
    };
    match id {
        ReleaseId::Workload(_) => 1,
        ReleaseId::Named(_) if has_record => 1,
        ReleaseId::Named(_) if newest.is_some_and(awaits_objects) => AFTER_A_HOOK,
        ReleaseId::Named(_) => BETWEEN_WRITES,
    }
}

/// Asks the hub itself for templates, as the watch of one kind may lag behind another's. Returns whether any was news.
pub(super) async fn read_again(state: &State, keys: BTreeSet<TemplateKey>) -> Result<bool, ApiError> {
    let read = |key: TemplateKey| async move {
        let Some(cache) = state.templates.of_kind(&key.kind).filter(|cache| cache.store.is_synced()) else {
            return Ok(false);
        };
        let cached = cache.store.get(&key.object).map(|stored| stored.intent);
        match cache.store.refresh(&key.object).await {
            Err(ApiError::InvalidName(_)) => Ok(false),
            live => Ok::<_, ApiError>(live?.map(|stored| stored.intent) != cached),
        }
    };
    let news: Vec<bool> = futures::stream::iter(keys).map(read).buffer_unordered(READS_AT_ONCE).try_collect().await?;
    Ok(news.contains(&true))
}
