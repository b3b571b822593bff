//! Takes agents' tunnels, keeps them for as long as the hub vouches for the agent, and lends them to other replicas.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use eskadra_api::cluster::SyncMode;
use eskadra_api::digest::digest;
use eskadra_runtime::metrics::METRICS;
use http::StatusCode;
use tokio::time::{sleep, timeout};

use super::callers::{Right, User, bearer_token};
use super::{Gateway, members};
use crate::problem::Problem;
use crate::tunnel::{self, TOKEN_PATH, Tunnel};
use crate::{Request, Response};

/// An agent whose account has gone is cut off within this time, and that for which answers are kept.
const RECHECK: Duration = Duration::from_secs(20);
const MAX_TOKEN_BYTES: usize = 16 << 10;

/// Only a member's agent may write its status.
fn right_of_agent(member: &str) -> Right<'_> {
    Right::on_cluster("patch", "status", member)
}

pub(super) async fn take(
    gateway: &Arc<Gateway>,
    user: &User,
    member: &str,
    mut request: Request,
) -> Result<Response, Problem> {
    gateway.callers.require(user, right_of_agent(member)).await?;
    if gateway.members.get(member)?.0.spec.sync_mode != SyncMode::Pull {
        return Err(Problem::forbidden(format!("{member} is a push member, and has no tunnel")));
    }
    let (gateway, user, member) = (gateway.clone(), user.clone(), member.to_owned());
    let (token, upgrade) = (bearer_token(request.headers()).map(str::to_owned), hyper::upgrade::on(&mut request));
    tokio::spawn(async move {
        let tunnel = Tunnel::over(upgrade.await.ok()?).await.ok()?;
        gateway.members.add_tunnel(&member, tunnel.clone());
        METRICS.tunnels.inc();
        let revocation = tunnel.end.run_until_cancelled(revocation(&gateway, &tunnel, &member, user, token)).await;
        tunnel.end.cancel();
        METRICS.tunnels.dec();
        gateway.members.forget_closed_tunnels(&member);
        tracing::info!(member, cause = revocation.map(|problem| problem.message), "a tunnel has ended");
        Some(())
    });
    Ok(tunnel::accept())
}

/// Returns when the hub refuses the agent. An outage is no refusal.
async fn revocation(
    gateway: &Gateway,
    tunnel: &Tunnel,
    member: &str,
    user: User,
    mut token: Option<String>,
) -> Problem {
    loop {
        sleep(RECHECK.mul_f32(0.75 + fastrand::f32() / 4.0)).await;
        if let (Some(token), Ok(Some(present))) = (&mut token, timeout(RECHECK / 4, present_token(tunnel)).await) {
            *token = present;
        }
        // Boxed, so that an idle tunnel does not keep the memory for it.
        let check = Box::pin(async {
            let user = if let Some(token) = &token { gateway.callers.holder_of(token).await? } else { user.clone() };
            gateway.members.get(member)?;
            gateway.callers.require(&user, right_of_agent(member)).await
        });
        if let Some(refusal) = check.await.err().filter(|problem| problem.code.is_client_error()) {
            return refusal;
        }
    }
}

async fn present_token(tunnel: &Tunnel) -> Option<String> {
    let request = http::Request::get(format!("http://member{TOKEN_PATH}")).body(Body::empty()).ok()?;
    let reply = tunnel.clone().send(request).await.ok()?.into_body();
    serde_json::from_slice(&axum::body::to_bytes(reply, MAX_TOKEN_BYTES).await.ok()?).ok()?
}

/// The other replica has authorized what it sends.
pub(super) fn lend(gateway: &Gateway, member: &str, mut request: Request) -> Result<Response, Problem> {
    if bearer_token(request.headers()).map(|token| digest(&[token]))
        != Some(digest(&[gateway.keys()?.peer_token.expose()]))
    {
        return Err(Problem::new(StatusCode::UNAUTHORIZED, "this path is for the gateway's other replicas"));
    }
    let own =
        gateway.members.own_tunnel(member).ok_or_else(|| Problem::unavailable("this replica has no such tunnel"))?;
    let (member, upgrade) = (member.to_owned(), hyper::upgrade::on(&mut request));
    tokio::spawn(async move {
        let reply = |request| {
            let (own, member) = (own.clone(), member.clone());
            async move { members::through(own, &member, request).await.unwrap_or_else(Problem::into_response) }
        };
        own.end.run_until_cancelled(tunnel::answer(upgrade.await.ok()?, reply)).await.map(drop)
    });
    Ok(tunnel::accept())
}
