//! Objects that are written to memory, so that the controllers can be tried on a change that has not been made.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use eskadra_api::digest::permanent_id;
use eskadra_api::{MetaExt, ObjectKey, TemplateKey, Time};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{ApiError, RawObject};

/// Numbers the writes to all of a draft's stores.
pub(crate) struct Revisions {
    last: AtomicU64,
    /// All that a draft creates is equally old, so that nothing depends on how long it takes.
    began: Time,
}

impl Default for Revisions {
    fn default() -> Self {
        Self { last: AtomicU64::default(), began: eskadra_api::now() }
    }
}

impl Revisions {
    pub(crate) fn count(&self) -> u64 {
        self.last.load(Ordering::Relaxed)
    }
}

/// The objects of one kind. It has one writer at a time, so no write can lose a race.
pub(crate) struct Draft {
    objects: Mutex<HashMap<ObjectKey, RawObject>>,
    revisions: Arc<Revisions>,
}

impl Draft {
    pub(crate) fn new(revisions: Arc<Revisions>) -> Self {
        Self { objects: Mutex::default(), revisions }
    }

    pub(crate) fn get(&self, key: &ObjectKey) -> Option<RawObject> {
        self.objects.lock().get(key).cloned()
    }

    pub(crate) fn remove(&self, key: &ObjectKey) {
        self.revisions.last.fetch_add(1, Ordering::Relaxed);
        self.objects.lock().remove(key);
    }

    /// Stores an object with what a server would stamp on it. A new one's UID follows from its name.
    pub(crate) fn put(&self, mut object: Value) -> Result<RawObject, ApiError> {
        #[derive(Deserialize)]
        struct Stored {
            #[serde(default)]
            spec: Value,
        }
        let key = TemplateKey::of(&object);
        let old = self.get(&key.object);
        let is_edited = old.as_ref().map(RawObject::parse::<Stored>).transpose()?.map(|old| old.spec != object["spec"]);
        let metadata = object.get_mut("metadata").and_then(Value::as_object_mut);
        let metadata = metadata.ok_or_else(|| ApiError::InvalidName(String::new()))?;
        let version = self.revisions.last.fetch_add(1, Ordering::Relaxed) + 1;
        metadata.insert("resourceVersion".to_owned(), json!(version.to_string()));
        metadata.entry("uid").or_insert_with(|| json!(permanent_id(&[&key.encode()])));
        metadata.entry("creationTimestamp").or_insert_with(|| json!(self.revisions.began));
        // A kind that counts no generations gets none, as they would show in its copies.
        if let Some(generation) = old.and_then(|old| old.identity.generation) {
            metadata.insert("generation".to_owned(), json!(generation + i64::from(is_edited == Some(true))));
        } else if key.kind.group.ends_with(".karmada.io") {
            metadata.entry("generation").or_insert(json!(1));
        }
        let stored: RawObject = serde_json::from_str(&serde_json::to_string(&object)?)?;
        self.objects.lock().insert(stored.identity.key(), stored.clone());
        Ok(stored)
    }
}
