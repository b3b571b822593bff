//! Publishes Kubernetes Events from a bounded queue, so that a reconcile never waits for one or fails over one.

use std::collections::hash_map::{Entry, HashMap};
use std::time::{Duration, Instant};

use eskadra_api::condition::shorten;
use eskadra_api::digest::digest;
use eskadra_api::keys::FIELD_MANAGER;
use eskadra_api::{ObjectMeta, kinds};
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::{Server, Task};

const BACKLOG: usize = 256;
const MAX_MESSAGE: usize = 1024;
/// The same warning about the same object is published once in this long.
const REPEAT_AFTER: Duration = Duration::from_secs(600);

pub struct Events {
    queue: mpsc::Sender<Event>,
    recent: Mutex<HashMap<String, Instant>>,
    _publisher: Option<Task>,
}

impl Events {
    /// Events that are only logged.
    pub fn unpublished() -> Self {
        Self { queue: mpsc::channel(1).0, recent: Mutex::default(), _publisher: None }
    }

    pub fn start(server: &Server) -> Self {
        let (queue, mut pending) = mpsc::channel::<Event>(BACKLOG);
        let api = server.api(&kinds::EVENT);
        let publish = async move {
            while let Some(event) = pending.recv().await {
                if let Err(error) = api.create(event.metadata.namespace.as_deref(), &event).await {
                    tracing::debug!(%error, "cannot publish an event");
                }
            }
        };
        Self { queue, recent: Mutex::default(), _publisher: Some(crate::spawn(publish)) }
    }

    /// Logs a failure and publishes it, unless that was just done. In a storm, events past the backlog are dropped.
    pub fn warn(&self, about: ObjectReference, reason: &str, message: &str) {
        let mut recent = self.recent.lock();
        recent.retain(|_, at| at.elapsed() < REPEAT_AFTER);
        match recent.entry(digest(&[about.uid.as_deref().unwrap_or_default(), reason, message])) {
            Entry::Occupied(_) => return,
            Entry::Vacant(slot) => slot.insert(Instant::now()),
        };
        drop(recent);
        tracing::warn!(kind = about.kind, namespace = about.namespace, name = about.name, reason, cause = message);
        self.publish("Warning", about, reason, message);
    }

    /// Logs a transition and publishes it.
    pub fn tell(&self, about: ObjectReference, reason: &str, message: &str) {
        tracing::info!(kind = about.kind, namespace = about.namespace, name = about.name, reason, cause = message);
        self.publish("Normal", about, reason, message);
    }

    fn publish(&self, type_: &str, about: ObjectReference, reason: &str, message: &str) {
        let namespace = about.namespace.clone().or_else(|| Some("default".to_owned()));
        let _ = self.queue.try_send(Event {
            metadata: ObjectMeta { generate_name: Some("eskadra-".to_owned()), namespace, ..ObjectMeta::default() },
            involved_object: about,
            type_: Some(type_.to_owned()),
            reason: Some(reason.to_owned()),
            message: Some(shorten(message, MAX_MESSAGE)),
            source: Some(EventSource { component: Some(FIELD_MANAGER.to_owned()), host: None }),
            count: Some(1),
            first_timestamp: Some(eskadra_api::now()),
            last_timestamp: Some(eskadra_api::now()),
            ..Event::default()
        });
    }
}
