//! Finds the clusters that a command works on.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow};
use eskadra_runtime::{Server, describe};
use kube::client::AuthError;
use kube::config::{KubeConfigOptions, Kubeconfig};

const RELOAD_PERIOD: Duration = Duration::from_secs(10);
const UNUSABLE: &str = "cannot use the hub's kubeconfig";

#[derive(Clone, clap::Args)]
pub struct HubOptions {
    /// The hub's kubeconfig [default: $KUBECONFIG, ~/.kube/config, or the pod's own cluster]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The context to use in it [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

impl HubOptions {
    pub async fn load(&self) -> anyhow::Result<Loaded> {
        load(self.kubeconfig.as_deref(), self.context.as_deref()).await.context(UNUSABLE)
    }

    pub async fn connect(&self) -> anyhow::Result<Server> {
        self.load().await?.connect_to_hub()
    }

    /// With the namespace of the context.
    pub async fn connect_in_namespace(&self) -> anyhow::Result<(Server, String)> {
        let loaded = self.load().await?;
        let server = loaded.connect_to_hub()?;
        Ok((server, loaded.config.default_namespace))
    }

    /// Connects, and returns a future that takes up a renewed client certificate or CA for as long as it is polled.
    pub async fn connect_for_good(&self) -> anyhow::Result<(Server, impl Future<Output = ()>)> {
        let first = self.load().await?;
        let (url, mut in_use) = (first.config.cluster_url.clone(), first.certificates());
        let server = first.connect_to_hub()?;
        let follower = server.clone();
        let follow = async move {
            loop {
                tokio::time::sleep(RELOAD_PERIOD).await;
                // A kubeconfig that now leads elsewhere has had its context switched, and is no renewal.
                let Ok(fresh) = self.load().await else { continue };
                let found = fresh.certificates();
                if fresh.config.cluster_url == url && found != in_use && follower.reconnect(fresh.config).is_ok() {
                    tracing::info!("using renewed certificates");
                    in_use = found;
                }
            }
        };
        Ok((server, follow))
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

    fn certificates(&self) -> impl PartialEq + use<> {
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
