//! A standby takes over from the leader.

use anyhow::Result;
use eskadra_e2e::Case;
use eskadra_testbed::chaos::Wire;
use eskadra_testbed::{HUB, HUB_PROCESS, Signal, eventually};

const STANDBY: &str = "standby";

pub async fn a_standby_whose_watches_hung_delivers_every_edit_and_undoes_none(case: &mut Case<'_>) -> Result<()> {
    let fleet = case.fleet;
    case.play(
        "
        - apply:
            policy/main: {select: deployment, weights: {member1: 1, member3: 1}, spec.propagateDeps: true}
            configmap/settings:
            deployment/early: {replicas: 2}
            deployment/scaled: {replicas: 2}
            deployment/gone: {replicas: 2}
            deployment/rewired: {replicas: 2}
        - expect: {deployment/early: &ready {status.readyReplicas: 2}, deployment/scaled: *ready, deployment/gone: *ready, deployment/rewired: *ready}
          within: 60",
    )
    .await?;
    let wire = Wire::to(fleet, HUB).await?;
    fleet.start_daemon(STANDBY, "hub", &[format!("--kubeconfig={}", wire.kubeconfig(fleet).await?.display())])?;
    let checks = async {
        eventually(60, async || fleet.probe(STANDBY, "/readyz").await).await?;
        wire.stall_watches();
        case.play(
            "
            - patch: {deployment/early: {image: 'shop/app:2'}}
            - {expect: {deployment/early: {image: 'shop/app:2'}}, in: [member1, member3]}",
        )
        .await?;
        fleet.processes.signal(HUB_PROCESS, Signal::STOP)?;
        case.play(
            "
            - patch:
                deployment/scaled: {replicas: 4}
                deployment/rewired: {container.envFrom: [{configMapRef: {name: settings}}]}
            - delete: deployment/gone",
        )
        .await?;
        // The Lease runs out in 15 s, and a hung watch would be noticed only after 65.
        case.play(
            "
            - expect: {deployment/scaled: {replicas: 2}, configmap/settings: {}, deployment/early: {image: 'shop/app:2', metadata.generation: 2}}
              in: [member1, member3]
              within: 45
            - {expect: {deployment/gone: absent}, in: [member1, member3]}",
        )
        .await
    };
    let result = checks.await;
    result.and(fleet.processes.discard(STANDBY))
}
