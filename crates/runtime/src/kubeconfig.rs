//! Reads kubeconfigs as kubectl does.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use kube::client::AuthError;
use kube::config::{KubeConfigOptions, Kubeconfig};

use crate::{Server, describe};

const UNUSABLE: &str = "cannot use the hub's kubeconfig";

/// Where the hub's kubeconfig is, so that it can be read again. Whatever is not given is found as kubectl would.
#[derive(Clone)]
pub struct HubLocation {
    pub path: Option<PathBuf>,
    pub context: Option<String>,
}

impl HubLocation {
    pub async fn load(&self) -> anyhow::Result<Loaded> {
        load(self.path.as_deref(), self.context.as_deref()).await.context(UNUSABLE)
    }
}

pub struct Loaded {
    pub config: kube::Config,
    /// The proxy that the file names. `config` may have one from this machine's environment instead.
    pub proxy: Option<String>,
}

impl Loaded {
    pub fn url(&self) -> String {
        self.config.cluster_url.to_string().trim_end_matches('/').to_owned()
    }

    pub fn connect_to_hub(&self) -> anyhow::Result<Server> {
        self.connect(Server::hub).context(UNUSABLE)
    }

    /// This is when a credential plugin runs.
    pub fn connect(&self, role: fn(kube::Config) -> Result<Server, kube::Error>) -> anyhow::Result<Server> {
        let plugin = self.config.auth_info.exec.as_ref();
        let command = plugin.and_then(|plugin| plugin.command.as_deref()).unwrap_or_default();
        // The library's own messages quote what the plugin printed, and its environment.
        role(self.config.clone()).map_err(|error| match error {
            kube::Error::Auth(AuthError::AuthExecStart(cause)) => {
                let hint = plugin.and_then(|plugin| plugin.install_hint.as_deref()).unwrap_or_default();
                anyhow!("{}", format!("cannot run the credential plugin {command}: {cause}\n{hint}").trim_end())
            }
            kube::Error::Auth(AuthError::AuthExecRun { out, .. }) => {
                let complaint = String::from_utf8_lossy(&out.stderr);
                anyhow!(
                    "{}",
                    format!("the credential plugin {command} failed ({})\n{complaint}", out.status).trim_end()
                )
            }
            kube::Error::Auth(AuthError::AuthExecParse(_)) => {
                anyhow!("the credential plugin {command} printed no ExecCredential")
            }
            other => other.into(),
        })
    }

    pub fn certificates(&self) -> impl PartialEq + use<> {
        let user = &self.config.auth_info;
        let file = user.client_certificate.as_ref().and_then(|path| std::fs::read(path).ok());
        (self.config.root_cert.clone(), user.client_certificate_data.clone(), file)
    }
}

/// Reads a kubeconfig, or looks where kubectl would.
pub async fn load(path: Option<&Path>, context: Option<&str>) -> anyhow::Result<Loaded> {
    // After its first line, a parse error quotes the file, tokens and keys included.
    let first_line = |error: anyhow::Error| anyhow!("{}", describe(error.as_ref()).lines().next().unwrap_or_default());
    find(path, context).await.map_err(first_line)
}

async fn find(path: Option<&Path>, context: Option<&str>) -> anyhow::Result<Loaded> {
    match path {
        Some(path) => async { resolve(Kubeconfig::read_from(path)?, context).await }
            .await
            .with_context(|| path.display().to_string()),
        None => match (Kubeconfig::read(), kube::Config::incluster()) {
            (Err(_), Ok(config)) if context.is_none() => Ok(Loaded { config, proxy: None }),
            (file, _) => resolve(file?, context).await,
        },
    }
}

pub async fn resolve(mut file: Kubeconfig, context: Option<&str>) -> anyhow::Result<Loaded> {
    let chosen = context.or(file.current_context.as_deref());
    let cluster =
        file.contexts.iter().find(|named| Some(named.name.as_str()) == chosen).and_then(|named| named.context.as_ref());
    let cluster = file.clusters.iter_mut().find(|named| cluster.is_some_and(|context| context.cluster == named.name));
    let mut proxy = None;
    if let Some(cluster) = cluster.and_then(|named| named.cluster.as_mut()) {
        proxy = cluster.proxy_url.clone().filter(|url| !url.is_empty());
        // kubectl takes a bare host and port.
        cluster.server =
            cluster.server.take().map(|url| if url.contains("://") { url } else { format!("https://{url}") });
    }
    let options = KubeConfigOptions { context: context.map(str::to_owned), ..KubeConfigOptions::default() };
    let mut config = kube::Config::from_custom_kubeconfig(file, &options).await?;
    // kubectl trims a token file, and the library would send its newline. Any other file is left to be read afresh.
    let stored = config.auth_info.token_file.as_ref().and_then(|path| std::fs::read_to_string(path).ok());
    if let Some(token) = stored.filter(|token| token.trim() != token) {
        config.auth_info.token = Some(token.trim().into());
    }
    Ok(Loaded { config, proxy })
}

pub fn encode_pem(certificates: &[Vec<u8>]) -> String {
    let blocks: Vec<_> = certificates.iter().map(|der| pem::Pem::new("CERTIFICATE", der.clone())).collect();
    pem::encode_many_config(&blocks, pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF))
}
