//! What a drain of a member would come to.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Context;
use eskadra_api::work::REMOVED;
use eskadra_api::{TemplateKey, names};
use eskadra_fleet::drain::{self, Progress};
use eskadra_interpreter::Site;
use eskadra_runtime::Priority;
use serde_json::json;

use super::Simulation;

impl Simulation {
    /// For each object in the member: where it stands once the hub is done, and the clusters that it has then.
    pub async fn drain(&mut self, name: &str) -> anyhow::Result<BTreeMap<TemplateKey, (Progress, Vec<String>)>> {
        let (state, namespace) = (self.state.clone(), names::execution_namespace(name));
        let works = || {
            let parsed = state.works.list(Some(&namespace)).into_iter().map(|entry| entry.work.parse());
            parsed.collect::<Result<Vec<_>, _>>().map(drain::by_object)
        };
        // The imagined agent would finish at once a removal that the real one has found to be held up.
        let mut held_up = works()?;
        held_up.retain(|_, work| work.current(REMOVED).is_some_and(|removed| !removed.is_true()));
        self.settle(true).await?;
        let objects = BTreeSet::from_iter(works()?.into_keys().chain(held_up.keys().cloned()));
        let mut cluster =
            state.cluster(name).with_context(|| format!("the hub has no Cluster named {name}"))?.value.clone();
        for taint in drain::taints() {
            if cluster.spec.taints.iter().all(|other| other.id() != taint.id()) {
                cluster.spec.taints.push(taint);
            }
        }
        self.put(json!(cluster)).await?;
        self.settle(true).await?;

        let mut outlook = BTreeMap::new();
        let mut works = works()?;
        works.append(&mut held_up);
        for key in objects {
            // A simulation writes no status by itself.
            self.controllers.templates.reconcile(&key, Priority::Status).await?;
            let binding = state.binding_of(&key).map(|entry| entry.binding.parse()).transpose()?;
            let progress = drain::progress(&key.kind, &Site::new(&cluster, works.get(&key)), binding.as_ref());
            let clusters =
                binding.iter().flat_map(|binding| binding.targets().into_keys().map(str::to_owned)).collect();
            outlook.insert(key, (progress, clusters));
        }
        Ok(outlook)
    }
}
