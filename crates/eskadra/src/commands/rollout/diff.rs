//! `eskadra rollout diff`

use anyhow::Context;
use eskadra_api::rollout::{ActionSpec, Phase, Verb};

use super::find;
use crate::commands::target::Target;
use crate::terminal::{CHANGED, HEADING, Page};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    target: Target,
    /// The stage [default: the first whose clusters do not all have the revision]
    #[arg(long, value_name = "NAME")]
    stage: Option<String>,
}

pub(super) async fn run(Options { target, stage }: Options) -> anyhow::Result<()> {
    let connection = target.connect().await?;
    let rollout = find::rollout(&target, &connection).await?;
    let report = rollout.newest(&connection.hub).await?;
    let is_behind = |stage: &&eskadra_api::rollout::StageReport| {
        stage.phase == Phase::WaitingForApproval
            || stage.clusters.iter().any(|cluster| cluster.revision != report.revision)
    };
    let next = || Some(report.stages.iter().find(is_behind).or(report.stages.last())?.name.clone());
    let stage = stage.or_else(next).context("it is placed on no cluster")?;
    let spec = ActionSpec { action: Verb::Diff, stage: Some(stage.clone()), ..ActionSpec::default() };
    let (asked, answer) = rollout.ask(&connection.hub, spec).await?;

    let mut page = Page::default();
    for change in &answer.changes {
        page.styled(HEADING, &format!("{} in {}", change.title(), change.clusters.join(", ")));
        page.diff("  ", &change.diff);
        page.line("");
    }
    answer.caveats.iter().for_each(|caveat| page.styled(CHANGED, &format!("warning: {caveat}")));
    let what =
        if answer.changes.is_empty() && answer.caveats.is_empty() { "changes nothing" } else { "makes these changes" };
    page.styled(HEADING, &format!("Revision {} {what} in {stage}.", asked.revision.unwrap_or_default()));
    page.print()
}
