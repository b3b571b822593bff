//! How the hub gets into a push member. Only a token and a CA are taken: a kubeconfig could run commands or read files.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use eskadra_api::cluster::ClusterSpec;
use eskadra_runtime::{Server, describe};
use kube::config::{AuthInfo, Cluster, Context, Kubeconfig, NamedAuthInfo, NamedCluster, NamedContext};
use serde_json::Value;

/// The entries of a member's Secret on the hub.
pub const TOKEN: &str = "token";
pub const CA_BUNDLE: &str = "caBundle";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("spec.{0} is not set")]
    Unset(&'static str),
    #[error("the Secret that spec.secretRef names does not exist")]
    NoSecret,
    #[error("the Secret that spec.secretRef names has no usable {0:?} entry")]
    NoEntry(&'static str),
    #[error("spec.proxyHeader is not supported by this release")]
    ProxyHeader,
    #[error("cannot make a client from the Cluster and its Secret: {0}")]
    Client(String),
}

/// All that a member's client is made from. When any of it changes, the client is made again.
#[derive(Clone, PartialEq)]
pub struct Credentials {
    endpoint: String,
    token: String,
    /// In base64. `None` skips verification.
    ca_bundle: Option<String>,
    proxy: Option<String>,
}

impl Credentials {
    pub fn new(spec: &ClusterSpec, secret: Option<&Value>) -> Result<Self, Error> {
        let set = |field: &Option<String>| field.clone().filter(|value| !value.is_empty());
        let endpoint = set(&spec.api_endpoint).ok_or(Error::Unset("apiEndpoint"))?;
        spec.secret_ref.as_ref().ok_or(Error::Unset("secretRef"))?;
        let proxy = set(&spec.proxy_url);
        if proxy.is_some() && !spec.proxy_header.is_empty() {
            return Err(Error::ProxyHeader);
        }
        let data = &secret.ok_or(Error::NoSecret)?["data"];
        let entry = |key| data[key].as_str().filter(|value| !value.is_empty()).ok_or(Error::NoEntry(key));
        let token = BASE64_STANDARD.decode(entry(TOKEN)?).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        // A token that was put there from a file ends in a newline.
        let token = token.map(|token| token.trim().to_owned()).ok_or(Error::NoEntry(TOKEN))?;
        let verifies = spec.insecure_skip_tls_verification != Some(true);
        let ca_bundle = verifies.then(|| entry(CA_BUNDLE)).transpose()?.map(str::to_owned);
        Ok(Self { endpoint, token, ca_bundle, proxy })
    }

    pub async fn connect(&self) -> Result<Server, Error> {
        let name = || "member".to_owned();
        let cluster = Cluster {
            server: Some(self.endpoint.clone()),
            certificate_authority_data: self.ca_bundle.clone(),
            insecure_skip_tls_verify: Some(self.ca_bundle.is_none()),
            proxy_url: self.proxy.clone(),
            ..Cluster::default()
        };
        let user = AuthInfo { token: Some(self.token.clone().into()), ..AuthInfo::default() };
        let context = Context { cluster: name(), user: Some(name()), ..Context::default() };
        let kubeconfig = Kubeconfig {
            clusters: vec![NamedCluster { name: name(), cluster: Some(cluster), ..Default::default() }],
            auth_infos: vec![NamedAuthInfo { name: name(), auth_info: Some(user), ..Default::default() }],
            contexts: vec![NamedContext { name: name(), context: Some(context), ..Default::default() }],
            current_context: Some(name()),
            ..Kubeconfig::default()
        };
        let config = kube::Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await;
        Server::member(config.map_err(|error| Error::Client(describe(&error)))?)
            .map_err(|error| Error::Client(describe(&error)))
    }
}
