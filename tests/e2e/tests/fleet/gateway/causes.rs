//! Why pods do not run, as the hub tells it.

use anyhow::{Result, ensure};
use eskadra_e2e::Case;
use eskadra_testbed::eventually;

use crate::says;

const IMAGE: &str = "the image registry.example/broken:1 cannot be pulled: the registry does not have it";

pub async fn a_cause_shows_wherever_a_workload_does_and_goes_with_its_mend(case: &mut Case<'_>) -> Result<()> {
    case.play(
        "
        - apply:
            policy/main: {select: [deployment, statefulset, job], clusters: [member1, member3]}
            deployment/web: {image: 'registry.example/broken:1'}
            statefulset/db: {container.envFrom: [{configMapRef: {name: settings}}]}
            job/large: {image: unschedulable}
        - expect:
            binding/web-deployment: {status.aggregatedStatus: [&pull {causes: [{reason: ImagePull}]}, *pull]}
            binding/db-statefulset: {status.aggregatedStatus.1.causes: [{message: the ConfigMap settings is missing}]}
            binding/large-job: {status.aggregatedStatus.1.causes: [{reason: Unschedulable}]}
            deployment/web: {conditions: {Progressing: {message: {$match: 'member1 .the image .* member3 .the same'}}}}
          within: 60",
    )
    .await?;
    eventually(30, async || says(&case.kubectl("describe deployment web").await?, &["PodsFailing", IMAGE])).await?;
    says(&case.eskadra("explain deploy/web").await?, &[IMAGE, "Correct that"])?;
    says(&case.eskadra("status").await?, &[&format!("unhealthy in member1, member3: {IMAGE}")])?;
    case.play(
        "
        - patch: {deployment/web: {image: 'registry.example/shop/app:1'}}
        - {expect: {binding/web-deployment: {status.aggregatedStatus: [&well {health: Healthy, causes: null}, *well]}}, within: 60}",
    )
    .await
}

pub async fn a_failed_rollout_names_its_cause_without_what_is_injected(case: &mut Case<'_>) -> Result<()> {
    case.play(
        "
        - apply:
            clusteroverride/$NS:
              select: {apiVersion: apps/v1, kind: Deployment, namespace: $NS}
              rules: {all: {imageOverrider: [{component: Registry, operator: replace, value: hunter2.example}]}}
            policy/main: {select: deployment, clusters: [member3]}
            rollout/web: {select: deployment/web, spec.stages: [{name: all}], spec.progressDeadline: 25s}
        - expect: {clusteroverride/$NS: {conditions: {Ready: true}}}
        - apply: {deployment/web: {}}
        - {expect: {binding/web-deployment: {status.rollout.phase: Complete}}, within: 60}
        - patch: {deployment/web: {image: 'registry.example/broken:1'}}
        - expect: {binding/web-deployment: {status.rollout.message: {$match: 'not healthy within .*broken:1 cannot be pulled'}}}
          within: 90",
    )
    .await?;
    let readable = case.kubectl("get rb,releases,events,deploy --output=yaml").await?;
    ensure!(!readable.contains("hunter2"), "{readable}");
    Ok(())
}
