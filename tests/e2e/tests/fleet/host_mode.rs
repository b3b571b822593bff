//! A hub in host mode, on a second fleet, with no rights but those that the chart gives.

use anyhow::{Result, ensure};
use eskadra_e2e::Case;
use eskadra_testbed::{Dashboard, Fleet, GATEWAY_PROCESS, HUB_PROCESS, Options, Signal, eventually, output_of};
use serde_json::{Value, json};

use crate::charts::render;
use crate::credentials::{hub_as, hub_kubeconfig, request_token};
use crate::pull::{come_back_after, expect_renewal};
use crate::{refused, says, tenants};

pub async fn a_host_serves_as_the_hub(case: &mut Case<'_>) -> Result<()> {
    refused(output_of(&mut case.fleet.eskadra_on("member1", "init")).await, &["has nodes", "--mode host"])?;
    refused(case.fleet.run_eskadra("init --mode=host").await, &["dedicated", "cannot be changed"])?;

    let dir = tempfile::tempdir()?;
    let fleet = Fleet::up(Options { host_mode: true, ..Options::new(dir.path().to_owned()) }).await?;
    let mut case = Case::begin(&fleet, true).await?;
    let result = async {
        let token = confine(&case).await?;
        only_labelled_namespaces_count(&mut case).await?;
        // It is ready once it has listed all that it watches.
        let narrow = hub_kubeconfig(&fleet, &request_token(case.kube("hub"), "default", "eskadra-dashboard").await?)?;
        Dashboard::start(&fleet, &narrow, &["--sign-in"]).await?;
        the_hub_can_do_no_more(&case, &token).await?;
        tenants::no_policy_reaches_a_kind_that_its_author_may_not_write(&mut federated(&fleet).await?).await?;
        tenants::a_team_needs_no_wider_right_and_sees_no_injected_value(&mut federated(&fleet).await?).await?;
        crate::gateway::a_viewer_gets_nothing_else_of_a_member(&mut federated(&fleet).await?).await?;
        // This hub's tokens last a day, so the agent needs its reserve.
        expect_renewal(&fleet, &come_back_after(&fleet, 42).await?).await?;
        for unjoin in ["unjoin member2 --purge --yes", "unjoin member3"] {
            fleet.run_eskadra(unjoin).await?;
        }
        crate::cluster_api::join_and_leave(&mut case, "default").await
    };
    let result = result.await;
    let log = std::fs::read_to_string(fleet.processes.log(HUB_PROCESS))?;
    let denials: Vec<_> =
        log.lines().filter(|line| line.contains("forbidden") && !line.contains("priorityclasses")).collect();
    ensure!(denials.is_empty(), "the chart gives too few rights: {denials:#?}\nThe test itself gave {result:?}");
    result
}

async fn federated(fleet: &Fleet) -> Result<Case<'_>> {
    let mut case = Case::begin(fleet, false).await?;
    case.play("- patch: {namespace/$NS: {labels: {eskadra.dev/federated: 'true'}}}").await.map(|()| case)
}

/// Applies the chart's rights, and runs `init`, the gateway and the hub with them. Returns the hub's token.
async fn confine(case: &Case<'_>) -> Result<String> {
    let (fleet, hub) = (case.fleet, case.kube("hub"));
    for object in render(
        case,
        "eskadra",
        "default",
        &["--set=hub.mode=host,dashboard.enabled=true,hub.clusterAPI.namespaces={default}"],
    )
    .await?
    {
        if !matches!(object["kind"].as_str(), Some("Deployment" | "Job")) {
            hub.apply(&object, "default").await?;
        }
    }
    // Only a role that is new or changed takes the right to escalate.
    hub.delete("/apis/rbac.authorization.k8s.io/v1/clusterroles/eskadra-dashboard").await?;
    hub.delete("/apis/rbac.authorization.k8s.io/v1/namespaces/karmada-system/rolebindings/eskadra-gateway-address")
        .await?;
    let kubeconfig = hub_kubeconfig(fleet, &request_token(hub, "default", "eskadra-init").await?)?;
    let mut init = tokio::process::Command::new(fleet.eskadra("init").as_std().get_program());
    output_of(init.args(["init", "--mode=host", "--kubeconfig"]).arg(kubeconfig)).await?;

    let listen = format!("--listen={}", fleet.processes.argument(GATEWAY_PROCESS, "--listen")?);
    fleet.processes.stop(GATEWAY_PROCESS, Signal::TERM)?;
    for plural in ["secrets", "configmaps"] {
        hub.delete(&format!("/api/v1/namespaces/karmada-system/{plural}/eskadra-gateway")).await?;
    }
    let kubeconfig = hub_kubeconfig(fleet, &request_token(hub, "default", "eskadra-gateway").await?)?;
    fleet.start_gateway(GATEWAY_PROCESS, &kubeconfig, &[listen]).await?;

    let token = request_token(hub, "default", "eskadra-hub").await?;
    fleet.processes.stop(HUB_PROCESS, Signal::TERM)?;
    let kubeconfig = format!("--kubeconfig={}", hub_kubeconfig(fleet, &token)?.display());
    fleet.start_daemon(HUB_PROCESS, "hub", &[kubeconfig, "--cluster-api-namespaces=default".to_owned()])?;
    fleet.wait_until_ready().await?;
    Ok(token)
}

