//! The hub's controllers, wired to the caches that they share.
//!
//! - [`reconcile`] runs the stages for one template, and is the only writer of its binding and its Works' specs.
//!   A turn goes through [`dependants`], [`bind`], [`deliver`] and [`status`], or else through [`deletion`].
//! - [`express`] stands in for those turns, for plain edits, while the caches fill.
//! - [`templates`] watches the kinds that policies select or bindings name, and [`triggers`] and [`wakes`] say
//!   whose turn it is.
//! - [`versions`] picks the version at which a kind is read, and [`unreadable`] stops what depends on an object that is not.
//! - [`failover`] holds what evictions share, and [`rollouts`] what staged changes do.
//! - [`policies`], [`customizations`], [`rebalancers`], [`works`] and [`clusters`] look after those objects.
//! - [`autoscaling`] scales templates, [`quotas`] looks after quotas, and [`allowance`] holds a turn to them.
//! - [`cluster_api`] has Cluster API's clusters join and leave.
//! - [`push`] runs the push members' agents.
//! - [`rehearsal`] gives the same turns on a copy of the hub in memory, to see what a change would do.

mod allowance;
mod autoscaling;
mod bind;
pub mod cluster_api;
mod clusters;
mod companions;
mod customizations;
mod deletion;
mod deliver;
mod dependants;
mod express;
pub mod failover;
mod federated;
mod outliving;
mod policies;
mod push;
mod quotas;
mod rebalancers;
mod reconcile;
pub mod rehearsal;
mod releases;
mod removal;
mod rollouts;
mod status;
mod stored_template;
mod templates;
mod terms;
mod triggers;
mod unreadable;
mod versions;
mod wakes;
mod works;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use eskadra_agent::{HubView, Probing};
use eskadra_api::cluster::Cluster;
use eskadra_api::customization::Customization;
use eskadra_api::kinds::{self, Twins};
use eskadra_api::overrides::OverridePolicy;
use eskadra_api::policy::PropagationPolicy;
use eskadra_api::quota::Quota;
use eskadra_api::rebalancer::Rebalancer;
use eskadra_api::taint_policy::TaintPolicy;
use eskadra_api::{GroupKind, ObjectKey, TemplateKey, keys};
use eskadra_interpreter::Interpreter;
use eskadra_propagation::Skips;
use eskadra_runtime::events::Events;
use eskadra_runtime::hub_record::HubRecord;
use eskadra_runtime::records::{StoredBinding, StoredWork};
use eskadra_runtime::{Cached, Entry, Queue, Readiness, Scope, Server, Store, hub_record};
use eskadra_scheduler::Ledger;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::Instant;

use self::failover::Failover;
use self::federated::Federated;
use self::releases::Releases;
use self::rollouts::Rollouts;
use self::templates::Templates;

/// Templates in their turn at once.
const CONCURRENCY: usize = 12;
/// The same for the smaller controllers.
const SIDE_CONCURRENCY: usize = 4;

struct Hub {
    server: Server,
    /// What every copy names.
    id: Arc<str>,
    /// What tells the hub's own cluster from the members.
    cluster_id: Arc<str>,
    federated: Federated,
    skips: Skips,
    customizations: Arc<Store<Customization>>,
    policies: Twins<Arc<Store<PropagationPolicy>>>,
    overrides: Twins<Arc<Store<OverridePolicy>>>,
    bindings: Twins<Arc<Store<StoredBinding>>>,
    works: Arc<Store<StoredWork>>,
    clusters: Arc<Store<Cluster>>,
    rebalancers: Arc<Store<Rebalancer>>,
    taint_policies: Arc<Store<TaintPolicy>>,
    quotas: Arc<Store<Quota>>,
    ledger: Mutex<Ledger>,
    failover: Failover,
    rollouts: Rollouts,
    /// Counts the changes of clusters, room aside. A turn that one overtook may have been missed by its wake-up.
    fleet_changes: AtomicU64,
    templates: Templates,
    queue: Arc<Queue<TemplateKey>>,
    /// Policies whose status may be out of date.
    policy_queue: Arc<Queue<ObjectKey>>,
    override_queue: Arc<Queue<ObjectKey>>,
    rollout_queue: Arc<Queue<ObjectKey>>,
    quota_queue: Arc<Queue<ObjectKey>>,
    watchful: policies::Watchful,
    /// How long a companion's binding must have been unchanged before it gives its placement up.
    steady: Duration,
    releases: Releases,
    events: Events,
    /// The UIDs of templates whose deletion a watch showed us, until their turn has dealt with it.
    deleted: Mutex<HashMap<TemplateKey, String>>,
    /// In a rehearsal, the newly placed templates whose shares would differ under another UID.
    tied: Mutex<BTreeSet<TemplateKey>>,
    /// When any Work last changed.
    work_changed_at: Mutex<Instant>,
}

