//! `eskadra join`: makes an identity for the hub in a member, and registers the member on the hub.
//!
//! The user's kubeconfig is used this once and is not stored. Everything is checked before anything is made, and
//! whatever was made is taken back if a later step fails.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use eskadra_agent::credentials::{self, Credentials};
use eskadra_api::cluster::{Cluster, ClusterSpec, SecretReference, SyncMode};
use eskadra_api::keys::{CLUSTER_NAMESPACE, finalizer, label};
use eskadra_api::{ApiKind, MetaExt, ObjectKey, kinds};
use eskadra_runtime::{Api, RawObject, Server, hub_id};
use serde_json::{Value, json};

use super::{say, wait_for};
use crate::daemon::stop_signal;
use crate::kubeconfig::{self, HubOptions};

const DEADLINE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Options {
    /// What to call the member.
    #[arg(value_parser = super::cluster_name)]
    name: String,
    #[command(flatten)]
    hub: HubOptions,
    /// The member's kubeconfig, with an administrator's rights. The hub must be able to reach the address in it.
    #[arg(long, value_name = "FILE")]
    cluster_kubeconfig: PathBuf,
    /// The context to use in it [default: the current one]
    #[arg(long, value_name = "NAME")]
    cluster_context: Option<String>,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let hub = options.hub.connect().await?.with_deadline(DEADLINE);
    let config = kubeconfig::load(Some(&options.cluster_kubeconfig), options.cluster_context.as_deref()).await;
    let config = config.context("cannot use the member's kubeconfig")?;
    let member = Server::member(config.clone()).context("cannot use the member's kubeconfig")?.with_deadline(DEADLINE);
    let mut join = Join { name: &options.name, hub, member, config, made: Vec::new() };

    let spec = join.check().await?;
    let stop = stop_signal()?;
    let result = tokio::select! {
        result = join.register(spec) => result,
        () = stop => Err(anyhow!("interrupted")),
    };
    if result.is_err() {
        join.undo().await;
    }
    result?;
    say(&format!("{0} has joined. To follow it: kubectl wait --for=condition=Ready cluster/{0}", options.name));
    Ok(())
}

struct Join<'a> {
    name: &'a str,
    hub: Server,
    member: Server,
    config: kube::Config,
    /// What this run has created, oldest first, each with a description.
    made: Vec<(Api, RawObject, String)>,
}

