//! `eskadra explain`, `get`, `status` and `logs`.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use eskadra_e2e::Case;
use eskadra_testbed::{GATEWAY_PROCESS, Signal, eventually, output_of};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use crate::credentials::{tenant, with_member_contexts};
use crate::{refused, says};

const WEB: &str = "
    - apply:
        policy/web: {select: deployment/web, weights: {member1: 2, member3: 1}, clusters: [member1, member3], spec.propagateDeps: true}
        override/mirror: {select: deployment/web, rules: {member3: {imageOverrider: [{component: Tag, operator: replace, value: edge}]}}}
        secret/key:
        deployment/web: {replicas: 3, labels: {tier: front}, container.envFrom: [{secretRef: {name: key}}]}
    - expect: {deployment/web: {status.readyReplicas: 3}, binding/web-deployment: {conditions: {FullyApplied: true}}}
      within: 60";

/// Its output and then its warnings, with the gaps between columns closed.
pub async fn printed_by(command: &mut Command) -> Result<String> {
    let output = command.output().await?;
    let said = String::from_utf8([output.stdout, output.stderr].concat())?;
    ensure!(output.status.success(), "{said}");
    Ok(Vec::from_iter(said.lines().map(closed_up)).join("\n"))
}

fn closed_up(line: &str) -> String {
    Vec::from_iter(line.split_whitespace()).join(" ")
}

pub struct Stream(Child, Lines<BufReader<ChildStdout>>);

impl Stream {
    pub fn start(command: &mut Command) -> Result<Self> {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn()?;
        let lines = BufReader::new(child.stdout.take().context("no output")?).lines();
        Ok(Self(child, lines))
    }

    /// For one that has fallen silent.
    pub async fn skip_what_has_come(&mut self) {
        while let Ok(Ok(Some(_))) = tokio::time::timeout(Duration::from_millis(200), self.1.next_line()).await {}
    }

    /// Reads until each has begun a line, in any order.
    pub async fn shows(&mut self, starts: &[&str]) -> Result<()> {
        let mut awaited = starts.to_vec();
        while !awaited.is_empty() {
            let line = tokio::time::timeout(Duration::from_secs(60), self.1.next_line()).await;
            let line =
                closed_up(&line.with_context(|| format!("no line starts with {awaited:?}"))??.context("it has ended")?);
            awaited.retain(|start| !line.starts_with(start));
        }
        Ok(())
    }
}

