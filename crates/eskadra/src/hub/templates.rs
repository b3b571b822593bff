//! Watches the kinds that are in use as templates, and no others.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use eskadra_api::keys::annotation;
use eskadra_api::selector::{Reach, Subject};
use eskadra_api::versions::Conversion;
use eskadra_api::{ApiKind, GroupKind, MetaExt, ObjectKey, TemplateKey, kinds};
use eskadra_interpreter::{Template, companions, external_secret};
use eskadra_propagation::Skips;
use eskadra_runtime::{ApiError, Catalog, Entry, Priority, RawObject, Scope, Store, Subscription, Task};
use parking_lot::RwLock;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout};

use super::stored_template::{Marks, StoredTemplate};
use super::versions::{self, Conversions};
use super::{Hub, list_both, triggers};

/// How soon a kind that is wanted but not served, or whose watch fails, is looked up again.
const IMPATIENT: Duration = Duration::from_secs(2);
/// How soon otherwise, for the sake of new versions.
const PATIENT: Duration = Duration::from_secs(30);
const GATHERING: Duration = Duration::from_millis(50);
/// Among many objects a round is slow, and is followed by a rest of this many times its length.
const REST_FOR_EACH_ROUND: u32 = 20;

/// The templates of one kind.
pub(super) struct Shelf {
    pub store: Arc<Store<StoredTemplate>>,
    /// See [`Template`] for these three.
    pub api_versions: Vec<String>,
    retired: usize,
    conversion: Conversion,
}

impl Shelf {
    /// An empty one, if the kind can be watched.
    pub(super) fn new(hub: &Hub, catalog: &Catalog, kind: &GroupKind, conversion: Conversion) -> Option<Self> {
        let version = versions::to_read(hub, catalog, watched_as(catalog, kind, &hub.skips)?, &conversion);
        let mut api_versions = api_versions(catalog, kind);
        let retired = Vec::from_iter(versions::known(hub, kind).into_iter().filter(|own| !api_versions.contains(own)));
        api_versions.extend_from_slice(&retired);
        Some(Self { store: Store::new(&hub.server, version), api_versions, retired: retired.len(), conversion })
    }

    fn reads_as(&self, other: &Self) -> bool {
        self.store.kind() == other.store.kind()
            && (&self.api_versions, self.retired, &self.conversion)
                == (&other.api_versions, other.retired, &other.conversion)
    }

    pub(super) fn open(&self, stored: &StoredTemplate) -> Result<Template, serde_json::Error> {
        let (object, origins) = stored.object.parse()?;
        Ok(Template {
            retired: self.retired,
            conversion: self.conversion.clone(),
            ..Template::new(object, origins, self.api_versions.clone())?
        })
    }

    pub(super) fn key_of(&self, stored: &Entry<StoredTemplate>) -> TemplateKey {
        TemplateKey { kind: self.store.kind().group_kind(), object: stored.key.clone() }
    }

    pub(super) fn subject<'a>(&'a self, key: &'a TemplateKey, marks: &'a Marks) -> Subject<'a> {
        Subject { key, api_versions: &self.api_versions, labels: marks.labels() }
    }

    pub(super) fn is_loading(&self) -> bool {
        !self.store.is_synced() && !self.store.is_failing()
    }

    pub(super) fn within(&self, reach: &Reach) -> Vec<Arc<Entry<StoredTemplate>>> {
        let namespace = reach.namespace.as_deref();
        let mut found = match &reach.name {
            // A name can be looked up, unless it could be in any namespace.
            Some(name) if namespace.is_some() || !self.store.kind().namespaced => {
                Vec::from_iter(self.store.get(&ObjectKey::new(namespace, name)))
            }
            _ => self.store.list(namespace),
        };
        found.retain(|template| reach.covers(&template.key));
        found
    }
}

#[derive(Default)]
pub(super) struct Templates {
    shelves: RwLock<HashMap<GroupKind, Arc<Shelf>>>,
    /// Why the templates of a kind that is wanted cannot be read, where that will not pass by itself.
    faults: RwLock<HashMap<GroupKind, String>>,
    wanted: Notify,
    /// The hub's kinds; `None` until they are first known.
    pub catalog: watch::Sender<Option<Catalog>>,
}

impl Templates {
    pub(super) fn shelf(&self, kind: &GroupKind) -> Option<Arc<Shelf>> {
        self.shelves.read().get(kind).cloned()
    }

    pub(super) fn fault(&self, kind: &GroupKind) -> Option<String> {
        self.faults.read().get(kind).cloned()
    }

    /// Has the versions at which kinds are read chosen again.
    pub(super) fn review_versions(&self) {
        self.wanted.notify_one();
    }

    /// From now on its changes give turns, for as long as the subscription is held.
    pub(super) fn install(hub: &Arc<Hub>, shelf: Shelf) -> Subscription {
        let store = shelf.store.clone();
        hub.templates.shelves.write().insert(store.kind().group_kind(), Arc::new(shelf));
        triggers::on_templates(hub, &store)
    }

