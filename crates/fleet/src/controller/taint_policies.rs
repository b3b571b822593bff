//! Writes the status of each ClusterTaintPolicy. The taints themselves are set by the Clusters' controller.

use std::sync::Arc;

use eskadra_api::ObjectKey;
use eskadra_api::cluster::Cluster;
use eskadra_api::policy::Warning;
use eskadra_api::taint_policy::TaintPolicy;
use eskadra_runtime::{ApiError, Priority, Queue};
use eskadra_state::policy_status::{RECOUNT_DELAY, Review, unknown_clusters};
use eskadra_state::{State, queue_changes};

use crate::taints;

pub async fn run(state: &Arc<State>) {
    let queue = Queue::new("taint_policy");
    let _policies = queue_changes(&state.taint_policies, &queue, |_| true);
    let (policies, listener) = (state.taint_policies.clone(), queue.clone());
    let _clusters = state.clusters.subscribe(move |change| {
        if change.alters(|cluster| (cluster.generation, &cluster.metadata.labels)) {
            policies
                .list(None)
                .iter()
                .for_each(|policy| listener.add_after(policy.key.clone(), Priority::Status, RECOUNT_DELAY));
        }
    });
    queue.run(1, |key, _| reconcile(state.clone(), key)).await;
}

pub async fn reconcile(state: Arc<State>, key: ObjectKey) -> Result<(), ApiError> {
    let Some(policy) = state.taint_policies.current(&key) else { return Ok(()) };
    let clusters = state.clusters.list(None);
    let targets =
        Vec::from_iter(clusters.iter().map(|cluster| &cluster.value).filter(|cluster| policy.spec.targets(cluster)));
    let review = Review { matched: targets.len(), warnings: warnings(&state, &policy, &targets), ..Review::default() };
    review.write(&state.taint_policies, &policy, &state).await
}

fn warnings(state: &State, policy: &TaintPolicy, targets: &[&Cluster]) -> Vec<Warning> {
    let full = targets.iter().filter(|cluster| taints::is_full(cluster)).map(|cluster| cluster.name());
    let never_removes = !policy.spec.add_on_conditions.is_empty() && policy.spec.remove_on_conditions.is_empty();
    let warnings = [
        unknown_clusters(state, &policy.spec.target_clusters, &[]),
        Warning::about("TooManyTaints", "these cannot take another taint", full),
        never_removes
            .then(|| Warning::new("NeverRemoved", "without removeOnConditions, its taints outlast a recovery")),
    ];
    warnings.into_iter().flatten().collect()
}
