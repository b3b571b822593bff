//! Faults of processes, of etcd and of credentials. Each is over before the next begins.

use fastrand::Rng;
use serde_json::json;

use super::{Clock, pause, pick, rounds};
use crate::credentials::new_administrator;
use crate::{AGENT_PROCESS, Fleet, HUB, HUB_PROCESS, PULL_MEMBER, Signal, eventually, pki, status_code};

/// A second `eskadra hub`. Either may lead.
pub(super) const STANDBY: &str = "eskadra-hub-standby";

#[derive(Clone, Copy, Debug)]
enum Fault {
    KillLeader,
    KillAgent,
    FreezeLeader,
    RestartServer,
    FreezeServer,
    CompactEtcd,
    RotatePushToken,
    RotatePullToken,
}

pub(super) async fn inflict(fleet: &Fleet, mut rng: Rng, clock: &Clock<'_>) -> anyhow::Result<()> {
    use Fault::*;
    let all = [
        KillLeader,
        KillAgent,
        FreezeLeader,
        RestartServer,
        FreezeServer,
        CompactEtcd,
        RotatePushToken,
        RotatePullToken,
    ];
    let (processes, clusters) = (&fleet.processes, fleet.clusters());
    for fault in rounds(all, rng.fork()).take_while(|_| clock.runs()) {
        let cluster = pick(&mut rng, &clusters);
        let server = format!("{cluster}-apiserver");
        let victim = match fault {
            KillLeader | FreezeLeader => leader(fleet).await,
            KillAgent => AGENT_PROCESS,
            RestartServer | FreezeServer => &server,
            CompactEtcd => "etcd",
            RotatePushToken => *pick(&mut rng, &["member1", "member2"]),
            RotatePullToken => PULL_MEMBER,
        };
        clock.note(&format!("{fault:?}: {victim}"));
        match fault {
            KillLeader | KillAgent | RestartServer => {
                processes.stop(victim, Signal::KILL)?;
                pause(&mut rng, 0..4000).await;
                processes.start_again(victim)?;
            }
            FreezeLeader | FreezeServer => {
                processes.signal(victim, Signal::STOP)?;
                // A Lease lasts 15 s.
                pause(&mut rng, if victim == server { 2000..20_000 } else { 18_000..22_000 }).await;
                processes.signal(victim, Signal::CONT)?;
            }
            CompactEtcd => compact(fleet).await?,
            RotatePushToken => rotate_push_token(fleet, victim).await?,
            RotatePullToken => rotate_pull_token(fleet).await?,
        }
        let kube = fleet.kube(cluster).await?;
        eventually(180, async || kube.text("/readyz").await).await?;
        pause(&mut rng, 2000..8000).await;
    }
    Ok(())
}

async fn leader(fleet: &Fleet) -> &'static str {
    let leads = fleet.probe(STANDBY, "/metrics").await.is_ok_and(|metrics| metrics.contains("\neskadra_leader 1"));
    if leads { STANDBY } else { HUB_PROCESS }
}

async fn compact(fleet: &Fleet) -> anyhow::Result<()> {
    let revision = fleet.call_etcd("put", &json!({"key": "AA=="})).await?["header"]["revision"].take();
    fleet.call_etcd("compaction", &json!({"revision": revision, "physical": true})).await.map(drop)
}

/// The token of the rotation before is void at once, as its account is replaced.
async fn rotate_push_token(fleet: &Fleet, member: &str) -> anyhow::Result<()> {
    revoke(fleet, member, "default/serviceaccounts/rotated").await?;
    let secret = json!({"stringData": {"token": new_administrator(&fleet.kube(member).await?, "rotated").await?}});
    fleet
        .kube(HUB)
        .await?
        .merge(&format!("/api/v1/namespaces/karmada-cluster/secrets/{member}"), &secret)
        .await
        .map(drop)
}

async fn rotate_pull_token(fleet: &Fleet) -> anyhow::Result<()> {
    revoke(fleet, HUB, &format!("karmada-cluster/serviceaccounts/eskadra-agent-{PULL_MEMBER}")).await?;
    Ok(pki::write_private(&fleet.join_token_file(AGENT_PROCESS), &fleet.join_token(PULL_MEMBER).await?)?)
}

async fn revoke(fleet: &Fleet, cluster: &str, account: &str) -> anyhow::Result<()> {
    match fleet.kube(cluster).await?.delete(&format!("/api/v1/namespaces/{account}")).await {
        Err(error) if status_code(&error) != Some(404) => Err(error),
        _ => Ok(()),
    }
}
