//! One kind on one server: a cache that follows it, and writes whose replies go straight into that cache.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use eskadra_api::{ApiKind, MetaExt, ObjectKey, ObjectMeta};
use futures::StreamExt;
use kube::runtime::watcher::{self, Event};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::Instant;

use crate::api::{DEADLINE, PAGE_SIZE};
use crate::cache::{Cache, Source};
use crate::draft::Draft;
use crate::metrics::METRICS;
use crate::{Api, ApiError, Cached, Change, Entry, RawObject, Server, Subscription, Task, Unreadable, describe};

/// Watches are renewed this often, which bounds how long one can hang unnoticed.
const WATCH_SECONDS: u32 = 60;
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(8);
/// Fewer failures in a row than this may be a passing fault.
const LASTING: u32 = 3;

/// The objects of a kind that a store follows. The default is all of them.
#[derive(Clone, Default)]
pub struct Scope {
    pub namespace: Option<String>,
    pub labels: Option<String>,
    pub fields: Option<String>,
}

#[derive(Default)]
struct Progress {
    synced: bool,
    failure: Option<String>,
    /// How often in a row the list has failed, and how many of the last were refusals.
    failures: u32,
    refusals: u32,
}

struct Failure {
    message: String,
    is_refusal: bool,
}

impl From<ApiError> for Failure {
    fn from(error: ApiError) -> Self {
        Self { message: error.to_string(), is_refusal: error.status().is_some() && !error.is_outage() }
    }
}

pub struct Store<T: Cached> {
    api: Api,
    /// Takes the writes instead, if the server is a draft.
    draft: Option<Draft>,
    cache: Cache<T>,
    /// The objects whose present version `cache` cannot read. It keeps the last one that it could.
    unreadable: Cache<Unreadable>,
    progress: watch::Sender<Progress>,
}

impl<T: Cached> Store<T> {
    /// An empty store. Subscribe to it, then start [`Store::follow`].
    pub fn new(server: &Server, kind: &ApiKind) -> Arc<Self> {
        let draft = server.draft.clone().map(Draft::new);
        let progress = watch::Sender::new(Progress { synced: draft.is_some(), ..Progress::default() });
        Arc::new(Self { api: server.api(kind), draft, cache: Cache::new(), unreadable: Cache::new(), progress })
    }

    pub fn api(&self) -> &Api {
        &self.api
    }

    pub fn kind(&self) -> &ApiKind {
        &self.api.kind
    }

    pub fn get(&self, key: &ObjectKey) -> Option<Arc<Entry<T>>> {
        self.cache.get(key)
    }

    /// The same, unless it is only the last version that could be read. For whoever is about to write to the object.
    pub fn current(&self, key: &ObjectKey) -> Option<Arc<Entry<T>>> {
        self.get(key).filter(|_| self.unreadable.get(key).is_none())
    }

    /// The objects of one namespace, or all, in order of their keys.
    pub fn list(&self, namespace: Option<&str>) -> Vec<Arc<Entry<T>>> {
        self.cache.list(namespace)
    }

    pub fn lookup(&self, index: &T::Index) -> Vec<Arc<Entry<T>>> {
        self.cache.lookup(index)
    }

    pub fn is_empty(&self) -> bool {
        self.cache.is_empty()
    }

    /// Calls `handler` for every change, our own writes included. It should do no more than fill queues.
    pub fn subscribe(&self, handler: impl Fn(&Change<T>) + Send + Sync + 'static) -> Subscription {
        self.cache.subscribe(handler)
    }

    /// The objects of one namespace, or all, that exist and cannot be read. Nothing that depends on one may go on.
    pub fn unreadable(&self, namespace: Option<&str>) -> Vec<Arc<Entry<Unreadable>>> {
        self.unreadable.list(namespace)
    }

    pub fn why_unreadable(&self, key: &ObjectKey) -> Option<String> {
        self.unreadable.get(key).map(|entry| entry.cause.clone())
    }

    /// Calls `handler` whenever an object becomes unreadable, changes while it is, or ceases to be.
    pub fn subscribe_to_unreadable(
        &self,
        handler: impl Fn(&Change<Unreadable>) + Send + Sync + 'static,
    ) -> Subscription {
        self.unreadable.subscribe(handler)
    }

