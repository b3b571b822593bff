//! Holds a value to an OpenAPI schema as an API server does: nulls go, defaults come, and then it is checked.

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use serde_json::{Map, Value};

use crate::mistake::Step;
use crate::rules::Rules;
use crate::{FieldPath, suggestion};

/// Past this many, more flaws in one object are not worth their time.
const MAX_FLAWS: usize = 20;

pub(crate) struct Flaw {
    pub field: FieldPath,
    pub message: String,
    /// It may be a field of a newer Kubernetes.
    pub is_doubtful: bool,
}

pub(crate) struct Check<'a> {
    /// What `$ref`s point into.
    pub root: &'a Value,
    /// A built-in kind's schema gives names and types. What else its server asks is in that server's code.
    pub is_built_in: bool,
    pub rules: &'a mut Rules,
    pub at: FieldPath,
    pub flaws: Vec<Flaw>,
}

impl<'a> Check<'a> {
    pub(crate) fn run(&mut self, value: &mut Value, schema: &'a Value) {
        let reference = schema["$ref"].as_str().and_then(|pointer| pointer.strip_prefix('#'));
        let schema = reference.and_then(|pointer| self.root.pointer(pointer)).unwrap_or(schema);
        let is_quantity = reference.is_some_and(|pointer| pointer.ends_with("Quantity"));
        if self.flaws.len() >= MAX_FLAWS
            || (value.is_null() && (self.is_built_in || schema["nullable"] == true))
            || (is_quantity && value.is_number())
        {
            return;
        }
        if let Some(expected) = mismatch(value, schema) {
            return self.flaw(format!("expected {expected}"));
        }
        let before = self.flaws.len();
        match value {
            Value::Object(map) => self.object(map, schema),
            Value::Array(list) => {
                for (index, item) in list.iter_mut().enumerate() {
                    self.within(Step::Index(index), |check| check.run(item, &schema["items"]));
                }
            }
            _ => {}
        }
        if !self.is_built_in {
            self.bounds(value, schema);
        }
        // Rules take for granted that their values are well formed, and of bounded size.
        for check in
            schema["x-kubernetes-validations"].as_array().filter(|_| self.flaws.len() == before).into_iter().flatten()
        {
            let rule = check["rule"].as_str().unwrap_or_default();
            if !rule.contains("oldSelf") && self.rules.evaluate(rule, &[("self", value)]) == Some(false) {
                self.flaw(check["message"].as_str().map_or_else(|| format!("fails the rule {rule}"), str::to_owned));
            }
        }
    }

    fn object(&mut self, map: &mut Map<String, Value>, schema: &'a Value) {
        let (known, others) = (&schema["properties"], &schema["additionalProperties"]);
        let schema_of = |key: &str| known.get(key).or(Some(others).filter(|additional| additional.is_object()));
        let names = || known.as_object().into_iter().flatten();
        if !self.is_built_in {
            map.retain(|key, inner| {
                !inner.is_null() || schema_of(key).is_none_or(|field_schema| field_schema["nullable"] == true)
            });
            for (key, default) in names().filter_map(|(key, property)| Some((key, property.get("default")?))) {
                map.entry(key).or_insert_with(|| default.clone());
            }
        }
        let is_open = known.is_null() || schema["x-kubernetes-preserve-unknown-fields"] == true || *others == true;
        let (is_root, mut hints) = (self.at.0.is_empty(), Vec::new());
        for (key, inner) in map.iter_mut() {
            match schema_of(key) {
                _ if is_root && matches!(key.as_str(), "apiVersion" | "kind" | "metadata") => {}
                Some(schema) => self.within(Step::Key(key.clone()), |check| check.run(inner, schema)),
                None if is_open || self.flaws.len() >= MAX_FLAWS => {}
                None => {
                    let hint = suggestion(key, names().map(|(name, _)| name.as_str()));
                    let (field, is_doubtful) = (self.at.key(key), self.is_built_in && hint.is_empty());
                    self.flaws.push(Flaw { field, message: format!("unknown field{hint}"), is_doubtful });
                    hints.push(hint);
                }
            }
        }
        let required = schema["required"].as_array().filter(|_| !self.is_built_in).into_iter().flatten();
        for name in required.filter_map(Value::as_str).filter(|name| !map.contains_key(*name)) {
            // A misspelt field is one mistake, and not two.
            if !hints.contains(&suggestion(name, [name])) {
                self.within(Step::Key(name.to_owned()), |check| check.flaw("is required".to_owned()));
            }
        }
    }

