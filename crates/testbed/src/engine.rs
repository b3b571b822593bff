//! The container engine under kind, and whether it and this machine can carry a fleet.

use anyhow::{Context, bail, ensure};
use tokio::process::Command;

use crate::output_of;

const GIB: u64 = 1 << 30;
/// What one kind cluster takes of Linux's limits, which all containers share.
const INOTIFY: [(&str, u64); 2] = [("max_user_instances", 96), ("max_user_watches", 32_768)];

#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    #[default]
    Docker,
    Podman,
}

impl Engine {
    /// The one that `KIND_EXPERIMENTAL_PROVIDER` names, as for kind itself, or else the first that answers.
    pub async fn find() -> anyhow::Result<Self> {
        let asked = std::env::var("KIND_EXPERIMENTAL_PROVIDER").ok().filter(|name| !name.is_empty());
        for engine in [Self::Docker, Self::Podman] {
            if asked.as_ref().is_none_or(|name| name == engine.name()) && engine.memory().await.is_ok() {
                return Ok(engine);
            }
        }
        bail!(
            "the kind backend needs Docker or Podman, and {} answers",
            asked.map_or("neither".to_owned(), |name| format!("no {name}"))
        )
    }

    fn name(self) -> &'static str {
        if self == Self::Docker { "docker" } else { "podman" }
    }

    pub(crate) fn command(self) -> Command {
        Command::new(self.name())
    }

    pub(crate) fn kind(self) -> Command {
        let mut kind = Command::new("kind");
        kind.env("KIND_EXPERIMENTAL_PROVIDER", self.name());
        kind
    }

    /// That of its virtual machine, where it has one. Podman's `docker` alias has no such field, and so is not taken for Docker.
    async fn memory(self) -> anyhow::Result<u64> {
        let field = if self == Self::Docker { "{{.MemTotal}}" } else { "{{.Host.MemTotal}}" };
        Ok(output_of(self.command().args(["info", "--format", field])).await?.trim().parse()?)
    }

    /// Fails with what is missing for this many clusters, before any time is spent on them.
    pub async fn check(self, clusters: u64) -> anyhow::Result<()> {
        for (program, argument) in [("kind", "version"), ("helm", "version"), ("kubectl", "--help")] {
            output_of(Command::new(program).arg(argument))
                .await
                .context("the kind backend needs kind, helm and kubectl")?;
        }
        if self == Self::Docker {
            let buildx = output_of(self.command().args(["buildx", "version"])).await;
            buildx.context("the Dockerfile needs BuildKit, so install Docker's buildx plugin")?;
        }
        let limit =
            |name: &str| std::fs::read_to_string(format!("/proc/sys/fs/inotify/{name}")).ok()?.trim().parse().ok();
        check_capacity(clusters, self.memory().await?, limit)
    }

    /// The address at which other containers reach one.
    pub(crate) async fn address_of(self, container: &str) -> anyhow::Result<String> {
        let format = "--format={{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}";
        Ok(output_of(self.command().args(["inspect", format, container])).await?.trim().to_owned())
    }

    /// Starts a container that has stopped, as after a restart of the machine, and thaws one that is frozen.
    pub(crate) async fn revive(self, container: &str) -> anyhow::Result<()> {
        let state = output_of(self.command().args(["inspect", "--format={{.State.Status}}", container])).await?;
        match state.trim() {
            "running" => Ok(()),
            "paused" => output_of(self.command().args(["unpause", container])).await.map(drop),
            _ => output_of(self.command().args(["start", container])).await.map(drop),
        }
    }
}

/// `limit` has no answer where the containers run in a virtual machine.
fn check_capacity(clusters: u64, memory: u64, limit: impl Fn(&str) -> Option<u64>) -> anyhow::Result<()> {
    let needed = clusters + 2;
    ensure!(
        memory >= needed * GIB,
        "{clusters} kind clusters need {needed} GiB of memory, and the engine has {:.1}; give it more, or use fewer --members",
        memory as f64 / GIB as f64
    );
    for (name, each) in INOTIFY {
        let (needed, present) = (each * clusters, limit(name).unwrap_or(u64::MAX));
        ensure!(
            present >= needed,
            "{clusters} kind clusters need more than fs.inotify.{name}={present}; run `sudo sysctl fs.inotify.{name}={needed}`"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_too_small_is_named_with_its_remedy() {
        let refusal = |gib, instances| {
            let limit = |name: &str| Some(instances).filter(|_| name == "max_user_instances");
            check_capacity(4, gib * GIB, limit).err().map(|error| error.to_string())
        };
        assert!(refusal(4, 512).unwrap().contains("need 6 GiB of memory, and the engine has 4.0"));
        assert!(refusal(8, 128).unwrap().contains("sysctl fs.inotify.max_user_instances=384"));
        assert_eq!(refusal(8, 512), None);
    }
}
