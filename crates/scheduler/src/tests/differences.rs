//! Eskadra's own answer to each kind of case in which it differs from Karmada on purpose.

use eskadra_api::MetaExt;
use eskadra_api::cluster::Taint;

use super::*;

#[test]
fn scaled_to_zero_it_stays_on_its_clusters() {
    for placement in [weighted(&[5, 5, 1]), dynamic()] {
        let (mut binding, fleet) = (binding(2, placement), fleet(&[5, 5, 1]));
        assert_eq!(run(&mut binding, &fleet), "a:1 b:1");
        binding.spec.replicas = Some(0);
        assert_eq!(run(&mut binding, &fleet), "a:0 b:0");
        binding.spec.reschedule_triggered_at = Some(at(1));
        assert_eq!(run(&mut binding, &fleet), "a:0 b:0");
    }
}

#[test]
fn a_tainted_cluster_keeps_its_replicas_and_gets_no_more() {
    for placement in [weighted(&[1, 1]), dynamic()] {
        let (mut binding, mut fleet) = (binding(4, placement), fleet(&[20, 20]));
        run(&mut binding, &fleet);
        fleet[0].spec.taints.push(Taint { key: "down".into(), ..Default::default() });
        binding.spec.replicas = Some(10);
        assert_eq!(run(&mut binding, &fleet), "a:2 b:8");
        fleet[0].spec.taints.clear();
        assert_eq!(run(&mut binding, &fleet), "a:2 b:8", "recovery alone moves nothing");
    }
}

#[test]
fn resource_models_are_passed_over_for_the_totals() {
    let mut fleet = fleet(&[0]);
    fleet[0].spec.resource_models =
        from_value(json!([{"grade": 0, "ranges": [{"name": "cpu", "min": 0, "max": 1}]}])).unwrap();
    let totals = json!({"allocatable": {"cpu": 9, "pods": 99}, "allocated": {"cpu": 2}, "allocating": {"cpu": 1}, "allocatableModelings": [{"grade": 0, "count": 9}]});
    (fleet[0].status.free_capacity, fleet[0].status.resource_summary) = (None, from_value(totals).unwrap());
    assert_eq!(said(&mut binding(6, dynamic()), &fleet), "a: 6 with capacity for 6");
}

/// a and b are alike, and much larger than c and d.
fn located() -> Vec<Cluster> {
    let mut fleet = fleet(&[900, 800, 2, 1, 999]);
    for (cluster, (place, zones)) in fleet.iter_mut().zip([("x", "1"), ("x", "1"), ("y", "2"), ("z", "3 4")]) {
        (cluster.spec.provider, cluster.spec.region) = (Some(place.into()), Some(place.into()));
        cluster.spec.zones = zones.split(' ').map(str::to_owned).collect();
        cluster.metadata.set_label("site", Some(place));
    }
    fleet
}

#[test]
fn spread_by_zone_provider_or_label_is_enforced() {
    let placed = |placement, constraints| run(&mut binding(3, spread(placement, constraints)), &located());
    let two = json!({"spreadByField": "cluster", "maxGroups": 2});
    assert_eq!(placed(json!({}), json!([{"spreadByField": "provider", "minGroups": 2}, two])), "a:3 c:3");
    assert_eq!(placed(json!({}), json!([{"spreadByField": "zone", "minGroups": 3}, two])), "a:3 d:3");
    assert_eq!(placed(json!({}), json!([{"spreadByLabel": "site", "maxGroups": 1}])), "a:3 b:3");
    assert_eq!(placed(dynamic(), json!([{"spreadByLabel": "site", "minGroups": 3}])), "a:1 c:1 d:1");
    assert_eq!(placed(weighted(&[9, 9, 1]), json!([{"spreadByLabel": "site", "minGroups": 2}])), "a:1 b:1 c:1");

    let refusal = |constraints| said(&mut binding(3, spread(json!({}), constraints)), &located());
    let too_many = refusal(json!([{"spreadByLabel": "site", "minGroups": 4}]));
    assert!(
        too_many.contains("asks for 4 by site, and the clusters that fit make 3")
            && too_many.ends_with("e: has no site to spread by")
    );
    assert!(
        refusal(json!([{"spreadByField": "provider", "minGroups": 3}, two])).starts_with("SchedulerError: no choice")
    );
}

#[test]
fn an_omitted_maximum_is_no_bound() {
    let placed = |constraints| run(&mut binding(1, spread(json!({}), constraints)), &located());
    assert_eq!(placed(json!([{"minGroups": 2}])), "a:1 b:1 c:1 d:1 e:1");
    assert_eq!(
        placed(json!([{"spreadByField": "region", "minGroups": 2}, {"spreadByField": "cluster"}])),
        "a:1 b:1 c:1"
    );
}

#[test]
fn a_result_below_a_minimum_is_admitted_to() {
    let reasons = said(&mut binding(1, spread(dynamic(), json!([{"minGroups": 2, "maxGroups": 2}]))), &fleet(&[9, 9]));
    assert!(reasons.starts_with("minGroups asks for 2 by cluster, but the replicas cover only 1"), "{reasons}");
}

#[test]
fn hundreds_of_regions_get_an_answer() {
    let regional = |n: usize| {
        let mut cluster = cluster(&format!("c{n:03}"), 5);
        (cluster.spec.region, cluster.spec.provider) = (Some(format!("r{}", n % 400)), Some(format!("p{}", n % 400)));
        cluster
    };
    let fleet: Vec<_> = (0..600).map(regional).collect();
    let placed = |field, regions: [u32; 2], clusters: [u32; 2]| {
        let constraints = json!([{"spreadByField": field, "minGroups": regions[0], "maxGroups": regions[1]}, {"minGroups": clusters[0], "maxGroups": clusters[1]}]);
        let mut binding = binding(1, spread(json!({}), constraints));
        (said(&mut binding, &fleet).starts_with("SchedulerError"), binding.spec.clusters.len())
    };
    assert_eq!(placed("region", [200, 300], [1, 250]), (false, 250));
    assert_eq!(placed("region", [100, 150], [301, 400]), (true, 0));
    assert_eq!(placed("provider", [200, 300], [1, 250]), (false, 250));
    assert_eq!(placed("provider", [300, 300], [1, 299]), (true, 0));
}

#[test]
fn an_autoscaled_workload_has_a_replica_in_each_weighted_cluster() {
    let aggregated = json!({"replicaScheduling": {"replicaDivisionPreference": "Aggregated"}});
    for (replicas, placement, expected) in [
        (1, weighted(&[9, 1]), "a:1 b:1"),
        (4, weighted(&[9, 1]), "a:4 b:1"),
        (1, dynamic(), "a:1 b:1"),
        (1, aggregated, "a:1"),
        (0, weighted(&[9, 1]), "a:0 b:0"),
    ] {
        let (mut web, fleet) = (binding(replicas, placement), fleet(&[9, 2, 0]));
        let plain = run(&mut web, &fleet);
        eskadra_api::MetaExt::set_annotation(&mut web.metadata, eskadra_api::annotation::AUTOSCALER, Some("web"));
        assert_eq!([run(&mut web, &fleet), run(&mut web, &fleet)], [expected; 2]);
        web.metadata.annotations = None;
        assert_eq!(run(&mut web, &fleet), plain);
    }
}
