//! What decides on a template's policy and must hold across a restart of the hub: a Lazy policy's wait, and what is skipped.

use anyhow::Result;
use eskadra_e2e::Case;
use eskadra_testbed::{HUB_PROCESS, Signal};

use crate::outages::revive;

pub async fn a_lazy_policy_waits_through_a_restart_and_misses_no_edit(case: &mut Case<'_>) -> Result<()> {
    case.play(
        "
        - apply: {configmap/old: {}, configmap/edited: {}}
        - pause: 2
        - apply: {policy/main: {select: configmap, clusters: [member1], spec.activationPreference: Lazy}}
        - apply: configmap/new
        - placed: {configmap/new: [member1], configmap/old: [], configmap/edited: []}
        - patch: {policy/main: {clusters: [member3]}}
        - expect: {policy/main: {status.warnings: [{reason: Deferred, message: {$match: edited.*new.*old}}]}}",
    )
    .await?;
    case.fleet.processes.stop(HUB_PROCESS, Signal::TERM)?;
    case.play("- patch: {configmap/edited: {data.colour: blue}}").await?;
    revive(case.fleet).await?;
    case.play(
        "
        - {placed: {configmap/edited: [member3], configmap/new: [member1], configmap/old: []}, holds: 2}
        - expect: {configmap/edited: {annotations: {eskadra.dev/deferred: null}}, binding/old-configmap: absent}
        - patch: {configmap/new: {labels.tier: gold}}
        - placed: {configmap/new: [member3]}",
    )
    .await
}

pub async fn skipped_namespaces_and_apis_stay_on_the_hub(case: &mut Case<'_>) -> Result<()> {
    let (fleet, process) = (case.fleet, case.namespace.clone());
    let flags = [
        format!("--kubeconfig={}", fleet.kubeconfig("hub").display()),
        "--skipped-propagating-namespaces=kube-.*,test-.*-skipped".to_owned(),
        "--skipped-propagating-apis=batch;v1/Secret,Pod".to_owned(),
    ];
    fleet.processes.stop(HUB_PROCESS, Signal::TERM)?;
    fleet.start_daemon(&process, "hub", &flags)?;
    let checks = case.play(
        "
        - apply: {namespace/$NS-skipped: {}, policy/main: {select: [configmap, secret]}, secret/key: {}, configmap/one: {}}
        - {expect: {configmap/one: {}, secret/key: absent, namespace/$NS-skipped: absent}, in: member1, within: 60}
        - expect: {policy/main: {conditions: {Ready: {message: v1 Secret is never propagated}}}}",
    );
    let result = checks.await;
    fleet.processes.stop(&process, Signal::TERM)?;
    fleet.processes.discard(&process).and(result)
}
