//! Whoever may edit the placement or scale the workload gets round no gate by it.

use super::Phase::*;
use super::*;

/// `v2` has been complete while the workload was in staging alone.
fn complete_in_staging(on_failure: &str) -> World {
    let mut world = World::new(on_failure);
    world.place("a").edit("v2").after(5).is(Complete, "v2 - - -");
    world
}

#[test]
fn a_cluster_that_comes_back_gets_what_was_approved_and_then_goes_through_its_gates() {
    let mut world = complete_in_staging("Pause");
    // More than the history holds.
    for template in ["v3", "v4", "v5", "v6"] {
        world.edit(template).after(5);
    }
    world.place("abcd").after(60).is(WaitingForApproval, "v6 v1 v1 v1").sick.insert("b".to_owned());
    world.approve().is(Progressing, "v6 v6 v1 v1").sick.clear();
    world.settle().is(Complete, "v6 v6 v6 v6");
}

#[test]
fn an_approval_that_is_given_beforehand_counts() {
    complete_in_staging("Pause").approve().place("abcd").is(Complete, "v2 v2 v2 v2");
}

#[test]
fn a_stage_that_is_left_out_still_asks_for_those_behind_it() {
    let mut world = World::new("Pause");
    world.place("ad").edit("v2").after(60).is(WaitingForMember, "v2 - - v1");
    world.ask("Skip", json!({"cluster": "b"})).unwrap().is(WaitingForApproval, "v2 - - v1");
    world.approve().is(Complete, "v2 - - v2");
    world.edit("v3").after(60).is(WaitingForApproval, "v3 - - v2").approve().is(Complete, "v3 - - v3");
}

#[test]
fn no_way_back_leads_to_a_revision_that_was_not_approved() {
    let mut world = complete_in_staging("Rollback");
    world.edit("v3").place("ab").after(5).sick.insert("b".to_owned());
    let mut failing = world.clone();
    failing.approve().after(10).is(RolledBack, "v2 v1 - -");

    world.sick.clear();
    world.approve().is(Complete, "v3 v3 - -").ask("Undo", json!({})).unwrap().is(RolledBack, "v2 v1 - -");
}

#[test]
fn a_cluster_with_no_approved_revision_gets_none() {
    let mut world = World::new("Pause");
    (world.stored, world.copies) = Default::default();
    world.place("a").after(5).is(Complete, "v1 - - -").edit("v2").after(5);
    world.place("ab").after(60).is(WaitingForApproval, "v2 - - -").approve().is(Complete, "v2 v2 - -");
    world.ask("Undo", json!({})).unwrap().is(RolledBack, "v1 v2 - -");
    assert!(
        world.report.message.contains("except in stages that no earlier one has passed"),
        "{}",
        world.report.message
    );
}

#[test]
fn a_lost_policy_gives_a_new_cluster_only_what_was_approved() {
    let mut world = complete_in_staging("Pause");
    (world.policy, world.targets) = (None, "ab".to_owned());
    world.settle().is(Blocked, "v2 v1 - -");
}

#[test]
fn no_revision_becomes_good_while_its_policy_is_invalid() {
    let mut world = World::new("Pause");
    world.place("a").edit("v2").policy.as_mut().unwrap().spec.stages[1].soak = Some("soon".to_owned());
    world.settle().after(60).place("ab").is(Blocked, "v2 v1 - -");
}

#[test]
fn automatic_stages_that_come_back_go_one_after_the_other() {
    let mut world = World::new("Rollback");
    world.policy.as_mut().unwrap().spec.stages[1] =
        serde_json::from_value(json!({"name": "canary", "clusters": {"clusterNames": ["b"]}, "soak": "30m"})).unwrap();
    world.settle().place("a").edit("v2").after(5).is(Complete, "v2 - - -").sick.insert("b".to_owned());
    // The revision has long been good in staging, and so stays there.
    world.place("abcd").after(60).is(Progressing, "v2 v2 v1 v1").sick.clear();
    world.settle().after(29).is(Soaking, "v2 v2 v1 v1").after(1).is(Complete, "v2 v2 v2 v2");
}

#[test]
fn a_failover_into_a_manual_stage_needs_its_approval_and_nothing_else() {
    let mut world = complete_in_staging("Pause");
    world.down.insert("a".to_owned());
    world.place("b").is(WaitingForApproval, "- v1 - -").approve().is(Complete, "- v2 - -");
}

#[test]
fn a_last_stage_that_is_left_holds_the_revision_only_if_it_was_trying_it() {
    let mut world = World::new("Pause");
    world.place("ab").edit("v2").after(5).is(WaitingForApproval, "v2 v1 - -").sick.insert("b".to_owned());
    world.clone().place("a").is(Complete, "v2 - - -");
    world.approve().place("a").is(WaitingForMember, "v2 - - -");
}

#[test]
fn a_revert_does_not_make_the_rollout_forget_a_stage() {
    let mut world = World::new("Pause");
    world.place("bcd").edit("v2").edit("v1").is(Complete, "- v1 v1 v1");
    world.edit("bad").approve().after(60).is(WaitingForMember, "- v1 v1 v1");
}

#[test]
fn what_an_undo_has_gone_back_past_goes_to_no_new_cluster() {
    let mut world = World::new("Pause");
    world.policy.as_mut().unwrap().spec.revision_history_limit = Some(10);
    world.edit("v2").approve().after(5).edit("v3").approve().after(5);
    world.ask("Undo", json!({"toRevision": 1})).unwrap().place("a").edit("v4").after(5);
    world.place("ab").is(WaitingForApproval, "v4 v1 - -");
}

#[test]
fn a_stage_without_a_pod_passes_nothing_on_and_soaks_only_once_it_has_one() {
    let mut world = World::new("Rollback");
    world.idle.insert("a".to_owned());
    world.edit("v2").approve().after(60).is(WaitingForMember, "v2 v1 v1 v1");
    assert!(world.report.message.starts_with("stage staging: no pod runs the revision"), "{}", world.report.message);
    world.clone().ask("Skip", json!({"cluster": "a"})).unwrap().is(Complete, "v2 v2 v2 v2");

    world.idle.clear();
    world.settle().after(4).is(Soaking, "v2 v1 v1 v1").after(1).is(Complete, "v2 v2 v2 v2");
}

#[test]
fn a_stage_that_is_taken_out_of_the_placement_must_be_skipped_once() {
    let mut world = World::new("Pause");
    world.place("bcd").edit("v2").approve().after(60).is(WaitingForMember, "- v1 v1 v1");
    world.ask("Skip", json!({"cluster": "a"})).unwrap().is(Complete, "- v2 v2 v2");
    world.edit("v3").approve().is(Complete, "- v3 v3 v3");
}

#[test]
fn a_revision_that_no_pod_has_run_is_not_good_for_a_new_cluster() {
    let mut world = World::new("Pause");
    world.idle.insert("a".to_owned());
    world.place("a").edit("bad").approve().after(60).is(Pending, "bad - - -");
    world.place("ab").is(WaitingForMember, "bad v1 - -");
}
