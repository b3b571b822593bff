//! Push members: `eskadra join`, their credentials, and `eskadra unjoin`.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use eskadra_e2e::Case;
use eskadra_testbed::{CLUSTERS, Fleet, Kube, Signal, eventually, free_port, output_of};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::credentials::{edited_kubeconfig, read_kubeconfig, token_for};
use crate::refused;

const CLUSTER: &str = "/clusters/0/cluster";
const USER: &str = "/users/0/user";
const ROLES: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles";
const SECRETS: &str = "/api/v1/namespaces/karmada-cluster/secrets";

pub async fn rejoin(fleet: &Fleet) -> Result<()> {
    output_of(&mut fleet.join_command("member2", &fleet.kubeconfig("member2"))).await?;
    fleet.wait_until_ready().await
}

pub async fn a_member_behind_a_proxy_without_aggregated_discovery_is_served(case: &mut Case<'_>) -> Result<()> {
    let (fleet, mut tasks) = (case.fleet, tokio::task::JoinSet::new());
    let token = crate::credentials::token_for(case, "member2").await?;
    let kubeconfig = eskadra_testbed::legacy_proxy::serve(fleet, "member2", &token, &mut tasks).await?;
    fleet.run_eskadra("unjoin member2").await?;
    output_of(&mut fleet.join_command("member2", &kubeconfig)).await?;
    let result = case
        .play(
            "
            - apply: {policy/main: {select: [deployment, service], clusters: [member2]}, deployment/web: {}, service/web: {}}
            - {expect: {deployment/web: {status.readyReplicas: 2}, binding/web-service: {conditions: {FullyApplied: true}}}, within: 90}
            - placed: {deployment/web: [member2], service/web: [member2]}
            - delete: [deployment/web, service/web]
            - placed: {deployment/web: [], service/web: []}",
        )
        .await;
    fleet.run_eskadra("unjoin member2").await?;
    result.and(rejoin(fleet).await)
}

/// The paths of what `join` has made in a member under this name.
pub async fn identity_in(member: &Kube, name: &str) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for list in [
        ROLES,
        "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
        "/api/v1/namespaces/karmada-cluster/serviceaccounts",
        SECRETS,
    ] {
        let objects = member.list(list).await?;
        let names = objects.iter().filter_map(|object| object["metadata"]["name"].as_str());
        found.extend(
            names
                .filter(|found_name| found_name.starts_with(&format!("eskadra-{name}-")))
                .map(|found_name| format!("{list}/{found_name}")),
        );
    }
    Ok(found)
}

async fn ensure_no_trace(case: &Case<'_>, member: &str, name: &str) -> Result<()> {
    let left = identity_in(case.kube(member), name).await?;
    ensure!(left.is_empty(), "{member} has {left:?}");
    for path in [format!("{CLUSTERS}/{name}"), format!("{SECRETS}/{name}")] {
        ensure!(case.kube("hub").find(&path).await?.is_none(), "the hub has {path}");
    }
    Ok(())
}

/// A user whose credentials come from a shell script, set up as `aws eks update-kubeconfig` does it.
fn plugin(folder: &Path, name: &str, script: &str) -> Result<Value> {
    std::fs::write(folder.join(name), format!("#!/bin/sh\n{script}\n"))?;
    std::fs::set_permissions(folder.join(name), PermissionsExt::from_mode(0o755))?;
    let exec = json!({
        "apiVersion": "client.authentication.k8s.io/v1beta1", "command": format!("./{name}"), "args": ["get-token"],
        "env": null, "interactiveMode": "IfAvailable", "provideClusterInfo": true,
    });
    Ok(json!({"exec": exec}))
}

