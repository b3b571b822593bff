//! Makes of users' files what the hub would store, by asking it for dry runs.

use std::collections::BTreeSet;

use eskadra_api::keys::FIELD_MANAGER;
use eskadra_api::{ApiKind, ObjectKey, TemplateKey, kinds};
use eskadra_interpreter::fields;
use eskadra_interpreter::origins::LAST_APPLIED;
use eskadra_manifests::{FieldPath, Findings, Kinds, Manifest, Mistake, Mistakes, apply_patch};
use eskadra_runtime::{Api, ApiError, Catalog, Server, Trial};
use eskadra_state::describes_the_hub;
use futures::StreamExt;
use parking_lot::Mutex;
use serde_json::Value;

use crate::admitted::{Admitted, Home, type_of};
use crate::{installers, offline};

const CONCURRENCY: usize = 8;
const CLIENT_SIDE: &str = "kubectl-client-side-apply";
/// A dry run loses a race with the hub's own writes now and then.
const ATTEMPTS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    Apply,
    Delete,
}

/// For [`Verb::Delete`], the objects are the hub's present ones.
pub async fn admit(hub: &Server, manifests: Vec<Manifest>, home: &Home, verb: Verb) -> anyhow::Result<Admitted> {
    let (served, mut known) = (Catalog::fetch(hub, &Catalog::default()).await?, Kinds::default());
    let mut catalog = served.clone();
    let built_in = Vec::from_iter(known.all().cloned());
    manifests.iter().for_each(|manifest| known.learn(&manifest.object));
    known.all().filter(|kind| !built_in.contains(kind)).for_each(|kind| catalog.assume(kind));

    let (mut findings, mut located) = (Findings::default(), Vec::new());
    for mut manifest in manifests {
        let (api_version, name) = type_of(&manifest.object);
        let Some(kind) = catalog.find(api_version, name).map(|served| served.kind.clone()) else {
            let (field, hint) = Kinds::misspelling((api_version, name), catalog.all())
                .unwrap_or_else(|| (FieldPath::parse("kind"), "; is its CRD on the hub?".to_owned()));
            findings.mistakes.push(manifest.mistake(&field, &format!("the hub has no {name} in {api_version}{hint}")));
            if Mistakes::are_enough(&findings.mistakes) {
                break;
            }
            continue;
        };
        findings.mistakes.extend(home.settle(&mut manifest, &kind).err());
        located.push((kind, manifest));
    }
    // Policies first: a Lazy one acts only on templates that are no older than itself.
    located.sort_by_key(|(kind, _)| !describes_the_hub(&kind.group_kind()));
    let keys = located.iter().map(|(_, manifest)| TemplateKey::of(&manifest.object));
    let namespaces = BTreeSet::from_iter(keys.filter(|key| key.kind.is_namespace()).map(|key| key.object.name));
    let absent = Mutex::default();
    let trials = Vec::from_iter(
        located.iter().map(|(kind, manifest)| try_out(hub, (kind, &manifest.object), &namespaces, &absent, verb)),
    );
    let results: Vec<_> = futures::stream::iter(trials).buffered(CONCURRENCY).collect().await;

    let (mut objects, mut caveats) = (Vec::new(), BTreeSet::new());
    for ((kind, mut manifest), result) in located.into_iter().zip(results) {
        let is_served = served.find(&kind.api_version(), &kind.kind).is_some();
        match result {
            _ if Mistakes::are_enough(&findings.mistakes) => break,
            Ok(Some(object)) => objects.push(object),
            Err(error)
                if is_served
                    && (error.status().is_none() || error.is_outage())
                    && !matches!(error, ApiError::InvalidName(_)) =>
            {
                return Err(error.into());
            }
            Err(error) if is_served => {
                findings.mistakes.extend(refusal(hub, &mut known, (&kind, manifest), error).await)
            }
            _ if verb == Verb::Delete => {
                caveats.insert(format!("{} is not on the hub", TemplateKey::of(&manifest.object).title()));
            }
            // Its kind or its namespace comes with the same files, so the hub cannot be asked yet.
            _ => {
                if is_served {
                    let name = TemplateKey::of(&manifest.object).title();
                    caveats.insert(format!("the hub cannot check the {name} until its namespace exists"));
                }
                offline::as_stored(&mut known, &mut manifest, &mut findings);
                objects.push(manifest.object);
            }
        }
    }
    Mistakes(findings.mistakes).into_result()?;
    installers::join_release(&mut objects, |key| absent.lock().contains(key));
    Ok(Admitted { objects, catalog, caveats })
}

