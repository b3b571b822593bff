//! `eskadra token create`: registers a pull member, and prints what its agent needs to get in.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use eskadra_api::cluster::{Cluster, ClusterSpec, SyncMode};
use eskadra_api::{MetaExt, ObjectKey, TemplateKey, annotation, kinds, names};
use eskadra_fleet::{Manifest, owned_by, pull, system_namespace};
use eskadra_runtime::kubeconfig::{Loaded, encode_pem};
use eskadra_runtime::secrets::Secret;
use eskadra_runtime::{Server, Token};
use eskadra_state::hub_record;
use serde_json::{Value, json};

use crate::commands::{DEADLINE, MemberOptions, parse, read_ca, wait_for};
use crate::kubeconfig::HubOptions;
use crate::terminal::{remark, say};

/// A hub that issues no token for this long gets a reserve token, or an agent could not be away for weeks.
const LONG_ENOUGH: Duration = Duration::from_secs(90 * 24 * 3600);

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    member: MemberOptions,
    #[command(flatten)]
    hub: HubOptions,
    /// How long the token can be used.
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = parse::token_ttl)]
    ttl: Duration,
    /// Where the agent reaches the hub [default: the address in the hub's kubeconfig]
    #[arg(long, value_name = "URL", value_parser = parse::server_url)]
    hub_url: Option<String>,
    /// The CA that vouches for that address [default: the CA and the server name in the hub's kubeconfig]
    #[arg(long, value_name = "FILE")]
    hub_ca_file: Option<PathBuf>,
    /// The agent's chart, as helm should find it.
    #[arg(long, value_name = "CHART", default_value = "charts/eskadra-agent")]
    chart: String,
    /// Print the chart's values instead, for `helm install --values`.
    #[arg(long, short, value_enum)]
    output: Option<Output>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Json,
}

pub(super) async fn run(options: Options) -> anyhow::Result<()> {
    let kubeconfig = options.hub.load().await?;
    let hub = kubeconfig.connect_to_hub()?.with_deadline(DEADLINE);
    hub_record::read(&hub).await?;
    let address = options.address(&kubeconfig)?;
    let cluster = register(&hub, &options.member).await?;
    let token = issue(&hub, &cluster, options.ttl).await?;

    let name = cluster.name();
    let expiry = token.expiry().map(|expiry| format!(", until {expiry}")).unwrap_or_default();
    remark(&format!("The token lets one cluster join as {name}{expiry}. Keep it secret until it is used."));
    if ["//localhost", "//127.", "//[::1]"]
        .iter()
        .any(|local| address["url"].as_str().is_some_and(|url| url.contains(local)))
    {
        remark("warning: the hub's address is a loopback one, which no pod can reach; give --hub-url");
    }
    let values = json!({"clusterName": name, "hub": address, "joinToken": token.expose()});
    say(&match options.output {
        Some(Output::Json) => format!("{values:#}"),
        None => {
            remark("Run this with the member's kubeconfig:\n");
            helm_line(&options.chart, &values)?
        }
    });
    Ok(())
}

impl Options {
    /// The `hub` of the agent chart's values.
    fn address(&self, kubeconfig: &Loaded) -> anyhow::Result<Value> {
        let url = self.hub_url.clone().unwrap_or_else(|| kubeconfig.url());
        let (ca, server_name) = match (&self.hub_ca_file, &kubeconfig.config.root_cert) {
            (Some(file), _) => (read_ca(file)?, None),
            (None, Some(ca)) => (encode_pem(ca), kubeconfig.config.tls_server_name.as_deref()),
            (None, None) => {
                anyhow::bail!("the hub's kubeconfig names no CA for the agent to check; give --hub-ca-file")
            }
        };
        Ok(json!({"url": url, "caBundle": BASE64_STANDARD.encode(ca), "serverName": server_name.unwrap_or_default()}))
    }
}

