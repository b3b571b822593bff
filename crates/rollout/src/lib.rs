//! Staged rollouts. [`controller`] reads and writes, and the rest are plain functions.
//!
//! [`Snapshot`] holds one template and its overrides; a revision is made of those. [`step`] decides which revision
//! each cluster is allowed, by a policy's [`Rules`]. [`Pin`] settles a dependency that several workloads share.

mod actions;
mod calendar;
pub mod controller;
mod duration;
mod gates;
mod history;
mod pin;
mod proof;
mod rules;
mod situation;
mod snapshot;
mod stand_ins;
mod step;
#[cfg(test)]
mod tests;

pub use calendar::{Calendar, instant};
pub use pin::Pin;
pub use rules::{Rules, choose, title};
pub use situation::{Place, Situation, Standing};
pub use snapshot::{Snapshot, content};
pub use step::{Decision, step};
