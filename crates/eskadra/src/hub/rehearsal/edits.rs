//! The changes that a rehearsal can be given: an object applied or deleted, and a member lost.

use anyhow::Context;
use eskadra_api::cluster::{Cluster, READY};
use eskadra_api::cron_scaler::CronScaler;
use eskadra_api::keys::{annotation, label};
use eskadra_api::selector::Reach;
use eskadra_api::{
    ApiKind, Condition, ConditionStatus, Conditions, GroupKind, MetaExt, ObjectKey, TemplateKey, Time, kinds,
};
use eskadra_fleet::taints;
use eskadra_manifests::suggestion;
use eskadra_runtime::{ApiError, Cached, Store};
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Rehearsal;
use crate::hub::values;
use crate::terminal::title;

/// What dates from here has outlasted every toleration and every wait.
pub(super) const LONG_AGO: Time = Time(Timestamp::UNIX_EPOCH);

/// A store, whatever it keeps of its objects.
trait Objects {
    fn kind(&self) -> &ApiKind;
    fn keys(&self, namespace: Option<&str>) -> Vec<ObjectKey>;
    /// Returns whether it is new.
    fn put(&self, object: Value) -> Result<bool, ApiError>;
    fn remove(&self, key: &ObjectKey);
}

impl<T: Cached> Objects for Store<T> {
    fn kind(&self) -> &ApiKind {
        self.kind()
    }

    fn keys(&self, namespace: Option<&str>) -> Vec<ObjectKey> {
        self.list(namespace).iter().map(|entry| entry.key.clone()).collect()
    }

    fn put(&self, object: Value) -> Result<bool, ApiError> {
        let is_new = self.get(&TemplateKey::of(&object).object).is_none();
        self.suppose(object).map(|_| is_new)
    }

    fn remove(&self, key: &ObjectKey) {
        self.suppose_gone(key);
    }
}

impl Rehearsal {
    /// `object` is whole, as the hub would store it.
    pub async fn put(&mut self, mut object: Value) -> anyhow::Result<()> {
        let key = TemplateKey::of(&object);
        self.hub.rollouts.previewed.lock().get_or_insert_default();
        if key.kind == kinds::CLUSTER.group_kind() {
            object = json!(self.probed(Cluster::deserialize(&object)?));
            self.wake_all();
        }
        if key.kind == kinds::CRON_SCALER.group_kind() {
            let flaws = eskadra_autoscale::cron::flaws(&CronScaler::deserialize(&object)?.spec);
            self.caveats.extend(flaws.iter().map(|flaw| format!("{}: not Ready: {flaw}", title(&key))));
        }
        if let Some(labelled) = self.hub.federated.labelled.as_ref().filter(|_| key.kind.is_namespace()) {
            if object["metadata"]["labels"][label::FEDERATED] == "true" {
                labelled.suppose(object.clone())?;
            } else {
                labelled.suppose_gone(&key.object);
            }
        }
        let shelf = self.shelf(&key.kind).await?;
        let is_new = match shelf.as_ref().map(|own| &*own.store as &dyn Objects).or(self.own_store(&key.kind)) {
            Some(store) => store.put(object)?,
            None => true,
        };
        *self.edited.entry(key).or_default() |= is_new;
        Ok(())
    }

