//! A restore into the chart's etcd, and a hub on an etcd of the user's own.

use anyhow::{Result, ensure};
use eskadra_testbed::install::{HOST, HUB_NAMESPACE};
use eskadra_testbed::{HUB, checkout, eventually, output_of, progress};
use tokio::process::Command;

use crate::{NAMESPACE, Test};

/// The test's own end of the bridge between the clusters.
const BRIDGE: &str = "10.99.0.1";

impl Test<'_> {
    pub(crate) async fn a_snapshot_is_restored(&self) -> Result<()> {
        progress("Saving a snapshot of etcd, scaling up, and restoring it");
        let access = self.0.access;
        let script = async |verb: &str| {
            let mut script = Command::new(checkout().join("hack/etcd-snapshot.sh"));
            script.env("KUBECONFIG", access.kubeconfig(HOST)).env("HELPER_IMAGE", "nginx:1.28");
            output_of(script.arg(verb).arg(access.dir.join("snapshot.db"))).await
        };
        let pods = async || {
            let mut found = String::new();
            for member in access.members() {
                found += &self.kubectl(&member, &format!("--namespace={NAMESPACE} get pods --output=name")).await?;
            }
            anyhow::Ok(found)
        };
        script("save").await?;
        self.scale(12).await?;
        self.expect_ready([6, 4, 2]).await?;
        let before = pods().await?;

        script("restore").await?;
        let replicas = format!("--namespace={NAMESPACE} get deployment nginx --output=jsonpath={{.spec.replicas}}");
        let restored = eventually(120, async || self.kubectl(HUB, &replicas).await).await?;
        ensure!(restored == "6", "the hub has {restored} replicas, and the snapshot 6");
        access.run_eskadra("recover begin").await?;
        self.kubectl(HOST, &format!("--namespace={HUB_NAMESPACE} scale deployment eskadra-hub --replicas=2")).await?;
        self.scale(12).await?;
        eventually(240, async || access.run_eskadra("recover finish").await).await?;
        self.expect_ready([6, 4, 2]).await?;
        ensure!(pods().await? == before, "the restore has replaced pods");
        self.scale(6).await?;
        self.expect_ready([3, 2, 1]).await
    }

    pub(crate) async fn runs_on_an_external_etcd(&mut self) -> Result<()> {
        let dir = self.0.access.dir.join("nodes");
        let signed =
            format!("-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:{BRIDGE}");
        for (name, more) in [("ca", ""), ("tls", signed.as_str())] {
            let words =
                format!("req -x509 -newkey rsa:2048 -noenc -subj /CN={name} -keyout {name}.key -out {name}.crt {more}");
            output_of(Command::new("openssl").args(words.split_whitespace()).current_dir(&dir)).await?;
        }
        let client = ["--cacert=ca.crt", "--cert=tls.crt", "--key=tls.key"];
        let url = format!("https://{BRIDGE}:2379");
        let mut etcd = Command::new("etcd");
        etcd.args([
            "--listen-client-urls",
            &url,
            "--advertise-client-urls",
            &url,
            "--data-dir=etcd",
            "--client-cert-auth",
        ]);
        etcd.args(["--trusted-ca-file=ca.crt", "--cert-file=tls.crt", "--key-file=tls.key"]);
        let log = std::fs::File::create(self.0.access.dir.join("logs/external-etcd.log"))?;
        let _etcd = etcd.current_dir(&dir).stderr(log).kill_on_drop(true).spawn()?;

        self.kubectl(HOST, &format!("create namespace {HUB_NAMESPACE}")).await?;
        let mut secret = self.0.access.kubectl(HOST);
        secret.args(["create", "secret", "generic", "own-etcd", "--namespace", HUB_NAMESPACE]).current_dir(&dir);
        output_of(secret.args(["ca.crt", "tls.crt", "tls.key"].map(|file| format!("--from-file={file}")))).await?;
        self.0.hub_values =
            vec![format!("--set=hub.etcd.external.endpoints={{{url}}},hub.etcd.external.secret=own-etcd")];
        self.install_and_deliver().await?;

        let mut list = Command::new("etcdctl");
        list.args(client).args(["--endpoints", &url, "get", "--prefix", "--keys-only", "/eskadra/deployments/"]);
        let keys = output_of(list.current_dir(&dir)).await?;
        ensure!(keys.contains(&format!("/{NAMESPACE}/nginx")), "the template is not in that etcd: {keys}");
        let own =
            self.kubectl(HOST, &format!("--namespace={HUB_NAMESPACE} get statefulsets,pvc --output=name")).await?;
        ensure!(own.is_empty(), "the chart runs an etcd as well: {own}");
        Ok(())
    }
}
