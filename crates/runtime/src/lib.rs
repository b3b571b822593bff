//! What Eskadra's controllers stand on: API calls with deadlines, indexed caches, work queues, leader election,
//! events and metrics.
//!
//! Nothing here outlives its owner. Every loop is a future or a [`Task`], so dropping a controller stops all of it.

mod api;
mod cache;
mod catalog;
mod definitions;
mod draft;
mod error;
pub mod events;
pub mod hub_record;
mod identity;
pub mod leader;
pub mod metrics;
mod packed;
mod query;
mod queue;
mod raw;
mod readiness;
pub mod records;
mod scale;
pub mod secrets;
mod store;
mod throttle;
mod token;
mod unreadable;

pub use api::{Api, Server};
pub use cache::{Cached, Change, Entry, Subscription};
pub use catalog::{Catalog, ServedKind};
pub use definitions::Unserved;
pub use error::{ApiError, describe};
pub use packed::Packed;
pub use query::Trial;
pub use queue::{Backlog, Priority, Queue};
pub use raw::{Compact, RawObject};
pub use readiness::Readiness;
pub use scale::Scale;
pub use store::{Scope, Store};
pub use token::Token;
pub use unreadable::Unreadable;

/// A spawned task that stops when this handle is dropped.
pub type Task = tokio_util::task::AbortOnDropHandle<()>;

pub fn spawn(future: impl Future<Output = ()> + Send + 'static) -> Task {
    Task::new(tokio::spawn(tracing::Instrument::in_current_span(future)))
}
