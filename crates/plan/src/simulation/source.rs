//! Copies a live hub's objects into a simulation, as far as the caller may read them.

use std::collections::BTreeSet;

use anyhow::Context;
use eskadra_api::ApiKind;
use eskadra_api::keys::{SYSTEM_NAMESPACE, label};
use eskadra_api::kinds::{self, Twins};
use eskadra_runtime::{ApiError, RawObject, Server};
use eskadra_state::hub_record::{self, HubRecord};
use eskadra_state::{Memory, State};
use serde_json::json;

pub struct Source {
    pub server: Server,
    /// Where to look for a kind that the caller may not list everywhere.
    pub namespaces: BTreeSet<String>,
}

impl Source {
    pub(super) async fn record(&self, caveats: &mut BTreeSet<String>) -> anyhow::Result<HubRecord> {
        match hub_record::read(&self.server).await {
            Err(hub_record::Error::Read(error)) if error.is_forbidden() => {
                caveats.insert("you may not read the hub's record, so what Lazy policies wait for may be wrong".into());
                Ok(HubRecord::default())
            }
            record => Ok(record?),
        }
    }

    /// All but the templates.
    pub(super) async fn fill(
        &self,
        memory: &Memory,
        state: &State,
        caveats: &mut BTreeSet<String>,
    ) -> anyhow::Result<()> {
        let clusters = self.server.api(&kinds::CLUSTER).list(None, &[]).await;
        load_all(memory, &kinds::CLUSTER, clusters.context("cannot list the hub's Clusters")?);
        let twins = [
            &kinds::PROPAGATION_POLICY,
            &kinds::OVERRIDE_POLICY,
            &kinds::BINDING,
            &kinds::ROLLOUT_POLICY,
            &kinds::RELEASE,
        ];
        let others = [&kinds::CUSTOMIZATION, &kinds::TAINT_POLICY, &kinds::REBALANCER, &kinds::QUOTA];
        for kind in others.into_iter().chain(twins.into_iter().flat_map(Twins::both)) {
            self.copy(memory, kind, caveats).await?;
        }
        if state.releases.both().iter().any(|store| !store.is_empty()) {
            let ours = [("labelSelector", label::REVISION_SNAPSHOT)];
            match self.server.api(&kinds::SECRET).list(Some(SYSTEM_NAMESPACE), &ours).await {
                Err(error) if error.is_forbidden() => {
                    caveats.insert("you may not read old revisions, so a new copy of one is not shown".to_owned());
                }
                snapshots => load_all(memory, &kinds::SECRET, snapshots.context("cannot list the hub's revisions")?),
            }
        }
        match self.server.api(&kinds::WORK).list(None, &[]).await {
            Err(error) if error.is_forbidden() => {
                caveats.insert("you may not list Works, so every copy is taken to be current and healthy".to_owned());
            }
            works => load_all(memory, &kinds::WORK, works.context("cannot list the hub's Works")?),
        }
        let Some(labelled) = &state.federated.labelled else { return Ok(()) };
        match self
            .server
            .api(labelled.kind())
            .list(None, &[("labelSelector", &format!("{}=true", label::FEDERATED))])
            .await
        {
            Err(error) if error.is_forbidden() => {
                caveats.insert("you may not list namespaces, so yours are taken to be federated".to_owned());
                self.namespaces
                    .iter()
                    .try_for_each(|name| memory.put(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {label::FEDERATED: "true"}}})).map(drop))?;
            }
            namespaces => load_all(memory, labelled.kind(), namespaces.context("cannot list the hub's namespaces")?),
        }
        Ok(())
    }

    pub(super) async fn copy_helm_records(
        &self,
        memory: &Memory,
        caveats: &mut BTreeSet<String>,
    ) -> anyhow::Result<()> {
        match self.list(&kinds::SECRET, &[("labelSelector", "owner=helm")]).await {
            Err(error) if error.is_forbidden() => {
                caveats.insert("you may not read Helm's records, so nothing is said of releases".to_owned());
            }
            records => load_all(memory, &kinds::SECRET, records.context("cannot list Helm's records")?),
        }
        Ok(())
    }

    pub(super) async fn copy(
        &self,
        memory: &Memory,
        kind: &ApiKind,
        caveats: &mut BTreeSet<String>,
    ) -> anyhow::Result<()> {
        match self.list(kind, &[]).await {
            Err(error) if error.is_forbidden() => {
                caveats.insert(format!("you may not list {}, so the plan goes without those on the hub", kind.plural));
            }
            // Its CRD has been deleted just now.
            Err(error) if error.is_not_found() => {}
            objects => {
                load_all(memory, kind, objects.with_context(|| format!("cannot list the hub's {}", kind.plural))?)
            }
        }
        Ok(())
    }

    async fn list(&self, kind: &ApiKind, query: &[(&str, &str)]) -> Result<Vec<RawObject>, ApiError> {
        let (api, mut found) = (self.server.api(kind), Vec::new());
        match api.list(None, query).await {
            Err(error) if error.is_forbidden() && kind.namespaced && !self.namespaces.is_empty() => {}
            everywhere => return everywhere,
        }
        for namespace in &self.namespaces {
            found.extend(api.list(Some(namespace), query).await?);
        }
        Ok(found)
    }
}

/// What cannot be read stops the same templates as on the hub.
fn load_all(memory: &Memory, kind: &ApiKind, objects: Vec<RawObject>) {
    objects.into_iter().for_each(|object| memory.load(&kind.group_kind(), object));
}
