//! Keeps the caches current while another replica leads, so that a handover loses no time to reading the hub.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use eskadra_api::TemplateKey;
use eskadra_api::policy::PropagationPolicy;
use eskadra_api::selector::{Reach, ResourceSelector};
use eskadra_runtime::{Priority, Readiness};
use eskadra_state::templates::discovery;
use eskadra_state::{Entry, State, Subscription, list_both};
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use crate::controllers::{self, Controllers, Settings};
use crate::triggers;

/// How long the templates are waited for once all else is known. The controllers can do without a kind that is slow.
const TEMPLATE_PATIENCE: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(20);
/// What is queued is set aside this often, and forgotten after two such periods. That outlasts a dead leader's Lease.
const RECENT: Duration = Duration::from_secs(15);

pub struct Standby {
    pub state: Arc<State>,
    /// What has changed lately, the newest first. The last leader may not have got to it.
    recent: Mutex<[BTreeMap<TemplateKey, Priority>; 2]>,
    /// Held for a term of leadership.
    term: tokio::sync::Mutex<()>,
    _subscriptions: Vec<Subscription>,
}

impl Standby {
    pub fn new(state: Arc<State>) -> Self {
        let _subscriptions = triggers::subscribe(&state).into_iter().chain(state.follow()).collect();
        Self { state, recent: Mutex::default(), term: Default::default(), _subscriptions }
    }

    /// Runs until the future is dropped, also beside [`Self::lead`].
    pub async fn keep_warm(&self) {
        let templates = async {
            self.state.synced().await;
            if !self.state.is_recovering {
                discovery::run(&self.state).await;
            }
        };
        tokio::join!(templates, self.forget_old_changes());
    }

    /// Returns once the caches are full.
    pub async fn warmed(&self) {
        let state = &self.state;
        state.synced().await;
        let policies = list_both(&state.policies);
        let selected = |policy: Arc<Entry<PropagationPolicy>>| {
            Vec::from_iter(policy.spec.resource_selectors.iter().map(ResourceSelector::group_kind))
        };
        let kinds = BTreeSet::from_iter(policies.flat_map(selected));
        let listed = async {
            while !state.is_recovering && kinds.iter().any(|kind| state.is_loading(kind)) {
                sleep(POLL).await;
            }
        };
        let _ = timeout(TEMPLATE_PATIENCE, listed).await;
    }

    /// Or the queue would grow with every template that comes and goes, and a new leader's first edit wait behind old ones.
    async fn forget_old_changes(&self) {
        loop {
            sleep(RECENT).await;
            let Ok(_not_leading) = self.term.try_lock() else { continue };
            let mut recent = self.recent.lock();
            recent.swap(0, 1);
            recent[0] = self.state.queue.drain();
            self.state.templates.deleted.lock().retain(|template, _| self.state.binding_of(template).is_some());
        }
    }

    /// Runs the controllers until the future is dropped, and `beside` them whatever needs the same current caches.
    /// `cluster_id` is that of the hub's own cluster.
    pub async fn lead(&self, settings: Settings, cluster_id: Arc<str>, readiness: &Readiness, beside: impl Future) {
        let (state, _term) = (&self.state, self.term.lock().await);
        readiness.waiting("reading the hub's objects");
        self.warmed().await;
        state.catch_up().await;
        // A kind that could not catch up is being listed again.
        self.warmed().await;
        let delivery = async {
            if state.is_recovering {
                return readiness.ready();
            }
            self.queue_everything();
            let controllers = Controllers::new(state, settings);
            readiness.ready();
            tracing::info!("the controllers are running");
            controllers.run().await;
        };
        tokio::join!(delivery, controllers::run_membership(state, cluster_id), beside);
    }

    /// Recent changes come first, and no timer of the last leader's is known.
    fn queue_everything(&self) {
        let state = &self.state;
        let recent = std::mem::take(&mut *self.recent.lock()).into_iter().flatten();
        let everywhere = Reach { kind: None, namespace: None, name: None };
        let delivered = state.works.list(None).into_iter().filter_map(|work| work.template.clone());
        let all = state.templates.within(&everywhere).into_iter().chain(state.bound_templates()).chain(delivered);
        for (template, priority) in recent.chain(all.map(|template| (template, Priority::Resync))) {
            state.queue.add(template, priority.min(Priority::Resync));
        }
    }
}