    /// Takes along what the hub would: all in a namespace, and all of a CRD's kind.
    pub async fn delete(&mut self, object: &Value) -> anyhow::Result<()> {
        let (key, hub) = (TemplateKey::of(object), self.hub.clone());
        hub.rollouts.previewed.lock().get_or_insert_default();
        if let Some(cluster) = hub.clusters.get(&key.object).filter(|_| key.kind == kinds::CLUSTER.group_kind()) {
            self.caveats.insert(format!("{} leaves the fleet, and keeps running what it has, unmanaged", key.object));
            self.wake_all();
            return Ok(hub.clusters.delete(&cluster).await?);
        }
        // Their finalizers decide what becomes of the copies.
        let bindings = hub.bindings.of(key.object.namespace());
        if let Some(binding) = bindings.get(&key.object).filter(|_| key.kind == bindings.kind().group_kind()) {
            return Ok(bindings.delete(&binding).await?);
        }
        if let Some(work) = hub.works.get(&key.object).filter(|_| key.kind == kinds::WORK.group_kind()) {
            return Ok(hub.works.delete(&work).await?);
        }
        let empty = |store: &dyn Objects, namespace| store.keys(namespace).iter().for_each(|key| store.remove(key));
        if key.kind.is_namespace() {
            let shelves = hub.templates.reached_by(&Reach { kind: None, namespace: None, name: None });
            shelves.iter().for_each(|shelf| empty(&*shelf.store, Some(&key.object.name)));
            empty(&*hub.policies.namespaced, Some(&key.object.name));
            empty(&*hub.overrides.namespaced, Some(&key.object.name));
            empty(&*hub.quotas, Some(&key.object.name));
        } else if key.kind.is_crd() {
            let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
            let kind =
                GroupKind { group: text(&object["spec"]["group"]), kind: text(&object["spec"]["names"]["kind"]) };
            hub.templates.shelf(&kind).iter().for_each(|shelf| empty(&*shelf.store, None));
        }
        let shelf = self.shelf(&key.kind).await?;
        let store = shelf.as_ref().map(|own| &*own.store as &dyn Objects).or(self.own_store(&key.kind));
        store.into_iter().for_each(|store| store.remove(&key.object));
        Ok(())
    }

    /// The member has stopped answering, and does not come back.
    pub fn lose(&mut self, name: &str) -> anyhow::Result<()> {
        let clusters = self.hub.clusters.list(None);
        let found = clusters.iter().find(|cluster| cluster.name() == name);
        let hint = || suggestion(name, clusters.iter().map(|cluster| cluster.name()));
        let mut cluster = found.with_context(|| format!("the fleet has no member {name}{}", hint()))?.value.clone();
        cluster.metadata.set_annotation(annotation::CONFIRMED, None);
        cluster.status.conditions.retain(|condition| condition.type_ != READY);
        let silence = Condition::new(READY, ConditionStatus::Unknown, "ClusterStatusUnknown", "it is taken to be lost");
        cluster.status.conditions.set(silence, &LONG_AGO);
        self.hub.clusters.suppose(json!(cluster))?;
        self.wake_all();
        Ok(())
    }

    /// What each Cluster's own turn would do.
    pub(super) fn keep_taints(&self) -> Result<(), ApiError> {
        let (policies, mut has_changed) = (self.hub.taint_policies.list(None), false);
        for cluster in self.hub.clusters.list(None) {
            let mut kept = cluster.value.clone();
            taints::keep(&mut kept, &values(&policies), &LONG_AGO);
            if kept != cluster.value {
                self.hub.clusters.suppose(json!(kept))?;
                has_changed = true;
            }
        }
        if has_changed {
            self.wake_all();
        }
        Ok(())
    }

    /// A Cluster that no agent has reported on is taken to be Ready, and to serve every kind.
    fn probed(&mut self, mut cluster: Cluster) -> Cluster {
        let is_new = self.hub.clusters.get(&cluster.metadata.key()).is_none();
        if is_new && cluster.status.ready().is_none() {
            cluster.status.conditions.set(Condition::new(READY, true, "ClusterReady", ""), &LONG_AGO);
            cluster.status.kubernetes_version.get_or_insert_default();
            if self.source.is_some() {
                self.caveats
                    .insert(format!("{} is new, and is taken to be Ready; its room is not known", cluster.name()));
            }
        }
        if is_new && cluster.status.api_enablements.is_empty() {
            cluster.status.api_enablements = self.catalog.enablements();
        }
        cluster
    }

    fn own_store(&self, kind: &GroupKind) -> Option<&dyn Objects> {
        let hub = &self.hub;
        let stores: [&dyn Objects; 14] = [
            &*hub.rollouts.policies.namespaced,
            &*hub.rollouts.policies.global,
            &*hub.policies.namespaced,
            &*hub.policies.global,
            &*hub.overrides.namespaced,
            &*hub.overrides.global,
            &*hub.bindings.namespaced,
            &*hub.bindings.global,
            &*hub.works,
            &*hub.clusters,
            &*hub.customizations,
            &*hub.taint_policies,
            &*hub.rebalancers,
            &*hub.quotas,
        ];
        stores.into_iter().find(|store| store.kind().group_kind() == *kind)
    }
}
