//! Argo CD, with its own health rules, deploys `samples/argocd` to the hub. member2 stands in for its management cluster.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use eskadra_e2e::Case;
use eskadra_testbed::{MetricsServer, checkout, eventually, free_port, output_of};
use serde_json::{Value, json};
use tokio::process::{Child, Command};

use super::{path_of, program, start, while_the_hub_is_killed};
use crate::credentials::read_kubeconfig;
use crate::releases;

const HOME: &str = "member2";

/// Argo CD has a health rule for this kind, and Eskadra no interpreter.
const CERTIFICATE: &str = "
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: web}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: certificates}
spec:
  resourceSelectors: [{apiVersion: cert-manager.io/v1, kind: Certificate}]
  placement: {clusterAffinity: {clusterNames: [member1, member3]}}
";

const ITS_KINDS: &str = "
    - apply:
        crd/applications.argoproj.io:
          spec: {group: argoproj.io, names: {kind: Application, plural: applications}, versions: &alpha [
            {name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}
        crd/appprojects.argoproj.io: {spec: {group: argoproj.io, names: {kind: AppProject, plural: appprojects}, versions: *alpha}}
      in: member2
    - {expect: {namespace/$NS: {}}, in: members}";

const SET_UP: &str = "
    - {apply: {crd/certificates.cert-manager.io: {spec.group: cert-manager.io, spec.names: {kind: Certificate, plural: certificates}}}, in: [hub, member1, member3]}
    - {apply: {pv/$NS: {spec.storageClassName: ''}}, in: member1}";

pub async fn argo_cd_syncs_judges_and_prunes_an_application(case: &mut Case<'_>) -> Result<()> {
    let meters =
        [MetricsServer::start(case.fleet, "member1").await?, MetricsServer::start(case.fleet, "member3").await?];
    meters.iter().for_each(|meter| meter.set_load("web", 100));
    let result = deploy(case).await;
    for meter in meters {
        meter.stop().await?;
    }
    result
}

async fn deploy(case: &mut Case<'_>) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let repository = folder.path().join("repository");
    output_of(Command::new("cp").arg("-r").arg(checkout().join("samples/argocd/app")).arg(&repository)).await?;
    std::fs::write(repository.join("certificate.yaml"), CERTIFICATE)?;
    commit(&repository).await?;
    case.play(&[ITS_KINDS, SET_UP].concat()).await?;
    configure(case).await?;
    let _processes = start_argo_cd(case, folder.path()).await?;
    let mut application = application(case, &repository);
    application["spec"]["syncPolicy"] = json!({"automated": {"prune": true}, "retry": {"limit": 5}});
    application["metadata"]["finalizers"] = json!(["resources-finalizer.argocd.argoproj.io"]);
    case.kube(HOME).apply(&application, &case.namespace).await?;

    // No ingress controller or cert-manager runs in the members.
    case.play(
        "
        - {expect: {deployment/web: {}, ingress/web: {}}, in: [member1, member3], within: 180}
        - {expect: {job/migrate: {status.succeeded: 1}}, in: member1, within: 0}
        - {patch: {ingress/web: {status.loadBalancer.ingress: [{ip: 192.0.2.1}]}}, sub: status, in: [member1, member3]}",
    )
    .await?;
    issue_certificate(case, "member1", "True").await?;
    expect(case, [("/Certificate", "Progressing"), ("/Deployment", "Healthy")]).await?;
    let jobs = case.kubectl("get jobs --output=name").await?;
    ensure!(!jobs.contains("smoke-test"), "the PostSync hook has run before the application is healthy");
    issue_certificate(case, "member3", "True").await?;
    let is_well = [("sync", "Synced"), ("health", "Healthy"), ("operation", "Succeeded")];
    expect(case, is_well).await?;
    case.play(
        "- placed: {job/migrate: [member1], job/smoke-test: [member1], deployment/web: {member1: 2, member3: 2}}",
    )
    .await?;

    case.play("- {expect: {statefulset/db: {}, pvc/db: {}, service/web: {}, ingress/web: {}, pdb/web: {}, hpa/web: {}}, in: member1}").await?;

    issue_certificate(case, "member3", "False").await?;
    case.play(
        "
        - apply:
            override/refused:
              select: [deployment/web, statefulset/db]
              rules: {member1: {plaintext: [{path: /spec/minReadySeconds, operator: add, value: -1}]}}",
    )
    .await?;
    let failing = ["health", "/Deployment", "/Certificate", "db/PropagationPolicy"];
    expect(case, failing.map(|what| (what, "Degraded"))).await?;
    issue_certificate(case, "member3", "True").await?;
    case.play("- delete: override/refused").await?;
    expect(case, is_well).await?;

    // Argo CD has no rule by which a StatefulSet fails, so the application's Deployment tells of it.
    case.play(
        "
        - apply:
            override/refused:
              select: statefulset/db
              rules: {member1: {plaintext: [{path: /spec/minReadySeconds, operator: add, value: -1}]}}",
    )
    .await?;
    expect(case, [("/Deployment", "Degraded")]).await?;
    case.play("- delete: override/refused").await?;
    expect(case, is_well).await?;

    let web = std::fs::read_to_string(repository.join("web.yaml"))?;
    let broken =
        web.replace("nginx:1.28", "broken").replace("  replicas: 4\n", "  replicas: 4\n  progressDeadlineSeconds: 5\n");
    std::fs::write(repository.join("web.yaml"), broken)?;
    ["db.yaml", "certificate.yaml"].iter().try_for_each(|file| std::fs::remove_file(repository.join(file)))?;
    commit(&repository).await?;
    let refresh = json!({"metadata": {"annotations": {"argocd.argoproj.io/refresh": "hard"}}});
    case.kube(HOME).merge(&path_of_application(case), &refresh).await?;
    expect(case, [("health", "Degraded"), ("/Deployment", "Degraded")]).await?;
    case.play(
        "- placed: {deployment/web: [member1, member3]}\n- {placed: {statefulset/db: [], pvc/db: []}, within: 90}",
    )
    .await?;

    // With no retry left, the failed sync ends, and the deletion need not wait for it.
    let give_up = json!({"spec": {"syncPolicy": null}, "status": {"operationState": {"phase": "Terminating"}}});
    case.kube(HOME).merge(&path_of_application(case), &give_up).await?;
    case.kube(HOME).delete(&path_of_application(case)).await?;
    eventually(180, async || {
        ensure!(case.kube(HOME).find(&path_of_application(case)).await?.is_none(), "the Application is still there");
        Ok(())
    })
    .await?;
    case.play(
        "- placed: {deployment/web: [], service/web: [], ingress/web: [], pdb/web: [], hpa/web: [], job/migrate: []}",
    )
    .await
}

pub async fn argo_cd_stages_a_whole_release_while_the_hub_is_killed(case: &mut Case<'_>) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let repository = folder.path().join("repository");
    output_of(Command::new("cp").arg("-r").arg(releases::chart()).arg(&repository)).await?;
    commit(&repository).await?;
    case.play(ITS_KINDS).await?;
    releases::set_policies(case).await?;
    configure(case).await?;
    let _processes = start_argo_cd(case, folder.path()).await?;
    case.kube(HOME).apply(&application(case, &repository), &case.namespace).await?;
    let sync = async |values: &str| {
        let parameter = |pair: &str| pair.split_once('=').map(|(name, value)| json!({"name": name, "value": value}));
        let helm = json!({"parameters": Vec::from_iter(values.split(',').filter_map(parameter))});
        let mut order = json!({"spec": {"source": {"helm": helm}}, "operation": {"sync": {"prune": true}}});
        // As Argo CD's own server does, or the last sync's result would count for this one.
        order["status"] = json!({"operationState": null});
        case.kube(HOME).merge(&path_of_application(case), &order).await?;
        eventually(600, async || {
            let application = case.kube(HOME).get(&path_of_application(case)).await?;
            ensure!(application["operation"].is_null(), "{}", application["status"]["operationState"]["message"]);
            Ok(())
        })
        .await?;
        expect(case, [("operation", "Succeeded"), ("sync", "Synced"), ("health", "Healthy")]).await
    };
    while_the_hub_is_killed(case, releases::go_through_the_stages(case, false, sync)).await?;
    expect(case, [("health", "Degraded")]).await
}

fn application(case: &Case<'_>, repository: &Path) -> Value {
    let spec = json!({
        "project": "default",
        "source": {"repoURL": format!("file://{}", repository.display()), "targetRevision": "main", "path": "."},
        "destination": {"name": "hub", "namespace": case.namespace},
    });
    json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": "shop"}, "spec": spec})
}

async fn commit(repository: &Path) -> Result<()> {
    let author = "-c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false";
    for words in ["init -b main", "add --all", &format!("{author} commit -m change")] {
        output_of(Command::new("git").current_dir(repository).args(words.split(' '))).await?;
    }
    Ok(())
}

async fn configure(case: &Case<'_>) -> Result<()> {
    let hub = read_kubeconfig(&case.fleet.kubeconfig("hub"))?;
    let (cluster, user) = (&hub["clusters"][0]["cluster"], &hub["users"][0]["user"]);
    let tls = json!({
        "caData": cluster["certificate-authority-data"],
        "certData": user["client-certificate-data"],
        "keyData": user["client-key-data"],
    });
    let mut settings: Value = serde_yaml::from_slice(&std::fs::read(checkout().join("samples/argocd/health.yaml"))?)?;
    settings["data"]["cluster.inClusterEnabled"] = json!("false");
    let ours = |name| json!({"name": name, "labels": {"app.kubernetes.io/part-of": "argocd"}});
    let destination =
        json!({"name": "hub", "server": cluster["server"], "config": json!({"tlsClientConfig": tls}).to_string()});
    let project = json!({"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]});
    for object in [
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": ours("argocd-cm"), "data": settings["data"]}),
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": ours("argocd-secret"), "stringData": {"server.secretkey": "test"}}),
        json!({
            "apiVersion": "v1", "kind": "Secret", "stringData": destination,
            "metadata": {"name": "hub", "labels": {"argocd.argoproj.io/secret-type": "cluster"}},
        }),
        json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": {"name": "default"}, "spec": project}),
    ] {
        eventually(30, async || case.kube(HOME).apply(&object, &case.namespace).await).await?;
    }
    Ok(())
}

async fn start_argo_cd(case: &Case<'_>, home: &Path) -> Result<Vec<Child>> {
    let (redis, repo) = (free_port()?, free_port()?);
    let component = |name: &str, flags: String| {
        let mut command = program("argocd")?;
        for variable in ["HOME", "TMPDIR", "ARGOCD_PLUGINSOCKFILEPATH", "ARGOCD_SSH_DATA_PATH", "ARGOCD_TLS_DATA_PATH"]
        {
            command.env(variable, home);
        }
        command.env("ARGOCD_ASK_PASS_SOCK", home.join("ask.sock")).env("KUBECONFIG", case.fleet.kubeconfig(HOME));
        command.env("PATH", format!("{}:{}", path_of("")?.display(), std::env::var("PATH")?));
        command.env("ARGOCD_GPG_ENABLED", "false").env("ARGOCD_BINARY_NAME", name);
        start(case, name, command.args(format!("--redis=127.0.0.1:{redis} --metrics-port=0 {flags}").split(' ')))
    };
    let listens =
        async |port| eventually(60, async || Ok(tokio::net::TcpStream::connect(("127.0.0.1", port)).await?)).await;
    let mut cache = program("redis-server")?;
    cache.args(["--bind", "127.0.0.1", "--port", &redis.to_string(), "--save", "", "--dir"]).arg(home);
    let mut processes = vec![start(case, "redis", &mut cache)?];
    listens(redis).await?;
    let flags = format!("--address=127.0.0.1 --port={repo} --metrics-address=127.0.0.1 --disable-tls");
    processes.push(component("argocd-repo-server", flags)?);
    listens(repo).await?;
    let flags = format!(
        "--namespace={} --repo-server=127.0.0.1:{repo} --repo-server-plaintext --commit-server=127.0.0.1:{repo} \
         --persist-resource-health --app-resync=10 --app-resync-jitter=0",
        case.namespace
    );
    processes.push(component("argocd-application-controller", flags)?);
    Ok(processes)
}

async fn issue_certificate(case: &Case<'_>, member: &str, is_ready: &str) -> Result<()> {
    let path = format!("/apis/cert-manager.io/v1/namespaces/{}/certificates/web/status", case.namespace);
    let status = json!({"status": {"conditions": [{"type": "Ready", "status": is_ready, "observedGeneration": 1}]}});
    eventually(90, async || case.kube(member).merge(&path, &status).await).await.map(drop)
}

fn path_of_application(case: &Case<'_>) -> String {
    format!("/apis/argoproj.io/v1alpha1/namespaces/{}/applications/shop", case.namespace)
}

/// Each is `sync`, `health`, `operation`, or for a resource's health `NAME/Kind` or `/Kind`.
async fn expect<const N: usize>(case: &Case<'_>, wanted: [(&str, &str); N]) -> Result<()> {
    eventually(180, async || {
        let status = case.kube(HOME).get(&path_of_application(case)).await?["status"].take();
        let resources = status["resources"].as_array().context("it lists no resources")?;
        let name = |it: &Value| format!("{}/{}", it["name"].as_str().unwrap_or(""), it["kind"].as_str().unwrap_or(""));
        for (what, value) in wanted {
            let found = match what {
                "sync" | "health" => &status[what]["status"],
                "operation" => &status["operationState"]["phase"],
                _ => &resources.iter().find(|it| name(it).ends_with(what)).context("no such resource")?["health"]["status"],
            };
            let all = Vec::from_iter(resources.iter().map(|it| format!("{} {} {}", name(it), it["status"], it["health"])));
            ensure!(found == value, "{what} is {found}, not {value}: {} {all:?}", status["operationState"]["message"]);
        }
        Ok(())
    })
    .await
}
