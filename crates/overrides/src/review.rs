//! What an override policy does that its author may not expect.

use eskadra_api::TemplateKey;
use eskadra_api::condition::quoted;
use eskadra_api::overrides::{ImageComponent, ImageOverrider, ListOperator, OverrideSpec, Overriders};
use eskadra_api::policy::Warning;
use serde_json::Value;

use crate::{image, rule};

/// Whether [`warnings`] has any use for the templates that the policy selects.
pub fn looks_at_templates(spec: &OverrideSpec) -> bool {
    spec.rules().any(|(_, overriders)| {
        overriders.image_overrider.len() + overriders.command_overrider.len() + overriders.args_overrider.len() > 0
    })
}

/// At most one warning of each kind.
pub fn warnings(spec: &OverrideSpec, templates: &[Value]) -> Vec<Warning> {
    let rules: Vec<&Overriders> = spec.rules().map(|(_, overriders)| overriders).collect();
    let images: Vec<&ImageOverrider> = rules.iter().flat_map(|rule| &rule.image_overrider).collect();
    let invalid = images.iter().filter(|overrider| image::has_invalid_tag(overrider));
    let warnings = [
        Warning::about(
            "InvalidTag",
            "these are neither a tag nor a digest, so nothing that they apply to is sent",
            invalid.map(|overrider| quoted(overrider.value.as_deref().unwrap_or_default())),
        ),
        Warning::about(
            "InitContainersSkipped",
            "an override of the tag or the repository skips these init containers; add one with their predicate.path",
            templates.iter().flat_map(|template| skipped_init_containers(&images, template)),
        ),
        Warning::about(
            "ReplacesImageDefault",
            "these containers lack the field that words are added to, so the words replace the image's own",
            templates.iter().flat_map(|template| replaced_defaults(&rules, template)),
        ),
    ];
    warnings.into_iter().flatten().collect()
}

fn skipped_init_containers(images: &[&ImageOverrider], template: &Value) -> Vec<String> {
    let is_named = |path: &String| {
        images.iter().flat_map(|overrider| &overrider.predicate).any(|predicate| predicate.path == *path)
    };
    let skips =
        images.iter().any(|overrider| overrider.predicate.is_none() && overrider.component != ImageComponent::Registry);
    let paths = rule::containers(template, "initContainers").into_iter().map(|container| container + "/image");
    paths
        .filter(|path| skips && !is_named(path))
        .map(|path| format!("{path} of {}", TemplateKey::of(template)))
        .collect()
}

fn replaced_defaults(rules: &[&Overriders], template: &Value) -> Vec<String> {
    let pointers = rule::containers(template, "containers");
    let lacks = |name: &str, field: &str| {
        let mut containers = pointers.iter().filter_map(|pointer| template.pointer(pointer));
        containers.any(|container| container["name"] == name && container.get(field).is_none())
    };
    let lists = rules.iter().flat_map(|rule| [("command", &rule.command_overrider), ("args", &rule.args_overrider)]);
    let overriders = lists.flat_map(|(field, overriders)| overriders.iter().map(move |overrider| (field, overrider)));
    overriders
        .filter(|(field, overrider)| overrider.operator == ListOperator::Add && lacks(&overrider.container_name, field))
        .map(|(field, overrider)| format!("{} of {} ({field})", overrider.container_name, TemplateKey::of(template)))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_surprise_is_named_until_it_is_dealt_with() {
        let reasons = |overriders: Value| {
            let spec = json!({"initContainers": [{"name": "setup"}], "containers": [{"name": "app", "args": ["-v"]}]});
            let pod = json!({"apiVersion": "v1", "kind": "Pod", "spec": spec});
            let found = warnings(&serde_json::from_value(json!({"overriders": overriders})).unwrap(), &[pod]);
            Vec::from_iter(found.into_iter().map(|warning| warning.reason))
        };
        let tag = |value: &str| json!({"component": "Tag", "operator": "replace", "value": value});
        let mut for_init = tag("2");
        for_init["predicate"] = json!({"path": "/spec/initContainers/0/image"});
        let add = json!([{"containerName": "app", "operator": "add", "value": ["x"]}]);
        assert_eq!(
            reasons(json!({"imageOverrider": [tag("1.0+build")], "commandOverrider": add})),
            ["InvalidTag", "InitContainersSkipped", "ReplacesImageDefault"]
        );
        assert!(reasons(json!({"imageOverrider": [tag("2"), for_init], "argsOverrider": add})).is_empty());
    }
}
