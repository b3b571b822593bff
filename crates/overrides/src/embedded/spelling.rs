//! Keeps YAML's numbers as they were written. To the program that reads them, `1.10` may be a version and `0644` a mode.
//!
//! Each one that would change is carried through the edit as a string with a prefix, which is taken off the finished text.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::Spanned;

/// Where each value of a document stands in its text.
pub(super) enum Outline {
    Scalar,
    List(Vec<Spanned<Outline>>),
    Map(BTreeMap<String, Spanned<Outline>>),
}

pub(super) fn keep(value: &mut Value, outline: &Spanned<Outline>, text: &str, prefix: &str) {
    match (&mut *value, &outline.value) {
        (Value::Array(items), Outline::List(outlines)) => {
            items.iter_mut().zip(outlines).for_each(|(item, outline)| keep(item, outline, text, prefix));
        }
        (Value::Object(entries), Outline::Map(outlines)) => {
            let pairs = entries.iter_mut().filter_map(|(key, entry)| Some((entry, outlines.get(key)?)));
            pairs.for_each(|(entry, outline)| keep(entry, outline, text, prefix));
        }
        (Value::Number(number), Outline::Scalar) => {
            if let Some(spelling) = plain_text(outline, text).filter(|spelling| *spelling != number.to_string()) {
                *value = format!("{prefix}{spelling}").into();
            }
        }
        _ => {}
    }
}

/// `None` for a scalar in quotes, which only its tag has made a number.
fn plain_text<'a>(scalar: &Spanned<Outline>, text: &'a str) -> Option<&'a str> {
    let span = scalar.defined.span();
    let (start, length) = (usize::try_from(span.byte_offset()?).ok()?, usize::try_from(span.byte_len()?).ok()?);
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "+-._".contains(letter);
    text.get(start..)?.get(..length).filter(|found| !found.is_empty() && found.chars().all(is_plain))
}

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OutlineVisitor)
    }
}

struct OutlineVisitor;

macro_rules! scalars {
    ($($visit:ident($($scalar:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $scalar)?) -> Result<Outline, E> {
            Ok(Outline::Scalar)
        })*
    };
}

impl<'de> Visitor<'de> for OutlineVisitor {
    type Value = Outline;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    scalars!(
        visit_unit(),
        visit_none(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Outline, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Outline::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Outline, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect::<Result<_, _>>().map(Outline::Map)
    }
}
