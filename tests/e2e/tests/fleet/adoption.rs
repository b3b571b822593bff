//! Taking over what already runs, with no pod restarted: `eskadra promote`, and the move from Karmada.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use eskadra_e2e::{Case, Scratch};
use eskadra_testbed::{checkout, eventually, output_of};
use serde_json::{Value, json};

use crate::{refused, says};

fn deployment(replicas: u8) -> Value {
    let container = json!({"name": "app", "image": "shop/app:1", "envFrom": [{"configMapRef": {"name": "settings"}}, {"secretRef": {"name": "key"}}]});
    let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [container]}});
    let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": "web"}}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec})
}

/// The UIDs of a member's pods and ReplicaSets, once its Deployment has caught up.
async fn running(case: &Case<'_>, member: &str) -> Result<BTreeSet<String>> {
    case.kubectl_in(member, "rollout status deploy/web --timeout=60s").await?;
    Ok(case
        .kubectl_in(member, "get pods,rs -o jsonpath={.items[*].metadata.uid}")
        .await?
        .split(' ')
        .map(str::to_owned)
        .collect())
}

pub async fn promote_adopts_a_workload_with_its_dependencies(case: &mut Case<'_>) -> Result<()> {
    let scratch = Scratch::new()?;
    case.play("- {apply: {configmap/settings: , secret/key: , hpa/web: }, in: member2}").await?;
    case.kubectl_in("member2", &format!("apply -f {}", scratch.write(&deployment(2).to_string())?)).await?;
    case.kubectl_in("member2", "rollout restart deploy/web").await?;
    let before = eventually(60, async || {
        let running = running(case, "member2").await?;
        ensure!(running.len() == 4, "old pods are left");
        Ok(running)
    })
    .await?;

    let manifests = case.eskadra("promote deploy/web -C member2 --dry-run").await?;
    says(&manifests, &["kind: PropagationPolicy", "colour: red", "retain-replicas"])?;
    ensure!(!["b25l", "status", "uid", "last-applied"].iter().any(|word| manifests.contains(word)), "{manifests}");
    says(&case.eskadra(&format!("plan -f {} --summary", scratch.write(&manifests)?)).await?, &["2 to create"])?;
    ensure!(case.kubectl("get pp,deploy -o name").await?.is_empty(), "a dry run has written");

    refused(case.eskadra("promote deploy/web -C member1").await, &["member1 has no Deployment"])?;
    refused(case.eskadra("promote deploy/web -C member3").await, &["--member-context"])?;
    case.play("- apply: {configmap/settings: {data: {colour: blue}}}").await?;
    refused(case.eskadra("promote deploy/web -C member2").await, &["the hub has another ConfigMap"])?;
    case.play(
        "
        - delete: configmap/settings
        - apply: {override/tag: {select: deployment, rules: {all: {imageOverrider: [{component: Tag, operator: replace, value: other}]}}}}",
    )
    .await?;
    refused(case.eskadra("promote deploy/web -C member2").await, &["an override policy would change"])?;
    case.play("- delete: override/tag\n- apply: {policy/all: {select: configmap, spec.conflictResolution: Overwrite}}")
        .await?;
    refused(case.eskadra("promote deploy/web -C member2").await, &["would send ConfigMap", "to member1, member3 too"])?;
    case.play("- delete: policy/all").await?;

    case.eskadra("promote deploy/web -C member2").await?;
    ensure!(running(case, "member2").await? == before, "pods were restarted");
    refused(case.eskadra("promote deploy/web -C member2").await, &["a hub manages it already"])?;
    case.play(
        "
        - expect: {deployment/web: {status.readyReplicas: 2}}
        - patch: {secret/key: {data: {word: dHdv}}}
        - {expect: {secret/key: {data: {word: dHdv}}}, in: member2}",
    )
    .await
}

/// The members' objects are as Karmada leaves them, and the filter is the one in `docs/tasks/move-from-karmada.md`.
pub async fn karmadas_copies_are_taken_over_where_they_run(case: &mut Case<'_>) -> Result<()> {
    let (scratch, namespace, shares) = (Scratch::new()?, case.namespace.clone(), [("member1", 1), ("member3", 4)]);
    let mut before = Vec::new();
    for (member, share) in shares {
        case.play(&format!("- {{apply: {{configmap/settings: , secret/key: }}, in: {member}}}")).await?;
        let mut copy = deployment(share);
        copy["metadata"]["labels"] = json!({"karmada.io/managed": "true", "work.karmada.io/permanent-id": "old"});
        copy["metadata"]["annotations"] = json!({"resourcetemplate.karmada.io/managed-labels": "karmada.io/managed", "work.karmada.io/name": "web-1"});
        let words =
            format!("create --field-manager karmada-controller-manager -f {}", scratch.write(&copy.to_string())?);
        eventually(30, async || case.kubectl_in(member, &words).await).await?;
        before.push(running(case, member).await?);
    }

    // By free capacity, a fresh schedule would divide the replicas evenly over three members.
    let placement = json!({"replicaScheduling": {"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Weighted", "weightPreference": {"dynamicWeight": "AvailableReplicas"}}});
    let resource =
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "namespace": namespace, "name": "web", "uid": "old"});
    let stored = |kind: &str, name: &str, spec: Value| {
        let metadata = json!({
            "namespace": namespace, "name": name, "uid": "old", "resourceVersion": "7", "finalizers": ["karmada.io/gone"],
            "annotations": {"policy.karmada.io/applied-placement": placement.to_string()},
            "ownerReferences": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "old", "controller": true}],
        });
        let api_version =
            if kind == "ResourceBinding" { "work.karmada.io/v1alpha2" } else { "policy.karmada.io/v1alpha1" };
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec, "status": {}})
    };
    let clusters = shares.map(|(name, replicas)| json!({"name": name, "replicas": replicas}));
    let items = [
        stored(
            "ResourceBinding",
            "web-deployment",
            json!({"resource": resource, "replicas": 5, "clusters": clusters, "placement": placement}),
        ),
        stored(
            "PropagationPolicy",
            "web",
            json!({"resourceSelectors": [{"apiVersion": "apps/v1", "kind": "Deployment"}], "placement": placement}),
        ),
    ];
    let export = scratch.write(&json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string())?;
    let filter = checkout().join("hack/from-karmada.jq");
    let filtered = output_of(tokio::process::Command::new("jq").arg("-f").arg(filter).arg(export)).await?;
    case.kubectl(&format!("create -f {}", scratch.write(&filtered)?)).await?;
    case.play("- expect: {policy/web: {conditions: {Ready: true}}, binding/web-deployment: {conditions: {FullyApplied: {reason: Orphaned}}}}").await?;
    case.kubectl(&format!("apply -f {}", scratch.write(&deployment(5).to_string())?)).await?;
    case.play(
        "
        - expect: {deployment/web: {status.readyReplicas: 5}, binding/web-deployment: {conditions: {FullyApplied: true}}}
        - placed: {deployment/web: {member1: 1, member3: 4}}",
    )
    .await?;
    for ((member, _), before) in shares.into_iter().zip(before) {
        ensure!(running(case, member).await? == before, "pods were restarted in {member}");
        let marks = case.kubectl_in(member, "get deploy/web -o jsonpath={.metadata.annotations}").await?;
        ensure!(marks.contains("eskadra.dev/hub-id") && !marks.contains("managed-labels"), "{marks}");
    }
    Ok(())
}
