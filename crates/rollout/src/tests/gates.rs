use eskadra_api::MetaExt;
use eskadra_api::annotation::WINDOWS;

use super::Phase::*;
use super::*;

fn refusal(answer: Result<&mut World, String>) -> String {
    answer.err().unwrap()
}

#[test]
fn a_change_passes_each_gate_in_turn() {
    let mut world = World::new("Pause");
    world.is(Complete, "v1 v1 v1 v1").edit("v2").after(4).is(Soaking, "v2 v1 v1 v1");
    world.after(60).is(WaitingForApproval, "v2 v1 v1 v1");
    let asks =
        |world: &World| world.report.stages.iter().flat_map(|stage| &stage.gates).any(|it| it == "needs approval");
    assert!(asks(&world));
    world.sick.insert("b".to_owned());
    world.approve().is(Progressing, "v2 v2 v1 v1").sick.clear();
    assert!(!asks(&world));
    world.settle().is(Complete, "v2 v2 v2 v2");
    assert_eq!(world.report.stable_revision, world.report.revision);
}

#[test]
fn an_approval_skips_no_health_gate_and_does_not_carry_over() {
    let mut world = World::new("Pause");
    world.edit("bad").approve().after(9).is(Progressing, "bad v1 v1 v1").after(1).is(Failed, "bad v1 v1 v1");
    let stale = json!({"stage": "production", "revision": world.report.revision});
    world.edit("v3").after(5).is(WaitingForApproval, "v3 v1 v1 v1");
    assert!(refusal(world.ask("Approve", stale)).contains("the newest is 3-"));
    assert!(refusal(world.ask("Approve", json!({"stage": "prod"}))).ends_with("those are production"));

    world.sick.insert("a".to_owned());
    world.approve().is(Progressing, "v3 v1 v1 v1").sick.clear();
    world.settle().is(Soaking, "v3 v1 v1 v1").after(5).is(Complete, "v3 v3 v3 v3");
}

#[test]
fn a_rollback_holds_until_the_template_changes_and_a_revert_needs_no_approval() {
    let mut world = World::new("Rollback");
    world.edit("bad").after(10).is(RolledBack, "v1 v1 v1 v1").after(600).is(RolledBack, "v1 v1 v1 v1");
    assert!(refusal(world.ask("Force", json!({}))).contains("resume it first"));
    world.ask("Resume", json!({})).unwrap().is(Progressing, "bad v1 v1 v1");
    world.edit("v1").after(5).is(Complete, "v1 v1 v1 v1");
}

#[test]
fn an_undo_goes_only_to_what_was_complete() {
    let mut world = World::new("Pause");
    assert!(refusal(world.ask("Undo", json!({}))).contains("no earlier revision"));
    world.edit("v2").edit("v3").approve().after(5).is(Complete, "v3 v3 v3 v3");
    assert!(refusal(world.ask("Undo", json!({"toRevision": 2}))).starts_with("2 is no earlier"));
    world.ask("Undo", json!({})).unwrap().is(RolledBack, "v1 v1 v1 v1");
    world.ask("Undo", json!({})).unwrap().is(RolledBack, "v1 v1 v1 v1");
}

#[test]
fn an_undo_ends_the_approvals_and_the_force_of_its_revision() {
    for verb in ["Approve", "Force"] {
        let mut world = World::new("Pause");
        world.edit("v2").ask(verb, json!({"stage": "production"})).unwrap().after(5).is(Complete, "v2 v2 v2 v2");
        world.ask("Undo", json!({})).unwrap().is(RolledBack, "v1 v1 v1 v1");
        world.ask("Resume", json!({})).unwrap().after(60).is(WaitingForApproval, "v2 v1 v1 v1");
    }
}

#[test]
fn an_action_whose_answer_was_lost_counts_once() {
    let mut world = World::new("Pause");
    let pause = world.action("Pause", json!({}));
    world.reconcile(&[&pause]);
    world.edit("v2").is(Paused, "v1 v1 v1 v1").ask("Resume", json!({})).unwrap();
    assert_eq!(world.reconcile(&[&pause]), [Ok(())]);
    world.settle().is(Soaking, "v2 v1 v1 v1");
}

