//! Applies the overriders of one rule, in their fixed order.

use std::collections::HashSet;

use eskadra_api::condition::shorten;
use eskadra_api::overrides::{ImageOverrider, ListOperator, Operator, Overriders, WordsOverrider};
use eskadra_api::{GroupKind, StringMap};
use eskadra_interpreter::{fields, pod};
use serde_json::Value;

use crate::budget::{Budget, Exceeded};
use crate::{MAX_QUOTED_PATH, embedded, image, patch};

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
    #[error(transparent)]
    Exceeded(#[from] Exceeded),
}

pub(crate) fn apply(manifest: &mut Value, overriders: &Overriders, budget: &mut Budget) -> Result<(), Error> {
    let quote = |path: &str| shorten(path, MAX_QUOTED_PATH);
    budget.spend(0)?;
    overriders.image_overrider.iter().try_for_each(|overrider| override_images(manifest, overrider, budget))?;
    overriders
        .command_overrider
        .iter()
        .try_for_each(|overrider| override_words(manifest, "command", overrider, budget))?;
    overriders.args_overrider.iter().try_for_each(|overrider| override_words(manifest, "args", overrider, budget))?;
    overriders
        .labels_overrider
        .iter()
        .try_for_each(|o| override_map(manifest, "labels", o.operator, &o.value, budget))?;
    overriders
        .annotations_overrider
        .iter()
        .try_for_each(|o| override_map(manifest, "annotations", o.operator, &o.value, budget))?;
    overriders.field_overrider.iter().try_for_each(|overrider| {
        embedded::apply(manifest, overrider, budget)
            .map_err(|cause| Error::Field { path: quote(&overrider.field_path), cause })
    })?;
    overriders.plaintext.iter().try_for_each(|step| {
        patch::apply(manifest, &step.path, step.operator, step.value.clone().unwrap_or_default(), budget)
            .map_err(|cause| Error::Plaintext { path: quote(&step.path), cause })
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

fn override_images(manifest: &mut Value, overrider: &ImageOverrider, budget: &mut Budget) -> Result<(), Error> {
    let pointers = match &overrider.predicate {
        Some(predicate) => vec![predicate.path.clone()],
        None => containers(manifest, "containers").into_iter().map(|container| container + "/image").collect(),
    };
    for pointer in pointers {
        let reference = manifest.pointer(&pointer).and_then(Value::as_str).unwrap_or_default();
        budget.spend(pointer.len() + reference.len() + overrider.value.as_ref().map_or(0, String::len))?;
        let edited = manifest.pointer_mut(&pointer).and_then(|field| {
            *field = image::edit(field.as_str()?, overrider)?.into();
            Some(())
        });
        edited.ok_or(Error::NotAnImage(shorten(&pointer, MAX_QUOTED_PATH)))?;
    }
    Ok(())
}

fn override_words(
    manifest: &mut Value,
    field: &str,
    overrider: &WordsOverrider,
    budget: &mut Budget,
) -> Result<(), Exceeded> {
    for pointer in containers(manifest, "containers") {
        budget.spend(pointer.len())?;
        let Some(container) = manifest.pointer_mut(&pointer).filter(|found| found["name"] == *overrider.container_name)
        else {
            continue;
        };
        budget.place(&container[field], 0)?;
        overrider.value.iter().try_for_each(|word| budget.spend(word.len()))?;
        let mut words = container[field].as_array().cloned().unwrap_or_default();
        match overrider.operator {
            ListOperator::Add => words.extend(overrider.value.iter().map(|word| word.as_str().into())),
            ListOperator::Remove => {
                let removed: HashSet<&str> = overrider.value.iter().map(String::as_str).collect();
                words.retain(|word| word.as_str().is_none_or(|word| !removed.contains(word)));
            }
        }
        fields::set(container, &[field], words);
    }
    Ok(())
}

fn override_map(
    manifest: &mut Value,
    map: &str,
    operator: Operator,
    entries: &StringMap,
    budget: &mut Budget,
) -> Result<(), Exceeded> {
    for (key, value) in entries {
        budget.spend(key.len() + value.len())?;
        match operator {
            Operator::Remove => fields::remove(manifest, &format!("/metadata/{map}"), &[key]),
            Operator::Replace if manifest["metadata"][map].get(key).is_none() => {}
            Operator::Add | Operator::Replace => fields::set(manifest, &["metadata", map, key], value.as_str()),
        }
    }
    Ok(())
}
