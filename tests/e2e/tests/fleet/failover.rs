//! A member dies, or the hub only thinks so. An outage takes long, so each serves several workloads.

use anyhow::{Result, ensure};
use eskadra_e2e::Case;
use eskadra_testbed::{AGENT_PROCESS, Fleet, HUB_PROCESS, Power, Signal, eventually, output_of};
use serde_json::json;

use crate::outages::revive;
use crate::refused;

/// The shortest wait that the hub allows, which on this fleet is 29 s.
const SOON: &str = "annotations: {eskadra.dev/failover-after: 1s}";

async fn ensure_metric(fleet: &Fleet, line: &str) -> Result<()> {
    eventually(30, async || {
        ensure!(fleet.probe(HUB_PROCESS, "/metrics").await?.contains(&format!("\neskadra_{line}")), "no metric {line}");
        Ok(())
    })
    .await
}

/// It follows `docs/tasks/fail-over-or-drain.md`.
pub async fn a_push_member_dies_and_comes_back(case: &mut Case<'_>) -> Result<()> {
    let fleet = case.fleet;
    // While it shuts down, /readyz fails.
    fleet.processes.restart_with("member1-apiserver", Signal::KILL, "--shutdown-delay-duration=10m")?;
    eventually(120, async || case.kube("member1").text("/readyz").await).await?;
    fleet.wait_until_ready().await?;
    case.kubectl("apply -f samples/failover").await?;
    case.play(&format!(
        "
        - patch: {{policy/checkout: {{{SOON}}}}}
        - apply:
            policy/pinned: {{select: deployment/pinned, clusters: [member1], spec.failover.cluster: {{}}, {SOON}}}
            policy/everywhere: {{select: deployment/everywhere, spec.failover.cluster: {{}}, {SOON}}}
            policy/tolerant:
              select: deployment/tolerant
              weights: {{member1: 1, member2: 1}}
              placement.clusterTolerations: [{{key: cluster.karmada.io/not-ready, effect: NoExecute, tolerationSeconds: 1}}]
            policy/single:
              select: deployment/single
              placement.clusterAffinities: [{{affinityName: first, clusterNames: [member1]}}, {{affinityName: second, clusterNames: [member2]}}]
              spec.failover.cluster:
                purgeMode: Directly
                statePreservation: {{rules: [{{aliasLabelName: had, jsonPath: '{{.readyReplicas}}'}}, {{aliasLabelName: lost, jsonPath: '{{.nothing}}'}}]}}
              {SOON}
            deployment/pinned:
            deployment/everywhere:
            deployment/tolerant:
            deployment/single:"
    ))
    .await?;
    case.play(
        "
        - expect:
            deployment/checkout: {status.readyReplicas: 4}
            deployment/everywhere: {status.readyReplicas: 6}
            deployment/pinned: &both {status.readyReplicas: 2}
            deployment/tolerant: *both
            deployment/single: *both
          within: 90
        - {expect: {deployment/pinned: {uid: {$save: PINNED}}, deployment/everywhere: {uid: {$save: EVERYWHERE}}}, in: member1}",
    )
    .await?;

    fleet.processes.signal("member1-apiserver", Signal::TERM)?;
    case.play("- {expect: {cluster/member1: {conditions: {Ready: {message: '/readyz fails: shutdown'}}}}, within: 60}")
        .await?;
    Fleet::switch(&fleet.dir, "member1", Power::Off)?;
    case.play(
        "
        - expect:
            cluster/member1: {conditions: {Ready: {message: {$match: Connection refused}}}, spec.taints: [{effect: NoSchedule}]}
            deployment/pinned: {status.readyReplicas: {$in: [null, 0]}, conditions: {Available: Unknown}}
        - {expect: {deployment/checkout: {status.readyReplicas: 4}}, in: member2, within: 90}
        - expect:
            binding/checkout-deployment: {spec.clusters: [{name: member2, replicas: 4}], conditions: {FullyApplied: {reason: Removing}}}
            deployment/checkout: {status.readyReplicas: 4, conditions: {Available: true}}
            deployment/everywhere: {status.readyReplicas: 4, conditions: {Available: true}}
            binding/pinned-deployment:
              spec.clusters: [{name: member1}]
              conditions: {Evicting: {status: 'False', reason: Blocked}, FullyApplied: {message: {$match: not Ready since 2}}}
            binding/tolerant-deployment: {conditions: {Evicting: {reason: NotEnabled, message: {$match: spec.failover.cluster}}}}
            binding/single-deployment: {conditions: {Evicting: {reason: Purging, message: {$match: lost is not preserved.*--fenced}}}}
        - {expect: {deployment/single: absent, deployment/tolerant: {replicas: 1}}, in: member2, holds: 3}",
    )
    .await?;
    ensure_metric(fleet, "evictions_total{reason=\"ClusterNotReady\"}").await?;
    ensure!(case.kubectl("get events").await?.contains("EvictWorkloadFromClusterSucceed"), "no event");
    refused(fleet.run_eskadra("rebalance member1").await, &["member1 is not Ready"])?;
    refused(fleet.run_eskadra("confirm-down member2").await, &["member2 is Ready"])?;
    fleet.run_eskadra("confirm-down member1 --fenced").await?;
    case.play(
        "
        - expect: {binding/single-deployment: {spec.gracefulEvictionTasks: null}, deployment/single: {status.readyReplicas: 2}}
        - {expect: {deployment/single: {labels: {had: '2', lost: null}}}, in: member2}",
    )
    .await?;

    Fleet::switch(&fleet.dir, "member1", Power::On)?;
    fleet.wait_until_ready().await?;
    case.play(
        "
        - {placed: {deployment/checkout: {member2: 4}, deployment/single: [member2]}, within: 90, holds: 3}
        - expect:
            cluster/member1: {annotations: {eskadra.dev/confirmed: null}}
            binding/pinned-deployment: &calm {status.evictions: null, conditions: {FullyApplied: true}}
            binding/checkout-deployment: *calm
            deployment/everywhere: {status.readyReplicas: 6}
          within: 90
        - {expect: {deployment/pinned: {uid: $PINNED}, deployment/everywhere: {uid: $EVERYWHERE}}, in: member1}",
    )
    .await?;
    let said = output_of(fleet.eskadra("rebalance member1").args(["--namespace", &case.namespace])).await?;
    ensure!(said.matches("is scheduled afresh").count() == 2, "{said}");
    case.play("- {placed: {deployment/checkout: {member1: 2, member2: 2}, deployment/single: [member1]}, within: 120}")
        .await
}

