//! Lets a deleted Cluster go: purges its member if that was asked for, ends access both ways, and tidies the hub.

use std::time::Duration;

use eskadra_agent::credentials::Credentials;
use eskadra_api::cluster::{Cluster, SyncMode};
use eskadra_api::keys::{self, finalizer};
use eskadra_api::membership::Leaving;
use eskadra_api::work::Removal;
use eskadra_api::{ObjectKey, kinds, names};
use eskadra_fleet::purge::Fate;
use eskadra_runtime::{ApiError, Entry};

use super::Keeper;
use crate::hub::removal;

/// Short, as other clusters' turns may be waiting.
const MEMBER_DEADLINE: Duration = Duration::from_secs(5);

impl Keeper {
    /// Takes the next step. Works that go with their namespace have no removal mark, so their workloads run on.
    pub(super) async fn release(&self, cluster: &Entry<Cluster>, how: Leaving) -> Result<(), ApiError> {
        let (server, name) = (&self.hub.server, cluster.name());
        let namespace = ObjectKey::cluster_scoped(&names::execution_namespace(name));
        if how == Leaving::Purge && !self.purge(cluster, &namespace.name).await? {
            return Ok(());
        }
        // Not left to the garbage collector: they must be gone before the name is free. Tokens die with their account.
        for account in [names::join_account(name), names::agent_account(name)] {
            server.api(&kinds::SERVICE_ACCOUNT).delete_named(&account).await?;
        }
        match self.namespaces.api().get(&namespace).await? {
            Some(found) if found.identity.deletion_timestamp.is_some() => return Ok(()),
            Some(_) => return self.namespaces.api().delete_named(&namespace).await,
            None => {}
        }
        if how != Leaving::Force && cluster.spec.sync_mode == SyncMode::Push {
            self.give_up_identity(cluster).await?;
        }
        self.heartbeats.api().delete_named(&ObjectKey::namespaced(keys::CLUSTER_NAMESPACE, name)).await?;
        let held = cluster.metadata.finalizers.as_deref().unwrap_or_default();
        self.hub.clusters.lift_finalizer(cluster, held, finalizer::CLUSTER).await
    }

    /// Has the agent remove the next Works' copies. Returns whether none is left.
    async fn purge(&self, cluster: &Entry<Cluster>, namespace: &str) -> Result<bool, ApiError> {
        // During a recovery no Work is known, which is not to say that there is none.
        if !self.hub.works.is_synced() {
            return Ok(false);
        }
        let mut works = Vec::new();
        for entry in self.hub.works.list(Some(namespace)) {
            works.push((Fate::of(&entry.work.parse()?), entry));
        }
        let is_done = works.is_empty();
        let is_containers_turn = works.iter().all(|(fate, _)| *fate == Fate::DeletedIfEmpty);
        works.retain(|(fate, work)| !work.deleting && (*fate != Fate::DeletedIfEmpty || is_containers_turn));
        if !works.is_empty() {
            let live = self.hub.clusters.refresh(&cluster.key).await?;
            if live.is_none_or(|live| live.uid != cluster.uid || live.leaving() != Some(Leaving::Purge)) {
                return Err(ApiError::Outdated);
            }
        }
        for (fate, work) in works {
            // Without the mark the copy stays ours, so that it is taken up again if the member comes back.
            if fate == Fate::HoldsData && work.template.is_some() {
                self.hub.works.delete(&work).await?;
            } else {
                removal::remove_work(&self.hub, &work, Removal::Plain, fate.stays()).await?;
            }
        }
        Ok(is_done)
    }

    /// Deletes what `join` made in the member. Credentials that do not work have nothing left to give up.
    async fn give_up_identity(&self, cluster: &Cluster) -> Result<(), ApiError> {
        let credentials = Credentials::read(&self.hub.server, &cluster.spec).await?;
        let Ok(member) = credentials.and_then(|credentials| credentials.connect()) else { return Ok(()) };
        let role = ObjectKey::cluster_scoped(&eskadra_fleet::push::account(cluster.name(), &self.hub.id).name);
        match member.with_deadline(MEMBER_DEADLINE).api(&kinds::ROLE.global).delete_named(&role).await {
            Err(error) if matches!(error.code(), Some(401 | 403)) => Ok(()),
            deleted => deleted,
        }
    }
}
