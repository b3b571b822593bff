//! Searches, and ClusterProfiles.

use anyhow::{Result, ensure};
use eskadra_e2e::Case;
use eskadra_testbed::{AGENT_PROCESS, GATEWAY_PROCESS, Signal, eventually, free_port};
use serde_json::{Value, json};

use super::proxy::write_kubeconfig;
use super::{account_with, at_gateway, deploy};
use crate::credentials::edited_kubeconfig;
use crate::inspect::{Stream, printed_by};
use crate::{refused, says};

pub async fn a_search_names_each_items_member_and_those_that_are_missing(case: &mut Case<'_>) -> Result<()> {
    deploy(case, "web").await?;
    let selectors =
        "[{apiVersion: apps/v1, kind: Deployment, namespace: $NS}, {apiVersion: v1, kind: Secret, namespace: $NS}]";
    case.play(&format!(
        "
        - {{apply: {{deployment/local: {{}}, secret/key: {{}}}}, in: member3}}
        - apply: {{registry/$NS: {{spec.targetCluster.exclude: [member2], spec.resourceSelectors: {selectors}}}}}
        - expect: {{registry/$NS: {{status.matched: 2, conditions: {{Ready: true}}}}}}"
    ))
    .await?;
    let (search, namespace, fleet) =
        (write_kubeconfig(case, "hub", "--search").await?, case.namespace.clone(), case.fleet);
    let kubectl = |user: &str, words: &str| {
        let mut kubectl = fleet.kubectl(user);
        kubectl.args(words.split(' ')).args(["-n", &namespace]);
        kubectl
    };
    says(&printed_by(&mut kubectl(&search, "get deploy -A")).await?, &["member1 web", "member3 web", "member3 local"])?;
    says(&printed_by(&mut kubectl(&search, "get pods")).await?, &["no ResourceRegistry covers"])?;
    refused(printed_by(&mut kubectl(&search, "get deploy web -o yaml")).await, &["web is in member1, member3"])?;
    let cache = format!("/apis/search.karmada.io/v1alpha1/search/cache/api/v1/namespaces/{namespace}/secrets/key");
    let found = at_gateway(case, "hub", "").await?.list(&cache).await?;
    let from = &found[0]["metadata"]["annotations"]["resource.karmada.io/cached-from-cluster"];
    ensure!(from == "member3" && found[0]["data"] == json!({"word": ""}), "{found:?}");

    let viewer = account_with(case, "eskadra-viewer").await?;
    let its_search = write_kubeconfig(case, &viewer, "--search").await?;
    refused(at_gateway(case, &viewer, "").await?.list(&cache).await, &["get search"])?;
    let grant = "roleRef: {kind: ClusterRole, name: eskadra-fleet-reader}, subjects: [{kind: ServiceAccount, namespace: $NS, name: eskadra-viewer}]";
    case.apply(
        "hub",
        &format!(
            "{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {{name: $NS}}, {grant}}}"
        ),
    )
    .await?;
    eventually(30, async || says(&printed_by(&mut kubectl(&its_search, "get deploy")).await?, &["member3 local"]))
        .await?;
    let nowhere = cache.replace("secrets/key", "namespaces");
    refused(at_gateway(case, &viewer, "").await?.list(&nowhere).await, &["no namespaces there"])?;
    refused(printed_by(&mut kubectl(&its_search, "get secrets")).await, &["list secrets"])?;
    refused(printed_by(&mut kubectl(&its_search, "get deploy -A")).await, &["list deployments"])?;

    fleet.processes.stop(AGENT_PROCESS, Signal::TERM)?;
    says(
        &printed_by(&mut kubectl(&search, "get deploy")).await?,
        &["member1 web", "Warning: member3 is missing: the"],
    )?;
    let mut watch = Stream::start(&mut kubectl(&search, "get deploy --watch"))?;
    watch.shows(&["member1 web"]).await?;
    case.play("- {apply: deployment/later, in: member1}").await?;
    watch.shows(&["member1 later"]).await?;
    fleet.processes.start_again(AGENT_PROCESS)?;
    watch.shows(&["member3 local"]).await
}

pub async fn a_cluster_profile_leads_to_each_member_and_goes_with_it(case: &mut Case<'_>) -> Result<()> {
    let (fleet, namespace) = (case.fleet, case.namespace.clone());
    let names = "spec.group: multicluster.x-k8s.io, spec.names: {plural: clusterprofiles, kind: ClusterProfile}, spec.versions.0.name: v1alpha1";
    case.play(&format!("- apply: {{crd/clusterprofiles.multicluster.x-k8s.io: {{{names}}}}}")).await?;
    let path = format!("/apis/multicluster.x-k8s.io/v1alpha1/namespaces/{namespace}/clusterprofiles");
    let theirs = json!({"apiVersion": "multicluster.x-k8s.io/v1alpha1", "kind": "ClusterProfile", "metadata": {"name": "member2"}, "spec": {"clusterManager": {"name": "other"}}});
    let theirs = eventually(30, async || case.kube("hub").post(&path, &theirs).await).await?;
    let url = format!("--url=https://{}", fleet.processes.argument(GATEWAY_PROCESS, "--listen")?);
    fleet
        .start_gateway(
            "eskadra-gateway-2",
            &fleet.kubeconfig("hub"),
            &[format!("--listen=127.0.0.1:{}", free_port()?), url, format!("--cluster-profile-namespaces={namespace}")],
        )
        .await?;
    fleet.join_token("edge").await?;
    let expect = async |names: &[&str]| {
        let look = async || {
            let found = case.kube("hub").list(&path).await?;
            let is_whole = |profile: &Value| {
                *profile == theirs || profile["status"]["conditions"][0]["type"] == "ControlPlaneHealthy"
            };
            ensure!(
                found.iter().map(|it| &it["metadata"]["name"]).eq(names) && found.iter().all(is_whole),
                "{found:?}"
            );
            Ok(found)
        };
        eventually(60, look).await
    };
    let found = expect(&["edge", "member1", "member2", "member3"]).await?;
    ensure!(
        found[0]["status"]["conditions"][0]["status"] != "True"
            && found[3]["status"]["conditions"][0]["status"] == "True"
    );
    let access = found[3]["status"]["accessProviders"][0]["cluster"].clone();
    edited_kubeconfig(&fleet.kubeconfig("hub"), &fleet.kubeconfig(&namespace), [("/clusters/0/cluster", access)])?;
    eventually(60, async || says(&case.kubectl_in(&namespace, "auth whoami").await?, &["eskadra:"])).await?;

    fleet.run_eskadra("unjoin edge --force").await?;
    let left = expect(&["member1", "member2", "member3"]).await?;
    ensure!(left == found[1..], "profiles were written again: {left:?}");
    fleet.processes.discard("eskadra-gateway-2")
}
