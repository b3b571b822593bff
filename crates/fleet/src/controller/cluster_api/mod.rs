//! Has the labelled clusters of Cluster API join as push members, and leave when they are deleted.
//!
//! A cluster's kubeconfig serves once, to make the hub an identity of its own there, just as for `eskadra join`.

mod kubeconfig;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use eskadra_api::cluster::{Cluster, ClusterSpec};
use eskadra_api::digest::digest;
use eskadra_api::keys::{finalizer, label};
use eskadra_api::membership::Leaving;
use eskadra_api::names::{MAX_CLUSTER_NAME, is_cluster_name};
use eskadra_api::{ApiKind, MetaExt, ObjectKey, ObjectMeta, StringMap, annotation, kinds};
use eskadra_runtime::events::Events;
use eskadra_runtime::secrets::Secret;
use eskadra_runtime::thread::{self, Abandonment};
use eskadra_runtime::{Priority, Queue, RawObject, Scope, Server, describe};
use eskadra_state::{Cached, Entry, SIDE_CONCURRENCY, State, Store};
use serde::Deserialize;
use serde_json::Value;

use crate::join::join;

static MANAGED: ApiKind = ApiKind::namespaced("cluster.x-k8s.io", "v1beta2", "Cluster", "clusters");

const DELETED_FOR_MOVE: &str = "clusterctl.cluster.x-k8s.io/delete-for-move";

/// The management cluster. With no namespaces, it is never called.
#[derive(Clone)]
pub struct Source {
    pub server: Server,
    pub namespaces: Vec<String>,
}

struct Managed {
    labels: StringMap,
    is_available: bool,
    /// As it is all through a `clusterctl move`, which deletes it here and makes it in another management cluster.
    is_paused: bool,
}

impl Cached for Managed {
    type Index = ();

    fn read(_: &ApiKind, object: &RawObject) -> Result<Self, serde_json::Error> {
        let object: Value = object.parse_unmanaged()?;
        let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
        Ok(Self {
            is_paused: object["spec"]["paused"] == true
                || !object["metadata"]["annotations"][DELETED_FOR_MOVE].is_null(),
            labels: ObjectMeta::deserialize(&object["metadata"])?.labels.unwrap_or_default(),
            is_available: conditions
                .any(|condition| condition["type"] == "ControlPlaneAvailable" && condition["status"] == "True"),
        })
    }
}

/// `NAMESPACE-NAME`, or the start of that and a digest if it is no member's name.
fn member_name(key: &ObjectKey) -> String {
    let plain = key.to_string().replace('/', "-");
    if is_cluster_name(&plain) {
        return plain;
    }
    format!("{:.length$}-{:.8}", plain.replace('.', "-"), digest(&[&key.to_string()]), length = MAX_CLUSTER_NAME - 9)
}

fn origin_of(managed: &Entry<Managed>) -> (ObjectKey, String) {
    (managed.key.clone(), managed.uid.clone())
}

/// The Cluster API cluster that a member has joined for, and its UID.
fn origin(member: &Cluster) -> Option<(ObjectKey, String)> {
    member.metadata.get(annotation::CLUSTER_API)
}

struct Enroller {
    state: Arc<State>,
    management: Server,
    /// By namespace.
    stores: HashMap<String, Arc<Store<Managed>>>,
    events: Events,
}

pub async fn run(state: &Arc<State>, Source { server, namespaces }: Source) {
    if namespaces.is_empty() {
        return;
    }
    let (queue, mut stores, mut watches) = (Queue::new("cluster_api"), HashMap::new(), Vec::new());
    for namespace in namespaces {
        let (store, listener) = (Store::<Managed>::new(&server, &MANAGED), queue.clone());
        let subscription = store.subscribe(move |change| {
            if change.alters(|managed| (managed.is_available, managed.is_paused)) {
                listener.add(change.key.clone(), change.priority());
            }
        });
        let scope =
            Scope { namespace: Some(namespace.clone()), labels: Some(format!("{}=true", label::JOIN)), fields: None };
        watches.push((subscription, store.follow(scope)));
        stores.insert(namespace, store);
    }
    let listener = queue.clone();
    let _members = state.clusters.subscribe(move |change| {
        if change.alters(|member| {
            let is_paused = member.metadata.has(annotation::CLUSTER_API_PAUSED);
            (member.status.is_ready(), is_paused, origin(member).map(|(_, uid)| uid))
        }) {
            change
                .versions()
                .filter_map(|member| origin(member))
                .for_each(|(key, _)| listener.add(key, Priority::Resync));
        }
    });
    state
        .clusters
        .list(None)
        .iter()
        .filter_map(|member| origin(member))
        .for_each(|(key, _)| queue.add(key, Priority::Resync));
    let enroller =
        Arc::new(Enroller { state: state.clone(), events: Events::start(&server), management: server, stores });
    queue.run(SIDE_CONCURRENCY, |key, _| enroller.clone().reconcile(key)).await;
}

