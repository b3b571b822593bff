//! `eskadra unjoin`: records how a member is to leave, deletes its Cluster, and waits for the hub to do the rest.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use eskadra_api::cluster::{Cluster, SyncMode};
use eskadra_api::membership::Leaving;
use eskadra_api::work::{REMOVED, Work};
use eskadra_api::{MetaExt, ObjectKey, TemplateKey, annotation, kinds, names};
use eskadra_binding::purge::Fate;
use eskadra_runtime::Server;
use eskadra_runtime::wait::wait_within;
use eskadra_state::hub_record;
use serde_json::json;

use super::{Member, drain, read_cluster};
use crate::terminal::{confirm, remark, say};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    member: Member,
    /// First move its workloads to other members, as `eskadra drain` does. It stays in the fleet if any cannot move.
    #[arg(long)]
    drain: bool,
    /// Also delete what the hub has put there, but for claims and volumes. It is listed first.
    #[arg(long)]
    purge: bool,
    /// Purge without asking.
    #[arg(long, short, requires = "purge")]
    yes: bool,
    /// Do not call the member or wait for it: it is gone for good.
    #[arg(long, conflicts_with = "purge")]
    force: bool,
    /// How long to wait. The hub goes on after that.
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = humantime::parse_duration)]
    timeout: Duration,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let (hub, name) = (options.member.connect().await?, &options.member.name);
    let hub_id = hub_record::read(&hub).await?.id;
    let (clusters, key) = (hub.api(&kinds::CLUSTER), ObjectKey::cluster_scoped(name));
    let cluster = read_cluster(&hub, name).await?;
    let how = match (options.purge, options.force) {
        (true, _) => Leaving::Purge,
        (_, true) => Leaving::Force,
        _ => Leaving::Detach,
    };
    check(&cluster, how)?;
    if options.drain {
        // What is left behind has been named, and stays in the member as it would without a drain.
        drain::empty(&hub, name, options.timeout).await.with_context(|| format!("{name} stays in the fleet"))?;
    }
    if how == Leaving::Purge {
        confirm_purge(&hub, name, options.yes).await?;
    }

    let uid = cluster.metadata.uid();
    let mark = |how: Option<Leaving>| json!({"metadata": {"uid": uid, "annotations": {annotation::UNJOIN: how}}});
    clusters.merge_patch(&key, &mark(Some(how))).await?;
    if let Err(error) = clusters.delete(&key, uid, None).await {
        // Left in place, the mark would turn some later `kubectl delete` into a purge.
        if clusters.merge_patch(&key, &mark(None)).await.is_err() {
            remark(&format!("warning: remove the annotation {} from Cluster {name}", annotation::UNJOIN));
        }
        return Err(error).context("cannot delete the Cluster");
    }
    remark(&format!("Waiting for the hub to let {name} go."));
    let is_gone = async || Ok(clusters.get(&key).await?.is_none_or(|found| found.identity.uid() != uid).then_some(()));
    if wait_within(options.timeout, is_gone).await?.is_none() {
        bail!(
            "{name} has not left yet: {}. The hub keeps trying; --force stops it waiting for the member",
            hindrance(&hub, name).await?
        );
    }

    say(&format!(
        "{name} has left the fleet.{}",
        if how == Leaving::Purge || options.drain { "" } else { " Its workloads keep running." }
    ));
    if cluster.spec.sync_mode == SyncMode::Pull {
        say(
            "Its agent has no access to the hub any more. In the member: helm uninstall eskadra-agent --namespace eskadra-agent",
        );
    } else if how == Leaving::Force {
        let role = eskadra_fleet::push::account(name, &hub_id).name;
        say(&format!("Should it come back, remove the hub's identity there: kubectl delete clusterrole {role}"));
    }
    Ok(())
}

fn check(cluster: &Cluster, how: Leaving) -> anyhow::Result<()> {
    let name = cluster.name();
    if how == Leaving::Purge {
        ensure!(
            cluster.is_served(),
            "{name} is leaving already, without a purge, and the hub has let go of its copies"
        );
    }
    let needs_member = how == Leaving::Purge || (how == Leaving::Detach && cluster.spec.sync_mode == SyncMode::Push);
    let cause = cluster.status.ready().map_or("nothing is known of it yet", |ready| &ready.message);
    ensure!(
        !needs_member || cluster.status.is_ready(),
        "{name} is not Ready ({cause}), so nothing can be removed from it. If it is gone for good, use --force"
    );
    Ok(())
}

/// Each object that the hub has put in the member, with its fate and whether any other member has it too.
async fn inventory(hub: &Server, name: &str) -> anyhow::Result<BTreeSet<(Fate, TemplateKey, bool)>> {
    let works: Vec<Work> = hub.api(&kinds::WORK).list_as(None).await?;
    let (its_works, others): (Vec<_>, Vec<_>) = works.iter().partition(|work| work.cluster() == Some(name));
    let staying = others.iter().filter(|work| !work.metadata.is_deleting());
    let elsewhere: BTreeSet<_> = staying.flat_map(|work| work.manifests()).map(TemplateKey::of).collect();
    let objects = its_works
        .iter()
        .flat_map(|work| work.manifests().iter().map(|manifest| (Fate::of(work), TemplateKey::of(manifest))));
    Ok(objects.map(|(fate, key)| (fate, key.clone(), elsewhere.contains(&key))).collect())
}

async fn confirm_purge(hub: &Server, name: &str, yes: bool) -> anyhow::Result<()> {
    let listed = inventory(hub, name).await?;
    if listed.is_empty() {
        say(&format!("The hub has put nothing in {name}."));
    }
    let mut heading = None;
    for (fate, key, is_elsewhere) in &listed {
        if heading.replace(fate) != Some(fate) {
            say(match fate {
                Fate::Deleted => "To be deleted:",
                Fate::DeletedIfEmpty => "To be deleted, unless the member had it first or anything remains in it:",
                Fate::Preserved => "To stay, as its policy has preserveResourcesOnDeletion:",
                Fate::HoldsData => "To stay, for the sake of its data:",
            });
        }
        say(&format!("  {key}{}", if *is_elsewhere || fate.stays() { "" } else { "  (no other member has it)" }));
    }
    if yes {
        return Ok(());
    }
    confirm("purge it", name)?;
    let was_listed = |(fate, key, _): &(Fate, TemplateKey, bool)| {
        [true, false].iter().any(|either| listed.contains(&(*fate, key.clone(), *either)))
    };
    ensure!(
        inventory(hub, name).await?.iter().all(was_listed),
        "the list has changed meanwhile, so nothing was deleted; run this again"
    );
    Ok(())
}

/// What the hub may be waiting for.
async fn hindrance(hub: &Server, name: &str) -> anyhow::Result<String> {
    let works: Vec<Work> = hub.api(&kinds::WORK).list_as(Some(&names::execution_namespace(name))).await?;
    let stuck =
        works.iter().find_map(|work| Some((work.name(), work.current(REMOVED).filter(|removed| !removed.is_true())?)));
    Ok(match stuck {
        Some((work, removed)) => format!("the Work {work} says that {}", removed.message),
        None => "either the member does not answer, or the hub's controllers are not running".to_owned(),
    })
}
