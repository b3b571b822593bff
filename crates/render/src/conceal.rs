//! Keeps a Secret's values out of whatever is shown.

use eskadra_api::GroupKind;
use serde_json::Value;

pub const HIDDEN: &str = "(hidden)";

/// Hides the values, if it is a Secret. Those that differ from `other`'s say so, in order that a diff shows them.
pub fn conceal(object: &mut Value, other: Option<&Value>) {
    if !GroupKind::of(object).is_secret() {
        return;
    }
    for pointer in ["/data", "/stringData", "/metadata/annotations"] {
        let before = other.and_then(|other| other.pointer(pointer));
        match object.pointer_mut(pointer) {
            Some(Value::Object(entries)) => {
                // Tools keep a copy of the whole object in an annotation.
                let may_hold_one = |value: &Value| !pointer.ends_with("annotations") || value.to_string().contains('{');
                for (key, value) in entries.iter_mut().filter(|(_, value)| may_hold_one(value)) {
                    let is_changed = before.and_then(|entries| entries.get(key)).is_some_and(|old| old != value);
                    *value = if is_changed { "(hidden, changed)" } else { HIDDEN }.into();
                }
            }
            // An override can leave anything here.
            Some(other) if !other.is_null() => *other = HIDDEN.into(),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_value_remains_and_a_change_shows() {
        let secret = |word| {
            let annotations = json!({"copy": format!("{{\"data\": \"{word}\"}}"), "owner": "shop"});
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"annotations": annotations}, "data": {"a": word, "b": "same"}, "stringData": word})
        };
        let mut new = secret("new");
        conceal(&mut new, Some(&secret("old")));
        assert_eq!(new["data"], json!({"a": "(hidden, changed)", "b": HIDDEN}));
        assert_eq!(new["metadata"]["annotations"]["owner"], "shop");
        assert!(!new.to_string().contains("new"));
    }
}