#[test]
fn an_unreachable_member_holds_its_stage_until_it_is_skipped_and_then_catches_up() {
    let mut world = World::new("Rollback");
    world.down.insert("b".to_owned());
    world.edit("v2").approve().after(600).is(WaitingForMember, "v2 v1 v2 v1");
    world.ask("Skip", json!({"cluster": "b"})).unwrap().is(Complete, "v2 v1 v2 v2").down.clear();
    world.settle().is(Complete, "v2 v2 v2 v2");
}

#[test]
fn a_cluster_that_takes_over_gets_what_its_stage_is_allowed() {
    let mut world = World::new("Pause");
    world.targets = "ab".to_owned();
    world.edit("v2").is(Soaking, "v2 v1 - -").targets = "ac".to_owned();
    world.settle().is(Soaking, "v2 - v1 -").sick.insert("c".to_owned());
    world.approve().after(5).is(Progressing, "v2 - v2 -").targets = "abcd".to_owned();
    world.settle().is(Progressing, "v2 v2 v2 v1");
}

#[test]
fn failing_over_out_of_a_stage_does_not_pass_it() {
    let mut world = World::new("Pause");
    world.edit("bad").approve().targets = "bcd".to_owned();
    world.settle().after(60).is(WaitingForMember, "- v1 v1 v1");
    world.ask("Skip", json!({"cluster": "a"})).unwrap().is(Progressing, "- bad v1 v1");
}

#[test]
fn a_first_deployment_is_staged_and_so_is_an_edit_that_came_with_the_policy() {
    for (copies, held) in [(0, "v2 - - -"), (4, "v2 v1 v1 v1")] {
        let mut world = World::new("Rollback");
        (world.stored, world.copies) = (None, world.copies.into_iter().take(copies).collect());
        world.edit("v2").after(5).is(WaitingForApproval, held).approve().is(Complete, "v2 v2 v2 v2");
    }
}

#[test]
fn no_change_of_policy_releases_a_held_revision() {
    let (mut invalid, mut lax) = (policy("Pause"), policy("Pause"));
    (invalid.spec.stages[1].soak, lax.metadata.namespace) = (Some("soon".to_owned()), None);
    lax.spec.stages.clear();
    for (successor, phase, said, verb) in [
        (None, Blocked, "the RolloutPolicy web no longer selects it", "Force"),
        (Some(invalid), Blocked, "stage production: soak \"soon\"", "Force"),
        (Some(lax), Paused, "the ClusterRolloutPolicy web has taken the place", "Resume"),
    ] {
        let mut world = World::new("Pause");
        world.edit("v2").policy = successor;
        world.settle().after(600).edit("v3").is(phase, "v2 v1 v1 v1");
        assert!(world.report.message.contains(said), "{}", world.report.message);
        assert!(world.ask(verb, json!({})).unwrap().copies.values().all(|copy| copy == "v3"));
        assert_eq!(world.stored.is_some(), world.policy.is_some());
    }
}

#[test]
fn a_clusters_window_holds_that_cluster_alone_unless_the_revision_is_forced() {
    let mut world = World::new("Pause");
    world.clusters[1].metadata.set_annotation(WINDOWS, Some("[{schedule: 0 2 * * *, duration: 1h}]"));
    world.edit("v2").approve().after(119).is(WaitingForWindow, "v2 v1 v2 v1");
    assert_eq!(world.report.message, "stage production: b: its next window opens at 2026-01-05T02:00:00Z");
    world.after(1).is(Complete, "v2 v2 v2 v2").after(60);
    world.edit("v3").ask("Force", json!({})).unwrap().is(Complete, "v3 v3 v3 v3");
    world.edit("bad").ask("Force", json!({})).unwrap().is(Progressing, "bad v3 v3 v3");
}

#[test]
fn time_in_which_the_hub_was_down_fails_nothing() {
    let mut world = World::new("Rollback");
    world.template = "v2".to_owned();
    world.reconcile(&[]);
    (world.now, world.started_at) = (MONDAY + 60 * MINUTE, MONDAY + 60 * MINUTE);
    world.settle().is(Soaking, "v2 v1 v1 v1");
}
