//! A hub's objects in memory, for plans and for tests of the controllers' logic.
//!
//! It keeps versions, generations and finalizers, as the controllers count on those. It validates, defaults, converts
//! and collects nothing.

mod connection;

use std::collections::BTreeMap;
use std::sync::Arc;

use eskadra_api::digest::permanent_id;
use eskadra_api::{GroupKind, MetaExt, ObjectKey, TemplateKey, Time};
use eskadra_runtime::{ApiError, Catalog, RawObject};
use kube::core::Status;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

pub(crate) use self::connection::is_in;
pub use self::connection::{Call, Connection, Fault};
use crate::Subscription;
use crate::subscription::Handlers;

/// Is told of an object's old and new version.
type Observer = dyn Fn(&GroupKind, Option<&RawObject>, Option<&RawObject>) + Send + Sync;

pub struct Memory {
    pub(crate) catalog: Catalog,
    now: Box<dyn Fn() -> Time + Send + Sync>,
    objects: Mutex<BTreeMap<TemplateKey, RawObject>>,
    version: Mutex<u64>,
    observers: Handlers<Observer>,
}

fn refusal(code: u16, reason: &str, key: &TemplateKey) -> ApiError {
    ApiError::Refused(Status::failure(&format!("{reason}: {key}"), reason).with_code(code).boxed())
}

impl Memory {
    /// `now` dates creations and deletions.
    pub fn new(catalog: Catalog, now: impl Fn() -> Time + Send + Sync + 'static) -> Arc<Self> {
        let (objects, version, observers) = Default::default();
        Arc::new(Self { catalog, now: Box::new(now), objects, version, observers })
    }

    /// It rises with every write.
    pub fn version(&self) -> u64 {
        *self.version.lock()
    }

    pub fn get(&self, key: &TemplateKey) -> Option<RawObject> {
        self.objects.lock().get(key).cloned()
    }

    pub fn list(&self, kind: &GroupKind) -> Vec<RawObject> {
        let (objects, first) = (self.objects.lock(), TemplateKey { kind: kind.clone(), object: ObjectKey::default() });
        objects.range(first..).take_while(|(key, _)| key.kind == *kind).map(|(_, object)| object.clone()).collect()
    }

    pub fn keys(&self) -> Vec<TemplateKey> {
        self.objects.lock().keys().cloned().collect()
    }

    /// Calls `observer` after every write.
    pub fn observe(
        &self,
        observer: impl Fn(&GroupKind, Option<&RawObject>, Option<&RawObject>) + Send + Sync + 'static,
    ) -> Subscription {
        self.observers.add(Arc::new(observer))
    }

    /// Takes in an object of a real hub as it is, unless there is one of that name. It need not be readable.
    pub fn load(&self, kind: &GroupKind, object: RawObject) {
        let key = TemplateKey { kind: kind.clone(), object: object.identity.key() };
        let version = object.identity.resource_version.as_ref().and_then(|version| version.parse().ok());
        if self.get(&key).is_none() {
            *self.version.lock() = self.version().max(version.unwrap_or(0));
            self.objects.lock().insert(key, object.clone());
            self.announce(kind, None, Some(&object));
        }
    }

    /// Stores an object, whatever there is under its name.
    pub fn put(&self, object: Value) -> Result<RawObject, ApiError> {
        self.store(&TemplateKey::of(&object), object)
    }

    pub(crate) fn create(&self, key: &TemplateKey, object: Value) -> Result<RawObject, ApiError> {
        if self.get(key).is_some() { Err(refusal(409, "AlreadyExists", key)) } else { self.store(key, object) }
    }

