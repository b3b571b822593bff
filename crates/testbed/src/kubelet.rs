//! Stands in for the kubelets where a test needs logs. A container's log is one line, which tells what was asked for.

use axum::Router;
use axum::body::Body;
use axum::extract::RawQuery;
use axum::routing::get;
use futures::StreamExt;
use serde_json::json;
use tokio::task::JoinSet;

use crate::Fleet;
use crate::tls::TlsListener;

/// Serves every node of every member, until the result is dropped.
pub async fn serve(fleet: &Fleet) -> anyhow::Result<JoinSet<std::io::Result<()>>> {
    let listener = TlsListener::bind(fleet, "member1").await?;
    let endpoints = json!({"kubeletEndpoint": {"Port": listener.port()?}});
    let status = json!({"status": {"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}], "daemonEndpoints": endpoints}});
    for member in fleet.members() {
        let kube = fleet.kube(&member).await?;
        for node in crate::pods::NODES {
            kube.merge(&format!("/api/v1/nodes/{node}/status"), &status).await?;
        }
    }
    let mut task = JoinSet::new();
    task.spawn(axum::serve(listener, Router::new().fallback(get(log))).into_future());
    Ok(task)
}

/// It starts with an escape sequence, as an application's log may.
async fn log(RawQuery(query): RawQuery) -> Body {
    let query = query.unwrap_or_default();
    let rest = futures::stream::pending().take(usize::from(query.contains("follow=true")));
    Body::from_stream(
        futures::stream::iter([Ok::<_, std::io::Error>(format!("\u{1b}[2Jasked for {query}\n"))]).chain(rest),
    )
}