pub async fn a_pull_agent_falls_silent_and_comes_back(case: &mut Case<'_>) -> Result<()> {
    case.play(&format!(
        "
        - apply:
            policy/moves: {{select: deployment/moves, weights: {{member2: 1, member3: 1}}, spec.failover.cluster: {{}}, {SOON}}}
            policy/stays: {{select: deployment/stays, weights: {{member1: 1, member2: 1, member3: 1}}}}
            policy/dropped: {{select: configmap/dropped, clusters: [member2, member3]}}
            deployment/moves:
            deployment/stays: {{replicas: 3}}
            configmap/dropped:
        - expect: {{deployment/moves: {{status.readyReplicas: 2}}, deployment/stays: {{status.readyReplicas: 3}}}}
        - {{expect: {{deployment/stays: {{uid: {{$save: UID}}}}, configmap/dropped: {{}}}}, in: member3}}"
    ))
    .await?;
    case.fleet.processes.stop(AGENT_PROCESS, Signal::KILL)?;
    case.play(
        "
        - patch: {deployment/stays: {image: 'shop/app:2'}, policy/dropped: {clusters: [member2]}}
        - expect:
            cluster/member3: {conditions: {Ready: Unknown}, spec.taints: [{key: cluster.karmada.io/unreachable, effect: NoSchedule}]}
            deployment/stays: {status.readyReplicas: 2}
            binding/stays-deployment: {conditions: {FullyApplied: {status: Unknown, message: {$match: 'member3: not Ready since'}}}}
            binding/dropped-configmap: {conditions: {FullyApplied: {reason: Removing, message: {$match: 'member3: the old copy is not removed yet'}}}}
          within: 90
        - {placed: {deployment/moves: {member2: 2, member3: 1}}, within: 90}
        - expect: {deployment/moves: {status.readyReplicas: 2, conditions: {Available: true}}}",
    )
    .await?;
    revive(case.fleet).await?;
    case.play(
        "
        - {placed: {deployment/moves: {member2: 2}, configmap/dropped: [member2]}, within: 90, holds: 3}
        - expect: {deployment/stays: {status.readyReplicas: 3}, binding/dropped-configmap: {conditions: {FullyApplied: true}}}
        - {expect: {deployment/stays: {uid: $UID, image: 'shop/app:2', replicas: 1}}, in: member3}",
    )
    .await
}

