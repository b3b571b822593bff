//! The watches that all viewers share, and whether what they hold can be believed.

use std::sync::Arc;
use std::time::Duration;

use eskadra_api::autoscaler::Autoscaler;
use eskadra_api::cluster::Cluster;
use eskadra_api::cron_scaler::CronScaler;
use eskadra_api::kinds::{self, Twins};
use eskadra_api::policy::PolicyStatus;
use eskadra_api::quota::Quota;
use eskadra_api::rollout::Release;
use eskadra_api::{ApiKind, Object, TemplateKey};
use eskadra_plan::explain::{Severity, complaint};
use eskadra_runtime::{ApiError, RawObject, Scope, Server, Task};
use eskadra_state::{Cached, Entry, Store, Subscription, hub_record};
use parking_lot::Mutex;
use serde::de::IgnoredAny;
use tokio::sync::watch;

use super::workload::{Workload, WorkloadIndex};

/// A watch can hang unnoticed for a minute, so the hub is also asked this often, and has this long to answer.
const PROBE_PERIOD: Duration = Duration::from_secs(5);

fn policy_kinds() -> impl Iterator<Item = &'static ApiKind> {
    [&kinds::PROPAGATION_POLICY, &kinds::OVERRIDE_POLICY, &kinds::ROLLOUT_POLICY].into_iter().flat_map(Twins::both)
}

/// What is watched.
#[derive(Default)]
pub struct WatchScope {
    namespace: Option<String>,
    hidden: Vec<&'static ApiKind>,
}

impl WatchScope {
    pub fn everything() -> Self {
        Self::default()
    }

    /// As much as the caller may watch, in the namespace that was `asked` for, or else in all, or else in the `usual` one.
    pub async fn of_caller(hub: &Server, asked: Option<String>, usual: String) -> anyhow::Result<Self> {
        let bindings = &kinds::BINDING.namespaced;
        let sees_all = asked.is_none() && hub.allows(("watch", bindings), None, None).await?;
        let mut scope = Self { namespace: (!sees_all).then(|| asked.unwrap_or(usual)), hidden: Vec::new() };
        let others = [&kinds::CLUSTER, &kinds::AUTOSCALER, &kinds::CRON_SCALER, &kinds::QUOTA];
        for kind in policy_kinds().chain(kinds::BINDING.both()).chain(kinds::RELEASE.both()).chain(others) {
            let namespace = scope.namespace.as_deref().filter(|_| kind.namespaced);
            let is_outside = scope.namespace.is_some() && !kind.namespaced && *kind != kinds::CLUSTER;
            if is_outside || !hub.allows(("watch", kind), namespace, None).await? {
                scope.hidden.push(kind);
            }
        }
        anyhow::ensure!(
            !scope.hidden.contains(&bindings),
            "you may not watch {} in the namespace {}. Name another with --namespace, or ask for the role eskadra-viewer",
            bindings.plural,
            scope.namespace.as_deref().unwrap_or_default()
        );
        Ok(scope)
    }
}

/// All that is kept of a policy: what is wrong with it, if anything is.
pub(super) struct Complaint(pub Option<(Severity, String)>);

impl Cached for Complaint {
    type Index = ();

    fn read(_: &ApiKind, object: &RawObject) -> Result<Self, serde_json::Error> {
        Ok(Self(complaint(&object.parse::<Object<IgnoredAny, PolicyStatus>>()?.status)))
    }
}

#[derive(Clone)]
enum Staleness {
    CutOff(String),
    Unattended(String),
    /// The hub answers, and will not say whether its process lives.
    Unverified,
}

/// A store, whatever it holds.
trait Watched: Send + Sync {
    fn is_synced(&self) -> bool;
    fn failure(&self) -> Option<String>;
}

impl<T: Cached> Watched for Store<T> {
    fn is_synced(&self) -> bool {
        self.is_synced()
    }

    fn failure(&self) -> Option<String> {
        self.failure().map(|cause| format!("The dashboard cannot watch {}: {cause}.", self.kind().plural))
    }
}

#[derive(Default)]
struct Watches {
    changes: watch::Sender<()>,
    running: Vec<(Arc<dyn Watched>, Subscription, Subscription)>,
}

impl Watches {
    fn add<T: Cached>(&mut self, hub: &Server, scope: &WatchScope, kind: &'static ApiKind) -> Arc<Store<T>> {
        let (store, changes) = (Store::new(hub, kind), self.changes.clone());
        if !scope.hidden.contains(&kind) {
            let subscription = store.subscribe(move |_| changes.send_replace(()));
            let scope = Scope { namespace: scope.namespace.clone().filter(|_| kind.namespaced), ..Scope::default() };
            self.running.push((store.clone(), subscription, store.follow(scope)));
        }
        store
    }
}

