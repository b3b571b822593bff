//! `eskadra sync`

use anyhow::ensure;
use eskadra_api::keys::label;
use eskadra_api::reason::WorkReason;
use eskadra_api::work::{APPLIED, Work};
use eskadra_api::{MetaExt, annotation, kinds};

use super::target::Target;
use super::{DEADLINE, parse, wait_for};
use crate::terminal::say;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  eskadra sync deploy/web -n shop\n  eskadra sync configmap/settings --clusters eu")]
pub struct Options {
    #[command(flatten)]
    target: Target,
    /// Only these members [default: all in which it is out of sync]
    #[arg(short = 'C', long, value_name = "NAME", value_delimiter = ',', alias = "cluster", value_parser = parse::cluster_name)]
    clusters: Vec<String>,
}

pub async fn run(Options { target, clusters }: Options) -> anyhow::Result<()> {
    let connection = target.connect().await?;
    let (binding, api) = (target.binding(&connection).await?, connection.hub.with_deadline(DEADLINE).api(&kinds::WORK));
    let id = label::binding_id(binding.is_namespaced());
    let selector = format!("{id}={}", binding.metadata.label(id).unwrap_or_default());
    let listed = api.list(None, &[("labelSelector", &selector)]).await?;
    let mut works = listed.iter().map(|work| work.parse()).collect::<Result<Vec<Work>, _>>()?;
    works.retain(|work| work.template() == binding.template());
    for cluster in &clusters {
        ensure!(works.iter().any(|work| work.cluster() == Some(cluster)), "it has no copy in {cluster}");
    }
    works.retain(|work| {
        (work.drift().next().is_some() || outcome_of_sync(work).is_some())
            && (clusters.is_empty() || clusters.iter().any(|cluster| work.cluster() == Some(cluster)))
    });
    if works.is_empty() {
        say("It is in sync.");
    }
    let token = uuid::Uuid::new_v4().to_string();
    for work in &works {
        api.merge_patch(&work.metadata.key(), &annotation::SYNC.patch(Some(&token))).await?;
    }
    for work in &works {
        let cluster = work.cluster().unwrap_or_default();
        let is_synced = async || {
            Ok(api
                .get_as::<Work>(&work.metadata.key())
                .await?
                .filter(|live| live.status.synced.as_ref() == Some(&token)))
        };
        wait_for(&format!("{cluster}, which restores it as soon as it can"), is_synced).await?;
        work.drift().for_each(|drift| say(&format!("{cluster}: restored {}", drift.path)));
        outcome_of_sync(work).iter().for_each(|outcome| say(&format!("{cluster}: {outcome}")));
    }
    Ok(())
}

/// What a sync does for a Work that its agent holds back until then.
fn outcome_of_sync(work: &Work) -> Option<&'static str> {
    match work.current(APPLIED)?.reason_as()? {
        WorkReason::HubIsBehind => Some("went back to the hub's version"),
        WorkReason::OutcomeUnknown => Some("runs again"),
        _ => None,
    }
}
