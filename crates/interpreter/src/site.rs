//! How a template fares in one cluster, by what its Work there reports.

use eskadra_api::cause::Cause;
use eskadra_api::cluster::Cluster;
use eskadra_api::work::{self, Health, Work};
use eskadra_api::{Condition, GroupKind, MetaExt, annotation};
use serde_json::Value;

use crate::{data, fields, health};

/// A member cluster, and the Work that it has for one template.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub cluster: &'a Cluster,
    pub work: Option<&'a Work>,
    /// Why a companion without which the copy is of no use is not there.
    pub lack: Option<&'a str>,
    /// Why the copy cannot take over from another, even if it is healthy.
    pub shortfall: Option<&'a str>,
}

impl<'a> Site<'a> {
    pub fn new(cluster: &'a Cluster, work: Option<&'a Work>) -> Self {
        Self { cluster, work, lack: None, shortfall: None }
    }

    /// Whether it has the present manifest, and all that its pods need.
    pub fn can_take_over(&self) -> bool {
        self.is_applied() && self.shortfall.is_none()
    }

    /// Its cluster's name, with its shortfall if it has one.
    pub fn awaited(&self) -> String {
        let name = self.cluster.name();
        self.shortfall.map_or_else(|| name.to_owned(), |why| format!("{name} ({why})"))
    }
    pub fn live_work(&self) -> Option<&'a Work> {
        self.work.filter(|work| !work.metadata.is_deleting())
    }

    pub fn replicas(&self) -> Option<i32> {
        self.live_work()?.metadata.get(annotation::REPLICAS)
    }

    pub fn autoscaler(&self) -> Option<&'a str> {
        fields::annotation(self.live_work()?.manifests().first()?, annotation::AUTOSCALER)
    }

    /// The copy's status, as last seen.
    pub fn status(&self) -> Option<&'a Value> {
        self.live_work()?.copy_status()
    }

    /// The copy's health as last reported, if the cluster can be seen.
    pub fn health(&self) -> Health {
        self.last_health().filter(|_| self.cluster.status.is_ready()).unwrap_or_default()
    }

    /// Why its pods do not run, if the cluster can be seen.
    pub fn causes(&self) -> &'a [Cause] {
        self.live_work().filter(|_| self.cluster.status.is_ready()).map_or(&[], Work::causes)
    }

    fn last_health(&self) -> Option<Health> {
        self.live_work()?.status.manifest_statuses.first()?.health
    }

    pub fn is_applied(&self) -> bool {
        self.live_work().and_then(|work| work.current(work::APPLIED)).is_some_and(Condition::is_true)
            && self.lack.is_none()
    }

    /// How many pods the member has made, which count against its free capacity. A kind that does not say has all or none.
    pub fn pods_made(&self) -> u32 {
        let counted = self.status().and_then(|status| status["replicas"].as_u64().or(status["active"].as_u64()));
        match counted.filter(|_| self.replicas().is_some()) {
            Some(pods) => pods.try_into().unwrap_or(u32::MAX),
            None if self.is_applied() && self.health() == Health::Healthy => u32::MAX,
            None => 0,
        }
    }

    pub fn is_receiving(&self) -> bool {
        self.live_work().is_some_and(|work| work.metadata.has(annotation::RECEIVING))
    }

    /// Whether shrinking it would take away something that works. Mid-rollout counts, as old pods still serve.
    pub fn is_worth_keeping(&self) -> bool {
        self.health() == Health::Healthy
            || (self.cluster.status.is_ready() && self.status().is_some_and(health::is_serving))
    }

    /// The same, or it was when its member was last seen. Pods outlive the connection to their cluster.
    pub fn may_be_serving(&self) -> bool {
        let is_unheard_of = |work: &Work| work.metadata.has(annotation::SUCCESSOR) && work.status.conditions.is_empty();
        self.last_health() == Some(Health::Healthy)
            || self.status().is_some_and(health::is_serving)
            || self.live_work().is_some_and(is_unheard_of)
    }

    /// Only a cluster that can be seen can vouch that a claim is still unbound.
    pub fn may_hold_data(&self, kind: &GroupKind) -> bool {
        data::may_hold_data(kind, self.status().filter(|_| self.cluster.status.is_ready()))
    }
}
