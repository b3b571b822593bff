//! Finds the hub that a command works on.

use std::path::PathBuf;
use std::time::Duration;

use eskadra_runtime::Server;
use eskadra_runtime::kubeconfig::{HubLocation, Loaded};

const RELOAD_PERIOD: Duration = Duration::from_secs(10);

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
        self.location().load().await
    }

    pub fn location(&self) -> HubLocation {
        HubLocation { path: self.kubeconfig.clone(), context: self.context.clone() }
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
