//! What each kind means: how many replicas it has, which of its fields travel, whether a copy is healthy, and how the
//! statuses of its copies add up.
//!
//! Objects are plain JSON, so fields newer than this build pass through. A kind that is not known here is copied whole,
//! is healthy once it exists, and has no merged status.

pub mod fields;
pub mod health;
pub mod merge;
pub mod origins;
pub mod pod;
pub mod portable;
pub mod reflect;
pub mod replicas;
mod template;

pub use template::Template;

use serde_json::Value;

/// A counter. Servers leave zeros out.
fn count(value: &Value) -> i64 {
    value.as_i64().unwrap_or(0)
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn condition<'a>(status: &'a Value, type_: &str) -> Option<&'a Value> {
    items(&status["conditions"]).iter().find(|condition| condition["type"] == type_)
}

fn holds(status: &Value, type_: &str) -> bool {
    condition(status, type_).is_some_and(|condition| condition["status"] == "True")
}
