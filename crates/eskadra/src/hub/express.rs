//! Delivers plain edits while a new leader still reads the hub, which takes a while if the hub is large.
//!
//! It decides nothing. It renders an edited template for the Works that exist, under the binding as it is stored, and
//! only if the edit changes neither the claim nor the binding. The template, the binding and the Works are read live. Whatever it leaves
//! alone, or fails at, has the first of the ordinary turns.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use eskadra_api::binding::Binding;
use eskadra_api::keys::annotation;
use eskadra_api::versions::Conversion;
use eskadra_api::work::Work;
use eskadra_api::{GroupKind, MetaExt, ObjectKey, TemplateKey, names};
use eskadra_binding::{Share, Snapshot};
use eskadra_interpreter::Site;
use eskadra_propagation as propagation;
use eskadra_runtime::records::reaching;
use eskadra_runtime::{ApiError, Cached, Catalog, Entry, Priority, Queue, Store};
use futures::future::join_all;
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use super::deletion::owner_of;
use super::reconcile::Pass;
use super::templates::Shelf;
use super::{Hub, SIDE_CONCURRENCY, list_both, unreadable, values};

/// How long the controllers wait for the templates once all else is known. They can do without a kind that is slow.
const TEMPLATE_PATIENCE: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(20);

/// Returns when the ordinary turns can begin. The two never run at once.
pub(super) async fn run_until_synced(hub: &Arc<Hub>, since: Option<&str>) {
    let policies = list_both(&hub.policies);
    let kinds: BTreeSet<GroupKind> =
        policies.flat_map(|own| Vec::from_iter(own.spec.resource_selectors.iter().map(|it| it.group_kind()))).collect();
    let edited = Mutex::default();
    let synced = async {
        hub.synced().await;
        let listed = async {
            while kinds.iter().any(|kind| hub.is_loading(kind)) {
                sleep(POLL).await;
            }
        };
        let _ = timeout(TEMPLATE_PATIENCE, listed).await;
    };
    let serve = async {
        serve(hub, &kinds, since, &edited).await;
        std::future::pending().await
    };
    tokio::select! {
        () = synced => {}
        () = serve => {}
    }
    join_all(edited.into_inner().into_iter().map(|key| hand_over(hub, key))).await;
}

async fn hand_over(hub: &Hub, key: TemplateKey) {
    // A watch that lags would have the first turn send the older template again.
    if let Some(shelf) = hub.templates.shelf(&key.kind) {
        let _ = shelf.store.refresh(&key.object).await;
    }
    hub.queue.add(key, Priority::Change);
}

async fn serve(
    hub: &Arc<Hub>,
    kinds: &BTreeSet<GroupKind>,
    since: Option<&str>,
    edited: &Mutex<BTreeSet<TemplateKey>>,
) {
    let Ok(catalog) = Catalog::fetch(&hub.server, &Catalog::default()).await else { return };
    let shelf_of =
        |kind: &GroupKind| Some((kind.clone(), Arc::new(Shelf::new(hub, &catalog, kind, Conversion::ByServer)?)));
    let (shelves, queue) = (BTreeMap::from_iter(kinds.iter().filter_map(shelf_of)), &Queue::new("express"));
    let watches = shelves.iter().map(|(kind, shelf)| {
        let hint = move |object| {
            let key = TemplateKey { kind: kind.clone(), object };
            if hub.federated.covers(&key) {
                queue.add(key, Priority::Change);
            }
        };
        shelf.store.api().hint_at_edits(since, hint)
    });
    let turns = queue.clone().run(SIDE_CONCURRENCY, |key: TemplateKey, _| {
        edited.lock().insert(key.clone());
        turn(hub.clone(), shelves.get(&key.kind).cloned(), key)
    });
    tokio::join!(join_all(watches), turns);
}

