//! Staged rollouts: the policy, what people ask of a rollout, what the hub remembers of it, and what it reports.

mod action;
mod policy;
mod report;
mod state;

pub use action::{ActionSpec, ActionStatus, RolloutAction, Subject, Verb};
pub use policy::{Approval, OnFailure, RolloutPolicy, RolloutSpec, StageSpec, Window, WindowKind};
pub use report::{ClusterProgress, Phase, ROLLED_OUT, RolloutReport, StageReport};
pub use state::{Act, Assignment, Millis, Outcome, Revision, RolloutState};
