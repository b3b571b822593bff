//! One replica of the hub, on a real API server.

use std::sync::Arc;
use std::time::Duration;

use eskadra_agent::{HubView, Probing, push};
use eskadra_fleet::controller::cluster_api;
use eskadra_runtime::{Readiness, Server};
use eskadra_state::hub_record::{self, HubRecord};
use eskadra_state::{Backend, Clock, Skips, State};
use tokio::sync::watch;

use crate::controllers::Settings;
use crate::standby::Standby;

const RETRY: Duration = Duration::from_secs(2);

pub struct ProcessSettings {
    pub controllers: Settings,
    pub probing: Probing,
    pub skips: Skips,
    pub cluster_api: cluster_api::Source,
}

pub struct Process<'a> {
    server: &'a Server,
    settings: ProcessSettings,
    readiness: &'a Readiness,
    /// Once it is warm, with the ID of the hub's own cluster. A change of the hub's record replaces it.
    standby: watch::Sender<Option<(Arc<Standby>, Arc<str>)>>,
}

impl<'a> Process<'a> {
    pub fn new(server: &'a Server, settings: ProcessSettings, readiness: &'a Readiness) -> Self {
        Self { server, settings, readiness, standby: watch::Sender::default() }
    }

    /// Keeps the caches current until the future is dropped, whoever leads.
    pub async fn stand_by(&self) {
        hub_record::follow(self.server, self.readiness, |record| self.keep_warm(record)).await;
    }

    async fn keep_warm(&self, record: HubRecord) {
        self.standby.send_replace(None);
        let cluster_id = loop {
            match self.server.cluster_id().await {
                Ok(id) => break id.into(),
                Err(error) => self.readiness.blocked(format!("cannot read the hub's kube-system namespace: {error}")),
            }
            tokio::time::sleep(RETRY).await;
        };
        self.readiness.waiting("reading the hub's objects");
        let state = State::new(Backend::Live(self.server.clone()), Clock::SYSTEM, &record, self.settings.skips.clone());
        let standby = Arc::new(Standby::new(state));
        let announce = async {
            standby.warmed().await;
            self.standby.send_replace(Some((standby.clone(), cluster_id)));
        };
        tokio::join!(standby.keep_warm(), announce);
    }

    /// Returns once it could lead without delay.
    pub async fn warmed(&self) {
        let _ = self.standby.subscribe().wait_for(Option::is_some).await;
    }

    /// Runs every controller, and the push members' agents, until the future is dropped.
    pub async fn lead(&self) {
        let mut standbys = self.standby.subscribe();
        loop {
            let present = standbys.borrow_and_update().clone();
            let term = async {
                if let Some((standby, cluster_id)) = present {
                    let members = self.reach_members(&standby.state, cluster_id.clone());
                    standby.lead(self.settings.controllers, cluster_id, self.readiness, members).await;
                }
                std::future::pending().await
            };
            tokio::select! {
                biased;
                _ = standbys.changed() => {}
                () = term => {}
            }
        }
    }

    async fn reach_members(&self, state: &Arc<State>, cluster_id: Arc<str>) {
        let view = HubView {
            id: state.id.clone(),
            cluster_id: Some(cluster_id),
            works: state.works.clone(),
            clusters: state.clusters.clone(),
            customizations: state.customizations.clone(),
            reports: state.metrics_reports.clone(),
            inventories: state.inventories.clone(),
            backlog: state.queue.backlog(),
        };
        tokio::join!(
            push::run(self.server, view, self.settings.probing),
            cluster_api::run(state, self.settings.cluster_api.clone())
        );
    }
}
