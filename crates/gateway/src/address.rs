//! Where the gateway is. It says so in a ConfigMap that every user and agent of the hub may read.

use anyhow::Context;
use eskadra_api::keys::{GATEWAY, SYSTEM_NAMESPACE};
use eskadra_api::{ObjectKey, kinds};
use eskadra_runtime::Server;
use eskadra_state::credentials::certificates;
use serde::{Deserialize, Serialize};

/// Stands for the host in a URL, for a gateway that is reached at the same one as the hub.
pub const HUB_HOST: &str = "{hub}";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Address {
    pub url: String,
    /// In PEM.
    pub ca_bundle: String,
    /// The name in its certificate, whichever URL leads there.
    pub server_name: String,
}

pub(crate) fn key() -> ObjectKey {
    ObjectKey::namespaced(SYSTEM_NAMESPACE, GATEWAY)
}

impl Address {
    /// As it is published.
    pub(crate) async fn read(hub: &Server) -> Result<Option<Self>, eskadra_runtime::ApiError> {
        #[derive(Deserialize)]
        struct ConfigMap {
            data: Option<Address>,
        }
        Ok(hub.api(&kinds::CONFIG_MAP).get_as::<ConfigMap>(&key()).await?.and_then(|found| found.data))
    }

    /// `None` if the hub has no gateway. `url` replaces the one that is published.
    pub async fn find(hub: &Server, url: Option<&str>) -> anyhow::Result<Option<Self>> {
        let published = match Self::read(hub).await {
            // The role for it comes with the version that has a gateway.
            Err(error) if error.is_forbidden() => None,
            read => read.context("cannot ask the hub where its gateway is")?,
        };
        Ok(published.map(|address| address.seen_from(hub, url)))
    }

    pub(crate) fn seen_from(self, hub: &Server, url: Option<&str>) -> Self {
        let url = url.unwrap_or(&self.url).replace(HUB_HOST, hub.config().cluster_url.host().unwrap_or_default());
        Self { url: url.trim_end_matches('/').to_owned(), ..self }
    }

    /// The hub's credentials, turned to the gateway.
    pub(crate) fn config(&self, mut config: kube::Config) -> anyhow::Result<kube::Config> {
        config.cluster_url =
            self.url.parse().with_context(|| format!("the gateway's URL {} is not valid", self.url))?;
        anyhow::ensure!(config.cluster_url.scheme_str() == Some("https"), "the gateway's URL must start with https://");
        (config.root_cert, config.root_cert_file) = (Some(certificates(&self.ca_bundle)?), None);
        (config.tls_server_name, config.accept_invalid_certs) = (Some(self.server_name.clone()), false);
        Ok(config)
    }
}
