//! Forwards connections to a port of a pod.

use std::collections::BTreeSet;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, bail};
use eskadra_api::ObjectKey;
use eskadra_interpreter::fields::along;
use eskadra_runtime::{ApiError, Server};
use futures::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Notify;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::Message;

use super::{BUFFER_BYTES, PING_PERIOD};

/// The first byte of a message. The other channel has errors.
const DATA: u8 = 0;
const REPLY_PATIENCE: Duration = Duration::from_secs(5);

/// As for kubectl: `80`, `8080:80`, `:80` for any free port, or a port's name in the place of its number.
#[derive(Clone, Debug, PartialEq)]
pub struct Mapping {
    local: Option<u16>,
    remote: String,
}

impl FromStr for Mapping {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (local, remote) = text.split_once(':').map_or((None, text), |(local, remote)| (Some(local), remote));
        let local = local.map(|local| if local.is_empty() { Ok(0) } else { local.parse() }).transpose();
        let is_port = remote.parse::<u16>().map_or_else(
            |_| remote.contains(|c: char| c.is_ascii_lowercase()) && eskadra_api::names::is_label(remote),
            |it| it > 0,
        );
        let local = local.ok().filter(|_| is_port).ok_or("write it as PORT or LOCAL:PORT, with ports up to 65535")?;
        Ok(Self { local, remote: remote.to_owned() })
    }
}

impl Mapping {
    /// The local port and the pod's. If the pod is reached by a `service`, the remote port is one of that.
    pub fn resolve(&self, pod: &Value, service: Option<&Value>) -> anyhow::Result<(u16, u16)> {
        let asked = self.remote.parse::<u16>().map_or_else(|_| json!(self.remote), |number| json!(number));
        let (known_as, target) = match service {
            Some(service) => {
                let port = along(service, "spec.ports")
                    .into_iter()
                    .find(|port| port["port"] == asked || port["name"] == asked);
                let port = port.with_context(|| format!("the Service has no port {}", self.remote))?;
                (Some(&port["port"]), port.get("targetPort").unwrap_or(&port["port"]))
            }
            None => (None, &asked),
        };
        let named = along(pod, "spec.containers.ports").into_iter().find(|port| port["name"] == *target);
        let number = |port: &Value| u16::try_from(port.as_u64()?).ok();
        let remote = number(named.map_or(target, |port| &port["containerPort"]))
            .with_context(|| format!("the pod has no port {target}"))?;
        Ok((self.local.or(known_as.and_then(number)).unwrap_or(remote), remote))
    }
}

/// Fails if a connection to the pod would be refused.
pub async fn check(member: &Server, pod: &ObjectKey, port: u16) -> anyhow::Result<()> {
    open(member, pod, port).await.map(drop)
}

async fn open(member: &Server, pod: &ObjectKey, port: u16) -> anyhow::Result<kube::client::Connection> {
    let pods = kube::core::Request::new(format!("/api/v1/namespaces/{}/pods", pod.namespace().unwrap_or_default()));
    Ok(member.client().connect(pods.portforward(&pod.name, &[port])?).await.map_err(ApiError::from)?)
}

/// Carries one connection until either side has closed it.
pub async fn carry(member: &Server, pod: &ObjectKey, port: u16, mut local: TcpStream) -> anyhow::Result<()> {
    local.set_nodelay(true)?;
    let ((mut to_pod, mut from_pod), (mut reader, mut writer)) =
        (open(member, pod, port).await?.into_stream().split(), local.split());
    let has_received = Notify::new();
    let sending = async {
        let mut buffer = vec![0; BUFFER_BYTES];
        loop {
            let message = match timeout(PING_PERIOD, reader.read(&mut buffer)).await {
                Ok(Ok(length @ 1..)) => Message::binary([&[DATA], &buffer[..length]].concat()),
                Ok(_) => break,
                Err(_) => Message::Ping(Default::default()),
            };
            if to_pod.send(message).await.is_err() {
                break;
            }
        }
        // The protocol cannot close one direction, and a client that has said all may still wait for its reply.
        while timeout(REPLY_PATIENCE, has_received.notified()).await.is_ok() {}
    };
    let receiving = async {
        let mut begun = BTreeSet::new();
        while let Some(Ok(message)) = from_pod.next().await {
            let Message::Binary(bytes) = message else { continue };
            match bytes.split_first() {
                // Each channel's first message has the port.
                Some((channel, _)) if begun.insert(*channel) => {}
                Some((&DATA, data)) if writer.write_all(data).await.is_ok() => has_received.notify_one(),
                Some((&DATA, _)) | None => break,
                Some((_, complaint)) => bail!("{}", String::from_utf8_lossy(complaint)),
            }
        }
        Ok(())
    };
    tokio::select! {
        () = sending => Ok(()),
        ended = receiving => ended,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_is_found_by_number_by_name_and_through_a_service() {
        let pod = json!({"spec": {"containers": [{"ports": [{"name": "web", "containerPort": 9898}]}]}});
        let service = json!({"spec": {"ports": [{"name": "http", "port": 80, "targetPort": "web"}]}});
        let ports = |text: &str, service| text.parse::<Mapping>().ok()?.resolve(&pod, service).ok();
        assert_eq!(["5000", "1:2", ":web"].map(|text| ports(text, None)), [(5000, 5000), (1, 2), (0, 9898)].map(Some));
        assert_eq!(["80", "8080:http"].map(|text| ports(text, Some(&service))), [(80, 9898), (8080, 9898)].map(Some));
        assert_eq!(["", "0", "70000", "a:1", "1:2:3", "other"].map(|text| ports(text, None)), [None; 6]);
    }
}
