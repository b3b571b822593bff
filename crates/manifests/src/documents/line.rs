//! Finds the line of a field by reading its document again, so that only a mistake pays for it.

use std::cell::Cell;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{Options, Spanned};

use crate::mistake::Step;

/// Counted from 1. If the field is not there, it is the line of the last of its parents that is.
pub(super) fn of(text: &str, path: &[Step], options: Options) -> u64 {
    let line = Cell::new(None);
    // An error says only that the path ends early, at a value that has no fields.
    let _ = serde_saphyr::with_deserializer_from_str_with_options(text, options, |document| {
        Search { path, line: &line, has_line: false }.deserialize(document)
    });
    line.get().unwrap_or(1)
}

#[derive(Clone, Copy)]
struct Search<'a> {
    path: &'a [Step],
    line: &'a Cell<Option<u64>>,
    /// A value under a key has that key's line. Any other takes the line of its own first key.
    has_line: bool,
}

impl<'de> DeserializeSeed<'de> for Search<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Search<'_> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object or a list")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<Spanned<String>>()? {
            let is_wanted = matches!(self.path.first(), Some(Step::Key(name)) if *name == key.value);
            if is_wanted || !std::mem::replace(&mut self.has_line, true) {
                self.line.set(Some(key.defined.line()));
            }
            if is_wanted {
                return map.next_value_seed(Search { path: &self.path[1..], has_line: true, ..self });
            }
            map.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let [Step::Index(index), rest @ ..] = self.path else { return Ok(()) };
        for _ in 0..*index {
            if list.next_element::<IgnoredAny>()?.is_none() {
                return Ok(());
            }
        }
        if rest.is_empty() {
            let item = list.next_element::<Spanned<IgnoredAny>>()?;
            self.line.set(item.map(|item| item.referenced.line()).or(self.line.get()));
            return Ok(());
        }
        list.next_element_seed(Search { path: rest, has_line: false, ..self }).map(drop)
    }
}
