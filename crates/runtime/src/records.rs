//! How Eskadra's own kinds are cached. Those that come by the thousand are kept as text, beside what is indexed.

use std::hash::{DefaultHasher, Hash, Hasher};

use eskadra_api::binding::Binding;
use eskadra_api::cluster::Cluster;
use eskadra_api::keys::finalizer;
use eskadra_api::overrides::OverridePolicy;
use eskadra_api::policy::PropagationPolicy;
use eskadra_api::selector::Reach;
use eskadra_api::work::{self, Work};
use eskadra_api::{ApiKind, MetaExt, Object, ObjectMeta, TemplateKey};
use serde::de::DeserializeOwned;

use crate::{Cached, Compact, RawObject};

type Result<T> = std::result::Result<T, serde_json::Error>;

fn parse<Spec: DeserializeOwned, Status>(object: &RawObject) -> Result<Object<Spec, Status>>
where
    Status: DeserializeOwned + Default + PartialEq,
{
    let mut parsed: Object<Spec, Status> = object.parse()?;
    parsed.metadata.managed_fields = None;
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
    pub work: Compact<Work>,
    pub template: Option<TemplateKey>,
    pub intent: u64,
    /// The agent has said how this generation fared.
    pub reported: bool,
    pub has_finalizer: bool,
}

impl Cached for StoredWork {
    type Index = TemplateKey;

    fn read(_: &ApiKind, object: &RawObject) -> Result<Self> {
        let work: Work = parse(object)?;
        let awaited = if work.metadata.deletion_timestamp.is_some() { work::REMOVED } else { work::APPLIED };
        Ok(Self {
            template: work.cluster().and(work.template()),
            intent: intent(&work.metadata),
            has_finalizer: work.metadata.has_finalizer(finalizer::WORK),
            reported: work.current(awaited).is_some(),
            work: Compact::new(&work)?,
        })
    }

    fn indexes(&self) -> Vec<TemplateKey> {
        self.template.iter().cloned().collect()
    }
}

pub struct StoredBinding {
    pub binding: Compact<Binding>,
    pub template: Option<TemplateKey>,
    pub intent: u64,
}

impl Cached for StoredBinding {
    type Index = TemplateKey;

    fn read(_: &ApiKind, object: &RawObject) -> Result<Self> {
        let binding: Binding = parse(object)?;
        Ok(Self { template: binding.template(), intent: intent(&binding.metadata), binding: Compact::new(&binding)? })
    }

    fn indexes(&self) -> Vec<TemplateKey> {
        self.template.iter().cloned().collect()
    }
}

impl Cached for PropagationPolicy {
    type Index = Reach;

    fn read(_: &ApiKind, object: &RawObject) -> Result<Self> {
        parse(object)
    }

    fn indexes(&self) -> Vec<Reach> {
        Reach::of_policy(self.metadata.namespace.as_deref(), &self.spec.resource_selectors)
    }
}

impl Cached for OverridePolicy {
    type Index = Reach;

    fn read(_: &ApiKind, object: &RawObject) -> Result<Self> {
        parse(object)
    }

    fn indexes(&self) -> Vec<Reach> {
        Reach::of_policy(self.metadata.namespace.as_deref(), &self.spec.resource_selectors)
    }
}

impl Cached for Cluster {
    type Index = ();

    fn read(_: &ApiKind, object: &RawObject) -> Result<Self> {
        parse(object)
    }
}

/// Keeps only that an object exists, and when it last changed.
impl Cached for () {
    type Index = ();

    fn read(_: &ApiKind, _: &RawObject) -> Result<Self> {
        Ok(())
    }
}