#[derive(Clone)]
pub struct Settings {
    pub probing: Probing,
    pub skips: Skips,
    pub failover: failover::Options,
    /// How often agents measure for FederatedHPAs.
    pub scaling_period: Duration,
    pub cluster_api: cluster_api::Source,
}

/// Runs every controller until the future is dropped. `since` is a version of the hub from when the last leader stopped.
pub async fn run(server: &Server, mut since: Option<String>, settings: Settings, readiness: &Readiness) {
    hub_record::follow(server, readiness, |record| serve(server, (record, since.take()), settings.clone(), readiness))
        .await;
}

async fn serve(
    server: &Server,
    (record, since): (HubRecord, Option<String>),
    settings: Settings,
    readiness: &Readiness,
) {
    let Settings { probing, skips, failover, scaling_period, cluster_api } = settings;
    let is_recovering = record.is_recovering;
    let cluster_id = loop {
        match server.cluster_id().await {
            Ok(id) => break id.into(),
            Err(error) => readiness.blocked(format!("cannot read the hub's kube-system namespace: {error}")),
        }
        tokio::time::sleep(Duration::from_secs(2)).await;
    };
    readiness.waiting("reading the hub's objects");
    let hub = Hub::new(server, (record, cluster_id), skips, failover);
    let _triggers = triggers::subscribe(&hub);
    // Until these are known, no template has a turn and no agent delivers. That is all the pause that a recovery needs.
    let _large = (!is_recovering)
        .then(|| (hub.works.follow(Scope::default()), hub.bindings.map(|store| store.follow(Scope::default()))));
    let (reports, inventories) = (Store::new(server, &kinds::METRICS_REPORT), Store::new(server, &kinds::INVENTORY));
    let _reports = (reports.follow(Scope::default()), inventories.follow(Scope::default()));
    let _parts = hub.rollouts.parts.follow();
    let _small = tokio::join!(
        sync(&hub.policies.namespaced),
        sync(&hub.policies.global),
        sync(&hub.overrides.namespaced),
        sync(&hub.overrides.global),
        sync(&hub.rollouts.policies.namespaced),
        sync(&hub.rollouts.policies.global),
        sync(&hub.rollouts.actions.namespaced),
        sync(&hub.rollouts.actions.global),
        sync(&hub.clusters),
        sync(&hub.customizations),
        sync(&hub.rebalancers),
        sync(&hub.taint_policies),
        sync(&hub.quotas),
        hub.federated.sync(),
    );
    let view = HubView {
        id: hub.id.clone(),
        cluster_id: Some(hub.cluster_id.clone()),
        works: hub.works.clone(),
        clusters: hub.clusters.clone(),
        customizations: hub.customizations.clone(),
        reports: reports.clone(),
        inventories,
        backlog: hub.queue.backlog(),
    };
    let templates = async {
        hub.synced().await;
        templates::run(&hub).await;
    };
    let controllers = async {
        if is_recovering {
            readiness.ready();
            tokio::join!(clusters::run(&hub), cluster_api::run(&hub, cluster_api));
            return;
        }
        // Nothing is decided until every cache is whole: absence from a half-filled one would look like a deletion.
        express::run_until_synced(&hub, since.as_deref()).await;
        let fleet = wakes::restore(&hub);
        rollouts::upkeep::take_hold(&hub).await;
        readiness.ready();
        tracing::info!("the controllers are running");
        tokio::join!(
            hub.queue.clone().run(CONCURRENCY, |key, priority| reconcile::turn(hub.clone(), key, priority)),
            policies::run(&hub),
            customizations::run(&hub),
            rebalancers::run(&hub),
            rollouts::upkeep::run(&hub),
            wakes::run(&hub, fleet, probing.period),
            works::run(&hub),
            unreadable::run(&hub),
            clusters::run(&hub),
            quotas::run(&hub),
            autoscaling::run(&hub, reports, scaling_period),
            cluster_api::run(&hub, cluster_api),
        );
    };
    tokio::join!(controllers, templates, push::run(server, view, probing));
}

