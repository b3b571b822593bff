//! A member's whole API, with stock clients.

use anyhow::{Result, ensure};
use eskadra_e2e::Case;
use eskadra_testbed::{AGENT_PROCESS, Signal, eventually, output_of};

use hyper_util::rt::TokioIo;
use tokio::io::AsyncReadExt;

use super::refusals::{WEBSOCKET, call};
use super::{BOTH, account_with, at_gateway, deploy, pod_of, until_member3_has_a_tunnel, workloads};
use crate::inspect::Stream;
use crate::{refused, says};

/// Returns the kubeconfig's name.
pub(super) async fn write_kubeconfig(case: &Case<'_>, user: &str, flag: &str) -> Result<String> {
    let name = format!("{}-{}", case.namespace, uuid::Uuid::new_v4());
    output_of(
        case.fleet.eskadra_on(user, &format!("kubeconfig {flag}")).arg("--output").arg(case.fleet.kubeconfig(&name)),
    )
    .await
    .map(|_| name)
}

pub async fn kubectl_and_helm_work_in_a_member_under_its_own_rbac(case: &mut Case<'_>) -> Result<()> {
    until_member3_has_a_tunnel(case).await?;
    case.play("- {expect: {namespace/$NS: {}}, in: members}").await?;
    let chart = tempfile::tempdir()?;
    std::fs::create_dir(chart.path().join("templates"))?;
    std::fs::write(chart.path().join("Chart.yaml"), "{apiVersion: v2, name: note, version: 1.0.0}")?;
    std::fs::write(
        chart.path().join("templates/note.yaml"),
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: note}\n",
    )?;
    for member in BOTH {
        let (through, namespace) =
            (write_kubeconfig(case, "hub", &format!("--member {member}")).await?, case.namespace.clone());
        let identity = case.kubectl_in(&through, "auth whoami --output=jsonpath={.status.userInfo.groups}").await?;
        ensure!(
            identity.contains("\"eskadra:system:masters\"") && !identity.contains("\"system:masters\""),
            "{identity}"
        );
        refused(case.kubectl_in(&through, "get configmaps").await, &["User \"eskadra:", "cannot list"])?;
        refused(
            case.kubectl_in(&through, "get configmaps --as=root --as-group=system:masters").await,
            &["User \"eskadra:root\""],
        )?;

        case.kubectl_in(member, "create rolebinding hub --clusterrole=admin --group=eskadra:system:masters").await?;
        eventually(30, async || case.kubectl_in(&through, "get configmaps").await).await?;
        let mut watch =
            Stream::start(case.fleet.kubectl(&through).args(["get", "configmaps", "--watch", "-n", &namespace]))?;
        output_of(case.fleet.helm(&through).args(["install", "note", "--wait", "-n", &namespace]).arg(chart.path()))
            .await?;
        watch.shows(&["note "]).await?;
        output_of(case.fleet.helm(&through).args(["uninstall", "note", "-n", &namespace])).await?;
        // A server sends this path elsewhere, and kubectl would follow with the hub's credentials.
        says(
            &call(&case.fleet.kube(&through).await?, "GET", "/openapi/v3/api/v1?hash=old", &[]).await?.1,
            &["a redirect"],
        )?;
        let upgraded = format!("/api/v1/namespaces/{namespace}/configmaps?watch=true&resourceVersion=0");
        let mut request = http::Request::get(upgraded).body(Vec::new().into())?;
        for (name, value) in [&WEBSOCKET[..], &[("origin", "https://localhost")]].concat() {
            request.headers_mut().insert(name, value.parse()?);
        }
        let reply = case.fleet.kube(&through).await?.client.send(request).await?;
        ensure!(reply.status() == 101, "{reply:?}");
        let (mut socket, mut frame) = (TokioIo::new(hyper::upgrade::on(reply).await?), [0; 48]);
        socket.read_exact(&mut frame).await?;
        says(&String::from_utf8_lossy(&frame), &["ADDED"])?;
    }

    let reader = account_with(case, "eskadra-viewer").await?;
    let rules =
        "[{apiGroups: [cluster.karmada.io], resources: [clusters/proxy], resourceNames: [member3], verbs: [get]}]";
    case.play(&format!("- apply: {{clusterrole/$NS: {{.rules: {rules}}}}}")).await?;
    let grant = "roleRef: {kind: ClusterRole, name: $NS}, subjects: [{kind: ServiceAccount, namespace: $NS, name: eskadra-viewer}]";
    case.apply(
        "hub",
        &format!(
            "{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {{name: $NS}}, {grant}}}"
        ),
    )
    .await?;
    let (gateway, path) = (at_gateway(case, &reader, "").await?, |member| {
        format!("/apis/cluster.karmada.io/v1alpha1/clusters/{member}/proxy/version")
    });
    eventually(30, async || gateway.get(&path("member3")).await).await?;
    says(&call(&gateway, "GET", &path("member1"), &[]).await?.1, &["get clusters/proxy member1"])?;
    says(&call(&gateway, "GET", &path("member3"), &WEBSOCKET).await?.1, &["create clusters/proxy"])
}

pub async fn exec_and_the_proxy_are_for_a_members_owner_to_allow(case: &mut Case<'_>) -> Result<()> {
    deploy(case, "web").await?;
    let (fleet, admin) = (case.fleet, at_gateway(case, "hub", "").await?);
    let allow = async |words: &str| {
        fleet.processes.restart_with(AGENT_PROCESS, Signal::TERM, &format!("--allow={words}"))?;
        output_of(fleet.join_command("member1", &fleet.kubeconfig("member1")).args(["--allow", words])).await
    };
    let proxy = |member| format!("/apis/cluster.karmada.io/v1alpha1/clusters/{member}/proxy/version");
    allow("none").await?;
    for member in BOTH {
        let pod = pod_of(case, member, "web").await?;
        eventually(60, async || refused(admin.get(&proxy(member)).await, &["the owner of", "--allow proxy"])).await?;
        refused(case.eskadra(&format!("attach {pod}")).await, &["--allow exec"])?;
        says(&admin.text(&workloads(case, member, &format!("pods/{pod}/log"))).await?, &["served request"])?;
    }
    allow("exec,proxy").await?;
    // A join that does not say leaves it so.
    output_of(&mut fleet.join_command("member1", &fleet.kubeconfig("member1"))).await?;
    for member in BOTH {
        eventually(60, async || admin.get(&proxy(member)).await).await?;
    }
    Ok(())
}
