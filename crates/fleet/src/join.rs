//! Makes an identity for the hub in a member, and registers the member on the hub.
//!
//! The user's kubeconfig is used this once and is not stored. Everything is checked before anything is made, and
//! whatever was made is taken back if a later step fails. What an earlier join of the same cluster left is used again.

use anyhow::{Context, anyhow, bail, ensure};
use eskadra_api::cluster::{Cluster, ClusterSpec, SecretReference, SyncMode};
use eskadra_api::consent::Consent;
use eskadra_api::keys::{CLUSTER_NAMESPACE, FIELD_MANAGER, label};
use eskadra_api::membership::Conflict;
use eskadra_api::{ApiKind, MetaExt, ObjectKey, TemplateKey, kinds};
use eskadra_runtime::kubeconfig::{Loaded, encode_pem};
use eskadra_runtime::secrets::{self, Secret};
use eskadra_runtime::wait::{DEADLINE, wait_for};
use eskadra_runtime::{Api, ApiError, Server, Token, Trial};
use eskadra_state::credentials::{self, Credentials, Endpoint};
use eskadra_state::hub_record;
use serde_json::{Value, json};

use crate::{owned_by, push};

pub const UNUSABLE: &str = "cannot use the member's kubeconfig";

/// `cluster` has the name and the labels, and any address or proxy that is not the kubeconfig's. `interruption` is called
/// before the first write, and its future has all of them taken back. `remark` is told what a person should know.
pub async fn join<Stop: Future<Output = ()>>(
    hub: &Server,
    kubeconfig: Loaded,
    cluster: Cluster,
    consent: Option<Consent>,
    remark: fn(&str),
    interruption: impl FnOnce() -> std::io::Result<Stop>,
) -> anyhow::Result<()> {
    let (hub, member) =
        (hub.with_deadline(DEADLINE), kubeconfig.connect(Server::member).context(UNUSABLE)?.with_deadline(DEADLINE));
    let mut join = Join { has_joined: false, hub, member, kubeconfig, consent, remark, made: Vec::new() };
    let hub_id = hub_record::read(&join.hub).await?.id;
    let cluster = join.check(cluster).await?;
    let stop = interruption()?;
    let result = tokio::select! {
        result = join.register(&cluster, &hub_id) => result,
        () = stop => Err(anyhow!("interrupted")),
    };
    if result.is_err() {
        join.undo().await;
    }
    result
}

const OLDEST_MINOR: u32 = 30;

/// The merge patch that gives a Cluster what a repeated join names. Its other labels and its taints stay.
fn update_of(cluster: &Cluster) -> Value {
    let mut spec = json!(cluster.spec);
    spec["insecureSkipTLSVerification"] = json!(cluster.spec.insecure_skip_tls_verification);
    json!({"metadata": {"labels": cluster.metadata.labels()}, "spec": spec})
}

fn is_too_old(git_version: &str) -> bool {
    let minor = git_version.strip_prefix("v1.").and_then(|rest| rest.split('.').next()?.parse::<u32>().ok());
    minor.is_some_and(|minor| minor < OLDEST_MINOR)
}

fn redacted(error: ApiError) -> ApiError {
    error.redacted(&kinds::SECRET.group_kind())
}

struct Join {
    /// The hub has its Cluster already.
    has_joined: bool,
    hub: Server,
    member: Server,
    kubeconfig: Loaded,
    /// Without one, a member that has joined keeps what it had.
    consent: Option<Consent>,
    remark: fn(&str),
    /// What this run has created, oldest first, each with its UID.
    made: Vec<(Api, TemplateKey, String)>,
}

