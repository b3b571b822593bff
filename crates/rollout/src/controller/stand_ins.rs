//! Keeps the [stand-ins](crate::stand_ins), in a queue of their own, so that no delivery waits for them.
//!
//! What Helm has installed has them from the start. Any other workload gets them with the first edit of its pods, so
//! that its delivery costs no write more.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use eskadra_api::keys::label;
use eskadra_api::{ApiKind, ObjectKey, TemplateKey, kinds};
use eskadra_runtime::{ApiError, Packed, Priority, Queue, RawObject, Scope};
use eskadra_state::{Cached, Change, SIDE_CONCURRENCY, STATUS_DELAY, State, Store, StoredTemplate, Subscription};
use parking_lot::Mutex;
use serde_json::Value;

use crate::stand_ins::{StandIn, Write, kind_for, next_write};

/// More than a workload can need at once, so that a server which alters what it is sent causes no loop.
const MAX_WRITES: usize = 128;

struct Stored {
    /// Without its pods.
    object: Packed<Value>,
    /// The workload and its UID.
    owner: Option<(TemplateKey, String)>,
}

impl Cached for Stored {
    type Index = String;

    fn read(kind: &ApiKind, raw: &RawObject) -> Result<Self, serde_json::Error> {
        let mut object: Value = raw.parse_unmanaged()?;
        eskadra_interpreter::fields::remove(&mut object, "", &["spec", "data"]);
        let owner = &object["metadata"]["ownerReferences"][0];
        let owner = owner["kind"].as_str().zip(owner["name"].as_str()).zip(owner["uid"].as_str());
        let namespace = raw.identity.namespace.as_deref();
        let owner =
            owner.map(|((kind, name), uid)| (TemplateKey::new("apps/v1", kind, namespace, name), uid.to_owned()));
        Ok(Self { object: Packed::new(&object, kind)?, owner })
    }

    fn indexes(&self) -> Vec<String> {
        Vec::from_iter(self.owner.iter().map(|(_, uid)| uid.clone()))
    }
}

/// The stand-ins of one kind. They are watched once a workload that could have some is a template.
struct Watched {
    store: Arc<Store<Stored>>,
    watch: OnceLock<Subscription>,
}

struct StandInController {
    state: Arc<State>,
    queue: Arc<Queue<TemplateKey>>,
    kinds: [Watched; 2],
    /// Each workload as it was before its first edit, until that is recorded.
    earlier: Mutex<HashMap<TemplateKey, Packed<Value>>>,
}

pub async fn run(state: &Arc<State>) {
    let watched = |kind| Watched { store: Store::on(&state.backend, kind), watch: OnceLock::new() };
    let controller = Arc::new(StandInController {
        state: state.clone(),
        queue: Queue::new("stand_in"),
        kinds: [&kinds::REPLICA_SET, &kinds::CONTROLLER_REVISION].map(watched),
        earlier: Mutex::default(),
    });
    let listener = controller.clone();
    let _templates = state.templates.subscribe(move |key, change| listener.template_changed(key, change));
    let _stand_ins = controller.kinds.each_ref().map(|watched| {
        let queue = controller.queue.clone();
        watched.store.subscribe(move |change| {
            let owners = change.versions().filter_map(|stored| stored.owner.as_ref());
            owners.for_each(|(workload, _)| queue.add_after(workload.clone(), Priority::Status, STATUS_DELAY));
        })
    });
    for key in state.bound_templates().filter(|key| controller.store_for(key).is_some()) {
        if state.templates.get(&key).is_some_and(|stored| stored.helm_release().is_some()) {
            controller.queue.add(key, Priority::Resync);
        }
    }
    controller.queue.clone().run(SIDE_CONCURRENCY, |key, _| controller.clone().reconcile(key)).await;
}

impl StandInController {
    fn store_for(&self, workload: &TemplateKey) -> Option<&Arc<Store<Stored>>> {
        let kind = kind_for(&workload.kind)?;
        let Watched { store, watch } = self.kinds.iter().find(|watched| watched.store.kind() == kind)?;
        watch.get_or_init(|| store.follow(Scope { labels: Some(label::STAND_IN.to_owned()), ..Scope::default() }));
        Some(store)
    }

    fn template_changed(&self, key: &TemplateKey, change: &Change<StoredTemplate>) {
        let Some((store, new)) = self.store_for(key).zip(change.new) else { return };
        let has_some = !store.lookup(&new.uid).is_empty();
        let edited = change.old.filter(|old| old.uid == new.uid && old.pod_template != new.pod_template);
        if let Some((old, _)) = edited.filter(|_| !has_some).and_then(|old| old.object.parse().ok())
            && let Ok(packed) = Packed::new(&old, &key.kind)
        {
            self.earlier.lock().entry(key.clone()).or_insert(packed);
        }
        // Helm may be about to look.
        let is_awaited = new.helm_release().is_some_and(|release| self.state.helm.why_awaited(release).is_some());
        if has_some && is_awaited {
            self.queue.add(key.clone(), Priority::Change);
        } else if has_some || new.helm_release().is_some() || edited.is_some() {
            self.queue.add_after(key.clone(), Priority::Status, STATUS_DELAY);
        }
    }

    async fn reconcile(self: Arc<Self>, key: TemplateKey) -> Result<(), ApiError> {
        let is_sent = self.state.federated.covers(&key) && self.state.binding_of(&key).is_some();
        let stored = self.state.templates.get(&key).filter(|stored| is_sent && !stored.deleting);
        if let Some((store, stored)) = self.store_for(&key).zip(stored) {
            if !store.is_synced() {
                return Err(ApiError::Outdated);
            }
            let earlier = self.earlier.lock().get(&key).map(Packed::parse).transpose()?;
            let earlier = earlier.filter(|earlier| earlier["metadata"]["uid"] == *stored.uid);
            if stored.helm_release().is_some() || earlier.is_some() || !store.lookup(&stored.uid).is_empty() {
                write_all(store, &key, &stored.object.parse()?.0, earlier.as_ref()).await?;
            }
        }
        self.earlier.lock().remove(&key);
        Ok(())
    }
}

async fn write_all(
    store: &Store<Stored>,
    key: &TemplateKey,
    workload: &Value,
    earlier: Option<&Value>,
) -> Result<(), ApiError> {
    let uid = workload["metadata"]["uid"].as_str().unwrap_or_default().to_owned();
    let stored = |name: &str| store.get(&ObjectKey::new(key.object.namespace(), name)).ok_or(ApiError::Outdated);
    for _ in 0..MAX_WRITES {
        let entries = store.lookup(&uid);
        let existing =
            entries.iter().filter(|entry| !entry.deleting).map(|entry| Ok(StandIn::of(&entry.object.parse()?)));
        match next_write(workload, earlier, &existing.collect::<Result<Vec<_>, ApiError>>()?) {
            None => return Ok(()),
            Some(Write::Create(object)) => drop(store.create(&TemplateKey::of(&object).object, &object).await?),
            Some(Write::Patch { name, patch }) => drop(store.patch(&*stored(&name)?, patch).await?),
            Some(Write::Status { name, status }) => drop(store.write_status(&*stored(&name)?, &status).await?),
            Some(Write::Delete { name }) => {
                let oldest = stored(&name)?;
                store.delete(&oldest).await?;
                store.forget(&oldest);
            }
        }
    }
    Err(ApiError::Outdated)
}