async fn sync<T: Cached>(store: &Arc<Store<T>>) -> eskadra_runtime::Task {
    let watch = store.follow(Scope::default());
    store.synced().await;
    watch
}

impl Hub {
    fn new(
        server: &Server,
        (record, cluster_id): (HubRecord, Arc<str>),
        skips: Skips,
        failover: failover::Options,
    ) -> Arc<Self> {
        Arc::new(Self {
            server: server.clone(),
            id: record.id.into(),
            cluster_id,
            federated: Federated::new(server, record.mode),
            skips,
            customizations: Store::new(server, &kinds::CUSTOMIZATION),
            policies: kinds::PROPAGATION_POLICY.map(|kind| Store::new(server, kind)),
            overrides: kinds::OVERRIDE_POLICY.map(|kind| Store::new(server, kind)),
            bindings: kinds::BINDING.map(|kind| Store::new(server, kind)),
            works: Store::new(server, &kinds::WORK),
            clusters: Store::new(server, &kinds::CLUSTER),
            rebalancers: Store::new(server, &kinds::REBALANCER),
            taint_policies: Store::new(server, &kinds::TAINT_POLICY),
            quotas: Store::new(server, &kinds::QUOTA),
            ledger: Mutex::default(),
            failover: Failover::new(failover),
            rollouts: Rollouts::new(server),
            fleet_changes: AtomicU64::default(),
            templates: Templates::default(),
            queue: Queue::new("template"),
            policy_queue: Queue::new("propagation_policy"),
            override_queue: Queue::new("override_policy"),
            rollout_queue: Queue::new("rollout_policy"),
            quota_queue: Queue::new("quota"),
            watchful: Default::default(),
            steady: if server.is_draft() { Duration::ZERO } else { bind::STEADY },
            releases: Releases::new(server),
            events: Events::start(server),
            deleted: Mutex::default(),
            tied: Mutex::default(),
            work_changed_at: Mutex::new(Instant::now()),
        })
    }

    /// Returns once every binding, Work and revision is known.
    async fn synced(&self) {
        tokio::join!(
            self.works.synced(),
            self.bindings.namespaced.synced(),
            self.bindings.global.synced(),
            self.rollouts.parts.secrets.synced()
        );
    }

    fn cluster(&self, name: &str) -> Option<Arc<Entry<Cluster>>> {
        self.clusters.get(&ObjectKey::cluster_scoped(name))
    }

    fn is_ready(&self, cluster: &str) -> bool {
        self.cluster(cluster).is_some_and(|own| own.status.is_ready())
    }

    fn interpreter(&self, api_version: &str, kind: &str) -> Interpreter {
        Interpreter::new(
            api_version,
            kind,
            values(&self.customizations.lookup(&GroupKind::from_api_version(api_version, kind))),
        )
    }

    fn bound_templates(&self) -> impl Iterator<Item = TemplateKey> {
        list_both(&self.bindings).filter_map(|binding| binding.template.clone())
    }

    fn binding_of(&self, template: &TemplateKey) -> Option<Arc<Entry<StoredBinding>>> {
        self.bindings.of(template.object.namespace()).of_template(template)
    }
}

fn list_both<T: Cached>(stores: &Twins<Arc<Store<T>>>) -> impl Iterator<Item = Arc<Entry<T>>> {
    stores.both().into_iter().flat_map(|store| store.list(None))
}

/// Decisions know nothing of caches, so they take the objects without their entries.
fn values<T>(entries: &[Arc<Entry<T>>]) -> Vec<&T> {
    entries.iter().map(|entry| &entry.value).collect()
}

/// A namespace of the hub's own.
pub fn system_namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {keys::label::SYSTEM: "true"}}})
}

/// Gives an object a turn whenever it changes, and once for each that exists already.
fn queue_changes<T: Cached>(
    store: &Store<T>,
    queue: &Arc<Queue<ObjectKey>>,
    needs_turn: fn(&Entry<T>) -> bool,
) -> eskadra_runtime::Subscription {
    let listener = queue.clone();
    let subscription = store.subscribe(move |change| {
        if change.new.is_some_and(needs_turn) {
            listener.add(change.key.clone(), eskadra_runtime::Priority::of(change));
        }
    });
    for entry in store.list(None).iter().filter(|entry| needs_turn(entry)) {
        queue.add(entry.key.clone(), eskadra_runtime::Priority::Resync);
    }
    subscription
}
