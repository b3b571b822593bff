//! A member is tainted, or is not Ready.

use eskadra_api::keys::taint;

use super::*;

fn graceful() -> Value {
    json!({"cluster": {}})
}

#[test]
fn one_line_moves_a_workload_after_five_minutes_and_nothing_moves_back() {
    let mut world = World::new(divided("ab"), graceful());
    assert_eq!(world.set_ready("a", false).after(5 * MINUTE - 1), "a:2 b:2");
    assert!(world.says("it is left at 1970-01-01T01:05:00Z"));
    assert_eq!(world.after(1), "a:- b:4");
    assert_eq!(world.set_ready("a", true).after(MINUTE), "b:4");
    assert_eq!((world.phases(), History::of(&world.binding).left), (vec![], BTreeSet::from(["a".to_owned()])));

    world.binding.spec.reschedule_triggered_at = Some(world.now.clone());
    assert_eq!(world.after(0), "a:2 b:2");
    assert_eq!(world.binding.metadata.annotation(annotation::EVICTIONS.key), None);
}

#[test]
fn without_that_line_nothing_moves_and_the_binding_names_it() {
    let mut placement = divided("ab");
    placement["clusterTolerations"] = json!([{"key": taint::NOT_READY, "effect": "NoExecute", "tolerationSeconds": 1}]);
    let mut world = World::new(placement, Value::Null);
    assert_eq!(world.set_ready("a", false).after(600 * MINUTE), "a:2 b:2");
    assert!(world.phases() == [Phase::NotEnabled] && world.says("spec.failover.cluster"));
}

#[test]
fn an_annotation_sets_the_time_but_not_below_what_it_takes_to_see_the_whole_fleet() {
    for (asked, seconds) in [("2m", 120), ("1s", 50), ("soon", 300)] {
        let mut world = World::new(divided("ab"), graceful());
        world.binding.metadata.set_annotation(annotation::FAILOVER_AFTER.key, Some(asked));
        assert_eq!([world.set_ready("a", false).after(seconds - 1), world.after(1)], ["a:2 b:2", "a:- b:4"], "{asked}");
    }
}

#[test]
fn the_only_cluster_is_not_left_and_its_recovery_ends_the_matter() {
    let mut world = World::new(duplicated("a"), json!({"cluster": {"purgeMode": "Directly"}}));
    assert_eq!(world.set_ready("a", false).after(60 * MINUTE), "a:4");
    assert!(world.phases() == [Phase::Blocked] && world.says("no cluster fits"));
    assert_eq!(world.set_ready("a", true).after(0), "a:4");
    assert_eq!((world.phases(), world.made), (vec![], 1));
}

#[test]
fn a_cluster_that_is_down_too_is_no_destination() {
    let mut world = World::new(duplicated("ab"), graceful());
    world.set_ready("a", false).after(MINUTE);
    assert_eq!(world.set_ready("b", false).after(4 * MINUTE), "a:4 b:4");
    assert_eq!(world.phases(), [Phase::Blocked, Phase::Waiting]);
}

#[test]
fn a_copy_that_would_be_made_again_is_never_removed() {
    let mut world = World::new(duplicated("ab"), graceful());
    world.set_ready("a", false).after(60 * MINUTE);
    assert_eq!((world.phases(), world.binding.status.aggregated_status.len()), (vec![Phase::SetAside], 1));
    assert_eq!(world.set_ready("a", true).after(0), "a:4 b:4");
    assert_eq!((world.phases(), world.made), (vec![], 2));
}

#[test]
fn a_recovery_calls_off_an_eviction_whose_replacement_is_not_there_yet() {
    let mut placement = duplicated("ab");
    placement["spreadConstraints"] = json!([{"maxGroups": 1}]);
    let mut world = World::new(placement, graceful());
    assert_eq!(world.breaks_in("b").set_ready("a", false).after(5 * MINUTE), "a:4 b:4");
    assert_eq!(world.after(60 * MINUTE), "a:4 b:4", "the time limit does not cost the last copy that may work");
    assert_eq!(world.set_ready("a", true).after(0), "a:4");
}

#[test]
fn a_replacement_that_works_in_part_is_enough_in_the_end_but_not_for_a_drain() {
    for (key, in_the_end) in [("outage", "b:2 c:2"), (taint::DRAIN, "a:2 b:2 c:2")] {
        let mut world = World::new(divided("abc"), Value::Null);
        assert_eq!(world.breaks_in("c").taint('a', key).after(10 * MINUTE - 1), "a:2 b:2 c:2");
        assert_eq!(world.after(1), in_the_end);
    }
}

#[test]
fn the_first_toleration_that_matches_counts_and_its_end_is_final() {
    let tolerating = |tolerations: Value| {
        let mut placement = duplicated("ab");
        placement["clusterTolerations"] = tolerations;
        let mut world = World::new(placement, Value::Null);
        world.taint('a', "outage");
        world
    };
    let mut world = tolerating(json!([{"key": "outage", "tolerationSeconds": 90}, {"operator": "Exists"}]));
    assert_eq!(world.after(89), "a:4 b:4");
    let mut mended = world.clone();
    mended.cluster('a').spec.taints.clear();
    assert_eq!([mended.after(MINUTE), world.after(1), world.after(60 * MINUTE)], ["a:4 b:4", "b:4", "b:4"]);

    for seconds in [Value::Null, json!(i64::MAX)] {
        let mut world = tolerating(json!([{"operator": "Exists", "tolerationSeconds": seconds}]));
        assert_eq!((world.after(600 * MINUTE).as_str(), world.phases()), ("a:4 b:4", vec![Phase::Tolerated]));
    }
    assert_eq!(tolerating(json!([{"operator": "Exists", "tolerationSeconds": i64::MIN}])).after(0), "b:4");
}

