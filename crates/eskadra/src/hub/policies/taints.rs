//! Writes the status of each ClusterTaintPolicy. The taints themselves are set in each Cluster's turn.

use std::sync::Arc;

use eskadra_api::ObjectKey;
use eskadra_runtime::{ApiError, Priority, Queue};

use super::{RECOUNT_DELAY, status, warnings, write};
use crate::hub::{Hub, queue_changes};

pub(super) async fn run(hub: &Arc<Hub>) {
    let queue = Queue::new("taint_policy");
    let _policies = queue_changes(&hub.taint_policies, &queue, |_| true);
    let (policies, listener) = (hub.taint_policies.clone(), queue.clone());
    let _clusters = hub.clusters.subscribe(move |change| {
        if change.alters(|cluster| (cluster.generation, &cluster.metadata.labels)) {
            policies
                .list(None)
                .iter()
                .for_each(|own| listener.add_after(own.key.clone(), Priority::Status, RECOUNT_DELAY));
        }
    });
    queue.run(1, |key, _| turn(hub.clone(), key)).await;
}

pub(in crate::hub) async fn turn(hub: Arc<Hub>, key: ObjectKey) -> Result<(), ApiError> {
    let Some(policy) = hub.taint_policies.current(&key) else { return Ok(()) };
    let clusters = hub.clusters.list(None);
    let targets = Vec::from_iter(clusters.iter().map(|own| &own.value).filter(|own| policy.spec.targets(own)));
    let status = status(&policy, &policy.status, &[], targets.len(), warnings::of_taints(&hub, &policy, &targets));
    write(&hub.taint_policies, &policy, &policy.status, &status).await
}
