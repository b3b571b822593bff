//! Finds the clusters that a command works on.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use eskadra_runtime::{Server, describe};
use kube::config::{KubeConfigOptions, Kubeconfig};

#[derive(clap::Args)]
pub struct HubOptions {
    /// The hub's kubeconfig [default: $KUBECONFIG, ~/.kube/config, or the pod's own cluster]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The context to use in it [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

impl HubOptions {
    pub async fn connect(&self) -> anyhow::Result<Server> {
        let config = load(self.kubeconfig.as_deref(), self.context.as_deref()).await;
        config.and_then(|config| Ok(Server::hub(config)?)).context("cannot use the hub's kubeconfig")
    }
}

/// Reads a kubeconfig, or looks where kubectl would.
pub async fn load(path: Option<&Path>, context: Option<&str>) -> anyhow::Result<kube::Config> {
    // After its first line, a parse error quotes the file, tokens and keys included.
    let first_line = |error: anyhow::Error| anyhow!("{}", describe(error.as_ref()).lines().next().unwrap_or_default());
    find(path, context).await.map_err(first_line)
}

async fn find(path: Option<&Path>, context: Option<&str>) -> anyhow::Result<kube::Config> {
    let options = KubeConfigOptions { context: context.map(str::to_owned), ..KubeConfigOptions::default() };
    Ok(match (path, context) {
        (Some(path), _) => {
            let read = async { kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await };
            read.await.with_context(|| path.display().to_string())?
        }
        (None, Some(_)) => kube::Config::from_kubeconfig(&options).await?,
        (None, None) => kube::Config::infer().await?,
    })
}
