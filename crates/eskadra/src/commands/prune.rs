//! `eskadra prune`
//!
//! A copy is removed through a Work that names it and is deleted at once, so the agent takes its usual care: the copy
//! must be this hub's and no other Work's, and a namespace or a CRD must be empty.

use anyhow::{Context, ensure};
use eskadra_api::digest::digest;
use eskadra_api::work::Work;
use eskadra_api::{MetaExt, ObjectKey, kinds, names};
use eskadra_binding::purge::Fate;
use eskadra_fleet::recovery::{self, Unknown};
use eskadra_runtime::Server;
use eskadra_runtime::wait::wait_within;
use eskadra_state::hub_record;

use super::survey::{self, Findings};
use crate::terminal::{confirm, say};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  eskadra prune --dry-run\n  eskadra prune -n shop")]
pub struct Options {
    /// Only the copies in this namespace [default: all]
    #[arg(short, long)]
    namespace: Option<String>,
    /// Only list them.
    #[arg(long)]
    dry_run: bool,
    /// Delete them without asking.
    #[arg(long, short, conflicts_with = "dry_run")]
    yes: bool,
    #[command(flatten)]
    survey: survey::Options,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let hub = options.survey.hub.connect().await?;
    ensure!(
        !hub_record::read(&hub).await?.is_recovering,
        "the hub is being recovered; run `eskadra recover finish` first"
    );
    let findings = options.survey.take(&hub, survey::Wanted::Copies).await?;
    let (mut doomed, mut is_empty) = (Vec::new(), true);
    for unknown in options.unknown_in(&findings) {
        let work = removal_of(&unknown);
        let note = match (&unknown.awaited, Fate::of(&work)) {
            (Some(key), _) => format!("  (stays, while the {} waits to be delivered there)", key.title()),
            (None, Fate::HoldsData) => "  (stays, for the sake of its data)".to_owned(),
            (None, Fate::DeletedIfEmpty) => "  (goes only if the hub made it, and nothing remains in it)".to_owned(),
            (None, _) => String::new(),
        };
        say(&format!("{}: {}{note}", unknown.member, unknown.found.key().title()));
        is_empty = false;
        doomed.extend(Some(work).filter(|work| unknown.awaited.is_none() && !Fate::of(work).stays()));
    }
    if is_empty {
        say("The hub knows every copy in those members.");
    }
    if options.dry_run || doomed.is_empty() {
        return Ok(());
    }
    if !options.yes {
        confirm(&format!("delete {} of them", doomed.len()), "prune")?;
        let later = options.survey.take(&hub, survey::Wanted::Copies).await?;
        let still = Vec::from_iter(
            options.unknown_in(&later).filter(|copy| copy.awaited.is_none()).map(|copy| removal_of(&copy)),
        );
        doomed.retain(|work| still.contains(work));
    }
    let (contents, containers): (Vec<_>, Vec<_>) = doomed.iter().partition(|work| Fate::of(work) == Fate::Deleted);
    remove(&hub, &contents, &options).await?;
    say(&format!("Pruned: {}", contents.len()));
    if !containers.is_empty() {
        remove(&hub, &containers, &options).await?;
        say(&format!("Namespaces and CRDs that are gone, or else left unmanaged: {}", containers.len()));
    }
    Ok(())
}

impl Options {
    fn unknown_in<'a>(&'a self, findings: &'a Findings) -> impl Iterator<Item = Unknown<'a>> {
        let all = recovery::unknown(&findings.survey, &findings.works, &findings.bindings);
        all.into_iter().filter(|copy| self.namespace.is_none() || copy.found.namespace == self.namespace)
    }
}

fn removal_of(Unknown { member, found, .. }: &Unknown) -> Work {
    let name = format!("prune-{}", digest(&[&found.key().encode()]));
    Work::naming(ObjectKey::namespaced(&names::execution_namespace(member), &name), &found.api_version, &found.key())
}

async fn remove(hub: &Server, works: &[&Work], options: &Options) -> anyhow::Result<()> {
    let api = hub.api(&kinds::WORK);
    for work in works {
        let key = work.metadata.key();
        let created = api.create(key.namespace(), work).await?;
        let deleted = api.delete(&key, created.identity.uid(), None).await;
        deleted.with_context(|| format!("cannot delete the Work {key}; its copy goes when you do"))?;
    }
    for key in works.iter().map(|work| work.metadata.key()) {
        let is_gone = async || Ok(api.get(&key).await?.is_none().then_some(()));
        let gone = wait_within(options.survey.timeout, is_gone).await?;
        gone.with_context(|| format!("a copy has not gone yet. The agent keeps trying, and the Work {key} says why"))?;
    }
    Ok(())
}
