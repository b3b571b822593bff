//! FederatedResourceQuotas: the Works of their static assignments, and their status.

use std::sync::Arc;
use std::time::Duration;

use eskadra_api::policy::READY;
use eskadra_api::quantity::Resources;
use eskadra_api::quota::Quota;
use eskadra_api::reason::QuotaReason;
use eskadra_api::work::Work;
use eskadra_api::{Condition, Conditions, MetaExt, ObjectKey, TemplateKey, kinds};
use eskadra_runtime::{ApiError, Priority, Queue};
use eskadra_state::{Entry, SIDE_CONCURRENCY, State, StoredWork, Subscription};

use crate::quota::{self, Assigned};

/// A burst of workloads makes one write of the usage in this long.
const DELAY: Duration = Duration::from_secs(1);

fn owner_of(work: &Entry<StoredWork>) -> Option<ObjectKey> {
    quota::owner_of(&Some(work).filter(|stored| stored.template.is_none())?.work.parse().ok()?)
}

/// What a namespace's bindings request together. It is told whether the limits have changed.
type Requested = dyn Fn(&str, bool) -> Resources + Send + Sync;

pub struct QuotaController {
    state: Arc<State>,
    pub queue: Arc<Queue<ObjectKey>>,
    requested: Box<Requested>,
}

impl QuotaController {
    /// The scheduler enforces quotas, and so knows what is `requested`.
    pub fn new(state: &Arc<State>, requested: impl Fn(&str, bool) -> Resources + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { state: state.clone(), queue: Queue::new("quota"), requested: Box::new(requested) })
    }

    pub async fn run(self: &Arc<Self>) {
        let _subscriptions = self.subscribe();
        self.queue.clone().run(SIDE_CONCURRENCY, |key, _| self.clone().reconcile(key)).await;
    }

    /// Also queues each quota that there is, or that has left a Work behind.
    pub fn subscribe(self: &Arc<Self>) -> Vec<Subscription> {
        let (state, [on_quota, on_work, on_binding, on_cluster, on_label]) =
            (&self.state, [(); 5].map(|()| self.clone()));
        let mut subscriptions = vec![
            state.quotas.subscribe(move |change| {
                if change.alters(|quota| quota.generation) {
                    on_quota.queue.add(change.key.clone(), change.priority());
                }
            }),
            state.works.subscribe(move |change| {
                change
                    .versions()
                    .filter_map(owner_of)
                    .for_each(|key| on_work.queue.add_after(key, Priority::Resync, DELAY));
                // An override or a hook changes the usage, and no binding.
                let namespace = change.versions().find_map(|work| work.template.as_ref()?.object.namespace());
                if namespace.is_some() && change.alters(|work| (work.intent, work.has_ended)) {
                    on_work.queue_all(namespace);
                }
            }),
            state.bindings.namespaced.subscribe(move |change| on_binding.queue_all(change.key.namespace())),
            state.clusters.subscribe(move |change| {
                if change.alters(|cluster| cluster.status.is_ready()) {
                    on_cluster.queue_all(None);
                }
            }),
        ];
        if let Some(labelled) = &state.federated.labelled {
            subscriptions.push(labelled.subscribe(move |change| on_label.queue_all(Some(&change.key.name))));
        }
        state
            .works
            .list(None)
            .iter()
            .filter_map(|work| owner_of(work))
            .for_each(|key| self.queue.add(key, Priority::Resync));
        self.queue_all(None);
        subscriptions
    }

    /// The quotas of one namespace, or of all.
    fn queue_all(&self, namespace: Option<&str>) {
        for quota in self.state.quotas.list(namespace) {
            self.queue.add_after(quota.key.clone(), Priority::Resync, DELAY);
        }
    }

    pub async fn reconcile(self: Arc<Self>, key: ObjectKey) -> Result<(), ApiError> {
        let state = &*self.state;
        if state.quotas.why_unreadable(&key).is_some() {
            return Ok(());
        }
        let (namespace, entry) = (key.namespace().unwrap_or_default(), state.quotas.get(&key));
        let is_edited = entry.as_ref().is_none_or(|quota| quota.status.observed_generation != quota.generation);
        let placed = (self.requested)(namespace, is_edited);
        let obstacle = match () {
            () if !state.skips.allows_namespace(namespace) => {
                Some((QuotaReason::NamespaceSkipped, "this namespace is skipped, so no assignment is sent to a member"))
            }
            () if !state.federated.covers(&TemplateKey { kind: kinds::QUOTA.group_kind(), object: key.clone() }) => {
                Some((QuotaReason::NotFederated, eskadra_state::UNLABELLED))
            }
            () => None,
        };
        // A namespace that has lost its label keeps what it has in the members, as its templates do.
        let delivered =
            if obstacle.is_none() || entry.is_none() { deliver(state, &key, entry.as_deref()).await } else { Ok(()) };
        let Some(entry) = entry else { return delivered };

        let read = |name: &str| {
            let work = state.works.get(&quota::work_key(&key, name)).and_then(|stored| stored.work.parse().ok());
            (state.cluster(name), work)
        };
        let found = Vec::from_iter(
            entry
                .spec
                .static_assignments
                .iter()
                .map(|assignment| (&assignment.cluster_name, read(&assignment.cluster_name))),
        );
        let members = found.iter().map(|(name, (cluster, work))| Assigned {
            name,
            cluster: cluster.as_ref().map(|stored| &stored.value),
            work: work.as_ref(),
        });
        let now = state.clock.now();
        let mut status = quota::status(&entry, &placed, &Vec::from_iter(members), &now);
        if let Some((reason, message)) = obstacle {
            status.conditions.clone_from(&entry.status.conditions);
            status.conditions.set(Condition::new(READY, false, reason, message).at(entry.generation), &now);
        }
        if status != entry.status {
            state.quotas.write_status(&entry, &status).await?;
        }
        delivered
    }
}

