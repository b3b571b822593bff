//! The templates that a policy selects, as the caches have them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use eskadra_api::keys::annotation::KEEP_TOGETHER;
use eskadra_api::policy::PropagationPolicy;
use eskadra_api::selector::{Reach, ResourceSelector, Subject};
use eskadra_api::{MetaExt, ObjectKey, TemplateKey};
use eskadra_propagation::Skips;
use eskadra_runtime::Entry;

use super::warnings::READ;
use crate::hub::Hub;
use crate::hub::stored_template::{Marks, StoredTemplate};
use crate::hub::templates::Shelf;

pub(super) struct Selected {
    pub shelf: Arc<Shelf>,
    pub stored: Arc<Entry<StoredTemplate>>,
    pub marks: Marks,
}

pub(super) struct Census<'a> {
    pub selected: BTreeMap<TemplateKey, Selected>,
    /// What follows the templates that it holds, as dependencies and companions.
    pub brought: BTreeMap<TemplateKey, Option<Marks>>,
    /// What it matches, but may not have.
    pub skipped: BTreeSet<TemplateKey>,
    pub idle_selectors: Vec<&'a ResourceSelector>,
}

/// `None` while a cache is still filling. No selectors select everything in the policy's scope.
pub(super) fn take<'a>(
    hub: &Hub,
    namespace: Option<&str>,
    selectors: &'a [ResourceSelector],
    counts: impl Fn(Subject) -> bool,
) -> Option<Census<'a>> {
    let mut census = Census {
        selected: BTreeMap::new(),
        brought: BTreeMap::new(),
        skipped: BTreeSet::new(),
        idle_selectors: Vec::new(),
    };
    for (index, reach) in Reach::of_policy(namespace, selectors).iter().enumerate() {
        let (selector, mut has_matched) = (selectors.get(index), false);
        for shelf in hub.templates.reached_by(reach) {
            if shelf.is_loading() {
                return None;
            }
            for stored in shelf.within(reach) {
                let (key, Ok(marks)) = (shelf.key_of(&stored), stored.marks.parse()) else { continue };
                let subject = shelf.subject(&key, &marks);
                if selector.is_some_and(|own| own.specificity(subject).is_none()) || !hub.federated.covers(&key) {
                    continue;
                }
                if counts(subject) {
                    has_matched = true;
                    census.selected.insert(key, Selected { shelf: shelf.clone(), stored, marks });
                } else if !Skips::is_infrastructure(subject) && !key.kind.is_namespace() {
                    census.skipped.insert(key);
                }
            }
        }
        census.idle_selectors.extend(selector.filter(|_| !has_matched));
    }
    Some(census)
}

impl Census<'_> {
    /// Those of `selected` that this policy has claimed.
    pub(super) fn held_by(&self, policy: &ObjectKey) -> impl Iterator<Item = (&TemplateKey, &Selected)> {
        self.selected.iter().filter(move |(_, it)| it.marks.holder().as_ref() == Some(policy))
    }

    /// Fills `brought` in. `None` while a cache is still filling.
    pub(super) fn with_followers(mut self, hub: &Hub, policy: &PropagationPolicy) -> Option<Self> {
        if !policy.spec.propagates_dependencies() && policy.metadata.annotation(KEEP_TOGETHER).is_none() {
            return Some(self);
        }
        let own = policy.metadata.key();
        let held = self.held_by(&own);
        let workloads = BTreeSet::from_iter(held.filter_map(|(key, _)| Some(hub.binding_of(key)?.key.clone())));
        let needed = workloads.iter().flat_map(|workload| hub.bindings.namespaced.needed_by(workload));
        let keys = needed.filter(|entry| !workloads.contains(&entry.key)).filter_map(|entry| entry.template.clone());
        for key in BTreeSet::from_iter(keys).into_iter().take(READ) {
            if hub.is_loading(&key.kind) {
                return None;
            }
            let stored = hub.templates.shelf(&key.kind).and_then(|shelf| shelf.store.get(&key.object));
            self.brought.insert(key, stored.and_then(|stored| stored.marks.parse().ok()));
        }
        Some(self)
    }
}