    fn bounds(&mut self, value: &Value, schema: &Value) {
        let measured = match value {
            Value::String(text) => Some((text.chars().count() as f64, ["minLength", "maxLength"], " characters")),
            Value::Array(list) => Some((list.len() as f64, ["minItems", "maxItems"], " items")),
            Value::Object(map) => Some((map.len() as f64, ["minProperties", "maxProperties"], " entries")),
            other => other.as_f64().map(|number| (number, ["minimum", "maximum"], "")),
        };
        if let Some((size, [least, most], unit)) = measured {
            let verb = if unit.is_empty() { "be" } else { "have" };
            if schema[least].as_f64().is_some_and(|bound| size < bound) {
                self.flaw(format!("must {verb} at least {}{unit}", schema[least]));
            } else if schema[most].as_f64().is_some_and(|bound| size > bound) {
                self.flaw(format!("must {verb} at most {}{unit}", schema[most]));
            }
        }
        if let Some(allowed) = schema["enum"].as_array().filter(|allowed| !allowed.contains(value)) {
            let words = Vec::from_iter(allowed.iter().filter_map(Value::as_str).filter(|word| !word.is_empty()));
            let hint = suggestion(value.as_str().unwrap_or_default(), words.iter().copied());
            self.flaw(format!("must be one of {}{hint}", words.join(", ")));
        }
        if let Some(text) = value.as_str() {
            if let Some(pattern) = schema["pattern"].as_str().filter(|pattern| !self.rules.matches(pattern, text)) {
                self.flaw(format!("must match {pattern}"));
            } else if schema["format"] == "date-time" && text.parse::<k8s_openapi::jiff::Timestamp>().is_err() {
                self.flaw("expected a time, such as 2026-01-31T12:00:00Z".to_owned());
            }
        }
        if let Some((list, keys)) = value.as_array().zip(schema["x-kubernetes-list-map-keys"].as_array()) {
            let key_of = |item: &Value| {
                Vec::from_iter(keys.iter().map(|key| item[key.as_str().unwrap_or_default()].to_string()))
            };
            if std::collections::BTreeSet::from_iter(list.iter().map(key_of)).len() < list.len() {
                let keys = Vec::from_iter(keys.iter().filter_map(Value::as_str));
                self.flaw(format!("two items have the same {}", keys.join(" and ")));
            }
        }
    }

    fn within(&mut self, step: Step, check: impl FnOnce(&mut Self)) {
        self.at.0.push(step);
        check(self);
        self.at.0.pop();
    }

    fn flaw(&mut self, message: String) {
        self.flaws.push(Flaw { field: self.at.clone(), message, is_doubtful: false });
    }
}

/// What the value should have been, if it is of another type.
fn mismatch(value: &Value, schema: &Value) -> Option<&'static str> {
    let is_whole = value.is_i64() || value.as_f64().is_some_and(|number| number.fract() == 0.0 && number.abs() < 9e15);
    let (fits, expected) = match schema["type"].as_str().unwrap_or_default() {
        _ if schema["x-kubernetes-int-or-string"] == true || schema["format"] == "int-or-string" => {
            (is_whole || value.is_string(), "a whole number or text")
        }
        "object" => (value.is_object(), "an object"),
        "array" => (value.is_array(), "a list"),
        "string" if value.is_boolean() => (false, "text, and YAML reads this as true or false; put it in quotes"),
        "string" if value.is_number() => (false, "text, and this is a number; put it in quotes"),
        "string" if schema["format"] == "byte" => (value.as_str().is_some_and(is_base64), "base64"),
        "string" => (value.is_string(), "text"),
        "integer" => (is_whole, "a whole number"),
        "number" => (value.is_number(), "a number"),
        "boolean" => (value.is_boolean(), "true or false"),
        _ => (true, ""),
    };
    (!fits).then_some(expected)
}

/// As a server reads it, line breaks and all.
fn is_base64(text: &str) -> bool {
    let config = GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);
    GeneralPurpose::new(&base64::alphabet::STANDARD, config).decode(text.replace(['\r', '\n'], "")).is_ok()
}
