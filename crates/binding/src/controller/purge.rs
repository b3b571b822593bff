//! Removes the copies of a member that leaves the fleet with `--purge`.

use eskadra_api::cluster::Cluster;
use eskadra_api::membership::Leaving;
use eskadra_api::names;
use eskadra_runtime::ApiError;
use eskadra_state::{Entry, State};
use tokio::time::Instant;

use super::removal::judge;
use crate::purge::Fate;
use crate::removal::Cause;

/// Has the agent remove the next Works' copies. Returns whether none is left.
pub async fn purge(state: &State, cluster: &Entry<Cluster>) -> Result<bool, ApiError> {
    // During a recovery no Work is known, which is not to say that there is none.
    if !state.works.is_synced() {
        return Ok(false);
    }
    let mut works = Vec::new();
    for entry in state.works.list(Some(&names::execution_namespace(cluster.name()))) {
        works.push((Fate::of(&entry.work.parse()?), entry));
    }
    let is_done = works.is_empty();
    let are_containers_next = works.iter().all(|(fate, _)| *fate == Fate::DeletedIfEmpty);
    works.retain(|(fate, work)| !work.deleting && (*fate != Fate::DeletedIfEmpty || are_containers_next));
    if !works.is_empty() {
        let live = state.clusters.refresh(&cluster.key).await?;
        if live.is_none_or(|live| live.uid != cluster.uid || live.leaving() != Some(Leaving::Purge)) {
            return Err(ApiError::Outdated);
        }
    }
    for (fate, work) in works {
        judge(state, &work, None, Cause::MemberPurged(fate), Instant::now()).await?.carry_out(state, &work).await?;
    }
    Ok(is_done)
}