pub async fn explain_gives_the_reasons_and_the_next_step(case: &mut Case<'_>) -> Result<()> {
    case.play(WEB).await?;
    case.play(
        "
        - apply:
            policy/late: {select: deployment/web, spec.priority: 5}
            policy/stuck: {select: configmap/stuck, affinity.labelSelector.matchLabels: {no-such: label}}
            override/word: {select: secret, rules: {all: {plaintext: [{path: /data/word, operator: replace, value: dHdv}]}}}
            configmap/stuck:
            configmap/loose:
        - expect: {binding/stuck-configmap: {conditions: {Scheduled: false}}}",
    )
    .await?;
    let explain =
        async |what: &str| printed_by(&mut case.fleet.eskadra(&format!("explain {what} -n {}", case.namespace))).await;
    let expected = [
        "PropagationPolicy web selects it",
        "PropagationPolicy late lost: it came later",
        "member2 left it is ruled out by clusterNames",
        "member1: 3 x 2/3 = 2.00, so 2",
        r#"member3 OverridePolicy mirror, rule 1 spec.template.spec.containers[0].image: "registry.example/shop/app:1" -> "registry.example/shop/app:edge""#,
        "member3 applied Healthy 1/1 ready",
    ];
    says(&explain("deploy/web").await?, &expected)?;
    let secret = explain("secret key").await?;
    says(&secret, &["/web takes it along, to member1, member3", r#"data.word: "(hidden)" -> "(hidden, changed)""#])?;
    ensure!(!secret.contains("b25l") && !secret.contains("dHdv"), "{secret}");
    says(&explain("cm/stuck").await?, &["no cluster fits", "Widen the policy's placement"])?;
    says(
        &explain("cm/loose").await?,
        &["does not match: it selects ConfigMap stuck", "Apply a policy that selects it"],
    )?;
    refused(explain("deploy/wbe").await, &["did you mean web?"])?;
    refused(explain("deploymnet/web").await, &["did you mean deployment?"])?;

    let status = printed_by(&mut case.fleet.eskadra(&format!("status -n {}", case.namespace))).await?;
    says(
        &status,
        &["member3 Pull True", "of 3 objects", "/stuck no cluster fits", "/late selected by another policy"],
    )?;

    let team = tenant(case).await?;
    let rules = "[{apiGroups: ['*'], resources: [clusters, resourcebindings, propagationpolicies, overridepolicies], verbs: [list]}]";
    let role = format!(
        "{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: $NS}}, rules: {rules}}}"
    );
    case.apply("hub", &role).await?;
    eventually(30, async || {
        let partial = printed_by(&mut case.fleet.eskadra_on(&team, "status")).await?;
        says(&partial, &["you may not list clusterresourcebindings", "member3 Pull True"])
    })
    .await
}

pub async fn get_asks_members_where_it_may_and_the_hub_otherwise(case: &mut Case<'_>) -> Result<()> {
    case.play(WEB).await?;
    let (team, contexts, namespace) = (tenant(case).await?, with_member_contexts(case)?, case.namespace.clone());
    // Nothing listens there, as if the gateway were down.
    let (fleet, no_gateway) =
        (case.fleet, format!("--gateway-url https://127.0.0.1:{}", eskadra_testbed::free_port()?));
    let get = |user: &str, words: &str| fleet.eskadra_on(user, &format!("get {words} -n {namespace} {no_gateway}"));

    let rows = ["CLUSTER NAME READY UP-TO-DATE AVAILABLE AGE", "member1 web 2/2 2 2", "member3 web 1/1 1 1"];
    let said = printed_by(&mut get("hub", "deploy -l tier=front")).await?;
    says(&said, &[&rows[..], &["member3: only the copies that the hub knows of", "it is a pull member"]].concat())?;
    says(
        &printed_by(&mut get(&team, "deploy/web")).await?,
        &[&rows[..], &["member1: only the copies that the hub knows of", "you may not read"]].concat(),
    )?;
    says(&printed_by(&mut get("hub", "deploy -l tier!=front")).await?, &["No resources found"])?;
    says(
        &printed_by(&mut get("hub", "deploy,secret -A -o wide")).await?,
        &[&format!("member3 {namespace} deployment.apps/web"), "app:edge", "secret/key Opaque 1"],
    )?;

    let pods = printed_by(&mut get(&contexts, "po -o name --member-context member3=member3")).await?;
    ensure!(pods.matches("/pod/web-").count() == 3 && pods.contains("member3: through the context member3"), "{pods}");
    says(
        &printed_by(&mut get(&contexts, "po --member-context member3=member1")).await?,
        &["the context member1 leads to another cluster"],
    )?;
    let secrets: Value = serde_json::from_str(&output_of(&mut get("hub", "secret key -o json")).await?)?;
    let last = &secrets["items"][1];
    ensure!(
        last["metadata"]["annotations"]["eskadra.dev/cluster"] == "member3" && !secrets.to_string().contains("b25l"),
        "{secrets:#}"
    );
    refused(output_of(&mut get("hub", "deploy/absent")).await, &["no member has deploy absent"])?;
    refused(output_of(&mut get("hub", "podz")).await, &["no member has the kind podz; did you mean pod"])?;

    let mut watch = Stream::start(&mut get("hub", "deploy --watch"))?;
    watch.shows(&rows).await?;
    case.play("- patch: {deployment/web: {replicas: 6}}").await?;
    watch.shows(&["member1 web 4/4", "member3 web 2/2"]).await?;
    let Stream(child, lines) = watch;
    drop(lines);
    case.play("- delete: deployment/web").await?;
    let ended = tokio::time::timeout(Duration::from_secs(60), child.wait_with_output()).await??;
    ensure!(ended.status.success() && !String::from_utf8(ended.stderr.clone())?.contains("error:"), "{ended:?}");
    Ok(())
}

pub async fn logs_follow_pods_across_members_and_a_dead_one_is_left_out(case: &mut Case<'_>) -> Result<()> {
    case.play(WEB).await?;
    let (contexts, namespace, fleet) = (with_member_contexts(case)?, case.namespace.clone(), case.fleet);
    fleet.processes.stop(GATEWAY_PROCESS, Signal::TERM)?;
    let run = |words: &str| fleet.eskadra_on(&contexts, &format!("{words} -n {namespace}"));

    let said = printed_by(&mut run("logs deploy/web --tail 5")).await?;
    ensure!(said.matches("/app] info: served request").count() == 2 * 5, "{said}");
    says(&said, &["[member1/web-", "member3 is left out: the gateway at", "it is a pull member"])?;

    let mut follow = Stream::start(&mut run("logs deploy/web -f --member-context member3=member3"))?;
    follow.shows(&["[member1/web-", "[member3/web-"]).await?;
    case.play("- patch: {policy/web: {weights: {member2: 1}, clusters: [member2]}}").await?;
    follow.shows(&["[member2/web-"]).await?;
    eventually(60, async || says(&printed_by(&mut run("get deploy")).await?, &["member2 web 3/3"])).await?;

    fleet.processes.signal("member1-apiserver", Signal::STOP)?;
    let partial = printed_by(&mut run("get deploy")).await;
    fleet.processes.signal("member1-apiserver", Signal::CONT)?;
    says(&partial?, &["member2 web 3/3", "warning: member1 is left out: the API server did not answer within 5 s"])
}
