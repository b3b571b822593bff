//! `charts/release` goes through staging, which is member1, to member2 and the pull member member3.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use eskadra_e2e::{Case, Scratch};
use eskadra_testbed::{Kube, checkout, eventually, output_of};
use futures::StreamExt;
use serde_json::Value;
use tokio::process::Command;

use crate::credentials::acting_as;
use crate::{refused, says};

const KINDS: [(&str, &str); 4] =
    [("apis/apps/v1", "deployments"), ("apis/batch/v1", "jobs"), ("api/v1", "services"), ("api/v1", "secrets")];
const PRODUCTION: [&str; 2] = ["member2", "member3"];
const PATIENCE: u64 = 180;

const POLICIES: &str = "
    - apply:
        policy/main: {select: [deployment, service, job], spec.propagateDeps: true}
        rollout/main:
          select: deployment/web
          spec.onFailure: Rollback
          spec.stages: [{name: staging, clusters: {clusterNames: [member1]}}, {name: production, approval: Manual}]
    - {expect: {namespace/$NS: {}}, in: members}";

pub fn chart() -> PathBuf {
    checkout().join("tests/e2e/charts/release")
}

pub async fn helm_4_stages_a_whole_release(case: &mut Case<'_>) -> Result<()> {
    let helm = case.fleet.helm("hub").as_std().get_program().to_owned();
    set_policies(case).await?;
    upgrade_with_helm(case, Path::new(&helm)).await
}

pub async fn set_policies(case: &mut Case<'_>) -> Result<()> {
    case.play(POLICIES).await
}

pub async fn upgrade_with_helm(case: &Case<'_>, helm: &Path) -> Result<()> {
    let deploy = async |values: &str| {
        let mut command = Command::new(helm);
        command.env("KUBECONFIG", case.fleet.kubeconfig("hub")).args(["upgrade", "--install", "shop"]).arg(chart());
        command.args(["--namespace", &case.namespace, "--set", values, "--timeout=10m"]);
        // Without this, the post hook comes with the rest. With it, it comes once every cluster has the rest.
        output_of(command.args((values == "version=2").then_some("--wait"))).await.map(drop)
    };
    go_through_the_stages(case, true, deploy).await
}

/// `deploy` takes the chart's values, and returns when its tool has finished. Only Helm `announces` a post hook.
pub async fn go_through_the_stages(
    case: &Case<'_>,
    announces: bool,
    deploy: impl AsyncFn(&str) -> Result<()>,
) -> Result<()> {
    let approver = approver(case).await?;
    for version in [1, 2] {
        let seen = futures::future::try_join_all(PRODUCTION.map(|member| changes(case, member, version))).await?;
        let mut seen = futures::stream::select_all(seen);
        let steer = async {
            tokio::select! {
                reviewed = review(case, &approver, version) => reviewed?,
                early = seen.next() => bail!("before the approval, production has got {early:?}"),
            }
            as_approver(case, &approver, "approve release/shop --stage production").await?;
            // Argo CD shows a post hook to nobody before the objects are out. The next differs only as the workloads do.
            if !announces && version == 1 {
                reaches(case, &["WaitingForApproval", "revision 2-"]).await?;
                says(&as_approver(case, &approver, "diff release/shop").await?, &["/check", "once they are healthy"])?;
                as_approver(case, &approver, "approve release/shop --stage production").await?;
            }
            let mut order = BTreeMap::<String, u64>::new();
            while order.keys().filter(|it| it.ends_with("Job check succeeded")).count() < PRODUCTION.len() {
                let next = tokio::time::timeout(Duration::from_secs(PATIENCE), seen.next()).await;
                let (what, at) = next.with_context(|| format!("after {order:?}"))?.context("a watch has ended")??;
                order.entry(what).or_insert(at);
            }
            Ok(order)
        };
        let values = format!("version={version}");
        let ((), order) = tokio::try_join!(deploy(&values), steer)?;
        for member in PRODUCTION {
            let at = |what: &str| order.get(&format!("{member}: {what}"));
            let steps = ["Job migrate succeeded", "Deployment web", "Job check"].map(at);
            ensure!(steps[0].is_some() && steps.is_sorted(), "{order:?}");
        }
        reaches(case, &["Complete"]).await?;
        runs(case, &["member1", "member2", "member3"], version).await?;
    }

    let seen = futures::future::try_join_all(PRODUCTION.map(|member| changes(case, member, 3))).await?;
    let mut seen = futures::stream::select_all(seen);
    let fails = async {
        reaches(case, &["RolledBack", "the hook Job migrate has failed in member1"]).await?;
        runs(case, &["member1", "member2", "member3"], 2).await?;
        refused(case.eskadra("rollout status deploy/worker").await, &["the rollout has failed"])
    };
    // Argo CD goes on waiting for the application to be healthy.
    let deploy = async { deploy("version=3,migration=failing").await.or(Ok(())).and(std::future::pending().await) };
    tokio::select! {
        failed = fails => failed,
        never = deploy => never,
        early = seen.next() => bail!("after a failed migration, production has got {early:?}"),
    }
}

