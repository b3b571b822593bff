//! Keeps the Works' finalizer. Agents cannot: they may write a Work's status and nothing else.

use std::sync::Arc;

use eskadra_api::keys::finalizer;
use eskadra_api::work::REMOVED;
use eskadra_api::{Condition, MetaExt, ObjectKey, annotation, names};
use eskadra_runtime::{ApiError, Priority, Queue};
use eskadra_state::{SIDE_CONCURRENCY, State, queue_changes};
use serde_json::json;

use super::replacement::{is_to_be_replaced, let_go};

pub async fn run(state: &Arc<State>) {
    let queue = Queue::new("work");
    let _works = queue_changes(&state.works, &queue, |work| work.deleting == work.has_finalizer);
    let (works, listener) = (state.works.clone(), queue.clone());
    let _clusters = state.clusters.subscribe(move |change| {
        if change.new.is_none_or(|cluster| cluster.deleting) {
            let its_works = works.list(Some(&names::execution_namespace(&change.key.name)));
            its_works.iter().for_each(|work| listener.add(work.key.clone(), Priority::Resync));
        }
    });
    queue.run(SIDE_CONCURRENCY, |key, _| reconcile(state.clone(), key)).await;
}

async fn reconcile(state: Arc<State>, key: ObjectKey) -> Result<(), ApiError> {
    let Some(entry) = state.works.current(&key) else { return Ok(()) };
    let mut work = entry.work.parse()?;
    if !entry.deleting {
        // A hand-written Work comes without it.
        if !entry.has_finalizer && work.cluster().is_some() {
            work.metadata.add_finalizer(finalizer::WORK);
            state.works.patch(&entry, json!({"metadata": {"finalizers": work.metadata.finalizers}})).await?;
        }
        return Ok(());
    }
    let cluster = work.cluster().and_then(|name| state.cluster(name));
    let is_unknown =
        work.cluster().is_some_and(|name| state.clusters.why_unreadable(&ObjectKey::cluster_scoped(name)).is_some());
    let may_be_meant = work.removal_is_meant() || work.metadata.has(annotation::REMOVE);
    let awaits_agent = may_be_meant
        && (is_unknown || cluster.is_some_and(|cluster| cluster.is_served()))
        && !work.current(REMOVED).is_some_and(Condition::is_true);
    if awaits_agent || is_to_be_replaced(&state, &entry, &work) {
        return Ok(());
    }
    let_go(&state, &entry).await
}