pub struct Live {
    /// With the dashboard's own credentials.
    pub(super) hub: Server,
    pub(super) clusters: Arc<Store<Cluster>>,
    pub(super) bindings: Twins<Arc<Store<Workload>>>,
    pub(super) releases: Twins<Arc<Store<Release>>>,
    pub(super) autoscalers: Arc<Store<Autoscaler>>,
    pub(super) cron_scalers: Arc<Store<CronScaler>>,
    pub(super) quotas: Arc<Store<Quota>>,
    pub(super) policies: Vec<Arc<Store<Complaint>>>,
    /// The only one that is watched, if not all are.
    pub(super) namespace: Option<String>,
    watches: Watches,
    staleness: Arc<Mutex<Option<Staleness>>>,
    _probe: Task,
}

impl Live {
    pub fn start(hub: Server, scope: WatchScope) -> Arc<Self> {
        let (mut watches, staleness) = (Watches::default(), Arc::<Mutex<_>>::default());
        Arc::new(Self {
            clusters: watches.add(&hub, &scope, &kinds::CLUSTER),
            bindings: Twins {
                namespaced: watches.add(&hub, &scope, &kinds::BINDING.namespaced),
                global: watches.add(&hub, &scope, &kinds::BINDING.global),
            },
            releases: Twins {
                namespaced: watches.add(&hub, &scope, &kinds::RELEASE.namespaced),
                global: watches.add(&hub, &scope, &kinds::RELEASE.global),
            },
            autoscalers: watches.add(&hub, &scope, &kinds::AUTOSCALER),
            cron_scalers: watches.add(&hub, &scope, &kinds::CRON_SCALER),
            quotas: watches.add(&hub, &scope, &kinds::QUOTA),
            policies: policy_kinds().map(|kind| watches.add(&hub, &scope, kind)).collect(),
            _probe: eskadra_runtime::spawn(probe(hub.with_deadline(PROBE_PERIOD), staleness.clone())),
            namespace: scope.namespace,
            hub,
            watches,
            staleness,
        })
    }

    pub(super) fn changes(&self) -> watch::Receiver<()> {
        self.watches.changes.subscribe()
    }

    /// Until it has, an empty cache would look like an empty fleet.
    pub(super) fn has_read_the_hub(&self) -> bool {
        self.watches.running.iter().all(|(store, ..)| store.is_synced())
    }

    pub(super) fn is_cut_off(&self) -> bool {
        matches!(*self.staleness.lock(), Some(Staleness::CutOff(_)))
    }

    /// Why the caches may be behind the fleet, if they may.
    pub(super) fn staleness(&self) -> Option<String> {
        let staleness = match self.staleness.lock().clone() {
            Some(Staleness::CutOff(why) | Staleness::Unattended(why)) => Some(why),
            Some(Staleness::Unverified) | None => None,
        };
        staleness.or_else(|| self.watches.running.iter().find_map(|(store, ..)| store.failure()))
    }

    /// What this dashboard cannot tell, for want of rights of its own.
    pub(super) fn limits(&self) -> Vec<String> {
        let scope = self.namespace.as_ref().map(|name| format!("This dashboard shows only the namespace {name}."));
        let unverified = matches!(*self.staleness.lock(), Some(Staleness::Unverified))
            .then(|| "It may not read the hub's Lease, so it cannot tell if Eskadra stops reporting.".to_owned());
        scope.into_iter().chain(unverified).collect()
    }

    pub(super) fn workload(&self, key: &TemplateKey) -> Option<Arc<Entry<Workload>>> {
        self.bindings.of(key.object.namespace()).lookup(&WorkloadIndex::Template(key.clone())).into_iter().next()
    }
}

async fn probe(hub: Server, staleness: Arc<Mutex<Option<Staleness>>>) {
    loop {
        let found = doubt_after(hub_record::silent_since(&hub).await);
        *staleness.lock() = found;
        tokio::time::sleep(PROBE_PERIOD).await;
    }
}

fn doubt_after(silence: Result<Option<eskadra_api::Time>, ApiError>) -> Option<Staleness> {
    match silence {
        Ok(since) => since.map(|since| {
            Staleness::Unattended(format!(
                "Eskadra's hub process has not been heard from for {}.",
                eskadra_plan::explain::age(&since)
            ))
        }),
        Err(error) if error.is_forbidden() => Some(Staleness::Unverified),
        Err(error) if error.status().is_some() => {
            Some(Staleness::Unattended(format!("The hub refuses the dashboard: {error}.")))
        }
        Err(error) => Some(Staleness::CutOff(format!("The hub is out of reach: {error}."))),
    }
}
