//! Eskadra's own processes, or a member, stop for a while.

use anyhow::{Result, ensure};
use eskadra_e2e::Case;
use eskadra_testbed::{AGENT_PROCESS, Fleet, HUB_PROCESS, Signal, output_of};
use serde_json::json;

use crate::refused;

/// Puts right whatever a test has stopped.
pub async fn revive(fleet: &Fleet) -> Result<()> {
    for name in fleet.processes.names() {
        fleet.processes.signal(&name, Signal::CONT)?;
        fleet.processes.start_again(&name)?;
    }
    fleet.wait_until_ready().await
}

pub fn stop_eskadra(fleet: &Fleet) -> Result<()> {
    [HUB_PROCESS, AGENT_PROCESS].iter().try_for_each(|name| fleet.processes.stop(name, Signal::TERM))
}

pub async fn a_restart_writes_nothing(case: &mut Case<'_>) -> Result<()> {
    // A member keeps writing events for a claim that it cannot provision. Those of earlier tests go; ours names a volume.
    for member in case.fleet.members() {
        output_of(case.fleet.kubectl(&member).args(["delete", "pvc", "--all", "--all-namespaces", "--timeout=60s"]))
            .await?;
    }
    case.play(
        "
        - {apply: crd/widgets.$NS.example.com, in: [hub, member1, member2, member3]}
        - apply:
            interpreter/$NS:
              lua.dependencyInterpretation.luaScript: function GetDependencies(w) return {{apiVersion = 'v1', kind = 'ConfigMap', name = 'part'}} end
            configmap/part:
            widget/one:
            override/main: {select: deployment/web, rules: {all: {plaintext: [{path: /spec/template/spec/containers/0/resources, operator: add, value: {requests: {memory: 1024Mi}}}]}}}
            policy/main: {select: [deployment, statefulset, daemonset, job, service, secret, pod, cronjob, pdb, pvc, widget], spec.propagateDeps: true}
            configmap/settings:
            serviceaccount/runner: {imagePullSecrets: [{name: key}]}
            deployment/web: {pod.serviceAccountName: runner, container.envFrom: [{configMapRef: {name: settings}}]}
            pod/one:
            cronjob/report:
            pdb/web:
            pvc/data: {spec.volumeName: $NS}
            statefulset/db:
            daemonset/logs:
            job/batch:
            service/web: {spec.type: NodePort}
            secret/key:
        - expect:
            deployment/web: {status.readyReplicas: 6}
            statefulset/db: {status.readyReplicas: 6}
            daemonset/logs: {status.numberReady: 6}
            job/batch: {conditions: {Complete: true}}
          within: 90
        - {expect: {configmap/part: {}}, in: members, within: 90}",
    )
    .await?;
    // An idle fleet writes nothing either, once earlier tests' objects have gone.
    case.fleet.wait_until_quiet(240).await?;

    let restart = async {
        stop_eskadra(case.fleet)?;
        revive(case.fleet).await
    };
    let writes = case.fleet.writes_during(restart).await?;
    ensure!(writes.is_empty(), "{writes:?}");

    let edit = async { case.kubectl("label secret key edited=yes").await.map(drop) };
    let writes = case.fleet.writes_during(edit).await?;
    let in_members: Vec<_> = writes.iter().filter(|write| write.starts_with("member")).collect();
    ensure!(
        in_members == ["member1: 1 APPLY secrets", "member2: 1 APPLY secrets", "member3: 1 APPLY secrets"],
        "{writes:?}"
    );
    Ok(())
}

pub async fn what_happened_while_eskadra_was_down_is_caught_up(case: &mut Case<'_>) -> Result<()> {
    case.play(
        "
        - {apply: crd/widgets.$NS.example.com, in: [hub, member1]}
        - apply:
            policy/widgets: {select: widget, clusters: [member1]}
            widget/one:
            policy/main: {select: configmap, clusters: [member1, member3]}
            configmap/drifts:
            configmap/goes:
            configmap/restored:
            namespace/$NS-goes:
        - expect: {binding/drifts-configmap: &applied {conditions: {FullyApplied: true}}, binding/goes-configmap: *applied}
        - {expect: {configmap/goes: {}, namespace/$NS-goes: {}}, in: [member1, member3]}
        - {expect: {configmap/restored: {uid: {$save: UID}}, widget/one: {}}, in: member1, within: 90}",
    )
    .await?;
    stop_eskadra(case.fleet)?;
    // A restore from a backup brings an object back with a new UID, and its binding without the owner.
    case.play(
        "
        - {patch: {configmap/drifts: {data.colour: green}}, in: [member1, member3]}
        - patch: {binding/restored-configmap: {metadata.ownerReferences: null}}
        - delete: [configmap/goes, configmap/restored, namespace/$NS-goes, crd/widgets.$NS.example.com]
        - apply: {configmap/restored: {data.colour: blue}}",
    )
    .await?;
    revive(case.fleet).await?;
    case.play(
        "
        - {expect: {configmap/drifts: {data.colour: red}, configmap/goes: absent}, in: [member1, member3]}
        - {expect: {configmap/restored: {uid: $UID, data.colour: blue}, widget/one: absent}, in: member1}
        - {expect: {namespace/$NS-goes: absent}, in: [member1, member3], within: 120}",
    )
    .await
}

