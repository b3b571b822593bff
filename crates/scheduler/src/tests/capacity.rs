//! How many pods an [`Offer`] has capacity for.

use eskadra_api::MetaExt;
use eskadra_api::annotation::HEADROOM;

use super::*;
use crate::capacity::Demand;

fn offer(free_capacity: Value, headroom: Option<&str>) -> Offer {
    let mut cluster = cluster("a", 0);
    cluster.status.free_capacity = from_value(free_capacity).unwrap();
    cluster.metadata.set_annotation(HEADROOM, headroom);
    Offer::of(&cluster)
}

fn demand(requests: Value, node_claim: Value) -> Demand {
    let mut binding = binding(1, json!({}));
    binding.spec.replica_requirements =
        from_value(json!({"resourceRequest": requests, "nodeClaim": node_claim})).unwrap();
    Demand::of(&binding.spec)
}

fn affinity(key: &str, operator: &str, values: &[&str]) -> Value {
    json!({"hardNodeAffinity": {"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": operator, "values": values}]}]}})
}

#[test]
fn a_pod_counts_only_on_nodes_that_it_fits_and_may_use() {
    let free_capacity = json!({
        "commonLabels": {"os": "linux"}, "omittedLabels": ["rack"],
        "nodeClasses": [
            {"labels": {"cores": "4"}, "bins": [{"nodes": 3, "free": {"cpu": 9, "pods": 30}, "largest": {"cpu": 3, "pods": 10}}]},
            {"labels": {"cores": "64"}, "taints": [{"key": "gpu", "effect": "NoSchedule"}],
             "bins": [{"nodes": 1, "free": {"cpu": 64, "pods": 10, "a.io/gpu": 2}}]},
        ],
    });
    let (offer, two, tolerant) =
        (offer(free_capacity, None), json!({"cpu": 2}), json!({"tolerations": [{"operator": "Exists"}]}));
    for (requests, node_claim, expected) in [
        (&json!({}), Value::Null, 30),
        (&two, Value::Null, 3),
        (&json!({"cpu": 4}), Value::Null, 0),
        (&two, tolerant.clone(), 13),
        (&json!({"a.io/gpu": 1}), tolerant.clone(), 2),
        (&json!({"a.io/other": 1}), tolerant, 0),
        (&two, json!({"nodeSelector": {"os": "linux", "cores": "4", "rack": "any"}}), 3),
        (&two, json!({"nodeSelector": {"os": "windows"}}), 0),
        (&two, json!({"nodeSelector": {"unknown": "1"}}), 0),
        (&two, affinity("cores", "Lt", &["8"]), 3),
        (&two, affinity("cores", "Gt", &["8"]), 0),
        (&two, affinity("unknown", "DoesNotExist", &[]), 3),
    ] {
        assert_eq!(offer.fits(&demand(requests.clone(), node_claim.clone())), expected, "{requests} {node_claim}");
    }
}

#[test]
fn what_is_taken_leaves_no_capacity_in_the_gaps() {
    let bin = json!({"nodes": 2, "free": {"cpu": "3800m", "pods": 20}, "largest": {"cpu": "1900m", "pods": 10}});
    let (mut offer, one) =
        (offer(json!({"nodeClasses": [{"bins": [bin]}]}), None), demand(json!({"cpu": 1}), Value::Null));
    let mut take_one = || (offer.take(&one, 1), offer.fits(&one));
    assert_eq!([take_one(), take_one(), take_one()], [(true, 1), (true, 0), (false, 0)]);
}

#[test]
fn growth_counts_where_the_pod_could_run() {
    let requirements = json!([{"key": "team", "operator": "In", "values": ["a", "b"]}, {"key": "kubernetes.io/arch", "operator": "NotIn", "values": ["arm64"]}]);
    let free_capacity = json!({"nodePools": [{"name": "spot", "requirements": requirements, "headroom": {"cpu": 10}}], "awaitingNodes": {"cpu": 2}});
    let fits =
        |node_claim| offer(free_capacity.clone(), None).fits(&demand(json!({"cpu": 1, "memory": "1Gi"}), node_claim));
    let selector = |key: &str, value: &str| json!({"nodeSelector": {key: value}});
    assert_eq!(
        [
            Value::Null,
            selector("team", "a"),
            selector("topology.kubernetes.io/zone", "z"),
            affinity("team", "NotIn", &["a"])
        ]
        .map(fits),
        [8; 4]
    );
    assert_eq!(
        [
            selector("team", "c"),
            selector("kubernetes.io/arch", "arm64"),
            selector("own", "1"),
            affinity("team", "DoesNotExist", &[])
        ]
        .map(fits),
        [0; 4]
    );

    let stated = |text, requests| offer(json!({}), Some(text)).fits(&demand(requests, selector("own", "1")));
    assert_eq!(stated("cpu=6, memory=1Ti", json!({"cpu": 2, "ephemeral-storage": "1Gi"})), 3);
    assert_eq!([stated("cpu=6", json!({"a.io/gpu": 1})), stated("cpu=lots", json!({"cpu": 2}))], [0, 0]);
}

#[test]
fn a_pool_has_a_device_only_if_it_lists_it_or_is_tainted_with_its_name() {
    let gpus = demand(json!({"cpu": 1, "a.io/gpu": 1}), json!({"tolerations": [{"operator": "Exists"}]}));
    let fits = |headroom: Value, taint: &str| {
        let pool = json!({"name": "spot", "headroom": headroom, "taints": [{"key": taint, "effect": "NoSchedule"}]});
        offer(json!({"nodePools": [pool]}), None).fits(&gpus)
    };
    assert_eq!(fits(json!({"cpu": 9}), "team"), 0);
    assert_eq!(fits(json!({"cpu": 9, "a.io/gpu": 2}), "team"), 2);
    assert_eq!(fits(json!({"cpu": 9}), "a.io/gpu"), 9);
}

#[test]
fn only_so_many_resources_of_a_member_are_kept_and_the_usual_ones_first() {
    let mut free = Value::from_iter((0..5000).map(|n| (format!("a{n:04}"), 1)));
    (free["cpu"], free["pods"]) = (json!(3), json!(9));
    let offer = offer(json!({"nodeClasses": [{"bins": [{"nodes": 1, "free": free}]}]}), None);
    assert_eq!(["cpu", "a0000", "a4999"].map(|name| offer.fits(&demand(json!({name: 1}), Value::Null))), [3, 1, 0]);
}
