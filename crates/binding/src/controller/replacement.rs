//! Replaces a Work that is being deleted though its copy is to stay. No deletion can be called off, and a copy without
//! a Work would never be removed.

use std::collections::BTreeSet;
use std::sync::Arc;

use eskadra_api::binding::Binding;
use eskadra_api::keys::finalizer;
use eskadra_api::work::{Outlives, REMOVED, Work};
use eskadra_api::{MetaExt, ObjectKey, ObjectMeta, TemplateKey, annotation, names};
use eskadra_runtime::ApiError;
use eskadra_state::{Entry, State, StoredWork};

/// Comes first in a template's reconcile. A Work that fails holds no other up; the first failure is returned.
pub async fn replace_deleted_works(state: &State, template: &TemplateKey) -> Result<(), ApiError> {
    let mut result = Ok(());
    for entry in state.works.of_template(template).iter().filter(|work| work.deleting && work.has_finalizer) {
        let settle = async {
            let work = entry.work.parse()?;
            if is_to_be_replaced(state, entry, &work) {
                replace(state, template, entry, work).await
            } else if work.metadata.has(annotation::REMOVE) {
                Ok(())
            } else {
                let_go(state, entry).await
            }
        };
        result = result.and(settle.await);
    }
    result.and(close_record(state, template).await)
}

/// Whether someone has deleted it by hand while its template is sent, or its agent has spared a copy that has a place again.
pub(super) fn is_to_be_replaced(state: &State, entry: &Entry<StoredWork>, work: &Work) -> bool {
    let cluster = entry.cluster().filter(|name| is_member(state, name));
    let Some((template, cluster)) = entry.template.as_ref().zip(cluster) else { return false };
    let binding = state.binding_of(template).and_then(|binding| binding.binding.parse().ok());
    let is_selected = || state.templates.get(template)?.marks.parse().ok()?.policy();
    match binding {
        Some(binding) if work.metadata.has(annotation::REMOVE) => {
            work.is_still_needed() && !binding.metadata.is_deleting() && binding.targets().contains_key(cluster)
        }
        Some(binding) => binding.metadata.policy().is_some() || !binding.spec.required_by.is_empty(),
        None if work.metadata.has(annotation::REMOVE) => false,
        None => entry.outlives.is_some_and(|why| why == Outlives::ForOldPods || is_selected().is_some()),
    }
}

pub(super) async fn let_go(state: &State, entry: &Entry<StoredWork>) -> Result<(), ApiError> {
    let held = entry.work.parse()?.metadata.finalizers.unwrap_or_default();
    state.works.lift_finalizer(entry, &held, finalizer::WORK).await
}

fn is_member(state: &State, cluster: &str) -> bool {
    state.cluster(cluster).is_some_and(|cluster| !cluster.deleting)
}

async fn replace(state: &State, template: &TemplateKey, entry: &Entry<StoredWork>, old: Work) -> Result<(), ApiError> {
    edit_record(state, template, |clusters| clusters.extend(entry.cluster().map(str::to_owned))).await?;
    let_go(state, entry).await?;
    // Deleting it is how a user mends such a one, so it is rendered afresh.
    if entry.damage.is_some() {
        return Ok(());
    }
    let mut new = successor(&old);
    if entry.has_ended {
        new.metadata.set_flag(annotation::FINISHED, true);
    }
    if eskadra_render::fit_to_store(&mut new).is_err() {
        return Ok(());
    }
    let created = state.works.create(&entry.key, &new).await?;
    // Moves go by the copy's health. The conditions describe another generation, so the agent reports those again.
    let mut status = old.status;
    status.conditions.retain(|condition| condition.type_ != REMOVED);
    status.conditions.iter_mut().for_each(|condition| condition.observed_generation = Some(0));
    match state.works.write_status(&created, &status).await {
        Err(error) if !error.is_conflict() => Err(error),
        _ => Ok(()),
    }
}

fn successor(old: &Work) -> Work {
    let ObjectMeta { name, namespace, labels, annotations, .. } = old.metadata.clone();
    let mut metadata = ObjectMeta { name, namespace, labels, annotations, ..ObjectMeta::default() };
    metadata.add_finalizer(finalizer::WORK);
    metadata.set_flag(annotation::SUCCESSOR, true);
    let mut new = Work { metadata, status: Default::default(), ..old.clone() };
    new.withdraw_removal();
    new
}

/// Takes each cluster that has a Work again out of the binding's record. If a replacement was cut short and the
/// cluster has lost its place since, no render would make one there, so it gets a Work that only names the copy.
async fn close_record(state: &State, template: &TemplateKey) -> Result<(), ApiError> {
    let Some(entry) = state.binding_of(template).filter(|binding| binding.is_replacing) else { return Ok(()) };
    let (binding, mut open) = (entry.binding.parse()?, BTreeSet::new());
    let (works, mut result) = (state.works.of_template(template), Ok(()));
    for cluster in binding.metadata.get(annotation::REPLACING).unwrap_or_default() {
        let work = works.iter().find(|work| work.cluster() == Some(&cluster));
        let is_settled = |work: &Arc<Entry<StoredWork>>| !work.deleting || work.has_finalizer;
        if !is_member(state, &cluster) || work.is_some_and(is_settled) {
            continue;
        }
        if work.is_some() || (!entry.deleting && binding.targets().contains_key(cluster.as_str())) {
            open.insert(cluster);
            continue;
        }
        let work = naming(state, template, &binding, &cluster);
        if let Err(error) = state.works.create(&work.metadata.key(), &work).await {
            open.insert(cluster);
            // One member that can have no Work must not keep the binding from going. `eskadra prune` finds that copy.
            if !(entry.deleting && (error.is_lasting() || error.is_forbidden())) {
                result = Err(error);
            }
        }
    }
    edit_record(state, template, |clusters| *clusters = open).await.and(result)
}

fn naming(state: &State, template: &TemplateKey, binding: &Binding, cluster: &str) -> Work {
    let key = |name: &str| ObjectKey::namespaced(&names::execution_namespace(cluster), name);
    let name = names::work_name(template, |name| state.works.get(&key(name)).is_some());
    let mut work = Work::naming(key(&name), &binding.spec.resource.api_version, template);
    work.metadata.set(annotation::TEMPLATE, Some(template));
    work.metadata.set_flag(annotation::SUCCESSOR, true);
    work
}

async fn edit_record(
    state: &State,
    template: &TemplateKey,
    edit: impl FnOnce(&mut BTreeSet<String>),
) -> Result<(), ApiError> {
    let Some(entry) = state.binding_of(template) else { return Ok(()) };
    let before = entry.binding.parse()?.metadata.get(annotation::REPLACING).unwrap_or_default();
    let mut clusters = before.clone();
    edit(&mut clusters);
    if clusters != before {
        let patch = annotation::REPLACING.patch((!clusters.is_empty()).then_some(&clusters));
        state.bindings.of(entry.key.namespace()).patch(&entry, patch).await?;
    }
    Ok(())
}