async fn only_labelled_namespaces_count(case: &mut Case<'_>) -> Result<()> {
    case.play(
        "
        - apply: {policy/main: {select: [configmap, deployment, job]}, configmap/one: {}, clusterpolicy/$NS: {select: priorityclass}}
        - expect:
            policy/main: {conditions: {Ready: {status: 'False', message: {$match: until it is labelled eskadra.dev/federated=true}}}}
            clusterpolicy/$NS: {conditions: {Ready: {status: 'False', message: {$match: hub.host.extraRules}}}}
        - apply: {namespace/$NS-labelled: {labels: {eskadra.dev/federated: 'true'}}}
        - {expect: {namespace/$NS-labelled: {}, namespace/$NS: absent}, in: members}
        - expect: {binding/one-configmap: absent}
        - patch: {namespace/$NS: {labels: {eskadra.dev/federated: 'true'}}}
        - expect: {policy/main: {conditions: {Ready: true}}}
        - {expect: {configmap/one: {}, namespace/$NS: {labels: {eskadra.dev/federated: null}}}, in: members}
        - apply: {deployment/web: {}, job/once: {spec.managedBy: eskadra.dev/hub}}
        - {expect: {deployment/web: {status.readyReplicas: 6}, job/once: {conditions: {Complete: true}}}, within: 90}
        - {expect: {job/once: {spec.managedBy: null}}, in: members}
        - expect: {binding/kube-root-ca.crt-configmap: absent}
        - apply: {deployment/small: {replicas: 1}, federatedhpa/small: {spec.minReplicas: 2}, quota/team: {spec.overall: {pods: 99}}}
        - expect:
            deployment/small: {replicas: 2}
            federatedhpa/small: {conditions: {ScalingActive: {message: {$match: 'member3: it does not serve'}}}}
            quota/team: {status.overallUsed.pods: '12'}
          within: 60
        - delete: [federatedhpa/small, deployment/small]",
    )
    .await?;
    let running = case.kubectl("get replicasets,pods --output=name").await?;
    ensure!(running.is_empty(), "templates run on the host: {running}");
    stand_ins_run_nothing(case).await?;
    case.play(
        "
        - delete: job/once
        - {expect: {job/once: absent}, in: members}
        - patch: {namespace/$NS: {labels: {eskadra.dev/federated: 'false'}}}
        - expect: {binding/web-deployment: {conditions: {FullyApplied: {reason: Unclaimed}}}}
        - {expect: {deployment/web: {status.readyReplicas: 2}, configmap/one: {}}, in: members, holds: 3}",
    )
    .await
}

async fn stand_ins_run_nothing(case: &mut Case<'_>) -> Result<()> {
    case.play("- patch: {deployment/web: {image: 'app:2'}}").await?;
    let counts = "get replicasets --sort-by=.metadata.annotations.deployment\\.kubernetes\\.io/revision \
                  --output=jsonpath={.items[*].spec.replicas}/{.items[*].status.readyReplicas}";
    eventually(60, async || says(&case.kubectl(counts).await?, &["0 0/2"])).await?;
    case.kubectl("rollout undo deployment/web").await?;
    case.play(
        "- {expect: {deployment/web: {image: 'registry.example/shop/app:1', status.updatedReplicas: 2}}, in: members}",
    )
    .await?;
    let pods = case.kubectl("get pods --output=name").await?;
    ensure!(pods.is_empty(), "a stand-in runs on the host: {pods}");
    Ok(())
}

async fn the_hub_can_do_no_more(case: &Case<'_>, token: &str) -> Result<()> {
    let (eskadra, namespace) = (hub_as(case.fleet, token).await?, &case.namespace);
    let deployment = format!("/apis/apps/v1/namespaces/{namespace}/deployments/web");
    let roles = |namespace: &str| format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}/roles");
    let role = json!({"metadata": {"name": "more"}, "rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]});
    let confined = |result: Result<Value>| refused(result, &["403", "only the metadata and the status"]);
    eventually(30, async || {
        confined(eskadra.merge(&format!("{deployment}?dryRun=All"), &json!({"spec": {"replicas": 9}})).await)
    })
    .await?;
    confined(eskadra.merge(&format!("/api/v1/namespaces/{namespace}/configmaps/one"), &json!({"data": null})).await)?;
    confined(eskadra.delete(&format!("/api/v1/namespaces/{namespace}")).await)?;
    confined(eskadra.post("/api/v1/namespaces", &json!({"metadata": {"name": "other"}})).await)?;
    confined(eskadra.post(&roles(namespace), &role).await)?;
    confined(eskadra.post(&roles("karmada-es-member1"), &role).await)?;
    let scaled = eskadra.merge(&format!("{deployment}/scale"), &json!({"spec": {"replicas": 9}})).await;
    refused(scaled, &["403", "only the templates of federated namespaces"])?;
    case.kubectl(&format!("label namespace {namespace} eskadra.dev/federated=true --overwrite")).await?;
    let replica_sets = format!("/apis/apps/v1/namespaces/{namespace}/replicasets");
    let mut stand_in = eskadra.list(&replica_sets).await?.pop().unwrap_or_default();
    let path = format!("{replica_sets}/{}", stand_in["metadata"]["name"].as_str().unwrap_or_default());
    confined(eskadra.merge(&path, &json!({"spec": {"replicas": 1}})).await)?;
    stand_in["metadata"] = json!({"name": "elsewhere", "labels": stand_in["metadata"]["labels"]});
    confined(eskadra.post("/apis/apps/v1/namespaces/default/replicasets", &stand_in).await)?;
    refused(eskadra.delete(&deployment).await, &["403"])?;
    refused(eskadra.get("/api/v1/pods").await, &["403"])
}