    pub(super) fn reached_by(&self, reach: &Reach) -> Vec<Arc<Shelf>> {
        match &reach.kind {
            Some(kind) => Vec::from_iter(self.shelf(kind)),
            None => self.shelves.read().values().cloned().collect(),
        }
    }

    /// Gives every policy a turn, as a change of the hub's kinds does.
    pub(super) fn review_policies(&self) {
        self.catalog.send_modify(|_| {});
    }

    /// Says that something names this kind. If the hub is not known to serve it, that is checked again.
    pub(super) fn want(&self, kind: &GroupKind) {
        if !self.shelves.read().contains_key(kind) {
            self.wanted.notify_one();
        }
    }
}

impl Hub {
    /// Asks the hub's server for a template, at any version that it serves. `None` is proof that there is none.
    pub(super) async fn read_template(&self, key: &TemplateKey) -> Result<Option<RawObject>, ApiError> {
        if let Some(shelf) = self.templates.shelf(&key.kind) {
            match shelf.store.fetch(&key.object).await {
                Err(ApiError::NotServed(_)) => {}
                found => return found,
            }
        } else if self.server.is_draft() {
            return Ok(None);
        }
        let Some(kind) = self.server.serving(&key.kind).await? else { return Ok(None) };
        match self.server.api(&kind).get(&key.object).await {
            Err(ApiError::InvalidName(_)) => Ok(None),
            found => found,
        }
    }
    /// Whether the templates of a kind that is wanted are about to be known, but are not yet.
    pub(super) fn is_loading(&self, kind: &GroupKind) -> bool {
        let can_be_watched = |catalog: &Catalog| watched_as(catalog, kind, &self.skips).is_some();
        match self.templates.shelf(kind) {
            Some(shelf) => shelf.is_loading(),
            None => self.templates.catalog.borrow().as_ref().is_none_or(can_be_watched),
        }
    }
}

/// The preferred version of a kind, if it can be watched.
fn watched_as<'a>(catalog: &'a Catalog, kind: &GroupKind, skips: &Skips) -> Option<&'a ApiKind> {
    let preferred = catalog.versions(kind).first().filter(|served| served.stored).map(|served| &served.kind)?;
    // Namespaces follow the hub, and policies take their priority from a class, even where no policy may select them.
    (skips.allows_kind(kind, &preferred.api_version())
        || [&kinds::NAMESPACE, &kinds::PRIORITY_CLASS].contains(&preferred))
    .then_some(preferred)
}

pub(super) fn api_versions(catalog: &Catalog, kind: &GroupKind) -> Vec<String> {
    catalog.versions(kind).iter().map(|served| served.kind.api_version()).collect()
}

pub(super) async fn run(hub: &Arc<Hub>) {
    let mut watches: HashMap<GroupKind, (Subscription, Task)> = HashMap::new();
    let mut catalog = Catalog::default();
    let (mut fetched_at, mut was_asked): (Option<Instant>, bool) = (None, false);
    let (mut required, mut conversions) = (BTreeSet::new(), Conversions::default());
    loop {
        let is_lacking = |kind: &GroupKind, catalog: &Catalog| {
            catalog.versions(kind).is_empty() || hub.templates.shelf(kind).is_some_and(|shelf| shelf.store.is_failing())
        };
        let patience = |required: &BTreeSet<GroupKind>, catalog: &Catalog, was_asked: bool| {
            if was_asked || required.iter().any(|kind| is_lacking(kind, catalog)) { IMPATIENT } else { PATIENT }
        };
        if fetched_at.is_none_or(|at| at.elapsed() >= patience(&required, &catalog, was_asked)) {
            match Catalog::fetch(&hub.server, &catalog).await {
                Ok(fresh) => {
                    catalog = fresh;
                    hub.templates
                        .catalog
                        .send_if_modified(|known| known.replace(catalog.clone()).as_ref() != Some(&catalog));
                }
                Err(error) => tracing::warn!(%error, "cannot discover the hub's kinds; the known ones stay"),
            }
            (fetched_at, was_asked) = (Some(Instant::now()), false);
        }

        let began = Instant::now();
        let mut wanted;
        (required, wanted) = wanted_kinds(hub);
        let may_be_served =
            |kind: &GroupKind| !catalog.versions(kind).is_empty() || catalog.stale_groups().contains(&kind.group);
        wanted.retain(|kind| required.contains(kind) || may_be_served(kind));
        // Whoever began to want a kind just now found its shelf, and so has not asked. Another round finds that out.
        if watches.extract_if(|kind, _| !wanted.contains(kind)).count() > 0 {
            hub.templates.shelves.write().retain(|kind, _| wanted.contains(kind));
            hub.templates.wanted.notify_one();
        }
        // A required kind that discovery no longer lists keeps its shelf, and so its last known state.
        let rest = GATHERING.max(began.elapsed() * REST_FOR_EACH_ROUND);
        conversions.keep_only(&wanted);
        for kind in &wanted {
            let Some(conversion) = conversions.of(hub, &catalog, kind).await else {
                was_asked |= !catalog.versions(kind).is_empty();
                continue;
            };
            let is_new = |shelf: &Shelf| hub.templates.shelf(kind).is_none_or(|old| !old.reads_as(shelf));
            if let Some(shelf) = Shelf::new(hub, &catalog, kind, conversion).filter(is_new) {
                watches.insert(kind.clone(), open_shelf(hub, shelf));
            }
        }
        note_faults(hub, &catalog, &wanted);
        if timeout(patience(&required, &catalog, was_asked), hub.templates.wanted.notified()).await.is_ok() {
            was_asked = true;
            // In a burst every Work may ask, and each round reads them all.
            tokio::time::sleep(rest).await;
        }
    }
}

