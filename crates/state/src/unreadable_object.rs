//! What can still be told of an object that a cache cannot read: enough to find what depends on it.

use eskadra_api::binding::TemplateReference;
use eskadra_api::condition::shorten;
use eskadra_api::customization::Target;
use eskadra_api::selector::ResourceSelector;
use eskadra_api::{ApiKind, Condition, GroupKind, StringMap, TemplateKey, annotation};
use eskadra_runtime::RawObject;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::Cached;

const MAX_CAUSE: usize = 256;

pub struct Unreadable {
    pub cause: String,
    pub annotations: StringMap,
    pub conditions: Vec<Condition>,
    /// Of a policy. None stands for everything in its scope, also where they cannot be read.
    pub selectors: Vec<ResourceSelector>,
    /// Of a binding or a Work.
    pub template: Option<TemplateKey>,
    /// Of a customization.
    pub target: Option<GroupKind>,
}

/// A part that is empty if it cannot be read, and so does not fail the others.
#[derive(Default)]
struct Lenient<T>(T);

impl<'de, T: DeserializeOwned + Default> Deserialize<'de> for Lenient<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(serde_json::from_str(Box::<RawValue>::deserialize(deserializer)?.get()).unwrap_or_default()))
    }
}

/// The fields that are looked for, in whichever of the metadata, the spec and the status has them.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Fields {
    annotations: Lenient<StringMap>,
    conditions: Lenient<Vec<Condition>>,
    resource_selectors: Lenient<Vec<ResourceSelector>>,
    resource: Lenient<Option<TemplateReference>>,
    target: Lenient<Option<Target>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Outline {
    metadata: Lenient<Fields>,
    spec: Lenient<Fields>,
    status: Lenient<Fields>,
}

impl Unreadable {
    pub(crate) fn new(object: &RawObject, error: &serde_json::Error) -> Self {
        let Outline { metadata: Lenient(metadata), spec: Lenient(spec), status: Lenient(status) } =
            object.parse().unwrap_or_default();
        let bound = spec.resource.0.map(|resource| {
            TemplateKey::new(&resource.api_version, &resource.kind, resource.namespace.as_deref(), &resource.name)
        });
        let annotations = metadata.annotations.0;
        // The position moves with each write of the status, which quotes this.
        let message = error.to_string();
        let cause = match message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause) {
            "recursion limit exceeded" => "it is nested more than 127 levels deep".to_owned(),
            cause => shorten(cause, MAX_CAUSE),
        };
        Self {
            cause,
            template: bound.or_else(|| annotation::TEMPLATE.decode(annotations.get(annotation::TEMPLATE.key)?).ok()),
            annotations,
            conditions: status.conditions.0,
            selectors: spec.resource_selectors.0,
            target: spec.target.0.map(|target| GroupKind::from_api_version(&target.api_version, &target.kind)),
        }
    }
}

impl Cached for Unreadable {
    type Index = ();

    fn read(_: &ApiKind, object: &RawObject) -> Result<Self, serde_json::Error> {
        Ok(Self::new(object, &serde::de::Error::custom("it cannot be parsed")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_selectors_of_a_policy_are_known_though_a_value_is_too_deep() {
        let deep = format!("{}{}", "[".repeat(500), "]".repeat(500));
        let text = format!(
            r#"{{"metadata": {{"name": "site"}}, "status": {{"conditions": 7}},
                "spec": {{"overrideRules": {deep}, "resourceSelectors": [{{"apiVersion": "v1", "kind": "Secret"}}]}}}}"#
        );
        let object: RawObject = serde_json::from_str(&text).unwrap();
        let found = Unreadable::new(&object, &object.parse::<serde_json::Value>().unwrap_err());
        assert_eq!(found.cause, "it is nested more than 127 levels deep");
        assert_eq!(Vec::from_iter(found.selectors.iter().map(|selector| &selector.kind)), ["Secret"]);
    }
}
