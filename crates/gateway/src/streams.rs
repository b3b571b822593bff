//! Bodies that last: lines of JSON, and upgraded connections.
//!
//! Between the gateway and a relay, an upgraded connection is a request and a reply whose bodies flow at the same time.
//! So it passes through a tunnel like any other, and only the two ends know of upgrades.

use std::io;
use std::time::Duration;

use axum::body::Body;
use futures::{FutureExt, Stream, StreamExt, TryStreamExt};
use http::header::{CONNECTION, UPGRADE};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use kube::client::ConfigExt;
use serde_json::Value;
use tokio::io::{AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::sync::oneshot;
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::io::{ReaderStream, StreamReader};
use tower::ServiceBuilder;

use crate::{Request, Response};

/// Stands for `Upgrade`, which HTTP/2 forbids, on such a request and on the reply that accepts it.
pub(crate) const PROTOCOL: HeaderName = HeaderName::from_static("eskadra-upgrade");
/// More than a server takes or stores.
pub(crate) const MAX_OBJECT_BYTES: usize = 4 << 20;
/// What a stream that is not read holds on each of its hops.
pub(crate) const BUFFER_BYTES: usize = 128 << 10;
const CHUNK_BYTES: usize = 16 << 10;
const CONNECT_DEADLINE: Duration = Duration::from_secs(5);
pub(crate) const KEEPALIVE: Duration = Duration::from_secs(30);

type Io = TokioIo<Upgraded>;

/// A client without deadlines that sends each write at once. kube's own would hold small ones back for 40 ms.
pub(crate) fn client(mut config: kube::Config) -> Result<kube::Client, kube::Error> {
    (config.connect_timeout, config.write_timeout, config.default_retry) = (Some(CONNECT_DEADLINE), None, false);
    // It would be added to that of the caller.
    (config.auth_info.impersonate, config.auth_info.impersonate_groups) = (None, None);
    if config.proxy_url.is_some() {
        return config.try_into();
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(KEEPALIVE));
    tcp.set_connect_timeout(config.connect_timeout);
    let mut pool = hyper_util::client::legacy::Client::builder(TokioExecutor::new());
    let pool = pool
        .pool_timer(TokioTimer::new())
        .http1_max_buf_size(BUFFER_BYTES)
        .build(config.rustls_https_connector_with_connector(tcp)?);
    let layers = ServiceBuilder::new().layer(config.base_uri_layer()).option_layer(config.auth_layer()?);
    Ok(kube::Client::new(layers.map_err(tower::BoxError::from).service(pool), ""))
}

/// The events of a watch.
pub(crate) fn json_lines(body: Body) -> impl Stream<Item = io::Result<Value>> + Send + Unpin {
    let bytes = StreamReader::new(body.into_data_stream().map_err(io::Error::other));
    let lines = FramedRead::new(bytes, LinesCodec::new_with_max_length(MAX_OBJECT_BYTES));
    lines.map(|line| Ok(serde_json::from_str(&line.map_err(io::Error::other)?)?))
}

pub(crate) fn set_upgrade(headers: &mut HeaderMap, protocol: HeaderValue) {
    headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(UPGRADE, protocol);
}

/// The caller's end of a connection that it asks to upgrade.
pub(crate) struct Switch {
    upgrade: OnUpgrade,
    from_caller: oneshot::Sender<ReadHalf<Io>>,
}

impl Switch {
    /// Gives a request that asks for an upgrade the body that will carry what the caller sends.
    pub(crate) fn begin(request: &mut Request) -> Option<Self> {
        request.headers_mut().remove(PROTOCOL);
        let protocol = request.headers().get(UPGRADE)?.clone();
        request.headers_mut().insert(PROTOCOL, protocol);
        let (from_caller, switched) = oneshot::channel();
        let halves = switched.into_stream().flat_map(futures::stream::iter);
        *request.body_mut() = Body::from_stream(halves.flat_map(|half| ReaderStream::with_capacity(half, CHUNK_BYTES)));
        Some(Self { upgrade: hyper::upgrade::on(request), from_caller })
    }

    /// A refusal is passed on as it is.
    pub(crate) fn finish(self, mut reply: Response) -> Response {
        let Some(protocol) = reply.headers_mut().remove(PROTOCOL) else { return reply };
        let (mut head, body) = reply.into_parts();
        head.status = StatusCode::SWITCHING_PROTOCOLS;
        set_upgrade(&mut head.headers, protocol);
        tokio::spawn(async move {
            if let Ok(connection) = self.upgrade.await {
                let (reader, writer) = tokio::io::split(TokioIo::new(connection));
                drop(self.from_caller.send(reader));
                pour(body, writer).await;
            }
        });
        Response::from_parts(head, Body::empty())
    }
}

/// The server's end: sends it `from_caller`, and returns what it sends.
pub(crate) fn splice(connection: Upgraded, from_caller: Body) -> Body {
    let (reader, writer) = tokio::io::split(TokioIo::new(connection));
    tokio::spawn(pour(from_caller, writer));
    Body::from_stream(ReaderStream::with_capacity(reader, CHUNK_BYTES))
}

async fn pour(body: Body, mut writer: WriteHalf<Io>) {
    // Either side learns of a failure by the end of the connection.
    let _ = tokio::io::copy_buf(&mut StreamReader::new(body.into_data_stream().map_err(io::Error::other)), &mut writer)
        .await;
    let _ = writer.shutdown().await;
}
