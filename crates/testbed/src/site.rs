//! A client for a web server on loopback.

use futures::{AsyncBufReadExt, Stream, TryStreamExt};
use serde_json::Value;

use crate::Refusal;

pub struct Site {
    pub url: String,
    client: kube::Client,
}

/// It never retries, so that the caller sees a 503 as it was sent.
pub(crate) fn plain_client(url: &str) -> anyhow::Result<kube::Client> {
    let mut config = kube::Config::new(url.parse()?);
    config.default_retry = false;
    Ok(config.try_into()?)
}

impl Site {
    pub fn at(port: u16) -> anyhow::Result<Self> {
        let url = format!("http://127.0.0.1:{port}");
        Ok(Self { client: plain_client(&url)?, url })
    }

    /// Without an `authority`, in PEM, it takes any certificate.
    pub fn over_tls(port: u16, authority: Option<&str>) -> anyhow::Result<Self> {
        let url = format!("https://127.0.0.1:{port}");
        let mut config = kube::Config::new(url.parse()?);
        config.root_cert = authority.map(pem::parse).transpose()?.map(|found| vec![found.into_contents()]);
        config.accept_invalid_certs = authority.is_none();
        Ok(Self { client: config.try_into()?, url })
    }

    /// A POST if it has a body. Any answer but success is a [`Refusal`].
    pub async fn call(&self, path: &str, headers: &[(&str, &str)], body: Option<&Value>) -> anyhow::Result<String> {
        let (head, body) = self.client.send(request(path, headers, body)?.map(Into::into)).await?.into_parts();
        let text = String::from_utf8(body.collect_bytes().await?.into())?;
        if head.status.is_success() {
            Ok(text)
        } else {
            Err(Refusal { code: head.status.as_u16(), message: text }.into())
        }
    }

    /// The JSON of each server-sent event.
    pub async fn events(
        &self,
        path: &str,
        headers: &[(&str, &str)],
    ) -> anyhow::Result<impl Stream<Item = anyhow::Result<Value>> + use<>> {
        let lines = self.client.request_stream(request(path, headers, None)?).await?.lines().err_into();
        Ok(lines.try_filter_map(|line| {
            std::future::ready(line.strip_prefix("data:").map(serde_json::from_str).transpose().map_err(Into::into))
        }))
    }
}

fn request(path: &str, headers: &[(&str, &str)], body: Option<&Value>) -> anyhow::Result<http::Request<Vec<u8>>> {
    let start = match body {
        Some(_) => http::Request::post(path).header("Content-Type", "application/json"),
        None => http::Request::get(path),
    };
    let request = headers.iter().fold(start, |request, (name, value)| request.header(*name, *value));
    Ok(request.body(body.map(serde_json::to_vec).transpose()?.unwrap_or_default())?)
}