impl Enroller {
    async fn reconcile(self: Arc<Self>, key: ObjectKey) -> anyhow::Result<()> {
        // A namespace that is no longer named leaves its members as they are.
        let Some(store) = key.namespace().and_then(|namespace| self.stores.get(namespace)) else { return Ok(()) };
        ensure!(store.is_synced() && !store.is_failing(), "the management cluster's Clusters have not been read");
        let (name, managed) = (member_name(&key), store.get(&key).filter(|found| !found.deleting));
        let member = self.state.cluster(&name);
        if let Some((member, (_, uid))) =
            member.as_ref().and_then(|joined| Some((joined, origin(joined).filter(|(from, _)| *from == key)?)))
        {
            // A new UID alone, as after a restore of the management cluster, changes nothing for a member that answers.
            let stays = |entry: &Entry<Managed>| entry.uid == uid || member.status.is_ready();
            // It is noted on the member, since nothing tells afterwards how the object was when it went.
            let was_paused = member.metadata.has(annotation::CLUSTER_API_PAUSED);
            let is_paused = store.get(&key).map_or(was_paused, |found| found.is_paused);
            if is_paused != was_paused && !member.deleting {
                self.state
                    .clusters
                    .patch(member, annotation::CLUSTER_API_PAUSED.patch(is_paused.then_some(&())))
                    .await?;
                return Ok(());
            }
            match managed.filter(|entry| stays(entry)) {
                _ if member.deleting || is_paused => return Ok(()),
                Some(entry) if entry.uid == uid => return Ok(()),
                // Or its next outage would be taken for its end.
                Some(entry) => {
                    let adopted = annotation::CLUSTER_API.patch(Some(&origin_of(&entry)));
                    return Ok(self.state.clusters.patch(member, adopted).await.map(drop)?);
                }
                None => {}
            }
            let live = store
                .client()
                .get(&key)
                .await?
                .map(|object| store.read(&object))
                .transpose()?
                .filter(|entry| !entry.deleting && stays(entry));
            ensure!(
                live.as_ref().is_none_or(|entry| entry.labels.get(label::JOIN).is_none_or(|value| value != "true")),
                "the cache is behind"
            );
            // A cluster that lives on is rid of the hub's identity. One that is going is not waited for.
            return self
                .release(
                    member,
                    if live.is_some() && member.status.is_ready() { Leaving::Detach } else { Leaving::Force },
                )
                .await;
        }
        let Some(managed) = managed.filter(|entry| entry.is_available) else { return Ok(()) };
        let result = self.enrol(&managed, &name).await;
        match &result {
            Ok(()) => {
                self.events.tell(managed.reference(&MANAGED), "Joined", &format!("it has joined the fleet as {name}"))
            }
            Err(error) => self.events.warn(managed.reference(&MANAGED), "JoinFailed", &describe(error.as_ref())),
        }
        result
    }

    async fn release(&self, member: &Entry<Cluster>, how: Leaving) -> anyhow::Result<()> {
        tracing::info!(cluster = %member.key, "its Cluster API cluster is deleted, replaced or unlabelled, so it leaves the fleet");
        let marked = self.state.clusters.patch(member, annotation::UNJOIN.patch(Some(&how))).await?;
        Ok(self.state.clusters.delete(&marked).await?)
    }

    async fn enrol(&self, managed: &Entry<Managed>, name: &str) -> anyhow::Result<()> {
        let (hub, key) = (self.state.backend.server()?.clone(), ObjectKey::cluster_scoped(name));
        if self.state.clusters.refresh(&key).await?.is_some() {
            bail!("the name {name} is taken by another member");
        }
        let source = ObjectKey::new(managed.key.namespace(), &format!("{}-kubeconfig", managed.key.name));
        let text = Secret::read(&self.management, &source).await?.and_then(|secret| secret.text("value"));
        let text = text.with_context(|| format!("there is no Secret {source} with the entry value"))?;
        let kubeconfig = kubeconfig::read(&text)
            .await
            .with_context(|| format!("the kubeconfig in the Secret {source} is refused"))?;

        let mut cluster = Cluster::new(&kinds::CLUSTER, key, ClusterSpec::default());
        let is_users = |key: &str| key != label::JOIN && !key.contains("x-k8s.io/");
        managed
            .labels
            .iter()
            .filter(|(key, _)| is_users(key))
            .for_each(|(key, value)| cluster.metadata.set_label(key, Some(value)));
        cluster.metadata.set(annotation::CLUSTER_API, Some(&origin_of(managed)));
        cluster.metadata.add_finalizer(finalizer::CLUSTER);

        thread::run(async move |abandonment: Abandonment| {
            join(&hub, kubeconfig, cluster, None, |remark| tracing::warn!(remark), || Ok(abandonment.happens())).await
        })
        .await??;
        // So that the next reconcile does not take the new member for someone else's.
        Ok(self.state.clusters.refresh(&ObjectKey::cluster_scoped(name)).await.map(drop)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cluster_gets_a_valid_name_that_has_its_namespace() {
        let name = |name: &str| member_name(&ObjectKey::namespaced("fleet", name));
        assert_eq!(name("east"), "fleet-east");
        let others = ["a.b".to_owned(), "a-b".to_owned(), "x".repeat(60), "x".repeat(61)].map(|cluster| name(&cluster));
        assert!(others.iter().all(|other| is_cluster_name(other) && other.starts_with("fleet-")), "{others:?}");
        assert_eq!(std::collections::BTreeSet::from(others).len(), 4);
    }
}