pub async fn join_refuses_plainly(case: &mut Case<'_>) -> Result<()> {
    let (fleet, name, scratch) = (case.fleet, case.namespace.as_str(), tempfile::tempdir()?);
    let member1 = fleet.kubeconfig("member1");
    let edited =
        |file: &str, pointer: &str, value| edited_kubeconfig(&member1, &scratch.path().join(file), [(pointer, value)]);
    let other = read_kubeconfig(&fleet.kubeconfig("member2"))?;
    let authority = "/clusters/0/cluster/certificate-authority-data";
    let closed = format!("https://127.0.0.1:{}", free_port()?);
    let absent = json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "./absent", "installHint": "Install it."}});
    let failing = plugin(scratch.path(), "failing", "echo hunter2; echo 'Log in first.' >&2; exit 3")?;

    for (name, kubeconfig, words) in [
        (name, scratch.path().join("missing"), ["member's kubeconfig", "No such file"]),
        (name, edited("junk", "", json!([1, 2]))?, ["member's kubeconfig", "junk"]),
        (name, edited("closed", "/clusters/0/cluster/server", json!(closed))?, [&closed, "Connection refused"]),
        (name, edited("stranger", USER, json!({"token": "wrong"}))?, ["cannot use the member", "Unauthorized"]),
        (
            name,
            edited("forged", authority, other.pointer(authority).cloned().into())?,
            ["cannot use the member", "certificate"],
        ),
        (name, edited("no-plugin", USER, absent)?, ["cannot run the credential plugin", "Install it."]),
        (name, edited("bad-plugin", USER, failing)?, ["Log in first.", "failed (exit status: 3)"]),
        (
            name,
            edited("odd-plugin", USER, plugin(scratch.path(), "odd", "echo '[hunter2'")?)?,
            ["plugin", "no ExecCredential"],
        ),
        (name, fleet.kubeconfig("hub"), ["hub itself", "own member"]),
        (name, member1.clone(), ["already joined", "as member1"]),
        ("member2", member1.clone(), ["member2", "is taken"]),
        ("member3", member1.clone(), ["member3", "is taken"]),
        ("Not_A_Name", member1.clone(), ["Not_A_Name", "lower-case"]),
    ] {
        let result = output_of(&mut fleet.join_command(name, &kubeconfig)).await;
        ensure!(!format!("{result:?}").contains("hunter2"), "a plugin's output was quoted: {result:?}");
        refused(result, &words)?;
    }
    refused(output_of(fleet.eskadra("unjoin").arg(name)).await, &["no Cluster named", name])?;
    ensure_no_trace(case, "member1", name).await
}

pub async fn a_member_leaves_and_rejoins_with_its_workloads_running(case: &mut Case<'_>) -> Result<()> {
    let (fleet, name, kubeconfig) = (case.fleet, case.namespace.clone(), case.fleet.kubeconfig("member2"));
    case.play(
        "
        - apply: {policy/main: {select: deployment/web, clusters: [member1, member2]}, deployment/web: {}}
        - {expect: {deployment/web: {status.readyReplicas: 2, uid: {$save: UID}}}, in: member2}
        - delete: cluster/member2
        - expect: {binding/web-deployment: {spec.clusters: [{name: member1}]}}
        - {expect: {cluster/member2: absent, namespace/karmada-es-member2: absent}, within: 90}
        - {expect: {deployment/web: {uid: $UID}}, in: member2}",
    )
    .await?;
    ensure!(
        identity_in(case.kube("member2"), "member2").await?.len() == 4,
        "a bare deletion must not touch the member"
    );

    // A join that fails at its last steps takes back the earlier ones.
    refused(
        output_of(fleet.join_command(&name, &kubeconfig).arg("--label=not a key=1")).await,
        &["would refuse", "not a key"],
    )?;
    case.play("- {apply: secret/$NS, namespace: karmada-cluster}").await?;
    refused(
        output_of(&mut fleet.join_command(&name, &kubeconfig)).await,
        &["cannot store the credentials", "already exists"],
    )?;
    case.play("- {delete: secret/$NS, namespace: karmada-cluster}").await?;
    ensure_no_trace(case, "member2", &name).await?;

    rejoin(fleet).await?;
    fleet.run_eskadra("unjoin member2").await?;
    eventually(60, async || ensure_no_trace(case, "member2", "member2").await).await?;
    rejoin(fleet).await?;
    case.play(
        "- patch: {deployment/web: {replicas: 3}}\n- {expect: {deployment/web: {uid: $UID, replicas: 3}}, in: member2}",
    )
    .await
}

/// An HTTP proxy that leads to `target` whatever it is asked for. Returns its URL, and a count of its tunnels.
async fn proxy_to(target: String) -> Result<(String, Arc<AtomicUsize>)> {
    let (listener, tunnels) = (TcpListener::bind("127.0.0.1:0").await?, Arc::new(AtomicUsize::new(0)));
    let (url, count) = (format!("http://{}", listener.local_addr()?), tunnels.clone());
    let tunnel = |client: TcpStream, target: String| async move {
        let (mut client, mut head) = (BufReader::new(client), String::new());
        while client.read_line(&mut head).await? > "\r\n".len() {}
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(target).await?).await
    };
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            count.fetch_add(1, Ordering::Relaxed);
            tokio::spawn(tunnel(client, target.clone()));
        }
    });
    Ok((url, tunnels))
}

