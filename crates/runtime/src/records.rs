//! How Eskadra's own kinds are cached. Those that come by the thousand are kept packed, beside what is indexed.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use eskadra_api::autoscaler::Autoscaler;
use eskadra_api::binding::Binding;
use eskadra_api::cluster::Cluster;
use eskadra_api::cron_scaler::CronScaler;
use eskadra_api::customization::Customization;
use eskadra_api::damage::Damage;
use eskadra_api::inventory::Inventory;
use eskadra_api::keys::{annotation, finalizer};
use eskadra_api::kinds::Twins;
use eskadra_api::metrics_report::MetricsReport;
use eskadra_api::overrides::OverridePolicy;
use eskadra_api::policy::PropagationPolicy;
use eskadra_api::quota::Quota;
use eskadra_api::rebalancer::Rebalancer;
use eskadra_api::rollout::{Phase, RolloutAction, RolloutPolicy, State};
use eskadra_api::selector::{Reach, ResourceSelector};
use eskadra_api::taint_policy::TaintPolicy;
use eskadra_api::work::{self, Work};
use eskadra_api::{ApiKind, GroupKind, MetaExt, Object, ObjectKey, ObjectMeta, StringMap, TemplateKey, names};
use serde::de::DeserializeOwned;

use crate::{Cached, Entry, Packed, RawObject, Store};

type Result<T> = std::result::Result<T, serde_json::Error>;

/// Of `managedFields`, only the times at which the spec was written are kept.
fn parse_with_edit_times<Spec: DeserializeOwned, Status>(object: &RawObject) -> Result<Object<Spec, Status>>
where
    Status: DeserializeOwned + Default + PartialEq,
{
    let mut parsed: Object<Spec, Status> = object.parse()?;
    if let Some(managers) = &mut parsed.metadata.managed_fields {
        managers.retain_mut(|entry| entry.fields_v1.take().is_some_and(|fields| fields.0.get("f:spec").is_some()));
    }
    Ok(parsed)
}

/// Changes with everything but the status, so that writing a status does not call for another turn. Never stored.
fn intent(metadata: &ObjectMeta) -> u64 {
    let mut hasher = DefaultHasher::new();
    let owners: Vec<&str> = metadata.owner_references.iter().flatten().map(|owner| owner.uid.as_str()).collect();
    (metadata.generation, &metadata.labels, &metadata.annotations, &metadata.finalizers, owners).hash(&mut hasher);
    hasher.finish()
}

pub struct StoredWork {
    pub work: Packed<Work>,
    pub template: Option<TemplateKey>,
    pub intent: u64,
    /// The agent has said how this generation fared.
    pub reported: bool,
    /// It has, and the member did not take it.
    pub has_failed: bool,
    pub is_healthy: bool,
    pub has_drifted: bool,
    pub has_finalizer: bool,
    /// Which of its records cannot be read, if any.
    pub damage: Option<Box<Damage>>,
    pub needs: Option<Box<Needs>>,
    /// The target of an autoscaler that is not being removed.
    pub scales: Option<Box<TemplateKey>>,
    /// Whether it stays without a binding, and so needs its template watched.
    pub outlives: bool,
}

impl StoredWork {
    /// Its workload and the labels of its pods, if it is kept together with its companions.
    pub fn pods(&self) -> Option<(&TemplateKey, &[StringMap])> {
        self.template.as_ref().zip(self.needs.as_ref()?.pods.as_ref().map(|(labels, _)| labels.as_slice()))
    }
}

impl Entry<StoredWork> {
    pub fn cluster(&self) -> Option<&str> {
        names::cluster_of(self.key.namespace()?)
    }
}

/// The dependencies of a Work, and what they take from it.
#[derive(PartialEq)]
pub struct Needs {
    pub references: Vec<ResourceSelector>,
    /// What companions go by: its pods' labels, and its share, which divides a budget.
    pods: Option<(Vec<StringMap>, Option<String>)>,
    /// The name of the Work's binding.
    pub binding: String,
    pub preserves: bool,
    pub is_suspended: bool,
}

