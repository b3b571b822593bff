//! `eskadra exec` and `eskadra attach`

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::Context;
use eskadra_api::{TemplateKey, kinds};
use eskadra_gateway::client::pods;
use eskadra_gateway::client::session::Session;
use eskadra_interpreter::fields;

use super::reach::{Answer, Members};
use super::target::InNamespace;
use crate::terminal::{remark, warn};

const EXAMPLES: &str = "Examples:
  eskadra exec deploy/web -- cat /etc/resolv.conf
  eskadra exec -it db-0 -C member3 -- sh";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Exec {
    #[command(flatten)]
    target: Attach,
    /// The command and its arguments, after --.
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

#[derive(clap::Args)]
pub struct Attach {
    /// A pod's name; or a workload or a Service, for one of its pods that is ready.
    #[arg(value_name = "POD | KIND/NAME")]
    object: String,
    /// The container [default: the pod's default one, or its first]
    #[arg(short, long)]
    container: Option<String>,
    /// Pass standard input on.
    #[arg(short = 'i', long)]
    stdin: bool,
    /// Standard input is a terminal.
    #[arg(short, long)]
    tty: bool,
    /// Print only what the container does.
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    place: InNamespace,
    #[command(flatten)]
    members: Members,
}

pub async fn exec(options: Exec) -> anyhow::Result<ExitCode> {
    run(&options.target, Some(&options.command)).await
}

pub async fn attach(options: Attach) -> anyhow::Result<ExitCode> {
    run(&options, None).await
}

async fn run(options: &Attach, command: Option<&[String]>) -> anyhow::Result<ExitCode> {
    let connection = options.place.connect().await?;
    let (kind, key) = connection.object(&options.object)?;
    let Answer { member, server, value: pod } = options.members.one_pod(&connection, &kind, &key).await?;
    let container =
        options.container.as_deref().or(pods::default_container(&pod)).context("the pod has no container")?;
    pods::ensure_one_has(std::slice::from_ref(&pod), container)?;
    let key = TemplateKey::of(&pod).object;
    // A process that runs already has a terminal or not.
    let spec = fields::along(&pod, "spec.containers").into_iter().find(|spec| spec["name"] == container);
    let wants_tty = options.tty && options.stdin && std::io::stdin().is_terminal();
    let tty = if command.is_some() { wants_tty } else { spec.is_some_and(|spec| spec["tty"] == true) };
    if !options.quiet {
        if options.tty && !wants_tty {
            warn("--tty takes --stdin and a terminal, so there is none");
        }
        if kind != kinds::POD {
            remark(&format!("In {member}/{}/{container}", key.name));
        }
    }
    Ok(Session { container, command, stdin: options.stdin, tty }.run(&server, &key).await?.into())
}