/// The name of a kubeconfig with the sample's Role.
async fn approver(case: &Case<'_>) -> Result<String> {
    case.kubectl("apply -f samples/rollout/3-approver.yaml").await?;
    case.kubectl("create rolebinding approver --role=rollout-approver --user=ada").await?;
    let name = acting_as(case, "ada")?;
    eventually(30, async || case.kubectl_in(&name, "get releases").await).await.map(|_| name.clone())
}

/// It is tried again, as the hub may be down just then.
async fn as_approver(case: &Case<'_>, approver: &str, words: &str) -> Result<String> {
    let words = format!("rollout {words} --namespace {}", case.namespace);
    eventually(PATIENCE, async || output_of(&mut case.fleet.eskadra_on(approver, &words)).await).await
}

async fn reaches(case: &Case<'_>, words: &[&str]) -> Result<()> {
    eventually(PATIENCE, async || says(&case.kubectl("get releases shop").await?, words)).await
}

/// Waits until staging has the version and production waits for its approval, and reads the diff.
async fn review(case: &Case<'_>, approver: &str, version: u32) -> Result<()> {
    reaches(case, &["production", "WaitingForApproval"]).await?;
    runs(case, &["member1"], version).await?;
    let diff = as_approver(case, approver, "diff deploy/worker").await?;
    let port = format!("port: {}", 8000 + version);
    says(&diff, &["in member2, member3", "Secret", "/worker", &port, &format!("shop/migrate:{version}")])?;
    ensure!(!diff.contains("hunter") && !diff.contains("aHVudGVy"), "{diff}");
    if version > 1 {
        says(&diff, &["only-1", "only-2"])?;
        runs(case, &PRODUCTION, version - 1).await?;
    }
    Ok(())
}

/// Every object in those members is of the version, but for the hooks.
async fn runs(case: &Case<'_>, members: &[&str], version: u32) -> Result<()> {
    let expected = format!("web={version} worker={version} key={version} only-{version}={version} web={version}");
    let words = "get deploy,secret,service -l version -o jsonpath={range.items[*]}{.metadata.name}={.metadata.labels.version},{end}";
    for member in members {
        eventually(PATIENCE, async || {
            let found = case.kubectl_in(member, words).await?.replace(',', " ");
            ensure!(found.trim() == expected, "{member} has {found}");
            Ok(())
        })
        .await?;
    }
    Ok(())
}

/// Each write in a member to an object of that version, with its resource version.
async fn changes(
    case: &Case<'_>,
    member: &'static str,
    version: u32,
) -> Result<impl futures::Stream<Item = Result<(String, u64)>> + Unpin + use<>> {
    let kube: &Kube = case.kube(member);
    let path = |(api, plural)| {
        format!(
            "/{api}/namespaces/{}/{plural}?watch=true&resourceVersion=0&labelSelector=version%3D{version}",
            case.namespace
        )
    };
    let watches = futures::future::try_join_all(KINDS.map(async |kind| kube.watch(&path(kind)).await)).await?;
    let tell = move |object: Value| {
        let [kind, name] = [&object["kind"], &object["metadata"]["name"]].map(|text| text.as_str().unwrap_or_default());
        let result = if object["status"]["succeeded"] == 1 { " succeeded" } else { "" };
        let at = object["metadata"]["resourceVersion"].as_str().context("no resource version")?.parse()?;
        Ok((format!("{member}: {kind} {name}{result}"), at))
    };
    Ok(futures::stream::select_all(watches.into_iter().map(Box::pin)).map(move |event| event.and_then(tell)))
}

