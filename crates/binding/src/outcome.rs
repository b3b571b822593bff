//! What came of one reconcile of a template, which is all that its status needs besides the Works.

use std::collections::BTreeMap;

use eskadra_api::binding::{Scheduling, Standstill};
use eskadra_api::eviction::EvictionReport;
use eskadra_api::rollout::RolloutReport;

use crate::Plan;

pub struct Outcome {
    pub scheduling: Scheduling,
    pub standstill: Option<Standstill>,
    pub plan: Plan,
    /// Clusters whose Work could not be rendered or written, with the cause.
    pub failures: BTreeMap<String, String>,
    pub evictions: Vec<EvictionReport>,
    /// What application failover times.
    pub revision: Option<String>,
    pub staging: Staging,
}

/// What rollouts have made of a reconcile.
#[derive(Default)]
pub struct Staging {
    /// Of the template's own rollout.
    pub report: Option<RolloutReport>,
    /// The clusters that do not get the live template yet, with why.
    pub held: BTreeMap<String, String>,
}
