//! Asks the members' agents which copies they hold, and reads what the hub remembers of them.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use eskadra_api::binding::Binding;
use eskadra_api::cluster::Cluster;
use eskadra_api::inventory::{self, Found, Inventory, InventorySpec, InventoryStatus, PAGE_SIZE};
use eskadra_api::kinds::{self, Twins};
use eskadra_api::work::Work;
use eskadra_api::{ApiKind, MetaExt, TemplateKey, names};
use eskadra_fleet::recovery::Survey;
use eskadra_runtime::wait::wait_within;
use eskadra_runtime::{RawObject, Server};
use futures::{StreamExt, TryStreamExt};
use serde::de::DeserializeOwned;

use super::{parse, read_cluster};
use crate::kubeconfig::HubOptions;
use crate::terminal::remark;

/// Members that are asked at once.
const CONCURRENCY: usize = 8;
/// An answer that nobody has collected by then was for a command that has been killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(5);
const NO_ANSWER: &str = "its agent does not answer; is the member Ready, and does the hub process run?";

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Options {
    /// Go on without these members, which cannot answer.
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = parse::cluster_name)]
    without: Vec<String>,
    /// How long to wait for each answer of a member.
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = humantime::parse_duration)]
    pub timeout: Duration,
    #[command(flatten)]
    pub hub: HubOptions,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    Copies,
    /// Claims and volumes, with the claims that StatefulSets have left.
    Data,
}

pub(super) struct Findings {
    pub survey: Survey,
    pub works: Vec<Work>,
    pub bindings: Vec<Binding>,
}

impl Options {
    pub(super) async fn take(&self, hub: &Server, wanted: Wanted) -> anyhow::Result<Findings> {
        let clusters: Vec<Cluster> = hub.api(&kinds::CLUSTER).list_as(None).await?;
        for name in &self.without {
            ensure!(clusters.iter().any(|cluster| cluster.name() == name), "the hub has no Cluster named {name}");
        }
        let is_asked = |cluster: &&Cluster| {
            !cluster.metadata.is_deleting() && !self.without.iter().any(|name| name == cluster.name())
        };
        let members = Vec::from_iter(clusters.iter().filter(is_asked).map(Cluster::name));
        ensure!(!members.is_empty(), "there is no member to ask; join them first");
        remark(&format!("Asking {} for their copies.", members.join(", ")));
        Question { hub, wanted, timeout: self.timeout }
            .put_to(members, &clusters)
            .await
            .context("the survey has failed; `--without NAME` leaves a member out")
    }
}

/// The claims and volumes in one member.
pub(super) async fn data_in(hub: &Server, member: &str) -> anyhow::Result<Findings> {
    let question = Question { hub, wanted: Wanted::Data, timeout: Duration::from_secs(60) };
    question.put_to(vec![member], &[read_cluster(hub, member).await?]).await
}

struct Question<'a> {
    hub: &'a Server,
    wanted: Wanted,
    timeout: Duration,
}

impl Question<'_> {
    /// The Works are read for each of `clusters`.
    async fn put_to(&self, members: Vec<&str>, clusters: &[Cluster]) -> anyhow::Result<Findings> {
        let hub = self.hub;
        let answers = futures::stream::iter(members).map(async |member| {
            let copies = self.copies_in(member).await;
            anyhow::Ok((member.to_owned(), copies.with_context(|| format!("cannot learn what {member} holds"))?))
        });
        let survey = answers.buffer_unordered(CONCURRENCY).try_collect().await?;
        // After the members, or a copy that is delivered meanwhile would seem to have no Work.
        let (bindings, mut works) = (list_both(hub, &kinds::BINDING).await?, Vec::new());
        for cluster in clusters {
            works.extend(list(hub, &kinds::WORK, Some(&names::execution_namespace(cluster.name()))).await?);
        }
        Ok(Findings { survey, bindings, works })
    }

    async fn copies_in(&self, member: &str) -> anyhow::Result<BTreeMap<TemplateKey, Found>> {
        let mut copies = BTreeMap::<TemplateKey, Found>::new();
        loop {
            let after = copies.last_key_value().map(|(key, _)| key.encode());
            let page =
                self.ask(member, InventorySpec { after, data: (self.wanted == Wanted::Data).then_some(true) }).await?;
            if let Some(cause) = page.failure {
                bail!("{cause}");
            }
            let known = copies.len();
            copies.extend(page.copies.into_iter().map(|found| (found.key(), found)));
            if copies.len() < known + PAGE_SIZE {
                return Ok(copies);
            }
        }
    }

    async fn ask(&self, member: &str, spec: InventorySpec) -> anyhow::Result<InventoryStatus> {
        let (api, key) = (self.hub.api(&kinds::INVENTORY), inventory::key(member));
        let asked = self.take_turn(&Inventory::new(&kinds::INVENTORY, key.clone(), spec)).await?;
        let look = async || {
            let ours = api
                .get_as::<Inventory>(&key)
                .await?
                .filter(|inventory| inventory.metadata.uid() == asked.identity.uid());
            Ok(Some(ours.context("the question was deleted; try again")?.status)
                .filter(|status| status.taken_at.is_some()))
        };
        let answer = wait_within(self.timeout, look).await?;
        api.delete(&key, asked.identity.uid(), None).await?;
        answer.context(NO_ANSWER)
    }

    /// A member has one Inventory, so this waits for whoever else is asking it.
    async fn take_turn(&self, question: &Inventory) -> anyhow::Result<RawObject> {
        let (api, key) = (self.hub.api(&kinds::INVENTORY), question.metadata.key());
        let mut answered: Option<(String, Instant)> = None;
        let attempt = async || {
            match api.create(key.namespace(), question).await {
                Err(error) if error.is_conflict() => {}
                created => return Ok(Some(created?)),
            }
            let other = api.get_as::<Inventory>(&key).await?.filter(|other| other.status.taken_at.is_some());
            let Some(uid) = other.and_then(|other| other.metadata.uid) else { return Ok(None) };
            answered.take_if(|(seen, _)| *seen != uid);
            if answered.get_or_insert((uid.clone(), Instant::now())).1.elapsed() > ABANDONED_AFTER {
                api.delete(&key, &uid, None).await?;
            }
            Ok(None)
        };
        wait_within(self.timeout + ABANDONED_AFTER, attempt).await?.context(NO_ANSWER)
    }
}

pub(super) async fn list_both<T: DeserializeOwned>(hub: &Server, twins: &Twins<ApiKind>) -> anyhow::Result<Vec<T>> {
    let mut all = list(hub, &twins.namespaced, None).await?;
    all.extend(list(hub, &twins.global, None).await?);
    Ok(all)
}

/// An object that cannot be read is named, so that it can be deleted.
async fn list<T: DeserializeOwned>(hub: &Server, kind: &ApiKind, namespace: Option<&str>) -> anyhow::Result<Vec<T>> {
    let read = |object: RawObject| {
        object.parse().with_context(|| format!("cannot read the {} {}", kind.kind, object.identity.key()))
    };
    hub.api(kind).list(namespace, &[]).await?.into_iter().map(read).collect()
}