impl Needs {
    fn of(work: &Work) -> Option<Box<Self>> {
        let pods = work.pods().map(|pods| (pods, work.metadata.annotation(annotation::REPLICAS).map(str::to_owned)));
        let references = Some(work.dependencies()).filter(|references| !references.is_empty() || pods.is_some())?;
        Some(Box::new(Self {
            references,
            pods,
            binding: work.metadata.annotation(annotation::BINDING_NAME)?.to_owned(),
            preserves: work.spec.preserve_resources_on_deletion == Some(true),
            is_suspended: work.spec.suspend_dispatching == Some(true),
        }))
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum WorkIndex {
    Template(TemplateKey),
    Needs(Reach),
    /// By the workload's namespace.
    KeptTogether(String),
    Scales(TemplateKey),
    Damaged,
}

impl Store<StoredWork> {
    pub fn of_template(&self, template: &TemplateKey) -> Vec<Arc<Entry<StoredWork>>> {
        self.lookup(&WorkIndex::Template(template.clone()))
    }

    pub fn kept_together(&self, namespace: &str) -> Vec<Arc<Entry<StoredWork>>> {
        self.lookup(&WorkIndex::KeptTogether(namespace.to_owned()))
    }

    /// The Works with a record that cannot be read.
    pub fn damaged(&self) -> Vec<Arc<Entry<StoredWork>>> {
        self.lookup(&WorkIndex::Damaged)
    }

    /// The Works of the autoscalers that target a template.
    pub fn scaling(&self, template: &TemplateKey) -> Vec<Arc<Entry<StoredWork>>> {
        self.lookup(&WorkIndex::Scales(template.clone()))
    }

    /// The Works with a reference that can reach a template, labels aside.
    pub fn needing(&self, template: &TemplateKey) -> Vec<Arc<Entry<StoredWork>>> {
        let reaches = Reach::covering(template).filter(|reach| reach.kind.is_some() && reach.namespace.is_some());
        reaches.flat_map(|reach| self.lookup(&WorkIndex::Needs(reach))).collect()
    }
}

impl Cached for StoredWork {
    type Index = WorkIndex;

    fn read(_: &ApiKind, object: &RawObject) -> Result<Self> {
        let work: Work = object.parse_unmanaged()?;
        let awaited = if work.metadata.deletion_timestamp.is_some() { work::REMOVED } else { work::APPLIED };
        let scales = work.metadata.annotation(annotation::SCALES).filter(|_| !work.metadata.is_deleting());
        let template = work.cluster().and(work.template());
        Ok(Self {
            intent: intent(&work.metadata),
            has_finalizer: work.metadata.has_finalizer(finalizer::WORK),
            damage: work.check_records().err().map(Box::new),
            reported: work.current(awaited).is_some(),
            has_failed: work.current(work::APPLIED).is_some_and(|own| !own.is_true() && own.reason != work::SUSPENDED),
            is_healthy: work.is_healthy(),
            has_drifted: work.drift().next().is_some(),
            needs: Needs::of(&work),
            outlives: work.metadata.annotation(annotation::OUTLIVES).is_some(),
            scales: scales.and_then(TemplateKey::decode).map(Box::new),
            work: Packed::new(&work, (template.as_ref().map(|own| &own.kind), work.status.conditions.is_empty()))?,
            template,
        })
    }

    fn indexes(&self) -> Vec<WorkIndex> {
        let references = self.needs.iter().flat_map(|needs| &needs.references);
        let needs = references.map(|reference| WorkIndex::Needs(Reach::of(None, reference)));
        let together = self.pods().and_then(|(workload, _)| workload.object.namespace.clone());
        let own = [
            self.template.clone().map(WorkIndex::Template),
            together.map(WorkIndex::KeptTogether),
            self.scales.as_deref().cloned().map(WorkIndex::Scales),
            self.damage.as_ref().map(|_| WorkIndex::Damaged),
        ];
        own.into_iter().flatten().chain(needs).collect()
    }
}

pub struct StoredBinding {
    pub binding: Packed<Binding>,
    pub template: Option<TemplateKey>,
    pub intent: u64,
    /// The names of the bindings of the workloads that take it along.
    needed_by: Box<[String]>,
    /// Which of its records cannot be read, if any.
    pub damage: Option<Box<Damage>>,
    pub rollout: Option<Box<State>>,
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
        let needed_by: Box<[String]> = binding.spec.required_by.iter().map(|own| own.name.clone()).collect();
        Ok(Self {
            template: binding.template(),
            intent: intent(&binding.metadata),
            namespace: binding.metadata.namespace.clone().filter(|_| !needed_by.is_empty()),
            needed_by,
            damage: binding.check_records().err().map(Box::new),
            rollout: State::of(&binding).map(Box::new),
            rollout_phase: binding.status.rollout.as_ref().map(|own| own.phase),
            binding: Packed::new(&binding, (&binding.spec.resource.kind, binding.status.conditions.is_empty()))?,
        })
    }

    fn indexes(&self) -> Vec<BindingIndex> {
        let own = self.template.clone().map(BindingIndex::Template);
        let staged = self
            .rollout
            .iter()
            .flat_map(|state| state.dependencies().into_iter().map(BindingIndex::Stages).chain([BindingIndex::Staged]));
        let damaged = self.damage.as_ref().map(|_| BindingIndex::Damaged);
        own.into_iter().chain(damaged).chain(self.workloads().map(BindingIndex::NeededBy)).chain(staged).collect()
    }
}

/// The policies whose selectors can reach a template, found by index.
pub fn reaching<T: Cached<Index = Reach>>(stores: &Twins<Arc<Store<T>>>, template: &TemplateKey) -> Vec<Arc<Entry<T>>> {
    let lookup = |reach: Reach| stores.both().map(|store| store.lookup(&reach));
    let mut found: Vec<_> = Reach::covering(template).flat_map(lookup).flatten().collect();
    found.sort_by(|a, b| a.key.cmp(&b.key));
    found.dedup_by(|a, b| a.key == b.key);
    found
}

impl Cached for Customization {
    type Index = GroupKind;

