//! How one cluster gets into another. Only a token and a CA are taken: a kubeconfig could run commands or read files.

use eskadra_api::ObjectKey;
use eskadra_api::cluster::ClusterSpec;
use eskadra_api::consent::Consent;
use eskadra_runtime::secrets::Secret;
use eskadra_runtime::{ApiError, Server, Token, describe};

/// The entries of a push member's Secret on the hub.
pub const TOKEN: &str = "token";
pub const CA_BUNDLE: &str = "caBundle";
pub const SERVER_NAME: &str = "serverName";
pub const ALLOW: &str = "allow";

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
    #[error("the CA bundle holds no certificate in PEM")]
    NoCertificate,
    #[error("cannot make a client: {0}")]
    Client(String),
}

/// Where an API server is, and how it is recognised.
#[derive(Clone, PartialEq)]
pub struct Endpoint {
    pub url: String,
    /// In PEM. `None` skips verification.
    pub ca_bundle: Option<String>,
    /// The name to expect in its certificate, if not the URL's.
    pub server_name: Option<String>,
    pub proxy: Option<String>,
}

impl Endpoint {
    pub fn config(&self, token: &Token) -> Result<kube::Config, Error> {
        let uri = |text: &String| text.parse::<http::Uri>().map_err(|error| Error::Client(error.to_string()));
        let mut config = kube::Config::new(uri(&self.url)?);
        config.root_cert = self.ca_bundle.as_deref().map(certificates).transpose()?;
        config.accept_invalid_certs = self.ca_bundle.is_none();
        config.tls_server_name.clone_from(&self.server_name);
        config.proxy_url = self.proxy.as_ref().map(uri).transpose()?;
        config.auth_info.token = Some(token.expose().into());
        Ok(config)
    }
}

/// The certificates of a PEM bundle, in DER.
pub fn certificates(bundle: &str) -> Result<Vec<Vec<u8>>, Error> {
    let blocks = pem::parse_many(bundle).unwrap_or_default().into_iter().filter(|block| block.tag() == "CERTIFICATE");
    Some(Vec::from_iter(blocks.map(pem::Pem::into_contents)))
        .filter(|found| !found.is_empty())
        .ok_or(Error::NoCertificate)
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        Self::Client(describe(&error))
    }
}

/// All that a push member's client is made from. When any of it changes, the client is made again.
#[derive(Clone, PartialEq)]
pub struct Credentials {
    pub endpoint: Endpoint,
    pub token: Token,
    pub consent: Consent,
}

impl Credentials {
    /// The outer error is the hub's, and says nothing about the member.
    pub async fn read(hub: &Server, spec: &ClusterSpec) -> Result<Result<Self, Error>, ApiError> {
        let Some(named) = &spec.secret_ref else { return Ok(Err(Error::Unset("secretRef"))) };
        match Secret::read(hub, &ObjectKey::namespaced(&named.namespace, &named.name)).await {
            Ok(Some(secret)) => Ok(Self::new(spec, &secret)),
            Ok(None) | Err(ApiError::InvalidName(_)) => Ok(Err(Error::NoSecret)),
            Err(error) => Err(error),
        }
    }

    fn new(spec: &ClusterSpec, secret: &Secret) -> Result<Self, Error> {
        let set = |field: &Option<String>| field.clone().filter(|value| !value.is_empty());
        let url = set(&spec.api_endpoint).ok_or(Error::Unset("apiEndpoint"))?;
        let proxy = set(&spec.proxy_url);
        if proxy.is_some() && !spec.proxy_header.is_empty() {
            return Err(Error::ProxyHeader);
        }
        let entry = |key| secret.text(key).ok_or(Error::NoEntry(key));
        let token = Token::new(&entry(TOKEN)?);
        let ca_bundle = (spec.insecure_skip_tls_verification != Some(true)).then(|| entry(CA_BUNDLE)).transpose()?;
        let server_name = secret.text(SERVER_NAME).map(|name| name.trim().to_owned());
        let consent = secret.text(ALLOW).and_then(|text| text.parse().ok()).unwrap_or_default();
        Ok(Self { endpoint: Endpoint { url, ca_bundle, server_name, proxy }, token, consent })
    }

    pub fn connect(&self) -> Result<Server, Error> {
        Ok(Server::member(self.endpoint.config(&self.token)?)?)
    }
}