pub async fn any_kubeconfig_that_kubectl_takes_can_join(case: &mut Case<'_>) -> Result<()> {
    let (fleet, scratch, hub) = (case.fleet, tempfile::tempdir()?, case.kube("hub").clone());
    let (folder, token) = (scratch.path(), token_for(case, "member2").await?);
    let address = format!("127.0.0.1:{}", fleet.processes.argument("member2-apiserver", "--secure-port")?);
    let (ca, (proxy, tunnels)) = (fleet.state().join("member2/ca.crt"), proxy_to(address.clone()).await?);
    let credential = json!({"apiVersion": "client.authentication.k8s.io/v1beta1", "kind": "ExecCredential", "status": {"token": token}});
    std::fs::write(folder.join("token"), format!("{token}\n"))?;
    let edited = |file: &str, edits: Vec<(&str, Value)>| {
        edited_kubeconfig(&fleet.kubeconfig("member2"), &folder.join(file), edits)
    };
    let closed = format!("https://127.0.0.1:{}", free_port()?);

    // Nothing listens at this address, and the certificate is for another: only the proxy and the name make it work.
    let behind_proxy = json!({"server": closed.replace("127.0.0.1", "127.0.0.2"), "tls-server-name": "localhost", "proxy-url": proxy, "certificate-authority": ca});
    let by_plugin = plugin(folder, "plugin", &format!("echo '{credential}'"))?;
    let by_file = vec![(USER, json!({"tokenFile": "token"})), (CLUSTER, json!({"server": address}))];
    let described = "--cluster-context=member2 --label=a=1,b=2 --label=c= --provider=aws --region=eu --zone=eu-1,eu-2";
    let ways: [(PathBuf, String, Value); 3] = [
        (
            edited("eks", vec![(USER, by_plugin), (CLUSTER, behind_proxy), ("/current-context", json!("other"))])?,
            described.to_owned(),
            json!({"labels": {"a": "1", "b": "2", "c": ""}, "spec": {"provider": "aws", "region": "eu", "zones": ["eu-1", "eu-2"], "proxyURL": proxy}}),
        ),
        (
            edited("public-ca", by_file)?,
            "--zone=eu-1".to_owned(),
            json!({"spec": {"apiEndpoint": format!("https://{address}"), "proxyURL": null}}),
        ),
        (
            fleet.kubeconfig("member2"),
            format!("--api-endpoint={closed} --proxy-url={proxy}"),
            json!({"spec": {"apiEndpoint": closed, "proxyURL": proxy}}),
        ),
    ];
    for (kubeconfig, flags, expected) in ways {
        fleet.run_eskadra("unjoin member2").await?;
        output_of(fleet.join_command("member2", &kubeconfig).args(flags.split(' ')).env("SSL_CERT_FILE", &ca))
            .await
            .context(flags.clone())?;
        fleet.wait_until_ready().await.context(flags)?;
        case.play(&json!([{"expect": {"cluster/member2": expected}}]).to_string()).await?;
        let stored = hub.get(&format!("{SECRETS}/member2")).await?;
        ensure!(stored["data"]["token"] != BASE64_STANDARD.encode(&token), "the user's own token was stored");
    }
    ensure!(tunnels.load(Ordering::Relaxed) > 0, "the proxy was not used");
    fleet.run_eskadra("unjoin member2").await?;
    rejoin(fleet).await
}

pub async fn a_changed_token_serves_probes_watches_and_writes(case: &mut Case<'_>) -> Result<()> {
    let (hub, member, secret) = (case.kube("hub").clone(), case.kube("member2").clone(), format!("{SECRETS}/member2"));
    case.play(
        "- apply: {policy/main: {select: configmap}, configmap/one: {}}\n- {expect: {configmap/one: {}}, in: member2}",
    )
    .await?;
    let (old, role) = (hub.get(&secret).await?["data"].take(), identity_in(&member, "member2").await?.swap_remove(0));
    let granted = member.get(&role).await?["rules"].take();
    let new = token_for(case, "member2").await?;
    let checks = async {
        member.merge(&role, &json!({"rules": []})).await?;
        case.play("- {expect: {cluster/member2: {conditions: {Ready: false}}}, within: 60}").await?;
        hub.merge(&secret, &json!({"stringData": {"token": format!("{new}\n")}})).await?;
        case.play(
            "
            - {expect: {cluster/member2: {conditions: {Ready: true}}}, within: 60}
            - patch: {configmap/one: {data.colour: blue}}
            - {expect: {configmap/one: {data.colour: blue}}, in: member2}
            - {patch: {configmap/one: {data.colour: green}}, in: member2}
            - {expect: {configmap/one: {data.colour: blue}}, in: member2}",
        )
        .await
    };
    let result = checks.await;
    member.merge(&role, &json!({"rules": granted})).await?;
    hub.merge(&secret, &json!({"data": old})).await?;
    result
}

