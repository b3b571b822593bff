//! What holds through any series of outages, taints and broken clusters.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn placement(form: u8) -> Value {
    let mut one_of = duplicated("abc");
    one_of["spreadConstraints"] = json!([{"maxGroups": 1}]);
    [duplicated("abc"), divided("abc"), in_order("abc"), one_of][usize::from(form)].clone()
}

fn events() -> impl Strategy<Value = Vec<(u8, char, u64)>> {
    prop::collection::vec((0..6u8, prop::char::range('a', 'd'), prop::sample::select(vec![0, 100, 300, 1000])), 1..12)
}

fn play(world: &mut World, (event, name, seconds): (u8, char, u64)) {
    match event {
        0 | 1 => drop(world.set_ready(&name.to_string(), event == 1)),
        2 if world.cluster(name).spec.taints.iter().all(|taint| taint.key != "outage") => {
            world.taint(name, "outage");
        }
        2 | 3 => world.cluster(name).spec.taints.retain(|taint| taint.key != "outage"),
        4 => drop(world.broken.insert(name.to_string())),
        _ => drop(world.broken.remove(&name.to_string())),
    }
    world.after(seconds);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 96, ..ProptestConfig::default() })]

    #[test]
    fn a_copy_is_always_left_and_all_is_well_once_the_fleet_is(form in 0..4u8, events in events()) {
        let mut world = World::new(placement(form), json!({"cluster": {}, "application": {"decisionConditions": {}}}));
        for event in events {
            play(&mut world, event);
            prop_assert!(world.works.values().any(|work| !work.metadata.is_deleting()));
            prop_assert!(world.binding.spec.clusters.iter().map(|target| target.share()).sum::<i32>() >= 4);
        }
        world.clusters.iter_mut().for_each(|cluster| cluster.spec.taints.retain(|taint| taint.key != "outage"));
        world.breaks_in("").set_ready("abcd", true).after(MINUTE);
        prop_assert_eq!(world.phases(), []);
        prop_assert!(world.works.keys().eq(world.binding.spec.clusters.iter().map(|target| &target.name)));
    }

    #[test]
    fn directly_never_has_two_copies(form in 2..4u8, events in events()) {
        let mut world = World::new(placement(form), json!({"cluster": {"purgeMode": "Directly"}}));
        world.binding.metadata.set_annotation(annotation::FENCE_TIMEOUT.key, Some("never"));
        for event in events {
            play(&mut world, event);
            prop_assert!(world.works.len() <= 1, "{:?}", world.binding);
        }
    }
}