    /// Whether a whole list has been read. Until then, absence from the cache means nothing.
    pub fn is_synced(&self) -> bool {
        self.progress.borrow().synced
    }

    pub fn is_failing(&self) -> bool {
        self.progress.borrow().failure.is_some()
    }

    /// Why the watch is failing, if it is.
    pub fn failure(&self) -> Option<String> {
        self.progress.borrow().failure.clone()
    }

    /// The same, if the server keeps refusing the list. That will not pass by itself, as an outage does.
    pub fn lasting_refusal(&self) -> Option<String> {
        let progress = self.progress.borrow();
        progress.failure.clone().filter(|_| progress.refusals >= LASTING)
    }

    /// The same, if the list keeps failing in any way.
    pub fn lasting_failure(&self) -> Option<String> {
        let progress = self.progress.borrow();
        progress.failure.clone().filter(|_| progress.failures >= LASTING)
    }

    pub async fn synced(&self) {
        // The sender is `self`, so the wait cannot fail.
        let _ = self.progress.subscribe().wait_for(|progress| progress.synced).await;
    }

    pub async fn synced_or_failing(&self) {
        let _ = self.progress.subscribe().wait_for(|progress| progress.synced || progress.failure.is_some()).await;
    }

    /// Keeps the cache current for as long as the task is held.
    pub fn follow(self: &Arc<Self>, scope: Scope) -> Task {
        let store = self.clone();
        crate::spawn(async move {
            if store.draft.is_some() {
                return;
            }
            let (server, kind) = (store.api.server.role, &store.kind().kind);
            let (mut pause, mut last_error) = (FIRST_RETRY, None);
            loop {
                let started = Instant::now();
                let mut clients = store.api.server.client.subscribe();
                let client = clients.borrow_and_update().clone();
                let Failure { message: error, is_refusal } = tokio::select! {
                    error = store.list_and_watch(client, &scope) => error,
                    _ = clients.changed() => continue,
                };
                // Only a watch that lasted is a recovery: a list that works just once must not end the backoff.
                if started.elapsed() > DEADLINE && !store.is_failing() {
                    (pause, last_error) = (FIRST_RETRY, None);
                }
                if last_error.replace(error.clone()).as_ref() != Some(&error) {
                    tracing::warn!(server, %kind, error, "watch failed; the last known state stays");
                }
                METRICS.watch_errors.with_label_values(&[server]).inc();
                store.progress.send_modify(|progress| {
                    progress.failure = Some(error);
                    progress.failures = progress.failures.saturating_add(1);
                    progress.refusals = if is_refusal { progress.refusals.saturating_add(1) } else { 0 };
                });
                tokio::time::sleep(pause).await;
                pause = (pause * 2).min(LAST_RETRY);
            }
        })
    }

    /// Returns at the first error. Starting again from a list also heals what a resumed watch would miss, such as a
    /// server that was restored to an earlier state.
    async fn list_and_watch(&self, client: kube::Client, scope: &Scope) -> Failure {
        let api = match &scope.namespace {
            Some(namespace) => kube::Api::<RawObject>::namespaced_with(client, namespace, self.kind()),
            None => kube::Api::all_with(client, self.kind()),
        };
        let config = watcher::Config {
            label_selector: scope.labels.clone(),
            field_selector: scope.fields.clone(),
            timeout: Some(WATCH_SECONDS),
            page_size: Some(PAGE_SIZE),
            ..watcher::Config::default()
        };
        let mut events = pin!(watcher::watcher(api, config));
        let mut listing = true;
        loop {
            let deadline = if listing { DEADLINE } else { Duration::MAX };
            match tokio::time::timeout(deadline, events.next()).await {
                Ok(Some(Ok(event))) => {
                    listing = matches!(event, Event::Init | Event::InitApply(_));
                    self.take(event);
                }
                Ok(Some(Err(error))) => return describe_watch_error(error),
                Ok(None) => return Failure { message: "the watch ended".to_owned(), is_refusal: false },
                Err(_) => return ApiError::TimedOut(deadline).into(),
            }
        }
    }