pub async fn helm_4_undoes_what_waits_for_an_approval_or_fails_its_post_hook(case: &mut Case<'_>) -> Result<()> {
    set_policies(case).await?;
    let case = &*case;
    let helm = async |words: &str| {
        let mut command = case.fleet.helm("hub");
        command.args(["upgrade", "--install", "shop"]).arg(chart()).args(["--namespace", &case.namespace]);
        output_of(command.args(words.split(' '))).await
    };
    let approver = approver(case).await?;
    let approve = async |version| {
        review(case, &approver, version).await?;
        as_approver(case, &approver, "approve release/shop --stage production").await
    };
    helm("--set=version=1").await?;
    approve(1).await?;
    reaches(case, &["Complete"]).await?;

    plan_upgrades(case).await?;

    let seen = futures::future::try_join_all(PRODUCTION.map(|member| changes(case, member, 2))).await?;
    let mut seen = futures::stream::select_all(seen);
    tokio::select! {
        unapproved = helm("--set=version=2 --rollback-on-failure --timeout=40s") => refused(unapproved, &["has been rolled back"])?,
        early = seen.next() => bail!("without an approval, production has got {early:?}"),
    }
    runs(case, &["member1", "member2", "member3"], 1).await?;
    says(&case.kubectl_in("member1", "get job unmigrate").await?, &["1/1"])?;
    refused(case.kubectl_in("member2", "get job unmigrate").await, &["NotFound"])?;

    let (failed, approved) = tokio::join!(helm("--set=version=2,check=failing --wait --timeout=5m"), approve(2));
    approved.and(refused(failed, &["post-upgrade"]))?;
    runs(case, &["member1", "member2", "member3"], 1).await
}

/// The files have none of Helm's marks. Version 1 is installed.
async fn plan_upgrades(case: &Case<'_>) -> Result<()> {
    let scratch = Scratch::new()?;
    let plan = async |flags: &[&str]| {
        let manifests = output_of(case.fleet.helm("hub").args(["template", "shop"]).arg(chart()).args(flags)).await?;
        case.eskadra(&format!("plan -f {}", scratch.write(&manifests)?)).await
    };
    says(&plan(&["--no-hooks"]).await?, &["No member would change"])?;
    let upgrade = plan(&["--set=version=2"]).await?;
    ensure!(!upgrade.contains("-    meta.helm.sh"), "a mark is taken away: {upgrade}");
    says(&upgrade, &["shop goes in stages: staging", "shop/migrate:2", "only-2", "port: 8002"])
}

pub async fn a_plan_shows_a_whole_release_with_its_hooks(case: &mut Case<'_>) -> Result<()> {
    set_policies(case).await?;
    let mut render = case.fleet.helm("hub");
    let manifests = output_of(render.args(["template", "shop"]).arg(chart())).await?;
    let marked = manifests.replace("\n  labels: {version", "\n  labels: {argocd.argoproj.io/instance: shop, version");
    let scratch = Scratch::new()?;
    let plan = case.eskadra(&format!("plan -f {}", scratch.write(&marked)?)).await?;
    says(&plan, &["release", "production", "needs approval", "migrate", "check", "port: 8001"])?;
    ensure!(!plan.contains("aHVudGVy"), "{plan}");
    Ok(())
}

pub async fn an_orphaned_workloads_configmap_still_waits_for_its_approval(case: &mut Case<'_>) -> Result<()> {
    crate::rollouts::stage_web(case, "select: [deployment, configmap]", "approval: Manual").await?;
    case.play("- expect: {deployment/web: {uid: {$save: UID}}}").await?;
    case.play(crate::deletion::COLLECTOR_KNOWS_BINDINGS).await?;
    case.kubectl("delete deployment web --cascade=orphan").await?;
    case.play(
        "
        - patch: {configmap/settings: {data.colour: blue}}
        - {expect: {deployment/web: {}, configmap/settings: {data.colour: red}}, in: [member2, member3], holds: 4}",
    )
    .await
}
