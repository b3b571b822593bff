//! `eskadra rollout status`

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use eskadra_api::rollout::{Phase, RolloutReport};
use eskadra_plan::explain;
use eskadra_rollout::controller::Rollout;
use eskadra_runtime::ApiError;
use eskadra_runtime::wait::DEADLINE;
use tokio::time::{Instant, sleep};

use crate::commands::target::Target;
use crate::terminal::{HEADING, LivePage, Page};

/// An end is believed once it has been seen twice. An override or a ConfigMap that was edited just before this command
/// leaves no other sign that the report is about to change.
const POLL: Duration = Duration::from_secs(1);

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
    let rollout = super::find::rollout(&target, &connection).await?;
    let look = async || {
        // An approver may have no right to the template itself.
        let template =
            hub.api(&kind).get(&key.object).await.ok().flatten().filter(|_| matches!(rollout, Rollout::Binding(..)));
        Ok::<_, ApiError>((template.and_then(|template| template.identity.generation), rollout.report(&hub).await?))
    };
    let (mut screen, mut last) = (LivePage::default(), None::<RolloutReport>);
    loop {
        match look().await {
            Err(error) if watch && error.is_outage() => last = None,
            looked => {
                let (generation, report) = looked?;
                let report = report.with_context(|| format!("the {} is gone, or no longer staged", key.title()))?;
                let report = Some(report).filter(|report| !watch || report.template_generation >= generation);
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
