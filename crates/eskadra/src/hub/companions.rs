//! Finds the Works that a companion is tied to, and the companions of a Work. Neither looks beyond one namespace.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use eskadra_api::binding::Dependant;
use eskadra_api::work::APPLIED;
use eskadra_api::{GroupKind, ObjectKey, StringMap, TemplateKey};
use eskadra_interpreter::companions::{self, INGRESS, SERVICE, Tie};
use eskadra_runtime::records::StoredWork;
use eskadra_runtime::{ApiError, Entry, Priority};

use super::Hub;

/// How soon a companion that is tied to nothing looks where its last workloads are. Their changes do not find it.
const RECHECK: Duration = Duration::from_secs(2);

/// The Works, of workloads that are kept together, which a companion goes along with. One that is tied to none stays
/// with those that it had, `before`: an upgrade edits a selector and the labels that it selects one after the other.
pub(super) fn works_of(
    hub: &Hub,
    companion: &TemplateKey,
    tie: Option<&Tie>,
    before: &[Dependant],
) -> Result<Vec<Arc<Entry<StoredWork>>>, ApiError> {
    let namespace = companion.object.namespace().filter(|_| companions::kinds().contains(&companion.kind));
    let mut works = namespace.map(|namespace| hub.works.kept_together(namespace)).unwrap_or_default();
    let mut ties = Vec::from_iter(tie.cloned());
    if let (Some(Tie::Services(names)), false) = (tie, works.is_empty()) {
        let shelf = hub.templates.shelf(&companions::kind(SERVICE));
        // Services that cannot be listed are not gone.
        let is_unread = shelf.as_ref().is_some_and(|shelf| !shelf.store.is_synced());
        if is_unread || hub.is_loading(&companions::kind(SERVICE)) {
            return Err(ApiError::Outdated);
        }
        let services = names.iter().filter_map(|name| shelf.as_ref()?.store.get(&ObjectKey::new(namespace, name)));
        ties = services.filter_map(|service| service.tie.as_deref().cloned()).collect();
    }
    let binding = |work: &StoredWork| work.needs.as_ref().map(|needs| needs.binding.clone());
    let is_tied =
        |work: &StoredWork| work.pods().is_some_and(|(key, pods)| ties.iter().any(|tie| tie.holds(key, pods)));
    let tied = BTreeSet::from_iter(works.iter().filter(|work| is_tied(work)).filter_map(|work| binding(work)));
    let is_kept =
        |name: String| if tied.is_empty() { before.iter().any(|own| own.name == name) } else { tied.contains(&name) };
    works.retain(|work| binding(work).is_some_and(is_kept));
    if tied.is_empty() && !works.is_empty() {
        hub.queue.add_after(companion.clone(), Priority::Resync, RECHECK);
    }
    Ok(works)
}

/// The templates of one kind in a namespace whose ties pass a test.
fn tied(hub: &Hub, kind: GroupKind, namespace: Option<&str>, test: impl Fn(&Tie) -> bool) -> Vec<TemplateKey> {
    let Some(shelf) = hub.templates.shelf(&kind).filter(|_| namespace.is_some()) else { return Vec::new() };
    let templates = shelf.store.list(namespace);
    templates.iter().filter(|own| own.tie.as_deref().is_some_and(&test)).map(|own| shelf.key_of(own)).collect()
}

pub(super) fn services_of(hub: &Hub, workload: &TemplateKey, pods: &[StringMap]) -> Vec<TemplateKey> {
    tied(hub, companions::kind(SERVICE), workload.object.namespace(), |tie| tie.holds(workload, pods))
}

/// By cluster, why a Service of a workload that is kept together is not there.
pub(super) fn refusals(hub: &Hub, workload: &TemplateKey) -> Result<BTreeMap<String, String>, ApiError> {
    let works = hub.works.of_template(workload);
    let pods = Vec::from_iter(works.iter().filter_map(|work| work.pods()).flat_map(|(_, pods)| pods.first().cloned()));
    let mut refusals = BTreeMap::new();
    if pods.is_empty() {
        return Ok(refusals);
    }
    if hub.is_loading(&companions::kind(SERVICE)) {
        return Err(ApiError::Outdated);
    }
    for service in services_of(hub, workload, &pods) {
        for entry in hub.works.of_template(&service).iter().filter(|work| work.has_failed) {
            let work = entry.work.parse()?;
            let said = work.cluster().zip(work.current(APPLIED));
            refusals.extend(
                said.map(|(cluster, own)| (cluster.to_owned(), format!("{service} is not applied: {}", own.message))),
            );
        }
    }
    Ok(refusals)
}

pub(super) fn ingresses_of(hub: &Hub, service: &ObjectKey) -> Vec<TemplateKey> {
    tied(hub, companions::kind(INGRESS), service.namespace(), |tie| tie.routes_to(&service.name))
}

pub(super) fn all_of(hub: &Hub, workload: &TemplateKey, pods: &[StringMap]) -> Vec<TemplateKey> {
    let of_kind = |kind| tied(hub, kind, workload.object.namespace(), |tie| tie.holds(workload, pods));
    let mut found = Vec::from_iter(companions::kinds().into_iter().flat_map(of_kind));
    let services = found.iter().filter(|key| key.kind.as_pair() == SERVICE);
    found.extend(Vec::from_iter(services.flat_map(|service| ingresses_of(hub, &service.object))));
    found
}

/// The name of the HorizontalPodAutoscaler that we send to each cluster for a workload.
pub(super) fn autoscalers_of(hub: &Hub, workload: &TemplateKey) -> BTreeMap<String, String> {
    let placed =
        |work: &Arc<Entry<StoredWork>>| Some((work.cluster()?.to_owned(), work.template.as_ref()?.object.name.clone()));
    hub.works.scaling(workload).iter().filter_map(placed).collect()
}
