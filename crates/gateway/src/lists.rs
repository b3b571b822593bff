//! Lists and Tables, whose entries are items or rows.

use serde_json::Value;

/// Of the entries of one reply.
pub(crate) const MAX_LIST_BYTES: usize = 32 << 20;

pub(crate) fn is_table(list: &Value) -> bool {
    list["kind"] == "Table"
}

fn field_of(list: &Value) -> &'static str {
    if is_table(list) { "rows" } else { "items" }
}

pub(crate) fn take_entries(list: &mut Value) -> Vec<Value> {
    let field = field_of(list);
    match list.as_object_mut().and_then(|fields| fields.remove(field)) {
        Some(Value::Array(entries)) => entries,
        _ => Vec::new(),
    }
}

/// Entries are kept as text, which takes a fraction of the memory. `list` has none of its own.
pub(crate) fn with_entries(list: &Value, entries: &[String]) -> String {
    let fields =
        list.as_object().into_iter().flatten().map(|(name, value)| format!("{}:{value},", Value::from(name.as_str())));
    format!("{{{}\"{}\":[{}]}}", String::from_iter(fields), field_of(list), entries.join(","))
}

/// The object of an item, or of a row.
pub(crate) fn object_of(entry: &Value) -> &Value {
    if entry["cells"].is_array() { &entry["object"] } else { entry }
}

/// The object itself, or the row of a Table of one.
pub(crate) fn single_entry(reply: &mut Value) -> &mut Value {
    if is_table(reply) && reply["rows"][0].is_object() { &mut reply["rows"][0] } else { reply }
}

pub(crate) fn version_of(reply: &Value) -> Option<&str> {
    reply["metadata"]["resourceVersion"].as_str()
}
