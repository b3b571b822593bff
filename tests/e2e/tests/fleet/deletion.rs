//! Copies go when someone meant them to, and only then.

use anyhow::{Result, ensure};
use eskadra_e2e::Case;
use eskadra_testbed::{eventually, output_of};
use serde_json::json;

/// The garbage collector learns of new kinds every 30 s, and neither orphans nor waits for what it does not know.
pub const COLLECTOR_KNOWS_BINDINGS: &str = "
    - apply:
        binding/probe:
          metadata.ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: none, uid: $UID}]
          spec.resource: {apiVersion: v1, kind: Event, namespace: $NS, name: none}
    - {expect: {binding/probe: absent}, within: 90}";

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
    case.play(COLLECTOR_KNOWS_BINDINGS).await?;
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

pub async fn a_deletion_in_the_foreground_waits_for_the_copies(case: &mut Case<'_>) -> Result<()> {
    case.play(PLACED).await?;
    case.play(COLLECTOR_KNOWS_BINDINGS).await?;
    case.play("- {patch: {deployment/web: {metadata.finalizers: [example.com/slow]}}, in: member3}").await?;
    case.kubectl("delete deployment web --cascade=foreground --wait=false").await?;
    case.play(
        "
        - expect: {binding/web-deployment: {conditions: {FullyApplied: {reason: Removing, message: {$match: from member3$}}}}}
        - {expect: {deployment/web: {}}, holds: 3}
        - {patch: {deployment/web: {metadata.finalizers: null}}, in: member3}
        - {expect: {deployment/web: absent}, within: 60}
        - {expect: {deployment/web: absent}, in: member3, within: 0}",
    )
    .await
}

/// Plays the order that the hub gives when it decides on a removal just as a workload comes back.
pub async fn a_copy_that_is_needed_again_passes_to_a_new_work(case: &mut Case<'_>) -> Result<()> {
    case.play(
        "
        - apply:
            policy/main: {select: deployment/web, clusters: [member1, member3], spec.propagateDeps: true, annotations: {eskadra.dev/keep-together: 'true'}}
            configmap/web:
            service/web:
            deployment/web: {container.envFrom: [{configMapRef: {name: web}}]}
        - expect: {binding/web-service: &done {conditions: {FullyApplied: true}}, binding/web-configmap: *done, deployment/web: {status.readyReplicas: 4}}",
    )
    .await?;
    for (member, kind) in [("member1", "configmap"), ("member3", "configmap"), ("member3", "service")] {
        let (hub, path) = (case.kube("hub"), format!("/api/v1/namespaces/{}/{kind}s/web", case.namespace));
        let copy = eventually(30, async || case.kube(member).get(&path).await).await?;
        let name = copy["metadata"]["annotations"]["work.karmada.io/name"].as_str().unwrap_or_default();
        let work = format!("/apis/work.karmada.io/v1alpha1/namespaces/karmada-es-{member}/works/{name}");
        // The hub takes back a mark that it has not set, and may be quicker.
        let mark = json!({"metadata": {"annotations": {"eskadra.dev/remove": "IfUnused"}}});
        let old = eventually(60, async || hub.delete_unchanged(&work, &hub.merge(&work, &mark).await?).await).await?;
        eventually(30, async || {
            ensure!(hub.get(&work).await?["metadata"]["uid"] != old["metadata"]["uid"], "the Work is not replaced");
            Ok(())
        })
        .await?;
        ensure!(
            case.kube(member).get(&path).await?["metadata"]["uid"] == copy["metadata"]["uid"],
            "the {kind} was replaced"
        );
    }
    Ok(())
}
