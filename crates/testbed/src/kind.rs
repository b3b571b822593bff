//! The kind backend: makes the clusters and gives them the image. [`crate::install`] does the rest.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::access::{kubeconfig_of, state_of};
use crate::engine::Engine;
use crate::install::{HOST, Installation, NODE_PORT, node_address};
use crate::{Access, HUB, Power, checkout, eventually, free_port, output_of, progress};

const RECORD: &str = "kind.json";
/// With a host, so that Docker and Podman give it the same name.
const REPOSITORY: &str = "localhost/eskadra";

/// What `up` has made in one folder, so that `down` removes that and no other.
#[derive(Serialize, Deserialize)]
struct Record {
    #[serde(default)]
    engine: Engine,
    prefix: String,
    clusters: Vec<String>,
    /// The port on this machine's loopback that leads to the hub.
    port: u16,
    /// The same for the gateway. It is also its NodePort, as commands look for that at the hub's host.
    #[serde(default = "free_node_port")]
    gateway_port: u16,
}

impl Record {
    fn read(dir: &Path) -> anyhow::Result<Self> {
        Ok(serde_json::from_slice(&fs::read(state_of(dir).join(RECORD))?)?)
    }

    /// What kind calls one of the clusters.
    fn name_of(&self, cluster: &str) -> String {
        format!("{}-{cluster}", self.prefix)
    }

    fn node_of(&self, cluster: &str) -> String {
        format!("{}-control-plane", self.name_of(cluster))
    }
}

pub fn is_in(dir: &Path) -> bool {
    state_of(dir).join(RECORD).exists()
}

/// The engine that would carry a new fleet, or else what is missing.
pub async fn engine_for(members: u8) -> anyhow::Result<Engine> {
    let engine = Engine::find().await?;
    engine.check(u64::from(members) + 1).await.map(|()| engine)
}

/// Run again, it also starts the nodes that have stopped, and tells the hub and the agent where they are now.
pub async fn up(dir: &Path, members: u8) -> anyhow::Result<Access> {
    let engine = match Record::read(dir) {
        Ok(Record { engine, .. }) => engine.check(u64::from(members) + 1).await.map(|()| engine),
        Err(_) => engine_for(members).await,
    }?;
    let access = Access::new(dir, members, None)?;
    let _lock = access.lock()?;
    let record = open_record(&access, engine)?;

    progress("Building the image");
    let tag = format!("local-{}", SystemTime::UNIX_EPOCH.elapsed()?.as_secs());
    let (image, archive) = (format!("{REPOSITORY}:{tag}"), tempfile::tempdir()?);
    let built = engine.command().args(["build", "--tag", &image]).arg(checkout()).status().await?;
    ensure!(built.success(), "the image could not be built");
    // kind can take an image straight from Docker only.
    let archive = archive.path().join("image.tar");
    output_of(engine.command().args(["save", &image, "--output"]).arg(&archive)).await?;
    output_of(engine.command().args(["image", "rm", &image])).await?;

    let existing = output_of(engine.kind().args(["get", "clusters"])).await?;
    for cluster in &record.clusters {
        let name = record.name_of(cluster);
        if existing.lines().any(|line| line == name) {
            revive(&access, &record, cluster).await?;
        } else {
            create(&access, &record, cluster).await?;
        }
        output_of(engine.kind().args(["load", "image-archive", "--name", &name]).arg(&archive)).await?;
    }

    let hub_url = Some(format!("https://127.0.0.1:{}", record.port));
    let image = (REPOSITORY.to_owned(), tag);
    Installation {
        access: &access,
        is_dedicated: true,
        image,
        hub_url,
        gateway_port: record.gateway_port,
        hub_values: Vec::new(),
    }
    .run()
    .await?;
    Ok(access)
}

fn free_node_port() -> u16 {
    let first = NODE_PORT + 1;
    (first..first + 1000).find(|port| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap_or(first)
}

async fn create(access: &Access, record: &Record, cluster: &str) -> anyhow::Result<()> {
    let (name, config) = (record.name_of(cluster), access.state().join("cluster.yaml"));
    progress(&format!("Creating the kind cluster {name}"));
    // A published port is the only way in on macOS, where the nodes' own addresses cannot be reached.
    let ports =
        [(NODE_PORT, record.port), (record.gateway_port, record.gateway_port)].into_iter().filter(|_| cluster == HOST);
    let ports =
        ports.map(|(inner, outer)| json!({"containerPort": inner, "hostPort": outer, "listenAddress": "127.0.0.1"}));
    let node = json!({"role": "control-plane", "extraPortMappings": Vec::from_iter(ports)});
    let settings = json!({"apiVersion": "kind.x-k8s.io/v1alpha4", "kind": "Cluster", "nodes": [node]});
    fs::write(&config, serde_yaml::to_string(&settings)?)?;
    let mut create = record.engine.kind();
    create.args(["create", "cluster", "--name", &name, "--wait", "5m", "--config"]).arg(config);
    create.args(std::env::var("ESKADRA_KIND_IMAGE").map(|image| format!("--image={image}")));
    output_of(create.arg("--kubeconfig").arg(access.kubeconfig(cluster))).await.map(drop)
}

/// Returns once the cluster's Node has the address that its container has now.
async fn revive(access: &Access, record: &Record, cluster: &str) -> anyhow::Result<()> {
    let (engine, node) = (record.engine, record.node_of(cluster));
    engine.revive(&node).await?;
    let address = engine.address_of(&node).await?;
    let is_back = async || {
        let export = ["export", "kubeconfig", "--name", &record.name_of(cluster), "--kubeconfig"];
        output_of(engine.kind().args(export).arg(access.kubeconfig(cluster))).await?;
        let known = node_address(access, cluster).await?;
        ensure!(known == address, "its Node is at {known}, and its container at {address}");
        Ok(())
    };
    eventually(180, is_back).await.with_context(|| format!("{cluster} has not come back"))
}

/// It is written before any cluster is made, so that `down` can tidy up after an `up` that failed.
fn open_record(access: &Access, engine: Engine) -> anyhow::Result<Record> {
    let path = access.state().join(RECORD);
    let mut record = match fs::read(&path) {
        Ok(text) => serde_json::from_slice(&text)?,
        Err(_) => {
            access.ensure_no_kubeconfig(&[HUB.to_owned()])?;
            let prefix = format!("eskadra-{:x}", SystemTime::UNIX_EPOCH.elapsed()?.as_millis() % 0x100_0000);
            Record { engine, prefix, clusters: Vec::new(), port: free_port()?, gateway_port: free_node_port() }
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
    output_of(record.engine.command().args([verb, &record.node_of(member)])).await.map(drop)
}

/// Returns how many clusters there were.
pub async fn down(dir: &Path) -> anyhow::Result<usize> {
    let record = Record::read(dir)?;
    let kubeconfig = |cluster: &str| kubeconfig_of(dir, cluster);
    for cluster in &record.clusters {
        let name = record.name_of(cluster);
        output_of(
            record.engine.kind().args(["delete", "cluster", "--name", &name, "--kubeconfig"]).arg(kubeconfig(cluster)),
        )
        .await?;
    }
    let files = record.clusters.iter().map(String::as_str).chain([HUB]).map(kubeconfig);
    files.filter(|file| file.exists()).try_for_each(fs::remove_file)?;
    fs::remove_dir_all(state_of(dir))?;
    Ok(record.clusters.len())
}
