//! `eskadra certs`: keeps a dedicated hub's certificates and keys in Secrets of its host, and renews them.
//!
//! No release owns the Secrets, so they outlive `helm uninstall`. One that this did not make is never written.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Context, ensure};
use eskadra_api::digest::digest;
use eskadra_api::{MetaExt, ObjectKey, annotation, kinds, roles};
use eskadra_pki::{Authority, Pair, Subject, TokenKey, Validity};
use eskadra_runtime::metrics::METRICS;
use eskadra_runtime::secrets::{self, Secret};
use eskadra_runtime::{Readiness, Server, describe, kubeconfig};
use serde_json::{Value, json};

use super::parse;
use crate::daemon;

const PERIOD: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Options {
    /// The host's kubeconfig, whose namespace gets the Secrets [default: $KUBECONFIG, ~/.kube/config, or the pod's own cluster]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// What the Secrets' names start with.
    #[arg(long, value_name = "PREFIX", default_value = "eskadra")]
    name: String,
    /// The API server's DNS names and IP addresses. Without any, only the keys are made.
    #[arg(long, value_name = "HOST", value_delimiter = ',')]
    apiserver_hosts: Vec<String>,
    /// Those of etcd. Without any, it gets no certificates.
    #[arg(long, value_name = "HOST", value_delimiter = ',')]
    etcd_hosts: Vec<String>,
    /// A Secret with your own CA, in tls.crt and tls.key, for all but etcd's certificates.
    #[arg(long, value_name = "NAME")]
    ca_secret: Option<String>,
    /// How long a certificate lasts. It is renewed after two thirds of that.
    #[arg(long, value_name = "DURATION", default_value = "365d", value_parser = parse::lifetime)]
    lifetime: Duration,
    /// That of the administrator's certificate. `eskadra init` gives the same one its rights.
    #[arg(long, value_name = "N", default_value_t = 1)]
    admin_generation: u32,
    #[command(flatten)]
    daemon: daemon::Options,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let loaded =
        kubeconfig::load(options.kubeconfig.as_deref(), None).await.context("cannot use the host's kubeconfig")?;
    let issuer =
        Issuer { host: loaded.connect(Server::host)?, namespace: &loaded.config.default_namespace, options: &options };
    let readiness = Readiness::default();
    let keep = async || loop {
        let result = issuer.reconcile().await;
        match &result {
            Ok(()) => readiness.ready(),
            Err(error) => readiness.blocked(describe(error.as_ref())),
        }
        tokio::time::sleep(if result.is_ok() { PERIOD } else { RETRY }).await;
    };
    options.daemon.run((&issuer.host, issuer.key("certs")), &readiness, async {}, keep).await
}

struct Issuer<'a> {
    host: Server,
    namespace: &'a str,
    options: &'a Options,
}

fn pair_in(secret: &Secret) -> Pair {
    Pair { certificate: secret.text("tls.crt").unwrap_or_default(), key: secret.text("tls.key").unwrap_or_default() }
}

fn is_ours(secret: &Secret) -> bool {
    secret.metadata.has(annotation::ISSUED)
}

fn publish_expiry(role: &str, certificate: &str) -> anyhow::Result<()> {
    let seconds = Validity::of(certificate)?.until.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
    METRICS.certificate_expiry.with_label_values(&[role]).set(seconds.try_into()?);
    Ok(())
}

