//! Prometheus scrapes the hub, and evaluates the chart's alerts.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use eskadra_e2e::Case;
use eskadra_testbed::{Fleet, HUB_PROCESS, Power, Signal, Site, checkout, eventually, free_port, output_of};
use serde_json::{Value, json};

use super::{program, start};
use crate::charts::render;

const HEALTHY: &str = "
    - {apply: {pv/$NS: {}}, in: member1}
    - apply:
        policy/main: {select: [configmap/settings, deployment/web], clusters: [member1, member3]}
        policy/db: {select: deployment/db, clusters: [member1], spec.propagateDeps: true}
        rollout/main: {select: deployment/web, spec.stages: [{name: staging, clusters: {clusterNames: [member1]}}, {name: rest}]}
        configmap/settings:
        pvc/data:
        deployment/web:
        deployment/db: {replicas: 1, pod.volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}
    - expect: {binding/web-deployment: {status.rollout.phase: Complete}, deployment/db: {status.readyReplicas: 1}, pvc/data: {status.phase: Bound}}
      within: 90";

const TROUBLED: &str = "
    - apply: {override/refused: {select: configmap, rules: {member3: {plaintext: [{path: /data/no key, operator: add, value: x}]}}}}
    - patch: {policy/db: {clusters: [member3]}, rollout/main: {spec.stages.1.approval: Manual}}
    - expect: {rollout/main: {status.observedGeneration: 2}}
    - patch: {deployment/web: {image: 'app:2'}}";

async fn rules(case: &Case<'_>) -> Result<Value> {
    let objects = render(case, "eskadra", "eskadra-system", &["--set=monitoring.alerts.enabled=true"]).await?;
    Ok(objects.into_iter().find(|object| object["kind"] == "PrometheusRule").context("no rules")?["spec"].take())
}

pub async fn promtool_accepts_the_rules(case: &mut Case<'_>) -> Result<()> {
    let (folder, rules) = (tempfile::tempdir()?, rules(case).await?);
    std::fs::write(folder.path().join("rules.yaml"), serde_yaml::to_string(&rules)?)?;
    std::fs::copy(checkout().join("tests/e2e/alerts.yaml"), folder.path().join("tests.yaml"))?;
    for words in [["check", "rules", "rules.yaml"], ["test", "rules", "tests.yaml"]] {
        output_of(program("promtool")?.args(words).current_dir(folder.path())).await?;
    }
    for rule in rules["groups"][0]["rules"].as_array().context("no rules")? {
        let link = rule["annotations"]["runbook_url"].as_str().context("an alert has no page")?;
        let (page, anchor) = link.split_once('#').unwrap_or((link, ""));
        let text = std::fs::read_to_string(checkout().join(page)).context(link.to_owned())?.to_lowercase();
        ensure!(text.contains(&format!("# {}", anchor.replace('-', " "))), "{link} leads to no heading");
    }
    Ok(())
}

pub async fn prometheus_names_each_trouble(case: &mut Case<'_>) -> Result<()> {
    let (fleet, folder, port) = (case.fleet, tempfile::tempdir()?, free_port()?);
    case.play(HEALTHY).await?;
    configure(case, folder.path()).await?;
    let mut command = program("prometheus")?;
    command.current_dir(folder.path()).args(["--config.file=config.yaml", "--storage.tsdb.path=data"]);
    let _prometheus = start(case, "prometheus", command.arg(format!("--web.listen-address=127.0.0.1:{port}")))?;
    let site = Site::at(port)?;
    eventually(60, async || {
        crate::says(&site.call("/api/v1/query?query=eskadra_leader", &[], None).await?, &["\"1\""])
    })
    .await?;
    tokio::time::sleep(std::time::Duration::from_secs(10)).await;
    expect_firing(&site, 0, &[]).await?;

    case.play(TROUBLED).await?;
    Fleet::switch(&fleet.dir, "member2", Power::Off)?;
    let namespace = &case.namespace;
    let troubles = [
        format!(
            "EskadraDeliveryFails: ConfigMap/settings in {namespace} cannot be delivered to member3. docs/tasks/troubleshoot.md"
        ),
        "EskadraMemberNotReady: The member member2 is not Ready. docs/tasks/fail-over-or-drain.md".to_owned(),
        format!(
            "EskadraMoveIsHeld: Deployment/db in {namespace} should leave member1, and is held there. docs/reference/applications.md#data"
        ),
        format!(
            "EskadraRolloutAwaitsApproval: Deployment/web in {namespace} waits for approval. docs/tasks/roll-out-in-stages.md"
        ),
    ];
    expect_firing(&site, 120, &troubles).await?;
    fleet.processes.stop(HUB_PROCESS, Signal::TERM)?;
    let stopped = "EskadraHasNoLeader: No replica of Eskadra in eskadra-system runs the controllers. docs/reference/metrics.md#alerts";
    expect_firing(&site, 60, &[stopped.to_owned()]).await
}

/// The alerts that wait up to five minutes wait for five seconds. `promtool` tests the real times.
async fn configure(case: &Case<'_>, folder: &Path) -> Result<()> {
    let mut rules = rules(case).await?;
    for rule in rules["groups"][0]["rules"].as_array_mut().context("no rules")? {
        if matches!(rule["for"].as_str(), Some("1m" | "2m" | "5m")) {
            rule["for"] = json!("5s");
        }
    }
    std::fs::write(folder.join("rules.yaml"), serde_yaml::to_string(&rules)?)?;
    // As the Prometheus Operator labels the targets of the chart's ServiceMonitor.
    let labels = json!({"namespace": "eskadra-system", "service": "eskadra-metrics", "container": "hub"});
    let target = case.fleet.processes.argument(HUB_PROCESS, "--metrics-bind-address")?;
    let config = json!({
        "global": {"scrape_interval": "2s", "evaluation_interval": "1s"},
        "rule_files": ["rules.yaml"],
        "scrape_configs": [{"job_name": "eskadra", "static_configs": [{"targets": [target], "labels": labels}]}],
    });
    Ok(std::fs::write(folder.join("config.yaml"), serde_yaml::to_string(&config)?)?)
}

async fn expect_firing(site: &Site, seconds: u64, expected: &[String]) -> Result<()> {
    eventually(seconds, async || {
        let answer: Value = serde_json::from_str(&site.call("/api/v1/alerts", &[], None).await?)?;
        let alerts = answer["data"]["alerts"].as_array().context("no list")?.iter();
        let mut firing = Vec::from_iter(alerts.filter(|alert| alert["state"] == "firing").map(|alert| {
            let [name, summary, page] = ["/labels/alertname", "/annotations/summary", "/annotations/runbook_url"]
                .map(|pointer| alert.pointer(pointer).and_then(Value::as_str).unwrap_or_default());
            format!("{name}: {summary} {page}")
        }));
        firing.sort();
        ensure!(firing == expected, "{firing:#?}");
        Ok(())
    })
    .await
}
