//! Finds a template's releases, and what they mean for its copies and its status.

use std::sync::Arc;

use eskadra_api::rollout::{Release, ReleaseId};
use eskadra_api::work::Work;
use eskadra_api::{MetaExt, ObjectKey, TemplateKey, annotation};
use eskadra_interpreter::{data, health};

use crate::{Entry, State, StoredBinding, StoredTemplate};

impl State {
    pub fn release(&self, id: &ReleaseId) -> Option<Arc<Entry<Release>>> {
        self.releases.of(id.namespace()).of_id(id)
    }

    /// Those that may have a say in a template, be it only as a dependency.
    pub fn releases_listing(&self, template: &TemplateKey) -> Vec<Arc<Entry<Release>>> {
        self.releases.both().into_iter().flat_map(|store| store.listing(template)).collect()
    }

    /// The release that its marks name, or for a hook of Helm's, whose record lists it.
    pub fn marked_release(&self, key: &TemplateKey, stored: &StoredTemplate) -> Option<ObjectKey> {
        if let Some((release, _)) = stored.release() {
            return Some(release.clone());
        }
        stored.hook()?;
        // Helm may keep its records elsewhere. Nearly every chart has one of these labels.
        let by_label = || {
            let marks = stored.marks.parse().ok()?;
            let name = ["app.kubernetes.io/instance", "release"].into_iter().find_map(|key| marks.labels().get(key))?;
            let release = ObjectKey::new(key.object.namespace(), name);
            let is_in_use = || !self.templates.lookup(&crate::TemplateIndex::Release(release.clone())).is_empty();
            (self.helm.confirms_hook(key, name) || self.helm.latest(&release).is_some() || is_in_use())
                .then_some(release)
        };
        self.helm.release_of_hook(key).or_else(by_label)
    }

    /// Whether it is being removed as a whole, which is not staged.
    pub fn is_being_uninstalled(&self, release: &Release) -> bool {
        match release.id() {
            ReleaseId::Workload(key) => {
                self.templates.is_missing(&key) || self.templates.get(&key).is_some_and(|it| it.deleting)
            }
            ReleaseId::Named(key) => {
                // People also delete the record of an upgrade that is stuck.
                release.spec.state.helm.as_ref().is_some_and(|last| self.helm.is_uninstalled(&key, last.revision))
                    && !self.has_what_helm_would_remove(release, key)
            }
        }
    }

    /// Of a staged release, only what its policy selects counts, or the rest would be held while that is left.
    fn has_what_helm_would_remove(&self, release: &Release, name: ObjectKey) -> bool {
        if release.spec.state.is_staged() {
            let selected = release.spec.state.selected.keys().filter_map(|key| TemplateKey::decode(key));
            return selected.filter_map(|key| self.templates.get(&key)).any(|it| !it.deleting && it.hook().is_none());
        }
        let members = self.templates.lookup(&crate::TemplateIndex::Release(name));
        members.iter().any(|(_, it)| it.has_pods && !it.deleting && it.hook().is_none() && !it.is_kept())
    }

    /// Whether a copy stays in a cluster, or is sent there, with no regard to its template.
    pub fn is_kept_for_a_release(&self, template: &TemplateKey, cluster: &str, work: Option<&Work>) -> bool {
        let (key, holds_data) =
            (template.encode(), data::may_hold_data(&template.kind, None) || template.kind.is_crd());
        let mark = work.and_then(|work| work.metadata.annotation(annotation::HOOK_RUN));
        let has_failed =
            work.and_then(Work::copy_status).is_some_and(|status| health::has_failed(&template.kind, status));
        self.releases_listing(template).iter().filter(|release| !self.is_being_uninstalled(release)).any(|release| {
            let state = &release.spec.state;
            state.keeps(&key, cluster, holds_data) || state.keeps_hook(&key, cluster, mark, has_failed)
        })
    }

    /// Whether a namespace has a rollout of 0.1.0's that no Release has taken over yet.
    pub fn awaits_migration(&self, namespace: Option<&str>) -> bool {
        let is_left = |binding: &Arc<Entry<StoredBinding>>| {
            let template = binding.template.as_ref().filter(|_| !binding.deleting && binding.damage.is_none());
            template.is_some_and(|key| self.templates.get(key).is_some() && self.release_including(key).is_none())
        };
        let former = self.bindings.of(namespace).with_former_rollouts();
        former.iter().filter(|binding| binding.key.namespace() == namespace).any(is_left)
    }

    /// The first release that a template is part of.
    pub fn release_including(&self, template: &TemplateKey) -> Option<Arc<Entry<Release>>> {
        self.releases_listing(template).into_iter().find(|release| release.includes(template))
    }
}
