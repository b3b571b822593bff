//! The execution agent: keeps one member cluster in line with its Works, and reports on both.
//!
//! It watches the member's Works on the hub and their copies in the member, and writes the copies, the Works' status
//! and the Cluster's status. The same code runs inside the hub for a push member and on its own for a pull member;
//! only who feeds the stores differs. Each agent has its own client, queue and watches.

pub mod credentials;
mod deliver;
mod heartbeat;
mod monitor;

use std::sync::Arc;
use std::time::Duration;

use eskadra_api::cluster::Cluster;
use eskadra_api::{ObjectKey, kinds, names};
use eskadra_runtime::records::StoredWork;
use eskadra_runtime::{Catalog, Readiness, Scope, Server, Store};
use tokio::sync::{Notify, watch};

pub use monitor::report_unusable;

/// How a member's health is judged.
#[derive(Clone, Copy, Debug)]
pub struct Probing {
    pub period: Duration,
    /// How long probes must fail, without a break, before a Ready member is not.
    pub failure_threshold: Duration,
    /// How long they must pass before it is Ready again.
    pub success_threshold: Duration,
}

/// What an agent needs of the hub. In the hub's process all agents share it.
#[derive(Clone)]
pub struct HubView {
    pub id: Arc<str>,
    pub works: Arc<Store<StoredWork>>,
    pub clusters: Arc<Store<Cluster>>,
}

/// What an agent's two halves, delivery and monitoring, have in common.
struct Link {
    hub: HubView,
    cluster: ObjectKey,
    member: Server,
    /// `None` until the member has answered once.
    catalog: watch::Sender<Option<Arc<Catalog>>>,
    /// Asks the monitor to look now, because the member's kinds may have changed.
    look_again: Notify,
}

/// Runs the agent of `cluster` until the future is dropped. The hub's stores must be synced.
#[tracing::instrument(name = "agent", level = "error", skip_all, fields(cluster = cluster))]
pub async fn run(cluster: &str, member: Server, hub: HubView, probing: Probing) {
    let cluster = ObjectKey::cluster_scoped(cluster);
    let link = Arc::new(Link { hub, cluster, member, catalog: watch::Sender::default(), look_again: Notify::new() });
    tokio::join!(monitor::run(&link, probing), deliver::run(link.clone()));
}

/// Runs the agent of a pull member, which reads nothing on the hub but its own Cluster, its Works and the hub's ID.
pub async fn pull(cluster: &str, hub: &Server, member: Server, probing: Probing, readiness: &Readiness) {
    let id = eskadra_runtime::hub_id::wait_for(hub, readiness).await.into();
    let view = HubView { id, works: Store::new(hub, &kinds::WORK), clusters: Store::new(hub, &kinds::CLUSTER) };
    let _watches = [
        view.works.follow(Scope { namespace: Some(names::execution_namespace(cluster)), ..Scope::default() }),
        view.clusters.follow(Scope { fields: Some(format!("metadata.name={cluster}")), ..Scope::default() }),
    ];
    loop {
        while let Err(reason) = standing(cluster, &view) {
            readiness.blocked(reason);
            tokio::time::sleep(STANDING_PERIOD).await;
        }
        let keep_standing = async {
            while standing(cluster, &view).is_ok() {
                if view.works.is_failing() {
                    readiness.blocked("cannot watch Works on the hub; everything is left running".to_owned());
                } else {
                    readiness.ready();
                }
                tokio::time::sleep(STANDING_PERIOD).await;
            }
        };
        tokio::select! {
            () = run(cluster, member.clone(), view.clone(), probing) => {}
            () = heartbeat::run(hub, cluster) => {}
            () = keep_standing => {}
        }
    }
}

const STANDING_PERIOD: Duration = Duration::from_millis(500);

/// Whether the hub expects a pull agent for this cluster, or why not.
fn standing(cluster: &str, view: &HubView) -> Result<(), String> {
    if !view.works.is_synced() || !view.clusters.is_synced() {
        return Err(format!("waiting to read Cluster {cluster} and its Works from the hub"));
    }
    match view.clusters.get(&ObjectKey::cluster_scoped(cluster)) {
        Some(found) if found.spec.sync_mode == eskadra_api::cluster::SyncMode::Pull => Ok(()),
        Some(_) => Err(format!("Cluster {cluster} has syncMode: Push, so the hub serves it itself")),
        None => Err(format!("the hub has no Cluster named {cluster}")),
    }
}
