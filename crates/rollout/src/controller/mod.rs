//! Gives the rollout state machine its inputs, and says which version of a template each cluster gets.
//!
//! A rollout's state is written with its binding, before any Work acts on it.

mod capture;
mod copies;
mod deleted;
mod dependencies;
mod new_policies;
pub mod policies;
mod selection;
pub mod snapshots;
mod stage;
pub mod stand_ins;
mod standing;
mod submit;
mod upkeep;
mod versions;

pub use self::deleted::works_of_deleted;
pub use self::stage::{Rollouts, Staged};
pub use self::submit::{rollout_of, submit};
pub use self::upkeep::run_upkeep;