/// `None` if there is nothing to delete, or no way to ask. What the hub lacks is noted in `absent`.
async fn try_out(
    hub: &Server,
    (kind, object): (&ApiKind, &Value),
    coming: &BTreeSet<String>,
    absent: &Mutex<BTreeSet<TemplateKey>>,
    verb: Verb,
) -> Result<Option<Value>, ApiError> {
    let (api, key) = (hub.api(kind), TemplateKey::of(object).object);
    for attempt in 1.. {
        let (live, mut object): (Option<Value>, _) = (api.get_as(&key).await?, object.clone());
        match &live {
            Some(live) => installers::keep_marks(&mut object, live),
            None => drop(absent.lock().insert(TemplateKey::of(&object))),
        }
        let object = &object;
        let result = match &live {
            _ if verb == Verb::Delete && live.is_none() => return Ok(None),
            _ if verb == Verb::Delete => return api.dry_run_delete(&key).await.map(|()| live),
            Some(_) if installers::is_hook(object) => made_anew(&api, object).await,
            Some(live) => match server_side_manager(live) {
                Some(manager) => api.dry_run(object, Trial::Apply, manager).await,
                None => api.dry_run(object, Trial::Merge(&apply_patch(object, live)), CLIENT_SIDE).await,
            },
            None => api.dry_run(object, Trial::Create, CLIENT_SIDE).await,
        };
        match result {
            Err(error) if error.is_conflict() && attempt < ATTEMPTS => {}
            Err(error)
                if error.is_not_found()
                    && key.namespace.as_ref().is_some_and(|namespace| coming.contains(namespace)) =>
            {
                return elsewhere(hub, kind, object).await;
            }
            result => return result.map(Some),
        }
    }
    Ok(None)
}

/// The name is taken, so the server is left to choose one.
async fn made_anew(api: &Api, object: &Value) -> Result<Value, ApiError> {
    let mut nameless = object.clone();
    fields::remove(&mut nameless, "/metadata", &["name"]);
    fields::set(&mut nameless, &["metadata", "generateName"], "hook-");
    let mut stored = api.dry_run(&nameless, Trial::Create, CLIENT_SIDE).await?;
    fields::remove(&mut stored, "/metadata", &["generateName"]);
    fields::set(&mut stored, &["metadata", "name"], object["metadata"]["name"].clone());
    // A Job without labels gets its pods', which have the name in them.
    fields::set(&mut stored, &["metadata", "labels"], object["metadata"]["labels"].clone());
    Ok(stored)
}

/// Its defaults and its flaws are the same in any namespace. Any other refusal is about the one that stands in.
async fn elsewhere(hub: &Server, kind: &ApiKind, object: &Value) -> Result<Option<Value>, ApiError> {
    let mut moved = object.clone();
    fields::set(&mut moved, &["metadata", "namespace"], "default");
    let mut stored = match hub.api(kind).dry_run(&moved, Trial::Create, CLIENT_SIDE).await {
        Err(error) if !matches!(error.code(), Some(400 | 422)) => return Ok(None),
        reply => reply?,
    };
    fields::set(&mut stored, &["metadata", "namespace"], object["metadata"]["namespace"].clone());
    Ok(Some(stored))
}

/// Who applies the object server-side, if anyone does. The files are taken to be that one's next version.
fn server_side_manager(live: &Value) -> Option<&str> {
    let managers = live["metadata"]["managedFields"].as_array()?;
    let is_client_side = fields::annotation(live, LAST_APPLIED).is_some()
        && managers.iter().any(|manager| manager["manager"] == CLIENT_SIDE);
    let applies = |manager: &&Value| {
        manager["operation"] == "Apply" && manager["subresource"].is_null() && manager["manager"] != FIELD_MANAGER
    };
    let largest = managers.iter().filter(applies).max_by_key(|manager| manager["fieldsV1"].to_string().len());
    largest.filter(|_| !is_client_side)?["manager"].as_str()
}

/// Our own check words a mistake better, and knows what may have been meant. Failing that, the hub's words serve.
async fn refusal(
    hub: &Server,
    known: &mut Kinds,
    (kind, manifest): (&ApiKind, Manifest),
    error: ApiError,
) -> Vec<Mistake> {
    if known.find(&kind.api_version(), &kind.kind).is_none() {
        let name = ObjectKey::cluster_scoped(&kind.crd_name());
        hub.api(&kinds::CRD).get_as::<Value>(&name).await.iter().flatten().for_each(|crd| known.learn(crd));
    }
    let mut findings = Findings::default();
    if !error.is_forbidden() && !error.is_not_found() {
        known.admit(&mut manifest.clone(), &mut findings);
    }
    let is_about_a_field =
        ["unknown field", "not declared in schema"].iter().any(|words| error.to_string().contains(words));
    findings.mistakes.extend(findings.doubts.into_iter().filter(|_| is_about_a_field));
    if !findings.mistakes.is_empty() {
        return findings.mistakes;
    }
    let error = error.redacted(&kind.group_kind());
    let causes = error.status().into_iter().flat_map(|status| &status.details).flat_map(|details| &details.causes);
    let causes = Vec::from_iter(causes.filter(|cause| !cause.field.is_empty() && cause.field != "<nil>"));
    let told = causes.iter().map(|cause| {
        manifest.mistake(
            &FieldPath::parse(&cause.field),
            if cause.message.is_empty() { &cause.reason } else { &cause.message },
        )
    });
    told.chain(causes.is_empty().then(|| manifest.mistake(&FieldPath::default(), &error.to_string()))).collect()
}
