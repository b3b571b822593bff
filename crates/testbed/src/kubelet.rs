//! Stands in for the kubelets where logs are asked for.
//!
//! A container has logged a line a second for the last ten. One whose pod has `colour` in its name writes escape
//! sequences, as an application may, and one with `chatty` in it writes as fast as it is read.

use std::collections::HashMap;
use std::convert::Infallible;
use std::path::Path;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::http::Uri;
use axum::routing::get;
use futures::{StreamExt, stream};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::tls::TlsListener;
use crate::{Kube, eventually};

const HISTORY: i64 = 10;

/// Serves a member's nodes, with the certificate in the folder `keys`.
pub(crate) async fn serve(kube: &Kube, keys: &Path) -> anyhow::Result<()> {
    let listener = TlsListener::with_keys(keys).await?;
    let endpoints = json!({"kubeletEndpoint": {"Port": listener.port()?}});
    let status = json!({"status": {"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}], "daemonEndpoints": endpoints}});
    for node in crate::pods::NODES {
        // The member may be switched off.
        while eventually(60, async || kube.merge(&format!("/api/v1/nodes/{node}/status"), &status).await).await.is_err()
        {
        }
    }
    Ok(axum::serve(listener, Router::new().route("/containerLogs/{namespace}/{pod}/{container}", get(log))).await?)
}

async fn log(uri: Uri) -> Body {
    let query = HashMap::<&str, &str>::from_iter(
        uri.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('=')),
    );
    let (is_set, number) = (|name| query.get(name) == Some(&"true"), |name| query.get(name)?.parse::<i64>().ok());
    let pod = uri.path().split('/').nth(3).unwrap_or_default();
    if pod.contains("chatty") {
        let chunks = number("limitBytes").map_or(usize::MAX, |bytes| (bytes >> 16).unsigned_abs().max(1) as usize);
        return Body::from_stream(
            stream::repeat(Ok::<_, Infallible>("a simulated line of 32 bytes ..\n".repeat(2048))).take(chunks),
        );
    }
    let (has_times, level) = (is_set("timestamps"), if pod.contains("colour") { "\u{1b}[32minfo" } else { "info" });
    let line = move |age: i64| {
        let time =
            Timestamp::from_second((Timestamp::now() - SignedDuration::from_secs(age)).as_second()).unwrap_or_default();
        let prefix = if has_times { format!("{time} ") } else { String::new() };
        Ok::<_, Infallible>(format!("{prefix}{level}: served request {} (simulated)\n", time.as_second() % 10_000))
    };
    let history = [number("tailLines"), number("sinceSeconds")].into_iter().flatten().fold(HISTORY, i64::min);
    let later = stream::repeat(()).take(if is_set("follow") { usize::MAX } else { 0 }).then(move |()| async move {
        tokio::time::sleep(Duration::from_secs(1)).await;
        line(0)
    });
    Body::from_stream(stream::iter((0..history).rev().map(line)).chain(later))
}
