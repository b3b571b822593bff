//! Edits YAML by way of JSON. It is read as kubectl reads it, and comes back with sorted keys and no comments.

use eskadra_api::digest::digest;
use eskadra_api::overrides::DocumentEdit;
use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::{Error, spelling};
use crate::budget::Budget;
use crate::patch;

pub(super) const FORMAT: &str = "YAML without custom tags, repeated keys or infinite numbers";

/// Of all its scalars, with aliases written out.
const MAX_TEXT: usize = 8 << 20;

pub(super) fn read<T: DeserializeOwned>(text: &str) -> Result<Option<T>, Error> {
    // The other budgets still bound what aliases expand to. A tag cannot be written back, and would be lost.
    let budget = serde_saphyr::budget! { enforce_alias_anchor_ratio: false, max_total_scalar_bytes: MAX_TEXT };
    let options = serde_saphyr::options! { legacy_octal_numbers: true, reject_unsupported_tags: true, budget: budget };
    let mut documents = serde_saphyr::from_multiple_with_options(text, options).map_err(|error| Error::Unreadable {
        format: FORMAT,
        line: error.location().map_or(1, |location| location.line()),
    })?;
    let last = documents.pop();
    if documents.is_empty() { Ok(last) } else { Err(Error::SeveralDocuments) }
}

pub(super) fn edit(text: &str, edits: &[DocumentEdit], budget: &mut Budget) -> Result<String, Error> {
    let mut document: Value = read(text)?.unwrap_or_default();
    // Aliases can make it far larger than its text.
    budget.place(&document, 0)?;
    // No text holds its own digest.
    let prefix = &format!("x{}x", digest(&[text]));
    if let Some(outline) = read(text)? {
        spelling::keep(&mut document, &outline, text, prefix);
    }
    for edit in edits {
        patch::apply(&mut document, &edit.sub_path, edit.operator, edit.value.clone().unwrap_or_default(), budget)
            .map_err(|cause| Error::edit(edit, cause))?;
    }
    let options = serde_saphyr::ser_options! { compact_list_indent: true, prefer_block_scalars: false };
    let written = serde_saphyr::to_string_with_options(&Sorted(&document), options).map_err(|_| Error::Unwritable)?;
    Ok(written.replace(prefix, ""))
}

/// Writes keys in Karmada's order: any other character comes before a letter, and a run of digits goes by its value.
struct Sorted<'a>(&'a Value);

impl Serialize for Sorted<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Array(list) => serializer.collect_seq(list.iter().map(Sorted)),
            Value::Object(map) => {
                let mut entries: Vec<_> = map.iter().map(|(key, value)| (key, Sorted(value))).collect();
                entries.sort_by_cached_key(|(key, _)| rank(key));
                serializer.collect_map(entries)
            }
            scalar => scalar.serialize(serializer),
        }
    }
}

fn rank(key: &str) -> Vec<(bool, u128, char)> {
    let letters: Vec<char> = key.chars().collect();
    let runs = letters.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    runs.map(|run| (run[0].is_alphabetic(), String::from_iter(run).parse().unwrap_or(0), run[0])).collect()
}
