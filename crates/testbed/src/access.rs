//! How a fleet is reached, however it was started: a kubeconfig for each cluster, and the programs that take one.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use tokio::process::Command;

use crate::client::has_condition;
use crate::{Kube, checkout, output_of};

pub const HUB: &str = "hub";
pub const PULL_MEMBER: &str = "member3";
pub const CLUSTERS: &str = "/apis/cluster.karmada.io/v1alpha1/clusters";

pub struct Access {
    pub dir: PathBuf,
    pub members: u8,
    /// Where kubectl and helm are. `None` means the `PATH`.
    pub(crate) tools: Option<PathBuf>,
    /// Where cargo has put `eskadra` and `eskadra-testbed`.
    pub(crate) binaries: PathBuf,
}

/// All that the launcher owns in a fleet's folder, besides the kubeconfigs and the logs.
pub(crate) fn state_of(dir: &Path) -> PathBuf {
    dir.join("eskadra-state")
}

pub(crate) fn logs_of(dir: &Path) -> PathBuf {
    dir.join("logs")
}

pub(crate) fn kubeconfig_of(dir: &Path, cluster: &str) -> PathBuf {
    dir.join(format!("{cluster}.kubeconfig"))
}

/// Where the launcher keeps its fleet unless told otherwise.
pub fn default_dir() -> PathBuf {
    checkout().join(".local/fleet")
}

impl Access {
    /// Makes `dir` if need be.
    pub fn new(dir: &Path, members: u8, tools: Option<PathBuf>) -> anyhow::Result<Self> {
        std::fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
        // The launcher and the tests are built beside `eskadra`, the tests one folder further down.
        let this = std::env::current_exe()?;
        let has_both = |folder: &&Path| ["eskadra", "eskadra-testbed"].iter().all(|name| folder.join(name).is_file());
        let binaries = this.ancestors().skip(1).take(2).find(has_both).map(Path::to_owned);
        let binaries = binaries.context("the programs are not built: run `cargo build --workspace` first")?;
        Ok(Self { dir: dir.canonicalize()?, members, tools, binaries })
    }

    /// Keeps other launchers out for as long as the file is held.
    pub(crate) fn lock(&self) -> anyhow::Result<std::fs::File> {
        let lock = std::fs::File::open(&self.dir)?;
        lock.try_lock().ok().context("another launcher is at work in this folder")?;
        Ok(lock)
    }

    pub(crate) fn ensure_no_kubeconfig(&self, clusters: &[String]) -> anyhow::Result<()> {
        match clusters.iter().map(|name| self.kubeconfig(name)).find(|path| path.exists()) {
            Some(path) => anyhow::bail!("{} exists and is not this launcher's; choose another --dir", path.display()),
            None => Ok(()),
        }
    }

    pub fn members(&self) -> Vec<String> {
        (1..=self.members).map(|number| format!("member{number}")).collect()
    }

    /// The hub, then the members.
    pub fn clusters(&self) -> Vec<String> {
        std::iter::once(HUB.to_owned()).chain(self.members()).collect()
    }

    pub fn kubeconfig(&self, cluster: &str) -> PathBuf {
        kubeconfig_of(&self.dir, cluster)
    }

    pub async fn kube(&self, cluster: &str) -> anyhow::Result<Kube> {
        Kube::connect(&self.kubeconfig(cluster)).await
    }

    /// An `eskadra` command of one word or more, pointed at the hub.
    pub fn eskadra(&self, subcommand: &str) -> Command {
        self.eskadra_on(HUB, subcommand)
    }

    pub fn eskadra_on(&self, cluster: &str, subcommand: &str) -> Command {
        let mut command = Command::new(self.binaries.join("eskadra"));
        command.args(subcommand.split(' ')).arg("--kubeconfig").arg(self.kubeconfig(cluster));
        command
    }

    /// Runs [`Self::eskadra`] with no further arguments, and returns what it printed.
    pub async fn run_eskadra(&self, words: &str) -> anyhow::Result<String> {
        output_of(&mut self.eskadra(words)).await
    }

    /// The command that joins the cluster of `kubeconfig` by push, as `name`.
    pub fn join_command(&self, name: &str, kubeconfig: &Path) -> Command {
        let mut command = self.eskadra("join");
        command.arg(name).arg("--cluster-kubeconfig").arg(kubeconfig);
        command
    }

    pub fn kubectl(&self, cluster: &str) -> Command {
        self.client("kubectl", cluster)
    }

    pub fn helm(&self, cluster: &str) -> Command {
        self.client("helm", cluster)
    }

    /// It runs in the checkout, where the docs' paths lead somewhere.
    fn client(&self, program: &str, cluster: &str) -> Command {
        let mut command = Command::new(self.tool(program));
        command
            .env("KUBECONFIG", self.kubeconfig(cluster))
            .env("KUBECACHEDIR", self.state().join("kubectl"))
            .current_dir(checkout());
        command
    }

    /// Fails unless the hub can place work on every member.
    pub async fn check_members(&self) -> anyhow::Result<()> {
        let hub = self.kube(HUB).await?;
        for member in self.members() {
            let cluster = hub.get(&format!("{CLUSTERS}/{member}")).await?;
            let is_ready = has_condition(&cluster, "Ready");
            let mut taints = cluster["spec"]["taints"].as_array().into_iter().flatten();
            let is_tainted =
                taints.any(|taint| taint["key"].as_str().is_some_and(|key| key.starts_with("cluster.karmada.io/")));
            ensure!(is_ready && !is_tainted, "{member} is not Ready: {}", cluster["status"]["conditions"]);
        }
        Ok(())
    }

    /// What a person needs to know to use the fleet.
    pub fn instructions(&self) -> String {
        let quoted = |path: &PathBuf| format!("'{}'", path.display().to_string().replace('\'', r"'\''"));
        let is_default = self.dir == default_dir();
        let dir = if is_default { String::new() } else { format!(" --dir {}", quoted(&self.dir)) };
        let path: String = self.tools.iter().chain([&self.binaries]).map(|folder| quoted(folder) + ":").collect();
        format!(
            "  export KUBECONFIG={} PATH={path}\"$PATH\"\n  kubectl get clusters\n  \
             eskadra dashboard    # prints a link to open in a browser\n\n\
             The other kubeconfigs are beside the hub's. To stop: hack/local-down.sh{dir}",
            quoted(&self.kubeconfig(HUB)),
        )
    }

    pub(crate) fn tool(&self, program: &str) -> PathBuf {
        self.tools.as_deref().unwrap_or(Path::new("")).join(program)
    }

    pub fn state(&self) -> PathBuf {
        state_of(&self.dir)
    }
}
