//! Lets one real API server pass for several members.
//!
//! The hub refuses to serve one cluster under two names, and tells clusters apart by the UID of `kube-system`. This
//! proxy serves a member under any first path segment, and adds the segment to that UID. All else passes unchanged,
//! the caller's token too.

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use kube::config::Kubeconfig;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::Fleet;
use crate::tls::TlsListener;

/// Serves until `tasks` is dropped, with the member's own certificate. Returns the URL.
pub(super) async fn serve(
    fleet: &Fleet,
    member: &str,
    tasks: &mut JoinSet<std::io::Result<()>>,
) -> anyhow::Result<String> {
    let listener = TlsListener::bind(fleet, member).await?;
    let url = format!("https://127.0.0.1:{}", listener.port()?);

    let kubeconfig = Kubeconfig::read_from(fleet.kubeconfig(member))?;
    let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await?;
    (config.auth_info, config.default_retry) = (Default::default(), false);
    let pass_on = async |State(server), request| {
        forward(server, request)
            .await
            .unwrap_or_else(|error| (StatusCode::BAD_GATEWAY, error.to_string()).into_response())
    };
    let routes = axum::Router::new().fallback(pass_on).with_state(kube::Client::try_from(config)?);
    tasks.spawn(axum::serve(listener, routes).into_future());
    Ok(url)
}

async fn forward(server: kube::Client, request: Request) -> anyhow::Result<Response> {
    let (mut head, body) = request.into_parts();
    let target = head.uri.to_string();
    let (alias, path) = target.trim_start_matches('/').split_once('/').unwrap_or_default();
    head.uri = format!("/{path}").parse()?;
    let reply = server.send(Request::from_parts(head, to_bytes(body, usize::MAX).await?.into())).await?;
    let (mut head, body) = reply.map(Body::new).into_parts();
    if path != "api/v1/namespaces/kube-system" || !head.status.is_success() {
        return Ok(Response::from_parts(head, body));
    }
    let mut namespace: Value = serde_json::from_slice(&to_bytes(body, usize::MAX).await?)?;
    let uid = &mut namespace["metadata"]["uid"];
    *uid = json!(format!("{}-{alias}", uid.as_str().unwrap_or_default()));
    head.headers.remove(header::CONTENT_LENGTH);
    Ok(Response::from_parts(head, namespace.to_string().into()))
}
