//! What kubectl says on the hub is true of the fleet.

use anyhow::{Result, ensure};
use eskadra_e2e::Case;
use eskadra_testbed::eventually;

use crate::{refused, says};

pub async fn kubectl_waits_for_the_whole_fleet(case: &mut Case<'_>) -> Result<()> {
    case.play(
        "
        - apply:
            override/fault: {select: [deployment, statefulset], rules: {member3: {imageOverrider: [{component: Tag, operator: replace, value: broken}]}}}
        - expect: {override/fault: {conditions: {Ready: true}}}
        - apply:
            policy/divided: {select: deployment/divided, weights: {member1: 1, member3: 1}}
            policy/duplicated: {select: [deployment/duplicated, statefulset/db], clusters: [member1, member3]}
            deployment/divided: {spec.strategy: {rollingUpdate: {maxUnavailable: 0}}}
            deployment/duplicated:
            statefulset/db: {spec.podManagementPolicy: Parallel}
        - expect: {deployment/divided: {status.readyReplicas: 1}, deployment/duplicated: {status.readyReplicas: 2}, statefulset/db: {status.readyReplicas: 2}}",
    )
    .await?;
    for workload in ["deployment/divided", "deployment/duplicated", "statefulset/db"] {
        refused(case.kubectl(&format!("rollout status {workload} --timeout=2s")).await, &["timed out"])?;
    }
    refused(case.kubectl("wait --for=condition=Available deployment/divided --timeout=2s").await, &["timed out"])?;

    case.play("- delete: override/fault").await?;
    for workload in ["deployment/divided", "deployment/duplicated", "statefulset/db"] {
        case.kubectl(&format!("rollout status {workload} --timeout=60s")).await?;
    }
    case.kubectl("wait --for=condition=Available deployment --all --timeout=60s").await?;
    let table = case.kubectl("get deployment divided --no-headers").await?;
    ensure!(table.split_whitespace().take(4).eq(["divided", "2/2", "2", "2"]), "{table}");

    case.play("- patch: {deployment/divided: {image: 'shop/broken:2', spec.progressDeadlineSeconds: 2}}").await?;
    refused(case.kubectl("rollout status deployment/divided --timeout=60s").await, &["exceeded its progress deadline"])
}

pub async fn members_report_their_version_kinds_and_capacity(case: &mut Case<'_>) -> Result<()> {
    case.play(
        "
        - apply: {policy/main: {select: deployment/web}, deployment/web: {container.resources.limits: {example.com/$NS: 2}}}
        - expect:
            cluster/member1: &status
              status.kubernetesVersion: {$match: ^v1}
              status.nodeSummary: {totalNum: 2, readyNum: 2}
              status.resourceSummary: {allocatable: {cpu: '32', memory: 128Gi, pods: '220'}, allocated: {example.com/$NS: '4'}}
              status.apiEnablements: {$has: [{groupVersion: apps/v1, resources: {$has: [{name: deployments, kind: Deployment}]}}]}
            cluster/member3: *status",
    )
    .await?;
    let lease = "/apis/coordination.k8s.io/v1/namespaces/karmada-cluster/leases/member3";
    let first = case.kube("hub").get(lease).await?;
    eventually(30, async || {
        ensure!(case.kube("hub").get(lease).await?["spec"]["renewTime"] != first["spec"]["renewTime"], "no heartbeat");
        Ok(())
    })
    .await
}

pub async fn a_fight_over_a_field_is_slowed_down_and_reported(case: &mut Case<'_>) -> Result<()> {
    case.play(
        "- apply: {policy/main: {select: configmap}, configmap/one: {}}\n- {expect: {configmap/one: {}}, in: member1}",
    )
    .await?;
    let copy = format!("/api/v1/namespaces/{}/configmaps/one", case.namespace);
    eventually(90, async || {
        case.kube("member1").merge(&copy, &serde_json::json!({"data": {"colour": "green"}})).await?;
        says(&case.kubectl("get rb -o jsonpath={..message}").await?, &["repairs are slowed down"])
    })
    .await?;
    case.play("- {expect: {configmap/one: {data.colour: red}}, in: member1, within: 150}").await
}

pub async fn kubectl_fails_on_a_refusal_and_ends_under_lowered_replicas(case: &mut Case<'_>) -> Result<()> {
    case.play(
        "
        - apply: {override/small: {rules: {member3: {plaintext: [{path: /spec/replicas, operator: replace, value: 1}]}}}}
        - expect: {override/small: {conditions: {Ready: true}}}
        - apply:
            policy/divided: {select: [deployment/web, statefulset/db], weights: {member1: 1, member3: 1}}
            deployment/web: {replicas: 6}
            statefulset/db: {replicas: 4}
        - placed: {deployment/web: {member1: 3, member3: 1}}",
    )
    .await?;
    for workload in ["deployment/web", "statefulset/db"] {
        case.kubectl(&format!("rollout status {workload} --timeout=60s")).await?;
    }
    case.play(
        "
        - apply: {override/bad: {rules: {member3: {plaintext: [{path: /spec/template/spec/restartPolicy, operator: replace, value: Never}]}}}}
        - expect:
            deployment/web: {conditions: {Progressing: {reason: DeliveryFailed}}}
            binding/db-statefulset: {conditions: {FullyApplied: {reason: FullyAppliedFailed}}}",
    )
    .await?;
    for workload in ["deployment/web", "statefulset/db"] {
        refused(case.kubectl(&format!("rollout status {workload} --timeout=2s")).await, &["timed out"])?;
    }
    case.play("- patch: {deployment/web: {spec.progressDeadlineSeconds: 8}}").await?;
    refused(case.kubectl("rollout status deployment/web --timeout=60s").await, &["exceeded its progress deadline"])
}

/// A restore is played by giving a Work back the stamp that it had.
pub async fn a_restored_work_is_behind_only_if_it_differs(case: &mut Case<'_>) -> Result<()> {
    case.play(
        "
        - apply: {policy/main: {select: deployment/web, clusters: [member3]}, deployment/web: {}}
        - {expect: {deployment/web: {annotations: {eskadra.dev/written: {$save: STAMP}, work.karmada.io/name: {$save: WORK}}}}, in: member3}
        - patch: {deployment/web: {replicas: 3}}
        - expect: {deployment/web: {status.readyReplicas: 3}}
        - {patch: {work/$WORK: {annotations: {eskadra.dev/written: $STAMP}}}, namespace: karmada-es-member3}
        - {expect: {deployment/web: {annotations: {eskadra.dev/written: $STAMP}}}, in: member3}
        - expect: {binding/web-deployment: {conditions: {FullyApplied: true}}}
        - {patch: {deployment/web: {replicas: 5, annotations: {eskadra.dev/written: '9999999999999'}}}, in: member3}
        - {expect: {work/$WORK: {conditions: {Applied: {reason: HubIsBehind}}}}, namespace: karmada-es-member3}
        - {expect: {deployment/web: {replicas: 5}}, in: member3}",
    )
    .await
}
