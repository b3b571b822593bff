//! Staged rollouts. member1 is staging; member2 and the pull member member3 are production.

use anyhow::{Result, ensure};
use eskadra_e2e::{Case, Scratch};
use eskadra_testbed::{HUB_PROCESS, checkout, eventually, output_of};
use serde_json::json;

use crate::credentials::acting_as;
use crate::plan::plan_of;
use crate::{refused, says};

const OLD: &str = "registry.example/shop/app:1";

/// Runs `web` with the ConfigMap `settings` everywhere, and then puts it under a policy whose production has `gates`.
pub async fn stage_web(case: &mut Case<'_>, propagation: &str, gates: &str) -> Result<()> {
    case.play(&format!(
        "
        - apply:
            policy/main: {{{propagation}}}
            configmap/settings:
            deployment/web: {{replicas: 1, container.envFrom: [{{configMapRef: {{name: settings}}}}]}}
        - expect: {{deployment/web: {{status.readyReplicas: {{$min: 2}}, conditions: {{Progressing: {{reason: NewReplicaSetAvailable}}}}}}}}
        - {{expect: {{configmap/settings: {{}}}}, in: [member1, member3]}}
        - apply:
            rollout/main:
              select: deployment
              spec.stages:
              - {{name: staging, clusters: {{clusterNames: [member1]}}}}
              - {{name: production, clusters: {{clusterNames: [member2, member3]}}, {gates}}}
        - expect: {{binding/web-deployment: {{status.rollout.phase: Complete}}}}"
    ))
    .await
}

async fn reaches(case: &mut Case<'_>, phase: &str, message: &str) -> Result<()> {
    let report = json!({"phase": phase, "message": {"$match": message}});
    case.play(&format!("- {{expect: {{binding/web-deployment: {{status.rollout: {report}}}}}, within: 60}}")).await
}

pub async fn a_broken_image_override_or_configmap_stops_in_staging_and_is_rolled_back(
    case: &mut Case<'_>,
) -> Result<()> {
    stage_web(case, "select: deployment, spec.propagateDeps: true", "maxConcurrent: 1").await?;
    // Adding the policy has changed no copy.
    case.play("- {expect: {deployment/web: {metadata.generation: 1}}, in: members, holds: 2}").await?;
    let untouched = "{deployment/web: {annotations: {deployment.kubernetes.io/revision: '1'}}, configmap/settings: {data.colour: red}}";

    let tag = "{all: {imageOverrider: [{component: Tag, operator: replace, value: broken}]}}";
    let in_namespace = "{apiVersion: apps/v1, kind: Deployment, namespace: $NS}";
    for (change, seen, revert) in [
        (
            "patch: {deployment/web: {image: broken}}".to_owned(),
            "deployment/web: {image: broken}",
            format!("patch: {{deployment/web: {{image: '{OLD}'}}}}"),
        ),
        (
            format!("apply: {{clusteroverride/$NS: {{select: {in_namespace}, rules: {tag}}}}}"),
            "deployment/web: {image: {$match: ':broken'}}",
            "delete: clusteroverride/$NS".to_owned(),
        ),
        (
            "patch: {configmap/settings: {data.colour: broken}}".to_owned(),
            "configmap/settings: {data.colour: broken}",
            "patch: {configmap/settings: {data.colour: red}}".to_owned(),
        ),
    ] {
        case.play(&format!(
            "
            - {change}
            - {{expect: {{{seen}}}, in: member1}}
            - {{expect: {{deployment/web: {{status.unavailableReplicas: 1}}}}, in: member1}}
            - expect: {{deployment/web: {{status.updatedReplicas: 1, conditions: {{Progressing: {{reason: ReplicaSetUpdated}}}}}}}}
            - {{expect: {untouched}, in: [member2, member3], holds: 2}}
            - patch: {{rollout/main: {{spec.onFailure: Rollback, spec.progressDeadline: 1s}}}}"
        ))
        .await?;
        reaches(case, "RolledBack", "the members differ from the template.*member1 was not healthy within 1s").await?;
        refused(case.eskadra("rollout status deploy/web").await, &["the rollout has failed"])?;
        refused(case.kubectl("rollout status deploy/web --timeout=20s").await, &["exceeded its progress deadline"])?;
        case.play(&format!(
            "
            - expect:
                configmap/settings: {{data.colour: red}}
                deployment/web: {{image: '{OLD}', status.replicas: 1, status.updatedReplicas: 1, status.readyReplicas: 1}}
              in: member1
            - patch: {{rollout/main: {{spec.progressDeadline: 10m}}}}
            - {{expect: {{rollout/main: {{spec.progressDeadline: 10m, status.observedGeneration: {{$min: 3}}}}}}, holds: 1}}
            - {revert}"
        ))
        .await?;
        reaches(case, "Complete", "").await?;
    }
    case.play(&format!(
        "
        - {{expect: {untouched}, in: [member2, member3]}}
        - patch: {{configmap/settings: {{data.colour: green}}}}
        - expect:
            configmap/settings: {{data.colour: green}}
            deployment/web: {{spec.template.metadata.annotations: {{eskadra.dev/configuration-hash: {{$match: .}}}}, annotations: {{deployment.kubernetes.io/revision: '2'}}}}
          in: [member2, member3]
          within: 60"
    ))
    .await?;
    says(&case.eskadra("rollout status deploy/web --timeout 60s").await?, &["Complete: revision 8-", "member3"])?;
    let history = case.eskadra("rollout history deploy/web").await?;
    says(&history, &["RolledBack", "ConfigMap settings", "Complete (stable)"])?;
    ensure!(!history.contains("green"), "{history}");

    case.eskadra("rollout undo deploy/web").await?;
    case.play(
        "
        - {expect: {configmap/settings: {data.colour: red}}, in: members}
        - expect: {configmap/settings: {data.colour: green}}
        - apply: {override/typo: {select: deployment, rules: {all: {plaintext: [{path: /spec/absent/field, operator: replace, value: 1}]}}}}",
    )
    .await?;
    reaches(case, "RolledBack", "it cannot be sent to member1: OverridePolicy typo").await?;
    case.play("- delete: deployment/web\n- placed: {deployment/web: [], configmap/settings: []}").await
}

