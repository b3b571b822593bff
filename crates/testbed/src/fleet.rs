//! The launcher.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use futures::future::try_join_all;
use tokio::process::Command;

use crate::tools::{Source, Tools};
use crate::{Kube, Processes, Signal, checkout, eventually, free_port, output_of, pods, progress};

pub(crate) const HUB: &str = "hub";
/// The process that runs `eskadra hub`.
pub const HUB_PROCESS: &str = "eskadra-hub";
const PULL_MEMBER: &str = "member3";
const SIMULATOR: &str = "simulator";
pub(crate) const CLUSTERS: &str = "/apis/cluster.karmada.io/v1alpha1/clusters";

pub struct Options {
    pub dir: PathBuf,
    pub members: u8,
    /// Whether members run workload controllers and simulated pods.
    pub workloads: bool,
    /// Whether the fleet outlives its [`Fleet`].
    pub detached: bool,
    /// More arguments for `eskadra hub` and `eskadra agent`.
    pub eskadra_args: Vec<String>,
}

impl Options {
    pub fn new(dir: PathBuf) -> Self {
        Self { dir, members: 3, workloads: true, detached: false, eskadra_args: Vec::new() }
    }
}

pub struct Fleet {
    pub(crate) options: Options,
    pub processes: Processes,
    tools: Tools,
    /// Where cargo has put `eskadra` and `eskadra-testbed`.
    binaries: PathBuf,
    /// Dropping it stops it: always while it starts, so that a failure leaves nothing behind.
    stops_on_drop: bool,
}

/// All that the launcher owns in a fleet's folder, besides the kubeconfigs and the logs.
fn state_of(dir: &Path) -> PathBuf {
    dir.join("eskadra-state")
}

impl Fleet {
    /// Starts a fleet and waits until every member is Ready. If this one runs already, only Eskadra is restarted.
    pub async fn up(mut options: Options) -> anyhow::Result<Self> {
        fs::create_dir_all(&options.dir).with_context(|| format!("cannot create {}", options.dir.display()))?;
        options.dir = options.dir.canonicalize()?;
        let lock = fs::File::open(&options.dir)?;
        lock.try_lock().ok().context("another launcher is at work in this folder")?;
        let processes = Processes::new(&state_of(&options.dir), options.dir.join("logs"), options.detached);
        let tools = Tools::pinned(&Source::detect()).await?;
        let mut fleet = Self { options, processes, tools, binaries: binaries()?, stops_on_drop: false };

        if fleet.has_running_clusters() {
            progress("The clusters are running already; restarting Eskadra");
            for name in fleet.processes.names().iter().filter(|name| name.starts_with("eskadra-")) {
                fleet.processes.stop(name, Signal::TERM)?;
            }
            fleet.start_eskadra().await?;
        } else {
            Self::down(&fleet.options.dir)?;
            for name in fleet.clusters() {
                let path = fleet.kubeconfig(&name);
                ensure!(!path.exists(), "{} exists and is not this launcher's; choose another --dir", path.display());
            }
            fleet.stops_on_drop = true;
            let start = async {
                fleet.start_clusters().await?;
                fleet.start_eskadra().await
            };
            let logs = fleet.options.dir.join("logs");
            let interrupt = async {
                if fleet.options.detached { tokio::signal::ctrl_c().await } else { std::future::pending().await }
            };
            tokio::select! {
                started = start => started.with_context(|| format!("the fleet did not start; its logs are in {}", logs.display()))?,
                _ = interrupt => anyhow::bail!("interrupted"),
            }
        }
        fleet.stops_on_drop = !fleet.options.detached;
        Ok(fleet)
    }

    /// Ends what was started in `dir` and deletes its state. Returns how many processes were running.
    pub fn down(dir: &Path) -> anyhow::Result<usize> {
        let state = state_of(dir);
        let processes = Processes::new(&state, dir.join("logs"), false);
        let running: Vec<String> = processes.names().into_iter().filter(|name| processes.is_running(name)).collect();
        // Their data is about to be deleted, so there is nothing to shut down gracefully for.
        running.iter().try_for_each(|name| processes.stop(name, Signal::KILL))?;
        for entry in fs::read_dir(&state).into_iter().flatten().flatten() {
            let kubeconfig = dir.join(entry.file_name()).with_extension("kubeconfig");
            if entry.path().join("ca.crt").exists() && kubeconfig.exists() {
                fs::remove_file(kubeconfig)?;
            }
        }
        if state.exists() {
            fs::remove_dir_all(state)?;
        }
        Ok(running.len())
    }

