//! Copies a live hub's objects into a rehearsal, as far as the caller may read them.

use std::collections::BTreeSet;

use anyhow::Context;
use eskadra_api::ApiKind;
use eskadra_api::keys::{SYSTEM_NAMESPACE, label};
use eskadra_interpreter::fields;
use eskadra_runtime::hub_record::{self, HubRecord};
use eskadra_runtime::{ApiError, Cached, RawObject, Server, Store};
use serde_json::{Value, json};

use crate::hub::Hub;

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
    pub(super) async fn fill(&self, hub: &Hub, caveats: &mut BTreeSet<String>) -> anyhow::Result<()> {
        let clusters = self.server.api(hub.clusters.kind()).list(None, &[]).await;
        put_all(&hub.clusters, clusters.context("cannot list the hub's Clusters")?);
        self.copy(&hub.customizations, caveats).await?;
        self.copy(&hub.taint_policies, caveats).await?;
        self.copy(&hub.rebalancers, caveats).await?;
        self.copy(&hub.quotas, caveats).await?;
        for namespace in [Some(""), None] {
            self.copy(hub.policies.of(namespace), caveats).await?;
            self.copy(hub.overrides.of(namespace), caveats).await?;
            self.copy(hub.bindings.of(namespace), caveats).await?;
            self.copy(hub.rollouts.policies.of(namespace), caveats).await?;
        }
        if hub.bindings.both().iter().any(|store| !store.staged().is_empty()) {
            let (secrets, ours) = (&hub.rollouts.parts.secrets, [("labelSelector", label::REVISION_PART)]);
            match self.server.api(secrets.kind()).list(Some(SYSTEM_NAMESPACE), &ours).await {
                Err(error) if error.is_forbidden() => {
                    caveats.insert("you may not read old revisions, so a new copy of one is not shown".to_owned());
                }
                parts => put_all(secrets, parts.context("cannot list the hub's revisions")?),
            }
        }
        match self.server.api(hub.works.kind()).list(None, &[]).await {
            Err(error) if error.is_forbidden() => {
                caveats.insert("you may not list Works, so every copy is taken to be current and healthy".to_owned());
            }
            works => put_all(&hub.works, works.context("cannot list the hub's Works")?),
        }
        let Some(labelled) = &hub.federated.labelled else { return Ok(()) };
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
                    .try_for_each(|name| labelled.suppose(json!({"metadata": {"name": name}})).map(drop))?;
            }
            namespaces => put_all(labelled, namespaces.context("cannot list the hub's namespaces")?),
        }
        Ok(())
    }

    pub(super) async fn copy<T: Cached>(&self, store: &Store<T>, caveats: &mut BTreeSet<String>) -> anyhow::Result<()> {
        let kind = store.kind();
        match self.list(kind).await {
            Err(error) if error.is_forbidden() => {
                caveats.insert(format!("you may not list {}, so the plan goes without those on the hub", kind.plural));
            }
            // Its CRD has been deleted just now.
            Err(error) if error.is_not_found() => {}
            objects => put_all(store, objects.with_context(|| format!("cannot list the hub's {}", kind.plural))?),
        }
        Ok(())
    }

    async fn list(&self, kind: &ApiKind) -> Result<Vec<RawObject>, ApiError> {
        let (api, mut found) = (self.server.api(kind), Vec::new());
        match api.list(None, &[]).await {
            Err(error) if error.is_forbidden() && kind.namespaced && !self.namespaces.is_empty() => {}
            everywhere => return everywhere,
        }
        for namespace in &self.namespaces {
            found.extend(api.list(Some(namespace), &[]).await?);
        }
        Ok(found)
    }
}

/// What cannot be read stops the same templates as on the hub.
fn put_all<T: Cached>(store: &Store<T>, objects: Vec<RawObject>) {
    for raw in objects {
        let stored = raw.parse::<Value>().map_err(ApiError::from).and_then(|mut object| {
            fields::set(&mut object, &["apiVersion"], store.kind().api_version());
            fields::set(&mut object, &["kind"], store.kind().kind.as_ref());
            store.suppose(object)
        });
        if let Err(ApiError::Unreadable(error)) = stored {
            store.suppose_unreadable(&raw, &error);
        }
    }
}
