//! A hub loses its recent past, and then all of it. It has a fleet of its own.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use eskadra_e2e::Case;
use eskadra_testbed::{Fleet, HUB_ETCD, HUB_PROCESS, Signal, eventually, output_of};
use tokio::process::Command;

use crate::fleets::quick;
use crate::outages::{revive, stop_eskadra};
use crate::{refused, says};

const POLICIES: &str = "
    - apply:
        policy/divided: {select: deployment/web, weights: {member1: 1, member2: 1, member3: 1}}
        policy/rest: {select: deployment, spec.propagateDeps: true}
        policy/fallback: {select: deployment/spare, placement.clusterAffinities: [{affinityName: first, clusterNames: [member2]}, {affinityName: second, clusterNames: [member3]}]}
        policy/moved: {select: deployment/moved, clusters: [member3], spec.propagateDeps: true}
        rollout/main: {select: deployment/api, spec.stages: [{name: staging, clusters: {clusterNames: [member1]}}, {name: rest}]}";

const FIRST: &str = "
    - apply:
        configmap/settings:
        deployment/api: {replicas: 1, container.envFrom: [{configMapRef: {name: settings}}]}
        deployment/web: {replicas: 3}
        deployment/forgotten: {replicas: 1}
        configmap/moved:
        deployment/moved: {replicas: 1, container.envFrom: [{configMapRef: {name: moved}}]}
    - {expect: {deployment/moved: {status.readyReplicas: 1}}, within: 90}
    - {expect: {deployment/web: {status.readyReplicas: 3}, binding/api-deployment: {status.rollout.phase: Complete}}, within: 90}";

/// What Git has when the hub is lost.
const LATEST: &str = "
    - apply:
        configmap/settings: {data.colour: blue}
        deployment/api: {replicas: 2, container.envFrom: [{configMapRef: {name: settings}}]}
        deployment/web: {replicas: 7, image: 'app:2'}
        deployment/spare: {replicas: 1}";

/// A scheduler that started afresh would give member2 more of both.
const SETTLED: &str = "
    - expect:
        deployment/web: {status.readyReplicas: 7, status.updatedReplicas: 7, status.replicas: 7}
        deployment/spare: {status.readyReplicas: 1}
        deployment/api: {status.readyReplicas: 6}
        binding/api-deployment: {status.rollout.phase: Complete}
      within: 120
    - placed: {deployment/web: {member1: 3, member2: 1, member3: 3}, deployment/spare: [member3]}
    - {expect: {deployment/api: {spec.template.metadata.annotations: {eskadra.dev/configuration-hash: {$match: .}}}}, in: members, within: 90}";

/// Nobody applies this again after the restore, but for the policy.
const MOVED: &str = "
    - patch: {deployment/moved: {image: 'app:2'}, configmap/moved: {data.colour: blue}}
    - apply: {policy/moved: {select: deployment/moved, clusters: [member1], spec.propagateDeps: true}}
    - {placed: {deployment/moved: [member1], configmap/moved: [member1]}, within: 90}";

const MOVED_WHILE_BEHIND: &str = "
    - expect: {binding/moved-deployment: {conditions: {FullyApplied: {message: {$match: newer}}}}}
    - {expect: {deployment/moved: {image: 'app:2'}, configmap/moved: {data.colour: blue}}, in: member1}
    - patch: {policy/moved: {clusters: [member1, member2]}}
    - expect: {binding/moved-deployment: {spec.clusters: [{name: member1}, {name: member2}]}}
    - {placed: {deployment/moved: [member1], configmap/moved: [member1]}, holds: 3}
    - patch: {deployment/moved: {image: 'app:2'}, configmap/moved: {data.colour: blue}}
    - {expect: {deployment/moved: {image: 'app:2'}, configmap/moved: {data.colour: blue}}, in: member2}
    - delete: deployment/moved
    - {placed: {deployment/moved: [], configmap/moved: []}, within: 90}";

const SCALED_WHILE_BEHIND: &str = "
    - patch: {deployment/forgotten: {replicas: 2}}
    - expect: {binding/forgotten-deployment: {spec.replicas: 2, conditions: {FullyApplied: {message: {$match: newer}}}}}
    - {expect: {deployment/forgotten: {image: 'app:2', replicas: 1}}, in: members, holds: 3}
    - delete: deployment/forgotten
    - placed: {deployment/forgotten: []}";

