//! Runs `eskadra dashboard` for as long as it is held.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::Context;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use crate::{Access, Site, eventually, free_port};

pub struct Dashboard {
    pub site: Site,
    pub(crate) process: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Dashboard {
    /// Returns once it has read the hub.
    pub async fn start(fleet: &Access, kubeconfig: &Path, flags: &[&str]) -> anyhow::Result<Self> {
        let (port, mut command) = (free_port()?, Command::new(fleet.binaries.join("eskadra")));
        command.args(["dashboard", "--log-level=error", &format!("--listen=127.0.0.1:{port}"), "--kubeconfig"]);
        let mut process = command.arg(kubeconfig).args(flags).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let (site, output) = (Site::at(port)?, BufReader::new(process.stdout.take().context("no output")?).lines());
        eventually(120, async || site.call("/readyz", &[], None).await).await?;
        Ok(Self { site, process, output })
    }

    /// The next link that it prints.
    pub async fn link(&mut self) -> anyhow::Result<String> {
        let line = tokio::time::timeout(Duration::from_secs(30), self.output.next_line()).await??;
        Ok(line.as_deref().and_then(|line| line.rsplit(' ').next()).context("it has ended")?.to_owned())
    }
}
