//! Copies go when someone meant them to, and only then.

use anyhow::Result;
use eskadra_e2e::Case;
use eskadra_testbed::output_of;

const PLACED: &str = "
    - apply: {policy/main: {select: deployment/web, clusters: [member3]}, deployment/web: {}}
    - {expect: {deployment/web: {uid: {$save: UID}, annotations: {work.karmada.io/name: {$save: WORK}}}}, in: member3}
    - expect: {binding/web-deployment: {conditions: {FullyApplied: true}}}";

pub async fn a_work_deleted_by_hand_leaves_its_copy_running(case: &mut Case<'_>) -> Result<()> {
    case.play(PLACED).await?;
    case.play(
        "
        - {expect: {work/$WORK: {uid: {$save: OLD}}}, namespace: karmada-es-member3}
        - {delete: work/$WORK, namespace: karmada-es-member3}
        - {expect: {work/$WORK: {uid: {$not: $OLD}, conditions: {Applied: true}}}, namespace: karmada-es-member3}
        - {expect: {deployment/web: {uid: $UID}}, in: member3}",
    )
    .await
}

pub async fn orphaning_a_template_leaves_its_copies(case: &mut Case<'_>) -> Result<()> {
    case.play(PLACED).await?;
    // The garbage collector learns of new kinds every 30 s, and cannot orphan what it does not know.
    case.play(
        "
        - apply:
            binding/probe:
              metadata.ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: none, uid: $UID}]
              spec.resource: {apiVersion: v1, kind: Event, namespace: $NS, name: none}
        - {expect: {binding/probe: absent}, within: 90}",
    )
    .await?;
    case.kubectl("delete deployment web --cascade=orphan").await?;
    case.play(
        "
        - expect: {binding/web-deployment: {conditions: {FullyApplied: {reason: Orphaned}}}}
        - {expect: {deployment/web: {uid: $UID}}, in: member3, holds: 3}
        - delete: binding/web-deployment
        - {expect: {deployment/web: absent}, in: member3}",
    )
    .await
}

pub async fn a_hand_written_work_is_applied_and_removed(case: &mut Case<'_>) -> Result<()> {
    case.play(
        "
        - apply:
            work/$NS:
              spec.workload.manifests:
              - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NS, name: one}}
              - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NS, name: two}}
          namespace: karmada-es-member1
        - {expect: {configmap/one: {}, configmap/two: {}}, in: member1}
        - expect: {work/$NS: {metadata.finalizers: [karmada.io/execution-controller], status.manifestStatuses: [{}, {}]}}
          namespace: karmada-es-member1",
    )
    .await?;
    output_of(case.fleet.kubectl("hub").args([
        "delete",
        "wk",
        "-n",
        "karmada-es-member1",
        "--timeout=30s",
        &case.namespace,
    ]))
    .await?;
    case.play("- {expect: {configmap/one: absent, configmap/two: absent}, in: member1}").await
}
