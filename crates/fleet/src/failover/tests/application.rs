//! A copy stays unhealthy in a member that is well.

use super::*;

fn failover(purge_mode: &str) -> Value {
    json!({"application": {"decisionConditions": {"tolerationSeconds": 120}, "purgeMode": purge_mode}})
}

#[test]
fn health_restarts_the_timer_and_a_restart_does_not() {
    let mut world = World::new(in_order("ab"), failover("Gracefully"));
    world.breaks_in("a").after(119);
    world.breaks_in("").after(1);
    assert_eq!(world.breaks_in("a").after(100), "a:4");
    world.calm_since = world.now.clone();
    assert_eq!([world.after(19), world.after(1)], ["a:4", "b:4"]);
}

#[test]
fn a_broken_revision_tries_three_clusters_and_an_edit_may_try_again() {
    let mut world = World::new(in_order("abcde"), failover("Directly"));
    world.breaks_in("abcd");
    assert_eq!([(); 4].map(|()| world.after(10 * MINUTE)), ["b:4", "c:4", "c:4", "c:4"]);
    assert!(world.phases() == [Phase::Blocked] && world.says("has failed in a, b too"));
    world.revision = "second";
    assert_eq!([119, 1, 120, 600].map(|seconds| world.after(seconds)), ["c:4", "d:4", "e:4", "e:4"]);
}

#[test]
fn it_does_not_go_back_and_forth_between_two() {
    let mut world = World::new(in_order("ab"), failover("Gracefully"));
    world.breaks_in("ab");
    assert_eq!([(); 4].map(|()| world.after(10 * MINUTE)), ["a:4 b:4", "b:4", "b:4", "b:4"]);
    assert!(world.says("a: is ruled out by failover"));
}

#[test]
fn duplicates_that_fail_everywhere_stay_and_one_that_fails_alone_stays_away() {
    let mut world = World::new(duplicated("abc"), failover("Directly"));
    world.breaks_in("a").after(MINUTE);
    assert_eq!([world.breaks_in("abc").after(MINUTE), world.after(60 * MINUTE)], ["a:4 b:4 c:4"; 2]);
    assert_eq!([world.breaks_in("a").after(0), world.after(600 * MINUTE)], ["b:4 c:4"; 2]);
    world.binding.spec.reschedule_triggered_at = Some(world.now.clone());
    assert_eq!(world.after(0), "a:4 b:4 c:4");
}

#[test]
fn never_keeps_the_old_copy_until_a_person_lets_it_go() {
    let mut world = World::new(in_order("ab"), failover("Never"));
    world.breaks_in("a").after(2 * MINUTE);
    assert_eq!((world.breaks_in("").after(600 * MINUTE).as_str(), world.phases()), ("a:4 b:4", vec![Phase::Kept]));
    world.binding.spec.graceful_eviction_tasks[0].suppress_deletion = Some(false);
    assert_eq!((world.after(0).as_str(), world.phases()), ("b:4", vec![]));
}

#[test]
fn a_fix_has_its_full_time_to_start_in_every_cluster() {
    let mut world = World::new(duplicated("abc"), failover("Gracefully"));
    world.breaks_in("abc").after(60 * MINUTE);
    world.revision = "fixed";
    assert_eq!(world.breaks_in("bc").after(119), "a:4 b:4 c:4");
}
