//! Applies the overriders of one rule, in their fixed order.

use eskadra_api::overrides::{ImageOverrider, ListOperator, Operator, Overriders, WordsOverrider};
use eskadra_api::{GroupKind, StringMap};
use eskadra_interpreter::{fields, pod};
use serde_json::Value;

use crate::{embedded, image, patch};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("imageOverrider: {0} does not hold a valid image reference")]
    NotAnImage(String),
    #[error("plaintext: {path}: {cause}")]
    Plaintext { path: String, cause: patch::Error },
    #[error("fieldOverrider: {path}: {cause}")]
    Field { path: String, cause: embedded::Error },
    #[error("an override cannot change an object's apiVersion, kind, name or namespace")]
    ChangesIdentity,
    #[error("only a ClusterOverridePolicy may change what a Role or a RoleBinding grants")]
    ChangesRights,
}

pub(crate) fn apply(manifest: &mut Value, overriders: &Overriders) -> Result<(), Error> {
    overriders.image_overrider.iter().try_for_each(|overrider| override_images(manifest, overrider))?;
    overriders.command_overrider.iter().for_each(|overrider| override_words(manifest, "command", overrider));
    overriders.args_overrider.iter().for_each(|overrider| override_words(manifest, "args", overrider));
    overriders.labels_overrider.iter().for_each(|o| override_map(manifest, "labels", o.operator, &o.value));
    overriders.annotations_overrider.iter().for_each(|o| override_map(manifest, "annotations", o.operator, &o.value));
    overriders.field_overrider.iter().try_for_each(|overrider| {
        embedded::apply(manifest, overrider).map_err(|cause| Error::Field { path: overrider.field_path.clone(), cause })
    })?;
    overriders.plaintext.iter().try_for_each(|step| {
        patch::apply(manifest, &step.path, step.operator, step.value.clone().unwrap_or_default())
            .map_err(|cause| Error::Plaintext { path: step.path.clone(), cause })
    })
}

/// Pointers to the containers in one list of a workload. As in Karmada, the kind's name alone decides.
pub(crate) fn containers(manifest: &Value, list: &str) -> Vec<String> {
    let kind = manifest["kind"].as_str().unwrap_or_default();
    let in_group = |group: &str| pod::spec_pointer(&GroupKind { group: group.to_owned(), kind: kind.to_owned() });
    let Some(spec) = ["", "apps", "batch"].into_iter().find_map(in_group) else { return Vec::new() };
    let list = format!("{spec}/{list}");
    let length = manifest.pointer(&list).and_then(Value::as_array).map_or(0, Vec::len);
    (0..length).map(|index| format!("{list}/{index}")).collect()
}

fn override_images(manifest: &mut Value, overrider: &ImageOverrider) -> Result<(), Error> {
    let pointers = match &overrider.predicate {
        Some(predicate) => vec![predicate.path.clone()],
        None => containers(manifest, "containers").into_iter().map(|container| container + "/image").collect(),
    };
    for pointer in pointers {
        let edited = manifest.pointer_mut(&pointer).and_then(|field| {
            *field = image::edit(field.as_str()?, overrider)?.into();
            Some(())
        });
        edited.ok_or(Error::NotAnImage(pointer))?;
    }
    Ok(())
}

fn override_words(manifest: &mut Value, field: &str, overrider: &WordsOverrider) {
    for pointer in containers(manifest, "containers") {
        let Some(container) = manifest.pointer_mut(&pointer).filter(|found| found["name"] == *overrider.container_name)
        else {
            continue;
        };
        let mut words = container[field].as_array().cloned().unwrap_or_default();
        match overrider.operator {
            ListOperator::Add => words.extend(overrider.value.iter().map(|word| word.as_str().into())),
            ListOperator::Remove => words.retain(|word| !overrider.value.iter().any(|removed| word == removed)),
        }
        fields::set(container, &[field], words);
    }
}

fn override_map(manifest: &mut Value, map: &str, operator: Operator, entries: &StringMap) {
    for (key, value) in entries {
        match operator {
            Operator::Remove => fields::remove(manifest, &format!("/metadata/{map}"), &[key]),
            Operator::Replace if manifest["metadata"][map].get(key).is_none() => {}
            Operator::Add | Operator::Replace => fields::set(manifest, &["metadata", map, key], value.as_str()),
        }
    }
}
