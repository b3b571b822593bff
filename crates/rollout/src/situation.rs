//! What the state machine is told of the hub and the members.

use std::collections::{BTreeMap, BTreeSet};

use eskadra_api::StringMap;
use eskadra_api::cluster::Cluster;
use eskadra_api::rollout::{Hook, Millis, Revision, RolloutAction, RolloutPolicy};

/// How a cluster fares at the revision that it is allowed.
#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    Healthy,
    /// It has the revision and no pod, which proves nothing.
    Idle,
    /// Time counts against it.
    Unhealthy(String),
    /// Waiting would not help: the revision cannot be rendered for it, or a hook has failed. The cause names the cluster.
    Broken(String),
    /// It is held up by something that says nothing of the revision.
    Blocked(String),
    Unseen,
}

impl Standing {
    pub fn on_its_way() -> Self {
        Self::Unhealthy("the revision is on its way".to_owned())
    }

    pub(crate) fn is_well(&self) -> bool {
        matches!(self, Self::Healthy | Self::Idle)
    }
}

/// How a hook fares in one cluster. The texts complete its title.
#[derive(Clone, Debug, PartialEq)]
pub enum HookRun {
    /// Its policy does not send it there.
    NotHere,
    Running(String),
    Succeeded,
    Failed(String),
}

/// A member of the fleet, whether or not the release is placed on it.
#[derive(Clone, Debug)]
pub struct Place<'a> {
    pub cluster: &'a Cluster,
    /// Something of the release is placed on it.
    pub is_target: bool,
    /// One of its workloads is.
    pub has_workload: bool,
    /// A workload's placement selects it, even if it has been given no share.
    pub is_selected: bool,
    pub has_copy: bool,
    /// It has a workload, or a hook is meant for it.
    pub runs_hooks: bool,
    /// None of the workloads has been there yet.
    pub is_new: bool,
    /// Its share of all the workloads.
    pub replicas: i64,
    /// Of the workloads that the revision changes, those that have pods in it, and those that select it and have none.
    pub tried: BTreeSet<String>,
    pub untried: BTreeSet<String>,
    /// Its copies are from before the policy, and are just what the live templates give.
    pub runs_live: bool,
    /// A release has sent them, which may have been another.
    pub was_staged: bool,
    /// Its Works have all of the revision that it is allowed, the restart for a changed ConfigMap included.
    pub is_sent: bool,
    /// Of its objects. The hooks are asked for apart.
    pub standing: Standing,
}

impl<'a> Place<'a> {
    /// One that has all of a release with one workload, or none of it.
    pub fn new(cluster: &'a Cluster, is_target: bool, has_copy: bool, standing: Standing) -> Self {
        Self {
            cluster,
            is_target,
            has_workload: is_target,
            is_selected: is_target,
            has_copy,
            runs_hooks: is_target,
            is_new: !has_copy,
            replicas: 0,
            tried: BTreeSet::new(),
            untried: BTreeSet::new(),
            runs_live: false,
            was_staged: false,
            is_sent: false,
            standing,
        }
    }
}

pub struct Situation<'a> {
    pub policy: Option<&'a RolloutPolicy>,
    /// Another that selects some of the release, and has other stages.
    pub rival: Option<&'a RolloutPolicy>,
    /// The content of what the hub holds now, or why no revision can be made of that.
    pub live: Result<Revision, String>,
    /// Why that may be only half of a revision, if it may.
    pub arriving: Option<String>,
    /// The templates that a policy selects, with the labels that they have now.
    pub selected: &'a BTreeMap<String, StringMap>,
    /// In order of their names.
    pub places: Vec<Place<'a>>,
    /// Is given a hook's key, the cluster, and the mark that the Work of this run has.
    pub hook_run: &'a dyn Fn(&str, &Hook, &Cluster, &str) -> HookRun,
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

impl Situation<'_> {
    /// What the hub holds now, if a revision can be made of it.
    pub(crate) fn whole(&self) -> Option<&Revision> {
        self.live.as_ref().ok().filter(|_| self.arriving.is_none())
    }
}