/// Each member is served on its own. Returns the first failure.
async fn deliver(state: &State, key: &ObjectKey, quota: Option<&Entry<Quota>>) -> Result<(), ApiError> {
    let mut result = Ok(());
    for cluster in state.clusters.list(None).iter().filter(|member| !member.deleting) {
        result = result.and(deliver_to(state, key, quota, cluster.name()).await);
    }
    result
}

async fn deliver_to(
    state: &State,
    key: &ObjectKey,
    quota: Option<&Entry<Quota>>,
    cluster: &str,
) -> Result<(), ApiError> {
    let assignment = quota
        .and_then(|found| found.spec.static_assignments.iter().find(|assignment| assignment.cluster_name == cluster));
    let is_forbidden = || {
        state
            .forbidden_clusters(&TemplateKey { kind: kinds::QUOTA.group_kind(), object: key.clone() })
            .contains_key(cluster)
    };
    match (assignment, state.works.get(&quota::work_key(key, cluster))) {
        (_, Some(stored)) if stored.deleting => Ok(()),
        (Some(_), None) if is_forbidden() => Ok(()),
        (Some(assignment), stored) => {
            let existing: Option<Work> = stored.map(|entry| entry.work.parse()).transpose()?;
            let work = quota::work(key, assignment, existing.as_ref());
            match existing {
                None => state.works.create(&work.metadata.key(), &work).await.map(drop),
                Some(existing) if existing != work => state.works.replace(&work.metadata.key(), &work).await.map(drop),
                Some(_) => Ok(()),
            }
        }
        (None, Some(stored)) => {
            // Nothing is removed on a cache's word.
            if state.quotas.refresh(key).await?.map(|live| live.generation) != quota.map(|cached| cached.generation) {
                return Err(ApiError::Outdated);
            }
            state.works.delete(&stored).await
        }
        (None, None) => Ok(()),
    }
}
