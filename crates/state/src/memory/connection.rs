//! One process's way to the objects in memory. A test can make its calls slow or fail, and its watches stall.

use std::sync::Arc;
use std::time::Duration;

use eskadra_api::GroupKind;
use eskadra_api::selector::LabelSelector;
use eskadra_runtime::{ApiError, RawObject, Scope, WatchEvent};
use parking_lot::Mutex;

use super::Memory;
use crate::Subscription;
use crate::subscription::Handlers;

/// How one call fares.
#[derive(Clone, Copy, Default)]
pub struct Call {
    /// Of each way.
    pub latency: Duration,
    pub fault: Option<Fault>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    RequestLost,
    /// The call takes effect all the same.
    ReplyLost,
}

#[derive(Clone)]
pub struct Connection {
    pub(crate) memory: Arc<Memory>,
    network: Arc<dyn Fn() -> Call + Send + Sync>,
    watches: Arc<Handlers<Watch>>,
}

pub(crate) struct Watch {
    kind: GroupKind,
    take: Box<dyn Fn(WatchEvent) + Send + Sync>,
    /// What is held back, while it is stalled.
    backlog: Mutex<Option<Vec<WatchEvent>>>,
}

impl Watch {
    fn send(&self, event: WatchEvent) {
        if let Some(backlog) = &mut *self.backlog.lock() {
            return backlog.push(event);
        }
        (self.take)(event);
    }
}

impl Connection {
    /// One whose calls are answered at once.
    pub fn new(memory: &Arc<Memory>) -> Self {
        Self::over(memory, Call::default)
    }

    /// `network` is asked about each call.
    pub fn over(memory: &Arc<Memory>, network: impl Fn() -> Call + Send + Sync + 'static) -> Self {
        Self { memory: memory.clone(), network: Arc::new(network), watches: Arc::default() }
    }

    /// Holds back what the watches of a kind would show, until they are resumed.
    pub fn stall(&self, kind: &GroupKind) {
        for watch in self.watches.all().iter().filter(|watch| watch.kind == *kind) {
            watch.backlog.lock().get_or_insert_default();
        }
    }

    pub fn resume(&self, kind: &GroupKind) {
        for watch in self.watches.all().iter().filter(|watch| watch.kind == *kind) {
            let backlog = watch.backlog.lock().take();
            backlog.into_iter().flatten().for_each(&watch.take);
        }
    }

    pub(crate) async fn call<T>(&self, act: impl FnOnce(&Memory) -> Result<T, ApiError>) -> Result<T, ApiError> {
        let Call { latency, fault } = (self.network)();
        let travel = async |loss| {
            if !latency.is_zero() {
                tokio::time::sleep(latency).await;
            }
            if fault == Some(loss) { Err(ApiError::Unreachable("the connection was lost".to_owned())) } else { Ok(()) }
        };
        travel(Fault::RequestLost).await?;
        let reply = act(&self.memory);
        travel(Fault::ReplyLost).await.and(reply)
    }

    /// The list is over when this returns. Field selectors are not applied.
    pub(crate) fn list_and_watch(
        &self,
        kind: &GroupKind,
        scope: Scope,
        take: impl Fn(WatchEvent) + Send + Sync + 'static,
    ) -> Subscription {
        let is_in_scope = is_in(scope);
        take(WatchEvent::ListBegan);
        self.memory.list(kind).into_iter().filter(&is_in_scope).map(WatchEvent::Listed).for_each(&take);
        take(WatchEvent::ListEnded);

        let watch = Arc::new(Watch { kind: kind.clone(), take: Box::new(take), backlog: Mutex::default() });
        let registration = self.watches.add(watch.clone());
        let observation = self.memory.observe(move |kind, old, new| match new {
            _ if *kind != watch.kind => {}
            Some(new) if is_in_scope(new) => watch.send(WatchEvent::Changed(new.clone())),
            _ => old
                .filter(|old| is_in_scope(old))
                .iter()
                .for_each(|old| watch.send(WatchEvent::Deleted(new.unwrap_or(old).clone()))),
        });
        Subscription::holding((registration, observation))
    }
}

pub(crate) fn is_in(scope: Scope) -> impl Fn(&RawObject) -> bool {
    let selector = scope.labels.map(|text| text.parse::<LabelSelector>());
    move |object| {
        let labels = || object.metadata().ok().and_then(|metadata| metadata.labels).unwrap_or_default();
        (scope.namespace.is_none() || scope.namespace == object.identity.namespace)
            && selector.as_ref().is_none_or(|parsed| parsed.as_ref().is_ok_and(|selector| selector.matches(&labels())))
    }
}
