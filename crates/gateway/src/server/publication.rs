//! Works out where the gateway is reached, and says so on the hub.

use std::net::{IpAddr, SocketAddr};

use anyhow::Context;
use eskadra_api::{ObjectKey, kinds};
use eskadra_runtime::Server;
use serde_json::{Value, json};

use super::Settings;
use super::keys::Keys;
use crate::address::{self, Address, HUB_HOST};

/// The Service in front of the gateway, in the cluster that it runs on.
pub struct HostService {
    pub host: Server,
    pub key: ObjectKey,
}

/// Returns the address for programs beside the gateway, or `None` while a load balancer has none for anybody else.
pub(super) async fn publish(
    hub: &Server,
    settings: &Settings,
    listener: SocketAddr,
    keys: &Keys,
) -> anyhow::Result<Option<Address>> {
    let service = match &settings.service {
        Some(HostService { host, key }) => {
            let found = host
                .api(&kinds::SERVICE)
                .get_as::<Value>(key)
                .await
                .with_context(|| format!("cannot read the Service {key}"))?;
            Some(found.with_context(|| format!("the Service {key} does not exist"))?)
        }
        None => None,
    };
    let url = match (&settings.url, &service) {
        (Some(url), _) => url.clone(),
        (None, Some(service)) => match outside_url(service) {
            Some(url) => url,
            None => return Ok(None),
        },
        (None, None) if listener.ip().is_unspecified() => format!("https://{HUB_HOST}:{}", listener.port()),
        (None, None) => format!("https://{listener}"),
    };
    let wanted = Address { url, ca_bundle: keys.ca_bundle.clone(), server_name: keys.server_name.clone() };
    let write = async {
        if Address::read(hub).await?.as_ref() != Some(&wanted) {
            let metadata = json!({"namespace": address::key().namespace, "name": address::key().name});
            hub.apply(
                &kinds::CONFIG_MAP,
                &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": wanted}),
            )
            .await?;
            tracing::info!(url = wanted.url, "published the gateway's address");
        }
        anyhow::Ok(())
    };
    write.await.context("cannot publish the gateway's address")?;
    Ok(Some(wanted.seen_from(hub, service.as_ref().map(inside_url).as_deref())))
}

fn inside_url(service: &Value) -> String {
    let [namespace, name] = ["namespace", "name"].map(|field| service["metadata"][field].as_str().unwrap_or_default());
    format!("https://{name}.{namespace}.svc:{}", service["spec"]["ports"][0]["port"])
}

fn outside_url(service: &Value) -> Option<String> {
    let port = &service["spec"]["ports"][0];
    match service["spec"]["type"].as_str() {
        Some("LoadBalancer") => {
            let ingress = &service["status"]["loadBalancer"]["ingress"][0];
            let host = ingress["hostname"].as_str().or(ingress["ip"].as_str())?;
            let host =
                if host.parse().is_ok_and(|ip: IpAddr| ip.is_ipv6()) { format!("[{host}]") } else { host.to_owned() };
            Some(format!("https://{host}:{}", port["port"]))
        }
        // Whoever reaches the hub at a node reaches the gateway there too.
        Some("NodePort") => Some(format!("https://{HUB_HOST}:{}", port["nodePort"])),
        _ => Some(inside_url(service)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_type_of_service_gives_its_url() {
        let url = |type_: &str, ingress: Value| {
            let spec = json!({"type": type_, "ports": [{"port": 443, "nodePort": 30444}]});
            let status = json!({"loadBalancer": {"ingress": ingress}});
            outside_url(
                &json!({"metadata": {"namespace": "system", "name": "gateway"}, "spec": spec, "status": status}),
            )
        };
        assert_eq!(url("ClusterIP", json!([])).unwrap(), "https://gateway.system.svc:443");
        assert_eq!(url("NodePort", json!([])).unwrap(), "https://{hub}:30444");
        assert_eq!(url("LoadBalancer", json!([{"ip": "fd00::1"}])).unwrap(), "https://[fd00::1]:443");
        assert_eq!(url("LoadBalancer", json!([])), None);
    }
}
