//! Tells the hub that a pull agent is alive, by renewing a Lease.

use std::time::Duration;

use eskadra_api::cluster::LEASE_DURATION;
use eskadra_api::{ObjectKey, keys, kinds};
use eskadra_runtime::Server;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

const PERIOD: Duration = Duration::from_secs(10);

pub(crate) async fn run(hub: &Server, cluster: &str) {
    let leases = hub.with_deadline(PERIOD).api(&kinds::LEASE);
    let key = ObjectKey::namespaced(keys::CLUSTER_NAMESPACE, cluster);
    loop {
        let lease = json!({
            "apiVersion": kinds::LEASE.api_version(),
            "kind": kinds::LEASE.kind,
            "metadata": {"name": cluster},
            "spec": {
                "holderIdentity": cluster,
                "leaseDurationSeconds": LEASE_DURATION.as_secs(),
                "renewTime": MicroTime(Timestamp::now()),
            },
        });
        // An apply names the Lease even when it creates it, so RBAC can confine the agent to its own.
        if let Err(error) = leases.apply(&key, &lease, true).await {
            tracing::warn!(%error, "cannot renew the heartbeat on the hub");
        }
        tokio::time::sleep(PERIOD).await;
    }
}
