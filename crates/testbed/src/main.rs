//! The program behind `hack/local-up.sh`, `hack/local-down.sh` and `hack/bench.sh`.

use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use eskadra_testbed::tools::{Source, Tools};
use eskadra_testbed::{Fleet, Options, bench, checkout, demo, pods};

#[derive(Parser)]
enum Command {
    /// Start a hub and its members. Run again, it keeps the clusters and restarts Eskadra.
    #[command(bin_name = "hack/local-up.sh")]
    Up {
        #[arg(long, value_enum, default_value_t = Backend::Process)]
        backend: Backend,
        /// Where the kubeconfigs, the logs and the state go [default: .local/fleet]
        #[arg(long)]
        dir: Option<PathBuf>,
        /// How many members. member3 is pull, the others push.
        #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=20))]
        members: u8,
        /// Also apply samples/nginx and show what runs where.
        #[arg(long)]
        demo: bool,
    },
    /// Stop what `up` started, and delete its state. The logs stay.
    #[command(bin_name = "hack/local-down.sh")]
    Down {
        /// [default: .local/fleet]
        #[arg(long)]
        dir: Option<PathBuf>,
    },
    /// Measure writes and memory under load.
    #[command(bin_name = "hack/bench.sh")]
    Bench {
        /// How many Deployments.
        #[arg(long, value_name = "N", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..))]
        deployments: u32,
    },
    /// Fetch the pinned Kubernetes tools, and print their folder.
    Tools,
    /// Play kubelet and scheduler for these clusters.
    Simulate { kubeconfigs: Vec<PathBuf> },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Backend {
    /// Real control planes as processes on loopback. Linux only.
    Process,
    /// Not available yet.
    Kind,
}

#[tokio::main]
async fn main() -> std::process::ExitCode {
    let result = run(Command::parse()).await;
    result
        .map_err(|error| eprintln!("error: {error:#}"))
        .map_or(std::process::ExitCode::FAILURE, |()| std::process::ExitCode::SUCCESS)
}

async fn run(command: Command) -> anyhow::Result<()> {
    let or_default = |dir: Option<PathBuf>| dir.unwrap_or_else(|| checkout().join(".local/fleet"));
    match command {
        Command::Up { backend, dir, members, demo } => {
            anyhow::ensure!(
                backend == Backend::Process,
                "the kind backend is not available yet; use --backend process"
            );
            let fleet = Fleet::up(Options { members, detached: true, ..Options::new(or_default(dir)) }).await?;
            if demo {
                demo::run(&fleet).await?;
            }
            println!("{}", fleet.instructions());
        }
        Command::Down { dir } => {
            let dir = or_default(dir);
            match Fleet::down(&dir)? {
                0 => println!("No fleet is running in {}.", dir.display()),
                stopped => println!("Stopped {stopped} processes."),
            }
        }
        Command::Bench { deployments } => bench::run(deployments).await?,
        Command::Tools => println!("{}", Tools::pinned(&Source::detect()).await?.bin().display()),
        Command::Simulate { kubeconfigs } => pods::simulate(&kubeconfigs).await?,
    }
    Ok(())
}
