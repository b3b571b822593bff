//! What a workload's claims allow the scheduler.

use eskadra_api::{MetaExt, annotation};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn only(clusters: &[&str]) -> Value {
    json!({"clusterAffinity": {"clusterNames": clusters}})
}

fn record(binding: &mut Binding, claims: &Value, clusters: &[&str], newest: &[&str]) {
    let claims = Value::from_iter(clusters.iter().map(|name| (*name, claims.clone())));
    binding.metadata.set(annotation::DATA, Some(&from_value(json!({"claims": claims, "newest": newest})).unwrap()));
}

/// It has run under `placement`, with these claims in each of its clusters.
fn running(replicas: i32, placement: Value, claims: &Value) -> (Binding, Vec<Cluster>) {
    let (mut binding, fleet) = (binding(replicas, placement), fleet(&[99, 99, 99]));
    run(&mut binding, &fleet);
    let clusters = binding.spec.clusters.clone();
    let names = Vec::from_iter(clusters.iter().map(|target| target.name.as_str()));
    record(&mut binding, claims, &names, &names);
    (binding, fleet)
}

fn shared() -> Value {
    json!({"named": ["data"]})
}

fn of_replicas() -> Value {
    json!({"ofReplicas": ["data-db-0 to data-db-1"]})
}

fn edited(binding: &mut Binding, placement: Value, fleet: &[Cluster]) -> String {
    binding.spec.placement = from_value(placement).unwrap();
    run(binding, fleet)
}

#[test]
fn a_move_is_held_by_name_until_it_is_agreed_to_and_scales_meanwhile() {
    let (mut binding, fleet) = running(2, only(&["a"]), &shared());
    assert_eq!(edited(&mut binding, only(&["b"]), &fleet), "a:2");
    assert_eq!(
        said(&mut binding, &fleet),
        "HeldByData: it would leave its claims behind: data in a. \
         To move without their data, annotate the template or its policy eskadra.dev/move-without-data: \"true\""
    );
    binding.spec.replicas = Some(5);
    assert_eq!(run(&mut binding, &fleet), "a:5");
    binding.metadata.set(annotation::MOVE_WITHOUT_DATA, Some(&true));
    assert_eq!(run(&mut binding, &fleet), "b:5");
}

#[test]
fn a_cluster_can_be_added_but_a_move_in_two_steps_is_held() {
    let (mut binding, fleet) = running(2, only(&["a"]), &of_replicas());
    assert_eq!(edited(&mut binding, only(&["a", "b"]), &fleet), "a:2 b:2");
    record(&mut binding, &of_replicas(), &["a", "b"], &["a", "b"]);
    assert_eq!(edited(&mut binding, only(&["b"]), &fleet), "a:2 b:2");
    assert_eq!(run(&mut binding, &fleet[1..]), "b:2", "a has left the fleet, and nothing starts anew");
}

#[test]
fn weights_move_replicas_that_share_a_claim_and_not_those_that_have_their_own() {
    let reweighted = |claims| {
        let (mut binding, fleet) = running(4, weighted(&[1, 1]), &claims);
        edited(&mut binding, weighted(&[1, 3]), &fleet)
    };
    assert_eq!([reweighted(shared()), reweighted(of_replicas())], ["a:1 b:3", "a:2 b:2"]);
}

#[test]
fn going_back_is_free_unless_newer_data_would_stay() {
    let back = |newest: &str, home: &str| {
        let (mut binding, fleet) = running(1, only(&["b"]), &shared());
        record(&mut binding, &shared(), &["a", "b"], &[newest]);
        edited(&mut binding, only(&[home]), &fleet)
    };
    assert_eq!([back("a", "a"), back("b", "a"), back("a", "c")], ["a:1", "b:1", "b:1"]);
}

#[test]
fn from_zero_it_starts_on_its_newest_data_wherever_there_is_more_capacity() {
    let (mut binding, _) = running(1, dynamic(), &shared());
    record(&mut binding, &shared(), &["a", "b"], &["a"]);
    let scaled = [0, 1].map(|count| {
        binding.spec.replicas = Some(count);
        run(&mut binding, &fleet(&[1, 99]))
    });
    assert_eq!(scaled, ["a:0", "a:1"]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn scaling_is_never_held(weights in prop::collection::vec(1..9i64, 1..=3), counts in prop::collection::vec(0..12, 2..6)) {
        let (mut binding, fleet) = running(counts[0], weighted(&weights), &of_replicas());
        for count in counts {
            binding.spec.replicas = Some(count);
            let said = said(&mut binding, &fleet);
            prop_assert!(!said.starts_with("HeldByData"), "{said}");
            prop_assert_eq!(binding.spec.clusters.iter().map(|target| target.share()).sum::<i32>(), count);
        }
    }

    #[test]
    fn no_edit_takes_a_replica_from_its_claim(replicas in 1..9, edits in prop::collection::vec(prop::collection::vec(0..4i64, 3), 1..5)) {
        let (mut binding, fleet) = running(replicas, weighted(&[2, 1]), &of_replicas());
        let before = shares(&binding);
        for weights in edits {
            prop_assert_eq!(&edited(&mut binding, weighted(&weights), &fleet), &before);
        }
    }
}