pub async fn a_restored_or_rebuilt_hub_takes_over_with_no_pod_restarted() -> Result<()> {
    let mut options = quick(".local/test-recovery")?;
    options.hub_etcd = true;
    let fleet = &Fleet::up(options).await?;
    let case = &mut Case::begin(fleet, true).await?;
    let (data, snapshot) = (fleet.state().join(HUB_ETCD), fleet.state().join("snapshot"));
    let eskadra = async |words: &str| output_of(&mut fleet.eskadra(words)).await;
    case.play(&[POLICIES, FIRST].concat()).await?;
    fleet.processes.signal(HUB_ETCD, Signal::STOP)?;
    output_of(Command::new("cp").arg("-a").args([&data, &snapshot])).await?;
    fleet.processes.signal(HUB_ETCD, Signal::CONT)?;

    case.play("- patch: {deployment/forgotten: {image: 'app:2'}}").await?;
    case.play(MOVED).await?;
    eskadra("cordon member2").await?;
    case.play(
        "- pause: 2\n- apply: {deployment/stray: {replicas: 1}}\n- placed: {deployment/stray: [member1, member3]}",
    )
    .await?;
    case.play(&[LATEST, SETTLED].concat()).await?;
    eskadra("uncordon member2").await?;
    fleet.wait_until_quiet(120).await?;
    let mut pods = pods_of(case).await?;

    // The pull agent runs on, and meets the old Works.
    fleet.processes.stop(HUB_PROCESS, Signal::TERM)?;
    replace_data(fleet, || std::fs::rename(&snapshot, &data)).await?;
    let reasons = "get works -n karmada-es-member3 -o jsonpath={..reason}";
    eventually(120, async || says(&case.kubectl(reasons).await?, &["HubIsBehind"])).await?;
    let messages = "get works -n karmada-es-member3 -o jsonpath={..message}";
    eventually(120, async || says(&case.kubectl(messages).await?, &["was removed after this Work"])).await?;
    eskadra("recover begin").await?;
    revive(fleet).await?;
    refused(eskadra("prune --dry-run").await, &["is being recovered"])?;
    says(
        &eskadra("recover finish --dry-run").await?,
        &[
            "web has replicas: 3, and runs 3 in member1, 1 in member2",
            "spare is in member3",
            "forgotten is newer in its members",
        ],
    )?;
    case.play(&[LATEST, "\n    - patch: {policy/moved: {clusters: [member1]}}"].concat()).await?;
    refused(eskadra("recover finish").await, &["nothing was changed", "--yes"])?;
    says(
        &eskadra("recover finish --yes").await?,
        &["stray is in member1, member2, member3, and the hub has no template"],
    )?;
    runs_on(case, &pods).await.context("after the restore")?;

    case.play(&[MOVED_WHILE_BEHIND, SCALED_WHILE_BEHIND].concat()).await?;

    let stray = format!("member3: Deployment {}/stray", case.namespace);
    says(&eskadra("prune --dry-run").await?, &[&stray])?;
    refused(eskadra("prune").await, &["not confirmed"])?;
    case.play("- placed: {deployment/stray: [member1, member2, member3]}").await?;
    says(&eskadra("prune --yes").await?, &["Pruned: 3"])?;
    case.play("- placed: {deployment/stray: []}").await?;
    pods.retain(|pod| !["stray", "forgotten", "moved"].iter().any(|gone| pod.starts_with(gone)));

    let id = case.kubectl("get configmap eskadra-hub -n karmada-system -o jsonpath={.data.id}").await?;
    stop_eskadra(fleet)?;
    replace_data(fleet, || Ok(())).await?;
    says(&eskadra(&format!("init --hub-id {id}")).await?, &["eskadra recover finish"])?;
    fleet.start_eskadra().await?;
    case.play(&["\n    - apply: namespace/$NS", POLICIES, LATEST].concat()).await?;
    eskadra("recover finish").await?;
    runs_on(case, &pods).await.context("after the rebuild")?;
    says(&eskadra("prune").await?, &["The hub knows every copy"])?;
    case.play("- patch: {deployment/api: {image: 'app:3'}}\n- {expect: {deployment/api: {image: 'app:3'}}, in: members, within: 90}").await
}

/// Stops the hub's control plane, deletes its data, runs `refill`, and starts it again.
async fn replace_data(fleet: &Fleet, refill: impl FnOnce() -> std::io::Result<()>) -> Result<()> {
    let processes = ["hub-controllers", "hub-apiserver", HUB_ETCD];
    processes.iter().try_for_each(|name| fleet.processes.stop(name, Signal::KILL))?;
    std::fs::remove_dir_all(fleet.state().join(HUB_ETCD))?;
    refill()?;
    [HUB_ETCD, "hub-apiserver"].iter().try_for_each(|name| fleet.processes.start_again(name))?;
    let hub = fleet.kube("hub").await?;
    eventually(120, async || hub.text("/readyz").await).await?;
    fleet.processes.start_again("hub-controllers")
}

async fn runs_on(case: &mut Case<'_>, pods: &BTreeSet<String>) -> Result<()> {
    case.play(SETTLED).await?;
    case.fleet.wait_until_quiet(120).await?;
    let now = pods_of(case).await?;
    ensure!(now == *pods, "pods have come or gone: {:?}", Vec::from_iter(now.symmetric_difference(pods)));
    Ok(())
}

async fn pods_of(case: &Case<'_>) -> Result<BTreeSet<String>> {
    let mut pods = BTreeSet::new();
    for member in case.fleet.members() {
        for pod in case.kube(&member).list(&format!("/api/v1/namespaces/{}/pods", case.namespace)).await? {
            pods.insert(format!("{} in {member}", pod["metadata"]["name"].as_str().unwrap_or_default()));
        }
    }
    Ok(pods)
}
