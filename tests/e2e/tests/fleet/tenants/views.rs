//! What the commands show to a team that has only the shipped roles, in its own namespace.

use anyhow::{Result, ensure};
use eskadra_e2e::{Case, Scratch};
use eskadra_testbed::eventually;
use serde_json::json;

use crate::credentials::acting_as;
use crate::says;

const INJECTED: &str = "hunter2";

pub async fn a_team_needs_no_wider_right_and_sees_no_injected_value(case: &mut Case<'_>) -> Result<()> {
    case.play(
        "
        - apply:
            rolebinding/editor: {.roleRef.name: eskadra-editor, .subjects: &team [{kind: User, name: team}]}
            rolebinding/approver: {.roleRef.name: eskadra-approver, .subjects: *team}
            confinement/$NS: {spec.namespaces: [$NS], spec.clusterAffinity.exclude: [member2]}
            clusteroverride/$NS:
              select: {apiVersion: apps/v1, kind: Deployment, namespace: $NS}
              rules: {all: {labelsOverrider: [{operator: add, value: {tier: gold}}], plaintext: [{path: /spec/template/spec/containers/0/env, operator: add, value: [{name: KEY, value: hunter2-one}]}]}}
            clusteroverride/$NS-refused:
              select: {apiVersion: v1, kind: ConfigMap, namespace: $NS}
              rules: {all: {plaintext: [{path: /metadata/labels, operator: add, value: {key: not a label hunter2}}]}}
            rollout/web: {select: deployment/web, spec.stages: [{name: test, clusters: {clusterNames: [member1]}}, {name: live, approval: Manual}]}
            clusterpolicy/$NS: {select: [{apiVersion: apps/v1, kind: Deployment, namespace: $NS}, {apiVersion: v1, kind: ConfigMap, namespace: $NS, name: bad}]}
        - expect: {confinement/$NS: {status.matched: 1}, clusteroverride/$NS: &ready {conditions: {Ready: true}}, clusteroverride/$NS-refused: *ready}
        - apply: {deployment/web: {}, configmap/bad: {}}
        - {expect: {deployment/web: {container.env.0.value: hunter2-one}}, in: member1}
        - expect: {binding/bad-configmap: {conditions: {FullyApplied: {reason: FullyAppliedFailed, message: {$match: hidden}}}}}",
    )
    .await?;
    let (team, namespace) = (acting_as(case, "team")?, case.namespace.clone());
    let run = async |words: &str| {
        let output = case.fleet.eskadra_on(&team, words).args(["--namespace", &namespace]).output().await?;
        let (said, remarks) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
        let all = format!("{said}{remarks}");
        ensure!(output.status.code() != Some(1), "{words}: {all}");
        ensure!(![INJECTED, "may not", "orbidden"].iter().any(|word| all.contains(word)), "{words}: {all}");
        Ok(all)
    };
    eventually(60, async || says(&run("rollout diff deploy/web --stage live").await?, &["image:"])).await?;
    eventually(60, async || run("rollout approve deploy/web --stage live").await).await?;
    run("rollout status deploy/web").await?;
    says(&run("rollout history deploy/web").await?, &["team"])?;
    says(&run("status").await?, &["member1", "member3"])?;
    says(&run("get deploy").await?, &["member1", "member3"])?;
    eventually(60, async || {
        says(&run("get pods -o yaml").await?, &["cluster: member1", "cluster: member3", "(hidden)"])
    })
    .await?;
    says(
        &run("explain deploy/web").await?,
        &["ConfinementPolicy", "ClusterPropagationPolicy", "ClusterOverridePolicy"],
    )?;
    says(&run("explain configmap/bad").await?, &["hidden"])?;
    let edited = case.kubectl("get deploy/web --output=yaml").await?.replace("app:1", "app:2");
    let scratch = Scratch::new()?;
    let plan = run(&format!("plan -f {}", scratch.write(&edited)?)).await?;
    says(&plan, &["member1", "member3", "app:2", "2 to update"])?;
    let by_label = "
        {apiVersion: policy.karmada.io/v1alpha1, kind: OverridePolicy, metadata: {name: gold}, spec: {
          resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, labelSelector: {matchLabels: {tier: gold}}}],
          overrideRules: [{overriders: {plaintext: [{path: /spec/minReadySeconds, operator: add, value: 7}]}}]}}";
    says(&run(&format!("plan -f {}", scratch.write(by_label)?)).await?, &["minReadySeconds: 7", "2 to update"])?;

    let change = r#"[{"op":"replace","path":"/spec/overrideRules/0/overriders/plaintext/0/value/0/value","value":"hunter2-two"}]"#;
    case.kubectl(&format!("patch cop {namespace} --type=json --patch={change}")).await?;
    eventually(60, async || says(&run("rollout diff deploy/web --stage live").await?, &["-", "+", "hidden-"])).await?;
    let readable = case.kubectl_in(&team, "get rb,releases,events,deploy,cm,rs --output=yaml").await?;
    ensure!(!readable.contains(INJECTED), "{readable}");
    Ok(())
}

pub async fn a_flood_of_fleet_views_holds_few_answers_and_is_cleared(case: &mut Case<'_>) -> Result<()> {
    let view = |number: usize| json!({"apiVersion": "eskadra.dev/v1alpha1", "kind": "FleetView", "metadata": {"name": format!("view-{number}")}, "spec": {}});
    let (list, scratch) =
        (json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter((0..40).map(view))}), Scratch::new()?);
    case.kubectl(&format!("create -f {}", scratch.write(&list.to_string())?)).await?;
    let mut most = 0;
    eventually(90, async || {
        let answered = case.kubectl("get fleetviews --output=jsonpath={.items[*].status.answeredAt}").await?;
        most = most.max(answered.split_whitespace().count());
        ensure!(case.kubectl("get fleetviews --output=name").await?.is_empty(), "some are left");
        Ok(())
    })
    .await?;
    ensure!((1..=16).contains(&most), "{most} had an answer at once");
    Ok(())
}
