//! Edits JSON as text, so that what is not touched keeps its order and its digits.

use eskadra_api::overrides::{DocumentEdit, Operator};
use indexmap::IndexMap;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::Error;
use crate::budget::Budget;
use crate::patch::Error::*;
use crate::patch::{self};

type Text = Box<RawValue>;

pub(super) fn edit(text: &str, edits: &[DocumentEdit], budget: &mut Budget) -> Result<String, Error> {
    let unreadable = |error: serde_json::Error| Error::Unreadable { format: "JSON", line: error.line() as u64 };
    // Only a full parse limits the depth.
    serde_json::from_str::<Value>(text).map_err(unreadable)?;
    let mut document: Text = serde_json::from_str(text).map_err(unreadable)?;
    for edit in edits {
        let value = to_raw_value(&edit.value).map_err(unreadable)?;
        let edited = patch::tokens(&edit.sub_path).and_then(|path| {
            budget.place(edit.value.as_ref().unwrap_or(&Value::Null), path.len())?;
            descend(&document, &path, edit.operator, value, budget)
        });
        document = edited.map_err(|cause| Error::edit(edit, cause))?;
    }
    Ok(compact(document.get()))
}

fn descend(
    node: &RawValue,
    path: &[String],
    operator: Operator,
    value: Text,
    budget: &mut Budget,
) -> Result<Text, patch::Error> {
    budget.scan(node.get().len())?;
    let (token, below) = path.split_first().ok_or(NotAPointer)?;
    let written = if let Ok(mut map) = serde_json::from_str::<IndexMap<String, Text>>(node.get()) {
        budget.spend(map.len() * size_of::<Text>())?;
        match operator {
            _ if !below.is_empty() => {
                let child = map.get_mut(token).ok_or(NoParent)?;
                *child = descend(child, below, operator, value, budget)?;
            }
            Operator::Add => drop(map.insert(token.clone(), value)),
            Operator::Replace => *map.get_mut(token).ok_or(NoField)? = value,
            Operator::Remove => drop(map.shift_remove(token).ok_or(NoField)?),
        }
        to_raw_value(&map)
    } else {
        let mut list: Vec<Text> = serde_json::from_str(node.get()).map_err(|_| NoParent)?;
        budget.spend(size_of_val(&list[..]))?;
        if below.is_empty() {
            patch::edit_list(&mut list, token, operator, value)?;
        } else {
            let at = patch::position(token, list.len()).ok_or(NoParent)?;
            list[at] = descend(&list[at], below, operator, value, budget)?;
        }
        to_raw_value(&list)
    };
    written.map_err(|_| NoParent)
}

/// Byte for byte what Karmada writes, so that taking a fleet over changes no ConfigMap.
fn compact(json: &str) -> String {
    let (mut out, mut in_string, mut is_escaped) = (String::new(), false, false);
    for letter in json.chars() {
        match letter {
            '<' | '>' | '&' => out.push_str(&format!("\\u{:04x}", u32::from(letter))),
            ' ' | '\t' | '\r' | '\n' if !in_string => {}
            _ => out.push(letter),
        }
        in_string ^= letter == '"' && !is_escaped;
        is_escaped = letter == '\\' && !is_escaped;
    }
    out
}