impl Join {
    /// Finds every refusal that can be found without writing.
    async fn check(&mut self, mut cluster: Cluster) -> anyhow::Result<Cluster> {
        let url = self.kubeconfig.url();
        let id = self.member.cluster_id().await.with_context(|| format!("cannot use the member at {url}"))?;
        ensure!(id != self.hub.cluster_id().await?, Conflict::IsTheHub);
        let about: Value = serde_json::from_str(&self.member.get_text("/version", "application/json").await?)?;
        if let Some(version) = about["gitVersion"].as_str().filter(|version| is_too_old(version)) {
            (self.remark)(&format!(
                "The member runs Kubernetes {}. Eskadra is tested with 1.{OLDEST_MINOR} and later.",
                version.escape_debug()
            ));
        }
        let clusters = self.hub.api(&kinds::CLUSTER);
        if let Some(existing) = clusters.get_as::<Cluster>(&cluster.metadata.key()).await? {
            let name = cluster.name();
            ensure!(existing.id() == Some(&id), "the name {name} is taken by another Cluster on the hub");
            ensure!(
                existing.spec.sync_mode == SyncMode::Push,
                "this cluster has already joined as {name}, in pull mode; unjoin it first"
            );
            ensure!(!existing.metadata.is_deleting(), "{name} is leaving the fleet; join it again once it has gone");
            // An address that was once given is not lost by leaving the flag out.
            if let Some(kept) = existing
                .spec
                .api_endpoint
                .as_ref()
                .filter(|endpoint| cluster.spec.api_endpoint.is_none() && **endpoint != url)
            {
                (self.remark)(&format!("The hub goes on reaching {name} at {kept}. --api-endpoint changes that."));
            }
            cluster.spec.api_endpoint = cluster.spec.api_endpoint.or(existing.spec.api_endpoint);
            cluster.spec.proxy_url = cluster.spec.proxy_url.or(existing.spec.proxy_url);
            self.has_joined = true;
        }
        cluster.spec = ClusterSpec {
            id: Some(id),
            sync_mode: SyncMode::Push,
            secret_ref: Some(SecretReference {
                namespace: CLUSTER_NAMESPACE.to_owned(),
                name: cluster.name().to_owned(),
            }),
            api_endpoint: cluster.spec.api_endpoint.or(Some(url)),
            insecure_skip_tls_verification: self.kubeconfig.config.accept_invalid_certs.then_some(true),
            proxy_url: cluster.spec.proxy_url.or_else(|| self.kubeconfig.proxy.clone()),
            ..cluster.spec
        };

        self.ensure_only_name(&cluster).await?;
        let trial = if self.has_joined {
            clusters.dry_run(&json!(cluster), Trial::Merge(&update_of(&cluster)), FIELD_MANAGER).await.map(drop)
        } else {
            clusters.dry_run_create(None, &json!(cluster)).await.map(drop)
        };
        trial.context("the hub would refuse the Cluster")?;
        Ok(cluster)
    }

    async fn ensure_only_name(&self, cluster: &Cluster) -> anyhow::Result<()> {
        let fleet: Vec<Cluster> = self.hub.api(&kinds::CLUSTER).list_as(None).await?;
        match fleet.iter().find(|other| other.id() == cluster.id() && other.name() != cluster.name()) {
            Some(same) => bail!(Conflict::AlreadyJoined(same.name().to_owned())),
            None => Ok(()),
        }
    }

    async fn register(&mut self, cluster: &Cluster, hub_id: &str) -> anyhow::Result<()> {
        let account = push::account(cluster.name(), hub_id);
        let issued = self.make_identity(&account).await.context("cannot make the hub's identity in the member")?;
        let Credentials { endpoint, token, .. } = self.prove(&issued).await?;

        // An address of the hub's own may lead straight to the API server, past what the user's CA vouches for.
        let own_ca = issued
            .text("ca.crt")
            .filter(|_| cluster.spec.api_endpoint != Some(self.kubeconfig.url()))
            .unwrap_or_default();
        let ca_bundle = endpoint.ca_bundle.map(|trusted| trusted + &own_ca);
        let key = ObjectKey::namespaced(CLUSTER_NAMESPACE, cluster.name());
        let mut secret = secrets::manifest(
            &key,
            &[
                (credentials::TOKEN, Some(token.expose())),
                (credentials::CA_BUNDLE, ca_bundle.as_deref()),
                (credentials::SERVER_NAME, endpoint.server_name.as_deref()),
                (credentials::ALLOW, self.consent.map(|consent| consent.to_string()).as_deref()),
            ],
        );
        secret["metadata"]["labels"] = json!({label::SYSTEM: "true"});

        let hub = self.hub.clone();
        self.store_credentials(&key, &secret).await.context("cannot store the credentials on the hub")?;
        let uid = if self.has_joined {
            let updated = hub.api(&kinds::CLUSTER).merge_patch(&cluster.metadata.key(), &update_of(cluster)).await;
            updated.map(|stored| stored.identity.uid().to_owned())
        } else {
            self.create(&hub, &kinds::CLUSTER, &json!(cluster)).await
        };
        let uid = uid.context("cannot register the Cluster")?;
        // Someone may have been joining the same cluster just now.
        self.ensure_only_name(cluster).await?;

        // This lets the Secret go when the Cluster does, and undoes any write by a join that has lost the name to this one.
        let owned = json!({"metadata": {"ownerReferences": owned_by(&kinds::CLUSTER, cluster.name(), &uid)}, "data": secret["data"]});
        let stored = hub.api(&kinds::SECRET).merge_patch(&key, &owned).await;
        stored.map(drop).map_err(redacted).context("cannot store the credentials on the hub")
    }

