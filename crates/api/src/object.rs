//! The envelope that all our resources share.

use serde::{Deserialize, Serialize};

use crate::annotation::{self, Annotation, TextKey};
use crate::damage::Damage;
use crate::{ApiKind, ObjectKey, ObjectMeta, StringMap, Time};

/// A resource with the usual top-level fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Object<Spec, Status: Default + PartialEq> {
    #[serde(default)]
    pub api_version: String,
    #[serde(default)]
    pub kind: String,
    pub metadata: ObjectMeta,
    pub spec: Spec,
    #[serde(default, skip_serializing_if = "is_default")]
    pub status: Status,
}

impl<Spec, Status: Default + PartialEq> Object<Spec, Status> {
    pub fn new(kind: &ApiKind, key: ObjectKey, spec: Spec) -> Self {
        Self {
            api_version: kind.api_version(),
            kind: kind.kind.to_string(),
            metadata: ObjectMeta { name: Some(key.name), namespace: key.namespace, ..ObjectMeta::default() },
            spec,
            status: Status::default(),
        }
    }

    pub fn name(&self) -> &str {
        self.metadata.name()
    }
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Reads and edits metadata without the `Option` around every field.
pub trait MetaExt {
    fn name(&self) -> &str;
    fn uid(&self) -> &str;
    fn key(&self) -> ObjectKey;
    fn is_deleting(&self) -> bool;
    fn labels(&self) -> &StringMap;
    fn label(&self, key: &str) -> Option<&str>;
    fn annotation(&self, key: impl TextKey) -> Option<&str>;
    fn read<T>(&self, annotation: Annotation<T>) -> Result<Option<T>, Damage>;
    /// `None` also for one that cannot be read. That is right for a user's, whose mistake must change nothing. Whoever
    /// acts on one of Eskadra's own records first rules [damage](crate::damage) out.
    fn get<T>(&self, annotation: Annotation<T>) -> Option<T>;
    /// Whether it is there at all, readable or not.
    fn has<T>(&self, annotation: Annotation<T>) -> bool;
    fn set<T>(&mut self, annotation: Annotation<T>, value: Option<&T>);
    fn set_flag(&mut self, annotation: Annotation<()>, is_set: bool);
    fn set_label(&mut self, key: &str, value: Option<&str>);
    fn set_annotation(&mut self, key: impl TextKey, value: Option<&str>);
    fn has_finalizer(&self, finalizer: &str) -> bool;
    fn add_finalizer(&mut self, finalizer: &str);
    /// When the spec was last written, as far as `managedFields` has been kept.
    fn spec_written_at(&self) -> Option<&Time>;
    /// The policy that a template or binding names as its own. By name, not by ID: a policy restored from a backup
    /// has a new UID, and should keep what it had selected.
    fn policy(&self) -> Option<ObjectKey>;
    /// Whether a Lazy policy has selected the template, and waits for its next edit.
    fn is_deferred(&self) -> bool;
}

impl MetaExt for ObjectMeta {
    fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    fn uid(&self) -> &str {
        self.uid.as_deref().unwrap_or_default()
    }

    fn key(&self) -> ObjectKey {
        ObjectKey::new(self.namespace.as_deref(), self.name())
    }

    fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    fn labels(&self) -> &StringMap {
        static NONE: StringMap = StringMap::new();
        self.labels.as_ref().unwrap_or(&NONE)
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.labels().get(key).map(String::as_str)
    }

    fn annotation(&self, key: impl TextKey) -> Option<&str> {
        self.annotations.as_ref()?.get(key.as_key()).map(String::as_str)
    }

    fn read<T>(&self, annotation: Annotation<T>) -> Result<Option<T>, Damage> {
        self.annotation(annotation.key).map(|text| annotation.decode(text)).transpose()
    }

    fn get<T>(&self, annotation: Annotation<T>) -> Option<T> {
        self.read(annotation).ok().flatten()
    }

    fn has<T>(&self, annotation: Annotation<T>) -> bool {
        self.annotation(annotation.key).is_some()
    }

    fn set<T>(&mut self, annotation: Annotation<T>, value: Option<&T>) {
        self.set_annotation(annotation.key, value.map(|value| annotation.encode(value)).as_deref());
    }

    fn set_flag(&mut self, annotation: Annotation<()>, is_set: bool) {
        self.set(annotation, is_set.then_some(&()));
    }

    fn set_label(&mut self, key: &str, value: Option<&str>) {
        set(&mut self.labels, key, value);
    }

    fn set_annotation(&mut self, key: impl TextKey, value: Option<&str>) {
        set(&mut self.annotations, key.as_key(), value);
    }

    fn has_finalizer(&self, finalizer: &str) -> bool {
        self.finalizers.iter().flatten().any(|held| held == finalizer)
    }

    fn spec_written_at(&self) -> Option<&Time> {
        let edits = self.managed_fields.iter().flatten().flat_map(|entry| &entry.time);
        edits.chain(&self.creation_timestamp).max()
    }

    fn policy(&self) -> Option<ObjectKey> {
        let namespaced = self.namespace.as_deref().zip(self.annotation(annotation::POLICY_NAME));
        let global = || self.annotation(annotation::CLUSTER_POLICY_NAME).map(ObjectKey::cluster_scoped);
        namespaced.map(|(namespace, name)| ObjectKey::namespaced(namespace, name)).or_else(global)
    }

    fn is_deferred(&self) -> bool {
        self.has(annotation::DEFERRED)
    }

    fn add_finalizer(&mut self, finalizer: &str) {
        if !self.has_finalizer(finalizer) {
            self.finalizers.get_or_insert_default().push(finalizer.to_owned());
        }
    }
}

/// An emptied map becomes `None`, as the server returns it, so that desired and stored metadata compare equal.
fn set(map: &mut Option<StringMap>, key: &str, value: Option<&str>) {
    let mut entries = map.take().unwrap_or_default();
    match value {
        Some(value) => entries.insert(key.to_owned(), value.to_owned()),
        None => entries.remove(key),
    };
    *map = (!entries.is_empty()).then_some(entries);
}
