//! An API server that asks Eskadra to slow down, and controllers that leave no time for anything else.

use std::time::Instant;

use anyhow::{Result, ensure};
use eskadra_api::ObjectKey;
use eskadra_e2e::Case;
use eskadra_runtime::leader::Election;
use eskadra_runtime::{Readiness, Server};
use eskadra_testbed::{HUB, HUB_PROCESS, Signal, eventually};
use kube::config::{KubeConfigOptions, Kubeconfig};
use tokio::sync::oneshot;

use crate::outages::revive;

pub async fn a_member_that_answers_429_is_given_time_and_gets_everything(case: &mut Case<'_>) -> Result<()> {
    const CONFIG_MAPS: usize = 60;
    /// An agent's calls in flight.
    const PLACES: f64 = 12.0;
    case.play("- apply: {policy/main: {select: configmap, clusters: [member1]}}\n- {expect: {namespace/$NS: {}}, in: member1}").await?;
    case.apply(
        "member1",
        "
        apiVersion: flowcontrol.apiserver.k8s.io/v1
        kind: PriorityLevelConfiguration
        metadata: {name: $NS}
        spec: {type: Limited, limited: {nominalConcurrencyShares: 0, borrowingLimitPercent: 0, limitResponse: {type: Reject}}}",
    )
    .await?;
    case.apply(
        "member1",
        "
        apiVersion: flowcontrol.apiserver.k8s.io/v1
        kind: FlowSchema
        metadata: {name: $NS}
        spec:
          matchingPrecedence: 100
          priorityLevelConfiguration: {name: $NS}
          rules:
          - subjects: [{kind: Group, group: {name: 'system:serviceaccounts'}}]
            resourceRules: [{apiGroups: [''], resources: [configmaps], namespaces: [$NS], verbs: [get, patch]}]",
    )
    .await?;
    // Found all at once, they are sent side by side.
    case.fleet.processes.stop(HUB_PROCESS, Signal::TERM)?;
    let names = Vec::from_iter((0..CONFIG_MAPS).map(|number| format!("configmap/c{number}: {{}}"))).join(", ");
    case.play(&format!("- apply: {{{names}}}")).await?;
    let started = Instant::now();
    revive(case.fleet).await?;
    case.play(&format!("- {{expect: {{{names}}}, in: member1, within: 180}}")).await?;

    let metrics = case.kube("member1").text("/metrics").await?;
    let is_ours = |line: &&str| {
        line.starts_with("apiserver_flowcontrol_rejected_requests_total") && line.contains(&case.namespace)
    };
    let refused: f64 =
        metrics.lines().filter(is_ours).filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).sum();
    let most = PLACES * (started.elapsed().as_secs_f64() + 1.0);
    ensure!((1.0..=most).contains(&refused), "{refused} calls were refused, and at most {most} may be");
    Ok(())
}

pub async fn the_lease_is_renewed_while_the_controllers_are_busy(case: &mut Case<'_>) -> Result<()> {
    let kubeconfig = Kubeconfig::read_from(case.fleet.kubeconfig(HUB))?;
    let config = kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    let key = ObjectKey::namespaced(&case.namespace, "busy");
    let (_test_runs, test_ends) = oneshot::channel::<()>();
    let (_keep_busy, busy) = std::sync::mpsc::channel::<()>();
    std::thread::spawn(move || {
        // This work takes the only thread of its runtime until the test ends.
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let (mut election, readiness) =
                (Election::new(&Server::hub(config)?, key, "leader".to_owned()), Readiness::default());
            tokio::select! {
                () = election.lead(&readiness, async {}, || async { busy.recv().unwrap_or_default() }) => {}
                _ = test_ends => {}
            }
            anyhow::Ok(())
        })
    });
    let (hub, path) = (
        case.fleet.kube(HUB).await?,
        format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases/busy", case.namespace),
    );
    eventually(30, async || {
        let lease = hub.get(&path).await?;
        ensure!(lease["spec"]["renewTime"] != lease["spec"]["acquireTime"], "the Lease has not been renewed");
        Ok(())
    })
    .await
}
