//! FederatedResourceQuotas: the Works of their static assignments, and their status.

use std::sync::Arc;
use std::time::Duration;

use eskadra_api::policy::READY;
use eskadra_api::quota::Quota;
use eskadra_api::work::Work;
use eskadra_api::{Condition, Conditions, MetaExt, ObjectKey, TemplateKey, kinds};
use eskadra_autoscale::quota::{self, Assigned};
use eskadra_runtime::records::StoredWork;
use eskadra_runtime::{ApiError, Entry, Priority, Subscription};

use super::{Hub, SIDE_CONCURRENCY, allowance};

/// A burst of workloads makes one write of the usage in this long.
const DELAY: Duration = Duration::from_secs(1);

fn owner_of(work: &Entry<StoredWork>) -> Option<ObjectKey> {
    quota::owner_of(&Some(work).filter(|own| own.template.is_none())?.work.parse().ok()?)
}

/// Gives a turn to the quotas of a namespace, or to all.
pub(super) fn review(hub: &Hub, namespace: Option<&str>) {
    hub.quotas
        .list(namespace)
        .iter()
        .for_each(|own| hub.quota_queue.add_after(own.key.clone(), Priority::Resync, DELAY));
}

/// Also gives a turn to each quota that there is, or that has left a Work behind.
pub(super) fn subscribe(hub: &Arc<Hub>) -> [Subscription; 4] {
    let [on_quota, on_work, on_binding, on_cluster] = [(); 4].map(|()| hub.clone());
    let subscriptions = [
        hub.quotas.subscribe(move |change| {
            if change.alters(|quota| quota.generation) {
                on_quota.quota_queue.add(change.key.clone(), Priority::of(change));
            }
        }),
        hub.works.subscribe(move |change| {
            change
                .versions()
                .filter_map(owner_of)
                .for_each(|key| on_work.quota_queue.add_after(key, Priority::Resync, DELAY));
        }),
        hub.bindings.namespaced.subscribe(move |change| review(&on_binding, change.key.namespace())),
        hub.clusters.subscribe(move |change| {
            if change.alters(|cluster| cluster.status.is_ready()) {
                review(&on_cluster, None);
            }
        }),
    ];
    hub.works
        .list(None)
        .iter()
        .filter_map(|work| owner_of(work))
        .for_each(|key| hub.quota_queue.add(key, Priority::Resync));
    review(hub, None);
    subscriptions
}

pub(super) async fn run(hub: &Arc<Hub>) {
    let _subscriptions = subscribe(hub);
    hub.quota_queue.clone().run(SIDE_CONCURRENCY, |key, _| turn(hub.clone(), key)).await;
}

pub(super) async fn turn(hub: Arc<Hub>, key: ObjectKey) -> Result<(), ApiError> {
    if hub.quotas.why_unreadable(&key).is_some() {
        return Ok(());
    }
    let (namespace, entry) = (key.namespace().unwrap_or_default(), hub.quotas.get(&key));
    let placed = {
        let ledger = &mut *hub.ledger.lock();
        if hub.quotas.list(Some(namespace)).is_empty() {
            ledger.close_account(namespace);
            Default::default()
        } else {
            let account = allowance::account(&hub, ledger, namespace);
            if entry.as_ref().is_none_or(|own| own.status.observed_generation != own.generation) {
                account.reconsider();
            }
            account.total().clone()
        }
    };
    let obstacle = match () {
        () if !hub.skips.allows_namespace(namespace) => {
            Some(("NamespaceSkipped", "this namespace is skipped, so no assignment is sent to a member"))
        }
        () if !hub.federated.covers(&TemplateKey { kind: kinds::QUOTA.group_kind(), object: key.clone() }) => {
            Some(("NotFederated", super::federated::UNLABELLED))
        }
        () => None,
    };
    // A namespace that has lost its label keeps what it has in the members, as its templates do.
    let delivered =
        if obstacle.is_none() || entry.is_none() { deliver(&hub, &key, entry.as_deref()).await } else { Ok(()) };
    let Some(entry) = entry else { return delivered };

    let read = |name: &str| {
        let work = hub.works.get(&quota::work_key(&key, name)).and_then(|own| own.work.parse().ok());
        (hub.cluster(name), work)
    };
    let found =
        Vec::from_iter(entry.spec.static_assignments.iter().map(|own| (&own.cluster_name, read(&own.cluster_name))));
    let members = found.iter().map(|(name, (cluster, work))| Assigned {
        name,
        cluster: cluster.as_ref().map(|own| &own.value),
        work: work.as_ref(),
    });
    let now = eskadra_api::now();
    let mut status = quota::status(&entry, &placed, &Vec::from_iter(members), &now);
    if let Some((reason, message)) = obstacle {
        status.conditions.clone_from(&entry.status.conditions);
        status.conditions.set(Condition::new(READY, false, reason, message).at(entry.generation), &now);
    }
    if status != entry.status {
        hub.quotas.write_status(&entry, &status).await?;
    }
    delivered
}

/// Each member is served on its own. Returns the first failure.
async fn deliver(hub: &Hub, key: &ObjectKey, quota: Option<&Entry<Quota>>) -> Result<(), ApiError> {
    let mut result = Ok(());
    for cluster in hub.clusters.list(None).iter().filter(|own| !own.deleting) {
        result = result.and(deliver_to(hub, (key, quota), cluster.name()).await);
    }
    result
}

async fn deliver_to(
    hub: &Hub,
    (key, quota): (&ObjectKey, Option<&Entry<Quota>>),
    cluster: &str,
) -> Result<(), ApiError> {
    let assignment = quota.and_then(|own| own.spec.static_assignments.iter().find(|own| own.cluster_name == cluster));
    match (assignment, hub.works.get(&quota::work_key(key, cluster))) {
        (_, Some(stored)) if stored.deleting => Ok(()),
        (Some(assignment), stored) => {
            let existing: Option<Work> = stored.map(|own| own.work.parse()).transpose()?;
            let work = quota::work(key, assignment, existing.as_ref());
            match existing {
                None => hub.works.create(&work.metadata.key(), &work).await.map(drop),
                Some(existing) if existing != work => hub.works.replace(&work.metadata.key(), &work).await.map(drop),
                Some(_) => Ok(()),
            }
        }
        (None, Some(stored)) => {
            // Nothing is removed on a cache's word.
            if hub.quotas.refresh(key).await?.map(|live| live.generation) != quota.map(|own| own.generation) {
                return Err(ApiError::Outdated);
            }
            hub.works.delete(&stored).await
        }
        (None, None) => Ok(()),
    }
}
