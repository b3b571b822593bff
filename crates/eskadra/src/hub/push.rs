//! Runs an agent inside the hub for each push member, and starts it again when its credentials change.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use eskadra_agent::credentials::Credentials;
use eskadra_agent::{HubView, Probing};
use eskadra_api::cluster::SyncMode;
use eskadra_api::{ObjectKey, kinds};
use eskadra_runtime::{ApiError, Priority, Queue, Server, Task};
use parking_lot::Mutex;
use serde_json::Value;

use super::{SIDE_CONCURRENCY, queue_changes};

/// How often a member's Secret is read again.
const PERIOD: Duration = Duration::from_secs(10);

struct Supervisor {
    server: Server,
    view: HubView,
    probing: Probing,
    queue: Arc<Queue<ObjectKey>>,
    agents: Mutex<HashMap<ObjectKey, (Credentials, Task)>>,
}

pub(super) async fn run(server: &Server, view: HubView, probing: Probing) {
    let queue = Queue::new("push_member");
    let _subscription = queue_changes(&view.clusters, &queue, |_| true);
    let supervisor =
        Arc::new(Supervisor { server: server.clone(), view, probing, queue: queue.clone(), agents: Mutex::default() });
    queue.run(SIDE_CONCURRENCY, |key, _| supervisor.clone().turn(key)).await;
}

impl Supervisor {
    async fn turn(self: Arc<Self>, key: ObjectKey) -> Result<(), ApiError> {
        let cluster = self.view.clusters.get(&key);
        let Some(cluster) = cluster.filter(|cluster| cluster.spec.sync_mode == SyncMode::Push && !cluster.deleting)
        else {
            self.agents.lock().remove(&key);
            return Ok(());
        };
        self.queue.add_after(key.clone(), Priority::Resync, PERIOD);

        let secret: Option<Value> = match &cluster.spec.secret_ref {
            Some(named) => match self
                .server
                .api(&kinds::SECRET)
                .get_as(&ObjectKey::namespaced(&named.namespace, &named.name))
                .await
            {
                Err(ApiError::InvalidName(_)) => None,
                secret => secret?,
            },
            None => None,
        };
        let started = async {
            let credentials = Credentials::new(&cluster.spec, secret.as_ref())?;
            if self.agents.lock().get(&key).is_none_or(|(in_use, _)| *in_use != credentials) {
                let (member, view, name, probing) =
                    (credentials.connect().await?, self.view.clone(), key.name.clone(), self.probing);
                self.agents.lock().remove(&key);
                let agent =
                    eskadra_runtime::spawn(async move { eskadra_agent::run(&name, member, view, probing).await });
                self.agents.lock().insert(key.clone(), (credentials, agent));
            }
            Ok::<_, eskadra_agent::credentials::Error>(())
        };
        if let Err(unusable) = started.await {
            self.agents.lock().remove(&key);
            eskadra_agent::report_unusable(&self.view.clusters, &key, &unusable.to_string()).await?;
        }
        Ok(())
    }
}
