//! The hub's ID, which every copy names, so that two hubs never take each other's objects.

use std::time::Duration;

use eskadra_api::{ObjectKey, keys, kinds};
use serde_json::Value;

use crate::{ApiError, Readiness, Server};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the hub is not set up: run `eskadra init`")]
    Missing,
    #[error("cannot read the hub's ID: {0}")]
    Read(#[from] ApiError),
}

pub fn key() -> ObjectKey {
    ObjectKey::namespaced(keys::SYSTEM_NAMESPACE, keys::HUB_RECORD)
}

pub async fn read(hub: &Server) -> Result<String, Error> {
    let record: Value = hub.api(&kinds::CONFIG_MAP).get_as(&key()).await?.unwrap_or_default();
    record["data"]["id"].as_str().filter(|id| !id.is_empty()).map(str::to_owned).ok_or(Error::Missing)
}

/// Waits until the hub can be reached and is set up, saying why not meanwhile.
pub async fn wait_for(hub: &Server, readiness: &Readiness) -> String {
    loop {
        match read(hub).await {
            Ok(id) => return id,
            Err(error) => readiness.blocked(error.to_string()),
        }
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
}
