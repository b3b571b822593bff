//! Serves HTTPS, as viewers send their tokens.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Context;
use axum::serve::Listener;
use eskadra_pki::{Authority, Pair, Subject};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::server::TlsStream;

const HANDSHAKE_DEADLINE: Duration = Duration::from_secs(10);
const HANDSHAKES_AT_ONCE: usize = 1024;
/// The files are renewed in place.
const REREAD_AFTER: Duration = Duration::from_secs(60);
const OWN_LIFETIME: Duration = Duration::from_secs(800 * 24 * 3600);

pub struct CertificateFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl CertificateFiles {
    fn acceptor(&self) -> anyhow::Result<TlsAcceptor> {
        let read =
            |path: &PathBuf| std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()));
        let pair = Pair { certificate: read(&self.certificate)?, key: read(&self.key)? };
        acceptor(&pair)
            .with_context(|| format!("cannot serve with {} and {}", self.certificate.display(), self.key.display()))
    }
}

fn acceptor(pair: &Pair) -> anyhow::Result<TlsAcceptor> {
    let chain = CertificateDer::pem_slice_iter(pair.certificate.as_bytes()).collect::<Result<_, _>>()?;
    let key = PrivateKeyDer::from_pem_slice(pair.key.as_bytes()).context("the key is not in PEM")?;
    #[expect(deprecated, reason = "ring is the provider that kube is built with")]
    let tls =
        ServerConfig::builder_with_provider(ring::default_provider().into()).with_safe_default_protocol_versions()?;
    Ok(Arc::new(tls.with_no_client_auth().with_single_cert(chain, key)?).into())
}

fn self_signed() -> anyhow::Result<TlsAcceptor> {
    let now = SystemTime::now();
    let authority = Authority::load(&Authority::create("eskadra-dashboard-ca", None, now)?, now)?;
    acceptor(&authority.issue(
        &Subject::server("eskadra-dashboard", vec!["localhost".to_owned()]),
        OWN_LIFETIME,
        now,
    )?)
}

pub struct TlsListener {
    tcp: TcpListener,
    acceptor: TlsAcceptor,
    files: Option<(CertificateFiles, Instant)>,
    /// Side by side, so that a silent client keeps no other out.
    handshakes: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl TlsListener {
    /// Without files, it signs a certificate for itself.
    pub fn new(tcp: TcpListener, files: Option<CertificateFiles>) -> anyhow::Result<Self> {
        let acceptor = files.as_ref().map_or_else(self_signed, CertificateFiles::acceptor)?;
        Ok(Self { tcp, acceptor, files: files.map(|files| (files, Instant::now())), handshakes: JoinSet::new() })
    }

    fn greet(&mut self, stream: TcpStream, peer: SocketAddr) {
        if let Some((files, read_at)) = self.files.as_mut().filter(|(_, read_at)| read_at.elapsed() > REREAD_AFTER) {
            *read_at = Instant::now();
            match files.acceptor() {
                Ok(renewed) => self.acceptor = renewed,
                Err(error) => tracing::warn!(error = format!("{error:#}"), "going on with the last certificate"),
            }
        }
        let handshake = tokio::time::timeout(HANDSHAKE_DEADLINE, self.acceptor.accept(stream));
        self.handshakes.spawn(async move { Some((handshake.await.ok()?.ok()?, peer)) });
    }
}

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (stream, peer) = Listener::accept(&mut self.tcp), if self.handshakes.len() < HANDSHAKES_AT_ONCE => self.greet(stream, peer),
                Some(ended) = self.handshakes.join_next() => if let Ok(Some(connection)) = ended {
                    return connection;
                },
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.tcp.local_addr()
    }
}
