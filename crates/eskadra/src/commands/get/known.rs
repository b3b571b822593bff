//! What the hub knows of the copies in a member that cannot be called: what it sent, and the status that came back.

use eskadra_api::binding::Binding;
use eskadra_api::work::Work;
use eskadra_api::{ApiKind, MetaExt, ObjectMeta, TemplateKey, kinds, names};
use eskadra_interpreter::fields;
use eskadra_plan::explain::age;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Query;
use super::table::{Column, Listing, Row};

pub(super) async fn list(query: &Query<'_>, cluster: &str, kind: &ApiKind) -> anyhow::Result<Listing> {
    let (hub, namespace) = (&query.connection.hub, query.namespace(kind));
    let objects = match hub.api(&kinds::WORK).list_as::<Work>(Some(&names::execution_namespace(cluster))).await {
        // A team may read its own namespace's bindings, and seldom Works.
        Err(error) if error.is_forbidden() => {
            let bindings = hub.api(kinds::BINDING.of(kind.namespaced.then_some(""))).list_as(namespace).await?;
            let templates = hub.api(kind).list_as::<Value>(namespace).await?;
            bindings.iter().filter_map(|binding| of_binding(binding, cluster, &templates)).collect()
        }
        works => Vec::from_iter(works?.iter().flat_map(of_work)),
    };
    // The hub has the same columns as any server, even for a list with no rows.
    let headings = hub.api(kind).tables(namespace, &[("fieldSelector", "metadata.name=-")]).await;
    let mut listing = Listing::new(cluster, kind, headings.unwrap_or_default());
    if listing.columns.is_empty() {
        listing.columns = ["Name", "Age"].map(|name| Column { name: name.to_owned(), priority: 0 }).into();
    }
    for object in objects.into_iter().filter(|object| query.covers(kind, &TemplateKey::of(object))) {
        let metadata = ObjectMeta::deserialize(&object["metadata"])?;
        if query.options.selector.as_ref().is_none_or(|selector| selector.matches(metadata.labels())) {
            let cells = listing.columns.iter().map(|column| cell(&column.name, &object, &metadata).into()).collect();
            listing.rows.push(Row { cells, object, is_gone: false });
        }
    }
    listing.rows.sort_by_key(Row::key);
    Ok(listing)
}

fn of_work(work: &Work) -> impl Iterator<Item = Value> {
    work.status.manifest_statuses.iter().filter_map(|report| {
        let manifest = work.manifests().get(usize::try_from(report.identifier.ordinal).ok()?)?;
        Some(as_copy(manifest.clone(), report.status.as_ref(), &work.metadata))
    })
}

/// Overrides are not known, so it has no more of the template than its labels and its count.
fn of_binding(binding: &Binding, cluster: &str, templates: &[Value]) -> Option<Value> {
    let report = binding.status.report_of(cluster)?;
    let resource = Some(&binding.spec.resource).filter(|_| report.applied == Some(true) || report.status.is_some())?;
    let template =
        templates.iter().find(|candidate| candidate["metadata"]["uid"].as_str() == resource.uid.as_deref())?;
    let metadata =
        json!({"namespace": resource.namespace, "name": resource.name, "labels": template["metadata"]["labels"]});
    let mut object = json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata});
    report.replicas.iter().for_each(|count| fields::set(&mut object, &["spec", "replicas"], *count));
    Some(as_copy(object, report.status.as_ref(), &binding.metadata))
}

fn as_copy(mut object: Value, status: Option<&Value>, record: &ObjectMeta) -> Value {
    fields::set(&mut object, &["metadata", "creationTimestamp"], json!(record.creation_timestamp));
    status.into_iter().for_each(|status| fields::set(&mut object, &["status"], status.clone()));
    object
}

fn cell(column: &str, object: &Value, metadata: &ObjectMeta) -> String {
    let (spec, status) = (&object["spec"], &object["status"]);
    let count = |value: &Value| value.as_i64().unwrap_or(0).to_string();
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let containers = |field: &str| {
        let values = fields::along(spec, &format!("template.spec.containers.{field}"));
        Some(Vec::from_iter(values.into_iter().filter_map(text)).join(",")).filter(|joined| !joined.is_empty())
    };
    let known = match (column, spec["replicas"].is_number()) {
        ("Name", _) => Some(metadata.name().to_owned()),
        ("Age", _) => metadata.creation_timestamp.as_ref().map(age),
        ("Ready", true) => Some(format!("{}/{}", count(&status["readyReplicas"]), count(&spec["replicas"]))),
        ("Up-to-date", true) => Some(count(&status["updatedReplicas"])),
        ("Available", true) => Some(count(&status["availableReplicas"])),
        ("Containers", _) => containers("name"),
        ("Images", _) => containers("image"),
        ("Data", _) => object["data"].as_object().map(|data| data.len().to_string()),
        ("Type", _) => text(&spec["type"]).or(text(&object["type"])),
        ("Status", _) => text(&status["phase"]),
        _ => None,
    };
    known.unwrap_or_else(|| "<unknown>".to_owned())
}
