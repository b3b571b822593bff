//! How far a rollout has got, as the status of a release and of its workloads' bindings shows it.

use crate::schema::{api_enums, api_structs};

/// The binding's condition, present while it has a rollout. Its reason is the [`Phase`].
pub const ROLLED_OUT: &str = "RolledOut";

api_enums! {
    pub enum Phase {
        #[default] Pending,
        Progressing,
        Soaking,
        WaitingForApproval,
        WaitingForWindow,
        WaitingForMember,
        Blocked,
        Paused,
        Failed,
        RolledBack,
        Skipped,
        Complete,
    }
}

api_structs! {
    /// The rollout of a release's newest revision.
    pub struct RolloutReport {
        /// The kind and name of the policy that stages it.
        pub policy: String,
        /// In a binding, the name of its Release.
        pub release: Option<String>,
        /// The newest revision: what an action must name. There is none while the next one is still arriving.
        pub revision: Option<String>,
        /// The last revision that was healthy everywhere.
        pub stable_revision: Option<String>,
        /// In a binding, the generation of the template that this describes.
        pub template_generation: Option<i64>,
        /// The first stage that is not through.
        pub stage: Option<String>,
        /// Where it stands.
        pub phase: Phase,
        /// What it waits for, or why it has stopped.
        pub message: String,
        /// Each stage, in order.
        pub stages: Vec<StageReport>,
    }

    /// One stage of a rollout.
    pub struct StageReport {
        /// Its name; (rest) for the clusters in no stage.
        pub name: String,
        /// What its policy has it wait for. An approval is listed until it is given.
        pub gates: Vec<String>,
        /// Where it stands.
        pub phase: Phase,
        /// What it waits for now.
        pub message: String,
        /// Those of its clusters that the release is placed on.
        pub clusters: Vec<ClusterProgress>,
    }

    /// One cluster of a stage.
    pub struct ClusterProgress {
        /// The cluster.
        pub name: String,
        /// The revision that it is allowed; none if it has no copy yet, or one from before the policy.
        pub revision: Option<String>,
        /// Where it stands.
        pub phase: Phase,
        /// What it waits for now.
        pub message: String,
    }
}

impl Phase {
    pub fn has_failed(self) -> bool {
        matches!(self, Self::Failed | Self::RolledBack)
    }
}

impl std::fmt::Display for Phase {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Debug::fmt(self, f)
    }
}