#[test]
fn the_last_group_falls_back_on_the_first() {
    let mut world = World::new(in_order("ab"), Value::Null);
    assert_eq!(world.taint('a', "outage").after(0), "b:4");
    world.cluster('a').spec.taints.clear();
    assert_eq!([world.after(0), world.taint('b', "outage").after(0)], ["b:4", "a:4"]);
}

#[test]
fn when_most_members_look_down_only_an_operator_moves_anything() {
    let mut world = World::new(divided("ae"), graceful());
    assert_eq!(world.set_ready("abc", false).after(60 * MINUTE), "a:2 e:2");
    assert!(world.phases() == [Phase::Paused] && world.says("3 of 5") && world.says("eskadra confirm-down a"));

    let [mut confirmed, mut by_hand, mut by_policy] = [world.clone(), world.clone(), world.clone()];
    confirmed.cluster('a').metadata.set_annotation(annotation::CONFIRMED.key, Some("Down"));
    by_policy
        .taint('a', "outage")
        .cluster('a')
        .metadata
        .set_annotation(annotation::POLICY_TAINTS.key, Some("outage:NoExecute"));
    let results = [confirmed.after(0), by_hand.taint('a', "outage").after(0), by_policy.after(0)];
    assert_eq!(results, ["a:- e:4", "a:- e:4", "a:2 e:2"]);

    assert_eq!(world.set_ready("bc", true).after(49), "a:2 e:2", "it may just be the last to be seen again");
    assert_eq!(world.after(1), "a:- e:4");
}

#[test]
fn directly_starts_no_second_copy_until_the_first_is_gone_or_given_up() {
    let mut world = World::new(in_order("ab"), json!({"cluster": {"purgeMode": "Directly"}}));
    assert_eq!(world.set_ready("a", false).after(5 * MINUTE), "a:-");
    assert!(world.says("--fenced") && world.says("1970-01-01T01:15:00Z"));

    let [mut back, mut down, mut fenced, mut patient, mut cut_off] = std::array::from_fn(|_| world.clone());
    down.cluster('a').metadata.set_annotation(annotation::CONFIRMED.key, Some("Down"));
    fenced.cluster('a').metadata.set_annotation(annotation::CONFIRMED.key, Some("Fenced"));
    patient.binding.metadata.set_annotation(annotation::FENCE_TIMEOUT.key, Some("never"));
    assert_eq!([back.set_ready("a", true).after(0), down.after(0), fenced.after(0)], ["b:4", "a:-", "a:- b:4"]);
    assert_eq!([patient.after(600 * MINUTE), cut_off.set_ready("cd", false).after(600 * MINUTE)], ["a:-", "a:-"]);
    assert_eq!([world.after(10 * MINUTE - 1), world.after(1)], ["a:-", "a:- b:4"]);
}

#[test]
fn state_outlasts_its_task_and_a_bad_rule_holds_nothing_up() {
    let rules = [("good", "{.checkpoint}"), ("missing", "{.nothing}"), ("unreadable", "{[}"), ("unfit", "{.note}")];
    let rules = rules.map(|(label, path)| json!({"aliasLabelName": label, "jsonPath": path}));
    let mut world = World::new(in_order("ab"), json!({"cluster": {"statePreservation": {"rules": rules}}}));
    world.taint('a', "outage").reconcile();
    assert!(["missing", "unreadable", "unfit"].iter().all(|label| world.says(&format!("{label} is not preserved"))));
    assert_eq!((world.after(0).as_str(), world.phases()), ("b:4", vec![]));
    let history = History::of(&world.binding);
    assert_eq!(json!([history.labels, history.heirs]), json!([{"good": "a-7"}, ["b"]]));
}

#[test]
fn a_task_that_someone_else_wrote_is_carried_out_if_there_is_a_destination() {
    for (names, result) in [("ab", "b:4"), ("a", "a:4")] {
        let mut world = World::new(divided(names), Value::Null);
        let task = json!({"fromCluster": "a", "reason": "Mine", "producer": "me", "purgeMode": "Directly"});
        world.binding.spec.graceful_eviction_tasks = from_value(json!([task, task])).unwrap();
        assert_eq!(world.after(60 * MINUTE), result);
    }
}

#[test]
fn a_fence_timeout_fences_a_move_for_any_cause() {
    let mut world = World::new(duplicated("a"), json!({"cluster": {"purgeMode": "Directly"}}));
    world.binding.metadata.set_annotation(annotation::FENCE_TIMEOUT.key, Some("never"));
    world.binding.spec.placement = from_value(duplicated("b")).unwrap();
    assert_eq!(world.clone().breaks_in("b").after(0), "b:4");
    assert_eq!(world.set_ready("a", false).after(600 * MINUTE), "a:-");
}

#[test]
fn directly_does_not_evict_a_copy_that_would_be_left_running() {
    let mut world = World::new(in_order("ab"), json!({"cluster": {"purgeMode": "Directly"}}));
    world.binding.spec.preserve_resources_on_deletion = Some(true);
    assert_eq!(world.taint('a', "outage").after(0), "a:4");
    assert!(world.says("preserveResourcesOnDeletion"));
}

#[test]
fn the_pause_ends_once_every_member_that_looks_down_is_confirmed() {
    let mut world = World::new(duplicated("e"), Value::Null);
    world.set_ready("abc", false);
    let is_paused = ['a', 'b', 'c'].map(|name| {
        world.cluster(name).metadata.set_annotation(annotation::CONFIRMED.key, Some("Down"));
        Outage::among(&world.clusters).is_some()
    });
    assert_eq!(is_paused, [true, true, false]);
}
