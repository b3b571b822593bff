//! Watches the members, past the relays, for what must never happen. It knows nothing of bindings or Works.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Service};
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, ResourceExt};
use kube::runtime::watcher::{self, Event};
use serde_json::Value;
use tokio::task::JoinSet;

use super::intent::{APPROVED, CHECKED, IMAGE, SETTING, STAGING, THEIRS};
use super::lifetimes::Lifetimes;
use super::{Check, NAMESPACE, Violation, widgets};
use crate::Fleet;

#[derive(Default)]
struct Record {
    /// How often each workload, by member and name, has been asked to go.
    removals: BTreeMap<(String, String), u32>,
    approved: u32,
    lifetimes: Lifetimes,
    violations: Vec<Violation>,
}

/// What the users have allowed.
#[derive(Clone, Default)]
pub(super) struct Permits(Arc<Mutex<Record>>);

impl Permits {
    fn record(&self) -> MutexGuard<'_, Record> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The Deployment and its ConfigMap may each go once more.
    pub(super) fn allow_removal(&self, member: &str, name: &str) {
        *self.record().removals.entry((member.to_owned(), name.to_owned())).or_default() += 1;
    }

    pub(super) fn approve_up_to(&self, version: u32) {
        self.record().approved = version;
    }
}

pub(super) struct Observer {
    permits: Permits,
    _watches: JoinSet<()>,
}

impl Observer {
    pub(super) async fn start(fleet: &Fleet) -> anyhow::Result<Self> {
        let (permits, mut watches) = (Permits::default(), JoinSet::new());
        for member in fleet.members() {
            let widget =
                ApiResource::from_gvk(&GroupVersionKind::gvk(widgets::GROUP, widgets::OBSERVED_VERSION, widgets::KIND));
            for kind in [
                ApiResource::erase::<Deployment>(&()),
                ApiResource::erase::<ConfigMap>(&()),
                ApiResource::erase::<Service>(&()),
                widget,
            ] {
                let api = Api::namespaced_with(fleet.kube(&member).await?.client, NAMESPACE, &kind);
                let (seen, removed) = Default::default();
                watches.spawn(
                    KindObserver { member: member.clone(), kind: kind.kind, permits: permits.clone(), seen, removed }
                        .follow(api),
                );
            }
        }
        Ok(Self { permits, _watches: watches })
    }

    pub(super) fn permits(&self) -> Permits {
        self.permits.clone()
    }

    pub(super) fn violations(&self) -> Vec<Violation> {
        let record = self.permits.record();
        let in_use = record.lifetimes.deleted_in_use().map(|(member, name)| Violation {
            check: Check::Dependency,
            message: format!("the ConfigMap {name} in {member} was deleted while its Deployment was there"),
        });
        record.violations.iter().cloned().chain(in_use).collect()
    }
}

/// The objects of one kind in one member.
struct KindObserver {
    member: String,
    kind: String,
    permits: Permits,
    seen: BTreeMap<String, DynamicObject>,
    /// How often each has gone.
    removed: BTreeMap<String, u32>,
}

impl KindObserver {
    /// What happens while a watch is broken shows in the next list, as a missing name or a new UID.
    async fn follow(mut self, api: Api<DynamicObject>) {
        let mut events = watcher::watcher(api, watcher::Config::default()).boxed();
        let mut unlisted = BTreeSet::new();
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Init) => unlisted = self.seen.keys().cloned().collect(),
                Ok(Event::InitApply(object)) => {
                    unlisted.remove(&object.name_any());
                    self.see(object);
                }
                Ok(Event::Apply(object)) => {
                    self.note_lifetime(&object, false);
                    self.see(object);
                }
                Ok(Event::InitDone) => unlisted.iter().for_each(|name| self.miss(name)),
                Ok(Event::Delete(object)) => {
                    self.note_lifetime(&object, true);
                    self.miss(&object.name_any());
                }
                Err(_) => tokio::time::sleep(Duration::from_millis(500)).await,
            }
        }
    }

    /// Only for what a watch tells, as a list does not say when a deletion began.
    fn note_lifetime(&self, object: &DynamicObject, is_gone: bool) {
        let was_deleting =
            self.seen.get(&object.name_any()).is_some_and(|old| old.metadata.deletion_timestamp.is_some());
        let Some(version) = object.resource_version().and_then(|text| text.parse().ok()) else { return };
        let (place, lifetimes) = ((self.member.clone(), object.name_any()), &mut self.permits.record().lifetimes);
        match self.kind.as_str() {
            "Deployment" if !was_deleting => {
                lifetimes.deployment_lives(place, object.uid().unwrap_or_default(), version);
            }
            "ConfigMap" if is_gone => lifetimes.config_map_is_deleted(place, version),
            _ => {}
        }
    }

    fn see(&mut self, object: DynamicObject) {
        let name = object.name_any();
        let share = &object.data["spec"]["replicas"];
        if self.kind == widgets::KIND && *share != widgets::SHARE {
            self.report(Check::Share, &name, &format!("got {share} replicas"));
        }
        match self.seen.get(&name) {
            Some(old) if old.uid() != object.uid() => self.miss(&name),
            Some(old) if name == THEIRS && old.resource_version() != object.resource_version() => {
                self.report(Check::Foreign, &name, "was changed");
            }
            _ => {}
        }
        let version = [IMAGE, SETTING].iter().find_map(|path| object.data.pointer(path)).and_then(Value::as_str);
        if let Some(version) = version.filter(|_| self.member != STAGING && [APPROVED, CHECKED].contains(&&*name)) {
            let approved = self.permits.record().approved;
            match version.trim_start_matches("v:").parse::<u32>() {
                Err(_) => self.report(Check::Gate, &name, &format!("got {version}, which was never healthy")),
                Ok(number) if name == APPROVED && number > approved => {
                    self.report(Check::Gate, &name, &format!("got {version}, which was not approved"));
                }
                Ok(_) => {}
            }
        }
        self.seen.insert(name, object);
    }

    fn miss(&mut self, name: &str) {
        self.seen.remove(name);
        let allowed = self.permits.record().removals.get(&(self.member.clone(), name.to_owned())).copied().unwrap_or(0);
        let removed = self.removed.entry(name.to_owned()).or_default();
        if *removed < allowed {
            *removed += 1;
        } else {
            self.report(if name == THEIRS { Check::Foreign } else { Check::Deletion }, name, "was deleted");
        }
    }

    fn report(&self, check: Check, name: &str, what: &str) {
        let message = format!("the {} {name} in {} {what}", self.kind, self.member);
        let violations = &mut self.permits.record().violations;
        if violations.iter().all(|known| known.message != message) {
            crate::progress(&format!("Violation: {message}"));
            violations.push(Violation { check, message });
        }
    }
}
