//! The gateway's CA, which its replicas share through a Secret on the hub. Each issues its own certificate.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use eskadra_api::digest::digest;
use eskadra_api::keys::GATEWAY;
use eskadra_api::{ObjectKey, kinds};
use eskadra_pki::{Authority, Pair, Subject};
use eskadra_runtime::secrets::{self, Secret};
use eskadra_runtime::{Server, Token};
use eskadra_state::credentials::certificates;
use eskadra_state::hub_record;
use serde_json::{Value, json};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig};

use crate::address;

/// Its key never leaves the process.
const LIFETIME: Duration = Duration::from_secs(800 * 24 * 3600);
const PEER_TOKEN: &str = "peerToken";

pub(crate) struct Keys {
    pub acceptor: TlsAcceptor,
    pub ca_bundle: String,
    pub server_name: String,
    /// By which replicas know each other.
    pub peer_token: Token,
    pub hub_id: String,
    /// Of all that it is made from.
    source: String,
    renew_at: SystemTime,
}

impl Keys {
    /// Returns `old` if nothing has changed.
    pub(super) async fn read(hub: &Server, url: Option<&str>, old: Option<Arc<Self>>) -> anyhow::Result<Arc<Self>> {
        let (hub_id, now) = (hub_record::read(hub).await?.id, SystemTime::now());
        let secret =
            shared_secret(hub, now).await.with_context(|| format!("cannot keep the Secret {}", address::key()))?;
        let clients = client_authorities(hub).await.context("cannot read the hub's client CA")?;
        let [certificate, key, peer_token] =
            ["tls.crt", "tls.key", PEER_TOKEN].map(|entry| secret.text(entry).unwrap_or_default());
        let source = digest(&[&hub_id, &certificate, &peer_token, &clients]);
        if let Some(old) = old.filter(|old| old.source == source && now < old.renew_at) {
            return Ok(old);
        }
        let unusable = || format!("cannot use the Secret {}; delete it, and a new one is made", address::key());
        anyhow::ensure!(!peer_token.is_empty(), unusable());
        let authority = Authority::load(&Pair { certificate, key }, now).with_context(unusable)?;
        // An ingress that passes TLS through goes by the name that clients ask for.
        let host = url.and_then(|url| Some(url.parse::<http::Uri>().ok()?.host()?.to_lowercase()));
        let host =
            host.filter(|host| eskadra_api::names::is_subdomain(host) && host.parse::<std::net::IpAddr>().is_err());
        let server_name = host.unwrap_or_else(|| GATEWAY.to_owned());
        let names = Vec::from_iter(std::collections::BTreeSet::from([GATEWAY.to_owned(), server_name.clone()]));
        let acceptor = acceptor(&authority.issue(&Subject::server(GATEWAY, names), LIFETIME, now)?, &clients)?;
        let (ca_bundle, peer_token) = (authority.certificate, Token::new(&peer_token));
        Ok(Arc::new(Self {
            acceptor,
            ca_bundle,
            server_name,
            peer_token,
            hub_id,
            source,
            renew_at: now + LIFETIME / 2,
        }))
    }
}

async fn shared_secret(hub: &Server, now: SystemTime) -> anyhow::Result<Secret> {
    let key = address::key();
    if let Some(secret) = Secret::read(hub, &key).await? {
        return Ok(secret);
    }
    let (pair, token) =
        (Authority::create("eskadra-gateway-ca", None, now)?, uuid::Uuid::new_v4().simple().to_string());
    let mut secret = secrets::manifest(
        &key,
        &[("tls.crt", Some(&pair.certificate)), ("tls.key", Some(&pair.key)), (PEER_TOKEN, Some(&token))],
    );
    // An apply, so that RBAC can name it. Of two replicas that race, the second is refused.
    secret["immutable"] = json!(true);
    let written = hub.apply(&kinds::SECRET, &secret).await.map_err(|error| error.redacted(&kinds::SECRET.group_kind()));
    match Secret::read(hub, &key).await? {
        Some(secret) => Ok(secret),
        None => Ok(written?.parse()?),
    }
}

/// An API server publishes them for those that serve its users.
async fn client_authorities(hub: &Server) -> anyhow::Result<String> {
    let key = ObjectKey::namespaced("kube-system", "extension-apiserver-authentication");
    let found: Value = hub.api(&kinds::CONFIG_MAP).get_as(&key).await?.unwrap_or_default();
    Ok(found["data"]["client-ca-file"].as_str().unwrap_or_default().to_owned())
}

fn acceptor(pair: &Pair, client_authorities: &str) -> anyhow::Result<TlsAcceptor> {
    #[expect(deprecated, reason = "ring is the provider that kube is built with")]
    let (mut roots, provider) = (RootCertStore::empty(), Arc::new(ring::default_provider()));
    roots.add_parsable_certificates(
        certificates(client_authorities).unwrap_or_default().into_iter().map(CertificateDer::from),
    );
    let clients = if roots.is_empty() {
        WebPkiClientVerifier::no_client_auth()
    } else {
        WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).allow_unauthenticated().build()?
    };
    let (chain, key) = (
        CertificateDer::from_pem_slice(pair.certificate.as_bytes())?,
        PrivateKeyDer::from_pem_slice(pair.key.as_bytes())?,
    );
    let tls = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let mut tls = tls.with_client_cert_verifier(clients).with_single_cert(vec![chain], key)?;
    // A resumed session would outlast its client's certificate.
    (tls.session_storage, tls.send_tls13_tickets) =
        (Arc::new(tokio_rustls::rustls::server::NoServerSessionStorage {}), 0);
    Ok(Arc::new(tls).into())
}
