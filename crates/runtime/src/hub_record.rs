//! What `eskadra init` records of a hub: its mode, and the ID that every copy names, so that two hubs never take each
//! other's objects.

use std::time::Duration;

use eskadra_api::{ObjectKey, Time, keys, kinds};
use k8s_openapi::api::coordination::v1::Lease;
use serde::{Deserialize, Serialize};

use crate::{ApiError, Readiness, Server};

/// Well past a Lease's duration, as this machine's clock may differ from the hub's.
const SILENT_SECONDS: i64 = 60;
const EXPIRED: &str = ". The credentials may have expired; `eskadra kubeconfig` writes new ones for a dedicated hub";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the hub is not set up: run `eskadra init`")]
    Missing,
    #[error("cannot read the hub's ID: {0}{hint}", hint = if .0.code() == Some(401) { EXPIRED } else { "" })]
    Read(#[from] ApiError),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// An API server of its own, which runs no workloads.
    #[default]
    Dedicated,
    /// An ordinary cluster, where only labelled namespaces hold templates.
    Host,
}

#[derive(Serialize, Deserialize)]
pub struct HubRecord {
    #[serde(default)]
    pub id: String,
    #[serde(default)]
    pub mode: Mode,
}

pub fn key() -> ObjectKey {
    ObjectKey::namespaced(keys::SYSTEM_NAMESPACE, keys::HUB_RECORD)
}

pub async fn read(hub: &Server) -> Result<HubRecord, Error> {
    #[derive(Deserialize)]
    struct ConfigMap {
        data: Option<HubRecord>,
    }
    let stored = hub.api(&kinds::CONFIG_MAP).get_as::<ConfigMap>(&key()).await?;
    stored.and_then(|stored| stored.data).filter(|record| !record.id.is_empty()).ok_or(Error::Missing)
}

/// When the hub process last renewed its Lease, if that is long ago. One that runs without leader election has none.
pub async fn silent_since(hub: &Server) -> Result<Option<Time>, ApiError> {
    let lease: Option<Lease> = hub.api(&kinds::LEASE).get_as(&key()).await?;
    let renewed = lease.and_then(|lease| Some(lease.spec?.renew_time?.0));
    Ok(renewed.filter(|at| eskadra_api::now().0.duration_since(*at).as_secs() > SILENT_SECONDS).map(Time))
}

/// Waits until the hub can be reached and is set up, saying why not meanwhile.
pub async fn wait_for(hub: &Server, readiness: &Readiness) -> HubRecord {
    loop {
        match read(hub).await {
            Ok(record) => return record,
            Err(error) => readiness.blocked(error.to_string()),
        }
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
}