    fn take(&self, event: Event<RawObject>) {
        match event {
            Event::Init => {
                self.cache.begin_list();
                self.unreadable.begin_list();
            }
            Event::InitApply(object) => self.take_object(&object, Source::List),
            Event::InitDone => {
                self.cache.end_list();
                self.unreadable.end_list();
                self.progress.send_replace(Progress { synced: true, ..Progress::default() });
            }
            Event::Apply(object) => self.take_object(&object, Source::Watch),
            Event::Delete(object) => {
                self.cache.delete(&object.identity);
                self.unreadable.delete(&object.identity);
            }
        }
    }

    fn take_object(&self, object: &RawObject, source: Source) {
        let value = match self.cache.notice(&object.identity).then(|| T::read(self.kind(), object)).transpose() {
            Ok(value) => value,
            Err(error) => return self.note_unreadable(object, &error, source),
        };
        // First, so that whoever hears of the new version finds it readable.
        if !self.unreadable.is_empty() {
            self.unreadable.delete(&object.identity);
        }
        if let Some(value) = value {
            self.cache.put(&Entry::new(&object.identity, value), source);
        }
    }

    fn note_unreadable(&self, object: &RawObject, error: &serde_json::Error, source: Source) {
        let key = object.identity.key();
        tracing::error!(kind = %self.kind().kind, object = %key, %error, "cannot read this version of an object");
        METRICS.unreadable_objects.inc();
        self.cache.keep(&key);
        self.unreadable.put(&Entry::new(&object.identity, Unreadable::new(object, error)), source);
    }

    /// What the cache would keep of an object, without keeping it.
    pub fn read(&self, object: &RawObject) -> Result<Arc<Entry<T>>, ApiError> {
        Ok(Entry::new(&object.identity, T::read(self.kind(), object)?))
    }

    /// Takes in a server's reply about an object within this store's scope.
    pub fn record(&self, object: &RawObject) -> Result<Arc<Entry<T>>, ApiError> {
        // The watch is often quicker than the reply.
        if let Some(known) = self.get(&object.identity.key()).filter(|known| known.is(&object.identity)) {
            return Ok(known);
        }
        let entry = self.read(object)?;
        self.cache.put(&entry, Source::Reply);
        Ok(entry)
    }

    /// Puts an object into a draft as someone else's write, whatever the draft has under its name.
    pub fn suppose(&self, object: Value) -> Result<Arc<Entry<T>>, ApiError> {
        let stored = self.draft.as_ref().ok_or(ApiError::Outdated)?.put(object)?;
        let entry = self.record(&stored)?;
        self.unreadable.delete(&stored.identity);
        Ok(entry)
    }

    /// Has a draft know of an object that cannot be read, as the store of the real server does.
    pub fn suppose_unreadable(&self, object: &RawObject, error: &serde_json::Error) {
        let identity = ObjectMeta { resource_version: None, ..object.identity.clone() };
        self.unreadable.put(&Entry::new(&identity, Unreadable::new(object, error)), Source::List);
    }

    /// Takes an object out of a draft, whatever finalizers it has.
    pub fn suppose_gone(&self, key: &ObjectKey) {
        if let Some((draft, entry)) = self.draft.as_ref().zip(self.get(key)) {
            draft.remove(key);
            self.cache.forget(&entry);
        }
    }

    /// Asks the server itself. The cache learns nothing from it.
    pub async fn fetch(&self, key: &ObjectKey) -> Result<Option<RawObject>, ApiError> {
        match &self.draft {
            Some(draft) => Ok(draft.get(key)),
            None => self.api.get(key).await,
        }
    }

    /// Asks the server itself, and brings the cache in line with the answer.
    pub async fn refresh(&self, key: &ObjectKey) -> Result<Option<Arc<Entry<T>>>, ApiError> {
        let cached = self.get(key);
        let live = self.fetch(key).await?;
        if let (None, Some(stale)) = (&live, &cached) {
            self.cache.forget(stale);
        }
        live.map(|object| self.record(&object)).transpose()
    }

    /// Drops an entry whose object the server has said to be gone.
    pub fn forget(&self, stale: &Arc<Entry<T>>) {
        self.cache.forget(stale);
    }