    fn has_running_clusters(&self) -> bool {
        let own =
            self.clusters().into_iter().flat_map(|name| [format!("{name}-apiserver"), format!("{name}-controllers")]);
        let mut expected: Vec<String> = own.chain(["etcd", SIMULATOR].map(str::to_owned)).collect();
        let mut running = self.processes.names();
        running.retain(|name| !name.starts_with("eskadra-") && self.processes.is_running(name));
        expected.sort();
        running.sort();
        expected == running
    }

    async fn start_clusters(&self) -> anyhow::Result<()> {
        progress(&format!(
            "Starting etcd, and a real API server and controller manager for {}",
            self.clusters().join(", ")
        ));
        fs::create_dir_all(self.state())?;
        // etcd has no password, so other users of the machine must at least not read its files or our keys.
        fs::set_permissions(self.state(), std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        let (etcd, clusters) = (self.start_etcd()?, self.clusters());
        try_join_all(clusters.iter().enumerate().map(|(index, name)| self.start_cluster(name, index, &etcd))).await?;

        progress("Adding two simulated nodes to each member. Pods are simulated too: no container runs");
        for member in self.members() {
            pods::add_nodes(&self.kube(&member).await?).await?;
        }
        if self.options.workloads {
            let kubeconfigs = self.members().into_iter().map(|member| self.kubeconfig(&member).display().to_string());
            let args = std::iter::once("simulate".to_owned()).chain(kubeconfigs).collect();
            self.processes.start(SIMULATOR, &self.binaries.join("eskadra-testbed"), args)?;
        }
        Ok(())
    }

    async fn start_eskadra(&self) -> anyhow::Result<()> {
        progress("Setting up the hub and starting Eskadra");
        output_of(&mut self.eskadra("init")).await?;
        self.start_daemon(HUB_PROCESS, "hub", &self.kubeconfig(HUB), &[])?;

        let hub = self.kube(HUB).await?;
        for member in self.members() {
            if member == PULL_MEMBER {
                progress(&format!("Joining {member} by pull, with an agent's rights only"));
                self.start_pull_agent(&member).await?;
            } else if hub.find(&format!("{CLUSTERS}/{member}")).await?.is_none() {
                progress(&format!("Joining {member} by push"));
                output_of(self.eskadra("join").arg(&member).arg("--cluster-kubeconfig").arg(self.kubeconfig(&member)))
                    .await?;
            }
        }
        progress("Waiting for the members to be Ready");
        self.wait_until_ready().await
    }

    /// Waits until the hub leads, and can place work on every member.
    pub async fn wait_until_ready(&self) -> anyhow::Result<()> {
        let hub = self.kube(HUB).await?;
        self.wait_on(&[HUB_PROCESS], async || {
            ensure!(
                self.probe(HUB_PROCESS, "/metrics").await?.contains("\neskadra_leader 1"),
                "the hub does not lead yet"
            );
            self.probe(HUB_PROCESS, "/readyz").await?;
            for member in self.members() {
                let cluster = hub.get(&format!("{CLUSTERS}/{member}")).await?;
                let mut conditions = cluster["status"]["conditions"].as_array().into_iter().flatten();
                let is_ready =
                    conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True");
                let mut taints = cluster["spec"]["taints"].as_array().into_iter().flatten();
                let is_tainted =
                    taints.any(|taint| taint["key"].as_str().is_some_and(|key| key.starts_with("cluster.karmada.io/")));
                ensure!(is_ready && !is_tainted, "{member} is not Ready: {}", cluster["status"]["conditions"]);
            }
            Ok(())
        })
        .await
    }

    /// Waits for `check` to pass, but not for a process that has ended.
    pub(crate) async fn wait_on(
        &self,
        processes: &[&str],
        mut check: impl AsyncFnMut() -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        eventually(180, async || match processes.iter().try_for_each(|name| self.processes.check(name)) {
            Ok(()) => check().await.map(Ok),
            ended => Ok(ended),
        })
        .await?
    }

    /// Starts `eskadra hub` or `eskadra agent` as the process `name`.
    pub fn start_daemon(
        &self,
        name: &str,
        command: &str,
        hub_kubeconfig: &Path,
        more: &[String],
    ) -> anyhow::Result<()> {
        let own = [
            command.to_owned(),
            format!("--kubeconfig={}", hub_kubeconfig.display()),
            format!("--metrics-bind-address=127.0.0.1:{}", free_port()?),
        ];
        self.processes.start(name, &self.binaries.join("eskadra"), [&own, more, &self.options.eskadra_args].concat())
    }

    /// Reads `/metrics`, `/healthz` or `/readyz` of one of Eskadra's processes.
    pub async fn probe(&self, process: &str, path: &str) -> anyhow::Result<String> {
        let url = format!("http://{}", self.processes.argument(process, "--metrics-bind-address")?);
        let mut config = kube::Config::new(url.parse()?);
        config.default_retry = false;
        let client = kube::Client::try_from(config)?;
        Ok(client.request_text(http::Request::get(path).body(Vec::new())?).await?)
    }

    pub fn members(&self) -> Vec<String> {
        (1..=self.options.members).map(|number| format!("member{number}")).collect()
    }

    /// The hub, then the members.
    pub fn clusters(&self) -> Vec<String> {
        std::iter::once(HUB.to_owned()).chain(self.members()).collect()
    }

    pub fn kubeconfig(&self, cluster: &str) -> PathBuf {
        self.options.dir.join(format!("{cluster}.kubeconfig"))
    }

    pub async fn kube(&self, cluster: &str) -> anyhow::Result<Kube> {
        Kube::connect(&self.kubeconfig(cluster)).await
    }

    /// An `eskadra` command, pointed at the hub.
    pub fn eskadra(&self, subcommand: &str) -> Command {
        let mut command = Command::new(self.binaries.join("eskadra"));
        command.arg(subcommand).arg("--kubeconfig").arg(self.kubeconfig(HUB));
        command
    }

    pub fn kubectl(&self, cluster: &str) -> Command {
        let mut command = Command::new(self.tool("kubectl"));
        command.arg("--kubeconfig").arg(self.kubeconfig(cluster)).arg("--cache-dir").arg(self.state().join("kubectl"));
        command
    }

    /// What a person needs to know to use the fleet.
    pub fn instructions(&self) -> String {
        let quoted = |path: &Path| format!("'{}'", path.display().to_string().replace('\'', r"'\''"));
        let is_default = self.options.dir == checkout().join(".local/fleet");
        let dir = if is_default { String::new() } else { format!(" --dir {}", quoted(&self.options.dir)) };
        format!(
            "The fleet is up. Its API servers and controllers are real; its nodes and pods are simulated.\n\n  \
             export KUBECONFIG={} PATH={}:{}:\"$PATH\"\n  kubectl get clusters\n\n\
             The members' kubeconfigs and the logs are beside the hub's. To stop: hack/local-down.sh{dir}",
            quoted(&self.kubeconfig(HUB)),
            quoted(&self.tools.bin()),
            quoted(&self.binaries),
        )
    }

    pub(crate) fn tool(&self, program: &str) -> PathBuf {
        self.tools.bin().join(program)
    }

    pub(crate) fn state(&self) -> PathBuf {
        state_of(&self.options.dir)
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        if self.stops_on_drop
            && let Err(error) = Self::down(&self.options.dir)
        {
            eprintln!("cannot stop the fleet: {error:#}");
        }
    }
}

/// The launcher and the tests are built beside `eskadra`, the tests one folder further down.
fn binaries() -> anyhow::Result<PathBuf> {
    let this = std::env::current_exe()?;
    let has_both = |folder: &&Path| ["eskadra", "eskadra-testbed"].iter().all(|name| folder.join(name).is_file());
    let folder = this.ancestors().skip(1).take(2).find(has_both);
    folder.map(Path::to_owned).context("the programs are not built: run `cargo build --workspace` first")
}
