//! Lets one real API server pass for several members.
//!
//! The hub refuses to serve one cluster under two names, and tells clusters apart by the UID of `kube-system`. This
//! proxy serves a member under any first path segment, and adds the segment to that UID. All else passes unchanged,
//! the caller's token too.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use kube::config::Kubeconfig;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use crate::Fleet;

/// Serves until `tasks` is dropped, with the member's own certificate. Returns the URL.
pub(super) async fn serve(
    fleet: &Fleet,
    member: &str,
    tasks: &mut JoinSet<std::io::Result<()>>,
) -> anyhow::Result<String> {
    let keys = fleet.state().join(member);
    let (certificate, key) =
        (CertificateDer::from_pem_file(keys.join("tls.crt"))?, PrivateKeyDer::from_pem_file(keys.join("tls.key"))?);
    #[expect(deprecated, reason = "ring is the provider that kube is built with")]
    let tls =
        ServerConfig::builder_with_provider(ring::default_provider().into()).with_safe_default_protocol_versions()?;
    let tls = tls.with_no_client_auth().with_single_cert(vec![certificate], key)?;
    let listener = TlsListener(TcpListener::bind("127.0.0.1:0").await?, TlsAcceptor::from(Arc::new(tls)));
    let url = format!("https://{}", listener.0.local_addr()?);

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

struct TlsListener(TcpListener, TlsAcceptor);

impl axum::serve::Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, peer) = axum::serve::Listener::accept(&mut self.0).await;
            if let Ok(stream) = self.1.accept(stream).await {
                return (stream, peer);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}
