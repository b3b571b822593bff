//! `eskadra cordon`, `taint`, `drain`, `rebalance` and `unjoin --drain`.

use anyhow::{Result, ensure};
use eskadra_e2e::Case;
use eskadra_testbed::{CLUSTERS, eventually, output_of};

use crate::{refused, says};

pub async fn a_drain_waits_for_replacements_and_names_what_cannot_move(case: &mut Case<'_>) -> Result<()> {
    let (fleet, namespace) = (case.fleet, case.namespace.clone());
    for (words, cause) in [
        ("cordon nowhere", "no Cluster named nowhere"),
        ("taint member2 a:Sometimes", "NoSchedule or NoExecute"),
        ("taint member2 a/b/c:NoSchedule", "spec.taints[0].key"),
        ("taint member2 absent-", "no such taint"),
    ] {
        refused(fleet.run_eskadra(words).await, &[cause])?;
    }
    case.play(
        "
        - apply:
            override/fault: {select: deployment/web, rules: {member3: {imageOverrider: [{component: Tag, operator: replace, value: broken}]}}}
            policy/web:
              select: deployment/web
              spec.propagateDeps: true
              placement.clusterAffinities: [{affinityName: first, clusterNames: [member2]}, {affinityName: second, clusterNames: [member3]}]
            policy/pinned: {select: configmap/pinned, clusters: [member2]}
            policy/tolerant: {select: configmap/tolerant, placement.clusterTolerations: [{operator: Exists}]}
            configmap/pinned:
            configmap/tolerant:
            secret/key:
            deployment/web: {container.envFrom: [{secretRef: {name: key}}]}
        - expect: {deployment/web: {status.readyReplicas: 2}}",
    )
    .await?;
    let checks = async {
        fleet.run_eskadra("cordon member2").await?;
        refused(fleet.run_eskadra("rebalance member2").await, &["member2 is cordoned"])?;
        case.play(
            "
            - apply: {policy/new: {select: configmap/new}, configmap/new: }
            - placed: {configmap/new: [member1, member3], deployment/web: [member2]}",
        )
        .await?;
        eventually(60, async || {
            let output = fleet.eskadra("unjoin member2 --drain --timeout 3s").output().await?;
            let said = String::from_utf8([output.stdout, output.stderr].concat())?.replace(&format!("{namespace}/"), "");
            let lines = [
                "web is still moving: evicted, as it has the taint eskadra.dev/drain:NoExecute; the old copy stays until the workload is healthy in member3",
                "pinned cannot move: it has the taint eskadra.dev/drain:NoExecute, but the workload stays: no cluster fits",
                "tolerant cannot move: its policy tolerates",
                "key stays as long as the workloads that need it",
                "member2 stays in the fleet",
            ];
            ensure!(!output.status.success() && lines.iter().all(|line| said.contains(line)), "{said}");
            Ok(())
        })
        .await?;
        case.play("- placed: {deployment/web: [member2, member3]}\n- delete: [configmap/pinned, configmap/tolerant, override/fault]").await?;
        case.play(
            "
            - apply: {quota/team: {spec.overall: {pods: '99'}, spec.staticAssignments: [{clusterName: member2, hard: {pods: '50'}}]}}
            - {expect: {resourcequota/team: {}}, in: member2}",
        )
        .await?;
        // What earlier tests have left there may still be on its way out.
        eventually(120, async || fleet.run_eskadra("drain member2 --timeout 90s").await).await?;
        case.play("- {placed: {deployment/web: [member3], secret/key: [member3]}, within: 0}").await
    };
    let result = checks.await;
    fleet.run_eskadra("uncordon member2").await?;
    result?;
    fleet.run_eskadra(&format!("rebalance member2 -n {namespace}")).await?;
    case.play("- {placed: {deployment/web: [member2], configmap/new: [member1, member2, member3]}, within: 60}")
        .await?;

    fleet.run_eskadra("unjoin member2 --drain --timeout 90s").await?;
    let left = case.play("- {placed: {deployment/web: [member3], secret/key: [member3]}, within: 0}").await;
    ensure!(case.kube("hub").find(&format!("{CLUSTERS}/member2")).await?.is_none(), "member2 is still there");
    left.and(crate::push::rejoin(fleet).await)
}

