//! One decision, by the size of the fleet. Each cluster has three classes of nodes, in twelve bins.
#![expect(clippy::unwrap_used, reason = "the inputs are constants")]

use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};
use eskadra_api::binding::BindingSpec;
use eskadra_api::cluster::Cluster;
use eskadra_scheduler::{Member, Offer, Request, Run, decide};
use serde_json::{Value, from_value, json};

fn cluster(n: u32) -> Cluster {
    let bin = |at: u32| {
        let cpu = 1 + n.wrapping_mul(2_654_435_761).rotate_left(at) % 30;
        let list =
            |nodes: u32| json!({"cpu": cpu * nodes, "memory": format!("{}Gi", 3 * cpu * nodes), "pods": 90 * nodes});
        json!({"nodes": 5, "free": list(5), "largest": list(1)})
    };
    let class =
        |at: u32| json!({"labels": {"pool": at.to_string()}, "bins": Value::from_iter((4 * at..4 * at + 4).map(bin))});
    let served = |version: String| json!({"groupVersion": version, "resources": [{"name": "deployments", "kind": "Deployment"}]});
    let versions =
        ["admissionregistration.k8s.io/v1", "apiextensions.k8s.io/v1", "apps/v1"].map(str::to_owned).into_iter();
    let apis = Value::from_iter(versions.chain((0..20).map(|group| format!("group{group}.io/v1"))).map(served));
    from_value(json!({
        "metadata": {"name": format!("cluster-{n:05}")},
        "spec": {"syncMode": "Push", "region": format!("region-{}", n % 400), "zones": [format!("zone-{}", n % 400)]},
        "status": {"apiEnablements": apis, "room": {"nodeClasses": Value::from_iter((0..3).map(class))}},
    }))
    .unwrap()
}

fn decisions(criterion: &mut Criterion) {
    let clusters: Vec<Cluster> = (0..10_000).map(cluster).collect();
    let offers: Vec<Offer> = clusters.iter().map(Offer::of).collect();
    let members: Vec<Member> = clusters.iter().zip(&offers).map(|(cluster, offer)| Member { cluster, offer }).collect();
    let dynamic = json!({"weightPreference": {"dynamicWeight": "AvailableReplicas"}});
    let heaviest = json!({"weightPreference": {"staticWeightList": [{"targetCluster": {}, "weight": i64::MAX}]}});
    let spread = |field| json!({"replicaScheduling": dynamic, "spreadConstraints": [{"spreadByField": field, "minGroups": 200}, {}]});
    let mut measure = |name: &str, size: usize, replicas: i32, placement: Value| {
        let spec: BindingSpec = from_value(json!({
            "resource": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}, "replicas": replicas,
            "replicaRequirements": {"resourceRequest": {"cpu": "500m", "memory": "1Gi"}}, "placement": placement,
        }))
        .unwrap();
        let (peers, full) = &Default::default();
        let request = Request {
            spec: &spec,
            other_versions: &[],
            run: Run::Steady,
            group: None,
            peers,
            full,
            is_autoscaled: false,
        };
        assert!(decide(&request, &members[..size]).clusters.is_ok());
        let id = BenchmarkId::new(name, size);
        criterion.bench_with_input(id, &members[..size].to_vec(), |bencher, members| {
            bencher.iter(|| decide(&request, members))
        });
    };
    for size in [10, 100, 1000, 10_000] {
        measure("dynamic weight", size, 1000, json!({"replicaScheduling": dynamic}));
    }
    measure("two billion replicas at the largest weight", 1000, 2_000_000_000, json!({"replicaScheduling": heaviest}));
    measure("200 of 400 regions", 1000, 1000, spread("region"));
    measure("200 of 400 zones", 1000, 1000, spread("zone"));
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(30).measurement_time(std::time::Duration::from_secs(2)).warm_up_time(std::time::Duration::from_secs(1));
    targets = decisions
}
criterion_main!(benches);
