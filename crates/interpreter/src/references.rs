//! Reads the names of other objects out of a manifest.

use eskadra_api::selector::ResourceSelector;
use serde_json::Value;

use crate::fields;

/// Where names of one kind of object are found: an `apiVersion`, a kind, and dotted paths that run through lists.
pub(crate) type Source = (&'static str, &'static str, &'static [&'static str]);

pub(crate) fn reference(api_version: &str, kind: &str, namespace: &str, name: &str) -> ResourceSelector {
    ResourceSelector {
        api_version: api_version.to_owned(),
        kind: kind.to_owned(),
        namespace: Some(namespace.to_owned()),
        name: Some(name.to_owned()),
        label_selector: None,
    }
}

pub(crate) fn named_in(value: &Value, sources: &[Source], namespace: &str) -> Vec<ResourceSelector> {
    let mut found = Vec::new();
    for (api_version, kind, paths) in sources {
        let names = paths.iter().flat_map(|path| fields::along(value, path)).filter_map(Value::as_str);
        // Every namespace has a default ServiceAccount of its own.
        let names = names.filter(|name| !name.is_empty() && (*kind, *name) != ("ServiceAccount", "default"));
        found.extend(names.map(|name| reference(api_version, kind, namespace, name)));
    }
    found
}
