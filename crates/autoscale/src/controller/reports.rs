//! What FederatedHPAs ask of each member, and what has come back. There is one MetricsReport a member, however many ask.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use eskadra_api::autoscaler::Autoscaler;
use eskadra_api::metrics_report::{self, MAX_FAILURE, MetricsReport, Query, Reading, ReportSpec};
use eskadra_api::{ObjectKey, kinds, names};
use eskadra_runtime::{ApiError, Priority, Queue};
use eskadra_state::{Change, State, Store};
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::Instant;

/// Of a report's queries and of their largest answers together. etcd takes 1.5 MiB.
const MAX_BYTES: usize = 1_300_000;
const READING_BYTES: usize = MAX_FAILURE + 50;
/// A report counts for this many periods.
const LIFE: u32 = 3;
/// New queries that come together make one write.
const GATHERING: Duration = Duration::from_millis(500);

/// One member's last report.
pub(super) struct Answers {
    at: Instant,
    /// It was there when the hub started.
    pub may_be_old: bool,
    readings: HashMap<String, Vec<Reading>>,
}

pub(super) struct Reports {
    pub store: Arc<Store<MetricsReport>>,
    pub period: Duration,
    /// Keyed by a member's name.
    pub queue: Arc<Queue<String>>,
    /// By autoscaler, what it asks and of whom. One that has not been reconciled yet has no entry.
    asks: Mutex<BTreeMap<ObjectKey, (Query, BTreeSet<String>)>>,
    answers: Mutex<HashMap<String, Arc<Answers>>>,
}

pub(super) fn asker(query: &Query) -> ObjectKey {
    ObjectKey::namespaced(&query.namespace, &query.autoscaler)
}

impl Reports {
    pub(super) fn new(store: Arc<Store<MetricsReport>>, period: Duration) -> Self {
        Self { store, period, queue: Queue::new("metrics_report"), asks: Mutex::default(), answers: Mutex::default() }
    }

    /// Takes in a change of a report. Returns whether it has new answers.
    pub(super) fn take(&self, change: &Change<MetricsReport>) -> bool {
        let cluster = change.key.namespace().and_then(names::cluster_of);
        let Some(cluster) = cluster.filter(|name| metrics_report::key(name) == *change.key) else { return false };
        if change.alters(|report| report.generation) {
            self.queue.add_after(cluster.to_owned(), Priority::Resync, GATHERING);
        }
        let Some(report) = change.new else { return self.answers.lock().remove(cluster).is_some() };
        let is_news = change.alters(|report| &report.status.sampled_at);
        if is_news {
            let readings =
                report.status.samples.iter().map(|sample| (sample.id.clone(), sample.readings.clone())).collect();
            let answers = Answers { at: report.seen_at, may_be_old: change.listed, readings };
            self.answers.lock().insert(cluster.to_owned(), Arc::new(answers));
        }
        is_news
    }

    pub(super) fn of(&self, cluster: &str) -> Option<Arc<Answers>> {
        self.answers.lock().get(cluster).cloned()
    }

    /// Reports are timed on our own clock, so that no member's can fake their age.
    pub(super) fn readings<'a>(
        &self,
        answers: Option<&'a Answers>,
        query: &Query,
    ) -> Result<&'a [Reading], &'static str> {
        let found = answers.and_then(|answer| Some((answer.at, answer.readings.get(&query.id)?)));
        let (at, readings) = found.ok_or("its agent has not reported on this yet, or its report is full")?;
        if at.elapsed() < LIFE * self.period { Ok(readings) } else { Err("its agent has stopped reporting") }
    }

    pub(super) fn ask(&self, autoscaler: &ObjectKey, query: Query, clusters: BTreeSet<String>) {
        let new = (query, clusters);
        let old = self.asks.lock().insert(autoscaler.clone(), new.clone());
        if old.as_ref() != Some(&new) {
            // A report from before a restart may have a query of its in any member.
            let known = || {
                self.store
                    .list(None)
                    .iter()
                    .filter_map(|report| Some(names::cluster_of(report.key.namespace()?)?.to_owned()))
                    .collect()
            };
            let before = old.map_or_else(known, |(_, clusters)| clusters);
            before.union(&new.1).for_each(|name| self.queue.add_after(name.clone(), Priority::Resync, GATHERING));
        }
    }

    pub(super) fn forget(&self, autoscaler: &ObjectKey) {
        self.ask(autoscaler, Query::default(), BTreeSet::new());
        self.asks.lock().remove(autoscaler);
    }

    /// The oldest autoscalers come first, so that new ones cannot crowd them out of a full report.
    fn queries(&self, cluster: &str, stored: &[Query], autoscalers: &Store<Autoscaler>) -> Vec<Query> {
        let asks = self.asks.lock();
        let asked = asks.values().filter(|(_, clusters)| clusters.contains(cluster)).map(|(query, _)| query);
        let undecided = stored.iter().filter(|query| !asks.contains_key(&asker(query)));
        let dated = |query| Some((autoscalers.get(&asker(query))?.metadata.creation_timestamp.clone(), query));
        let mut queries: Vec<(_, &Query)> = asked.chain(undecided).filter_map(dated).collect();
        queries.sort_by_key(|(since, query)| (since.clone(), &query.id));
        let mut free_capacity = MAX_BYTES;
        let fits = |query: &&Query| {
            let bytes = json!(query).to_string().len() + query.id.len() + READING_BYTES * query.sources.len();
            free_capacity.checked_sub(bytes).map(|left| free_capacity = left).is_some()
        };
        queries.into_iter().map(|(_, query)| query).filter(fits).cloned().collect()
    }

    /// Brings one member's report in line with what is asked of it.
    pub(super) async fn reconcile(
        &self,
        state: &State,
        autoscalers: &Store<Autoscaler>,
        cluster: &str,
    ) -> Result<(), ApiError> {
        if state.cluster(cluster).is_none_or(|member| member.deleting) {
            return Ok(());
        }
        let key = metrics_report::key(cluster);
        let stored = self.store.get(&key);
        let queries = self.queries(cluster, stored.as_ref().map_or(&[], |report| &report.spec.queries), autoscalers);
        let spec = ReportSpec { period_seconds: self.period.as_secs().try_into().unwrap_or(i32::MAX), queries };
        match stored {
            None if spec.queries.is_empty() => Ok(()),
            None => {
                self.store.create(&key, &MetricsReport::new(&kinds::METRICS_REPORT, key.clone(), spec)).await.map(drop)
            }
            Some(stored) if spec.queries.is_empty() => {
                self.store.client().delete(&key, &stored.uid, None).await.map(drop)
            }
            Some(stored) if stored.spec != spec => self.store.patch(&stored, json!({"spec": spec})).await.map(drop),
            Some(_) => Ok(()),
        }
    }
}
