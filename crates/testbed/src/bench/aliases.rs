//! Lets one real API server pass for several members.
//!
//! The hub refuses to serve one cluster under two names, and tells clusters apart by the UID of `kube-system`. This
//! proxy serves a member under any first path segment, and adds the segment to that UID. All else passes unchanged,
//! the caller's token too.

use axum::body::to_bytes;
use axum::extract::Request;
use axum::http::header;
use axum::response::Response;
use serde_json::{Value, json};

use crate::relay::Upstream;

pub(super) async fn forward(server: Upstream, mut request: Request) -> anyhow::Result<Response> {
    let target = request.uri().to_string();
    let (alias, path) = target.trim_start_matches('/').split_once('/').unwrap_or_default();
    *request.uri_mut() = format!("/{path}").parse()?;
    let (mut head, body) = server.call(request).await?.into_parts();
    if path != "api/v1/namespaces/kube-system" || !head.status.is_success() {
        return Ok(Response::from_parts(head, body));
    }
    let mut namespace: Value = serde_json::from_slice(&to_bytes(body, usize::MAX).await?)?;
    let uid = &mut namespace["metadata"]["uid"];
    *uid = json!(format!("{}-{alias}", uid.as_str().unwrap_or_default()));
    head.headers.remove(header::CONTENT_LENGTH);
    Ok(Response::from_parts(head, namespace.to_string().into()))
}
