//! Bounds what the overrides of one render may cost. Any editor can write them, and there is no limit to their number.

use serde_json::Value;

/// JSON parsers stop at 128 levels, and a Work wraps its manifest in a few more.
pub const MAX_DEPTH: usize = 100;
/// Several times the largest object that a server stores.
const MAX_BYTES: usize = 16 << 20;
/// What any value counts for, besides its text.
const VALUE_BYTES: usize = 16;
/// To pass over bytes is this much cheaper than to parse or to keep them.
const SCAN_DISCOUNT: usize = 16;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Exceeded {
    #[error("the result would be nested more than {MAX_DEPTH} levels deep")]
    Depth,
    #[error("the overrides of this object read and write more than {} MiB between them", MAX_BYTES >> 20)]
    Bytes,
}

/// Each step is charged before it is taken, so the manifest cannot grow by more than the budget.
pub(crate) struct Budget {
    bytes_left: usize,
}

impl Default for Budget {
    fn default() -> Self {
        Self { bytes_left: MAX_BYTES }
    }
}

impl Budget {
    pub(crate) fn spend(&mut self, bytes: usize) -> Result<(), Exceeded> {
        self.bytes_left = self.bytes_left.checked_sub(bytes.saturating_add(VALUE_BYTES)).ok_or(Exceeded::Bytes)?;
        Ok(())
    }

    pub(crate) fn scan(&mut self, bytes: usize) -> Result<(), Exceeded> {
        self.spend(bytes / SCAN_DISCOUNT)
    }

    /// For a value that is to lie within `levels` maps and lists.
    pub(crate) fn place(&mut self, value: &Value, levels: usize) -> Result<(), Exceeded> {
        if levels + usize::from(value.is_object() || value.is_array()) > MAX_DEPTH {
            return Err(Exceeded::Depth);
        }
        self.spend(value.as_str().map_or(0, str::len))?;
        match value {
            Value::Array(list) => list.iter().try_for_each(|item| self.place(item, levels + 1)),
            Value::Object(map) => map.iter().try_for_each(|(key, inner)| {
                self.spend(key.len())?;
                self.place(inner, levels + 1)
            }),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use eskadra_api::cluster::Cluster;
    use serde_json::{from_value, json};

    use super::*;

    fn refusal(mut manifest: Value, overriders: Value) -> String {
        let policy = from_value(json!({"metadata": {"name": "p"}, "spec": {"overriders": overriders}})).unwrap();
        crate::apply(&mut manifest, &[], &Cluster::default(), &[&policy]).map(drop).unwrap_err().to_string()
    }

    /// Each adds 60 levels below the last.
    fn deepening(path_field: &str) -> Value {
        let value = (0..60).fold(json!(1), |inner, _| json!({"a": inner}));
        (0..60).map(|step| json!({path_field: "/a".repeat(1 + 60 * step), "operator": "add", "value": value})).collect()
    }

    #[test]
    fn no_kind_of_step_nests_past_the_limit() {
        let embedded = |format: &str| json!({"fieldOverrider": [{"fieldPath": "/text", format: deepening("subPath")}]});
        for overriders in [json!({"plaintext": deepening("path")}), embedded("json"), embedded("yaml")] {
            let message = refusal(json!({"text": "{}"}), overriders);
            assert!(message.ends_with("more than 100 levels deep") && message.len() < 500, "{message}");
        }
    }

    #[test]
    fn no_kind_of_step_multiplies_without_bound() {
        let containers = vec![json!({"name": "a", "image": "a", "args": ["x"]}); 2000];
        let text = json!({"a": "x".repeat(900_000)}).to_string();
        let pod = json!({"kind": "Pod", "spec": {"containers": containers}, "text": text, "list": vec![0; 200_000]});
        let edit = json!({"fieldPath": "/text", "json": [{"subPath": "/b", "operator": "add", "value": 1}]});
        for overriders in [
            json!({"argsOverrider": [{"containerName": "a", "operator": "add", "value": ["x".repeat(100_000)]}]}),
            json!({"imageOverrider": [{"component": "Repository", "operator": "add", "value": "x".repeat(100_000)}]}),
            json!({"fieldOverrider": vec![edit; 64]}),
            json!({"plaintext": vec![json!({"path": "/list/0", "operator": "add", "value": 1}); 2000]}),
        ] {
            let message = refusal(pod.clone(), overriders);
            assert!(message.ends_with("more than 16 MiB between them"), "{message}");
        }
    }
}