pub async fn data_holds_a_drain_and_what_it_leaves_is_listed_after_an_uninstall(case: &mut Case<'_>) -> Result<()> {
    let (fleet, namespace) = (case.fleet, case.namespace.clone());
    case.play(
        "
        - {apply: {pv/$NS: {}, pv/$NS-more: {}}, in: [member2, member3]}
        - apply:
            policy/main:
              select: [deployment, statefulset, role]
              spec.propagateDeps: true
              placement.clusterAffinities: [{affinityName: first, clusterNames: [member3]}, {affinityName: second, clusterNames: [member2]}]
            role/reader:
            pvc/data:
            policy/scaled: {select: [deployment/scaled, hpa/scaled], weights: {member2: 1, member3: 1}}
            hpa/scaled: {spec.minReplicas: 4}
            deployment/scaled: {replicas: null}
            deployment/web:
            deployment/files: {replicas: 1, pod.volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}
            statefulset/db:
              replicas: 1
              spec.volumeClaimTemplates: [{metadata: {name: own}, spec: {accessModes: [ReadWriteOnce], storageClassName: $NS, resources: {requests: {storage: 1Gi}}}}]
        - {expect: {deployment/scaled: {status.readyReplicas: 4}}, within: 90}
        - expect: {pvc/data: {status.phase: Bound}, deployment/files: &ready {status.readyReplicas: 1}, statefulset/db: *ready}
          within: 90",
    )
    .await?;
    let failure_of = async |words: &str| {
        let output = fleet.eskadra(words).output().await?;
        let said = String::from_utf8([output.stdout, output.stderr].concat())?.replace(&format!("{namespace}/"), "");
        ensure!(!output.status.success(), "{words} has succeeded: {said}");
        Ok(said)
    };
    let consent = "eskadra.dev/move-without-data: \"true\"";
    let checks = async {
        let foreseen = failure_of("drain member3 --dry-run").await?;
        says(
            &foreseen,
            &[
                "web would leave, and be in member2",
                "Deployment.apps scaled would leave",
                "db would be held",
                "reader would stay as long",
                consent,
            ],
        )?;
        case.play("- {expect: {cluster/member3: {spec.taints: null}}, within: 0}").await?;

        let held = failure_of("drain member3 --timeout 2m").await?;
        says(&held, &["files cannot move", "data in member3", "db cannot move", "own-db-0 in member3", consent])?;
        says(&case.eskadra("explain sts/db").await?, &["own-db-0 in member3", consent])?;
        says(&case.kubectl("get events --field-selector reason=EvictWorkloadFromClusterFailed").await?, &["own-db-0"])?;
        case.play("- {patch: {deployment/files: {metadata.finalizers: [example.com/slow]}}, in: member3}").await?;
        case.play(
            "
            - placed: {deployment/web: [member2], deployment/files: [member3], statefulset/db: [member3], role/reader: [member2, member3]}
            - patch: {policy/main: {annotations: {eskadra.dev/move-without-data: 'true'}}}
            - {expect: {deployment/files: {metadata.deletionTimestamp: {$match: .}}}, in: member3, within: 90}",
        )
        .await?;
        let slow = ["Deployment.apps files would have to wait: its old copy is not removed yet"];
        eventually(30, async || says(&failure_of("drain member3 --dry-run").await?, &slow)).await?;
        case.play(
            "
            - {patch: {deployment/files: {metadata.finalizers: null}}, in: member3}
            - {placed: {deployment/files: [member2], statefulset/db: [member2], role/reader: [member2]}, within: 90}",
        )
        .await?;
        says(
            &failure_of("drain member3 --timeout 2m").await?,
            &["data leaves something behind", "own-db-0 remains in member3"],
        )
    };
    let result = checks.await;
    fleet.run_eskadra("uncordon member3").await?;
    result?;
    case.play(
        "
        - delete: [deployment/web, deployment/files, statefulset/db, pvc/data]
        - {placed: {statefulset/db: [], pvc/data: [member3]}, within: 60, holds: 3}",
    )
    .await?;
    let (listed, beside) = tokio::try_join!(case.eskadra("left-behind"), case.eskadra("left-behind"))?;
    ensure!(listed == beside, "two at once differ: {listed}{beside}");
    let rows = listed.lines().skip(1).map(|row| Vec::from_iter(row.split_whitespace()));
    let found = Vec::from_iter(rows.map(|cells| format!("{}/{}", cells[0], cells[3])));
    ensure!(found == ["member2/own-db-0", "member3/data", "member3/own-db-0"], "{listed}");
    for member in ["member2", "member3"] {
        output_of(fleet.kubectl(member).args(["delete", "pvc", "--all", "--namespace", &namespace])).await?;
    }
    says(&case.eskadra("left-behind").await?, &["Nothing is left behind"])
}

/// Were there a second writer of bindings, its lost races would be counted too.
pub async fn a_storm_of_evictions_writes_each_binding_twice(case: &mut Case<'_>) -> Result<()> {
    const COUNT: u64 = 150;
    let objects: String = (0..COUNT).map(|number| format!("configmap/c{number}: , ")).collect();
    case.play(&format!("- apply: {{{objects} policy/main: {{select: configmap, clusters: [member1, member2]}}}}"))
        .await?;
    let all_are = async |row: &str| {
        let columns =
            "S:.status.aggregatedStatus[*].clusterName,A:.status.aggregatedStatus[*].applied,T:.status.evictions";
        let table = case.kubectl(&format!("get rb -o custom-columns={columns}")).await?;
        let matching = table.lines().filter(|line| line.split_whitespace().eq(row.split(' '))).count();
        ensure!(matching as u64 == COUNT, "only {matching} are {row}");
        Ok(())
    };
    eventually(120, async || all_are("member1,member2 true,true <none>").await).await?;
    let before = case.kube("hub").writes().await?;
    case.fleet.run_eskadra("taint member1 example.com/outage=storm:NoExecute").await?;
    eventually(120, async || all_are("member2 true <none>").await).await?;
    let writes = case.kube("hub").writes_since(&before).await?;
    // The few more are for what earlier tests have left.
    let expected = 2 * COUNT..2 * COUNT + COUNT / 5;
    ensure!(writes.get("PUT resourcebindings").is_some_and(|count| expected.contains(count)), "{writes:?}");
    case.play("- {expect: {configmap/c0: {}}, in: member2}\n- delete: policy/main").await?;
    case.fleet.run_eskadra("taint member1 example.com/outage-").await.map(drop)
}
