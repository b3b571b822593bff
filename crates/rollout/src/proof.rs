//! Which stages have proved a revision. Only a pod does, so no edit of the placement or of the replicas passes a stage.

use std::collections::BTreeSet;

use eskadra_api::rollout::{Assignment, Outcome, Revision, RolloutState};

use crate::gates::Walk;
use crate::rules::Stage;
use crate::{Place, Rules};

/// A complete revision is still tried in the stages that had no pod at the time.
pub(crate) fn is_on_trial(revision: &Revision, stage: &str) -> bool {
    revision.outcome != Outcome::Complete || revision.unproven.contains(stage)
}

/// Comes before the clusters that it has left are forgotten.
pub(crate) fn note_departures(state: &mut RolloutState, rules: &Rules, places: &[Place]) {
    let had_workload = |name: &str| state.clusters.get(name).is_some_and(|assignment| !assignment.is_without_workload);
    let left = places.iter().filter(|place| !place.has_workload && had_workload(place.cluster.name()));
    state.left_stages.extend(left.map(|place| rules.stage_of(place.cluster).to_owned()));
}

impl Walk<'_> {
    fn in_stage(&self, stage: &str) -> impl Iterator<Item = &Place<'_>> {
        self.situation.places.iter().filter(move |place| self.rules.stage_of(place.cluster) == stage)
    }

    fn is_placed_in(&self, stage: &str) -> bool {
        self.in_stage(stage).any(|place| place.has_workload)
    }

    /// One whose clusters have all left the fleet could not even be skipped.
    fn has_left(&self, stage: &str) -> bool {
        self.state.left_stages.contains(stage) && self.in_stage(stage).next().is_some()
    }

    /// The pods of one workload prove nothing of another.
    fn has_pods_in(&self, stage: &str) -> bool {
        let tried = BTreeSet::from_iter(self.in_stage(stage).flat_map(|place| &place.tried));
        self.in_stage(stage).any(|place| place.has_workload && !self.is_idle(place.cluster.name()))
            && self.in_stage(stage).flat_map(|place| &place.untried).all(|workload| tried.contains(workload))
    }

    pub(crate) fn is_excused(&self, stage: &str, newest: &Revision) -> bool {
        self.is_hurried(newest) || self.in_stage(stage).any(|place| newest.skipped.contains(place.cluster.name()))
    }

    /// A stage whose first cluster has to wait for an approval then goes through its other gates too.
    pub(crate) fn note_arrivals(&self, stage: &Stage, newest: &mut Revision) {
        let is_unapproved = stage.approval.as_ref().is_some_and(|approval| newest.unapproved.contains(approval));
        if is_unapproved && self.is_placed_in(&stage.name) {
            newest.unproven.insert(stage.name.clone());
        }
    }

    /// `is_through` is whether the stage has nothing to wait for.
    pub(crate) fn note_proof(&self, stage: &str, is_through: bool, newest: &mut Revision) {
        if newest.outcome == Outcome::Complete {
            let is_proven = self.has_pods_in(stage) || self.is_excused(stage, newest);
            if is_through && is_proven && !self.rules.are_unknown {
                newest.unproven.remove(stage);
            }
        } else if is_through {
            newest.unproven.remove(stage);
        } else if self.is_placed_in(stage) {
            newest.unproven.insert(stage.to_owned());
        }
    }

    /// Why a stage holds the rollout though no cluster of it has anything to wait for.
    pub(crate) fn why_without_pods(&self, stage: &str, newest: &Revision) -> Option<&'static str> {
        if !is_on_trial(newest, stage) || self.has_pods_in(stage) {
            return None;
        }
        // The revision itself may have caused the failover, so even a last stage holds it.
        let was_trying = newest.started.contains(stage) && newest.unproven.contains(stage);
        if newest.outcome != Outcome::Complete && was_trying && !self.is_placed_in(stage) {
            return Some(
                "it left this stage before the revision was proved; place it there again, or skip one of its clusters",
            );
        }
        let is_due = self.has_left(stage) || self.in_stage(stage).any(|place| place.has_workload || place.is_selected);
        let later = Vec::from_iter(self.rules.stages.iter().skip_while(|other| other.name != stage).skip(1));
        let is_later = |place: &Place| later.iter().any(|other| other.name == self.rules.stage_of(place.cluster));
        (is_due && self.waiting(newest).any(is_later))
            .then_some("no pod runs the revision in it; give it replicas, or skip one of its clusters")
    }

    /// Makes it the last good revision, and notes what it has gone without.
    pub(crate) fn complete(&mut self, newest: &mut Revision) {
        // After a revert, a cluster has the revision with no approval of this number.
        let has_it_behind = |stage: &str| {
            let mut behind = self.targets().filter(|place| self.rules.approval_for(place.cluster) == Some(stage));
            behind.any(|place| self.has_revision(place.cluster.name(), newest))
        };
        let lacking = |stage: &&str| self.lacks_approval(newest, stage) && !has_it_behind(stage);
        newest.unapproved = self.rules.manual_stages().filter(lacking).map(str::to_owned).collect();

        let lacks_proof = |stage: &&str| {
            let was_used = self.is_placed_in(stage) || self.has_left(stage);
            was_used && !self.has_pods_in(stage) && !self.is_excused(stage, newest)
        };
        let stages = self.rules.stages.iter().map(|stage| stage.name.as_str());
        newest.unproven = stages.filter(lacks_proof).map(str::to_owned).collect();
        self.state.left_stages.retain(|stage| newest.unproven.contains(stage));

        newest.outcome = Outcome::Complete;
        if self.state.stable_revision().is_none_or(|stable| !stable.has_objects_of(newest)) {
            newest.objects_completed_at = Some(self.situation.now);
        }
        if !newest.dependencies_only {
            self.state.stable = Some(newest.number);
        }
        for assignment in self.state.clusters.values_mut() {
            *assignment = Assignment { revision: assignment.revision, ..Assignment::default() };
        }
    }
}
