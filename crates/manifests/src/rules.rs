//! Evaluates the CEL rules and the patterns that the hub is given, so that a policy is held to the very same ones.

use std::collections::HashMap;
use std::sync::Arc;

use cel::{Context, Env, Program};
use eskadra_api::{ApiKind, admission};
use regex::Regex;
use serde_json::{Value, json};

/// What cannot be compiled or evaluated here holds: a third party's CRD may use functions that only a server has.
pub(crate) struct Rules {
    env: Arc<Env>,
    programs: HashMap<String, Option<Program>>,
    patterns: HashMap<String, Option<Regex>>,
    admission: Vec<Value>,
}

impl Rules {
    pub(crate) fn new() -> Self {
        let admission = admission::all().into_iter().map(|(_, policy)| policy["spec"].clone()).collect();
        Self { env: Arc::new(Env::stdlib()), programs: HashMap::new(), patterns: HashMap::new(), admission }
    }

    pub(crate) fn matches(&mut self, pattern: &str, text: &str) -> bool {
        let compiled = self.patterns.entry(pattern.to_owned()).or_insert_with(|| Regex::new(pattern).ok());
        compiled.as_ref().is_none_or(|compiled| compiled.is_match(text))
    }

    pub(crate) fn evaluate(&mut self, rule: &str, variables: &[(&str, &Value)]) -> Option<bool> {
        let program = self.programs.entry(rule.to_owned()).or_insert_with(|| self.env.compile(rule).ok()).as_ref()?;
        let mut context = Context::with_env(self.env.clone());
        variables.iter().for_each(|(name, value)| context.add_variable_from_value(*name, to_cel(value)));
        match program.execute(&context) {
            Ok(cel::Value::Bool(holds)) => Some(holds),
            _ => None,
        }
    }

    /// The messages of the admission policies that would refuse to create the object.
    pub(crate) fn refusals(&mut self, kind: &ApiKind, object: &Value) -> Vec<String> {
        let covers = |rule: &Value| rule["apiGroups"][0] == *kind.group && rule["resources"][0] == *kind.plural;
        let applies =
            |policy: &&Value| policy["matchConstraints"]["resourceRules"].as_array().into_iter().flatten().any(covers);
        let checks =
            Vec::from_iter(self.admission.iter().filter(applies).map(|policy| policy["validations"][0].clone()));
        let request = json!({"namespace": object["metadata"]["namespace"]});
        let refusal = |check: Value| {
            let holds = self.evaluate(check["expression"].as_str()?, &[("object", object), ("request", &request)])?;
            check["message"].as_str().filter(|_| !holds).map(str::to_owned)
        };
        checks.into_iter().filter_map(refusal).collect()
    }
}

/// Not by serde, which would make positive numbers unsigned.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(truth) => (*truth).into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Into::into),
        Value::String(text) => text.as_str().into(),
        Value::Array(list) => Vec::from_iter(list.iter().map(to_cel)).into(),
        Value::Object(map) => {
            HashMap::<String, cel::Value>::from_iter(map.iter().map(|(key, inner)| (key.clone(), to_cel(inner)))).into()
        }
    }
}
