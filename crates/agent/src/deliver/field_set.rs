//! Finds in an object what the members of a `fieldsV1` set name: `f:NAME` a field, and `k:KEYS` an item of a list.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Map, Value};

pub(super) fn inner<'a>(value: &'a Value, member: &str) -> Option<&'a Value> {
    match member.split_once(':')? {
        ("f", name) => value.get(name),
        ("k", keys) => value.get(position(value, &serde_json::from_str(keys).ok()?)?),
        _ => None,
    }
}

fn position(list: &Value, keys: &Map<String, Value>) -> Option<usize> {
    list.as_array()?.iter().position(|item| keys.iter().all(|(key, value)| item[key] == *value))
}

/// [`inner`] for many members of one value. It indexes a list, or a long one would be searched once for each of its items.
pub(super) struct Parts<'a> {
    value: &'a Value,
    /// By the names of the keys, and then by their values.
    indexes: HashMap<Vec<String>, HashMap<Vec<&'a Value>, usize>>,
}

impl<'a> Parts<'a> {
    const SHORT_LIST: usize = 16;

    pub(super) fn of(value: &'a Value) -> Self {
        Self { value, indexes: HashMap::new() }
    }

    pub(super) fn get(&mut self, member: &str) -> Option<&'a Value> {
        if self.value.is_array() { self.value.get(self.position(member)?) } else { inner(self.value, member) }
    }

    fn position(&mut self, member: &str) -> Option<usize> {
        let keys: Map<String, Value> = serde_json::from_str(member.strip_prefix("k:")?).ok()?;
        let long_list = self.value.as_array().filter(|items| items.len() > Self::SHORT_LIST);
        let Some(items) = long_list else { return position(self.value, &keys) };
        let index = self.indexes.entry(keys.keys().cloned().collect()).or_insert_with_key(|names| {
            // Of two with the same keys, the first counts.
            let items = items.iter().enumerate().rev();
            items.map(|(at, item)| (names.iter().map(|name| &item[name]).collect(), at)).collect()
        });
        // Shortens the keys' lifetime to that of the question.
        let index: &HashMap<Vec<&Value>, usize> = index;
        index.get(&Vec::from_iter(keys.values())).copied()
    }
}

/// Calls `edit` with what each path leads to, if anything, and with the path's payload. Each list is searched once.
pub(super) fn edit_each<S: AsRef<str>, T>(
    value: &mut Value,
    paths: Vec<(&[S], T)>,
    edit: &mut impl FnMut(&mut Value, T),
) {
    let (mut here, mut below) = (Vec::new(), BTreeMap::<&str, Vec<_>>::new());
    for (path, payload) in paths {
        match path.split_first() {
            Some((member, rest)) => below.entry(member.as_ref()).or_default().push((rest, payload)),
            None => here.push(payload),
        }
    }
    let mut parts = Parts::of(value);
    let positions = Vec::from_iter(below.keys().map(|member| parts.position(member)));
    for ((member, paths), position) in below.into_iter().zip(positions) {
        let part = match member.strip_prefix("f:") {
            Some(name) => value.get_mut(name),
            None => position.and_then(|position| value.get_mut(position)),
        };
        if let Some(part) = part {
            edit_each(part, paths, edit);
        }
    }
    here.into_iter().for_each(|payload| edit(value, payload));
}

/// Adds the fields of another set.
pub(super) fn unite(set: &mut Value, other: &Value) {
    if let (Value::Object(set), Value::Object(other)) = (set, other) {
        for (member, subset) in other {
            unite(set.entry(member).or_insert_with(|| Value::Object(Map::new())), subset);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_index_finds_what_a_search_does() {
        let port = |number: u32| {
            if number.is_multiple_of(2) {
                json!({"port": number % 30})
            } else {
                json!({"port": number, "protocol": "TCP"})
            }
        };
        let list = Value::from_iter((0..40).map(port));
        let mut parts = Parts::of(&list);
        for number in 0..45 {
            for keys in [json!({"port": number}), json!({"port": number, "protocol": "TCP"})] {
                let member = format!("k:{keys}");
                assert_eq!(
                    parts.get(&member).map(std::ptr::from_ref),
                    inner(&list, &member).map(std::ptr::from_ref),
                    "{member}"
                );
            }
        }
    }
}
