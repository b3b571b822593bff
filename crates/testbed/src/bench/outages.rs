//! Measures delivery while a member hangs, and while the pull member is evacuated.

use std::path::Path;
use std::time::Instant;

use anyhow::ensure;
use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};

use super::figures::Figures;
use super::load::{self, EDITED, NAMESPACE};
use super::rig::{PATIENCE, Rig};
use super::usage::Usage;
use crate::{AGENT_PROCESS, Kube, Options, PULL_MEMBER, Signal, eventually, output_of, progress};

pub(super) async fn run(dir: &Path, deployments: u32) -> anyhow::Result<Figures> {
    let rig = Rig::up(Options::new(dir.to_owned())).await?;
    let processes = &rig.fleet.processes;
    rig.divide().await?;
    let delivery = rig.deliver(0..deployments).await?;
    let (loaded, agent) = (rig.settle().await?, Usage::of(processes.pid(AGENT_PROCESS)?)?);
    rig.check(deployments, &[1, 2, 3]).await?;

    progress("Restarting the pull agent");
    processes.stop(AGENT_PROCESS, Signal::TERM)?;
    processes.start_again(AGENT_PROCESS)?;
    rig.fleet.wait_until_ready().await?;
    let restarted = rig.settle().await?;

    let all = load::deployments_in(NAMESPACE);
    let paths = Vec::from_iter((0..deployments).map(|number| format!("{all}/{}", load::name(number))));
    let edit_all = async |round: &str| {
        let (started, patch) = (Instant::now(), load::edit(round));
        load::make_all(paths.iter().map(|path| rig.hub.merge(path, &patch))).await?;
        for member in &rig.members[1..] {
            until_all_have(member, &paths, EDITED, json!(round)).await?;
        }
        anyhow::Ok(started.elapsed().as_secs_f64())
    };
    progress("Editing every Deployment, and again with member1 hung");
    let edit = edit_all("healthy").await?;
    rig.settle().await?;
    processes.signal("member1-apiserver", Signal::STOP)?;
    let edit_when_hung = edit_all("hung").await?;
    processes.signal("member1-apiserver", Signal::CONT)?;
    until_all_have(&rig.members[0], &paths, EDITED, json!("hung")).await?;
    rig.fleet.wait_until_ready().await?;
    rig.settle().await?;

    progress("Evicting every Deployment from member3");
    let started = Instant::now();
    output_of(rig.fleet.eskadra("taint").args([PULL_MEMBER, "example.com/outage:NoExecute"])).await?;
    for (member, share) in rig.members.iter().zip([2, 4]) {
        until_all_have(member, &paths, "/spec/replicas", json!(share)).await?;
    }
    let eviction = started.elapsed().as_secs_f64();

    let mut figures = Figures::default();
    figures.show("Seconds until every copy exists", delivery);
    figures.show("Peak memory of the pull agent, MiB", agent.peak_mib);
    figures.at_most("Writes caused by a restart of the pull agent", restarted.since(&loaded), 0.0);
    figures.show("Seconds until an edit of each is in two members", edit);
    figures.at_most("  times that, with the third hung", edit_when_hung / edit, 1.1);
    figures.show("Seconds to evict from a member", eviction);
    figures.at_most("  times the first delivery", eviction / delivery, 2.0);
    figures.show("Peak memory, MiB", rig.usage()?.peak_mib);
    Ok(figures)
}

/// One by one, as listing them all again and again would be much of the load.
async fn until_all_have(member: &Kube, paths: &[String], pointer: &str, wanted: Value) -> anyhow::Result<()> {
    let has_it = async |path: &String| {
        ensure!(member.get(path).await?.pointer(pointer) == Some(&wanted), "{path} lacks {pointer}: {wanted}");
        Ok(())
    };
    let waits = futures::stream::iter(paths).map(|path| eventually(PATIENCE, async || has_it(path).await));
    waits.buffer_unordered(2).try_collect().await
}
