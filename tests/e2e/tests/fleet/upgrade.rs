//! Each file under `released/` holds what one release stored on the hub and in the members, an object a line.
//!
//! The objects go straight into etcd, so they keep their UIDs, generations and field managers.
//! Only the records of membership take their UIDs, addresses and credentials from the fleet that opens them.
//! Answers to rollout actions are dated today, as the hub deletes them after a day.
//! `RECORD_RELEASE=1` writes the file of this version, if there is none.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use eskadra_e2e::Case;
use eskadra_testbed::{AGENT_PROCESS, Fleet, HUB, HUB_PROCESS, Options, eventually, output_of};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::fleets::quick;
use crate::outages::{revive, stop_eskadra};
use crate::says;

/// The namespace of the recorded objects, which is also in the name of each cluster-scoped one.
const NAMESPACE: &str = "released";

/// Owners come before what they own, or the garbage collector would take it.
const KINDS: &str = "namespaces,configmaps,clusterroles,roles,serviceaccounts,secrets,rolebindings,clusterrolebindings,\
    services,deployments,statefulsets,jobs,resourcequotas";
const HUB_KINDS: &str = "clusters,pp,cpp,op,cop,rolloutpolicies,clusterrolloutpolicies,rolloutactions,\
    clusterrolloutactions,releases,clusterreleases,federatedresourcequotas,federatedhpas,cronfederatedhpas,metricsreports,clustertaintpolicies,\
    resourceinterpretercustomizations,workloadrebalancers,rb,crb,works";

const WORLD: &str = "
    - apply:
        policy/divided: {select: [deployment/web, statefulset], weights: {member1: 2, member2: 1, member3: 1}, spec.propagateDeps: true}
        policy/rest: {select: [deployment, job, service], spec.propagateDeps: true}
        clusterpolicy/$NS: {select: clusterrole/$NS}
        override/mirror: {select: deployment, rules: {member3: {imageOverrider: [{component: Registry, operator: replace, value: mirror.example}]}}}
        clusteroverride/$NS: {select: clusterrole/$NS, rules: {all: {labelsOverrider: [{operator: add, value: {tier: gold}}]}}}
        interpreter/$NS: {lua.healthInterpretation.luaScript: 'function InterpretHealth(object) return true end'}
        taintpolicy/$NS: {spec.addOnConditions: [{conditionType: example.com/Full, operator: In, statusValues: ['True']}], spec.taints: [{key: full, effect: NoSchedule}]}
        quota/team: {spec.overall: {pods: '99'}, spec.staticAssignments: [{clusterName: member2, hard: {pods: '50'}}]}
        cronhpa/web: {spec.rules: [{name: night, schedule: 0 0 * * *, targetReplicas: 0, suspend: true}]}
        federatedhpa/web:
        clusterrole/$NS:
        configmap/settings:
        secret/key:
        service/web:
        deployment/web: {replicas: 4, container.envFrom: [{secretRef: {name: key}}]}
        deployment/api: {replicas: 1, container.envFrom: [{configMapRef: {name: settings}}]}
        statefulset/db: {replicas: 4}
        job/once:
    - {expect: {deployment/api: {status.readyReplicas: 3}, job/once: {conditions: {Complete: true}}}, within: 90}
    - apply:
        rebalancer/$NS: {spec.workloads: [{apiVersion: apps/v1, kind: Deployment, namespace: $NS, name: web}]}
        rollout/main: {select: deployment/api, spec.stages: &stages [{name: staging, clusters: {clusterNames: [member1]}}, {name: production, approval: Manual}]}
        clusterrollout/$NS: {select: clusterrole/$NS, spec.stages: *stages}
    - expect: {binding/api-deployment: &complete {status.rollout.phase: Complete}, clusterbinding/$NS-clusterrole: *complete}
    - patch: {configmap/settings: {data.colour: blue}, clusterrole/$NS: {.rules.0.verbs: [list]}}";

const HELD: &str = "
    - expect:
        binding/api-deployment: {status.rollout.phase: WaitingForApproval}
        clusterbinding/$NS-clusterrole: {status.rollout.phase: WaitingForApproval}
        federatedhpa/web: {conditions: {ScalingActive: {message: {$match: does not serve}}}}
        deployment/web: {status.readyReplicas: 4}
        statefulset/db: {status.readyReplicas: 4}
      within: 90
    - {expect: {configmap/settings: {data.colour: red}, clusterrole/$NS: {.rules.0.verbs: [get]}}, in: [member2, member3]}";

#[derive(Serialize, Deserialize)]
struct Stored {
    cluster: String,
    object: Value,
}

pub async fn what_each_release_stored_opens_whole_and_causes_no_member_write() -> Result<()> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("released");
    let this_release = folder.join(concat!(env!("CARGO_PKG_VERSION"), ".jsonl"));
    if !this_release.exists() {
        ensure!(
            std::env::var_os("RECORD_RELEASE").is_some(),
            "this version has no file yet; run with RECORD_RELEASE=1"
        );
        std::fs::write(this_release, record().await?)?;
    }
    for file in std::fs::read_dir(folder)? {
        let file = file?.path();
        let stored =
            std::fs::read_to_string(&file)?.lines().map(serde_json::from_str).collect::<Result<Vec<_>, _>>()?;
        open(stored).await.with_context(|| file.display().to_string())?;
    }
    Ok(())
}