    fn read(_: &ApiKind, object: &RawObject) -> Result<Self> {
        object.parse_unmanaged()
    }

    fn indexes(&self) -> Vec<GroupKind> {
        vec![self.spec.target.group_kind()]
    }
}

impl Cached for PropagationPolicy {
    type Index = Reach;

    fn read(_: &ApiKind, object: &RawObject) -> Result<Self> {
        parse_with_edit_times(object)
    }

    fn indexes(&self) -> Vec<Reach> {
        Reach::of_policy(self.metadata.namespace.as_deref(), &self.spec.resource_selectors)
    }
}

impl Cached for OverridePolicy {
    type Index = Reach;

    fn read(_: &ApiKind, object: &RawObject) -> Result<Self> {
        object.parse_unmanaged()
    }

    fn indexes(&self) -> Vec<Reach> {
        Reach::of_policy(self.metadata.namespace.as_deref(), &self.spec.resource_selectors)
    }
}

impl Cached for RolloutPolicy {
    type Index = Reach;

    fn read(_: &ApiKind, object: &RawObject) -> Result<Self> {
        object.parse_unmanaged()
    }

    fn indexes(&self) -> Vec<Reach> {
        Reach::of_policy(self.metadata.namespace.as_deref(), &self.spec.resource_selectors)
    }
}

/// It is indexed by its template until it is answered.
impl Cached for RolloutAction {
    type Index = TemplateKey;

    fn read(_: &ApiKind, object: &RawObject) -> Result<Self> {
        object.parse_unmanaged()
    }

    fn indexes(&self) -> Vec<TemplateKey> {
        Vec::from_iter(self.status.accepted.is_none().then(|| self.template()))
    }
}

/// It is indexed by the templates that it still waits for.
impl Cached for Rebalancer {
    type Index = TemplateKey;

    fn read(_: &ApiKind, object: &RawObject) -> Result<Self> {
        parse_with_edit_times(object)
    }

    fn indexes(&self) -> Vec<TemplateKey> {
        self.pending().map(|workload| workload.key()).collect()
    }
}

/// Kinds that are kept whole, and found by their keys alone.
macro_rules! cached_whole {
    ($($kind:ty),*) => {$(
        impl Cached for $kind {
            type Index = ();

            fn read(_: &ApiKind, object: &RawObject) -> Result<Self> {
                object.parse_unmanaged()
            }
        }
    )*};
}

cached_whole!(TaintPolicy, Cluster, Quota, CronScaler, MetricsReport, Inventory);

/// It is indexed by its target's namespace, kind and name.
impl Cached for Autoscaler {
    type Index = (Option<String>, String, String);

    fn read(_: &ApiKind, object: &RawObject) -> Result<Self> {
        object.parse_unmanaged()
    }

    fn indexes(&self) -> Vec<Self::Index> {
        let target = &self.spec.scale_target_ref;
        vec![(self.metadata.namespace.clone(), target.kind.clone(), target.name.clone())]
    }
}

/// Keeps only that an object exists, and when it last changed.
impl Cached for () {
    type Index = ();

    fn read(_: &ApiKind, _: &RawObject) -> Result<Self> {
        Ok(())
    }
}
