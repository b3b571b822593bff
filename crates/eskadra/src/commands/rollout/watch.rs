//! `eskadra rollout status`

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use eskadra_api::MetaExt;
use eskadra_api::binding::Binding;
use eskadra_api::rollout::{Phase, RolloutReport, StageReport};
use eskadra_plan::explain;
use eskadra_runtime::ApiError;
use eskadra_runtime::wait::DEADLINE;
use tokio::time::{Instant, sleep};

use crate::commands::target::Target;
use crate::terminal::{HEADING, LivePage, Page};

/// An end is believed once it has been seen twice. An override or a ConfigMap that was edited just before this command
/// leaves no other sign that the report is about to change.
const POLL: Duration = Duration::from_secs(1);
/// How long a policy that was applied just before this command may take to take hold.
const START_PATIENCE: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    target: Target,
    /// With --watch=false, show it once.
    #[arg(short, long, default_value_t = true, action = clap::ArgAction::Set, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    watch: bool,
    /// Fail after this long [default: never]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
}

pub(super) async fn run(Options { target, watch, timeout }: Options) -> anyhow::Result<()> {
    let (connection, started) = (target.connect().await?, Instant::now());
    let ((kind, key), hub) = (target.object(&connection)?, connection.hub.with_deadline(DEADLINE));
    let binding_key = loop {
        match target
            .binding(&connection)
            .await
            .and_then(|binding| eskadra_rollout::controller::rollout_of(&binding).map(|_| binding.metadata.key()))
        {
            Err(_) if watch && started.elapsed() < START_PATIENCE => sleep(POLL / 4).await,
            found => break found?,
        }
    };
    let bindings = hub.api(eskadra_api::kinds::BINDING.of(binding_key.namespace()));
    let look = async || {
        // An approver may have no right to the template itself.
        let generation =
            hub.api(&kind).get(&key.object).await.ok().flatten().and_then(|template| template.identity.generation);
        Ok::<_, ApiError>((generation, bindings.get_as::<Binding>(&binding_key).await?))
    };
    let (mut screen, mut last) = (LivePage::default(), None::<RolloutReport>);
    loop {
        match look().await {
            Err(error) if watch && error.is_outage() => last = None,
            looked => {
                let (generation, binding) = looked?;
                let binding = binding.with_context(|| format!("the {} is gone", key.title()))?;
                let newest = eskadra_rollout::controller::rollout_of(&binding)?.revisions.pop();
                // The status is written a moment after the record.
                let is_approved = |stage: &StageReport| {
                    stage.phase == Phase::WaitingForApproval
                        && newest.as_ref().is_some_and(|revision| revision.approved.contains(&stage.name))
                };
                let is_current = |report: &RolloutReport| {
                    report.template_generation >= generation
                        && report.revision == newest.as_ref().map(|revision| revision.name())
                        && !report.stages.iter().any(is_approved)
                };
                let report = binding.status.rollout.filter(|stored| !watch || is_current(stored));
                if let Some(report) = &report {
                    let mut page = Page::default();
                    page.styled(HEADING, &key.title());
                    page.explanation(explain::rollout::rows(report));
                    page.styled(
                        crate::terminal::style_of(explain::rollout::tone(report.phase)),
                        &format!("{}: {}", report.phase, report.message),
                    );
                    screen.show(page)?;
                    let is_over = !watch || last.as_ref() == Some(report);
                    ensure!(!is_over || !report.phase.has_failed(), "the rollout has failed");
                    if !watch || (is_over && report.phase == Phase::Complete) {
                        return Ok(());
                    }
                }
                last = report;
            }
        }
        if timeout.is_some_and(|timeout| started.elapsed() >= timeout)
            && last.as_ref().is_none_or(|report| report.phase != Phase::Complete)
        {
            bail!("timed out waiting for the rollout");
        }
        sleep(POLL).await;
    }
}
