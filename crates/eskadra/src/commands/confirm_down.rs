//! `eskadra confirm-down`

use anyhow::ensure;
use eskadra_api::annotation;
use eskadra_api::eviction::Confirmation;

use super::{Member, edit_cluster};
use crate::terminal::say;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    member: Member,
    /// Also vouch that nothing runs there, so that workloads with purgeMode Directly start elsewhere.
    #[arg(long)]
    fenced: bool,
}

pub async fn run(Options { member, fenced }: Options) -> anyhow::Result<()> {
    let (name, said) = (&member.name, if fenced { Confirmation::Fenced } else { Confirmation::Down });
    edit_cluster(&member.connect().await?, name, |cluster| {
        ensure!(!cluster.status.is_ready(), "{name} is Ready. To move its workloads, use `eskadra drain {name}`");
        Ok(annotation::CONFIRMED.patch(Some(&said)))
    })
    .await?;
    say(&format!("Workloads with failover.cluster leave {name} now. This holds until it is Ready again."));
    if !fenced {
        say("Those with purgeMode Directly still wait to start elsewhere; --fenced ends that.");
    }
    Ok(())
}
