//! Runs the hub's own turns on a copy of its objects in memory, so that a preview cannot disagree with the hub.
//!
//! Only two things are imagined: [`agents`] that apply whatever they are given, and that no wait takes any time.

mod agents;
mod edits;
mod notes;
mod source;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use eskadra_api::selector::Reach;
use eskadra_api::versions::Conversion;
use eskadra_api::{GroupKind, ObjectKey, TemplateKey};
use eskadra_fleet::failover::Settings;
use eskadra_interpreter::Interpreter;
use eskadra_propagation::Skips;
use eskadra_runtime::hub_record::HubRecord;
use eskadra_runtime::records::StoredWork;
use eskadra_runtime::{Catalog, Entry, Priority, Server, Subscription};

pub use self::source::Source;
use super::templates::{self, Shelf, Templates};
use super::{Hub, failover, quotas, reconcile, triggers, values, versions, wakes};

/// A move with dependencies takes about ten.
const MAX_ROUNDS: usize = 100;
/// Nothing that is merely waiting comes due. What a rehearsal adds is dated earlier still, and so is due at once.
const PATIENCE: Duration = Duration::from_secs(20 * 365 * 24 * 3600);

pub struct Rehearsal {
    hub: Arc<Hub>,
    /// `None` if there is no hub, and the edits are all that there is.
    source: Option<Source>,
    catalog: Catalog,
    subscriptions: Vec<Subscription>,
    /// The last version of each Work that has gone.
    departed: BTreeMap<ObjectKey, Arc<Entry<StoredWork>>>,
    /// What each template's last turn had to say.
    notes: BTreeMap<TemplateKey, Vec<String>>,
    /// The stages of each revision that the edits have made.
    stages: BTreeMap<TemplateKey, String>,
    /// What has been put since the last scene, with whether it was new.
    edited: BTreeMap<TemplateKey, bool>,
    /// What holds for the rehearsal as a whole, such as objects that could not be read.
    pub caveats: BTreeSet<String>,
}

/// The fleet at rest.
#[derive(Default)]
pub struct Scene {
    /// One that has gone is here as it was last seen: being deleted.
    pub works: BTreeMap<ObjectKey, Arc<Entry<StoredWork>>>,
    pub notes: BTreeSet<(TemplateKey, String)>,
    pub stages: BTreeMap<TemplateKey, String>,
    /// What was put on the way to it.
    pub edited: BTreeSet<TemplateKey>,
}

impl Rehearsal {
    pub async fn begin(source: Option<Source>, catalog: Catalog, skips: Skips) -> anyhow::Result<Self> {
        let mut caveats = BTreeSet::new();
        let record = match &source {
            Some(source) => source.record(&mut caveats).await?,
            None => HubRecord::default(),
        };
        let settings = Settings {
            failover_after: PATIENCE,
            grace: PATIENCE,
            fence_timeout: Duration::ZERO,
            settle: Duration::ZERO,
        };
        let hub = Hub::new(&Server::draft(), (record, "".into()), skips, failover::Options { settings, rate: 0.0 });
        hub.templates.catalog.send_replace(Some(catalog.clone()));
        if let Some(source) = &source {
            source.fill(&hub, &mut caveats).await?;
        }
        wakes::restore(&hub);
        let subscriptions = triggers::subscribe(&hub).into_iter().chain(quotas::subscribe(&hub)).collect();
        let (departed, notes, stages, edited) = Default::default();
        Ok(Self { hub, source, catalog, subscriptions, departed, notes, stages, edited, caveats })
    }

