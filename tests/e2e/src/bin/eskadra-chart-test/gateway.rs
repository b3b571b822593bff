//! A user with a namespaced role reaches real pods, also in a pull member that takes no connection from the hub's host.

use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use eskadra_testbed::{HUB, PULL_MEMBER, eventually, output_of, progress};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

use crate::{NAMESPACE, Test};

const USER: &str = "developer";
const MEMBERS: [&str; 2] = ["member1", PULL_MEMBER];
/// Longer than any server's usual limit on a request.
const FOLLOWED_FOR: Duration = Duration::from_secs(70);

fn deployment(name: &str, changes: Value) -> Value {
    let mut container = json!({"name": "app", "image": "nginx:1.28"});
    changes.as_object().into_iter().flatten().for_each(|(field, value)| container[field] = value.clone());
    let pods = json!({"metadata": {"labels": {"app": name}}, "spec": {"terminationGracePeriodSeconds": 0, "containers": [container]}});
    let spec = json!({"selector": {"matchLabels": {"app": name}}, "template": pods});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "labels": {"test": "gateway"}}, "spec": spec})
}

fn shell(script: &str) -> Value {
    json!(["busybox", "sh", "-c", script])
}

/// Each with what the hub must say of it.
fn failures() -> [(Value, &'static str); 7] {
    let mut unbound = deployment("unbound", json!({}));
    unbound["spec"]["template"]["spec"]["volumes"] =
        json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    let hungry =
        json!({"command": shell("x=x; while :; do x=$x$x; done"), "resources": {"limits": {"memory": "16Mi"}}});
    [
        (deployment("typo", json!({"image": "localhost/no-such:1"})), "the image localhost/no-such:1 cannot be pulled"),
        (deployment("crash", json!({"command": shell("echo last words; exit 3")})), "keeps exiting, with code 3"),
        (deployment("hungry", hungry), "is killed for lack of memory"),
        (
            deployment("unset", json!({"envFrom": [{"configMapRef": {"name": "absent"}}]})),
            "the ConfigMap absent is missing",
        ),
        (
            deployment("huge", json!({"resources": {"requests": {"cpu": "500"}}})),
            "no node fits: 0/1 nodes are available: 1 Insufficient cpu",
        ),
        (
            deployment("deaf", json!({"readinessProbe": {"tcpSocket": {"port": 81}, "periodSeconds": 1}})),
            "nothing listens on its port",
        ),
        (unbound, "the claim data is missing"),
    ]
}

impl Test<'_> {
    fn as_user(&self, words: &str) -> Command {
        self.0.access.eskadra_on(USER, &format!("{words} --namespace={NAMESPACE}"))
    }

    pub(crate) async fn a_developer_reaches_pods(&self) -> Result<()> {
        progress("Finding causes and reaching pods, as a user with a role in one namespace");
        self.close_the_pull_member("--append").await?;
        self.admit_the_developer().await?;
        let hub = self.0.access.kube(HUB).await?;
        let talks = "echo served > /dev/shm/index.html; busybox httpd -p 8080 -h /dev/shm; while :; do echo tick; busybox sleep 1; done";
        let talker =
            deployment("talker", json!({"command": shell(talks), "ports": [{"name": "web", "containerPort": 8080}]}));
        for (name, members, selector) in [
            ("talker", &MEMBERS[..], json!({"name": "talker"})),
            ("failures", &MEMBERS[1..], json!({"labelSelector": {"matchLabels": {"test": "gateway"}}})),
        ] {
            let mut selector = selector;
            (selector["apiVersion"], selector["kind"]) = (json!("apps/v1"), json!("Deployment"));
            let spec =
                json!({"resourceSelectors": [selector], "placement": {"clusterAffinity": {"clusterNames": members}}});
            hub.apply(&json!({"apiVersion": "policy.karmada.io/v1alpha1", "kind": "PropagationPolicy", "metadata": {"name": name}, "spec": spec}), NAMESPACE).await?;
        }
        for workload in failures().map(|(workload, _)| workload).into_iter().chain([talker]) {
            hub.apply(&workload, NAMESPACE).await?;
        }
        for member in MEMBERS {
            eventually(120, async || output_of(&mut self.as_user(&format!("logs deploy/talker -C {member}"))).await)
                .await?;
        }
        tokio::try_join!(
            self.logs_are_followed(),
            self.a_jobs_log_has_each_line_once_and_ends(),
            self.causes_are_found(),
            self.sessions_work()
        )?;
        self.kubectl(HUB, &format!("--namespace={NAMESPACE} delete deployments --selector=test=gateway")).await?;
        self.close_the_pull_member("--delete").await
    }

    /// The test's own kubectl comes from the bridge's address, and stays let in.
    async fn close_the_pull_member(&self, action: &str) -> Result<()> {
        let rule = format!(
            "netns exec {PULL_MEMBER} iptables --table raw {action} PREROUTING --in-interface eth0 ! --source 10.99.0.1 --protocol tcp --syn --jump DROP"
        );
        output_of(Command::new("ip").args(rule.split(' '))).await.map(drop)
    }

    async fn admit_the_developer(&self) -> Result<()> {
        let kubectl = async |words: &str| self.kubectl(HUB, &format!("--namespace={NAMESPACE} {words}")).await;
        kubectl(&format!("create serviceaccount {USER}")).await?;
        kubectl(&format!("create rolebinding {USER} --clusterrole=eskadra-exec --serviceaccount={NAMESPACE}:{USER}"))
            .await?;
        let mut kubeconfig: Value =
            serde_json::from_str(&self.kubectl(HUB, "config view --raw --flatten --output=json").await?)?;
        kubeconfig["users"][0]["user"] = json!({"token": kubectl(&format!("create token {USER}")).await?.trim()});
        Ok(std::fs::write(self.0.access.kubeconfig(USER), kubeconfig.to_string())?)
    }

    async fn causes_are_found(&self) -> Result<()> {
        for (workload, cause) in failures() {
            let explain = format!("explain deploy/{}", workload["metadata"]["name"].as_str().unwrap_or_default());
            eventually(120, async || {
                let said = output_of(&mut self.as_user(&explain)).await?;
                ensure!(said.contains(cause), "expected {cause:?} in: {said}");
                Ok(())
            })
            .await?;
        }
        eventually(60, async || {
            let said = output_of(&mut self.as_user("logs deploy/crash --previous")).await?;
            ensure!(said.contains("last words"), "{said}");
            Ok(())
        })
        .await
    }

    async fn logs_are_followed(&self) -> Result<()> {
        let mut logs = self
            .as_user("logs deploy/talker --follow --tail=0")
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let (mut lines, began, mut awaited) =
            (BufReader::new(logs.stdout.take().context("no output")?).lines(), Instant::now(), MEMBERS.to_vec());
        while !awaited.is_empty() {
            let line = tokio::time::timeout(FOLLOWED_FOR, lines.next_line()).await??.context("the logs have ended")?;
            awaited.retain(|member| began.elapsed() < FOLLOWED_FOR || !line.starts_with(&format!("[{member}/")));
            ensure!(began.elapsed() < 2 * FOLLOWED_FOR, "{awaited:?} has fallen silent");
        }
        logs.start_kill()?;
        let warnings = String::from_utf8(logs.wait_with_output().await?.stderr)?;
        ensure!(warnings.is_empty(), "a log has broken off: {warnings}");
        Ok(())
    }

    /// Its container fails twice, and is restarted in place.
    async fn a_jobs_log_has_each_line_once_and_ends(&self) -> Result<()> {
        let script = "echo >> /dev/shm/runs; run=$(busybox wc -l < /dev/shm/runs); echo start $run; busybox sleep 6; echo end $run; [ $run = 3 ]";
        let pod = json!({"restartPolicy": "OnFailure", "containers": [{"name": "app", "image": "nginx:1.28", "command": shell(script)}]});
        let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "retry"}, "spec": {"template": {"spec": pod}}});
        let placement = json!({"clusterAffinity": {"clusterNames": [PULL_MEMBER]}});
        let spec = json!({"resourceSelectors": [{"apiVersion": "batch/v1", "kind": "Job"}], "placement": placement});
        let policy = json!({"apiVersion": "policy.karmada.io/v1alpha1", "kind": "PropagationPolicy", "metadata": {"name": "retry"}, "spec": spec});
        for object in [policy, job] {
            self.0.access.kube(HUB).await?.apply(&object, NAMESPACE).await?;
        }
        let mut logs = self.as_user("logs job/retry --follow --prefix=false");
        let said = tokio::time::timeout(2 * FOLLOWED_FOR, output_of(logs.kill_on_drop(true))).await??;
        ensure!(said == "start 1\nend 1\nstart 2\nend 2\nstart 3\nend 3\n", "{said}");
        self.kubectl(HUB, &format!("--namespace={NAMESPACE} delete job retry")).await.map(drop)
    }

    async fn sessions_work(&self) -> Result<()> {
        for member in MEMBERS {
            let mut exec = self.as_user(&format!("exec deploy/talker -i -C {member}"));
            exec.args(["--", "busybox", "sh", "-c", "busybox cat; echo aside >&2; exit 7"]);
            let mut exec = exec.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
            let (mut input, sent) = (exec.stdin.take().context("no input")?, vec![7; 30_000_000]);
            let feed = async {
                input.write_all(&sent).await?;
                drop(input);
                Ok(())
            };
            let ((), ended) =
                tokio::time::timeout(FOLLOWED_FOR, async { tokio::try_join!(feed, exec.wait_with_output()) }).await??;
            let (code, remarks) = (ended.status.code(), String::from_utf8(ended.stderr)?);
            ensure!(
                code == Some(7) && ended.stdout == sent && remarks.ends_with("aside\n"),
                "{code:?}, {} bytes: {remarks}",
                ended.stdout.len()
            );

            let (_attached, line) = first_line(&mut self.as_user(&format!("attach deploy/talker -C {member}"))).await?;
            ensure!(line == "tick", "{line}");
            fetches_the_page(&mut self.as_user(&format!("port-forward deploy/talker :web -C {member}"))).await?;
            self.stock_kubectl_has_sessions(member).await?;
        }
        Ok(())
    }

    async fn stock_kubectl_has_sessions(&self, member: &str) -> Result<()> {
        let (access, through) = (self.0.access, format!("through-{member}"));
        let written = output_of(
            access.eskadra("kubeconfig").args(["--member", member, "--output"]).arg(access.kubeconfig(&through)),
        )
        .await?;
        let user = written.trim_end().trim_end_matches('.').rsplit(' ').next().unwrap_or_default();
        self.kubectl(
            member,
            &format!("--namespace={NAMESPACE} create rolebinding hub --clusterrole=admin --user={user}"),
        )
        .await?;
        for websockets in ["true", "false"] {
            let kubectl = |words: &str| {
                let mut kubectl = access.kubectl(&through);
                kubectl.envs(
                    ["KUBECTL_REMOTE_COMMAND_WEBSOCKETS", "KUBECTL_PORT_FORWARD_WEBSOCKETS"]
                        .map(|name| (name, websockets)),
                );
                kubectl.args(["--namespace", NAMESPACE]).args(words.split(' '));
                kubectl
            };
            let said =
                eventually(30, async || output_of(&mut kubectl("exec deploy/talker -- busybox echo hello")).await)
                    .await?;
            ensure!(said == "hello\n", "{said}");
            fetches_the_page(&mut kubectl("port-forward deploy/talker :8080")).await?;
        }
        Ok(())
    }
}

/// The command runs until the result is dropped.
async fn first_line(command: &mut Command) -> Result<(impl Sized + use<>, String)> {
    let mut child = command.stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
    let mut lines = BufReader::new(child.stdout.take().context("no output")?).lines();
    let line = tokio::time::timeout(FOLLOWED_FOR, lines.next_line()).await??.context("it has printed nothing")?;
    Ok(((child, lines), line))
}

async fn fetches_the_page(port_forward: &mut Command) -> Result<()> {
    let (_forwarding, line) = first_line(port_forward).await?;
    for _ in 0..2 {
        let (mut connection, mut page) =
            (tokio::net::TcpStream::connect(line.split(' ').nth(2).context("no address")?).await?, String::new());
        connection.write_all(b"GET / HTTP/1.0\r\n\r\n").await?;
        connection.shutdown().await?;
        tokio::time::timeout(FOLLOWED_FOR, connection.read_to_string(&mut page)).await??;
        ensure!(page.ends_with("served\n"), "{page}");
    }
    Ok(())
}