const DIVIDED: &str = "
    - apply: {policy/main: {select: deployment/web, weights: {member1: 1, member2: 1, member3: 1}}, deployment/web: {replicas: 3}}
    - expect: {deployment/web: {status.readyReplicas: 3, conditions: {Available: true}}}";

const RECOVERED: &str = "
    - {expect: {deployment/web: {status.readyReplicas: 3, conditions: {Available: true}}}, within: 90}
    - {expect: {deployment/web: {image: 'shop/app:2', replicas: 1}}, in: members, within: 90}";

pub async fn a_hung_member_holds_no_other_up_and_is_reported(case: &mut Case<'_>) -> Result<()> {
    case.play(DIVIDED).await?;
    case.fleet.processes.signal("member2-apiserver", Signal::STOP)?;
    case.play(
        "
        - patch: {deployment/web: {image: 'shop/app:2'}}
        - {expect: {deployment/web: {image: 'shop/app:2'}}, in: [member1, member3]}
        - expect:
            cluster/member2:
              conditions: {Ready: {status: 'False', message: {$match: did not answer}}}
              spec.taints: [{key: cluster.karmada.io/not-ready, effect: NoSchedule}]
            deployment/web: {status.readyReplicas: 2, conditions: {Available: Unknown}}
            binding/web-deployment: {status.aggregatedStatus: [{health: Healthy}, {health: Unknown}, {health: Healthy}]}
          within: 90",
    )
    .await?;
    refused(case.fleet.run_eskadra("unjoin member2").await, &["not Ready", "--force"])?;
    // Nor does it hold up a hub that starts meanwhile.
    case.fleet.processes.stop(HUB_PROCESS, Signal::TERM)?;
    case.fleet.processes.start_again(HUB_PROCESS)?;
    case.play(
        "
        - patch: {deployment/web: {labels.after: restart}}
        - {expect: {deployment/web: {labels.after: restart}}, in: [member1, member3], within: 60}",
    )
    .await?;
    revive(case.fleet).await?;
    case.play(RECOVERED).await
}

pub async fn lost_rights_are_not_taken_for_good_news(case: &mut Case<'_>) -> Result<()> {
    case.play(DIVIDED).await?;
    let member = case.kube("member2").clone();
    let role = &crate::push::identity_in(&member, "member2").await?.swap_remove(0);
    let granted = member.get(role).await?["rules"].take();
    let checks = async {
        // An open watch is not authorised again until it is renewed, within a minute.
        member.merge(role, &json!({"rules": [{"apiGroups": [""], "resources": ["*"], "verbs": ["*"]}]})).await?;
        case.play(
            "
            - expect:
                deployment/web: {status.readyReplicas: 2}
                binding/web-deployment: {conditions: {FullyApplied: {message: {$match: 'member2: .*forbidden'}}}}
              within: 120",
        )
        .await?;
        member.merge(role, &json!({"rules": []})).await?;
        case.play("- {expect: {cluster/member2: {conditions: {Ready: {status: 'False', message: {$match: '403'}}}}}, within: 60}").await
    };
    let result = checks.await;
    member.merge(role, &json!({"rules": granted})).await?;
    result?;
    case.play("- {expect: {deployment/web: {status.readyReplicas: 3}}, within: 90}").await
}

pub async fn a_job_that_went_unseen_is_run_again_only_on_request(case: &mut Case<'_>) -> Result<()> {
    case.play(
        "
        - apply: {policy/main: {select: job, clusters: [member3]}, job/once: {spec.suspend: true}}
        - expect: {job/once: &seen {conditions: {Suspended: true}}}
        - {expect: {job/once: {uid: {$save: UID}}}, in: member3}
        - {delete: job/once, in: member3}
        - {expect: {job/once: {uid: {$not: $UID}}}, in: member3}
        - {expect: {job/once: *seen}, holds: 3}",
    )
    .await?;
    case.fleet.processes.stop(AGENT_PROCESS, Signal::KILL)?;
    case.play("- {delete: job/once, in: member3}").await?;
    case.fleet.processes.start_again(AGENT_PROCESS)?;
    case.play(
        "
        - {expect: {binding/once-job: {conditions: {FullyApplied: {message: {$match: may have finished}}}}}, within: 90}
        - {expect: {job/once: absent}, in: member3, holds: 3}",
    )
    .await?;
    crate::says(&case.eskadra("sync job/once").await?, &["member3: runs again"])?;
    case.play("- {expect: {job/once: {}}, in: member3}").await
}
