//! An annotation's key with the type of its value, and the forms in which values are stored.

use std::fmt::{self, Display};
use std::str::FromStr;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde::de::value::{Error, StrDeserializer};
use serde_json::{Value, json};

use crate::damage::Damage;
use crate::stamp::Stamp;
use crate::{ObjectKey, TemplateKey};

/// Objects are read and edited with it through [`MetaExt`](crate::MetaExt).
pub struct Annotation<T> {
    pub key: &'static str,
    decode: fn(&str) -> Option<T>,
    encode: fn(&T) -> String,
}

impl<T> Annotation<T> {
    pub fn decode(&self, text: &str) -> Result<T, Damage> {
        (self.decode)(text).ok_or(Damage { annotation: self.key })
    }

    pub fn encode(&self, value: &T) -> String {
        (self.encode)(value)
    }

    /// Its value on an object that is plain JSON, unless it is absent or cannot be read.
    pub fn of(&self, object: &Value) -> Option<T> {
        (self.decode)(object["metadata"]["annotations"][self.key].as_str()?)
    }

    /// The merge patch that sets it, or removes it.
    pub fn patch(&self, value: Option<&T>) -> Value {
        json!({"metadata": {"annotations": {self.key: value.map(self.encode)}}})
    }

    /// Has such a patch do the same for this one.
    pub fn add_to(&self, patch: &mut Value, value: Option<&T>) {
        patch["metadata"]["annotations"][self.key] = json!(value.map(self.encode));
    }
}

impl<T> Display for Annotation<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.key)
    }
}

/// So that it can be a key in `json!`.
impl<T> From<Annotation<T>> for String {
    fn from(annotation: Annotation<T>) -> Self {
        annotation.key.to_owned()
    }
}

/// The key of an annotation whose value is plain text: one of ours, or anyone else's.
pub trait TextKey {
    fn as_key(&self) -> &str;
}

impl TextKey for &str {
    fn as_key(&self) -> &str {
        self
    }
}

impl TextKey for Annotation<String> {
    fn as_key(&self) -> &str {
        self.key
    }
}

pub(super) const fn text(key: &'static str) -> Annotation<String> {
    Annotation { key, decode: |text| Some(text.to_owned()), encode: String::clone }
}

/// Only its presence counts.
pub(super) const fn flag(key: &'static str) -> Annotation<()> {
    Annotation { key, decode: |_| Some(()), encode: |()| "true".to_owned() }
}

pub(super) const fn parsed<T: FromStr + Display>(key: &'static str) -> Annotation<T> {
    Annotation { key, decode: |text| text.parse().ok(), encode: T::to_string }
}

pub(super) const fn count(key: &'static str) -> Annotation<i32> {
    Annotation { key, decode: |text| text.parse().ok().filter(|count| *count >= 0), encode: i32::to_string }
}

/// The name of a variant.
pub(super) const fn word<T: Serialize + DeserializeOwned>(key: &'static str) -> Annotation<T> {
    Annotation {
        key,
        decode: |text| T::deserialize(StrDeserializer::<Error>::new(text)).ok(),
        encode: |word| json!(word).as_str().unwrap_or_default().to_owned(),
    }
}

/// Separated by commas.
pub(super) const fn list(key: &'static str) -> Annotation<Vec<String>> {
    Annotation {
        key,
        decode: |text| Some(text.split(',').map(str::to_owned).collect()),
        encode: |items| items.join(","),
    }
}

/// The same as a person types it. Whatever is not a namespace's name matches none.
pub(super) const fn namespaces(key: &'static str) -> Annotation<Vec<String>> {
    Annotation { decode: |text| Some(text.split(',').map(|name| name.trim().to_owned()).collect()), ..list(key) }
}

/// With its fields in the order of their declaration.
pub(super) const fn json<T: Serialize + DeserializeOwned>(key: &'static str) -> Annotation<T> {
    Annotation {
        key,
        decode: |text| serde_json::from_str(text).ok(),
        encode: |value| serde_json::to_string(value).unwrap_or_default(),
    }
}

/// With its fields in the order of their names.
pub(super) const fn sorted_json<T: Serialize + DeserializeOwned>(key: &'static str) -> Annotation<T> {
    Annotation { key, decode: |text| serde_json::from_str(text).ok(), encode: |value| json!(value).to_string() }
}

pub(super) const fn duration(key: &'static str) -> Annotation<Duration> {
    Annotation {
        key,
        decode: |text| humantime::parse_duration(text).ok(),
        encode: |duration| humantime::format_duration(*duration).to_string(),
    }
}

pub(super) const fn limit(key: &'static str) -> Annotation<Duration> {
    Annotation {
        key,
        decode: |text| parse_limit(text).ok(),
        encode: |limit| {
            if *limit == Duration::MAX { "never".to_owned() } else { humantime::format_duration(*limit).to_string() }
        },
    }
}

/// A duration, or `never`.
pub fn parse_limit(text: &str) -> Result<Duration, humantime::DurationError> {
    if text == "never" { Ok(Duration::MAX) } else { humantime::parse_duration(text) }
}

pub(super) const fn template(key: &'static str) -> Annotation<TemplateKey> {
    Annotation { key, decode: TemplateKey::decode, encode: TemplateKey::encode }
}

/// As `namespace/name`, or a name alone.
pub(super) const fn object(key: &'static str) -> Annotation<ObjectKey> {
    Annotation {
        key,
        decode: |text| {
            let (namespace, name) = text.split_once('/').unwrap_or(("", text));
            Some(ObjectKey::new(Some(namespace), name))
        },
        encode: ObjectKey::to_string,
    }
}

pub(super) const fn stamp(key: &'static str) -> Annotation<Stamp> {
    Annotation { key, decode: Stamp::parse, encode: Stamp::to_string }
}

/// A namespaced object and its UID, as `namespace/name/UID`.
pub(super) const fn origin(key: &'static str) -> Annotation<(ObjectKey, String)> {
    Annotation {
        key,
        decode: |text| match Vec::from_iter(text.split('/'))[..] {
            [namespace, name, uid] => Some((ObjectKey::namespaced(namespace, name), uid.to_owned())),
            _ => None,
        },
        encode: |(object, uid)| format!("{object}/{uid}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::annotation::*;

    fn rewritten<T>(annotation: Annotation<T>, text: &str) -> Result<String, Damage> {
        annotation.decode(text).map(|value| annotation.encode(&value))
    }

    #[test]
    fn words_keep_their_stored_form() {
        for text in ["true", "WithPods", "IfUnused", "AfterPods", "IfUnbound"] {
            assert_eq!(rewritten(REMOVE, text).unwrap(), text);
        }
        assert_eq!(["true", "Binding"].map(|text| rewritten(OUTLIVES, text).unwrap()), ["true", "Binding"]);
        assert_eq!(rewritten(CONFLICT_RESOLUTION, "overwrite").unwrap(), "overwrite");
        assert_eq!(rewritten(FENCE_TIMEOUT, "never").unwrap(), "never");
    }

    #[test]
    fn what_cannot_be_read_is_an_error_that_names_the_annotation() {
        assert_eq!(rewritten(REMOVE, "Plain"), Err(Damage { annotation: "eskadra.dev/remove" }));
        assert_eq!(rewritten(REPLICAS, "-1"), Err(Damage { annotation: "eskadra.dev/replicas" }));
        assert_eq!(rewritten(PODS, "[{"), Err(Damage { annotation: "eskadra.dev/pods" }));
    }
}