    /// It is refused if the edit leaves the object with a `resourceVersion` other than its present one.
    pub fn edit(&self, key: &TemplateKey, edit: impl FnOnce(&mut Value)) -> Result<RawObject, ApiError> {
        let old = self.get(key).ok_or_else(|| refusal(404, "NotFound", key))?;
        let unedited: Value = old.parse()?;
        let mut object = unedited.clone();
        edit(&mut object);
        // A server stores no empty list or map here.
        if let Some(metadata) = object["metadata"].as_object_mut() {
            metadata.retain(|_, field| *field != json!({}) && *field != json!([]));
        }
        if object["metadata"]["resourceVersion"].as_str() != old.identity.resource_version.as_deref() {
            return Err(refusal(409, "Conflict", key));
        }
        if object == unedited {
            return Ok(old);
        }
        let is_held = object["metadata"]["finalizers"].get(0).is_some();
        let stored = self.store(key, object)?;
        if stored.identity.is_deleting() && !is_held {
            self.remove(key);
        }
        Ok(stored)
    }

    /// Deletes an object, if it has the UID and the version that are given. Returns it if finalizers still hold it.
    pub fn delete(
        &self,
        key: &TemplateKey,
        uid: Option<&str>,
        version: Option<&str>,
    ) -> Result<Option<RawObject>, ApiError> {
        let Some(old) = self.get(key) else { return Ok(None) };
        let identity = &old.identity;
        if uid.is_some_and(|uid| uid != identity.uid())
            || version.is_some_and(|version| identity.resource_version.as_deref() != Some(version))
        {
            return Err(refusal(409, "Conflict", key));
        }
        if old.parse::<Value>()?["metadata"]["finalizers"].get(0).is_none() {
            self.remove(key);
        } else if !identity.is_deleting() {
            self.edit(key, |object| object["metadata"]["deletionTimestamp"] = json!((self.now)()))?;
        }
        Ok(self.get(key))
    }

    /// Takes an object out, whatever finalizers it has.
    pub fn remove(&self, key: &TemplateKey) {
        let removed = self.objects.lock().remove(key);
        if let Some(mut old) = removed {
            old.identity.resource_version = Some(self.next_version());
            self.announce(&key.kind, Some(&old), None);
        }
    }

    /// Stores an object with what a server would stamp on it. A new one's UID follows from its name, unless it brings one.
    fn store(&self, key: &TemplateKey, mut object: Value) -> Result<RawObject, ApiError> {
        #[derive(Deserialize)]
        struct Stored {
            #[serde(default)]
            spec: Value,
        }
        let old = self.get(key);
        let is_deleting = !object["metadata"]["deletionTimestamp"].is_null();
        let is_edited = old.as_ref().is_some_and(|old| {
            old.identity.is_deleting() != is_deleting
                || !old.parse().is_ok_and(|old: Stored| old.spec == object["spec"])
        });
        let metadata = object.get_mut("metadata").and_then(Value::as_object_mut);
        let metadata = metadata.ok_or_else(|| ApiError::InvalidName(String::new()))?;
        metadata.insert("resourceVersion".to_owned(), json!(self.next_version()));
        metadata.entry("uid").or_insert_with(|| json!(permanent_id(&[&key.encode()])));
        metadata.entry("creationTimestamp").or_insert_with(|| json!((self.now)()));
        // A kind that counts no generations gets none, as they would show in its copies.
        if let Some(generation) = old.as_ref().and_then(|old| old.identity.generation) {
            metadata.insert("generation".to_owned(), json!(generation + i64::from(is_edited)));
        } else if key.kind.group.ends_with(".karmada.io") {
            metadata.entry("generation").or_insert(json!(1));
        }
        let stored: RawObject = serde_json::from_str(&serde_json::to_string(&object)?)?;
        self.objects.lock().insert(key.clone(), stored.clone());
        self.announce(&key.kind, old.as_ref(), Some(&stored));
        Ok(stored)
    }

    fn next_version(&self) -> String {
        let mut version = self.version.lock();
        *version += 1;
        version.to_string()
    }

    fn announce(&self, kind: &GroupKind, old: Option<&RawObject>, new: Option<&RawObject>) {
        self.observers.all().iter().for_each(|observer| observer(kind, old, new));
    }
}
