//! What the state machine is told of the hub and the members.

use eskadra_api::StringMap;
use eskadra_api::cluster::Cluster;
use eskadra_api::rollout::{Millis, Revision, RolloutAction, RolloutPolicy};

/// How a cluster fares at the revision that it is allowed.
#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    Healthy,
    /// It has the revision and no pod, which proves nothing.
    Idle,
    /// Time counts against it.
    Unhealthy(String),
    /// The revision cannot be rendered for it.
    Broken(String),
    /// It is held up by something that says nothing of the revision.
    Blocked(String),
    Unseen,
}

impl Standing {
    pub fn on_its_way() -> Self {
        Self::Unhealthy("the revision is on its way".to_owned())
    }
}

/// A member of the fleet, whether or not the template is placed on it.
#[derive(Clone, Debug)]
pub struct Place<'a> {
    pub cluster: &'a Cluster,
    pub is_target: bool,
    /// The placement selects it, even if it has been given no share.
    pub is_selected: bool,
    pub has_copy: bool,
    /// Its Work is about to get another share.
    pub is_scaling: bool,
    /// Its copy is from before the policy, and is just what the live template gives.
    pub runs_live: bool,
    /// Its Work has all of the revision that it is allowed, the restart for a changed ConfigMap included.
    pub is_sent: bool,
    pub standing: Standing,
}

pub struct Situation<'a> {
    pub policy: Option<&'a RolloutPolicy>,
    /// The `snapshot` and `dependencies` of what the hub holds now, or why no revision can be made of that.
    pub live: Result<Revision, String>,
    /// The template's, if any policy that may select it goes by labels.
    pub labels: Option<&'a StringMap>,
    /// In order of their names.
    pub places: Vec<Place<'a>>,
    /// Those without an answer, oldest first.
    pub actions: &'a [&'a RolloutAction],
    /// Says why members could not be returned to a revision.
    pub check_restorable: &'a dyn Fn(&Revision) -> Result<(), String>,
    /// For a preview: approvals, windows and soaks are taken as met.
    pub waives_waits: bool,
    /// Since when the hub has been able to deliver and to see. No deadline counts from before that.
    pub watching_since: Millis,
    pub now: Millis,
}