pub async fn production_waits_for_its_approval_and_its_window_and_scales_meanwhile(case: &mut Case<'_>) -> Result<()> {
    let frozen = "approval: Manual, windows: [{kind: Freeze, schedule: '* * * * *', duration: 1h}]";
    stage_web(case, "select: [deployment, configmap]", frozen).await?;
    case.play("- patch: {deployment/web: {image: 'app:2'}, configmap/settings: {data.colour: blue}}").await?;
    case.play("- {expect: {deployment/web: {image: 'app:2'}, configmap/settings: {data.colour: blue}}, in: member1}")
        .await?;
    reaches(case, "WaitingForApproval", "stage production: member2, member3").await?;
    let held = |replicas: u8| {
        format!(
            "{{deployment/web: {{image: '{OLD}', replicas: {replicas}}}, configmap/settings: {{data.colour: red}}}}"
        )
    };
    case.play(&format!(
        "
        - patch: {{deployment/web: {{replicas: 3}}}}
        - {{expect: {0}, in: [member2, member3]}}
        - {{patch: {{deployment/web: {{image: edited}}}}, in: member3}}
        - {{delete: configmap/settings, in: member2}}
        - {{expect: {0}, in: [member2, member3]}}
        - expect: {{deployment/web: {{status.observedGeneration: {{$max: 2}}, status.updatedReplicas: 3, status.readyReplicas: 9}}}}",
        held(3)
    ))
    .await?;
    reaches(case, "WaitingForApproval", "").await?;
    says(&case.eskadra("explain deploy/web").await?, &["Rollout", "needs approval", "eskadra rollout approve"])?;
    let series = format!(r#"eskadra_rollouts{{phase="WaitingForApproval",template_namespace="{}"}} 1"#, case.namespace);
    eventually(30, async || says(&case.fleet.probe(HUB_PROCESS, "/metrics").await?, &[&series])).await?;
    says(&case.kubectl("get events").await?, &["RolloutWaitingForApproval"])?;

    // With kubectl alone, by someone who has that right and no other.
    let revision = case.kubectl("get rb web-deployment -o jsonpath={.status.rollout.revision}").await?;
    case.kubectl("apply -f samples/rollout/3-approver.yaml").await?;
    case.kubectl("create rolebinding approver --role=rollout-approver --user=ada").await?;
    case.kubectl("create role editor --verb=* --resource=deployments").await?;
    case.kubectl("create rolebinding editor --role=editor --user=bob").await?;
    let (scratch, ada) = (Scratch::new()?, acting_as(case, "ada")?);
    let create = async |user: &str, spec: &str| {
        let resource = "resource: {apiVersion: apps/v1, kind: Deployment, name: web}";
        let head = "apiVersion: eskadra.dev/v1alpha1, kind: RolloutAction, metadata: {generateName: by-hand-}";
        let file = scratch.write(&format!("---\n{{{head}, spec: {{{resource}, revision: {revision}, {spec}}}}}"))?;
        case.kubectl(&format!("--as {user} create --validate=false -f {file}")).await
    };
    eventually(30, async || case.kubectl("--as ada get rb").await).await?;
    refused(create("bob", "action: Approve, stage: production, by: bob").await, &["forbidden"])?;
    refused(create("ada", "action: Approve, stage: production, by: bob").await, &["your own user name"])?;
    refused(create("ada", "action: Force, reason: now, by: ada").await, &["RBAC verb"])?;
    refused(create("ada", "action: Approve, by: ada").await, &["Approve needs a stage"])?;
    create("ada", "action: Approve, stage: production, by: ada").await?;
    reaches(case, "WaitingForWindow", "no window is open").await?;
    case.play(&format!(
        "- patch: {{deployment/web: {{replicas: 1}}}}\n- {{expect: {}, in: [member2, member3], holds: 2}}",
        held(1)
    ))
    .await?;

    case.play("- patch: {deployment/web: {image: 'app:3'}}").await?;
    reaches(case, "WaitingForApproval", "").await?;
    let approve = async |flags: &str| {
        let words = format!("rollout approve deploy/web -n {} {flags}", case.namespace);
        output_of(&mut case.fleet.eskadra_on(&ada, &words)).await
    };
    refused(approve(&format!("--stage production --revision {revision}")).await, &["the newest revision is"])?;
    refused(approve("--stage prod").await, &["prod is no stage that needs approval"])?;
    says(&approve("--stage production").await?, &["is approved for production"])?;
    reaches(case, "WaitingForWindow", "").await?;
    case.play(
        "
        - patch: {rollout/main: {spec.stages.1.windows.0.kind: Allow}}
        - {expect: {deployment/web: {image: 'app:3'}, configmap/settings: {data.colour: blue}}, in: members}",
    )
    .await?;
    case.kubectl("rollout status deploy/web --timeout=60s").await?;
    says(&case.eskadra("rollout history deploy/web").await?, &["Approve production   ada"])
}

pub async fn a_shared_configmap_waits_for_all_and_a_lost_policy_releases_nothing(case: &mut Case<'_>) -> Result<()> {
    stage_web(case, "select: deployment, spec.propagateDeps: true", "approval: Manual").await?;
    case.play(
        "
        - apply: {deployment/api: {replicas: 1, container.envFrom: [{configMapRef: {name: settings}}]}}
        - expect: {binding/api-deployment: {status.rollout.phase: WaitingForApproval}}
        - placed: {deployment/api: [member1]}",
    )
    .await?;
    case.eskadra("rollout approve deploy/api --stage production").await?;
    case.eskadra("rollout status deploy/api --timeout 60s").await?;
    case.play("- patch: {configmap/settings: {data.colour: blue}}").await?;
    reaches(case, "WaitingForApproval", "").await?;
    case.eskadra("rollout approve deploy/web --stage production").await?;
    reaches(case, "Blocked", "ConfigMap settings: the rollout of the Deployment .*/api does not allow").await?;
    let held = "- {expect: {configmap/settings: {data.colour: red}, deployment/web: {metadata.generation: 1}}, in: [member2, member3], holds: 2}";
    case.play(&format!(
        "
        {held}
        - refuse: {{rollout/bad: {{select: deployment, spec.stages: [{{name: a}}, {{name: a}}]}}}}
        - refuse: {{rollout/bad: {{select: deployment, spec.stages: [{{name: a, soak: soon}}]}}}}
        - patch: {{rollout/main: {{spec.stages.1: {{name: production, windows: [{{schedule: 0 0 * * *, duration: 1h, timeZone: Mars}}]}}}}}}
        - expect:
            rollout/main: {{conditions: {{Ready: {{status: 'False', message: {{$match: 'stage production: windows.0..timeZone'}}}}}}}}
            binding/api-deployment: {{status.rollout.message: {{$match: is invalid}}}}
        {held}
        - delete: rollout/main
        - expect: {{binding/api-deployment: {{status.rollout.message: {{$match: no longer selects it}}}}}}
        {held}"
    ))
    .await?;
    case.eskadra("rollout force deploy/api --reason retired").await?;
    case.play(
        "
        - {expect: {configmap/settings: {data.colour: blue}, deployment/web: &restarted {metadata.generation: 2}, deployment/api: *restarted}, in: members}
        - expect: {binding/web-deployment: &free {status.rollout: null}, binding/api-deployment: *free}
        - {expect: {deployment/web: *restarted}, in: members, holds: 2}",
    )
    .await
}

pub async fn a_replaced_or_renamed_configmap_is_tried_in_staging_and_rolled_back(case: &mut Case<'_>) -> Result<()> {
    stage_web(case, "select: [deployment, configmap]", "soak: 0s").await?;
    let held = "- {expect: {configmap/settings: {data.colour: red, uid: $UID}}, in: member3, holds: 2}";
    let fails = "- {expect: {deployment/web: {status.unavailableReplicas: 1}}, in: member1}";
    // Without the soak, the deletion would pass every gate at once.
    case.play(&format!(
        "
        - {{expect: {{configmap/settings: {{uid: {{$save: UID}}}}}}, in: member3}}
        - patch: {{rollout/main: {{spec.stages.0.soak: 1h}}}}
        - expect: {{rollout/main: {{status.observedGeneration: 2}}}}
        - delete: configmap/settings
        - placed: {{configmap/settings: [member2, member3]}}
        - apply: {{configmap/settings: {{data.colour: broken}}}}
        {fails}
        {held}
        - patch: {{configmap/settings: {{data.colour: red}}}}
        - expect: {{binding/web-deployment: {{status.rollout.phase: Soaking}}}}
        - apply: {{configmap/next: {{data.colour: broken}}}}
        - patch: {{deployment/web: {{container.envFrom: [{{configMapRef: {{name: next}}}}]}}}}
        {fails}
        - delete: configmap/settings
        {held}
        - patch: {{rollout/main: {{spec.onFailure: Rollback, spec.progressDeadline: 1s}}}}
        - expect:
            configmap/settings: {{data.colour: red}}
            deployment/web: {{container.envFrom: [{{configMapRef: {{name: settings}}}}], status.replicas: 1, status.readyReplicas: 1}}
          in: member1
        - delete: deployment/web
        - placed: {{configmap/settings: []}}"
    ))
    .await
}

pub async fn a_plan_starts_from_what_held_clusters_run_and_an_undo_of_a_shared_configmap_is_told(
    case: &mut Case<'_>,
) -> Result<()> {
    stage_web(case, "select: deployment, spec.propagateDeps: true", "approval: Manual").await?;
    case.play("- patch: {configmap/settings: {data.colour: blue}}").await?;
    reaches(case, "WaitingForApproval", "").await?;
    let revert =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"colour": "red"}});
    let scratch = Scratch::new()?;
    let plan = plan_of(case, &format!("-f {}", scratch.write(&revert.to_string())?)).await?;
    let clusters = plan["changes"].as_array().into_iter().flatten().map(|change| &change["cluster"]);
    ensure!(clusters.eq(&[json!("member1"), json!("member1")]), "{plan}");
    says(&plan["rollouts"].to_string(), &["production (member2, member3; no change)"])?;

    case.eskadra("rollout approve deploy/web --stage production").await?;
    reaches(case, "Complete", "").await?;
    case.play("- apply: {deployment/api: {replicas: 1, container.envFrom: [{configMapRef: {name: settings}}]}}")
        .await?;
    case.play("- expect: {binding/api-deployment: {status.rollout.phase: WaitingForApproval}}").await?;
    case.eskadra("rollout approve deploy/api --stage production").await?;
    case.eskadra("rollout status deploy/api --timeout 60s").await?;
    case.eskadra("rollout undo deploy/web").await?;
    case.play(
        "
        - {expect: {configmap/settings: {data.colour: red}}, in: members}
        - expect:
            binding/api-deployment: {status.rollout: {phase: Blocked, message: {$match: /web does not allow}}}
            deployment/api: {conditions: {Progressing: {reason: ReplicaSetUpdated}}}",
    )
    .await
}

