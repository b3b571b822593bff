//! Staged rollouts: the policy, the release that it stages, what people ask of it, and what the hub remembers and reports.

/// Declares the parts of a release's state. What is left out when it is stored reads as its default.
macro_rules! stored_structs {
    ($($item:item)*) => {$(
        #[serde_with::apply(_ => #[serde(skip_serializing_if = "crate::object::is_default")])]
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        $item
    )*};
}

mod action;
mod former;
mod hooks;
mod policy;
mod release;
mod report;
mod state;

pub use action::{ActionSpec, ActionStatus, ObjectDiff, RolloutAction, Subject, Verb};
pub use former::FormerState;
pub use hooks::{Announced, Hook, HookPhase, HookProgress, Hooks, Runner, Sender};
pub use policy::{Approval, OnFailure, RolloutPolicy, RolloutSpec, StageSpec, Window, WindowKind};
pub use release::{Release, ReleaseId, ReleaseSpec};
pub use report::{ClusterProgress, Phase, ROLLED_OUT, RolloutReport, StageReport};
pub use state::{Act, Assignment, HelmOperation, Millis, Outcome, Pruned, Revision, RolloutState};
