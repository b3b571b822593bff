//! Refuses a promotion that would change anything in the member.

use anyhow::{Context, bail, ensure};
use eskadra_api::annotation::OnConflict;
use eskadra_api::{MetaExt, TemplateKey, annotation};
use eskadra_interpreter::fields;
use eskadra_manifests::Reader;
use eskadra_plan::admit::{self, Verb};
use eskadra_plan::{Home, Simulation, Source, type_of};
use serde_json::Value;

use super::{Options, kind_of, templates};
use crate::commands::target::Connection;
use crate::terminal::warn;

/// One that the hub has already must be the same, or the member's would be overwritten with it.
pub(super) async fn not_on_the_hub<'a>(
    connection: &Connection,
    objects: &'a [Value],
) -> anyhow::Result<Vec<&'a Value>> {
    let mut missing = Vec::new();
    for object in objects {
        let key = TemplateKey::of(object);
        let Some(present) =
            connection.hub.api(kind_of(connection, type_of(object))?).get_as::<Value>(&key.object).await?
        else {
            missing.push(object);
            continue;
        };
        let is_same = fields::is_within(object, &present) && present["data"] == object["data"];
        ensure!(is_same, "the hub has another {} already; rename or delete that one first", key.title());
    }
    Ok(missing)
}

/// Simulates it. Another policy could take an object elsewhere, and an override could restart the pods.
pub(super) async fn nothing_changes(
    options: &Options,
    connection: &Connection,
    (objects, missing): (&[Value], &[&Value]),
) -> anyhow::Result<()> {
    let (mut reader, server) = (Reader::default(), connection.hub.clone());
    reader.stream(
        "the member's objects",
        String::from_iter(missing.iter().map(|object| format!("{object}\n"))).as_bytes(),
    )?;
    let home = Home { namespace: connection.namespace.clone(), is_enforced: false };
    let admitted = admit::admit(&server, reader.finish(), &home, Verb::Apply).await?;
    let source = Source::new(server, [home.namespace]);
    let mut simulation = Simulation::begin(Some(source), admitted.catalog, options.skips.get()).await?;
    for object in admitted.objects {
        simulation.put(object).await?;
    }
    let scene = simulation.settle(true).await?;
    simulation.caveats.iter().for_each(|caveat| warn(caveat));
    for key in templates(objects) {
        let mut works = scene.works.values().filter(|work| work.template.as_ref() == Some(&key) && !work.deleting);
        let others = Vec::from_iter(
            works.clone().filter_map(|work| work.cluster()).filter(|cluster| *cluster != options.cluster),
        );
        ensure!(
            others.is_empty() || missing.iter().all(|object| TemplateKey::of(object) != key),
            "another policy would send {} to {} too; narrow that policy first",
            key.title(),
            others.join(", ")
        );
        let Some(work) =
            works.find(|work| work.cluster() == Some(&options.cluster)).map(|work| work.work.parse()).transpose()?
        else {
            let notes = String::from_iter(
                scene.notes.iter().filter(|(about, _)| *about == key).map(|(_, note)| format!(": {note}")),
            );
            bail!("the hub would not send {} to {}{notes}", key.title(), options.cluster);
        };
        let (manifest, object) = (
            work.manifests().first().context("an empty Work")?,
            objects.iter().find(|object| TemplateKey::of(object) == key),
        );
        let is_overridden = [annotation::APPLIED_OVERRIDES, annotation::APPLIED_CLUSTER_OVERRIDES]
            .into_iter()
            .any(|record| work.metadata.has(record));
        let differs = |field: &str| object.is_some_and(|object| object[field] != manifest[field]);
        ensure!(
            !is_overridden || !["spec", "data", "binaryData"].into_iter().any(differs),
            "an override policy would change {} in {}, and pods might restart; narrow that policy first",
            key.title(),
            options.cluster
        );
        ensure!(
            work.metadata.get(annotation::CONFLICT_RESOLUTION) == Some(OnConflict::Overwrite)
                && object.is_none_or(|object| object["spec"]["replicas"] == manifest["spec"]["replicas"]),
            "another policy would select {}, and would not take it over as it is; narrow that policy first",
            key.title()
        );
    }
    Ok(())
}