async fn record() -> Result<String> {
    let fleet = Fleet::up(quick(".local/test-upgrade")?).await?;
    let mut case = Case::begin_in(&fleet, NAMESPACE.to_owned(), true).await?;
    case.play(&[WORLD, HELD].concat()).await?;
    for action in ["pause", "resume"] {
        case.eskadra(&format!("rollout {action} deploy/api")).await?;
        case.eskadra(&format!("rollout {action} clusterrole/{NAMESPACE}")).await?;
    }
    fleet.wait_until_quiet(120).await?;
    let mut lines = String::new();
    for cluster in fleet.clusters() {
        let kinds = if cluster == HUB { format!("{KINDS},{HUB_KINDS}") } else { KINDS.to_owned() };
        let list =
            output_of(fleet.kubectl(&cluster).args(["get", &kinds, "-A", "-o=json", "--show-managed-fields"])).await?;
        for mut object in serde_json::from_value::<Vec<Value>>(serde_json::from_str::<Value>(&list)?["items"].take())? {
            if is_recorded(&object) {
                object["metadata"].as_object_mut().context("no metadata")?.remove("resourceVersion");
                for pointer in fleet_bound_fields(&object) {
                    object.pointer_mut(&pointer).map(Value::take);
                }
                lines += &(serde_json::to_string(&Stored { cluster: cluster.clone(), object })? + "\n");
            }
        }
    }
    for crd in case.kube(HUB).list("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").await? {
        let kind = &crd["spec"]["names"]["kind"];
        // An Inventory lasts only as long as the command that asks for it.
        ensure!(
            kind == "Inventory" || lines.contains(&format!(r#""kind":{kind},"metadata""#)),
            "no {kind} is recorded"
        );
    }
    Ok(lines)
}

fn namespace_and_name(object: &Value) -> [&str; 2] {
    ["namespace", "name"].map(|key| object["metadata"][key].as_str().unwrap_or_default())
}

fn is_recorded(object: &Value) -> bool {
    let [namespace, name] = namespace_and_name(object);
    let is_ours = [NAMESPACE, "karmada-system"].contains(&namespace)
        || name.starts_with(NAMESPACE)
        || is_custom(object)
        || is_of_membership(object);
    let is_kubernetes_own =
        ["kube-root-ca.crt", "default"].contains(&name) || object["type"] == "kubernetes.io/service-account-token";
    is_ours && !is_kubernetes_own
}

fn is_custom(object: &Value) -> bool {
    object["apiVersion"]
        .as_str()
        .is_some_and(|version| version.contains("karmada.io/") || version.starts_with("eskadra.dev/"))
}

/// What joining leaves on the hub and in the member.
fn is_of_membership(object: &Value) -> bool {
    let [namespace, name] = namespace_and_name(object);
    object["kind"] == "Cluster"
        || namespace == "karmada-cluster"
        || ["karmada-", "eskadra-agent-", "eskadra-join-", "eskadra-member"].iter().any(|start| name.starts_with(start))
}

/// Addresses and credentials serve one fleet only, so they are recorded as null.
fn fleet_bound_fields(object: &Value) -> Vec<String> {
    let keys = object["data"].as_object().into_iter().flat_map(|data| data.keys());
    match object["kind"].as_str() {
        Some("Cluster") => vec!["/spec/id".to_owned(), "/spec/apiEndpoint".to_owned()],
        Some("Secret") if is_of_membership(object) => keys.map(|key| format!("/data/{key}")).collect(),
        _ => Vec::new(),
    }
}

/// Gives the recorded membership this fleet's addresses and credentials, and the UIDs that its tokens are bound to.
async fn fit_to_fleet(case: &Case<'_>, mut stored: Vec<Stored>) -> Result<Vec<Stored>> {
    for answered_at in stored.iter_mut().filter_map(|stored| stored.object.pointer_mut("/status/answeredAt")) {
        *answered_at = json!(eskadra_api::now());
    }
    let mut uids = Vec::new();
    for Stored { cluster, object } in stored.iter_mut().filter(|stored| is_of_membership(&stored.object)) {
        let kube = case.kube(cluster);
        let Some(live) = kube.find(&kube.path_of(object, "").await?).await? else { continue };
        uids.push([&*object, &live].map(|object| object["metadata"]["uid"].to_string()));
        for pointer in fleet_bound_fields(object) {
            if let Some(field) = object.pointer_mut(&pointer) {
                *field = live.pointer(&pointer).with_context(|| format!("a join no longer stores {pointer}"))?.clone();
            }
        }
    }
    let text = uids.iter().fold(serde_json::to_string(&stored)?, |text, [old, new]| text.replace(old, new));
    Ok(serde_json::from_str(&text)?)
}

/// The members run no workload controllers, so every write that they see is Eskadra's.
async fn open(stored: Vec<Stored>) -> Result<()> {
    let fleet = Fleet::up(Options { workloads: false, ..quick(".local/test-upgrade")? }).await?;
    let mut case = Case::begin_in(&fleet, NAMESPACE.to_owned(), true).await?;
    case.play("- {expect: {namespace/$NS: {}}, in: members}").await?;
    stop_eskadra(&fleet)?;
    let stored = fit_to_fleet(&case, stored).await?;
    let mut paths = Vec::new();
    for Stored { cluster, object } in &stored {
        let path = case.kube(cluster).path_of(object, "").await?;
        let [key, value] = [key_in_etcd(cluster, object, &path)?, object.to_string()].map(|text| BASE64.encode(text));
        fleet.call_etcd("put", &json!({"key": key, "value": value})).await?;
        paths.push(path);
    }
    fleet.wait_until_quiet(60).await?;

    let upgrade = async {
        output_of(&mut fleet.eskadra("init")).await?;
        revive(&fleet).await?;
        eventually(60, async || fleet.probe(AGENT_PROCESS, "/readyz").await).await.map(drop)
    };
    let mut writes = fleet.writes_during(upgrade).await?;
    writes.retain(|write| write.starts_with("member"));
    ensure!(writes.is_empty(), "{writes:?}");
    says(&fleet.probe(HUB_PROCESS, "/metrics").await?, &["eskadra_unreadable_objects_total 0"])?;
    for (Stored { cluster, object }, path) in stored.iter().zip(&paths) {
        let live = case.kube(cluster).get(path).await.context(path.clone())?;
        let object = &without_migrated_rollout(&case, object.clone(), &live).await.context(path.clone())?;
        for part in ["/spec", "/data", "/metadata/uid", "/metadata/labels", "/metadata/annotations"] {
            let (was, is) = (object.pointer(part), live.pointer(part));
            ensure!(was == is, "{part} of {path} in {cluster} was {was:?}, and is {is:?}");
        }
    }

    // The copies are still its own, and the rollout goes on from where it stood.
    case.play(HELD).await?;
    case.eskadra("rollout approve deploy/api --stage production").await?;
    case.eskadra(&format!("rollout approve clusterrole/{NAMESPACE} --stage production")).await?;
    case.play(
        "
        - {expect: {configmap/settings: {data.colour: blue}, clusterrole/$NS: {.rules.0.verbs: [list]}}, in: members}
        - patch: {deployment/web: {replicas: 8}}
        - placed: {deployment/web: {member1: 4, member2: 2, member3: 2}}
        - placed: {statefulset/db: {member1: 2, member2: 1, member3: 1}}
        - delete: statefulset/db
        - placed: {statefulset/db: []}",
    )
    .await
}

/// 0.1.0 kept a rollout in its workload's binding. A Release must have all of it.
async fn without_migrated_rollout(case: &Case<'_>, mut binding: Value, live: &Value) -> Result<Value> {
    let annotations = binding.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut);
    let Some(former) = annotations.and_then(|annotations| annotations.remove("eskadra.dev/rollout")) else {
        return Ok(binding);
    };
    let former: Value = serde_json::from_str(former.as_str().unwrap_or_default())?;
    let [namespace, name] = namespace_and_name(&binding);
    let kind = if namespace.is_empty() { "clusterrelease" } else { "release" };
    let release: Value = serde_json::from_str(&case.kubectl(&format!("get {kind} {name} --output=json")).await?)?;
    let record = |state: &Value| {
        let revisions = state["revisions"].as_array().into_iter().flatten();
        let fields = ["number", "at", "outcome", "approved"];
        let revisions = Vec::from_iter(revisions.map(|revision| fields.map(|field| revision[field].clone())));
        let clusters = state["clusters"].as_object().into_iter().flatten();
        let clusters = Vec::from_iter(clusters.map(|(name, cluster)| json!([name, cluster["revision"]])));
        json!([revisions, clusters, state["stable"], state["paused"], state["acts"]])
    };
    let (was, is) = (record(&former), record(&release["spec"]["state"]));
    ensure!(was == is && was[0][1].is_array() && was[4][1].is_object(), "its rollout was {was}, and is {is}");
    let names = [&binding["status"]["rollout"], &release["status"]].map(|report| &report["revision"]);
    ensure!(names[0] == names[1], "its revision has another name: {names:?}");
    // Each write of a binding notes the template's, and this fleet's etcd has numbered that afresh.
    binding["spec"]["resource"]["resourceVersion"] = live["spec"]["resource"]["resourceVersion"].clone();
    Ok(binding)
}

fn key_in_etcd(cluster: &str, object: &Value, path: &str) -> Result<String> {
    let (plural, metadata) = (path.rsplit('/').nth(1).context("no plural")?, &object["metadata"]);
    let group = path.split('/').nth(2).filter(|_| is_custom(object));
    let plural = if plural == "services" { "services/specs" } else { plural };
    let parts =
        [Some(""), Some(cluster), group, Some(plural), metadata["namespace"].as_str(), metadata["name"].as_str()];
    Ok(Vec::from_iter(parts.into_iter().flatten()).join("/"))
}