    /// One that is there may be this member's, or left by a join that was killed, or by a member of the same name that has just left.
    async fn store_credentials(&mut self, key: &ObjectKey, secret: &Value) -> anyhow::Result<()> {
        let (hub, secrets) = (self.hub.clone(), self.hub.api(&kinds::SECRET));
        if let Some(Secret { metadata, .. }) = Secret::read(&hub, key).await? {
            if self.has_joined {
                let mut patch = json!({"data": {credentials::CA_BUNDLE: null, credentials::SERVER_NAME: null}});
                secret["data"]
                    .as_object()
                    .into_iter()
                    .flatten()
                    .for_each(|(entry, value)| patch["data"][entry] = value.clone());
                return Ok(secrets.merge_patch(key, &patch).await.map(drop).map_err(redacted)?);
            }
            ensure!(metadata.label(label::SYSTEM).is_some(), "the Secret {key} already exists, and no join made it");
            let rival = hub.api(&kinds::CLUSTER).get(&ObjectKey::cluster_scoped(&key.name)).await?;
            ensure!(rival.is_none(), "the name {} has just been taken by another Cluster", key.name);
            secrets.delete(key, metadata.uid(), None).await?;
        }
        Ok(self.create(&hub, &kinds::SECRET, secret).await.map(drop).map_err(redacted)?)
    }

    /// Returns the identity's token Secret. What an earlier join of this name left is used again.
    async fn make_identity(&mut self, account: &ObjectKey) -> anyhow::Result<Secret> {
        let member = self.member.clone();
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": CLUSTER_NAMESPACE}});
        self.ensure(&kinds::NAMESPACE, &namespace).await?;
        let ((role_kind, role), owned) = push::identity(account);
        let owner = owned_by(role_kind, &account.name, &self.ensure(role_kind, &role).await?);
        for (kind, mut object) in owned {
            object["metadata"]["ownerReferences"] = owner.clone();
            self.ensure(kind, &object).await?;
        }
        wait_for("the member to issue a token", async || {
            Ok(Secret::read(&member, account).await?.filter(|secret| secret.text("token").is_some()))
        })
        .await
    }

    /// Tries the new token by the route that the user's own kubeconfig takes, with what the hub will trust.
    async fn prove(&self, issued: &Secret) -> anyhow::Result<Credentials> {
        let config = &self.kubeconfig.config;
        // Without a CA in the file, kubectl trusts those of the system. The hub's image has none of its own.
        let system = || rustls_native_certs::load_native_certs().certs.iter().map(|der| der.to_vec()).collect();
        let endpoint = Endpoint {
            url: self.kubeconfig.url(),
            ca_bundle: (!config.accept_invalid_certs)
                .then(|| encode_pem(&config.root_cert.clone().unwrap_or_else(system))),
            server_name: config.tls_server_name.clone(),
            proxy: config.proxy_url.as_ref().map(ToString::to_string),
        };
        let token = Token::new(&issued.text("token").unwrap_or_default());
        let credentials = Credentials { endpoint, token, consent: Consent::default() };
        let as_hub = credentials.connect()?.with_deadline(DEADLINE);
        wait_for("the member to honour the hub's identity", async || match as_hub.cluster_id().await {
            Err(error) if matches!(error.code(), Some(401 | 403)) => Ok(None),
            seen => seen.map(Some).context("the member cannot be reached with a token and a CA, as the hub must"),
        })
        .await?;
        Ok(credentials)
    }

    /// The UID of an object in the member, which is created unless it is there. One that is on its way out, after an
    /// unjoin a moment ago, is waited for.
    async fn ensure(&mut self, kind: &ApiKind, object: &Value) -> anyhow::Result<String> {
        let (member, key) = (self.member.clone(), TemplateKey::of(object));
        wait_for(&format!("the old {key} to go"), async || match self.create(&member, kind, object).await {
            Err(error) if error.is_conflict() => {
                let found = member.api(kind).get_as::<Value>(&key.object).await?.unwrap_or_default();
                let (metadata, owners) = (&found["metadata"], &object["metadata"]["ownerReferences"]);
                let stays = metadata["deletionTimestamp"].is_null()
                    && (owners.is_null() || metadata["ownerReferences"] == *owners);
                Ok(metadata["uid"].as_str().filter(|_| stays).map(str::to_owned))
            }
            created => Ok(Some(created?)),
        })
        .await
    }

    async fn create(&mut self, server: &Server, kind: &ApiKind, object: &Value) -> Result<String, ApiError> {
        let (api, key) = (server.api(kind), TemplateKey::of(object));
        let uid = api.create(key.object.namespace(), object).await?.identity.uid().to_owned();
        self.made.push((api, key, uid.clone()));
        Ok(uid)
    }

    /// Waits for each object to go, so that the command can be run again at once.
    async fn undo(&mut self) {
        for (api, key, uid) in self.made.drain(..).rev() {
            let removal = async {
                if api.delete(&key.object, &uid, None).await?.is_some() {
                    wait_for("it to go", async || Ok(api.get(&key.object).await?.is_none().then_some(()))).await?;
                }
                anyhow::Ok(())
            };
            if let Err(error) = removal.await {
                (self.remark)(&format!("warning: cannot take back {key}, so delete it by hand: {error}"));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_version_is_read_as_managed_clusters_write_it() {
        assert_eq!(
            ["v1.29.8-eks-a737599", "v1.30.0+k3s1", "v1.9.1", "other"].map(super::is_too_old),
            [true, false, true, false]
        );
    }
}
