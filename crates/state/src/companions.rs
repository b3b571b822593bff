//! Finds the companions of a workload. None is looked for beyond its namespace.

use std::collections::BTreeMap;
use std::sync::Arc;

use eskadra_api::work::APPLIED;
use eskadra_api::{GroupKind, ObjectKey, StringMap, TemplateKey};
use eskadra_interpreter::companions::{self, INGRESS, SERVICE, Tie};
use eskadra_runtime::ApiError;

use crate::{Entry, State, StoredWork};

impl State {
    /// The templates of one kind in a namespace whose ties pass a test.
    fn tied(&self, kind: GroupKind, namespace: Option<&str>, test: impl Fn(&Tie) -> bool) -> Vec<TemplateKey> {
        let Some(cache) = self.templates.of_kind(&kind).filter(|_| namespace.is_some()) else { return Vec::new() };
        let templates = cache.store.list(namespace);
        templates
            .iter()
            .filter(|template| template.tie.as_deref().is_some_and(&test))
            .map(|template| cache.key_of(template))
            .collect()
    }

    pub fn services_of(&self, workload: &TemplateKey, pods: &[StringMap]) -> Vec<TemplateKey> {
        self.tied(companions::kind(SERVICE), workload.object.namespace(), |tie| tie.holds(workload, pods))
    }

    /// By cluster, why a Service of a workload that is kept together is not there.
    pub fn refused_services(&self, workload: &TemplateKey) -> Result<BTreeMap<String, String>, ApiError> {
        let works = self.works.of_template(workload);
        let pods =
            Vec::from_iter(works.iter().filter_map(|work| work.pods()).flat_map(|(_, pods)| pods.first().cloned()));
        let mut refusals = BTreeMap::new();
        if pods.is_empty() {
            return Ok(refusals);
        }
        if self.is_loading(&companions::kind(SERVICE)) {
            return Err(ApiError::Outdated);
        }
        for service in self.services_of(workload, &pods) {
            for entry in self.works.of_template(&service).iter().filter(|work| work.has_failed) {
                let work = entry.work.parse()?;
                let said = work.cluster().zip(work.current(APPLIED));
                refusals.extend(said.map(|(cluster, applied)| {
                    (cluster.to_owned(), format!("{service} is not applied: {}", applied.message))
                }));
            }
        }
        Ok(refusals)
    }

    pub fn ingresses_of(&self, service: &ObjectKey) -> Vec<TemplateKey> {
        self.tied(companions::kind(INGRESS), service.namespace(), |tie| tie.routes_to(&service.name))
    }

    pub fn companions_of(&self, workload: &TemplateKey, pods: &[StringMap]) -> Vec<TemplateKey> {
        let of_kind = |kind| self.tied(kind, workload.object.namespace(), |tie| tie.holds(workload, pods));
        let mut found = Vec::from_iter(companions::kinds().into_iter().flat_map(of_kind));
        let services = found.iter().filter(|key| key.kind.as_pair() == SERVICE);
        found.extend(Vec::from_iter(services.flat_map(|service| self.ingresses_of(&service.object))));
        found
    }

    /// The name of the HorizontalPodAutoscaler that we send to each cluster for a workload.
    pub fn autoscalers_of(&self, workload: &TemplateKey) -> BTreeMap<String, String> {
        let placed = |work: &Arc<Entry<StoredWork>>| {
            Some((work.cluster()?.to_owned(), work.template.as_ref()?.object.name.clone()))
        };
        self.works.scaling(workload).iter().filter_map(placed).collect()
    }
}
