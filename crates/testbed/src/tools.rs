//! Gets the pinned Kubernetes programs, etcd and helm into an ignored folder of the checkout.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, bail, ensure};
use data_encoding::HEXLOWER;
use sha2::{Digest, Sha256};
use tokio::process::Command;

use crate::{checkout, output_of, progress};

pub static KUBERNETES: LazyLock<String> =
    LazyLock::new(|| std::env::var("ESKADRA_KUBERNETES").unwrap_or_else(|_| "1.34.3".to_owned()));
/// The newest on conda-forge.
const CONDA_ETCD: &str = "3.4.16";
/// The series that this Kubernetes is released with.
pub const OFFICIAL_ETCD: &str = "3.6.5";
pub const HELM: &str = "4.2.0";
pub const KUBERNETES_PROGRAMS: [&str; 3] = ["kube-apiserver", "kube-controller-manager", "kubectl"];

pub enum Source {
    CondaForge,
    /// The base URLs of the three projects' releases.
    Downloads {
        kubernetes: String,
        etcd: String,
        helm: String,
    },
}

impl Source {
    /// A mirror if `ESKADRA_TOOLS_MIRROR` names one, else conda-forge if micromamba is there, else the official sites.
    pub fn detect() -> Self {
        let path = std::env::var_os("PATH").unwrap_or_default();
        match std::env::var("ESKADRA_TOOLS_MIRROR") {
            Ok(mirror) => Self::mirror(&mirror),
            Err(_) if std::env::split_paths(&path).any(|folder| folder.join("micromamba").is_file()) => {
                Self::CondaForge
            }
            Err(_) => Self::Downloads {
                kubernetes: "https://dl.k8s.io/release".to_owned(),
                etcd: "https://github.com/etcd-io/etcd/releases/download".to_owned(),
                helm: "https://get.helm.sh".to_owned(),
            },
        }
    }

    /// A server with the official layouts under `kubernetes/`, `etcd/` and `helm/`.
    pub fn mirror(url: &str) -> Self {
        let url = url.trim_end_matches('/');
        Self::Downloads {
            kubernetes: format!("{url}/kubernetes"),
            etcd: format!("{url}/etcd"),
            helm: format!("{url}/helm"),
        }
    }
}

pub struct Tools {
    folder: PathBuf,
    kubernetes: String,
}

impl Tools {
    pub async fn pinned(source: &Source) -> anyhow::Result<Self> {
        Self::install(source, &checkout().join(".local/tools")).await
    }

    /// Does nothing if an earlier run has finished there.
    pub async fn install(source: &Source, parent: &Path) -> anyhow::Result<Self> {
        ensure!(cfg!(target_os = "linux"), "Kubernetes' servers are built for Linux only");
        fs::create_dir_all(parent)?;
        let lock = fs::File::create(parent.join("lock"))?;
        lock.lock()?;
        let etcd = if matches!(source, Source::CondaForge) { CONDA_ETCD } else { OFFICIAL_ETCD };
        let kubernetes = KUBERNETES.clone();
        let tools =
            Self { folder: parent.join(format!("kubernetes-{kubernetes}-etcd-{etcd}-helm-{HELM}")), kubernetes };
        let finished = tools.folder.join("finished");
        if !finished.exists() {
            progress(&format!("Fetching Kubernetes {}, etcd {etcd} and helm {HELM}", tools.kubernetes));
            if tools.folder.exists() {
                fs::remove_dir_all(&tools.folder)?;
            }
            match source {
                Source::CondaForge => tools.install_from_conda_forge().await?,
                Source::Downloads { kubernetes, etcd, helm } => tools.download(kubernetes, etcd, helm).await?,
            }
            fs::write(finished, "")?;
        }
        Ok(tools)
    }

    pub fn bin(&self) -> PathBuf {
        self.folder.join("bin")
    }

    async fn install_from_conda_forge(&self) -> anyhow::Result<()> {
        let mut create = Command::new("micromamba");
        create.args(["create", "--yes", "--override-channels", "--channel=conda-forge", "--prefix"]).arg(&self.folder);
        create.args([
            format!("kubernetes-server={}", self.kubernetes),
            format!("kubernetes-client={}", self.kubernetes),
            format!("etcd={CONDA_ETCD}"),
            format!("kubernetes-helm={HELM}"),
        ]);
        output_of(&mut create).await.map(drop)
    }

    async fn download(&self, kubernetes: &str, etcd: &str, helm: &str) -> anyhow::Result<()> {
        let (bin, arch) = (self.bin(), architecture()?);
        fs::create_dir_all(&bin)?;
        for program in KUBERNETES_PROGRAMS {
            let url = format!("{kubernetes}/v{}/bin/linux/{arch}/{program}", self.kubernetes);
            let checksum = output_of(&mut curl(&format!("{url}.sha256"))).await?;
            fetch(&url, &checksum, &bin.join(program)).await?;
            fs::set_permissions(bin.join(program), fs::Permissions::from_mode(0o755))?;
        }

        let (release, name) = (format!("{etcd}/v{OFFICIAL_ETCD}"), format!("etcd-v{OFFICIAL_ETCD}-linux-{arch}"));
        let (url, sums) = (format!("{release}/{name}.tar.gz"), format!("{release}/SHA256SUMS"));
        self.unpack(&url, &sums, &format!("{name}/etcd")).await?;
        let url = format!("{helm}/helm-v{HELM}-linux-{arch}.tar.gz");
        self.unpack(&url, &format!("{url}.sha256sum"), &format!("linux-{arch}/helm")).await
    }

    /// Takes one program out of the archive at `url`, which the file at `sums` has a line for.
    async fn unpack(&self, url: &str, sums: &str, program: &str) -> anyhow::Result<()> {
        let (file, archive) = (url.rsplit('/').next().unwrap_or(url), self.folder.join("archive.tar.gz"));
        let checksums = output_of(&mut curl(sums)).await?;
        let checksum =
            checksums.lines().find(|line| line.ends_with(file)).with_context(|| format!("no checksum for {file}"))?;
        fetch(url, checksum, &archive).await?;
        let mut tar = Command::new("tar");
        tar.args(["--no-same-owner", "--strip-components=1", "-xzf"])
            .arg(&archive)
            .arg("-C")
            .arg(self.bin())
            .arg(program);
        output_of(&mut tar).await?;
        Ok(fs::remove_file(archive)?)
    }
}

pub fn architecture() -> anyhow::Result<&'static str> {
    match std::env::consts::ARCH {
        "x86_64" => Ok("amd64"),
        "aarch64" => Ok("arm64"),
        other => bail!("no downloads are known for {other}"),
    }
}

fn curl(url: &str) -> Command {
    let mut curl = Command::new("curl");
    curl.args(["--fail", "--silent", "--show-error", "--location", "--retry", "3", "--url", url]);
    curl
}

/// `checksum` is a line that starts with the file's SHA-256.
async fn fetch(url: &str, checksum: &str, file: &Path) -> anyhow::Result<()> {
    progress(&format!("Downloading {url}"));
    output_of(curl(url).arg("--output").arg(file)).await?;
    let actual = HEXLOWER.encode(&Sha256::digest(fs::read(file)?));
    ensure!(checksum.split_whitespace().next() == Some(&actual), "{url} does not match its published checksum");
    Ok(())
}
