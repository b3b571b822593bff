//! `eskadra top`

use std::cmp::Reverse;

use anstyle::Style;
use eskadra_api::selector::LabelSelector;
use eskadra_gateway::client::usage::{self, Of, Usage};
use eskadra_runtime::Server;

use super::reach::{Members, Purpose};
use super::target::InNamespace;
use crate::terminal::{Page, remark};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show what pods use.
    #[command(aliases = ["pods", "po"])]
    Pod {
        #[command(flatten)]
        options: Options,
        /// List every namespace.
        #[arg(short = 'A', long)]
        all_namespaces: bool,
        /// A row for each container.
        #[arg(long)]
        containers: bool,
    },
    /// Show what nodes use. That takes rights in each member.
    #[command(aliases = ["nodes", "no"])]
    Node(Options),
}

#[derive(clap::Args)]
pub struct Options {
    /// Only the one of this name.
    name: Option<String>,
    /// Only those with these labels.
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<LabelSelector>,
    /// The greatest first.
    #[arg(long, value_enum)]
    sort_by: Option<Resource>,
    /// End with the sum of all rows.
    #[arg(long)]
    sum: bool,
    /// Print no headings.
    #[arg(long)]
    no_headers: bool,
    #[command(flatten)]
    place: InNamespace,
    #[command(flatten)]
    members: Members,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Resource {
    Cpu,
    Memory,
}

pub async fn run(command: Command) -> anyhow::Result<()> {
    let (Command::Pod { options, .. } | Command::Node(options)) = &command;
    let connection = options.place.connect().await?;
    let has_namespaces = matches!(command, Command::Pod { all_namespaces: true, .. });
    let namespace = (!has_namespaces).then_some(connection.namespace.as_str());
    let (of, purpose) = match command {
        Command::Pod { containers: true, .. } => (Of::Containers(namespace), Purpose::Reading),
        Command::Pod { .. } => (Of::Pods(namespace), Purpose::Reading),
        Command::Node(_) => (Of::Nodes, Purpose::ReadingNodes),
    };
    let selector = options.selector.as_ref().map(ToString::to_string).unwrap_or_default();
    let read = async |member: &Server| usage::read(member, of, &selector).await;
    let answers = options.members.ask(&connection, &options.members.list(&connection).await?, purpose, read).await?;
    let mut found =
        Vec::from_iter(answers.iter().flat_map(|answer| answer.value.iter().map(|usage| (&answer.member, usage))));
    found.retain(|(_, usage)| options.name.as_ref().is_none_or(|name| *name == usage.key.name));
    found.sort_by_key(|(_, usage)| {
        Reverse(options.sort_by.map(|by| if by == Resource::Cpu { usage.millicores } else { usage.mebibytes }))
    });
    if found.is_empty() {
        remark("No metrics found. A new pod has them after about a minute.");
        return Ok(());
    }
    let has_containers = matches!(of, Of::Containers(_));
    let row = |cells: [&str; 6]| {
        let shown = cells
            .into_iter()
            .zip([true, has_namespaces, true, has_containers, true, true])
            .filter(|(_, is_shown)| *is_shown);
        (Style::new(), shown.map(|(cell, _)| cell.to_owned()).collect())
    };
    let headings = (!options.no_headers)
        .then(|| row(["CLUSTER", "NAMESPACE", "NAME", "CONTAINER", "CPU(cores)", "MEMORY(bytes)"]));
    let rows = found.iter().map(|(member, Usage { key, container, millicores, mebibytes })| {
        let [namespace, container] = [key.namespace(), container.as_deref()].map(Option::unwrap_or_default);
        row([member, namespace, &key.name, container, &format!("{millicores}m"), &format!("{mebibytes}Mi")])
    });
    let total = |of: fn(&Usage) -> i128| found.iter().map(|(_, usage)| of(usage)).fold(0, i128::saturating_add);
    let sum = options.sum.then(|| {
        row(["", "", "", "", &format!("{}m", total(|it| it.millicores)), &format!("{}Mi", total(|it| it.mebibytes))])
    });
    let mut page = Page::default();
    page.table("", &Vec::from_iter(headings.into_iter().chain(rows).chain(sum)));
    page.print()
}