impl Join<'_> {
    /// Finds every refusal that can be found without writing.
    async fn check(&self) -> anyhow::Result<ClusterSpec> {
        hub_id::read(&self.hub).await?;
        let endpoint = self.config.cluster_url.to_string().trim_end_matches('/').to_owned();
        let id = identity(&self.member).await.with_context(|| format!("cannot use the member at {endpoint}"))?;
        ensure!(
            id != identity(&self.hub).await?,
            "--cluster-kubeconfig leads to the hub itself, which cannot be its own member"
        );

        let clusters = self.hub.api(&kinds::CLUSTER);
        let taken = clusters.get(&ObjectKey::cluster_scoped(self.name)).await?;
        ensure!(taken.is_none(), "the name {} is taken by another Cluster on the hub", self.name);
        let is_same = |object: &RawObject| object.parse::<Value>().is_ok_and(|cluster| cluster["spec"]["id"] == *id);
        if let Some(same) = clusters.find(None, is_same).await? {
            bail!("this cluster has already joined, as {}", same.identity.name());
        }
        Ok(ClusterSpec {
            id: Some(id),
            sync_mode: SyncMode::Push,
            api_endpoint: Some(endpoint),
            secret_ref: Some(SecretReference { namespace: CLUSTER_NAMESPACE.to_owned(), name: self.name.to_owned() }),
            insecure_skip_tls_verification: self.config.accept_invalid_certs.then_some(true),
            proxy_url: self.config.proxy_url.as_ref().map(ToString::to_string),
            ..ClusterSpec::default()
        })
    }

    async fn register(&mut self, spec: ClusterSpec) -> anyhow::Result<()> {
        let issued = self.make_identity().await.context("cannot make the hub's identity in the member")?;
        // The CA that the user trusts comes first: behind a load balancer it is not the cluster's own.
        let ca_bundle =
            self.config.root_cert.as_deref().map_or_else(|| issued["ca.crt"].clone(), |ca| encode_pem(ca).into());
        let secret = json!({
            "metadata": {"name": self.name, "labels": {label::SYSTEM: "true"}},
            "data": {credentials::TOKEN: issued["token"], credentials::CA_BUNDLE: ca_bundle},
        });
        let as_hub = Credentials::new(&spec, Some(&secret))?.connect().await?.with_deadline(DEADLINE);
        wait_for("the member to honour the hub's identity", async || match identity(&as_hub).await {
            Err(error) if matches!(error.code(), Some(401 | 403)) => Ok(None),
            seen => seen.map(Some).context("the member cannot be reached with a token and a CA, as the hub must"),
        })
        .await?;

        let hub = self.hub.clone();
        let stored =
            self.create(&hub, &kinds::SECRET, &secret).await.context("cannot store the credentials on the hub")?;
        let mut cluster = Cluster::new(&kinds::CLUSTER, ObjectKey::cluster_scoped(self.name), spec);
        cluster.metadata.add_finalizer(finalizer::CLUSTER);
        let cluster =
            self.create(&hub, &kinds::CLUSTER, &json!(cluster)).await.context("cannot register the Cluster")?;

        // The join is whole without this; it only lets the Secret go when the Cluster does.
        let owner = json!({"apiVersion": kinds::CLUSTER.api_version(), "kind": kinds::CLUSTER.kind, "name": self.name, "uid": cluster.uid});
        if let Err(error) =
            hub.api(&kinds::SECRET).merge_patch(&stored.key(), &json!({"metadata": {"ownerReferences": [owner]}})).await
        {
            tracing::warn!(%error, "the Secret {} will not be deleted with its Cluster", stored.key());
        }
        Ok(())
    }

    /// Returns the data of the identity's token Secret. What an earlier join of this name left is used again.
    async fn make_identity(&mut self) -> anyhow::Result<Value> {
        let (member, account) = (self.member.clone(), format!("eskadra-{}", self.name));
        let named = |mut object: Value| {
            object["metadata"]["name"] = json!(account);
            object
        };
        let everything = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}, {"nonResourceURLs": ["*"], "verbs": ["get"]}]);
        let grant = json!({
            "roleRef": {"apiGroup": kinds::CLUSTER_ROLE.group, "kind": "ClusterRole", "name": account},
            "subjects": [{"kind": "ServiceAccount", "namespace": CLUSTER_NAMESPACE, "name": account}],
        });
        let token = json!({
            "metadata": {"annotations": {"kubernetes.io/service-account.name": account}},
            "type": "kubernetes.io/service-account-token",
        });
        for (kind, object) in [
            (&kinds::NAMESPACE, json!({"metadata": {"name": CLUSTER_NAMESPACE}})),
            (&kinds::SERVICE_ACCOUNT, named(json!({}))),
            (&kinds::CLUSTER_ROLE, named(json!({"rules": everything}))),
            (&kinds::CLUSTER_ROLE_BINDING, named(grant)),
            (&kinds::SECRET, named(token)),
        ] {
            if let Err(error) = self.create(&member, kind, &object).await
                && !error.is_conflict()
            {
                return Err(error.into());
            }
        }
        let key = ObjectKey::namespaced(CLUSTER_NAMESPACE, &account);
        wait_for("the member to issue a token", async || {
            let secret: Value = member.api(&kinds::SECRET).get_as(&key).await?.unwrap_or_default();
            Ok(secret["data"]["token"].is_string().then(|| secret["data"].clone()))
        })
        .await
    }

    async fn create(
        &mut self,
        server: &Server,
        kind: &ApiKind,
        object: &Value,
    ) -> Result<eskadra_api::ObjectMeta, eskadra_runtime::ApiError> {
        let api = server.api(kind);
        let created = api.create(Some(CLUSTER_NAMESPACE), object).await?;
        let (identity, what) = (created.identity.clone(), format!("{} {}", kind.kind, created.identity.key()));
        self.made.push((api, created, what));
        Ok(identity)
    }

    /// Waits for each object to go, so that the command can be run again at once.
    async fn undo(&mut self) {
        for (api, object, what) in self.made.drain(..).rev() {
            let (key, uid) = (object.identity.key(), object.identity.uid());
            let removal = async {
                if api.delete(&key, uid, None).await?.is_some() {
                    wait_for("it to go", async || Ok(api.get(&key).await?.is_none().then_some(()))).await?;
                }
                anyhow::Ok(())
            };
            if let Err(error) = removal.await {
                eprintln!("warning: cannot take back {what}, so delete it by hand: {error}");
            }
        }
    }
}

/// What tells one cluster from another: the UID of its `kube-system`.
async fn identity(server: &Server) -> Result<String, eskadra_runtime::ApiError> {
    let namespace = server.api(&kinds::NAMESPACE).get(&ObjectKey::cluster_scoped("kube-system")).await?;
    let missing =
        || eskadra_runtime::ApiError::Unreachable("what answers there is not a Kubernetes API server".to_owned());
    Ok(namespace.ok_or_else(missing)?.identity.uid().to_owned())
}

/// DER certificates as the value of a Secret's entry.
fn encode_pem(certificates: &[Vec<u8>]) -> String {
    let blocks: Vec<_> = certificates.iter().map(|der| pem::Pem::new("CERTIFICATE", der.clone())).collect();
    BASE64_STANDARD.encode(pem::encode_many(&blocks))
}
