//! Tells when a revision is whole. An upgrade is many writes, and no tool marks the last.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use eskadra_api::TemplateKey;
use eskadra_api::rollout::{HookPhase, ReleaseId, Revision};
use eskadra_runtime::ApiError;
use eskadra_state::State;
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use tokio::time::Instant;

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

/// For how many quiet periods a release must be unchanged. Helm's record has said by then that its writes are over.
pub(super) fn periods(id: &ReleaseId, has_record: bool, newest: Option<&Revision>, live: &Revision) -> u32 {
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
