//! Staged rollouts, as plain functions.
//!
//! [`Part`] is a snapshot of one template and its overrides; a revision is made of parts. [`step`] decides which revision
//! each cluster is allowed, by a policy's [`Rules`]. [`Pin`] settles a dependency that several workloads share.

mod actions;
mod calendar;
mod history;
mod part;
mod pin;
mod rules;
mod stages;
mod step;
#[cfg(test)]
mod tests;

pub use calendar::{Calendar, instant};
pub use part::{Part, content};
pub use pin::Pin;
pub use rules::{Rules, choose, title};
pub use step::{Decision, Fare, Place, Situation, step};
