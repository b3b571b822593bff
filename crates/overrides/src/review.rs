//! What an override policy does that its author may not expect. Each is how Karmada has it, so it is kept.

use eskadra_api::TemplateKey;
use eskadra_api::overrides::{ImageOverrider, ListOperator, OverrideSpec, Overriders};
use eskadra_api::policy::Warning;
use serde_json::Value;

use crate::{image, rule};

/// Whether [`warnings`] has any use for the templates that the policy selects.
pub fn looks_at_templates(spec: &OverrideSpec) -> bool {
    spec.rules().any(|(_, overriders)| {
        overriders.image_overrider.len() + overriders.command_overrider.len() + overriders.args_overrider.len() > 0
    })
}

/// At most one warning of each kind, with the first template that shows it.
pub fn warnings(spec: &OverrideSpec, templates: &[Value]) -> Vec<Warning> {
    let rules: Vec<&Overriders> = spec.rules().map(|(_, overriders)| overriders).collect();
    let images: Vec<&ImageOverrider> = rules.iter().flat_map(|rule| &rule.image_overrider).collect();
    let ignored = images.iter().find(|overrider| image::is_ignored(overrider)).map(|overrider| {
        let value = overrider.value.as_deref().unwrap_or_default();
        Warning::new(
            "InvalidTag",
            &format!("{value:?} is neither a tag nor a digest, so that image override does nothing"),
        )
    });
    let skipped = templates.iter().find_map(|template| skipped_init_container(&images, template));
    let replaced = templates.iter().find_map(|template| replaced_default(&rules, template));
    [ignored, skipped, replaced].into_iter().flatten().collect()
}

fn skipped_init_container(images: &[&ImageOverrider], template: &Value) -> Option<Warning> {
    let is_named = |path: &String| {
        images.iter().flat_map(|overrider| &overrider.predicate).any(|predicate| predicate.path == *path)
    };
    images.iter().find(|overrider| overrider.predicate.is_none())?;
    let path = rule::containers(template, "initContainers")
        .into_iter()
        .map(|container| container + "/image")
        .find(|path| !is_named(path))?;
    let message = format!(
        "the image override skips an init container of {}; add one with predicate.path {path}",
        TemplateKey::of(template)
    );
    Some(Warning::new("InitContainersSkipped", &message))
}

fn replaced_default(rules: &[&Overriders], template: &Value) -> Option<Warning> {
    let pointers = rule::containers(template, "containers");
    let lacks = |name: &str, field: &str| {
        let mut containers = pointers.iter().filter_map(|pointer| template.pointer(pointer));
        containers.any(|container| container["name"] == name && container.get(field).is_none())
    };
    let lists = rules
        .iter()
        .flat_map(|rule| [("command", "ENTRYPOINT", &rule.command_overrider), ("args", "CMD", &rule.args_overrider)]);
    lists.into_iter().find_map(|(field, default, overriders)| {
        let name = &overriders
            .iter()
            .find(|overrider| overrider.operator == ListOperator::Add && lacks(&overrider.container_name, field))?
            .container_name;
        let message = format!(
            "the container {name} of {} has no {field}, so what is added replaces the image's {default}",
            TemplateKey::of(template)
        );
        Some(Warning::new("ReplacesImageDefault", &message))
    })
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
