//! Gives a turn to the templates that a change in the fleet concerns, and to no others.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use eskadra_api::cluster::Cluster;
use eskadra_api::eviction::Confirmation;
use eskadra_api::keys::annotation;
use eskadra_api::selector::Reach;
use eskadra_api::{GroupKind, MetaExt, ObjectKey, TemplateKey, kinds, names};
use eskadra_runtime::{Entry, Priority};
use tokio::sync::Notify;

use super::{Hub, list_both, triggers};

const SWEEP_PERIOD: Duration = Duration::from_secs(1);

pub(super) type Fleet = BTreeMap<ObjectKey, Arc<Entry<Cluster>>>;

fn fleet(hub: &Hub) -> Fleet {
    hub.clusters.list(None).into_iter().map(|cluster| (cluster.key.clone(), cluster)).collect()
}

/// Fills the ledger from the bindings, before any decision. Returns the clusters as they then are.
pub(super) fn restore(hub: &Hub) -> Fleet {
    let (mut ledger, now) = (hub.ledger.lock(), (Instant::now(), &eskadra_api::now()));
    for entry in list_both(&hub.bindings) {
        if let (Some(template), Ok(binding)) = (&entry.template, entry.binding.parse()) {
            ledger.restore(template, &binding, now);
        }
    }
    fleet(hub)
}

/// `report_period` is how often agents look at their members.
pub(super) async fn run(hub: &Arc<Hub>, mut known: Fleet, report_period: Duration) {
    let changed = Arc::new(Notify::new());
    let listener = changed.clone();
    let _subscription = hub.clusters.subscribe(move |_| listener.notify_one());
    loop {
        let present = fleet(hub);
        for key in known.keys().filter(|key| !present.contains_key(key)).chain(present.keys()) {
            let [old, new] = [&known, &present].map(|fleet| fleet.get(key));
            if old.map(|own| &own.version) != new.map(|own| &own.version) {
                cluster_changed(hub, &key.name, old.map(|own| &own.value), new.map(|own| &own.value));
            }
        }
        known = present;
        let clusters = Vec::from_iter(known.values().map(|cluster| &cluster.value));
        if hub.failover.observe(&clusters) {
            hub.bound_templates().for_each(|template| hub.queue.add(template, Priority::Resync));
        }
        let woken = hub.ledger.lock().sweep(&clusters, report_period, Instant::now());
        woken.into_iter().for_each(|template| hub.queue.add(template, Priority::Change));
        let _ = tokio::time::timeout(SWEEP_PERIOD, changed.notified()).await;
    }
}

/// The `apiVersion` and the kind of all that a cluster serves, as far as their versions come and go.
fn changing_kinds(cluster: Option<&Cluster>) -> BTreeSet<(&str, &str)> {
    let versions = cluster.into_iter().flat_map(|own| &own.status.api_enablements);
    let versions = versions.filter(|own| GroupKind::from_api_version(&own.group_version, "").has_changing_versions());
    versions
        .flat_map(|own| own.resources.iter().map(|resource| (own.group_version.as_str(), resource.kind.as_str())))
        .collect()
}

fn cluster_changed(hub: &Hub, name: &str, old: Option<&Cluster>, new: Option<&Cluster>) {
    fn standing(cluster: &Cluster) -> impl PartialEq {
        let metadata = &cluster.metadata;
        let health = (cluster.status.ready(), Confirmation::of(cluster));
        (&metadata.uid, metadata.generation, &metadata.labels, &metadata.deletion_timestamp, health)
    }
    fn windows(cluster: &Cluster) -> Option<&str> {
        cluster.metadata.annotation(annotation::WINDOWS)
    }
    let has_new_standing = old.map(standing) != new.map(standing);
    let mut concerned = Vec::new();
    if has_new_standing || old.map(|own| &own.status.api_enablements) != new.map(|own| &own.status.api_enablements) {
        hub.fleet_changes.fetch_add(1, Ordering::SeqCst);
        concerned = hub.ledger.lock().concerned_by(old, new);
        // They may have been waiting for the kind, or need another version of it now.
        let [before, after] = [old, new].map(changing_kinds);
        let changed = BTreeSet::from_iter(
            before.symmetric_difference(&after).map(|(version, kind)| GroupKind::from_api_version(version, kind)),
        );
        if !before.is_empty() && !changed.is_empty() {
            concerned.extend(hub.bound_templates().filter(|template| changed.contains(&template.kind)));
        }
    }
    if has_new_standing {
        // A move's source has a Work, and is no target any more.
        concerned.extend(
            hub.works.list(Some(&names::execution_namespace(name))).iter().filter_map(|work| work.template.clone()),
        );
        triggers::wake(hub, &Reach { kind: Some(kinds::NAMESPACE.group_kind()), namespace: None, name: None });
    }
    if old.map(windows) != new.map(windows) {
        let staged = hub.bindings.both().into_iter().flat_map(|store| store.staged());
        concerned.extend(staged.filter_map(|binding| binding.template.clone()));
    }
    let [before, after] =
        [old, new].map(|own| own.and_then(|own| own.status.room.as_ref()).map_or(&[][..], |room| &room.unschedulable));
    let changed = [(before, after), (after, before)]
        .into_iter()
        .flat_map(|(these, those)| these.iter().filter(|cohort| !those.contains(cohort)));
    concerned.extend(
        changed.filter_map(|cohort| TemplateKey::decode(&cohort.workload)).filter(|key| hub.binding_of(key).is_some()),
    );
    concerned.into_iter().for_each(|template| hub.queue.add(template, Priority::Resync));
}
