//! Asks the hub to take this cluster for the member of some name.
//!
//! The agent cannot see other Clusters or write its own spec. So it puts its cluster's ID in the status, and the hub
//! answers by copying it to the spec, or with a condition.

use std::time::Duration;

use eskadra_api::cluster::{Cluster, READY, SyncMode};
use eskadra_api::reason::ClusterReason;
use eskadra_api::{ObjectKey, kinds};
use eskadra_runtime::{ApiError, Server};

use super::Agent;

/// How often, and at what interval, the answer is looked for before its absence is reported.
const LOOKS: u32 = 20;
const LOOK_PERIOD: Duration = Duration::from_millis(250);

#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("cannot use the hub: {0}")]
    Hub(#[from] ApiError),
    #[error("cannot read this cluster's ID: {0}")]
    Member(ApiError),
    #[error("the hub has no Cluster named {0}")]
    NoCluster(String),
    #[error("Cluster {0} has syncMode: Push, so the hub serves it itself")]
    Push(String),
    #[error("the hub refuses this cluster: {0}")]
    Conflict(String),
    #[error("the hub has not accepted this cluster yet; are its controllers running?")]
    Unanswered,
}

/// Whether the hub has accepted the cluster with this ID. `false` means that it has not answered.
pub(super) fn is_settled(cluster: &Cluster, id: &str) -> Result<bool, Refusal> {
    if cluster.spec.sync_mode != SyncMode::Pull {
        return Err(Refusal::Push(cluster.name().to_owned()));
    }
    cluster.admits(id, []).map_err(|conflict| Refusal::Conflict(conflict.to_string()))?;
    let is_about_us = cluster.status.id.as_deref() == Some(id);
    match cluster.status.ready().filter(|ready| is_about_us && ready.reason == ClusterReason::ClusterIdentityConflict) {
        Some(refusal) => Err(Refusal::Conflict(refusal.message.clone())),
        None => Ok(cluster.id().is_some()),
    }
}

/// Returns this cluster's ID once the hub has accepted it.
pub(super) async fn settle(hub: &Server, agent: &Agent<'_>) -> Result<String, Refusal> {
    let id = agent.member.cluster_id().await.map_err(Refusal::Member)?;
    let (clusters, key) = (hub.api(&kinds::CLUSTER), ObjectKey::cluster_scoped(agent.cluster));
    for _ in 0..LOOKS {
        let cluster: Cluster = clusters.get_as(&key).await?.ok_or_else(|| Refusal::NoCluster(key.name.clone()))?;
        if is_settled(&cluster, &id)? {
            return Ok(id);
        }
        if cluster.status.id.as_ref() != Some(&id) {
            let mut status = cluster.status;
            status.id = Some(id.clone());
            // It may be the refusal of another cluster.
            status.conditions.retain(|condition| condition.type_ != READY);
            let version = cluster.metadata.resource_version.unwrap_or_default();
            match clusters.replace_status(&key, &version, &status).await {
                Err(error) if !error.is_conflict() => return Err(error.into()),
                _ => {}
            }
        }
        tokio::time::sleep(LOOK_PERIOD).await;
    }
    Err(Refusal::Unanswered)
}
