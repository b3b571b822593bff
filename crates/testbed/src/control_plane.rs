//! The Kubernetes processes of a fleet: one etcd, and an API server and a controller manager for each cluster.

use anyhow::Context;
use serde_json::Value;

use crate::{Fleet, HUB, Site, free_port, pki};

/// A process, and its folder in the fleet's state.
pub const HUB_ETCD: &str = "hub-etcd";

const HUB_CONTROLLERS: &str =
    "namespace,garbagecollector,serviceaccount-token,ttl-after-finished,clusterrole-aggregation";
/// No kubelet reports in, so the controllers that would then declare the nodes dead stay off.
const MEMBER_CONTROLLERS: &str = "*,-nodelifecycle,-nodeipam,-ttl";
const IDLE_MEMBER_CONTROLLERS: &str =
    "namespace,garbagecollector,serviceaccount,serviceaccount-token,clusterrole-aggregation";

impl Fleet {
    /// Calls the JSON gateway of the shared etcd. `method` is a word such as `range` or `put`.
    pub async fn call_etcd(&self, method: &str, request: &Value) -> anyhow::Result<Value> {
        let url = self.processes.argument("etcd", "--listen-client-urls")?;
        let etcd = Site::at(url.rsplit(':').next().context("etcd has no port")?.parse()?)?;
        Ok(serde_json::from_str(&etcd.call(&format!("/v3/kv/{method}"), &[], Some(request)).await?)?)
    }

    /// Returns its client URL.
    pub(crate) fn start_etcd(&self, name: &str) -> anyhow::Result<String> {
        let (clients, peers) =
            (format!("http://127.0.0.1:{}", free_port()?), format!("http://127.0.0.1:{}", free_port()?));
        let args = vec![
            format!("--data-dir={}", self.state().join(name).display()),
            format!("--listen-client-urls={clients}"),
            format!("--advertise-client-urls={clients}"),
            format!("--listen-peer-urls={peers}"),
        ];
        self.processes.start(name, &self.tool("etcd"), args)?;
        Ok(clients)
    }

    /// `index` gives each cluster a Service range of its own, as real ones have.
    pub(crate) async fn start_cluster(&self, name: &str, index: usize, etcd: &str) -> anyhow::Result<()> {
        let (keys, port) = (self.state().join(name), free_port()?);
        let kubeconfig = pki::create(&keys, name, &format!("https://127.0.0.1:{port}"))?;
        pki::write_private(&self.kubeconfig(name), &serde_yaml::to_string(&kubeconfig)?)?;
        let keys = keys.display();

        // The hub only stores objects: nothing there may wait for a controller, or call a propagated webhook.
        let hub_only = ",StorageObjectInUseProtection,MutatingAdmissionWebhook,ValidatingAdmissionWebhook";
        let (server, is_dedicated) = (format!("{name}-apiserver"), name == HUB && !self.options.host_mode);
        let mut args = vec![
            format!("--etcd-servers={etcd}"),
            format!("--etcd-prefix=/{name}"),
            format!("--secure-port={port}"),
            "--bind-address=127.0.0.1".to_owned(),
            "--advertise-address=127.0.0.1".to_owned(),
            "--endpoint-reconciler-type=none".to_owned(),
            format!("--service-cluster-ip-range=10.{}.0.0/16", 96 + index),
            "--authorization-mode=RBAC".to_owned(),
            "--allow-privileged=true".to_owned(),
            format!(
                "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition{}",
                if is_dedicated { hub_only } else { "" }
            ),
            format!("--tls-cert-file={keys}/tls.crt"),
            format!("--tls-private-key-file={keys}/tls.key"),
            format!("--client-ca-file={keys}/ca.crt"),
            format!("--service-account-issuer=https://{name}"),
            format!("--service-account-key-file={keys}/sa.pub"),
            format!("--service-account-signing-key-file={keys}/sa.key"),
        ];
        args.extend((name == HUB && !is_dedicated).then(|| "--service-account-max-token-expiration=24h".to_owned()));
        self.processes.start(&server, &self.tool("kube-apiserver"), args)?;
        let kube = self.kube(name).await?;
        self.wait_on(&["etcd", &server], async || kube.text("/readyz").await.map(drop)).await?;

        let controllers = match (is_dedicated, self.options.workloads) {
            (true, _) => HUB_CONTROLLERS,
            (_, true) => MEMBER_CONTROLLERS,
            (_, false) => IDLE_MEMBER_CONTROLLERS,
        };
        let args = vec![
            format!("--kubeconfig={}", self.kubeconfig(name).display()),
            format!("--controllers={controllers}"),
            "--leader-elect=false".to_owned(),
            "--secure-port=0".to_owned(),
            // The guard knows a host's controllers by their names.
            format!("--use-service-account-credentials={}", name == HUB && !is_dedicated),
            "--kube-api-qps=200".to_owned(),
            "--kube-api-burst=400".to_owned(),
            format!("--root-ca-file={keys}/ca.crt"),
            format!("--service-account-private-key-file={keys}/sa.key"),
        ];
        self.processes.start(&format!("{name}-controllers"), &self.tool("kube-controller-manager"), args)
    }
}
