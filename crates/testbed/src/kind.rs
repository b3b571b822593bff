//! The kind backend: makes the clusters and gives them the image. [`crate::install`] does the rest.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::process::Command;

use crate::access::{kubeconfig_of, state_of};
use crate::install::{HOST, Installation, NODE_PORT};
use crate::{Access, HUB, Power, checkout, free_port, output_of, progress};

const RECORD: &str = "kind.json";

/// What `up` has made in one folder, so that `down` removes that and no other.
#[derive(Serialize, Deserialize)]
struct Record {
    prefix: String,
    clusters: Vec<String>,
    /// The port on this machine's loopback that leads to the hub.
    port: u16,
}

impl Record {
    fn read(dir: &Path) -> anyhow::Result<Self> {
        Ok(serde_json::from_slice(&fs::read(state_of(dir).join(RECORD))?)?)
    }

    /// What kind calls one of the clusters.
    fn name_of(&self, cluster: &str) -> String {
        format!("{}-{cluster}", self.prefix)
    }
}

pub fn is_in(dir: &Path) -> bool {
    state_of(dir).join(RECORD).exists()
}

/// Fails with what is missing.
pub async fn check_tools() -> anyhow::Result<()> {
    for (program, argument) in [("docker", "info"), ("kind", "version")] {
        output_of(Command::new(program).arg(argument))
            .await
            .context("the kind backend needs kind and a running Docker")?;
    }
    Ok(())
}

pub async fn up(dir: &Path, members: u8) -> anyhow::Result<Access> {
    check_tools().await?;
    let access = Access::new(dir, members, None)?;
    let _lock = access.lock()?;
    for (program, argument) in [("helm", "version"), ("kubectl", "--help")] {
        output_of(Command::new(program).arg(argument)).await.context("the kind backend needs helm and kubectl")?;
    }
    let record = open_record(&access)?;

    progress("Building the image");
    let tag = format!("local-{}", SystemTime::UNIX_EPOCH.elapsed()?.as_secs());
    let image = format!("eskadra:{tag}");
    let built = Command::new("docker").args(["build", "--tag", &image]).arg(checkout()).status().await?;
    ensure!(built.success(), "the image could not be built");

    let existing = output_of(Command::new("kind").args(["get", "clusters"])).await?;
    for cluster in &record.clusters {
        let name = record.name_of(cluster);
        if !existing.lines().any(|line| line == name) {
            progress(&format!("Creating the kind cluster {name}"));
            // A published port is the only way in on macOS, where the nodes' own addresses cannot be reached.
            let hub = json!({"containerPort": NODE_PORT, "hostPort": record.port, "listenAddress": "127.0.0.1"});
            let node =
                json!({"role": "control-plane", "extraPortMappings": Vec::from_iter((cluster == HOST).then_some(hub))});
            let config = access.state().join("cluster.yaml");
            fs::write(
                &config,
                serde_yaml::to_string(
                    &json!({"apiVersion": "kind.x-k8s.io/v1alpha4", "kind": "Cluster", "nodes": [node]}),
                )?,
            )?;
            let mut create = Command::new("kind");
            create.args(["create", "cluster", "--name", &name, "--wait", "5m", "--config"]).arg(config);
            output_of(create.arg("--kubeconfig").arg(access.kubeconfig(cluster))).await?;
        }
        output_of(Command::new("kind").args(["load", "docker-image", &image, "--name", &name])).await?;
    }
    output_of(Command::new("docker").args(["image", "rm", &image])).await?;

    let hub_url = Some(format!("https://127.0.0.1:{}", record.port));
    Installation { access: &access, is_dedicated: true, image: ("eskadra".to_owned(), tag), hub_url }.run().await?;
    Ok(access)
}

/// It is written before any cluster is made, so that `down` can tidy up after an `up` that failed.
fn open_record(access: &Access) -> anyhow::Result<Record> {
    let path = access.state().join(RECORD);
    let mut record = match fs::read(&path) {
        Ok(text) => serde_json::from_slice(&text)?,
        Err(_) => {
            access.ensure_no_kubeconfig(&[HUB.to_owned()])?;
            let prefix = format!("eskadra-{:x}", SystemTime::UNIX_EPOCH.elapsed()?.as_millis() % 0x100_0000);
            Record { prefix, clusters: Vec::new(), port: free_port()? }
        }
    };
    let mut new: Vec<_> = std::iter::once(HOST.to_owned()).chain(access.members()).collect();
    new.retain(|cluster| !record.clusters.contains(cluster));
    access.ensure_no_kubeconfig(&new)?;
    record.clusters.extend(new);
    fs::create_dir_all(access.state())?;
    fs::write(path, serde_json::to_vec(&record)?)?;
    Ok(record)
}

/// Freezes a member's node, or thaws it. One that was stopped and started could come back at another address.
pub async fn switch(dir: &Path, member: &str, power: Power) -> anyhow::Result<()> {
    let record = Record::read(dir)?;
    ensure!(
        member != HOST && record.clusters.iter().any(|cluster| cluster == member),
        "the fleet has no member named {member}"
    );
    let verb = if power == Power::On { "unpause" } else { "pause" };
    output_of(Command::new("docker").args([verb, &format!("{}-control-plane", record.name_of(member))])).await.map(drop)
}

/// Returns how many clusters there were.
pub async fn down(dir: &Path) -> anyhow::Result<usize> {
    let record = Record::read(dir)?;
    let kubeconfig = |cluster: &str| kubeconfig_of(dir, cluster);
    for cluster in &record.clusters {
        let name = record.name_of(cluster);
        output_of(
            Command::new("kind").args(["delete", "cluster", "--name", &name, "--kubeconfig"]).arg(kubeconfig(cluster)),
        )
        .await?;
    }
    let files = record.clusters.iter().map(String::as_str).chain([HUB]).map(kubeconfig);
    files.filter(|file| file.exists()).try_for_each(fs::remove_file)?;
    fs::remove_dir_all(state_of(dir))?;
    Ok(record.clusters.len())
}
