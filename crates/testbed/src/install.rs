//! Installs Eskadra as its docs say, on clusters that run real pods and already have the image.
//!
//! The kind backend and the chart test share this, so the test covers all of that backend but [`crate::kind`].

use anyhow::Context;
use serde_json::json;
use tokio::process::Command;

use crate::fleet::ALLOW;
use crate::{Access, HUB, PULL_MEMBER, eventually, output_of, progress};

/// The cluster that the hub's chart goes on.
pub const HOST: &str = "host";
pub(crate) const NODE_PORT: u16 = 30443;
pub const HUB_NAMESPACE: &str = "eskadra-system";
const AGENT_NAMESPACE: &str = "eskadra-agent";
/// The arguments by which helm knows a release.
pub const HUB_RELEASE: [&str; 3] = ["eskadra", "--namespace", HUB_NAMESPACE];
pub const AGENT_RELEASE: [&str; 3] = ["eskadra-agent", "--namespace", AGENT_NAMESPACE];
const API_PORT: u16 = 6443;

pub struct Installation<'a> {
    pub access: &'a Access,
    pub is_dedicated: bool,
    /// Its repository and its tag.
    pub image: (String, String),
    /// Where this machine reaches the hub's NodePort, if not at the node's own address.
    pub hub_url: Option<String>,
    /// A NodePort, which this machine must reach under the same number.
    pub gateway_port: u16,
    /// More arguments for the hub's chart.
    pub hub_values: Vec<String>,
}

impl Installation<'_> {
    /// Run again, it upgrades both charts, and has the hub and the agent call the nodes' present addresses.
    pub async fn run(&self) -> anyhow::Result<()> {
        self.install_hub().await?;
        for member in self.access.members() {
            if member == PULL_MEMBER {
                self.join_by_pull(&member).await?;
            } else {
                progress(&format!("Joining {member} by push"));
                let mut join = self.access.join_command(&member, &self.access.kubeconfig(&member));
                output_of(join.arg(ALLOW).arg("--api-endpoint").arg(self.node_url(&member, API_PORT).await?)).await?;
            }
        }
        progress("Waiting for the members to be Ready");
        eventually(180, async || self.access.check_members().await).await
    }

    async fn install_hub(&self) -> anyhow::Result<()> {
        let mode = if self.is_dedicated { "dedicated" } else { "host" };
        progress(&format!("Installing charts/eskadra on the host, in {mode} mode"));
        self.restrict(HOST, HUB_NAMESPACE).await?;
        let mut helm = self.access.helm(HOST);
        helm.args(["upgrade", "--install"])
            .args(HUB_RELEASE)
            .arg("charts/eskadra")
            .arg(format!("--set=hub.mode={mode}"));
        helm.arg(format!("--set=hub.apiserver.service.type=NodePort,hub.apiserver.service.nodePort={NODE_PORT}"));
        helm.arg(format!("--set=gateway.service.type=NodePort,gateway.service.nodePort={}", self.gateway_port));
        let notes = self.run_helm(helm.args(&self.hub_values)).await?;
        if !self.is_dedicated {
            return Ok(std::fs::copy(self.access.kubeconfig(HOST), self.access.kubeconfig(HUB)).map(drop)?);
        }
        self.write_kubeconfig(&notes).await
    }

    /// Runs the command that the chart's notes give for it.
    pub async fn write_kubeconfig(&self, notes: &str) -> anyhow::Result<()> {
        let printed = notes.lines().find_map(|line| line.trim().strip_prefix("eskadra kubeconfig"));
        let mut write = self
            .access
            .eskadra_on(HOST, &format!("kubeconfig{}", printed.context("the chart's notes have no command")?));
        output_of(write.args(self.hub_url.iter().map(|url| format!("--server={url}"))).current_dir(&self.access.dir))
            .await?;
        // kube-proxy follows a moment after the pods are ready.
        eventually(60, async || self.access.kube(HUB).await?.text("/readyz").await.map(drop)).await
    }

    /// Runs the helm line that `eskadra token create` prints.
    async fn join_by_pull(&self, member: &str) -> anyhow::Result<()> {
        progress(&format!("Joining {member} by pull, with charts/eskadra-agent"));
        let url = self.node_url(HOST, if self.is_dedicated { NODE_PORT } else { API_PORT }).await?;
        let helm_line = output_of(self.access.eskadra("token create").args([member, "--hub-url", &url])).await?;
        self.restrict(member, AGENT_NAMESPACE).await?;
        let words = shlex::split(&helm_line).context("the helm line is not one that a shell can read")?;
        self.run_helm(self.access.helm(member).args(words.iter().skip(1)).arg("--set=allow.exec=true,allow.proxy=true"))
            .await
            .map(drop)
    }

    /// Completes a helm command with the image, and runs it.
    pub async fn run_helm(&self, helm: &mut Command) -> anyhow::Result<String> {
        let (repository, tag) = &self.image;
        helm.arg(format!("--set-string=image.repository={repository},image.tag={tag}"));
        output_of(helm.args(["--wait", "--timeout=10m"])).await
    }

    /// Makes a namespace where only pods of the restricted level can run.
    async fn restrict(&self, cluster: &str, namespace: &str) -> anyhow::Result<()> {
        let metadata = json!({"name": namespace, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}});
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        self.access.kube(cluster).await?.apply(&namespace, "").await.map(drop)
    }

    /// Where the other clusters' pods reach a port of this one's node.
    async fn node_url(&self, cluster: &str, port: u16) -> anyhow::Result<String> {
        Ok(format!("https://{}:{port}", node_address(self.access, cluster).await?))
    }
}

pub(crate) async fn node_address(access: &Access, cluster: &str) -> anyhow::Result<String> {
    let nodes = access.kube(cluster).await?.list("/api/v1/nodes").await?;
    let mut addresses = nodes.iter().filter_map(|node| node["status"]["addresses"].as_array()).flatten();
    let address = addresses.find(|address| address["type"] == "InternalIP").and_then(|found| found["address"].as_str());
    Ok(address.with_context(|| format!("{cluster} has no node with an address"))?.to_owned())
}