pub async fn the_sample_is_staged_from_its_first_deployment_as_planned(case: &mut Case<'_>) -> Result<()> {
    let plan = plan_of(case, &format!("-f {}/samples/rollout", checkout().display())).await?;
    let stages =
        "staging (member1; soaks for 10s), then production (member2, member3; needs approval; keeps to windows";
    says(&plan["rollouts"].to_string(), &[stages])?;
    case.kubectl("apply -f samples/rollout").await?;
    case.play(
        "
        - expect: {binding/storefront-deployment: {status.rollout.phase: Soaking}}
        - expect: {binding/storefront-deployment: {status.rollout.phase: WaitingForApproval}}
        - placed: {deployment/storefront: [member1], configmap/storefront: [member1]}",
    )
    .await?;
    // It is frozen on some days.
    case.eskadra("rollout force deploy/storefront --reason test").await?;
    case.eskadra("rollout status deploy/storefront --timeout 60s").await?;
    case.play("- placed: {deployment/storefront: &all [member1, member2, member3], configmap/storefront: *all}").await
}

pub async fn reported_drift_stays_through_scaling_until_it_is_synced(case: &mut Case<'_>) -> Result<()> {
    case.play(
        "
        - apply:
            policy/main: {select: [deployment, secret], annotations: {eskadra.dev/drift: Report}, clusters: [member1, member3]}
            deployment/web:
            secret/key:
        - expect: {binding/web-deployment: &applied {conditions: {FullyApplied: true}}, binding/key-secret: *applied}",
    )
    .await?;
    for member in ["member1", "member3"] {
        case.kubectl_in(member, "set image deploy/web app=hotfix").await?;
        case.kubectl_in(member, r#"patch secret key -p {"stringData":{"word":"hunter2"}}"#).await?;
    }
    case.play(&format!(
        "
        - expect:
            binding/web-deployment:
              conditions: {{InSync: {{reason: OutOfSync}}}}
              status.aggregatedStatus: &both
              - &edited {{drift: [{{path: '.spec.template.spec.containers[name=app].image', wanted: '\"{OLD}\"', found: '\"hotfix\"', manager: kubectl-set}}]}}
              - *edited
            binding/key-secret: {{status.aggregatedStatus.1.drift: [{{path: .data.word, found: (hidden), manager: kubectl-patch}}]}}
        - patch: {{deployment/web: {{replicas: 3}}}}
        - {{expect: {{deployment/web: {{replicas: 3, image: hotfix}}}}, in: [member1, member3], holds: 2}}
        - expect: {{binding/web-deployment: {{status.aggregatedStatus: *both}}}}"
    ))
    .await?;
    says(&case.eskadra("explain deploy/web").await?, &["is \"hotfix\"", "(by kubectl-set)", "eskadra sync"])?;
    says(&case.eskadra("sync deploy/web --clusters member3").await?, &["member3: restored .spec.template"])?;
    case.play(&format!(
        "
        - {{expect: {{deployment/web: {{image: '{OLD}'}}}}, in: member3}}
        - {{expect: {{deployment/web: {{image: hotfix}}}}, in: member1}}
        - {{patch: {{deployment/web: {{image: again}}}}, in: member3}}
        - {{expect: {{deployment/web: {{image: again}}}}, in: member3, holds: 2}}
        - patch: {{policy/main: {{annotations: {{eskadra.dev/drift: Correct}}}}}}
        - {{expect: {{deployment/web: {{image: '{OLD}'}}, secret/key: {{data.word: b25l}}}}, in: [member1, member3]}}
        - expect: {{binding/web-deployment: {{status.conditions: {{$not: {{$has: [{{type: InSync}}]}}}}}}}}"
    ))
    .await
}