    pub async fn create(&self, key: &ObjectKey, object: &impl Serialize) -> Result<Arc<Entry<T>>, ApiError> {
        match &self.draft {
            Some(_) => self.suppose(serde_json::to_value(object)?),
            None => self.settle(key, self.api.create(key.namespace(), object).await).await,
        }
    }

    /// Replaces an object, provided that it is still at the `resourceVersion` in its metadata.
    pub async fn replace(&self, key: &ObjectKey, object: &impl Serialize) -> Result<Arc<Entry<T>>, ApiError> {
        match &self.draft {
            Some(_) => self.suppose(serde_json::to_value(object)?),
            None => self.settle(key, self.api.replace(key, object).await).await,
        }
    }

    /// Merge-patches an object, provided that it has not changed since `seen`.
    pub async fn patch(&self, seen: &Entry<T>, mut patch: Value) -> Result<Arc<Entry<T>>, ApiError> {
        patch["metadata"]["resourceVersion"] = json!(seen.version);
        match &self.draft {
            Some(draft) => self.edit_draft(draft, &seen.key, |object| json_patch::merge(object, &patch)),
            None => self.settle(&seen.key, self.api.merge_patch(&seen.key, &patch).await).await,
        }
    }

    /// Takes one finalizer out of `held`, the object's finalizers as of `seen`.
    pub async fn lift_finalizer(&self, seen: &Entry<T>, held: &[String], lifted: &str) -> Result<(), ApiError> {
        let rest: Vec<&String> = held.iter().filter(|finalizer| *finalizer != lifted).collect();
        if rest.len() < held.len() {
            self.patch(seen, json!({"metadata": {"finalizers": rest}})).await?;
        }
        Ok(())
    }

    /// Replaces an object's status, provided that the object has not changed since `seen`.
    pub async fn write_status(&self, seen: &Entry<T>, status: &impl Serialize) -> Result<Arc<Entry<T>>, ApiError> {
        let Some(draft) = &self.draft else {
            return self.settle(&seen.key, self.api.replace_status(&seen.key, &seen.version, status).await).await;
        };
        let status = serde_json::to_value(status)?;
        self.edit_draft(draft, &seen.key, |object| object["status"] = status)
    }

    /// Deletes an object, provided that it has not changed since `seen`.
    pub async fn delete(&self, seen: &Entry<T>) -> Result<(), ApiError> {
        if let Some(draft) = &self.draft {
            let mark = |object: &mut Value| object["metadata"]["deletionTimestamp"] = json!(eskadra_api::now());
            return self.edit_draft(draft, &seen.key, mark).map(drop);
        }
        match self.api.delete(&seen.key, &seen.uid, Some(&seen.version)).await.transpose() {
            Some(reply) => self.settle(&seen.key, reply).await.map(drop),
            None => Ok(()),
        }
    }

    fn edit_draft(
        &self,
        draft: &Draft,
        key: &ObjectKey,
        edit: impl FnOnce(&mut Value),
    ) -> Result<Arc<Entry<T>>, ApiError> {
        let mut object: Value = draft.get(key).ok_or(ApiError::Outdated)?.parse()?;
        edit(&mut object);
        let is_held = object["metadata"]["finalizers"].get(0).is_some();
        let entry = self.suppose(object)?;
        if entry.deleting && !is_held {
            self.suppose_gone(key);
        }
        Ok(entry)
    }

    /// A write that lost a race refreshes the cache, so that the retry does not wait for the watch.
    async fn settle(&self, key: &ObjectKey, reply: Result<RawObject, ApiError>) -> Result<Arc<Entry<T>>, ApiError> {
        if reply.as_ref().is_err_and(|error| error.is_conflict() || error.is_not_found()) {
            self.refresh(key).await?;
        }
        self.record(&reply?)
    }
}

fn describe_watch_error(error: watcher::Error) -> Failure {
    match error {
        watcher::Error::InitialListFailed(cause)
        | watcher::Error::WatchStartFailed(cause)
        | watcher::Error::WatchFailed(cause) => ApiError::from(cause).into(),
        other => Failure { message: describe(&other), is_refusal: false },
    }
}