pub async fn a_hub_that_is_cut_off_moves_nothing_unless_told_to(case: &mut Case<'_>) -> Result<()> {
    let (fleet, hub) = (case.fleet, case.kube("hub").clone());
    case.play(&format!(
        "
        - apply:
            policy/one: {{select: deployment/one, weights: {{member1: 1, member3: 1}}, spec.failover.cluster: {{}}, {SOON}}}
            policy/two: {{select: deployment/two, weights: {{member2: 1, member3: 1}}}}
            deployment/one:
            deployment/two:
            taintpolicy/$NS:
              spec:
                targetClusters: {{clusterNames: [member2]}}
                addOnConditions: [{{conditionType: Ready, operator: NotIn, statusValues: ['True']}}]
                removeOnConditions: [{{conditionType: Ready, operator: In, statusValues: ['True']}}]
                taints: [{{key: example.com/down, effect: NoExecute}}]
        - expect: {{deployment/one: {{status.readyReplicas: 2}}, deployment/two: {{status.readyReplicas: 2}}}}
        - {{expect: {{deployment/two: {{uid: {{$save: UID}}}}}}, in: member2}}"
    ))
    .await?;
    let paths = ["member1", "member2"].map(|name| format!("/api/v1/namespaces/karmada-cluster/secrets/{name}"));
    let sound = [hub.get(&paths[0]).await?["data"].take(), hub.get(&paths[1]).await?["data"].take()];
    let checks = async {
        hub.merge(&paths[0], &json!({"data": {"token": sound[1]["token"]}})).await?;
        hub.merge(&paths[1], &json!({"data": {"caBundle": sound[0]["caBundle"]}})).await?;
        case.play(
            "
            - expect:
                cluster/member1: {conditions: {Ready: {message: {$match: '401'}}, EvictionPaused: true}}
                cluster/member2: {conditions: {Ready: {message: {$match: certificate}}, EvictionPaused: {message: {$match: 2 of 3}}}}
                binding/one-deployment: &paused {conditions: {Evicting: {reason: Paused}}}
                binding/two-deployment: *paused
              within: 90
            - {placed: {deployment/one: {member1: 1, member3: 1}, deployment/two: {member2: 1, member3: 1}}, holds: 32}",
        )
        .await?;
        ensure_metric(fleet, "eviction_paused 1").await?;
        fleet.run_eskadra("confirm-down member1").await?;
        case.play("- placed: {deployment/one: {member1: 1, member3: 2}, deployment/two: {member2: 1, member3: 1}}")
            .await
    };
    let result = checks.await;
    for (path, data) in paths.iter().zip(sound) {
        hub.merge(path, &json!({"data": data})).await?;
    }
    result?;
    fleet.wait_until_ready().await?;
    ensure_metric(fleet, "eviction_paused 0").await?;
    case.play(
        "
        - placed: {deployment/one: {member3: 2}, deployment/two: {member2: 1, member3: 1}}
        - {expect: {deployment/two: {uid: $UID}}, in: member2}
        - expect: {cluster/member2: {spec.taints: null, status.conditions: {$not: {$has: [{type: EvictionPaused}]}}}}",
    )
    .await
}
