//! Helm, Argo CD and Flux take a ConfigMap for ready as soon as the hub has it. So the templates whose status they do
//! read also tell them how the rest of the release fares.

use eskadra_api::binding::FULLY_APPLIED;
use eskadra_api::{Conditions, GroupKind, ObjectKey, TemplateKey, kinds};
use eskadra_interpreter::pod;
use eskadra_interpreter::release::Tool;

use crate::{State, StoredTemplate, TemplateIndex};

/// Only it can be Degraded by Argo CD's own rules, and fail Flux's health check.
fn is_deployment(kind: &GroupKind) -> bool {
    *kind == kinds::DEPLOYMENT.group_kind()
}

impl State {
    /// The templates whose status tells Argo CD or Flux of a refusal: its Deployments, or all if it has none.
    pub fn judged_by_gitops(&self, release: &ObjectKey) -> Vec<TemplateKey> {
        let members = self.templates.lookup(&TemplateIndex::Release(release.clone()));
        let has_deployments = members.iter().any(|(key, _)| is_deployment(&key.kind));
        members.into_iter().map(|(key, _)| key).filter(|key| !has_deployments || is_deployment(&key.kind)).collect()
    }

    /// Why Helm is to go on waiting for a template, however its own copies fare.
    pub fn wait_in_release(&self, key: &TemplateKey, stored: &StoredTemplate) -> Option<String> {
        let release =
            stored.helm_release().filter(|it| it.namespace == key.object.namespace && stored.hook().is_none())?;
        let has_workloads = || self.templates.has_any(&TemplateIndex::HelmRelease(release.clone()), pod::rolls_out);
        self.helm.why_awaited(release).filter(|_| pod::rolls_out(&key.kind) || !has_workloads())
    }

    /// For a template of Argo CD's or Flux's: why another one of its application is not delivered, if that is no
    /// Deployment, and so cannot tell them itself.
    pub fn refusal_in_release(&self, key: &TemplateKey, stored: &StoredTemplate) -> Option<String> {
        let (release, _) = stored.release().filter(|(_, tool)| *tool == Tool::GitOps)?;
        if !is_deployment(&key.kind) && self.templates.has_any(&TemplateIndex::Release(release.clone()), is_deployment)
        {
            return None;
        }
        let troubled = self.bindings.both().into_iter().flat_map(|store| store.troubled());
        troubled.filter(|binding| binding.has_failed_delivery()).find_map(|binding| {
            let other = binding.template.as_ref().filter(|other| !is_deployment(&other.kind) && *other != key)?;
            self.templates.get(other)?.release().filter(|(its, _)| its == release)?;
            let status = binding.binding.parse().ok()?.status;
            Some(format!("the {} of its release: {}", other.title(), status.conditions.of_type(FULLY_APPLIED)?.message))
        })
    }
}
