//! Cluster API's objects, written by hand as its controllers would, for the real member2.

use anyhow::{Result, ensure};
use eskadra_e2e::Case;
use eskadra_testbed::{CLUSTERS, HUB_PROCESS, Signal, eventually};
use serde_json::{Value, json};

use crate::credentials::read_kubeconfig;
use crate::push::{identity_in, rejoin};
use crate::says;

pub async fn a_labelled_cluster_joins_and_leaves(case: &mut Case<'_>) -> Result<()> {
    let (fleet, namespace) = (case.fleet, case.namespace.clone());
    fleet.run_eskadra("unjoin member2").await?;
    fleet.processes.restart_with(HUB_PROCESS, Signal::TERM, &format!("--cluster-api-namespaces={namespace}"))?;
    let result = join_and_leave(case, &namespace).await;
    let _ = fleet.run_eskadra(&format!("unjoin {namespace}-east")).await;
    fleet.processes.stop(HUB_PROCESS, Signal::TERM)?;
    fleet.processes.start_again(HUB_PROCESS)?;
    result.and(rejoin(fleet).await)
}

/// For a hub that watches `namespace`, and has no member2.
pub async fn join_and_leave(case: &mut Case<'_>, namespace: &str) -> Result<()> {
    let crd = "
        apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: {name: clusters.cluster.x-k8s.io}
        spec:
          group: cluster.x-k8s.io
          scope: Namespaced
          names: {plural: clusters, kind: Cluster}
          versions:
          - {name: v1beta2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}";
    case.apply("hub", crd).await?;
    let (hub, name) = (case.kube("hub").clone(), format!("{namespace}-east"));
    let (path, member) =
        (format!("/apis/cluster.x-k8s.io/v1beta2/namespaces/{namespace}/clusters"), format!("{CLUSTERS}/{name}"));
    let store = async |kubeconfig: &Value| {
        let metadata = json!({"name": "east-kubeconfig"});
        hub.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"value": kubeconfig.to_string()}}), namespace).await
    };
    let sound = read_kubeconfig(&case.fleet.kubeconfig("member2"))?;
    let (mut hostile, witness) = (sound.clone(), case.fleet.state().join("plugin-has-run"));
    hostile["users"][0]["user"] =
        json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [witness]}});
    store(&hostile).await?;
    let labels = json!({"eskadra.dev/join": "true", "tier": "gold", "cluster.x-k8s.io/cluster-name": "east"});
    let cluster = json!({"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Cluster", "metadata": {"name": "east", "labels": labels}});
    eventually(30, async || hub.post(&path, &cluster).await).await?;
    let (path, available) =
        (format!("{path}/east"), json!({"conditions": [{"type": "ControlPlaneAvailable", "status": "True"}]}));
    hub.merge(&path, &json!({"status": available})).await?;
    let events = format!("/api/v1/namespaces/{namespace}/events?fieldSelector=involvedObject.name=east");
    eventually(60, async || says(&hub.text(&events).await?, &["JoinFailed", "east-kubeconfig is refused", "exec"]))
        .await?;
    ensure!(!witness.exists() && hub.find(&member).await?.is_none(), "a kubeconfig with a command was used");

    store(&sound).await?;
    let ready = format!(
        "- {{expect: {{cluster/{name}: {{conditions: {{Ready: true}}, labels: {{tier: gold, eskadra.dev/join: null}}}}}}, within: 90}}"
    );
    let gone = format!("- {{expect: {{cluster/{name}: absent}}, within: 60}}");
    case.play(&ready).await?;
    ensure!(!identity_in(case.kube("member2"), &name).await?.is_empty(), "the hub has no identity of its own there");
    let label = |value: Option<&str>| json!({"metadata": {"labels": {"eskadra.dev/join": value}}});
    hub.merge(&path, &label(None)).await?;
    case.play(&gone).await?;
    eventually(30, async || {
        let left = identity_in(case.kube("member2"), &name).await?;
        ensure!(left.is_empty(), "the member still has {left:?}");
        Ok(())
    })
    .await?;

    hub.merge(&path, &label(Some("true"))).await?;
    case.play(&ready).await?;
    // After a restore, the object has another UID than the one that the member records.
    let (joined, stale) = (hub.get(&member).await?["metadata"].take(), format!("{namespace}/east/before-the-restore"));
    hub.merge(&member, &json!({"metadata": {"annotations": {"eskadra.dev/cluster-api": stale}}})).await?;
    eventually(30, async || {
        let now = hub.get(&member).await?["metadata"].take();
        ensure!(now["uid"] == joined["uid"] && now["annotations"] == joined["annotations"], "{now}");
        Ok(())
    })
    .await?;
    // `clusterctl move` pauses it and deletes it, and may bring it back.
    hub.merge(&path, &json!({"spec": {"paused": true}})).await?;
    let paused = |mark: &str| {
        format!(
            "- {{expect: {{cluster/{name}: {{uid: '{}', annotations: {{eskadra.dev/cluster-api-paused: {mark}}}}}}}, holds: 2}}",
            joined["uid"].as_str().unwrap_or_default()
        )
    };
    case.play(&paused("'true'")).await?;
    hub.delete(&path).await?;
    case.play(&paused("'true'")).await?;
    hub.post(path.trim_end_matches("/east"), &cluster).await?;
    case.play(&paused("null")).await?;
    // Its machines take a while to go.
    hub.merge(&path, &json!({"metadata": {"finalizers": ["cluster.cluster.x-k8s.io"]}})).await?;
    hub.delete(&path).await?;
    let left = case.play(&gone).await;
    hub.merge(&path, &json!({"metadata": {"finalizers": null}})).await.and(left)
}