pub async fn a_hand_written_cluster_gives_no_member_a_second_name(case: &mut Case<'_>) -> Result<()> {
    let spec = case.kube("hub").get(&format!("{CLUSTERS}/member1")).await?["spec"].take();
    for (name, id) in [("twin", Value::Null), ("copy", spec["id"].clone()), ("impostor", json!("another"))] {
        let spec =
            json!({"syncMode": "Push", "id": id, "apiEndpoint": spec["apiEndpoint"], "secretRef": spec["secretRef"]});
        case.play(&json!([{"apply": {format!("cluster/{name}"): {"spec": spec}}}]).to_string()).await?;
    }
    case.play(
        "
        - apply: {policy/main: {select: configmap, clusters: [twin, copy, impostor], placement.clusterTolerations: [{operator: Exists}]}, configmap/one: {}}
        - expect:
            cluster/twin: {spec.id: null, conditions: &twin {Ready: {status: 'False', reason: ClusterIdentityConflict, message: {$match: 'joined, as member1'}}}}
            cluster/copy: {conditions: *twin}
            cluster/impostor: {conditions: {Ready: {status: 'False', message: {$match: another cluster has joined as impostor}}}}
            cluster/member1: {conditions: {Ready: true}}
            binding/one-configmap: {conditions: {Scheduled: false}}
        - {expect: {configmap/one: absent}, in: member1}
        - delete: [cluster/twin, cluster/copy, cluster/impostor]
        - {expect: {cluster/twin: absent, cluster/copy: absent, cluster/impostor: absent}, within: 90}",
    )
    .await
}

