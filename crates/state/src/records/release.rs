//! What releases are found by.

use std::sync::Arc;

use eskadra_api::rollout::{Release, ReleaseId};
use eskadra_api::{ApiKind, TemplateKey};
use eskadra_runtime::RawObject;

use super::Result;
use crate::{Cached, Entry, Store};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReleaseIndex {
    Id(ReleaseId),
    Lists(TemplateKey),
}

impl Cached for Release {
    type Index = ReleaseIndex;

    fn read(_: &ApiKind, object: &RawObject) -> Result<Self> {
        object.parse_unmanaged()
    }

    fn indexes(&self) -> Vec<ReleaseIndex> {
        let is_within_reach =
            |key: &TemplateKey| key.object.namespace.is_none() || key.object.namespace == self.metadata.namespace;
        let listed = self.spec.state.templates().into_iter().filter(is_within_reach);
        listed.map(ReleaseIndex::Lists).chain([ReleaseIndex::Id(self.id())]).collect()
    }
}

impl Store<Release> {
    pub fn of_id(&self, id: &ReleaseId) -> Option<Arc<Entry<Release>>> {
        self.lookup(&ReleaseIndex::Id(id.clone())).into_iter().next()
    }

    /// Those that may have a say in a template.
    pub fn listing(&self, template: &TemplateKey) -> Vec<Arc<Entry<Release>>> {
        self.lookup(&ReleaseIndex::Lists(template.clone()))
    }
}
