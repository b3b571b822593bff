//! Reads and writes a field of an object by its path.

use anyhow::Context;
use serde_json::{Map, Value};

/// The value at a path; null where there is none.
pub(crate) fn lookup<'a>(object: &'a Value, path: &[String]) -> &'a Value {
    path.iter().fold(object, |node, key| key.parse::<usize>().map_or(&node[key], |index| &node[index]))
}

/// Merges `value` in at a path; null removes.
pub(crate) fn assign(node: &mut Value, path: &[String], value: &Value) -> anyhow::Result<()> {
    let Some((key, rest)) = path.split_first() else {
        *node = merge(node, value);
        return Ok(());
    };
    match (key.parse::<usize>(), node.as_object_mut()) {
        (Ok(index), _) => assign(node.get_mut(index).with_context(|| format!("no item {index}"))?, rest, value),
        (_, Some(map)) if rest.is_empty() && value.is_null() => {
            map.remove(key);
            Ok(())
        }
        _ => assign(&mut node[key], rest, value),
    }
}

/// A JSON merge patch, in which `{$condition: C}` replaces the condition of C's type.
pub(crate) fn merge(old: &Value, new: &Value) -> Value {
    let Some(changes) = new.as_object() else { return new.clone() };
    if let Some(condition) = changes.get("$condition") {
        let others = old.as_array().into_iter().flatten().filter(|other| other["type"] != condition["type"]);
        return others.chain([condition]).cloned().collect();
    }
    let mut merged: Map<String, Value> = old.as_object().cloned().unwrap_or_default();
    merged.extend(changes.iter().map(|(key, change)| (key.clone(), merge(&old[key], change))));
    merged.retain(|_, value| !value.is_null());
    Value::Object(merged)
}
