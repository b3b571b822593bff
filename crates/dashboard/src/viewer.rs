//! One person, and what the hub lets them do.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use eskadra_api::{ApiKind, GroupKind, TemplateKey, kinds};
use eskadra_runtime::{ApiError, Server};
use eskadra_state::{Cached, Entry, Store};
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;

use super::problem::Problem;
use super::workload::Workload;
use super::{CONCURRENCY, Live};

/// A right that is taken away, or a token that has expired, serves for this long at most.
const TRUSTED_FOR: Duration = Duration::from_secs(15);
/// At this many, all answers are dropped and asked for again.
const MAX_ANSWERS: usize = 50_000;
const DEADLINE: Duration = Duration::from_secs(10);

/// A verb, a kind and a namespace.
type Right = (&'static str, GroupKind, Option<String>);

pub struct Viewer {
    pub(super) name: String,
    /// With the viewer's own credentials.
    pub(super) hub: Server,
    answers: Mutex<HashMap<Right, (Instant, bool)>>,
}

impl Viewer {
    pub async fn of(hub: Server) -> Result<Self, ApiError> {
        Ok(Self { name: hub.with_deadline(DEADLINE).whoami().await?, hub, answers: Mutex::default() })
    }
}

/// What one viewer may see of the shared caches. Nothing leaves them but through this.
#[derive(Clone, Copy)]
pub(super) struct Visible<'a> {
    pub viewer: &'a Viewer,
    pub live: &'a Live,
}

impl Visible<'_> {
    pub(super) async fn may(
        self,
        verb: &'static str,
        kind: &ApiKind,
        namespace: Option<&str>,
    ) -> Result<bool, ApiError> {
        let right = (verb, kind.group_kind(), namespace.map(str::to_owned));
        let known = self.viewer.answers.lock().get(&right).copied();
        // While the hub is away, nothing new can be seen, and what was allowed before stays on the screen.
        if let Some((_, is_allowed)) = known.filter(|(at, _)| at.elapsed() < TRUSTED_FOR || self.live.is_cut_off()) {
            return Ok(is_allowed);
        }
        let is_allowed = self.viewer.hub.with_deadline(DEADLINE).allows((verb, kind), namespace, None).await?;
        let mut answers = self.viewer.answers.lock();
        if answers.len() >= MAX_ANSWERS {
            answers.clear();
        }
        answers.insert(right, (Instant::now(), is_allowed));
        Ok(is_allowed)
    }

    /// Those of a store's objects that pass `test`, and that the viewer may list.
    pub(super) async fn list<T: Cached>(
        self,
        store: &Store<T>,
        test: fn(&T) -> bool,
    ) -> Result<Vec<Arc<Entry<T>>>, ApiError> {
        let (kind, mut entries) = (store.kind(), store.list(None));
        entries.retain(|entry| test(entry));
        if self.may("list", kind, None).await? {
            return Ok(entries);
        }
        let namespaces = BTreeSet::from_iter(entries.iter().filter_map(|entry| entry.key.namespace.clone()));
        let asks = Vec::from_iter(namespaces.iter().map(|namespace| self.may("list", kind, Some(namespace))));
        let answers: Vec<bool> = futures::stream::iter(asks).buffered(CONCURRENCY).try_collect().await?;
        let allowed =
            BTreeSet::from_iter(namespaces.iter().zip(answers).filter_map(|(namespace, is)| is.then_some(namespace)));
        entries.retain(|entry| entry.key.namespace.as_ref().is_some_and(|namespace| allowed.contains(namespace)));
        Ok(entries)
    }

    pub(super) async fn workloads(self, test: fn(&Workload) -> bool) -> Result<Vec<Arc<Entry<Workload>>>, ApiError> {
        let mut found = self.list(&self.live.bindings.namespaced, test).await?;
        found.append(&mut self.list(&self.live.bindings.global, test).await?);
        Ok(found)
    }

    /// A refusal does not say whether there is anything to see.
    pub(super) async fn enter(self, namespace: Option<&str>) -> Result<(), Problem> {
        if let Some(only) = self.live.namespace.as_deref().filter(|only| Some(*only) != namespace) {
            return Err(Problem::new(StatusCode::NOT_FOUND, format!("this dashboard shows only the namespace {only}")));
        }
        let kind = kinds::BINDING.of(namespace);
        if self.may("list", kind, namespace).await? {
            return Ok(());
        }
        let place = namespace.map(|name| format!(" in the namespace {name}")).unwrap_or_default();
        Err(Problem::forbidden(format!("you may not list {}{place}", kind.plural)))
    }

    /// `id` is a template's encoded key.
    pub(super) async fn workload(self, id: &str) -> Result<Arc<Entry<Workload>>, Problem> {
        let key = TemplateKey::decode(id)
            .ok_or_else(|| Problem::new(StatusCode::BAD_REQUEST, "the link names no workload"))?;
        self.enter(key.object.namespace()).await?;
        self.live.workload(&key).ok_or_else(|| {
            let message = format!("no {} is propagated: it has been deleted, or no policy selects it", key.title());
            Problem::new(StatusCode::NOT_FOUND, message)
        })
    }
}