async fn turn(hub: Arc<Hub>, shelf: Option<Arc<Shelf>>, key: TemplateKey) -> Result<(), ApiError> {
    let Some(shelf) = shelf else { return Ok(()) };
    let (bindings, name) = (hub.bindings.of(key.object.namespace()), names::binding_name(&key, |_| false));
    let binding_key = ObjectKey::new(key.object.namespace(), &name);
    let found = tokio::try_join!(read_live(&shelf.store, &key.object), read_live(bindings, &binding_key))?;
    let (Some(stored), Some(entry)) = found else { return Ok(()) };
    let binding = entry.binding.parse()?;
    if stored.deleting
        || entry.deleting
        || entry.damage.is_some()
        || unreadable::among_records(&hub, &key).is_some()
        || entry.template.as_ref() != Some(&key)
        || owner_of(&binding) != Some(&stored.uid)
    {
        return Ok(());
    }
    let template = shelf.open(&stored)?;
    let interpreter = hub.interpreter(template.api_version(), &key.kind.kind);
    let pass = Pass { hub: &hub, shelf: &shelf, stored, template, interpreter, bound: Some((entry, binding)) };
    let Some(binding) = pass
        .binding()
        .filter(|binding| is_at_rest(binding) && !pass.may_be_staged(binding) && pass.leaves_as_it_is(binding))
    else {
        return Ok(());
    };

    let overrides = reaching(&hub.overrides, &key);
    let snapshot = Snapshot {
        template: &pass.template,
        interpreter: &pass.interpreter,
        binding: Some(binding),
        overrides: &values(&overrides),
        autoscalers: &BTreeMap::new(),
    };
    let targets = eskadra_binding::targets(binding);
    let updates = targets.into_iter().map(|(cluster, replicas)| update(&hub, &snapshot, cluster, replicas));
    join_all(updates).await.into_iter().collect::<Result<(), _>>().map_err(|error| error.redacted(&key.kind))
}

/// The cache learns nothing from it.
async fn read_live<T: Cached>(store: &Store<T>, key: &ObjectKey) -> Result<Option<Arc<Entry<T>>>, ApiError> {
    store.fetch(key).await?.map(|object| store.read(&object)).transpose()
}

/// Whether its Works depend on no other Work, and on no eviction.
fn is_at_rest(binding: &Binding) -> bool {
    binding.spec.required_by.is_empty()
        && binding.spec.graceful_eviction_tasks.is_empty()
        && binding.metadata.annotation(annotation::AUTOSCALER).is_none()
}

impl Pass<'_> {
    /// What has no replicas may be a dependency of a staged workload, whose binding is not known yet.
    fn may_be_staged(&self, binding: &Binding) -> bool {
        let rollouts = &self.hub.rollouts;
        binding.metadata.annotation(annotation::ROLLOUT).is_some()
            || rollouts.policy_for(self.template.subject()).is_some()
            || (binding.spec.replicas.is_none() && rollouts.has_policies())
    }

    /// Whether the template keeps its claim, and gives the binding that it has.
    fn leaves_as_it_is(&self, binding: &Binding) -> bool {
        let (Some(policy), activation) = self.choose_policy() else { return false };
        let (policy, mut fresh) = (&policy.value, binding.clone());
        propagation::record_claim(&mut fresh, Some(policy), &activation);
        propagation::attach(&mut fresh, &self.template);
        !activation.is_dormant
            && propagation::claim_patch(&self.template.metadata, Some(policy), &activation).is_none()
            && matches!(self.take_terms(&mut fresh, policy, &activation), Ok(None))
            && fresh == *binding
    }
}

async fn update(hub: &Hub, snapshot: &Snapshot<'_>, cluster: &str, replicas: Option<i32>) -> Result<(), ApiError> {
    let template = &snapshot.template.key;
    let key = ObjectKey::namespaced(&names::execution_namespace(cluster), &names::work_name(template, |_| false));
    let Some(cluster) = hub.cluster(cluster).filter(|own| !own.deleting) else {
        return Ok(());
    };
    let Some(entry) = read_live(&hub.works, &key).await? else { return Ok(()) };
    let old: Work = entry.work.parse()?;
    let site = Site { cluster: &cluster, work: Some(&old), lack: None };
    if entry.deleting
        || entry.damage.is_some()
        || old.api_version_sent() != Some(snapshot.template.api_version())
        || entry.template.as_ref() != Some(template)
        || site.replicas() != replicas
        || site.is_receiving()
    {
        return Ok(());
    }
    let share = Share { replicas, receiving: false };
    let Ok(mut work) = snapshot.render(&cluster, share, Some(&old), |_| false) else {
        return Ok(());
    };
    // Its dependencies and companions may have been edited with it, and must not be left far behind.
    let stands_alone = [&old, &work].iter().all(|own| own.dependencies().is_empty() && own.pods().is_none());
    // What it newly refers to may be new itself, and would not go out for a while.
    let references = |own: &Work| snapshot.interpreter.dependencies(own.manifests().first()?).ok();
    if work != old
        && stands_alone
        && old.metadata.annotation(annotation::PART).is_none()
        && references(&work) == references(&old)
    {
        work.set_prerequisites(std::iter::empty());
        snapshot.stamp(&mut work, &site, share, eskadra_api::now_in_millis());
        if eskadra_binding::fit_to_store(&mut work).is_ok() {
            hub.works.replace(&key, &work).await?;
        }
    }
    Ok(())
}
