//! What a cache keeps of a binding, and what bindings are found by.

use std::sync::Arc;

use eskadra_api::binding::Binding;
use eskadra_api::damage::Damage;
use eskadra_api::rollout::{Phase, RolloutState};
use eskadra_api::{ApiKind, ObjectKey, TemplateKey};
use eskadra_runtime::{Packed, RawObject};

use super::{Result, intent};
use crate::{Cached, Entry, Store};

pub struct StoredBinding {
    pub binding: Packed<Binding>,
    pub template: Option<TemplateKey>,
    pub intent: u64,
    /// The names of the bindings of the workloads that take it along.
    needed_by: Box<[String]>,
    /// Which of its records cannot be read, if any.
    pub damage: Option<Box<Damage>>,
    pub rollout: Option<Box<RolloutState>>,
    /// As last reported.
    pub rollout_phase: Option<Phase>,
    namespace: Option<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum BindingIndex {
    Template(TemplateKey),
    NeededBy(ObjectKey),
    Staged,
    Stages(TemplateKey),
    Damaged,
}

impl StoredBinding {
    /// The bindings of the workloads that take it along.
    pub fn workloads(&self) -> impl Iterator<Item = ObjectKey> {
        self.needed_by.iter().map(|name| ObjectKey::new(self.namespace.as_deref(), name))
    }
}

impl Store<StoredBinding> {
    /// Should someone make a second binding for a template, the first by name counts.
    pub fn of_template(&self, template: &TemplateKey) -> Option<Arc<Entry<StoredBinding>>> {
        self.lookup(&BindingIndex::Template(template.clone())).into_iter().next()
    }

    /// The bindings of a workload's dependencies and companions.
    pub fn needed_by(&self, workload: &ObjectKey) -> Vec<Arc<Entry<StoredBinding>>> {
        self.lookup(&BindingIndex::NeededBy(workload.clone()))
    }

    /// The bindings with a record that cannot be read.
    pub fn damaged(&self) -> Vec<Arc<Entry<StoredBinding>>> {
        self.lookup(&BindingIndex::Damaged)
    }

    /// The bindings that have a rollout.
    pub fn staged(&self) -> Vec<Arc<Entry<StoredBinding>>> {
        self.lookup(&BindingIndex::Staged)
    }

    /// Those of them whose revisions hold a dependency.
    pub fn staging(&self, dependency: &TemplateKey) -> Vec<Arc<Entry<StoredBinding>>> {
        self.lookup(&BindingIndex::Stages(dependency.clone()))
    }
}

impl Cached for StoredBinding {
    type Index = BindingIndex;

    fn read(_: &ApiKind, object: &RawObject) -> Result<Self> {
        let binding: Binding = object.parse_unmanaged()?;
        let needed_by: Box<[String]> =
            binding.spec.required_by.iter().map(|dependant| dependant.name.clone()).collect();
        Ok(Self {
            template: binding.template(),
            intent: intent(&binding.metadata),
            namespace: binding.metadata.namespace.clone().filter(|_| !needed_by.is_empty()),
            needed_by,
            damage: binding.check_records().err().map(Box::new),
            rollout: RolloutState::of(&binding).map(Box::new),
            rollout_phase: binding.status.rollout.as_ref().map(|report| report.phase),
            binding: Packed::new(&binding, (&binding.spec.resource.kind, binding.status.conditions.is_empty()))?,
        })
    }

    fn indexes(&self) -> Vec<BindingIndex> {
        let by_template = self.template.clone().map(BindingIndex::Template);
        let staged = self
            .rollout
            .iter()
            .flat_map(|state| state.dependencies().into_iter().map(BindingIndex::Stages).chain([BindingIndex::Staged]));
        let damaged = self.damage.as_ref().map(|_| BindingIndex::Damaged);
        by_template
            .into_iter()
            .chain(damaged)
            .chain(self.workloads().map(BindingIndex::NeededBy))
            .chain(staged)
            .collect()
    }
}
