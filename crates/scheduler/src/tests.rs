use eskadra_api::cluster::Taint;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

const NAMES: [&str; 5] = ["a", "b", "c", "d", "e"];

fn fleet(size: usize) -> Vec<Cluster> {
    let served = json!([{"groupVersion": "apps/v1", "resources": [{"name": "deployments", "kind": "Deployment"}]}]);
    let cluster =
        |name| json!({"metadata": {"name": name}, "spec": {"syncMode": "Push"}, "status": {"apiEnablements": served}});
    NAMES[..size].iter().map(|name| serde_json::from_value(cluster(name)).unwrap()).collect()
}

fn weighted(replicas: i32, weights: &[i64]) -> Binding {
    let entry = |(name, weight)| json!({"targetCluster": {"clusterNames": [name]}, "weight": weight});
    let list: Vec<_> = NAMES.iter().zip(weights).map(entry).collect();
    let spec = json!({
        "resource": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        "replicas": replicas,
        "placement": {"replicaScheduling": {"weightPreference": {"staticWeightList": list}}},
    });
    serde_json::from_value(json!({"metadata": {}, "spec": spec})).unwrap()
}

fn run(binding: &mut Binding, fleet: &[Cluster]) -> Scheduling {
    schedule(binding, Mobility::Free, &fleet.iter().collect::<Vec<_>>())
}

fn shares(binding: &Binding) -> Vec<(&str, i32)> {
    binding.spec.clusters.iter().map(|target| (target.name.as_str(), target.share())).collect()
}

#[test]
fn a_failed_run_moves_nothing_and_gives_each_clusters_cause() {
    let (mut binding, mut fleet) = (weighted(10, &[70, 30]), fleet(3));
    run(&mut binding, &fleet);
    fleet[2].status.api_enablements.clear();
    let only_c = ClusterAffinity { cluster_names: vec!["c".into()], exclude: vec!["a".into()], ..Default::default() };
    binding.spec.placement.as_mut().unwrap().cluster_affinity = Some(only_c);

    let message = "no cluster fits: a: is ruled out by exclude; b: is ruled out by clusterNames; c: does not serve apps/v1 Deployment";
    assert_eq!(run(&mut binding, &fleet), Scheduling::Failed { reason: "NoClusterFit", message: message.into() });
    assert_eq!(shares(&binding), [("a", 7), ("b", 3)]);
}

#[test]
fn scaled_to_zero_it_stays_on_its_clusters() {
    let mut binding = weighted(2, &[5, 5, 1]);
    run(&mut binding, &fleet(3));
    binding.spec.replicas = Some(0);
    run(&mut binding, &fleet(3));
    assert_eq!(shares(&binding), [("a", 0), ("b", 0)]);
}

#[test]
fn a_tainted_cluster_keeps_its_replicas_and_gets_no_more() {
    let (mut binding, mut fleet) = (weighted(4, &[1, 1]), fleet(2));
    run(&mut binding, &fleet);
    fleet[0].spec.taints.push(Taint { key: "down".into(), ..Default::default() });
    binding.spec.replicas = Some(10);
    run(&mut binding, &fleet);
    assert_eq!(shares(&binding), [("a", 2), ("b", 8)]);

    fleet[0].spec.taints.clear();
    run(&mut binding, &fleet);
    assert_eq!(shares(&binding), [("a", 2), ("b", 8)], "recovery alone moves nothing");
}

#[test]
fn another_schedulers_binding_is_left_alone() {
    let mut binding = weighted(4, &[1]);
    binding.spec.scheduler_name = Some("custom".into());
    assert_eq!((run(&mut binding, &fleet(1)), shares(&binding)), (Scheduling::NotRun, vec![]));
}

#[test]
fn a_jobs_work_is_never_shared_out_twice() {
    let fleet = fleet(2);
    let after = |binding: &mut Binding, mobility| {
        let outcome = schedule(binding, mobility, &Vec::from_iter(&fleet));
        (matches!(outcome, Scheduling::Placed { .. }), binding.spec.clusters.iter().map(TargetCluster::share).sum())
    };
    let mut job = weighted(2, &[1, 1]);
    assert_eq!(after(&mut job, Mobility::Indivisible), (false, 0));
    assert_eq!(after(&mut job, Mobility::SharedOnce), (true, 2));
    assert_eq!(after(&mut job, Mobility::SharedOnce), (true, 2));
    job.spec.replicas = Some(3);
    assert_eq!(after(&mut job, Mobility::SharedOnce), (false, 2));
    assert_eq!(after(&mut job, Mobility::Finished), (false, 2));
    assert_eq!(after(&mut weighted(3, &[1]), Mobility::Indivisible), (true, 3));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn shares_add_up_whatever_the_order_and_then_stay(
        replicas in prop_oneof![0..20, 0..=i32::MAX],
        weights in prop::collection::vec(prop_oneof![1..5i64, 1..=i64::MAX], 0..=5),
        shuffled in Just(fleet(5)).prop_shuffle(),
    ) {
        let (mut first, mut second) = (weighted(replicas, &weights), weighted(replicas, &weights));
        run(&mut first, &fleet(5));
        prop_assert_eq!(shares(&first).iter().map(|(_, share)| share).sum::<i32>(), replicas);
        for _ in 0..2 {
            run(&mut second, &shuffled);
            prop_assert_eq!(&first, &second);
        }
    }
}
