//! Tells the hub that a pull agent is alive, by renewing a Lease.

use std::time::Duration;

use eskadra_api::cluster::LEASE_DURATION;
use eskadra_api::{ObjectKey, keys, kinds};
use eskadra_runtime::Server;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

const PERIOD: Duration = Duration::from_secs(10);
/// After an outage the Lease should be back before the Cluster's status is, or the hub would overrule that again.
const RETRY: Duration = Duration::from_secs(1);

pub(crate) async fn run(hub: &Server, cluster: &str) {
    let leases = hub.with_deadline(PERIOD).api(&kinds::LEASE);
    let key = ObjectKey::namespaced(keys::CLUSTER_NAMESPACE, cluster);
    let mut was_failing = false;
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
        let failure = leases.apply(&key, &lease, true).await.err();
        if let Some(error) = failure.as_ref().filter(|_| !was_failing) {
            tracing::warn!(%error, "cannot renew the heartbeat on the hub");
        }
        was_failing = failure.is_some();
        tokio::time::sleep(if was_failing { RETRY } else { PERIOD }).await;
    }
}
