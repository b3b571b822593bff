//! Helm and kubectl, in the hands of someone who has only `eskadra-editor` in one namespace.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use eskadra_e2e::Case;
use eskadra_testbed::{checkout, eventually, output_of};
use futures::StreamExt;
use tokio::process::Command;

use crate::credentials::acting_as;
use crate::{refused, says};

const IMAGE: &str = "registry.example/shop/app";

/// The name of the editor's kubeconfig.
async fn editor(case: &mut Case<'_>) -> Result<String> {
    case.play(
        "- apply: {rolebinding/editor: {.roleRef.name: eskadra-editor, .subjects: [{kind: User, name: editor}]}}",
    )
    .await?;
    let name = acting_as(case, "editor")?;
    eventually(30, async || case.kubectl_in(&name, "get deployments").await).await.map(|_| name.clone())
}

pub async fn helm_4_waits_and_rolls_back_for_an_editor(case: &mut Case<'_>) -> Result<()> {
    let helm = case.fleet.helm("hub").as_std().get_program().to_owned();
    go_through_a_release(case, Path::new(&helm), "--rollback-on-failure").await
}

/// `atomic` is the flag by which this Helm undoes what has failed.
pub async fn go_through_a_release(case: &mut Case<'_>, helm: &Path, atomic: &str) -> Result<()> {
    let (kubeconfig, namespace) = (case.fleet.kubeconfig(&editor(case).await?), case.namespace.clone());
    let run = async |words: &str| {
        let mut command = Command::new(helm);
        command.env("KUBECONFIG", &kubeconfig).current_dir(checkout().join("tests/e2e/charts"));
        output_of(command.args(words.split(' ')).args(["--namespace", &namespace, "--wait", "--wait-for-jobs"])).await
    };
    let runs = |tag: &str| {
        let status = "status.replicas: 2, status.updatedReplicas: 2, status.readyReplicas: 2";
        format!(
            "- {{expect: {{deployment/shop: {{image: '{IMAGE}:{tag}', {status}}}}}, in: [member1, member3], within: 0}}"
        )
    };
    let select = "[deployment, statefulset, daemonset, job, service, pdb]";
    case.play(&format!(
        "- apply: {{policy/main: {{select: {select}, spec.propagateDeps: true, clusters: [member1, member3]}}}}"
    ))
    .await?;

    run(&format!("install shop ./web {atomic} --timeout=180s --set=jobImage={IMAGE}:1")).await?;
    case.play(&runs("1")).await?;
    case.play("- {expect: {job/shop-1: {status.succeeded: 1}}, in: [member1, member3], within: 0}").await?;
    run(&format!("upgrade shop ./web {atomic} --timeout=180s --set=webImage={IMAGE}:2")).await?;
    case.play(&runs("2")).await?;
    let broken = run(&format!("upgrade shop ./web {atomic} --timeout=25s --set=webImage={IMAGE}:broken")).await;
    refused(broken, &["has been rolled back"])?;
    case.play(&runs("2")).await?;
    refused(run("rollback shop 3 --timeout=5s").await, &["deadline exceeded"])?;
    run("rollback shop 1 --timeout=180s").await?;
    case.play(&runs("1")).await?;
    // Helm takes a Service for ready once the hub has it, and this upgrade changes no workload.
    case.kubectl_in("member3", "create quota ports --hard=services.nodeports=0").await?;
    eventually(30, async || says(&case.kubectl_in("member3", "get quota ports").await?, &["0/0"])).await?;
    let refusal = run(&format!("upgrade shop ./web {atomic} --timeout=12s --set=serviceType=NodePort")).await;
    refused(refusal, &["has been rolled back"])?;
    run("install load ./batch --timeout=180s --set=serviceType=ClusterIP").await?;
    refused(run("install refused ./batch --timeout=12s --set=serviceType=NodePort").await, &["deadline exceeded"])?;
    refused(run("upgrade shop ./web --timeout=8s --set=jobImage=broken").await, &["deadline exceeded"])?;
    let broken = run(&format!("install other ./web {atomic} --no-hooks --timeout=8s --set=webImage=broken")).await;
    refused(broken, &["has been uninstalled"])?;
    case.play("- placed: {deployment/other: []}").await
}

pub async fn a_deployment_of_helms_costs_two_more_writes(case: &mut Case<'_>) -> Result<()> {
    let path = format!("/apis/apps/v1/namespaces/{}/replicasets?watch=true&resourceVersion=0", case.namespace);
    let writes = case.kube("hub").watch(&path).await?;
    case.play(
        "
        - apply:
            policy/main: {select: deployment}
            deployment/web: {annotations: {meta.helm.sh/release-name: shop, meta.helm.sh/release-namespace: $NS}}",
    )
    .await?;
    let is_ready = "get replicasets --output=jsonpath={.items[*].status.readyReplicas}";
    eventually(90, async || says(&case.kubectl(is_ready).await?, &["2"])).await?;
    let writes = writes.take_until(tokio::time::sleep(Duration::from_secs(2))).collect::<Vec<_>>().await;
    ensure!(writes.len() == 2, "{writes:?}");
    Ok(())
}

pub async fn kubectl_scales_and_undoes_for_an_editor(case: &mut Case<'_>) -> Result<()> {
    let editor = editor(case).await?;
    case.play(
        "
        - apply: {policy/main: {select: [deployment, statefulset, {apiVersion: apps/v1, kind: ReplicaSet}], clusters: [member1]}}
        - apply: {deployment/web: {}, statefulset/web: {}}
        - expect: {deployment/web: &ready {status.readyReplicas: 2}, statefulset/web: *ready}",
    )
    .await?;
    let stand_ins = case.kubectl("get replicasets,controllerrevisions --output=name").await?;
    ensure!(stand_ins.is_empty(), "a workload that nobody has edited costs more writes: {stand_ins}");
    for workload in ["deployment/web", "statefulset/web"] {
        let run = async |case: &Case<'_>, verb: &str, rest: &str| {
            case.kubectl_in(&editor, format!("{verb} {workload} {rest}").trim_end()).await
        };
        run(case, "set image", "app=app:2").await?;
        run(case, "annotate", "kubernetes.io/change-cause=second").await?;
        run(case, "scale", "--replicas=3").await?;
        eventually(30, async || {
            says(&run(case, "rollout history", "").await?, &["1         <none>", "2         second"])
        })
        .await?;
        run(case, "rollout status", "--timeout=90s").await?;
        says(&run(case, "rollout undo", "").await?, &["rolled back"])?;
        let undone = format!("{workload}: {{image: '{IMAGE}:1', replicas: 3, status.updatedReplicas: 3}}");
        case.play(&format!("- {{expect: {{{undone}}}, in: member1, within: 60}}")).await?;
        eventually(30, async || says(&run(case, "rollout history", "").await?, &["2         second\n3 "])).await?;
    }
    let bindings = case.kubectl("get rb --output=name").await?;
    ensure!(!bindings.contains("replicaset"), "a stand-in is sent: {bindings}");
    Ok(())
}
