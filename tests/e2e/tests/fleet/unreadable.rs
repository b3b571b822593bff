//! What cannot be read stops what depends on it, and nothing else.

use anyhow::Result;
use eskadra_e2e::Case;
use eskadra_testbed::eventually;
use serde_json::json;

use crate::says;

const DEPENDENCIES: &str = "resourcebinding.karmada.io/dependencies";

pub async fn an_override_that_is_too_deep_to_read_or_to_apply_stops_only_its_objects(
    case: &mut Case<'_>,
) -> Result<()> {
    // The test's own client could not parse these either.
    let scratch = tempfile::tempdir()?;
    let apply = async |case: &Case<'_>, steps: &str| {
        let file = scratch.path().join("override.json");
        let head =
            r#""apiVersion": "policy.karmada.io/v1alpha1", "kind": "OverridePolicy", "metadata": {"name": "site"}"#;
        let selector = r#"{"apiVersion": "v1", "kind": "ConfigMap", "name": "settings"}"#;
        let spec = format!(r#""resourceSelectors": [{selector}], "overriders": {{"plaintext": [{steps}]}}"#);
        std::fs::write(&file, format!(r#"{{{head}, "spec": {{{spec}}}}}"#))?;
        case.kubectl(&format!("apply --server-side --filename {}", file.display())).await
    };
    let nested = |above: usize, levels: usize| {
        let value = format!("{}1{}", r#"{"":"#.repeat(levels), "}".repeat(levels));
        format!(r#"{{"path": "/x{}", "operator": "add", "value": {value}}}"#, "/".repeat(above))
    };

    apply(case, &nested(0, 130)).await?;
    eventually(30, async || says(&case.kubectl("get op site -o jsonpath={..reason}").await?, &["Unreadable"])).await?;
    case.play(
        "
        - apply: {policy/main: {select: configmap, clusters: [member1, member3]}, configmap/settings: {}, configmap/other: {}}
        - expect:
            binding/settings-configmap:
              conditions: {FullyApplied: {reason: Unreadable, message: {$match: 'OverridePolicy .*/site cannot be read: it is nested'}}}
        - placed: {configmap/other: [member1, member3], configmap/settings: []}",
    )
    .await?;

    apply(case, &Vec::from_iter((0..150).map(|step| nested(90 * step, 90))).join(",")).await?;
    case.play("- expect: {binding/settings-configmap: {conditions: {FullyApplied: {message: {$match: more than 100 levels}}}}}").await?;

    apply(case, r#"{"path": "/data/colour", "operator": "replace", "value": "blue"}"#).await?;
    case.play(
        "
        - {expect: {configmap/settings: {data.colour: blue}}, in: [member1, member3]}
        - expect: {override/site: {conditions: {Ready: true}}}",
    )
    .await
}

pub async fn a_damaged_record_holds_a_workload_and_its_dependencies(case: &mut Case<'_>) -> Result<()> {
    case.play(
        "
        - apply:
            policy/main: {select: deployment/web, clusters: [member1, member3], spec.propagateDeps: true}
            configmap/settings:
            deployment/web: {container.envFrom: [{configMapRef: {name: settings}}]}
        - expect: {deployment/web: {status.readyReplicas: 4}}
        - {expect: {configmap/settings: {uid: {$save: UID}}}, in: member3}
        - apply:
            rollout/main:
              select: deployment/web
              spec.stages: [{name: staging, clusters: {clusterNames: [member1]}}, {name: production, approval: Manual}]
        - expect: {binding/web-deployment: {status.rollout.phase: Complete}}
        - patch: {configmap/settings: {data.colour: blue}}
        - {expect: {binding/web-deployment: {status.rollout.phase: WaitingForApproval}}, within: 60}",
    )
    .await?;
    let (hub, namespace) = (case.kube("hub").clone(), case.namespace.clone());
    let copy = case.kube("member3").get(&format!("/apis/apps/v1/namespaces/{namespace}/deployments/web")).await?;
    let work = copy["metadata"]["annotations"]["work.karmada.io/name"].as_str().unwrap_or_default();
    let release = format!("/apis/eskadra.dev/v1alpha1/namespaces/{namespace}/releases/web-deployment");
    let work = format!("/apis/work.karmada.io/v1alpha1/namespaces/karmada-es-member3/works/{work}");
    for (path, [part, map, field], key) in [
        (release, ["spec", "state", "revisions"], "Release"),
        (work, ["metadata", "annotations", DEPENDENCIES], DEPENDENCIES),
    ] {
        let sound = hub.get(&path).await?[part][map][field].take();
        hub.merge(&path, &json!({part: {map: {field: "junk"}}})).await?;
        case.play(&format!(
            "
            - expect:
                binding/web-deployment: &held {{conditions: {{FullyApplied: {{reason: Unreadable, message: {{$match: {key}}}}}}}}}
                binding/settings-configmap: *held
            - {{expect: {{configmap/settings: {{uid: $UID, data.colour: red}}}}, in: member3, holds: 3}}"
        ))
        .await?;
        hub.merge(&path, &json!({part: {map: {field: sound}}})).await?;
        case.play("- expect: {binding/settings-configmap: {conditions: {FullyApplied: {reason: Staged}}}}").await?;
    }
    Ok(())
}