    /// Gives turns until nothing changes any more. Without `agents`, no Work is reported on unless stages need it.
    pub async fn settle(&mut self, agents: bool) -> anyhow::Result<Scene> {
        self.keep_taints()?;
        let (hub, mut failed) = (self.hub.clone(), BTreeSet::new());
        for round in 1.. {
            let (writes, shelves) = (hub.server.draft_writes(), self.subscriptions.len());
            for kind in templates::wanted_kinds(&hub).1 {
                self.shelf(&kind).await?;
            }
            let mut due = hub.queue.drain();
            due.append(&mut failed);
            for key in due {
                let notes = match reconcile::take_turn(&hub, &key, Priority::Change).await {
                    Ok(outcome) => {
                        let stages = outcome.as_ref().and_then(|outcome| notes::stages(&hub, &key, outcome));
                        self.stages.extend(stages.map(|stages| (key.clone(), stages)));
                        outcome.as_ref().map(notes::of).unwrap_or_default()
                    }
                    Err(error) => {
                        failed.insert(key.clone());
                        vec![format!("cannot be planned: {error}")]
                    }
                };
                self.notes.insert(key, notes);
            }
            for key in hub.quota_queue.drain() {
                quotas::turn(hub.clone(), key).await?;
            }
            if agents || hub.rollouts.has_policies() {
                self.departed.extend(agents::act(&hub).await?);
            }
            let clusters = hub.clusters.list(None);
            let clusters = values(&clusters);
            let woken = hub.ledger.lock().sweep(&clusters, PATIENCE, Instant::now());
            let is_at_rest =
                woken.is_empty() && (writes, shelves) == (hub.server.draft_writes(), self.subscriptions.len());
            woken.into_iter().for_each(|key| hub.queue.add(key, Priority::Change));
            if is_at_rest {
                break;
            }
            anyhow::ensure!(round < MAX_ROUNDS, "the fleet would not come to rest; this is a bug in Eskadra");
        }
        self.scene().await
    }

    async fn scene(&mut self) -> anyhow::Result<Scene> {
        let mut works = std::mem::take(&mut self.departed);
        works.extend(self.hub.works.list(None).into_iter().map(|work| (work.key.clone(), work)));
        let of_turns = self.notes.iter().flat_map(|(key, notes)| notes.iter().map(|note| (key.clone(), note.clone())));
        let mut notes = BTreeSet::from_iter(of_turns);
        let edited = std::mem::take(&mut self.edited);
        for key in edited.keys() {
            let own = notes::on_edit(&self.hub, key, &edited).await?;
            notes.extend(own.into_iter().map(|note| (key.clone(), note)));
        }
        let tied = std::mem::take(&mut *self.hub.tied.lock());
        let are_new = tied.into_iter().filter(|key| edited.get(key) == Some(&true));
        notes.extend(are_new.map(|key| (key, notes::TIE.to_owned())));
        Ok(Scene { works, notes, stages: self.stages.clone(), edited: edited.into_keys().collect() })
    }

    /// The templates of a kind, read from the hub on first use. `None` for a kind that is never propagated.
    async fn shelf(&mut self, kind: &GroupKind) -> anyhow::Result<Option<Arc<Shelf>>> {
        // A draft has no server to convert with, so it stays at the version that the hub reads.
        let conversion = || Conversion::None { storage: versions::in_use(&self.hub, kind).unwrap_or_default() };
        if self.hub.templates.shelf(kind).is_none()
            && let Some(shelf) = Shelf::new(&self.hub, &self.catalog, kind, conversion())
        {
            let store = shelf.store.clone();
            self.subscriptions.push(Templates::install(&self.hub, shelf));
            if let Some(source) = &self.source {
                source.copy(&store, &mut self.caveats).await?;
            }
        }
        Ok(self.hub.templates.shelf(kind))
    }

    fn wake_all(&self) {
        triggers::wake(&self.hub, &Reach { kind: None, namespace: None, name: None });
    }

    pub fn interpreter(&self, api_version: &str, kind: &str) -> Interpreter {
        self.hub.interpreter(api_version, kind)
    }

    pub fn is_ready(&self, cluster: &str) -> bool {
        self.hub.is_ready(cluster)
    }

    pub fn is_bound(&self, template: &TemplateKey) -> bool {
        self.hub.binding_of(template).is_some()
    }

    pub fn has_members(&self) -> bool {
        !self.hub.clusters.is_empty()
    }
}
