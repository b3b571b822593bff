//! Whether a copy may go. Every removal of a template's copy is decided here, and nowhere else.

use eskadra_api::work::{Outlives, Removal};

use crate::purge::Fate;

/// Why the question comes up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// The template lives on, and the cluster has no share of it any more.
    Displaced(Displacement),
    /// The live hub has confirmed it.
    TemplateDeleted {
        in_foreground: bool,
    },
    /// Its template lives on.
    BindingDeleted,
    /// The Work has stayed without a binding, and is looked at again.
    Outlived,
    /// It has its place, and a release has it go all the same: in a rollback, or to be made again.
    Withdrawn,
    /// Its Work is being deleted, and the next one waits for it.
    Recreated,
    MemberPurged(Fate),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Displacement {
    pub is_evicted: bool,
    /// Something waits until its pods have stopped.
    pub awaits_pods: bool,
    /// It is a claim or a volume that its member has not shown to be unbound.
    pub may_be_bound: bool,
    /// Its author has said that its data may go with it.
    pub is_expendable: bool,
}

/// The workloads in the copy's member that need it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dependants {
    None,
    /// The hub has taken them into account.
    Known,
    /// One has come since.
    New,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    NotBegun,
    /// Its Work is being deleted, and its agent would spare it for a workload.
    Conditional,
    /// It is being deleted with its template, and is not gone until some pods are.
    AfterPods,
    Unconditional,
}

/// What it has to do with the other copies in its member, should they be deleted together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    Any,
    /// It is a workload, and others wait for its pods.
    First,
    /// Workloads need it, or were sent with it.
    Last,
}

/// All that the decision rests on.
#[derive(Clone, Copy, Debug)]
pub struct Facts {
    pub cause: Cause,
    pub progress: Progress,
    /// Its kind is that of a claim or a volume.
    pub holds_data: bool,
    /// A move has left it in its cluster, or that cannot be told, and its author has not said that its data may go.
    pub is_left_behind: bool,
    /// Its policy has `preserveResourcesOnDeletion`.
    pub is_preserved: bool,
    pub dependants: Dependants,
    pub order: Order,
    /// Pods of an earlier version of a workload may still use it, or that cannot be told.
    pub has_old_pods: bool,
    /// A revision that its cluster runs, or may return to, has it; or that cannot be told.
    pub is_staged: bool,
    /// The hub has a template of its name that will take the Work over.
    pub has_successor: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Keep,
    /// The same, and the Work is marked, as it has no binding any more.
    Outlive(Outlives),
    /// The Work goes without the mark of removal. The copy stays ours, and is taken up again if its member comes back.
    Detach,
    /// If it is preserved, the agent leaves it running, unmanaged.
    Remove(Removal),
    /// The same, but after the pods of the workloads that are deleted with it.
    RemoveLast(Removal),
    /// The agent is to spare it no longer.
    Insist,
    /// The agent is to wait for no pods.
    Hasten,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    Displaced,
    TemplateDeleted,
    MemberPurged,
    HoldsData,
    OldPods,
    Staged,
    TemplateLives,
    NewDependant,
    Recreated,
    Withdrawn,
    UnderWay,
}

