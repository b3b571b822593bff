//! Finds the workloads that need a template, from their Works, and the templates that a Work needs.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use eskadra_api::binding::Binding;
use eskadra_api::selector::{ResourceSelector, Subject};
use eskadra_api::work::Work;
use eskadra_api::{GroupKind, ObjectKey, StringMap, TemplateKey, kinds};
use eskadra_interpreter::external_secret;
use eskadra_propagation::Need;
use eskadra_runtime::records::{StoredBinding, StoredWork};
use eskadra_runtime::{ApiError, Entry, Priority};

use super::reconcile::Pass;
use super::stored_template::StoredTemplate;
use super::{Hub, companions};

/// How soon a workload that lacks a Work in one of its clusters is looked at again.
const RECHECK: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Dependants {
    pub needs: Vec<Need>,
    /// Their bindings, as far as those still exist.
    pub workloads: Vec<Binding>,
    /// It is a Secret that an ExternalSecret makes in the members, so a copy of it is left to that one.
    pub is_handed_over: bool,
    /// The names of those of `workloads` that it accompanies.
    pub accompanied: BTreeSet<String>,
}

pub(super) fn of(pass: &Pass) -> Result<Dependants, ApiError> {
    let (hub, key) = (pass.hub, &pass.template.key);
    let mut needs = needs_of(hub, pass.template.subject(), |_| true);
    let mut makers = Vec::new();
    if let Some(output) = &pass.stored.output {
        let secret = secret_key(key.object.namespace(), &output.name);
        // It may have been waiting for this one to turn healthy.
        hub.queue.add(secret.clone(), Priority::Resync);
        let subject = Subject { key: &secret, api_versions: &[], labels: &StringMap::new() };
        // One ExternalSecret may read another's output, or its own, and would then keep itself in the member.
        needs.extend(needs_of(hub, subject, |workload| *workload != key.kind));
    } else if key.kind.is_secret() && !needs.is_empty() {
        makers = makers_of(hub, &key.object)?;
    }
    if !makers.is_empty() {
        // A copy that pods use already stays until the ExternalSecret has taken its place.
        let is_made = |cluster: &str| {
            makers.iter().filter_map(|maker| work_in(hub, maker, cluster)).any(|work| work.is_healthy())
        };
        needs.retain(|need| work_in(hub, key, &need.cluster).is_some() && !is_made(&need.cluster));
    }
    let before = pass.binding().map_or(&[][..], |own| &own.spec.required_by);
    let tied = companions::works_of(hub, key, pass.stored.tie.as_deref(), before)?;
    let tied = Vec::from_iter(tied.iter().filter_map(|work| need_of(work)));
    let accompanied = tied.iter().map(|need| need.binding.clone()).collect();
    needs.extend(tied);
    needs.extend(needs_of_missing_works(pass)?);

    let mut workloads = Vec::new();
    for name in BTreeSet::from_iter(needs.iter().map(|need| &need.binding)) {
        let entry = hub.bindings.namespaced.get(&ObjectKey::new(key.object.namespace(), name));
        workloads.extend(entry.map(|entry| entry.binding.parse()).transpose()?);
    }
    Ok(Dependants { needs, workloads, is_handed_over: !makers.is_empty(), accompanied })
}

pub(super) fn work_in(hub: &Hub, template: &TemplateKey, cluster: &str) -> Option<Work> {
    let is_there = |work: &Arc<Entry<StoredWork>>| !work.deleting && work.cluster() == Some(cluster);
    hub.works.of_template(template).into_iter().find(is_there)?.work.parse().ok()
}

pub(super) fn secret_key(namespace: Option<&str>, name: &str) -> TemplateKey {
    TemplateKey { kind: kinds::SECRET.group_kind(), object: ObjectKey::new(namespace, name) }
}

fn need_of(work: &Entry<StoredWork>) -> Option<Need> {
    let (needs, cluster) = (work.needs.as_ref()?, work.cluster()?.to_owned());
    Some(Need { binding: needs.binding.clone(), cluster, preserves: needs.preserves, is_suspended: needs.is_suspended })
}

