//! `eskadra init`

use anyhow::{Context, ensure};
use eskadra_api::{ApiKind, TemplateKey, admission, crd, keys, kinds};
use eskadra_runtime::{Server, hub_id};
use serde_json::{Value, json};

use super::{say, wait_for};
use crate::hub::system_namespace;
use crate::kubeconfig::HubOptions;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    hub: HubOptions,
    /// The ID of an earlier hub that this one replaces, so that it recognises the copies in members [default: a new one]
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    hub_id: Option<String>,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let hub = options.hub.connect().await?;
    let known_id = match hub_id::read(&hub).await {
        Err(hub_id::Error::Missing) => None,
        id => Some(id?),
    };
    if let (Some(known), Some(asked)) = (&known_id, &options.hub_id) {
        ensure!(
            known == asked,
            "this hub already has the ID {known}; changing it would disown every copy in the members"
        );
    }

    for namespace in [keys::SYSTEM_NAMESPACE, keys::CLUSTER_NAMESPACE] {
        apply(&hub, &kinds::NAMESPACE, &system_namespace(namespace)).await?;
    }
    let crds = crd::all();
    for (kind, object) in crds.iter().map(|crd| (&kinds::CRD, crd.clone())).chain(admission::all()) {
        apply(&hub, kind, &object).await?;
    }
    for crd in &crds {
        wait_until_established(&hub, crd).await?;
    }
    wait_until_enforced(&hub).await?;

    // Last, because the controllers and `join` take it to mean that the rest is there.
    let id = match known_id {
        Some(id) => id,
        None => create_id(&hub, options.hub_id).await?,
    };
    say(&format!("The hub is set up. Its ID is {id}."));
    Ok(())
}

async fn apply(hub: &Server, kind: &ApiKind, object: &Value) -> anyhow::Result<()> {
    let key = TemplateKey::of(object);
    hub.api(kind).apply(&key.object, object, true).await.with_context(|| format!("cannot apply {key}"))?;
    Ok(())
}

async fn wait_until_established(hub: &Server, crd: &Value) -> anyhow::Result<()> {
    let key = TemplateKey::of(crd).object;
    wait_for(&format!("the CRD {key}"), async || {
        let live: Value = hub.api(&kinds::CRD).get_as(&key).await?.unwrap_or_default();
        let mut conditions = live["status"]["conditions"].as_array().into_iter().flatten();
        Ok(conditions
            .any(|condition| condition["type"] == "Established" && condition["status"] == "True")
            .then_some(()))
    })
    .await
}

/// Admission policies take effect a moment after they are stored, and let bad objects through until then.
async fn wait_until_enforced(hub: &Server) -> anyhow::Result<()> {
    let kind = &kinds::PROPAGATION_POLICY.namespaced;
    let out_of_scope = json!({
        "apiVersion": kind.api_version(),
        "kind": kind.kind,
        "metadata": {"generateName": "probe-"},
        "spec": {"resourceSelectors": [{"apiVersion": "v1", "kind": "ConfigMap", "namespace": "elsewhere"}]},
    });
    wait_for("the hub to enforce ValidatingAdmissionPolicies", async || {
        let reply = hub.api(kind).dry_run_create(Some(keys::SYSTEM_NAMESPACE), &out_of_scope).await;
        Ok(reply.is_err_and(|error| error.to_string().contains(admission::SELECTOR_SCOPE)).then_some(()))
    })
    .await
}

async fn create_id(hub: &Server, asked: Option<String>) -> anyhow::Result<String> {
    let id = asked.unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
    let key = hub_id::key();
    let metadata = json!({"name": key.name, "labels": {keys::label::DELETION_PROTECTED: "Always"}});
    let record = json!({"metadata": metadata, "immutable": true, "data": {"id": id}});
    match hub.api(&kinds::CONFIG_MAP).create(key.namespace(), &record).await {
        Err(error) if error.is_conflict() => Ok(hub_id::read(hub).await?),
        created => created.map(|_| id).context("cannot store the hub's ID"),
    }
}
