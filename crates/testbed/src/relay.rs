//! An HTTPS proxy in front of one of a fleet's API servers. It has no credentials: the caller's token passes through.

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use kube::config::Kubeconfig;
use tokio::task::JoinSet;

use crate::Fleet;
use crate::tls::TlsListener;

/// The real server.
#[derive(Clone)]
pub(crate) struct Upstream(kube::Client);

impl Upstream {
    pub(crate) async fn call(&self, request: Request) -> anyhow::Result<Response> {
        let (head, body) = request.into_parts();
        Ok(self.0.send(Request::from_parts(head, to_bytes(body, usize::MAX).await?.into())).await?.map(Body::new))
    }
}

/// Has `handle` answer each request until `tasks` is dropped, under the cluster's own certificate. Returns the URL.
pub(crate) async fn serve<F: Future<Output = anyhow::Result<Response>> + Send>(
    fleet: &Fleet,
    cluster: &str,
    tasks: &mut JoinSet<std::io::Result<()>>,
    handle: impl Fn(Upstream, Request) -> F + Clone + Send + Sync + 'static,
) -> anyhow::Result<String> {
    let listener = TlsListener::bind(fleet, cluster).await?;
    let url = format!("https://127.0.0.1:{}", listener.port()?);

    let kubeconfig = Kubeconfig::read_from(fleet.kubeconfig(cluster))?;
    let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await?;
    (config.auth_info, config.default_retry) = (Default::default(), false);
    let upstream = Upstream(config.try_into()?);
    let answer = move |request: Request| async move {
        let reply = handle(upstream, request).await;
        reply.unwrap_or_else(|error| (StatusCode::BAD_GATEWAY, error.to_string()).into_response())
    };
    tasks.spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    Ok(url)
}