impl Issuer<'_> {
    fn key(&self, role: &str) -> ObjectKey {
        ObjectKey::namespaced(self.namespace, &format!("{}-{role}", self.options.name))
    }

    async fn read(&self, key: &ObjectKey) -> anyhow::Result<Option<Secret>> {
        Secret::read(&self.host, key).await.with_context(|| format!("cannot read the Secret {key}"))
    }

    async fn reconcile(&self) -> anyhow::Result<()> {
        let options = self.options;
        self.keep_keys().await?;
        if !options.apiserver_hosts.is_empty() {
            let authority = self.authority("ca", options.ca_secret.as_deref()).await?;
            for (role, subject) in [
                ("apiserver", Subject::server("kube-apiserver", options.apiserver_hosts.clone())),
                ("controller-manager", Subject::client("system:kube-controller-manager")),
                ("hub", Subject::administrator("eskadra-hub")),
                ("admin", Subject::client(&roles::admin_user(options.admin_generation))),
                ("dashboard", Subject::client(roles::DASHBOARD_USER)),
                ("gateway", Subject::client(roles::GATEWAY_USER)),
            ] {
                self.keep_certificate(role, &subject, &authority).await?;
            }
        }
        // A CA of its own, or any client of the hub could go straight to etcd.
        if !options.etcd_hosts.is_empty() {
            let authority = self.authority("etcd-ca", None).await?;
            let member = Subject { is_client: true, ..Subject::server("etcd", options.etcd_hosts.clone()) };
            self.keep_certificate("etcd", &member, &authority).await?;
            self.keep_certificate("etcd-client", &Subject::client("kube-apiserver"), &authority).await?;
        }
        Ok(())
    }

    /// These come first, so certificates without them mean that they were lost.
    async fn keep_keys(&self) -> anyhow::Result<()> {
        let key = self.key("keys");
        if self.read(&key).await?.is_some() {
            return Ok(());
        }
        let witness = self.key("apiserver");
        ensure!(
            !self.read(&witness).await?.as_ref().is_some_and(is_ours),
            "the Secret {key} is gone, and new keys could not read the hub's data. Restore it; \
             or, to start an empty hub, delete etcd's data and the Secret {witness}"
        );
        let (tokens, encryption) = (TokenKey::generate()?, eskadra_pki::encryption_configuration()?);
        let entries = [("sa.key", &tokens.private), ("sa.pub", &tokens.public), ("encryption.json", &encryption)];
        let mut secret = secrets::manifest(&key, &entries.map(|(entry, text)| (entry, Some(text.as_str()))));
        secret["immutable"] = json!(true);
        self.write(&key, secret, "keys", None).await
    }

    async fn authority(&self, role: &str, users_own: Option<&str>) -> anyhow::Result<Authority> {
        let key = users_own.map_or_else(|| self.key(role), |name| ObjectKey::namespaced(self.namespace, name));
        let (stored, now) = (self.read(&key).await?, SystemTime::now());
        let unusable = || format!("cannot use the CA in the Secret {key}");
        ensure!(stored.is_some() || users_own.is_none(), "{}: it does not exist", unusable());
        let old = stored.as_ref().map(pair_in);
        let may_renew = users_own.is_none() && stored.as_ref().is_some_and(is_ours);
        let pair = match old {
            Some(old) if !may_renew || !Validity::of(&old.certificate).with_context(unusable)?.is_due(now) => old,
            old => {
                let new = Authority::create(&key.name, old.as_ref().map(|old| old.key.as_str()), now)
                    .with_context(unusable)?;
                self.write_pair(&key, &new, &new.certificate, role, stored.as_ref()).await?;
                new
            }
        };
        let authority = Authority::load(&pair, now).with_context(unusable)?;
        publish_expiry(role, &authority.certificate)?;
        Ok(authority)
    }

    async fn keep_certificate(&self, role: &str, subject: &Subject, authority: &Authority) -> anyhow::Result<()> {
        let (key, lifetime, now) = (self.key(role), self.options.lifetime, SystemTime::now());
        let order =
            digest(&[&subject.name, &subject.hosts.join(","), &lifetime.as_secs().to_string(), &authority.certificate]);
        let stored = self.read(&key).await?;
        ensure!(stored.as_ref().is_none_or(is_ours), "the Secret {key} is someone else's, so it cannot be renewed");
        let as_ordered =
            stored.as_ref().filter(|secret| secret.metadata.annotation(annotation::ISSUED) == Some(&order));
        let is_fresh = |pair: &Pair| Validity::of(&pair.certificate).is_ok_and(|validity| !validity.is_due(now));
        let pair = match as_ordered.map(pair_in).filter(is_fresh) {
            Some(fresh) => fresh,
            None => {
                let new = authority.issue(subject, lifetime, now).with_context(|| format!("cannot issue {key}"))?;
                self.write_pair(&key, &new, &authority.certificate, &order, stored.as_ref()).await?;
                new
            }
        };
        publish_expiry(role, &pair.certificate)
    }

    async fn write_pair(
        &self,
        key: &ObjectKey,
        pair: &Pair,
        ca: &str,
        order: &str,
        old: Option<&Secret>,
    ) -> anyhow::Result<()> {
        let entries =
            [("tls.crt", Some(pair.certificate.as_str())), ("tls.key", Some(&pair.key)), ("ca.crt", Some(ca))];
        let mut secret = secrets::manifest(key, &entries);
        secret["type"] = json!("kubernetes.io/tls");
        self.write(key, secret, order, old).await
    }

    /// By an apply, which names the Secret even when it creates it, so that RBAC can confine this to its own.
    async fn write(&self, key: &ObjectKey, mut secret: Value, order: &str, old: Option<&Secret>) -> anyhow::Result<()> {
        secret["metadata"]["annotations"] = json!({annotation::ISSUED: order});
        secret["metadata"]["resourceVersion"] = json!(old.and_then(|old| old.metadata.resource_version.as_ref()));
        let written = self.host.apply(&kinds::SECRET, &secret).await;
        written
            .map_err(|error| error.redacted(&kinds::SECRET.group_kind()))
            .with_context(|| format!("cannot write the Secret {key}"))?;
        tracing::info!(secret = %key, "{}", if old.is_some() { "renewed" } else { "made" });
        Ok(())
    }
}
