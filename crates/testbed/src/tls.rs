//! HTTPS on loopback, for the stand-ins and the proxies that a fleet's processes call.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::server::TlsStream;

use crate::Fleet;

pub(crate) struct TlsListener(TcpListener, TlsAcceptor);

impl TlsListener {
    /// On a free port, with a cluster's own certificate.
    pub(crate) async fn bind(fleet: &Fleet, cluster: &str) -> anyhow::Result<Self> {
        Self::with_keys(&fleet.state().join(cluster)).await
    }

    pub(crate) async fn with_keys(keys: &std::path::Path) -> anyhow::Result<Self> {
        let (certificate, key) =
            (CertificateDer::from_pem_file(keys.join("tls.crt"))?, PrivateKeyDer::from_pem_file(keys.join("tls.key"))?);
        #[expect(deprecated, reason = "ring is the provider that kube is built with")]
        let tls = ServerConfig::builder_with_provider(ring::default_provider().into())
            .with_safe_default_protocol_versions()?;
        let tls = tls.with_no_client_auth().with_single_cert(vec![certificate], key)?;
        Ok(Self(TcpListener::bind("127.0.0.1:0").await?, TlsAcceptor::from(Arc::new(tls))))
    }

    pub(crate) fn port(&self) -> std::io::Result<u16> {
        Ok(self.0.local_addr()?.port())
    }
}

impl axum::serve::Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, peer) = axum::serve::Listener::accept(&mut self.0).await;
            // A client that is frozen must not keep the others out.
            if let Ok(Ok(stream)) = tokio::time::timeout(Duration::from_secs(5), self.1.accept(stream)).await {
                return (stream, peer);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}
