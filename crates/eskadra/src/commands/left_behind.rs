//! `eskadra left-behind`

use anstyle::Style;
use eskadra_fleet::left_behind::{self, LeftBehind};

use super::survey::{self, Wanted};
use crate::terminal::{HEADING, Page};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  eskadra left-behind\n  eskadra left-behind -n shop")]
pub struct Options {
    /// Only the claims in this namespace [default: all]
    #[arg(short, long)]
    namespace: Option<String>,
    #[command(flatten)]
    survey: survey::Options,
}

pub async fn run(Options { namespace, survey }: Options) -> anyhow::Result<()> {
    let findings = survey.take(&survey.hub.connect().await?, Wanted::Data).await?;
    let mut left = left_behind::list(&findings.survey, &findings.works, &findings.bindings);
    left.retain(|left| namespace.is_none() || left.found.namespace == namespace);
    let mut page = Page::default();
    if left.is_empty() {
        page.line("Nothing is left behind in those members.");
        return page.print();
    }
    let heading = (HEADING, ["CLUSTER", "NAMESPACE", "KIND", "NAME", "CAUSE"].map(str::to_owned).into());
    let row = |LeftBehind { member, found, cause }: LeftBehind| {
        let namespace = found.namespace.as_deref().unwrap_or("<none>");
        (Style::new(), [member, namespace, &found.kind, &found.name, &cause].map(str::to_owned).into())
    };
    page.table("", &Vec::from_iter([heading].into_iter().chain(left.into_iter().map(row))));
    page.print()
}
