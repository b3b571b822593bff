//! The hub's own controllers over objects in memory, on a clock that moves only when all of them wait.
//!
//! An hour of failover passes in milliseconds. This tests our logic alone: the members and their agents are a model,
//! and what an API server does is tested on one, in `tests/e2e`.

pub mod charts;
mod fleet;
mod members;
pub mod objects;
mod observer;
pub mod random;
mod random_releases;
mod replica;

pub use fleet::{Fleet, MEMBERS, simulate};
pub use replica::SETTINGS;
