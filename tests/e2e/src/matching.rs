//! Compares an object with what a scenario expects of it.

use std::collections::BTreeMap;

use serde_json::Value;

/// Scenario variables, by their name without the dollar sign.
pub(crate) type Variables = BTreeMap<String, Value>;

/// Maps match as subsets, lists item by item, and null means that the field is lacking.
pub(crate) fn matches(want: &Value, got: &Value, saved: &mut Variables) -> bool {
    match want {
        Value::Object(tests) if tests.keys().any(|key| key.starts_with('$')) => {
            tests.iter().all(|(matcher, argument)| passes(matcher, argument, got, saved))
        }
        Value::Object(fields) if got.is_object() || (got.is_null() && !fields.is_empty()) => {
            fields.iter().all(|(key, want)| matches(want, &got[key], saved))
        }
        Value::Array(wanted) => got
            .as_array()
            .is_some_and(|got| got.len() == wanted.len() && wanted.iter().zip(got).all(|(w, g)| matches(w, g, saved))),
        _ => want == got,
    }
}

fn passes(matcher: &str, argument: &Value, got: &Value, saved: &mut Variables) -> bool {
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let numbers = got.as_i64().zip(argument.as_i64());
    let text = argument.as_str().unwrap_or_default();
    match matcher {
        "$save" if !got.is_null() => {
            saved.insert(text.to_owned(), got.clone());
            true
        }
        "$save" => false,
        "$not" => !matches(argument, got, saved),
        "$in" => items(argument).iter().any(|want| matches(want, got, saved)),
        "$has" => items(argument).iter().all(|want| items(got).iter().any(|item| matches(want, item, saved))),
        "$set" => items(argument).len() == items(got).len() && passes("$has", argument, got, saved),
        "$min" => numbers.is_some_and(|(got, least)| got >= least),
        "$max" => numbers.is_some_and(|(got, most)| got <= most),
        "$match" if let Ok(pattern) = regex::Regex::new(text) => got.as_str().is_some_and(|got| pattern.is_match(got)),
        "$parsed" => got
            .as_str()
            .and_then(|got| serde_yaml::from_str(got).ok())
            .is_some_and(|got| matches(argument, &got, saved)),
        // Not `false`, which `$not` would turn into a pass.
        _ => unreachable!("the scenario's {matcher}: {argument} is no matcher"),
    }
}

/// Replaces each `$NAME`, in keys too. One that is a whole string keeps its value's type.
pub(crate) fn fill(node: &Value, variables: &Variables) -> anyhow::Result<Value> {
    Ok(match node {
        Value::String(text) => match text.strip_prefix('$').and_then(|name| variables.get(name)) {
            Some(value) => value.clone(),
            None => fill_text(text, variables)?.into(),
        },
        Value::Array(items) => items.iter().map(|item| fill(item, variables)).collect::<anyhow::Result<_>>()?,
        Value::Object(map) => map
            .iter()
            .map(|(key, value)| Ok((fill_text(key, variables)?, fill(value, variables)?)))
            .collect::<anyhow::Result<_>>()?,
        other => other.clone(),
    })
}

pub(crate) fn fill_text(text: &str, variables: &Variables) -> anyhow::Result<String> {
    let mut parts = text.split('$');
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let rest = part.trim_start_matches(|c: char| c.is_ascii_uppercase());
        let name = &part[..part.len() - rest.len()];
        match (name, variables.get(name)) {
            ("", _) => filled.push('$'),
            (_, Some(Value::String(value))) => filled.push_str(value),
            (_, Some(value)) => filled.push_str(&value.to_string()),
            (name, None) => anyhow::bail!("${name} is not set"),
        }
        filled.push_str(rest);
    }
    Ok(filled)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_matcher_can_pass_and_fail() {
        for (want, passing, failing) in [
            (json!({"a": 1, "b": null}), json!({"a": 1, "c": 2}), json!({"a": 1, "b": 2})),
            (json!({}), json!({"a": 1}), json!(null)),
            (json!([1]), json!([1]), json!([1, 2])),
            (json!({"$save": "X"}), json!(1), json!(null)),
            (json!({"$not": 1}), json!(2), json!(1)),
            (json!({"$in": [1, 2]}), json!(2), json!(3)),
            (json!({"$has": [{"a": 1}]}), json!([2, {"a": 1}]), json!([2])),
            (json!({"$set": [1, 2]}), json!([2, 1]), json!([2, 1, 3])),
            (json!({"$min": 2, "$max": 3}), json!(3), json!(4)),
            (json!({"$match": "^a"}), json!("ab"), json!("ba")),
            (json!({"$parsed": {"a": 1}}), json!("a: 1"), json!("a: 2")),
        ] {
            assert!(matches(&want, &passing, &mut Variables::new()), "{want} should match {passing}");
            assert!(!matches(&want, &failing, &mut Variables::new()), "{want} should not match {failing}");
        }
    }
}
