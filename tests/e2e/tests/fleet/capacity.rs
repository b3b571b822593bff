//! Placement by the free capacity that real nodes and NodePools have. Each test adds nodes that only its own pods tolerate.

use anyhow::{Result, ensure};
use eskadra_e2e::{Case, MEMBERS};
use eskadra_testbed::eventually;
use serde_json::{Value, json};

const BY_CAPACITY: &str = "division: {weightPreference: {dynamicWeight: AvailableReplicas}}";
const OWN_NODES: &str = "cpu: '1', pod.nodeSelector: {pool: $NS}, pod.tolerations: [{key: $NS, operator: Exists}]";

async fn add_node(case: &mut Case<'_>, member: &str, name: &str, ready: &str, spec: Value) -> Result<()> {
    let (name, mut spec) = (format!("$NS-{name}"), spec);
    spec["taints"] = json!([{"key": "$NS", "effect": "NoSchedule"}]);
    let status = json!({"allocatable": {"cpu": 2, "pods": 110}, "conditions": [{"type": "Ready", "status": ready}]});
    case.play(&format!("- {{apply: {{node/{name}: {{labels.pool: $NS, spec: {spec}}}}}, in: {member}}}")).await?;
    case.play(&format!("- {{patch: {{node/{name}: {{status: {status}}}}}, sub: status, in: {member}}}")).await
}

async fn expect_placed(case: &Case<'_>, wanted: [i64; 3]) -> Result<()> {
    let bindings = case.bindings().await?;
    let targets = || bindings.iter().filter_map(|binding| binding["spec"]["clusters"].as_array()).flatten();
    let found = MEMBERS.map(|member| {
        targets()
            .filter(|target| target["name"] == member)
            .filter_map(|target| target["replicas"].as_i64())
            .sum::<i64>()
    });
    ensure!(found == wanted, "the members have {found:?} replicas, and should have {wanted:?}");
    Ok(())
}

pub async fn a_burst_gets_each_place_once_and_a_new_node_wakes_the_rest(case: &mut Case<'_>) -> Result<()> {
    add_node(case, "member2", "down", "False", json!({})).await?;
    add_node(case, "member2", "cordoned", "True", json!({"unschedulable": true})).await?;
    for member in ["member1", "member3"] {
        add_node(case, member, "one", "True", json!({})).await?;
    }
    case.play("- expect: {cluster/member1: &seen {status.room.nodeClasses: {$has: [{labels: {pool: $NS}}]}}, cluster/member3: *seen}").await?;
    let deployments =
        Vec::from_iter((0..20).map(|n| format!("deployment/d{n}: {{replicas: 1, {OWN_NODES}}}"))).join(", ");
    case.play(&format!("- apply: {{{deployments}, policy/main: {{select: deployment, {BY_CAPACITY}}}}}")).await?;
    eventually(60, async || expect_placed(case, [2, 0, 2]).await).await?;
    // Long enough for the holds to end, so that only the counted pods keep the others out.
    case.play("- pause: 12").await?;
    expect_placed(case, [2, 0, 2]).await?;
    let table = case.kubectl("get rb -o jsonpath={..message}").await?;
    ensure!(table.contains("member1: capacity for 0 of 1; member2: capacity for 0 of 1"), "{table}");

    case.play("- {patch: {node/$NS-cordoned: {spec.unschedulable: null}}, in: member2}").await?;
    eventually(60, async || expect_placed(case, [2, 2, 2]).await).await
}

pub async fn a_cluster_with_no_such_node_takes_work_that_it_can_grow_for(case: &mut Case<'_>) -> Result<()> {
    add_node(case, "member1", "one", "True", json!({})).await?;
    let steps = format!(
        "
        - {{apply: {{crd/nodepools.karpenter.sh: {{spec.group: karpenter.sh, spec.scope: Cluster, spec.names: {{kind: NodePool, plural: nodepools}}}}}}, in: member3}}
        - apply:
            nodepool/$NS: {{spec: {{limits: {{cpu: 10}}, template: {{metadata: {{labels: {{pool: $NS}}}}, spec: {{taints: [{{key: $NS, effect: NoSchedule}}]}}}}}}}}
          in: member3
        - apply:
            policy/main:
              {{select: deployment, {BY_CAPACITY}, placement.clusterAffinities: [{{affinityName: own, clusterNames: [member1], overflowAffinities: [{{affinityName: cloud}}]}}]}}
            deployment/web: {{replicas: 5, {OWN_NODES}}}"
    );
    case.play(&steps).await?;
    case.play(
        "
        - expect: {binding/web-deployment: {conditions: {Scheduled: {reason: Unschedulable}}}, cluster/member1: {status.room.nodeClasses: {$has: [{labels: {pool: $NS}}]}}}
        - {patch: {nodepool/$NS: {status: {resources: {cpu: 6, a.io/gpu: 1}, conditions: [{type: Ready, status: 'True'}]}}}, sub: status, in: member3}
        - {placed: {deployment/web: {member1: 2, member3: 3}}, within: 60}
        - expect: {cluster/member3: {status.room: {nodePools: [{headroom: {cpu: '4', a.io/gpu: '11000'}}], awaitingNodes: {cpu: '3'}}}}
        - patch: {deployment/web: {replicas: 8}}
        - expect: {binding/web-deployment: {conditions: {Scheduled: {reason: Unschedulable}}}}
        - patch: {cluster/member2: {annotations: {eskadra.dev/headroom: 'cpu: 2'}}}
        - expect: {cluster/member2: {conditions: {HeadroomValid: {status: 'False', message: {$match: 'cpu: 2 is not'}}}}}
        - patch: {cluster/member2: {annotations: {eskadra.dev/headroom: cpu=2}}}
        - {placed: {deployment/web: {member1: 2, member2: 2, member3: 4}}, within: 60}
        - patch: {cluster/member2: {annotations: null}}",
    )
    .await
}
