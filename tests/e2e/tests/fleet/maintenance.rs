//! `eskadra cordon`, `taint`, `drain`, `rebalance` and `unjoin --drain`.

use anyhow::{Result, ensure};
use eskadra_e2e::Case;
use eskadra_testbed::{CLUSTERS, eventually};

use crate::refused;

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
