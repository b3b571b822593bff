//! The process backend.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use futures::future::try_join_all;

use crate::access::{logs_of, state_of};
use crate::site::plain_client;
use crate::tools::{Source, Tools};
use crate::{
    AGENT_PROCESS, Access, CLUSTERS, HUB, HUB_ETCD, PULL_MEMBER, Power, Processes, Signal, eventually, free_port,
    output_of, pods, progress,
};

/// The process that runs `eskadra hub`.
pub const HUB_PROCESS: &str = "eskadra-hub";
/// The process that runs `eskadra gateway`.
pub const GATEWAY_PROCESS: &str = "eskadra-gateway";
/// What each member's owner allows.
pub(crate) const ALLOW: &str = "--allow=exec,proxy";
const SIMULATOR: &str = "simulator";

pub struct Options {
    pub dir: PathBuf,
    pub members: u8,
    /// Whether the third member is joined by pull.
    pub pull: bool,
    /// Whether members run workload controllers and simulated pods.
    pub workloads: bool,
    /// Whether the hub is an ordinary cluster in host mode. Like a managed one, it issues no token for more than a day.
    pub host_mode: bool,
    /// Whether the hub has an etcd to itself, [`HUB_ETCD`], whose data can then be replaced.
    pub hub_etcd: bool,
    /// Whether the fleet outlives its [`Fleet`].
    pub detached: bool,
    /// More arguments for `eskadra hub` and `eskadra agent`.
    pub eskadra_args: Vec<String>,
}

impl Options {
    pub fn new(dir: PathBuf) -> Self {
        Self {
            dir,
            members: 3,
            pull: true,
            workloads: true,
            host_mode: false,
            hub_etcd: false,
            detached: false,
            eskadra_args: Vec::new(),
        }
    }
}

pub struct Fleet {
    pub(crate) options: Options,
    pub processes: Processes,
    access: Access,
    /// Dropping it stops it: always while it starts, so that a failure leaves nothing behind.
    stops_on_drop: bool,
}

impl std::ops::Deref for Fleet {
    type Target = Access;

    fn deref(&self) -> &Access {
        &self.access
    }
}

