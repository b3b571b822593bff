//! Opens the dashboard of a large fleet in a browser, and times what a person waits for.
//!
//! Its views come from Clusters and bindings alone. So one real Cluster and one real binding are copied, with the hub
//! process stopped, which takes a fraction of the time that delivering so many would.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Context;
use futures::TryStreamExt;
use serde_json::{Value, json};

use super::figures::{Figures, greatest, median};
use super::load::{self, NAMESPACE, create_with_status};
use super::rig::Rig;
use super::usage::Usage;
use crate::credentials::request_token;
use crate::{Browser, CLUSTERS, Dashboard, HUB, Kube, progress};

const MEMBERS: u32 = 100;
const NAMESPACES: u32 = 100;
const VIEWERS: u32 = 10;
const LOADS: usize = 5;
const CHANGES: u32 = 15;

fn member(number: u32) -> String {
    format!("member{}", number % MEMBERS + 1)
}

fn team(workload: u32) -> String {
    format!("team-{}", workload % NAMESPACES)
}

fn copy_of_binding(model: &Value, number: u32) -> Value {
    let (mut binding, name) = (model.clone(), load::name(number));
    let (labels, annotations) = (&model["metadata"]["labels"], &model["metadata"]["annotations"]);
    binding["metadata"] = json!({"name": format!("{name}-deployment"), "labels": labels, "annotations": annotations});
    binding["spec"]["resource"]["name"] = json!(name);
    binding["spec"]["resource"]["namespace"] = json!(team(number));
    for place in 0..3 {
        let (cluster, share) = (json!(member(number / NAMESPACES + number + place as u32)), place + 1);
        binding["spec"]["clusters"][place]["name"] = cluster.clone();
        let report = &mut binding["status"]["aggregatedStatus"][place];
        (report["clusterName"], report["health"]) = (cluster, json!("Healthy"));
        report["status"] = json!({"replicas": share, "readyReplicas": share});
    }
    binding
}

async fn fill(rig: &Rig, workloads: u32) -> anyhow::Result<()> {
    rig.divide().await?;
    rig.deliver(0..1).await?;
    rig.settle().await?;
    rig.stop_hub()?;
    progress(&format!("Copying a Cluster and a binding, to make {MEMBERS} and {workloads}"));
    let (hub, path) = (&rig.hub, format!("{}/{}-deployment", load::bindings_in(NAMESPACE), load::name(0)));
    let (cluster, binding) = (hub.get(&format!("{CLUSTERS}/member1")).await?, &hub.get(&path).await?);
    let copy_of_cluster = |number| {
        let mut copy = cluster.clone();
        copy["metadata"] = json!({"name": member(number)});
        create_with_status(hub, CLUSTERS, copy)
    };
    load::make_all((3..MEMBERS).map(copy_of_cluster)).await?;
    load::create_all(hub, "/api/v1/namespaces", (0..NAMESPACES).map(|number| load::namespace(&team(number)))).await?;
    load::make_all((1..workloads).map(|number| async move {
        create_with_status(hub, &load::bindings_in(&team(number)), copy_of_binding(binding, number)).await
    }))
    .await
}

/// The token of a new account that may view one namespace, or all.
async fn viewer(hub: &Kube, name: &str, namespace: Option<&str>) -> anyhow::Result<String> {
    let accounts = format!("/api/v1/namespaces/{NAMESPACE}/serviceaccounts");
    hub.post(&accounts, &json!({"metadata": {"name": name}})).await?;
    let grant = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": if namespace.is_some() { "RoleBinding" } else { "ClusterRoleBinding" },
        "metadata": {"name": name},
        "roleRef": {"kind": "ClusterRole", "name": "eskadra-viewer"},
        "subjects": [{"kind": "ServiceAccount", "namespace": NAMESPACE, "name": name}],
    });
    hub.apply(&grant, namespace.unwrap_or_default()).await?;
    request_token(hub, NAMESPACE, name).await
}

/// Of Eskadra's own kinds, by the API server's count.
async fn watches(hub: &Kube) -> anyhow::Result<f64> {
    let is_ours = |line: &&str| {
        line.starts_with("apiserver_longrunning_requests{")
            && (line.contains("karmada.io") || line.contains("eskadra.dev"))
    };
    let text = hub.text("/metrics").await?;
    text.lines().filter(is_ours).map(|line| Ok(line.rsplit(' ').next().unwrap_or_default().parse::<f64>()?)).sum()
}

