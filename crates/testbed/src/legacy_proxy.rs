//! A proxy that hides aggregated discovery, as older servers and some management gateways do.

use std::path::PathBuf;

use axum::http::header::ACCEPT;
use serde_json::json;
use tokio::task::JoinSet;

use crate::credentials::edited_kubeconfig;
use crate::{Fleet, relay};

/// Returns a kubeconfig that leads through it with `token`. It answers until `tasks` is dropped.
pub async fn serve(
    fleet: &Fleet,
    cluster: &str,
    token: &str,
    tasks: &mut JoinSet<std::io::Result<()>>,
) -> anyhow::Result<PathBuf> {
    let url =
        relay::serve(fleet, cluster, tasks, async |server: relay::Upstream, mut request: axum::extract::Request| {
            if ["/api", "/apis"].contains(&request.uri().path()) {
                request.headers_mut().remove(ACCEPT);
            }
            server.call(request).await
        })
        .await?;
    let edits = [("/clusters/0/cluster/server", json!(url)), ("/users/0/user", json!({"token": token}))];
    edited_kubeconfig(&fleet.kubeconfig(cluster), &fleet.state().join(format!("{cluster}-legacy")), edits)
}