impl Fleet {
    /// Starts a fleet and waits until every member is Ready. If this one runs already, only Eskadra is restarted.
    pub async fn up(options: Options) -> anyhow::Result<Self> {
        let tools = Tools::pinned(&Source::detect()).await?;
        let access = Access::new(&options.dir, options.members, Some(tools.bin()))?;
        let _lock = access.lock()?;
        let processes = Processes::of(&access.dir, options.detached);
        let mut fleet = Self { options, processes, access, stops_on_drop: false };

        if fleet.has_running_clusters() {
            progress("The clusters are running already; restarting Eskadra");
            for name in fleet.processes.names() {
                if name.starts_with("eskadra-") {
                    fleet.processes.stop(&name, Signal::TERM)?;
                } else {
                    fleet.processes.start_again(&name)?;
                }
            }
            fleet.start_eskadra().await?;
        } else {
            anyhow::ensure!(
                !(fleet.options.detached && fleet.processes.is_running("etcd")),
                "the fleet in {} has other members, or has lost a process; hack/local-down.sh removes it with its data",
                fleet.dir.display()
            );
            Self::down(&fleet.dir)?;
            fleet.ensure_no_kubeconfig(&fleet.clusters())?;
            fleet.stops_on_drop = true;
            let start = async {
                fleet.start_clusters().await?;
                fleet.start_eskadra().await
            };
            let logs = logs_of(&fleet.dir);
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

    pub fn is_in(dir: &Path) -> bool {
        !Processes::of(dir, false).names().is_empty()
    }

    /// Kills the processes of a member of the fleet in `dir`, its agent too, or starts them again. Its data stays.
    pub fn switch(dir: &Path, member: &str, power: Power) -> anyhow::Result<()> {
        let processes = Processes::of(dir, true);
        ensure!(processes.is_running("etcd"), "no fleet is running in {}", dir.display());
        let mut its_processes =
            vec![format!("{member}-apiserver"), format!("{member}-controllers"), format!("eskadra-agent-{member}")];
        its_processes.retain(|name| member != HUB && processes.names().contains(name));
        ensure!(!its_processes.is_empty(), "the fleet has no member named {member}");
        its_processes.iter().try_for_each(|name| match power {
            Power::Off => processes.stop(name, Signal::KILL),
            Power::On => processes.start_again(name),
        })
    }

    /// Ends what was started in `dir` and deletes its state. Returns how many processes were running.
    pub fn down(dir: &Path) -> anyhow::Result<usize> {
        let state = state_of(dir);
        let processes = Processes::of(dir, false);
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

    /// Whether just the clusters asked for were started here, and still run. A member may be switched off.
    fn has_running_clusters(&self) -> bool {
        let of_clusters =
            self.clusters().into_iter().flat_map(|name| [format!("{name}-apiserver"), format!("{name}-controllers")]);
        let mut expected: Vec<String> = of_clusters.chain(["etcd", SIMULATOR].map(str::to_owned)).collect();
        let mut running = self.processes.names();
        running.retain(|name| {
            !name.starts_with("eskadra-") && (name.starts_with("member") || self.processes.is_running(name))
        });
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
        let (shared, clusters) = (self.start_etcd("etcd")?, self.clusters());
        let hub_etcd = self.options.hub_etcd.then(|| self.start_etcd(HUB_ETCD)).transpose()?;
        let etcd_of = |name: &str| hub_etcd.as_ref().filter(|_| name == HUB).unwrap_or(&shared);
        try_join_all(clusters.iter().enumerate().map(|(index, name)| self.start_cluster(name, index, etcd_of(name))))
            .await?;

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

    /// Sets the hub up, starts its process, and joins the members.
    pub async fn start_eskadra(&self) -> anyhow::Result<()> {
        progress("Setting up the hub and starting Eskadra");
        output_of(self.eskadra("init").args(self.options.host_mode.then_some("--mode=host"))).await?;
        self.start_daemon(HUB_PROCESS, "hub", &[format!("--kubeconfig={}", self.kubeconfig(HUB).display())])?;
        self.start_gateway(GATEWAY_PROCESS, &self.kubeconfig(HUB), &[format!("--listen=127.0.0.1:{}", free_port()?)])
            .await?;

        let hub = self.kube(HUB).await?;
        for member in self.members() {
            if member == PULL_MEMBER && self.options.pull {
                progress(&format!("Joining {member} by pull, with a join token"));
                self.start_agent(
                    AGENT_PROCESS,
                    (&member, &member),
                    &self.join_token(&member).await?,
                    &self.hub_flags()?,
                )?;
            } else if hub.find(&format!("{CLUSTERS}/{member}")).await?.is_none() {
                progress(&format!("Joining {member} by push"));
                output_of(self.join_command(&member, &self.kubeconfig(&member)).arg(ALLOW)).await?;
            }
        }
        progress("Waiting for the members to be Ready");
        self.wait_until_ready().await
    }

    /// Replaces any process of that name, and returns once it serves.
    pub async fn start_gateway(&self, process: &str, kubeconfig: &Path, flags: &[String]) -> anyhow::Result<()> {
        if self.processes.is_running(process) {
            self.processes.stop(process, Signal::TERM)?;
        }
        self.start_daemon(process, "gateway", &[flags, &[format!("--kubeconfig={}", kubeconfig.display())]].concat())?;
        self.wait_on(&[process], async || self.probe(process, "/readyz").await.map(drop)).await
    }

    /// Waits until the hub leads, and can place work on every member.
    pub async fn wait_until_ready(&self) -> anyhow::Result<()> {
        self.wait_on(&[HUB_PROCESS], async || {
            ensure!(
                self.probe(HUB_PROCESS, "/metrics").await?.contains("\neskadra_leader 1"),
                "the hub does not lead yet"
            );
            self.probe(HUB_PROCESS, "/readyz").await?;
            self.check_members().await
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

    /// Starts `eskadra hub`, `agent`, `gateway` or `certs` as the process `name`. `ESKADRA_AGENT` may name another program for the agent.
    pub fn start_daemon(&self, name: &str, command: &str, flags: &[String]) -> anyhow::Result<()> {
        let common = [command.to_owned(), format!("--metrics-bind-address=127.0.0.1:{}", free_port()?)];
        let shared = if ["certs", "gateway"].contains(&command) { &[][..] } else { &self.options.eskadra_args };
        let other = std::env::var_os("ESKADRA_AGENT").filter(|_| command == "agent").map(PathBuf::from);
        self.processes.start(
            name,
            &other.unwrap_or_else(|| self.binaries.join("eskadra")),
            [&common, flags, shared].concat(),
        )
    }

    /// Reads `/metrics`, `/healthz` or `/readyz` of one of Eskadra's processes.
    pub async fn probe(&self, process: &str, path: &str) -> anyhow::Result<String> {
        let url = format!("http://{}", self.processes.argument(process, "--metrics-bind-address")?);
        Ok(plain_client(&url)?.request_text(http::Request::get(path).body(Vec::new())?).await?)
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        if self.stops_on_drop
            && let Err(error) = Self::down(&self.dir)
        {
            eprintln!("cannot stop the fleet: {error:#}");
        }
    }
}