/// Waits until a frame has been drawn in which an element has these words. Returns the seconds since the page was asked for.
async fn until_drawn(browser: &Browser, selector: &str, words: &str) -> anyhow::Result<f64> {
    let is_there = format!("document.querySelector({})?.textContent.includes({})", json!(selector), json!(words));
    let promise = format!(
        "new Promise((done) => {{
            const look = () => ({is_there} ? setTimeout(() => done(performance.now())) : requestAnimationFrame(look));
            requestAnimationFrame(look);
        }})"
    );
    Ok(browser.evaluate(&promise).await?.as_f64().context("no time")? / 1000.0)
}

async fn time_loads(browser: &Browser, url: &str, (selector, words): (&str, &str)) -> anyhow::Result<Vec<f64>> {
    let mut seconds = Vec::new();
    for _ in 0..LOADS {
        browser.open("about:blank").await?;
        browser.open(url).await?;
        seconds.push(until_drawn(browser, selector, words).await?);
    }
    Ok(seconds)
}

pub(super) async fn run(dir: &Path, workloads: u32) -> anyhow::Result<Figures> {
    let rig = Rig::with_push_members(dir, 3).await?;
    fill(&rig, workloads).await?;
    let (hub, browser) = (&rig.hub, Browser::start().await?);
    let (token, idle, started) = (viewer(hub, "all", None).await?, watches(hub).await?, Instant::now());
    let dashboard = Dashboard::start(&rig.fleet, &rig.fleet.kubeconfig(HUB), &["--sign-in"]).await?;
    let (start, url) = (started.elapsed().as_secs_f64(), &dashboard.site.url);
    browser.open(url).await?;
    browser.type_into("input[name=token]", &format!("{token}\n")).await?;
    browser.sees("nav", &["Fleet"]).await?;
    let fleet = time_loads(&browser, url, (".members", &member(MEMBERS - 1))).await?;
    let matrix = time_loads(&browser, &format!("{url}/#/workloads?namespace={}", team(1)), ("tbody", "3/3")).await?;
    let alone = watches(hub).await? - idle;

    // Half of them have one namespace. Nothing is read after the first view, so all are as slow as a browser can be.
    let mut others = Vec::new();
    for number in 1..VIEWERS {
        let namespace = (number % 2 == 1).then(|| team(number));
        let header = format!("Bearer {}", viewer(hub, &format!("viewer-{number}"), namespace.as_deref()).await?);
        let mut events = Box::pin(dashboard.site.events("/api/live?view=fleet", &[("Authorization", &header)]).await?);
        while events.try_next().await?.context("the stream has ended")?["view"].is_null() {}
        others.push(events);
    }
    let (together, mut changes) = (watches(hub).await? - idle, Vec::new());
    let path = format!("{}/{}-deployment/status", load::bindings_in(&team(1)), load::name(1));
    for ready in 100..100 + CHANGES {
        tokio::time::sleep(Duration::from_millis(100) * (ready % 7)).await;
        let mut binding = hub.get(&path).await?;
        binding["status"]["aggregatedStatus"][0]["status"]["readyReplicas"] = json!(ready);
        let started = Instant::now();
        hub.put(&path, &binding).await?;
        until_drawn(&browser, "tbody", &format!("{ready}/1")).await?;
        changes.push(started.elapsed().as_secs_f64());
    }

    let mut figures = Figures::default();
    figures.remark(&format!(
        "{workloads} workloads in {NAMESPACES} namespaces, each on 3 of {MEMBERS} members. The benchmark copied"
    ));
    figures.remark("the Clusters and bindings from real ones, and the hub process was stopped.");
    figures.show("Seconds for a new dashboard process to read the hub", start);
    figures.at_most("Seconds until the first view is drawn, slowest", greatest(fleet.clone()), 1.0);
    figures.show("  median", median(fleet));
    figures.show("  median for the matrix", median(matrix));
    figures.at_most(
        &format!("Seconds until a change shows, {VIEWERS} viewers, slowest"),
        greatest(changes.clone()),
        1.0,
    );
    figures.show("  median", median(changes));
    figures.show("Watches with one viewer", alone);
    figures.at_most(&format!("  with {VIEWERS}"), together, alone);
    figures.show("Peak memory, MiB", Usage::of(dashboard.process.id().context("it has ended")?.try_into()?)?.peak_mib);
    Ok(figures)
}