/// Purges a member of either mode, and leaves it out of the fleet.
pub async fn purge(case: &mut Case<'_>, member: &str) -> Result<()> {
    let steps = "
        - apply:
            namespace/$NS-empty:
            policy/main: {select: [deployment, pvc]}
            policy/only: {select: configmap/only, clusters: [MEMBER]}
            policy/kept: {select: configmap/kept, spec.preserveResourcesOnDeletion: true}
            deployment/web:
            pvc/data:
            configmap/only:
            configmap/kept:
        - {expect: {deployment/web: {}, pvc/data: {}, configmap/only: {}, configmap/kept: {}, namespace/$NS-empty: {}}, in: MEMBER}
        - {apply: configmap/own, in: MEMBER}";
    case.play(&steps.replace("MEMBER", member)).await?;
    let answer = async |typed: &str| {
        let mut command = case.fleet.eskadra("unjoin");
        let mut child = command
            .args([member, "--purge"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        child.stdin.take().context("no input")?.write_all(typed.as_bytes()).await?;
        let output = child.wait_with_output().await?;
        anyhow::Ok((output.status.success(), String::from_utf8(output.stdout)? + &String::from_utf8(output.stderr)?))
    };

    let (went_ahead, said) = answer("y\n").await?;
    let listed = "(?s)To be deleted:.*/only  .no other member has it.\n.*/web\n.*unless.*-empty\n.*preserve.*/kept\n.*data:.*/data\n.*nothing was changed";
    ensure!(!went_ahead && regex::Regex::new(listed)?.is_match(&said), "{said}");
    ensure!(
        case.kube("hub").get(&format!("{CLUSTERS}/{member}")).await?["metadata"]["annotations"].is_null(),
        "it was marked"
    );
    // The list may change under the first try, while earlier tests' objects are still going.
    eventually(120, async || {
        answer(&format!("{member}\n")).await.and_then(|(done, said)| done.then_some(()).context(said))
    })
    .await?;

    let steps = "
        - {expect: {pvc/data: {metadata.deletionTimestamp: null, annotations: {eskadra.dev/hub-id: {$match: .}}}, configmap/kept: {labels: null}, configmap/own: {}}, in: MEMBER}
        - {expect: {deployment/web: absent, configmap/only: absent, namespace/$NS-empty: absent}, in: MEMBER}
        - {expect: {deployment/web: {status.readyReplicas: 2}}, in: member1}
        - {delete: namespace/$NS, in: MEMBER}
        - delete: [deployment/web, pvc/data, configmap/only, configmap/kept]";
    case.play(&steps.replace("MEMBER", member)).await
}

pub async fn a_purge_lists_asks_and_spares_data(case: &mut Case<'_>) -> Result<()> {
    // The member may be the host, with the control plane in a namespace that the hub or `join` uses too.
    case.play(
        "
        - {apply: namespace/$NS-host, in: member2}
        - {apply: deployment/control-plane, namespace: $NS-host, in: member2}
        - {apply: deployment/control-plane, namespace: karmada-cluster, in: member2}
        - apply: namespace/$NS-host
        - {expect: {namespace/$NS-host: {}}, in: members}",
    )
    .await?;
    purge(case, "member2").await?;
    eventually(60, async || ensure_no_trace(case, "member2", "member2").await).await?;
    case.play(
        "
        - {expect: {namespace/$NS-host: &active {status.phase: Active}, namespace/karmada-cluster: *active}, in: member2, holds: 2}
        - {expect: {deployment/control-plane: {}}, namespace: $NS-host, in: member2}
        - {expect: {deployment/control-plane: {}}, namespace: karmada-cluster, in: member2}",
    )
    .await?;
    rejoin(case.fleet).await
}

pub async fn force_serves_for_a_member_that_is_gone(case: &mut Case<'_>) -> Result<()> {
    let fleet = case.fleet;
    case.play("- apply: {policy/main: {select: configmap}, configmap/one: {}}\n- {expect: {configmap/one: {uid: {$save: UID}}}, in: member2}").await?;
    fleet.processes.signal("member2-apiserver", Signal::STOP)?;
    // It still looks Ready, so the unjoin begins, and cannot end.
    refused(fleet.run_eskadra("unjoin member2 --timeout=2s").await, &["has not left yet", "--force"])?;
    refused(fleet.run_eskadra("unjoin member2 --purge --yes").await, &["leaving already"])?;
    let said = fleet.run_eskadra("unjoin member2 --force").await?;
    fleet.processes.signal("member2-apiserver", Signal::CONT)?;

    let role = identity_in(case.kube("member2"), "member2").await?.into_iter().next();
    ensure!(
        role.is_none_or(|role| said.contains(&role.replace(&format!("{ROLES}/"), "kubectl delete clusterrole "))),
        "{said}"
    );
    rejoin(fleet).await?;
    case.play("- {expect: {configmap/one: {uid: $UID}}, in: member2}").await
}

pub async fn a_join_can_be_repeated_and_finishes_one_that_was_killed(case: &mut Case<'_>) -> Result<()> {
    let (fleet, hub) = (case.fleet, case.kube("hub").clone());
    let (cluster, secret) = (format!("{CLUSTERS}/member2"), format!("{SECRETS}/member2"));
    let (first, mut stored) = (hub.get(&cluster).await?, hub.get(&secret).await?);
    hub.merge(&secret, &json!({"stringData": {"token": "revoked"}})).await?;
    output_of(fleet.join_command("member2", &fleet.kubeconfig("member2")).arg("--label=again=true")).await?;
    let second = hub.get(&cluster).await?;
    ensure!(second["metadata"]["uid"] == first["metadata"]["uid"] && second["spec"] == first["spec"], "{second}");
    ensure!(second["metadata"]["labels"]["again"] == "true", "{second}");
    ensure!(hub.get(&secret).await?["data"] == stored["data"], "the credentials were not put back");
    refused(output_of(&mut fleet.join_command("member3", &fleet.kubeconfig("member3"))).await, &["pull mode"])?;

    // One that is killed before its last writes leaves the identity, and a Secret that nothing owns.
    hub.delete(&cluster).await?;
    eventually(90, async || {
        ensure!(hub.find(&cluster).await?.or(hub.find(&secret).await?).is_none(), "member2 has not left");
        Ok(())
    })
    .await?;
    stored["metadata"] = json!({"name": "member2", "labels": stored["metadata"]["labels"]});
    hub.post(SECRETS, &stored).await?;
    rejoin(fleet).await
}