/// The agent cannot label its Cluster, so this is where that is done.
async fn register(hub: &Server, member: &MemberOptions) -> anyhow::Result<Cluster> {
    let (clusters, name) = (hub.api(&kinds::CLUSTER), &member.name);
    wait_for("the Cluster to stop changing", async || {
        let existing = clusters.get_as::<Cluster>(&member.key()).await?;
        let written = match &existing {
            Some(cluster) => {
                ensure!(cluster.spec.sync_mode == SyncMode::Pull, "the name {name} is taken by a push member");
                ensure!(cluster.leaving().is_none(), "{name} is leaving the fleet; wait until its Cluster is gone");
                clusters.replace(&member.key(), &member.describe(cluster.clone())).await
            }
            None => {
                clusters
                    .create(
                        None,
                        &member.new_cluster(ClusterSpec { sync_mode: SyncMode::Pull, ..ClusterSpec::default() }),
                    )
                    .await
            }
        };
        match written {
            Err(error) if error.is_conflict() => Ok(None),
            written => Ok(Some(written.context("cannot register the Cluster")?.parse()?)),
        }
    })
    .await
}

/// Gives the member its two identities, and returns a token for the one that joins.
async fn issue(hub: &Server, cluster: &Cluster, ttl: Duration) -> anyhow::Result<Token> {
    let (name, accounts) = (cluster.name(), hub.api(&kinds::SERVICE_ACCOUNT));
    let owner = owned_by(&kinds::CLUSTER, name, cluster.metadata.uid());
    let apply = async |(kind, mut object): Manifest| {
        object["metadata"]["ownerReferences"] = owner.clone();
        hub.apply(kind, &object).await.map(drop).with_context(|| format!("cannot apply {}", TemplateKey::of(&object)))
    };

    // Tokens die with their account: earlier join tokens, and those of an earlier member whose account outlived it.
    accounts.delete_named(&names::join_account(name)).await?;
    let agent = names::agent_account(name);
    if accounts.get_as::<Value>(&agent).await?.is_none_or(|found| found["metadata"]["ownerReferences"] != owner) {
        accounts.delete_named(&agent).await?;
        hub.api(&kinds::SECRET).delete_named(&names::reserve_token(name)).await?;
    }
    hub.apply(&kinds::NAMESPACE, &system_namespace(&names::execution_namespace(name))).await?;
    for manifest in pull::agent(name).into_iter().chain(pull::joiner(name)) {
        apply(manifest).await?;
    }

    let request =
        async |account: &ObjectKey, lifetime| hub.request_token(account, lifetime).await.context("cannot get a token");
    if request(&names::join_account(name), LONG_ENOUGH).await?.lifetime() < Some(LONG_ENOUGH) {
        apply(pull::reserve(name)).await?;
        wait_for("the hub to issue a reserve token", async || {
            Ok(Secret::read(hub, &names::reserve_token(name)).await?.and_then(|secret| secret.text("token")))
        })
        .await?;
    }
    let token = request(&names::join_account(name), ttl).await?;
    let expiry = token.expiry().map(|expiry| expiry.to_string());
    accounts.merge_patch(&names::join_account(name), &annotation::EXPIRES.patch(expiry.as_ref())).await?;
    Ok(token)
}

/// Each string of `values`, with its dotted path.
fn leaves(values: &Value) -> Vec<(String, &str)> {
    let mut found = Vec::new();
    for (key, value) in values.as_object().into_iter().flatten() {
        found.extend(value.as_str().map(|text| (key.clone(), text)));
        found.extend(leaves(value).into_iter().map(|(path, text)| (format!("{key}.{path}"), text)));
    }
    found
}

fn helm_line(chart: &str, values: &Value) -> anyhow::Result<String> {
    // The member may have the release already, from before an unjoin, and with values of its own.
    let verb = "upgrade --install --reset-then-reuse-values";
    let mut line =
        format!("helm {verb} eskadra-agent {} --namespace eskadra-agent --create-namespace", shlex::try_quote(chart)?);
    for (path, text) in leaves(values) {
        let setting = format!("{path}={}", text.replace('\\', r"\\").replace(',', r"\,"));
        line += &format!(" --set-string {}", shlex::try_quote(&setting)?);
    }
    Ok(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_helm_line_keeps_text_as_text() {
        let values = json!({"clusterName": "1", "hub": {"url": "https://hub/a,b;$(c)'"}});
        let words = shlex::split(&helm_line("my charts/agent", &values).unwrap()).unwrap();
        assert_eq!(words[4..6], ["eskadra-agent", "my charts/agent"]);
        assert_eq!(words[9..], ["--set-string", "clusterName=1", "--set-string", r"hub.url=https://hub/a\,b;$(c)'"]);
    }
}
