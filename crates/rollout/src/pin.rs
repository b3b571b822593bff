//! Which version of a template a cluster gets, when several rollouts have a say.

use eskadra_api::TemplateKey;
use eskadra_api::rollout::{Millis, RolloutState};

/// What one rollout allows of one template in one cluster.
///
/// The least of several decides. Each revision is a state of the hub, so the earliest has the oldest version.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pin {
    at: Millis,
    /// `None` keeps what the cluster has, be it nothing.
    pub snapshot: Option<String>,
    /// Whose rollout it is.
    pub owner: TemplateKey,
}

impl Pin {
    /// What the rollout of `owner` allows of `template`, which is itself or a dependency. `None` if it does not care.
    pub fn of((owner, state): (&TemplateKey, &RolloutState), template: &TemplateKey, cluster: &str) -> Option<Self> {
        let (at, snapshot) = match state.allowed(cluster) {
            Some(revision) if owner == template => (revision.at, Some(revision.snapshot.clone())),
            Some(revision) => (revision.at, revision.dependencies.get(&template.encode())?.clone()),
            None if owner == template || state.clusters.contains_key(cluster) => (Millis::MIN, None),
            None => return None,
        };
        Some(Self { at, snapshot, owner: owner.clone() })
    }
}
