//! `eskadra rollout`

mod diff;
mod find;
mod history;
mod watch;

use eskadra_api::rollout::{ActionSpec, Verb};

use super::parse;
use super::target::Target;
use crate::terminal::say;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the stages until the rollout is complete. Fails if the rollout does.
    #[command(
        after_help = "Examples:\n  eskadra rollout status deploy/web --timeout 30m\n  eskadra rollout status release/shop"
    )]
    Status(watch::Options),
    /// List the revisions, and who has done what to each.
    #[command(after_help = "Examples:\n  eskadra rollout history deploy/web")]
    History(Target),
    /// Show all that the newest revision changes in one stage, with its hooks. A Secret's values are hidden.
    #[command(after_help = "Examples:\n  eskadra rollout diff release/shop --stage production")]
    Diff(diff::Options),
    /// Let one revision into one stage, once the stages before it are healthy.
    #[command(after_help = "Examples:\n  eskadra rollout approve deploy/web --stage production --revision 4")]
    Approve {
        #[command(flatten)]
        ask: ActionOptions,
        /// The stage.
        #[arg(long, value_name = "NAME")]
        stage: String,
    },
    /// Let no further cluster change until it is resumed. Scaling and failover go on.
    #[command(after_help = "Examples:\n  eskadra rollout pause deploy/web --reason 'looking into latency'")]
    Pause(ActionOptions),
    /// End a pause, or else try a failed revision again.
    #[command(after_help = "Examples:\n  eskadra rollout resume deploy/web")]
    Resume(ActionOptions),
    /// Return every cluster to the last good revision at once. The templates stay as they are.
    #[command(after_help = "Examples:\n  eskadra rollout undo deploy/web --to-revision 3")]
    Undo {
        #[command(flatten)]
        ask: ActionOptions,
        /// An earlier revision that was complete [default: the last]
        #[arg(long, value_name = "NUMBER", value_parser = clap::value_parser!(i32).range(1..))]
        to_revision: Option<i32>,
    },
    /// Stop waiting for one cluster, for this revision.
    #[command(after_help = "Examples:\n  eskadra rollout skip deploy/web --cluster edge-7")]
    Skip {
        #[command(flatten)]
        ask: ActionOptions,
        /// The cluster.
        #[arg(long, value_name = "NAME", value_parser = parse::cluster_name)]
        cluster: String,
    },
    /// Take an urgent fix past approvals, windows and soaks. Each stage must still turn healthy.
    #[command(after_help = "Examples:\n  eskadra rollout force deploy/web --reason 'checkout is down'")]
    #[command(mut_arg("reason", |reason| reason.required(true)))]
    Force(ActionOptions),
}

#[derive(clap::Args)]
pub struct ActionOptions {
    #[command(flatten)]
    target: Target,
    /// Refuse unless this, a number or a whole name, is the newest revision.
    #[arg(long, value_name = "REVISION")]
    revision: Option<String>,
    /// Why, for the history.
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

pub async fn run(command: Command) -> anyhow::Result<()> {
    let only = |action| ActionSpec { action, ..ActionSpec::default() };
    let (ask, spec) = match command {
        Command::Status(options) => return watch::run(options).await,
        Command::History(target) => return history::run(&target).await,
        Command::Diff(options) => return diff::run(options).await,
        Command::Approve { ask, stage } => (ask, ActionSpec { stage: Some(stage), ..only(Verb::Approve) }),
        Command::Pause(ask) => (ask, only(Verb::Pause)),
        Command::Resume(ask) => (ask, only(Verb::Resume)),
        Command::Undo { ask, to_revision } => (ask, ActionSpec { to_revision, ..only(Verb::Undo) }),
        Command::Skip { ask, cluster } => (ask, ActionSpec { cluster: Some(cluster), ..only(Verb::Skip) }),
        Command::Force(ask) => (ask, only(Verb::Force)),
    };
    act(ask, spec).await
}

async fn act(ActionOptions { target, revision, reason }: ActionOptions, spec: ActionSpec) -> anyhow::Result<()> {
    let connection = target.connect().await?;
    let rollout = find::rollout(&target, &connection).await?;
    say(&rollout.submit(&connection.hub, ActionSpec { revision, reason, ..spec }).await?);
    Ok(())
}
