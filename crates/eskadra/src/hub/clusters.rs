//! Looks after each Cluster: its execution namespace, the taints that follow its health, and a silent pull agent.

use std::sync::Arc;
use std::time::Duration;

use eskadra_api::cluster::{Cluster, LEASE_DURATION, READY, SyncMode, Taint, TaintEffect};
use eskadra_api::keys::{self, finalizer, taint};
use eskadra_api::{Condition, ConditionStatus, Conditions, MetaExt, ObjectKey, Time, kinds, names};
use eskadra_runtime::{ApiError, Entry, Priority, Queue, Scope, Store};
use serde_json::json;

use super::{Hub, SIDE_CONCURRENCY, queue_changes, system_namespace};

const PERIOD: Duration = Duration::from_secs(5);

struct Keeper {
    hub: Arc<Hub>,
    queue: Arc<Queue<ObjectKey>>,
    heartbeats: Arc<Store<()>>,
    namespaces: Arc<Store<()>>,
}

pub(super) async fn run(hub: &Arc<Hub>) {
    let (heartbeats, namespaces) = (Store::new(&hub.server, &kinds::LEASE), Store::new(&hub.server, &kinds::NAMESPACE));
    let _watches = [
        heartbeats.follow(Scope { namespace: Some(keys::CLUSTER_NAMESPACE.to_owned()), ..Scope::default() }),
        namespaces.follow(Scope { labels: Some(format!("{}=true", keys::label::SYSTEM)), ..Scope::default() }),
    ];
    tokio::join!(heartbeats.synced(), namespaces.synced());
    let keeper = Arc::new(Keeper { hub: hub.clone(), queue: Queue::new("cluster"), heartbeats, namespaces });
    let _subscription = queue_changes(&hub.clusters, &keeper.queue, |_| true);
    keeper.queue.clone().run(SIDE_CONCURRENCY, |key, _| keeper.clone().turn(key)).await;
}

impl Keeper {
    async fn turn(self: Arc<Self>, key: ObjectKey) -> Result<(), ApiError> {
        let clusters = &self.hub.clusters;
        let Some(cluster) = clusters.get(&key) else { return Ok(()) };
        self.queue.add_after(key.clone(), Priority::Resync, PERIOD);
        let namespace = ObjectKey::cluster_scoped(&names::execution_namespace(&key.name));
        if cluster.deleting {
            return self.release(&cluster, &namespace).await;
        }
        if self.namespaces.get(&namespace).is_none() {
            let created = self.namespaces.api().apply(&namespace, &system_namespace(&namespace.name), true).await?;
            self.namespaces.record(&created)?;
            self.hub.queue.retry_failed();
        }

        let (mut metadata, taints) = (cluster.metadata.clone(), taints(&cluster, &eskadra_api::now()));
        metadata.add_finalizer(finalizer::CLUSTER);
        if metadata != cluster.metadata || taints != cluster.spec.taints {
            clusters
                .patch(&cluster, json!({"metadata": {"finalizers": metadata.finalizers}, "spec": {"taints": taints}}))
                .await?;
        } else if let Some(silence) = self.silence(&cluster).await? {
            let mut status = cluster.status.clone();
            status.conditions.set(silence, &eskadra_api::now());
            clusters.write_status(&cluster, &status).await?;
            tracing::warn!(cluster = %key, "the agent has gone silent");
        }
        Ok(())
    }

    /// The condition of a pull member whose agent has stopped renewing its Lease. Silence is timed on our own clock,
    /// from when we last saw the Lease change, so neither clock skew nor a restart can fake it.
    async fn silence(&self, cluster: &Entry<Cluster>) -> Result<Option<Condition>, ApiError> {
        let is_known = cluster.status.ready().is_none_or(|ready| ready.status != ConditionStatus::Unknown);
        let lease = ObjectKey::namespaced(keys::CLUSTER_NAMESPACE, cluster.name());
        let last = self.heartbeats.get(&lease);
        let heard_at = last.as_ref().map_or(cluster.seen_at, |lease| lease.seen_at);
        if cluster.spec.sync_mode != SyncMode::Pull || !is_known || heard_at.elapsed() < LEASE_DURATION {
            return Ok(None);
        }
        let live = self.heartbeats.refresh(&lease).await?;
        let (reason, message) = match (last, live) {
            (_, None) => ("ClusterStatusNeverUpdated", "no agent has called the hub"),
            (Some(last), Some(live)) if last.version == live.version => {
                ("ClusterStatusUnknown", "the agent has stopped calling the hub")
            }
            _ => return Ok(None),
        };
        Ok(Some(Condition::new(READY, ConditionStatus::Unknown, reason, message)))
    }

    /// Deletes what the hub holds for a cluster. Its Works go without the removal mark, so its workloads run on.
    async fn release(&self, cluster: &Entry<Cluster>, namespace: &ObjectKey) -> Result<(), ApiError> {
        let api = self.namespaces.api();
        match api.get(namespace).await? {
            Some(found) if found.identity.is_deleting() => Ok(()),
            Some(found) => api.delete(namespace, found.identity.uid(), None).await.map(drop),
            None => {
                if let Some(lease) =
                    self.heartbeats.get(&ObjectKey::namespaced(keys::CLUSTER_NAMESPACE, cluster.name()))
                {
                    self.heartbeats.delete(&lease).await?;
                }
                let held = cluster.metadata.finalizers.as_deref().unwrap_or_default();
                self.hub.clusters.lift_finalizer(cluster, held, finalizer::CLUSTER).await
            }
        }
    }
}

/// The cluster's taints, with the one that its health calls for. Neither evicts; both keep new work away.
fn taints(cluster: &Cluster, now: &Time) -> Vec<Taint> {
    let wanted = match cluster.status.ready().map(|ready| ready.status) {
        Some(ConditionStatus::True) => None,
        Some(ConditionStatus::Unknown) => Some(taint::UNREACHABLE),
        Some(ConditionStatus::False) | None => Some(taint::NOT_READY),
    };
    let is_automatic = |found: &Taint, key: &str| found.key == key && found.effect == TaintEffect::NoSchedule;
    let mut taints = cluster.spec.taints.clone();
    taints.retain(|found| {
        ![taint::NOT_READY, taint::UNREACHABLE].into_iter().any(|key| is_automatic(found, key) && wanted != Some(key))
    });
    if let Some(key) = wanted.filter(|key| !taints.iter().any(|found| is_automatic(found, key))) {
        taints.push(Taint {
            key: key.to_owned(),
            effect: TaintEffect::NoSchedule,
            value: None,
            time_added: Some(now.clone()),
        });
    }
    taints
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_taint_follows_health_and_the_users_own_stay() {
        let mut cluster = Cluster::default();
        cluster.spec.taints.push(Taint {
            key: taint::NOT_READY.into(),
            effect: TaintEffect::NoExecute,
            ..Taint::default()
        });
        let mut added_when = |status: ConditionStatus| {
            cluster.status.conditions = vec![Condition::new(READY, status, "", "")];
            cluster.spec.taints = taints(&cluster, &eskadra_api::now());
            assert_eq!(cluster.spec.taints[0].effect, TaintEffect::NoExecute);
            cluster.spec.taints[1..].iter().map(|taint| taint.key.clone()).collect::<Vec<_>>()
        };
        assert_eq!(added_when(ConditionStatus::False), [taint::NOT_READY]);
        assert_eq!(added_when(ConditionStatus::False), [taint::NOT_READY]);
        assert_eq!(added_when(ConditionStatus::Unknown), [taint::UNREACHABLE]);
        assert!(added_when(ConditionStatus::True).is_empty());
    }
}
