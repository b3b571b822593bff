//! Tunnels through outages, behind several replicas, and under a slow reader.

use anyhow::{Result, ensure};
use eskadra_e2e::Case;
use eskadra_testbed::{GATEWAY_PROCESS, Signal, eventually, free_port};
use futures::AsyncReadExt;

use super::{account_with, at_gateway, deploy, pod_of, until_member3_has_a_tunnel, workloads};
use crate::inspect::{Stream, printed_by};
use crate::{refused, says};

pub async fn templates_are_delivered_while_the_gateway_is_down(case: &mut Case<'_>) -> Result<()> {
    deploy(case, "web").await?;
    let (viewer, namespace, fleet) = (account_with(case, "eskadra-viewer").await?, case.namespace.clone(), case.fleet);
    let command = |words: &str| fleet.eskadra_on(&viewer, &format!("{words} -n {namespace}"));
    let mut logs = Stream::start(&mut command("logs deploy/web -f --tail 0 -C member3"))?;
    logs.shows(&["[member3/web-"]).await?;

    fleet.processes.stop(GATEWAY_PROCESS, Signal::KILL)?;
    case.play(
        "
        - apply: {policy/more: {select: deployment/more}, deployment/more: {image: broken}}
        - placed: {deployment/more: [member1, member2, member3]}
        - {expect: {binding/more-deployment: {status.aggregatedStatus.2.causes: [{reason: ImagePull}]}}, within: 60}",
    )
    .await?;
    says(
        &printed_by(&mut command("get deploy")).await?,
        &["member3 more", "the gateway at https://127.0.0.1:", "cannot be reached"],
    )?;

    logs.skip_what_has_come().await;
    fleet.processes.start_again(GATEWAY_PROCESS)?;
    logs.shows(&["[member3/web-"]).await
}

pub async fn any_replica_serves_a_tunnel_until_its_agent_is_revoked(case: &mut Case<'_>) -> Result<()> {
    deploy(case, "chatty").await?;
    let (fleet, pod, first) = (
        case.fleet,
        pod_of(case, "member3", "chatty").await?,
        case.fleet.processes.argument(GATEWAY_PROCESS, "--listen")?,
    );
    let second = format!("127.0.0.1:{}", free_port()?);
    let flags = [format!("--listen={second}"), format!("--url=https://{first}"), format!("--peers={first},{second}")];
    fleet.start_gateway("eskadra-gateway-2", &fleet.kubeconfig("hub"), &flags).await?;
    let admin = at_gateway(case, "hub", &format!("https://{second}")).await?;

    // Each of these fills every buffer on its way, and is not read.
    let flood =
        || http::Request::get(workloads(case, "member3", &format!("pods/{pod}/log?follow=true"))).body(Vec::new());
    let mut unread = Vec::new();
    for _ in 0..4 {
        unread.push(Box::pin(admin.client.request_stream(flood()?).await?));
    }
    let (mut reader, mut megabyte) = (Box::pin(admin.client.request_stream(flood()?).await?), vec![0; 1 << 20]);
    for _ in 0..64 {
        tokio::time::timeout(std::time::Duration::from_secs(60), reader.read_exact(&mut megabyte)).await??;
    }
    ensure!(admin.list(&workloads(case, "member3", "pods")).await?.len() == 1);

    let binding = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/eskadra-agent-member3";
    let (hub, agent) = (case.kube("hub"), case.kube("hub").get(binding).await?["subjects"].take());
    hub.merge(binding, &serde_json::json!({"subjects": []})).await?;
    let logs = format!("logs {pod} -C member3 --limit-bytes 1 --gateway-url https://{second}");
    eventually(90, async || refused(case.eskadra(&logs).await, &["the agent of member3 has no tunnel"])).await?;
    let rest = futures::io::copy(reader, &mut futures::io::sink()).await;
    ensure!(rest.is_err(), "a stream has ended as if it were whole");
    hub.merge(binding, &serde_json::json!({"subjects": agent})).await?;
    fleet.processes.discard("eskadra-gateway-2")?;
    until_member3_has_a_tunnel(case).await
}
