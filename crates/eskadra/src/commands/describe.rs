//! `eskadra describe`

use anstyle::Style;
use anyhow::ensure;
use eskadra_api::selector::LabelSelector;
use eskadra_api::{ApiKind, ObjectKey, kinds};
use eskadra_gateway::client::{describe, events};
use eskadra_interpreter::{causes, fields};
use eskadra_plan::conceal;
use eskadra_runtime::Server;
use futures::future::try_join_all;
use serde_json::Value;

use super::events::last_seen;
use super::reach::{Members, Purpose};
use super::target::Target;
use crate::terminal::{HEADING, Page};

const EXAMPLES: &str = "Examples:
  eskadra describe pod web-7d4b9c6f5-x2x8q
  eskadra describe pods -l app=web -C member3
  eskadra describe deploy/web";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    #[command(flatten)]
    target: Target,
    /// Only objects with these labels.
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<LabelSelector>,
    /// Look in every namespace.
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// List each object's events.
    #[arg(long, value_name = "BOOL", action = clap::ArgAction::Set, num_args = 0..=1, require_equals = true, default_value_t = true, default_missing_value = "true")]
    show_events: bool,
    #[command(flatten)]
    members: Members,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let ((word, name), connection) = (options.target.words()?, options.target.connect().await?);
    let kind = connection.kind(word)?;
    let namespace = (kind.namespaced && !options.all_namespaces).then_some(connection.namespace.as_str());
    let read = async |member: &Server| {
        let objects = find(member, &kind, namespace, name, options.selector.as_ref()).await?;
        let events = objects.iter().map(async |object| match options.show_events {
            true => events::list(member, object["metadata"]["namespace"].as_str(), &events::about(object)).await,
            false => Ok(Vec::new()),
        });
        let events = try_join_all(events).await?;
        Ok(Vec::from_iter(objects.into_iter().zip(events)))
    };
    let purpose = if kind == kinds::NODE { Purpose::ReadingNodes } else { Purpose::Reading };
    let answers = options.members.ask(&connection, &options.members.list(&connection).await?, purpose, read).await?;
    ensure!(answers.iter().any(|it| !it.value.is_empty()), "no member has {word} {}", name.unwrap_or("of that sort"));
    let mut page = Page::default();
    for answer in answers {
        for (mut object, events) in answer.value {
            page.styled(HEADING, &format!("Cluster: {}", answer.member));
            fields::set(&mut object, &["apiVersion"], kind.api_version());
            fields::set(&mut object, &["kind"], kind.kind.as_ref());
            conceal(&mut object, None);
            describe::lines(&object).iter().for_each(|line| page.line(line));
            let is_troubled = kind == kinds::POD && causes::is_troubled(&object);
            causes::of_pod(&object, &[], &eskadra_api::now())
                .iter()
                .filter(|_| is_troubled)
                .for_each(|cause| page.line(&format!("Cause: {}", cause.message)));
            if options.show_events {
                page.line(if events.is_empty() { "Events: <none>" } else { "Events:" });
            }
            let rows =
                events.into_iter().map(|it| (Style::new(), vec![last_seen(&it), it.type_, it.reason, it.message]));
            page.table("  ", &Vec::from_iter(rows));
            page.line("");
        }
    }
    page.print()
}

/// As for kubectl, a name that no object has stands for all that begin with it.
async fn find(
    member: &Server,
    kind: &ApiKind,
    namespace: Option<&str>,
    name: Option<&str>,
    selector: Option<&LabelSelector>,
) -> anyhow::Result<Vec<Value>> {
    let api = member.api(kind);
    if let Some(name) = name.filter(|_| namespace.is_some() || !kind.namespaced)
        && let Some(object) = api.get_as(&ObjectKey::new(namespace, name)).await?
    {
        return Ok(vec![object]);
    }
    let selector = selector.map(ToString::to_string).unwrap_or_default();
    let mut objects: Vec<Value> = api.list_slim(namespace, &[("labelSelector", &selector)]).await?;
    objects.retain(|object| {
        object["metadata"]["name"].as_str().is_some_and(|it| it.starts_with(name.unwrap_or_default()))
    });
    Ok(objects)
}