pub fn decide(facts: &Facts) -> (Action, Reason) {
    let hold = match facts {
        Facts { is_staged: true, .. } => Some(Reason::Staged),
        // Its member keeps a claim for as long as pods use it.
        Facts { holds_data: true, .. } => None,
        Facts { has_old_pods: true, .. } => Some(Reason::OldPods),
        _ => None,
    };
    let is_old_data = facts.holds_data && facts.is_left_behind;
    let remove = |how| match facts.order {
        Order::First => Action::Remove(Removal::WithPods),
        Order::Last if !facts.holds_data && !facts.is_preserved => Action::RemoveLast(how),
        _ => Action::Remove(how),
    };
    match (facts.cause, facts.progress) {
        // On one cluster, an object of the same name would not have to wait for the old one's pods either.
        (Cause::Recreated, Progress::AfterPods) => (Action::Hasten, Reason::Recreated),
        (Cause::Recreated, _) => (Action::Keep, Reason::UnderWay),
        (Cause::TemplateDeleted { .. }, Progress::Conditional) => (Action::Insist, Reason::TemplateDeleted),
        // An agent goes by the last manifest that it was sent, whose labels or selector the template may have lost.
        (Cause::Displaced(_), Progress::Conditional) => match facts.dependants {
            Dependants::None => (Action::Keep, Reason::UnderWay),
            Dependants::Known => (Action::Insist, Reason::Displaced),
            Dependants::New => (Action::Keep, Reason::NewDependant),
        },
        (_, Progress::Conditional | Progress::AfterPods | Progress::Unconditional) => (Action::Keep, Reason::UnderWay),

        (Cause::Withdrawn, _) if facts.holds_data => (Action::Keep, Reason::HoldsData),
        (Cause::Withdrawn, _) => (Action::Remove(Removal::Plain), Reason::Withdrawn),
        (Cause::Displaced(how), _) => match facts.holds_data && !how.is_expendable {
            true if how.may_be_bound && !how.is_evicted => (Action::Keep, Reason::HoldsData),
            true => (Action::Remove(Removal::IfUnbound), Reason::Displaced),
            false if how.awaits_pods => (Action::Remove(Removal::AfterPods), Reason::Displaced),
            false => (Action::Remove(Removal::IfUnused), Reason::Displaced),
        },
        // Whoever deletes a claim's template means the data that is in use, and may have forgotten this.
        (Cause::TemplateDeleted { .. }, _) if is_old_data => (Action::Detach, Reason::HoldsData),
        (Cause::Outlived, _) if is_old_data && !facts.has_successor => (Action::Detach, Reason::HoldsData),
        (Cause::TemplateDeleted { in_foreground }, _) => match hold.filter(|_| !facts.is_preserved) {
            Some(reason) => (Action::Outlive(Outlives::ForOldPods), reason),
            None if in_foreground => (remove(Removal::WithPods), Reason::TemplateDeleted),
            None => (remove(Removal::Plain), Reason::TemplateDeleted),
        },
        (Cause::BindingDeleted, _) => (Action::Outlive(Outlives::ForTemplate), Reason::TemplateLives),
        (Cause::Outlived, _) => match hold {
            Some(reason) => (Action::Keep, reason),
            None if facts.has_successor => (Action::Keep, Reason::TemplateLives),
            // One that a workload still names goes all the same, as deleting it can only have been meant.
            None if facts.dependants != Dependants::None => (remove(Removal::Plain), Reason::TemplateDeleted),
            None if facts.order != Order::Any => (remove(Removal::Plain), Reason::TemplateDeleted),
            None => (Action::Remove(Removal::IfUnused), Reason::TemplateDeleted),
        },
        (Cause::MemberPurged(Fate::HoldsData), _) => (Action::Detach, Reason::HoldsData),
        (Cause::MemberPurged(_), _) => (Action::Remove(Removal::Plain), Reason::MemberPurged),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every combination of facts.
    fn all() -> impl Iterator<Item = Facts> {
        let displacements = (0..16).map(|bits: u8| {
            let [is_evicted, awaits_pods, may_be_bound, is_expendable] = [0, 1, 2, 3].map(|bit| bits >> bit & 1 == 1);
            Cause::Displaced(Displacement { is_evicted, awaits_pods, may_be_bound, is_expendable })
        });
        let causes = displacements
            .chain([false, true].map(|in_foreground| Cause::TemplateDeleted { in_foreground }))
            .chain([Cause::BindingDeleted, Cause::Outlived, Cause::Recreated, Cause::Withdrawn])
            .chain([Fate::Deleted, Fate::DeletedIfEmpty, Fate::Preserved, Fate::HoldsData].map(Cause::MemberPurged));
        causes.flat_map(|cause| {
            (0..64 * 4 * 3 * 3).map(move |number: usize| {
                let [holds_data, is_preserved, has_old_pods, is_staged, has_successor, is_left_behind] =
                    [0, 1, 2, 3, 4, 5].map(|bit| number >> bit & 1 == 1);
                let progress =
                    [Progress::NotBegun, Progress::Conditional, Progress::AfterPods, Progress::Unconditional]
                        [number / 64 % 4];
                let dependants = [Dependants::None, Dependants::Known, Dependants::New][number / 256 % 3];
                Facts {
                    cause,
                    progress,
                    holds_data,
                    is_left_behind,
                    is_preserved,
                    dependants,
                    order: [Order::Any, Order::First, Order::Last][number / 768],
                    has_old_pods,
                    is_staged,
                    has_successor,
                }
            })
        })
    }

    fn removals() -> impl Iterator<Item = (Facts, Removal)> {
        all().filter_map(|facts| match decide(&facts).0 {
            Action::Remove(how) | Action::RemoveLast(how) => Some((facts, how)),
            _ => None,
        })
    }

    #[test]
    fn data_goes_only_with_its_template_or_by_its_authors_word() {
        for (facts, how) in removals().filter(|(facts, _)| facts.holds_data) {
            match facts.cause {
                Cause::Displaced(displacement) if !displacement.is_expendable => {
                    assert_eq!(how, Removal::IfUnbound, "{facts:?}");
                    assert!(!displacement.may_be_bound || displacement.is_evicted, "{facts:?}");
                }
                Cause::TemplateDeleted { .. } | Cause::Outlived => assert!(!facts.is_left_behind, "{facts:?}"),
                cause => assert!(![Cause::MemberPurged(Fate::HoldsData), Cause::Withdrawn].contains(&cause)),
            }
        }
    }

    #[test]
    fn a_copy_whose_template_lives_is_spared_for_a_workload_that_needs_it() {
        for (facts, how) in removals() {
            assert_ne!(facts.cause, Cause::BindingDeleted);
            assert!(facts.cause != Cause::Outlived || !facts.has_successor, "{facts:?}");
            if let Cause::Displaced(_) = facts.cause {
                assert!(![Removal::Plain, Removal::WithPods].contains(&how), "{facts:?}");
            }
        }
        let is_overtaken =
            |facts: &Facts| matches!(facts.cause, Cause::Displaced(_)) && facts.dependants == Dependants::New;
        assert!(all().filter(is_overtaken).all(|facts| decide(&facts).0 != Action::Insist));
    }

    #[test]
    fn a_deleted_dependency_outlasts_old_pods_and_held_revisions() {
        let is_deleted = |facts: &Facts| matches!(facts.cause, Cause::TemplateDeleted { .. } | Cause::Outlived);
        for facts in all().filter(|facts| is_deleted(facts) && facts.progress == Progress::NotBegun) {
            let is_in_use = facts.has_old_pods || facts.is_staged;
            let stays = !matches!(decide(&facts).0, Action::Remove(_) | Action::RemoveLast(_));
            if !facts.holds_data && !facts.is_preserved && !facts.has_successor {
                assert_eq!(stays, is_in_use, "{facts:?}");
            }
            assert!(stays || !facts.is_staged || facts.is_preserved, "{facts:?}");
        }
    }

    #[test]
    fn of_what_is_deleted_together_the_workloads_go_first_and_with_their_pods() {
        for (facts, how) in
            removals().filter(|(facts, _)| matches!(facts.cause, Cause::TemplateDeleted { .. } | Cause::Outlived))
        {
            let waits = facts.order == Order::Last && !facts.holds_data && !facts.is_preserved;
            assert_eq!(matches!(decide(&facts).0, Action::RemoveLast(_)), waits, "{facts:?}");
            assert!(facts.order != Order::First || how == Removal::WithPods, "{facts:?}");
        }
    }

    #[test]
    fn a_removal_is_begun_once() {
        assert!(removals().all(|(facts, _)| facts.progress == Progress::NotBegun));
    }
}