fn needs_of(hub: &Hub, subject: Subject, counts: impl Fn(&GroupKind) -> bool) -> Vec<Need> {
    let works = hub.works.needing(subject.key);
    let of_work = |work: &Arc<Entry<StoredWork>>| {
        let needs = work
            .needs
            .as_ref()
            .filter(|_| work.template.as_ref().is_some_and(|own| counts(&own.kind) && own != subject.key))?;
        needs.references.iter().find_map(|reference| reference.specificity_at_any_version(subject))?;
        need_of(work)
    };
    works.iter().filter_map(of_work).collect()
}

/// A Work that was deleted by hand is made again, and its copy runs on meanwhile. What it needed must stay too.
fn needs_of_missing_works(pass: &Pass) -> Result<Vec<Need>, ApiError> {
    let (hub, mut needs) = (pass.hub, Vec::new());
    for dependant in pass.bound.iter().flat_map(|(_, binding)| &binding.spec.required_by) {
        let key = ObjectKey::new(pass.template.key.object.namespace(), &dependant.name);
        let Some(entry) = hub.bindings.namespaced.get(&key).filter(|entry| !entry.deleting) else { continue };
        let works = entry.template.as_ref().map(|template| hub.works.of_template(template)).unwrap_or_default();
        let has_work = |cluster: &str| works.iter().any(|work| work.cluster() == Some(cluster));
        for cluster in dependant.clusters.iter().map(|own| &own.name).filter(|cluster| !has_work(cluster)) {
            let workload = entry.binding.parse()?;
            if eskadra_binding::targets(&workload).contains_key(cluster.as_str()) {
                let spec = workload.spec;
                needs.push(Need {
                    binding: dependant.name.clone(),
                    cluster: cluster.clone(),
                    preserves: spec.preserve_resources_on_deletion == Some(true),
                    is_suspended: spec.suspension.is_some_and(|own| own.delivery.holds_back(cluster)),
                });
                hub.queue.add_after(pass.template.key.clone(), Priority::Resync, RECHECK);
            }
        }
    }
    Ok(needs)
}

/// The ExternalSecrets that write a Secret.
pub(super) fn writers_of(hub: &Hub, secret: &ObjectKey) -> Vec<Arc<Entry<StoredTemplate>>> {
    hub.templates.shelf(&external_secret::kind()).map(|shelf| shelf.store.lookup(secret)).unwrap_or_default()
}

/// Those of its writers that create it.
fn makers_of(hub: &Hub, secret: &ObjectKey) -> Result<Vec<TemplateKey>, ApiError> {
    if hub.is_loading(&external_secret::kind()) {
        return Err(ApiError::Outdated);
    }
    let makers = writers_of(hub, secret)
        .into_iter()
        .filter(|writer| writer.output.as_ref().is_some_and(|output| output.is_created));
    Ok(makers.map(|maker| TemplateKey { kind: external_secret::kind(), object: maker.key.clone() }).collect())
}

/// The template that a reference names, if the hub has it, or may turn out to.
pub(super) fn template_named(hub: &Hub, reference: &ResourceSelector) -> Option<TemplateKey> {
    let key = TemplateKey {
        kind: reference.group_kind(),
        object: ObjectKey::new(reference.object_namespace(), reference.object_name()?),
    };
    let is_there = match hub.templates.shelf(&key.kind).and_then(|shelf| Some((shelf.store.get(&key.object)?, shelf))) {
        Some((stored, shelf)) => {
            stored.marks.parse().is_ok_and(|marks| hub.skips.is_template(shelf.subject(&key, &marks)))
        }
        None => hub.is_loading(&key.kind),
    };
    is_there.then_some(key)
}

/// The templates of the workloads that need this one.
pub(super) fn workloads_of(hub: &Hub, template: &TemplateKey) -> Vec<TemplateKey> {
    hub.binding_of(template).map(|binding| workloads_in(hub, &binding)).unwrap_or_default()
}

pub(super) fn workloads_in(hub: &Hub, binding: &StoredBinding) -> Vec<TemplateKey> {
    binding.workloads().filter_map(|key| hub.bindings.namespaced.get(&key)?.template.clone()).collect()
}