/// Tells the templates and the policies of each kind that has become unreadable, or readable again.
fn note_faults(hub: &Hub, catalog: &Catalog, wanted: &BTreeSet<GroupKind>) {
    let is_discovered = hub.templates.catalog.borrow().is_some();
    let fault = |kind: &GroupKind| {
        if catalog.versions(kind).is_empty() {
            return is_discovered.then(|| format!("the hub does not serve {kind} at present"));
        }
        let store = &hub.templates.shelf(kind)?.store;
        // A webhook that hangs shows as a timeout, or as a cache of the server's that never gets ready.
        let may_convert = kind.has_changing_versions() && catalog.versions(kind).len() > 1;
        let silence = || {
            store
                .lasting_failure()
                .filter(|_| may_convert)
                .map(|cause| format!("{cause}; check its conversion webhook"))
        };
        store
            .lasting_refusal()
            .or_else(silence)
            .map(|cause| format!("the hub cannot list {} {}: {cause}", store.kind().api_version(), kind.kind))
    };
    let new = HashMap::from_iter(wanted.iter().filter_map(|kind| Some((kind.clone(), fault(kind)?))));
    let old = std::mem::replace(&mut *hub.templates.faults.write(), new.clone());
    if old != new {
        let concerned = hub.bound_templates().filter(|template| old.get(&template.kind) != new.get(&template.kind));
        concerned.for_each(|template| hub.queue.add(template, Priority::Resync));
        for kind in old.into_keys().filter(|kind| !new.contains_key(kind)) {
            triggers::wake(hub, &Reach { kind: Some(kind), namespace: None, name: None });
        }
        hub.templates.review_policies();
    }
}

/// The kinds that policies select or bindings name; and those together with the ones that dependencies may be of.
pub(super) fn wanted_kinds(hub: &Hub) -> (BTreeSet<GroupKind>, BTreeSet<GroupKind>) {
    let (mut required, mut keeps_together) = (BTreeSet::from([kinds::NAMESPACE.group_kind()]), false);
    for policy in list_both(&hub.policies) {
        required.extend(policy.spec.resource_selectors.iter().map(|selector| selector.group_kind()));
        keeps_together |= policy.metadata.annotation(annotation::KEEP_TOGETHER) == Some("true");
        required.extend(policy.spec.schedule_priority.iter().map(|_| kinds::PRIORITY_CLASS.group_kind()));
    }
    required.extend(hub.bound_templates().map(|template| template.kind));
    let mut wanted = required.clone();
    for work in hub.works.list(None) {
        keeps_together |= work.pods().is_some();
        wanted.extend(work.template.iter().filter(|_| work.outlives).map(|template| template.kind.clone()));
        wanted.extend(work.needs.iter().flat_map(|needs| &needs.references).map(|reference| reference.group_kind()));
    }
    wanted.extend(hub.rollouts.kinds.lock().iter().cloned());
    wanted.extend(companions::kinds().into_iter().filter(|_| keeps_together));
    if wanted.contains(&kinds::SECRET.group_kind()) {
        wanted.insert(external_secret::kind());
    }
    (required, wanted)
}

fn open_shelf(hub: &Arc<Hub>, shelf: Shelf) -> (Subscription, Task) {
    let (store, kind, hub) = (shelf.store.clone(), shelf.store.kind().group_kind(), hub.clone());
    tracing::info!(%kind, "watching templates");
    let subscription = Templates::install(&hub, shelf);
    let task = eskadra_runtime::spawn(async move {
        let _watch = store.follow(Scope::default());
        store.synced_or_failing().await;
        if !store.is_synced() {
            hub.templates.review_versions();
            hub.templates.review_policies();
            store.synced().await;
            hub.templates.review_policies();
        }
        // Only now can it be told that a template was deleted while nobody watched.
        let delivered = hub.works.list(None).into_iter().filter_map(|work| work.template.clone());
        for template in hub.bound_templates().chain(delivered) {
            if template.kind == kind && store.get(&template.object).is_none() {
                hub.queue.add(template, Priority::Resync);
            }
        }
        std::future::pending::<()>().await;
    });
    (subscription, task)
}
