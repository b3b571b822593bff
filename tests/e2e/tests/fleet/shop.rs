//! `samples/shop` from install to uninstall, as `docs/tasks/deploy-a-helm-chart.md` tells it, with the members watched throughout.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use eskadra_e2e::Case;
use eskadra_testbed::{Kube, eventually, output_of};
use serde_json::Value;

const HOMES: [&str; 2] = ["member1", "member3"];

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

async fn names(member: &Kube, namespace: &str) -> Result<BTreeSet<String>> {
    let mut found = BTreeSet::new();
    for plural in ["services", "configmaps"] {
        let objects = member.list(&format!("/api/v1/namespaces/{namespace}/{plural}")).await?;
        found.extend(objects.iter().map(|object| format!("{plural}/{}", text(&object["metadata"]["name"]))));
    }
    Ok(found)
}

/// Returns only if a claim is lost, or a ready pod lacks its Service or ConfigMap both before and after it is seen.
async fn observe(member: Kube, namespace: &str) -> Result<()> {
    let (mut before, mut claims) = (names(&member, namespace).await?, BTreeMap::new());
    loop {
        let pods = member.list(&format!("/api/v1/namespaces/{namespace}/pods")).await?;
        let after = names(&member, namespace).await?;
        for pod in pods.iter().filter(|pod| pod["status"]["containerStatuses"][0]["ready"] == true) {
            let service = format!("services/shop-{}", text(&pod["metadata"]["labels"]["app.kubernetes.io/component"]));
            let settings = pod["spec"]["containers"][0]["envFrom"][0]["configMapRef"]["name"].as_str();
            let mut needs = std::iter::once(service).chain(settings.map(|name| format!("configmaps/{name}")));
            if let Some(lacking) = needs.find(|needed| !before.contains(needed) && !after.contains(needed)) {
                bail!("{} is ready without {lacking}", pod["metadata"]["name"]);
            }
        }
        let mut present = member.list(&format!("/api/v1/namespaces/{namespace}/persistentvolumeclaims")).await?;
        present.retain(|claim| claim["metadata"]["deletionTimestamp"].is_null());
        let present = BTreeMap::from_iter(
            present.iter().map(|object| (text(&object["metadata"]["uid"]), text(&object["metadata"]["name"]))),
        );
        ensure!(
            claims.keys().all(|uid| present.contains_key(uid)),
            "of the claims {claims:?}, only {present:?} are left"
        );
        (before, claims) = (after, present);
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

async fn helm(case: &Case<'_>, words: &str) -> Result<String> {
    output_of(case.fleet.helm("hub").args(words.split(' ')).args(["--wait", "--namespace", &case.namespace])).await
}

async fn expect_all_in(case: &mut Case<'_>, member: &str) -> Result<()> {
    let objects = "deployment/shop-web deployment/shop-api deployment/shop-media statefulset/shop-db service/shop-web \
        service/shop-db ingress/shop-web hpa/shop-web pdb/shop-api role/shop-api serviceaccount/shop-api secret/shop-db";
    let placed: String = objects.split(' ').map(|object| format!("{object}: [{member}], ")).collect();
    case.play(&format!(
        "
        - {{placed: {{{placed}}}, within: 120}}
        - {{expect: {{deployment/shop-web: {{status.readyReplicas: 2}}}}, in: {member}, within: 90}}"
    ))
    .await
}

async fn install_upgrade_and_move(case: &mut Case<'_>) -> Result<()> {
    case.kubectl("apply -f samples/shop/policy.yaml").await?;
    helm(case, "install shop samples/shop").await?;
    expect_all_in(case, "member1").await?;
    // The new pods never start, so the old ones go on using a ConfigMap that Helm has deleted.
    let stuck = helm(case, "upgrade shop samples/shop --set=settings.CURRENCY=PLN,image=broken --timeout=10s").await;
    crate::refused(stuck, &["not ready"])?;
    helm(case, "rollback shop 1").await?;
    helm(case, "upgrade shop samples/shop --set=settings.CURRENCY=USD").await?;
    eventually(60, async || {
        let left = names(case.kube("member1"), &case.namespace).await?;
        ensure!(left.iter().filter(|name| name.contains("settings")).count() == 1, "{left:?}");
        Ok(())
    })
    .await?;

    case.play(
        "
        - {expect: {policy/shop: {status.warningReasons: 'NoMatch,ClaimsRetained'}}, holds: 11}
        - patch: {policy/shop: {placement.clusterAffinities: [{affinityName: home, clusterNames: [member3]}, {affinityName: spare, clusterNames: [member1]}]}}
        - expect:
            binding/shop-db-statefulset: {conditions: {Scheduled: {reason: HeldByData, message: {$match: data-shop-db-0 in member1}}}}
            binding/shop-media-deployment: {conditions: {Scheduled: {reason: HeldByData, message: {$match: shop-media in member1}}}}
        - {placed: {deployment/shop-web: [member3], statefulset/shop-db: [member1], role/shop-api: [member1, member3]}, within: 120}
        - patch: {policy/shop: {annotations: {eskadra.dev/move-without-data: 'true'}}}",
    )
    .await?;
    expect_all_in(case, "member3").await?;
    case.play(
        "
        - expect:
            binding/shop-db-statefulset: &warned {status.leftBehind: [member1], conditions: {DataLeftBehind: true}}
            binding/shop-media-persistentvolumeclaim: *warned
            policy/shop: {status.warningReasons: {$not: {$match: HooksMissed}}}",
    )
    .await?;
    crate::says(&case.kubectl_in("member3", "get events --field-selector=reason=Completed").await?, &["shop-migrate"])?;
    let drain = async || crate::refused(case.fleet.run_eskadra("drain member3 --timeout=3m").await, &["is not empty"]);
    let drained = eventually(240, drain).await;
    case.fleet.run_eskadra("uncordon member3").await?;
    drained?;
    expect_all_in(case, "member1").await?;
    case.play("- expect: {binding/shop-media-persistentvolumeclaim: {status.leftBehind: [member3]}}").await
}

pub async fn a_chart_stays_whole_from_install_to_uninstall(case: &mut Case<'_>) -> Result<()> {
    let (fleet, namespace) = (case.fleet, case.namespace.clone());
    for member in HOMES {
        output_of(fleet.kubectl(member).args(["apply", "-f", "samples/shop/volumes.yaml"])).await?;
    }
    let [first, second] = HOMES.map(|member| observe(case.kube(member).clone(), &namespace));
    let lived = tokio::select! {
        lived = install_upgrade_and_move(case) => lived,
        broken = first => broken,
        broken = second => broken,
    };
    let uninstalled = helm(case, "uninstall shop").await;
    for member in HOMES {
        output_of(fleet.kubectl(member).args(["delete", "--wait=false", "-f", "samples/shop/volumes.yaml"])).await?;
    }
    lived.and(uninstalled)?;
    case.play(
        "
        - placed: {deployment/shop-web: [], service/shop-web: [], pvc/shop-media: [member3], secret/shop-db: [], pvc/data-shop-db-0: [member1, member3]}
          within: 90",
    )
    .await
}

pub async fn what_a_release_lacks_is_named(case: &mut Case<'_>) -> Result<()> {
    case.play("- apply: {policy/main: {select: [deployment, service], clusters: [member2]}}").await?;
    let mut install = case.fleet.helm("hub");
    output_of(install.args(["install", "shop", "samples/shop", "--no-hooks", "--namespace", &case.namespace])).await?;
    case.play(
        "
        - expect:
            policy/main:
              status.warnings:
              - {reason: UnclaimedInRelease, message: {$match: 'ConfigMap.*shop-settings-.* and 7 more'}}
              - {reason: UnbackedService, message: {$match: 'shop-db in member2$'}}",
    )
    .await?;
    let whole = case.eskadra("explain pp/main").await?;
    ensure!(!whole.contains("7 more"), "{whole}");
    crate::says(&whole, &["UnclaimedInRelease", "shop-settings-", "ServiceAccount", "UnbackedService"])
}
