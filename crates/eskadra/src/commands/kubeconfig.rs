//! `eskadra kubeconfig`: writes an administrator's kubeconfig for a dedicated hub, from what its host holds; or the
//! caller's own for the gateway.

use std::io::Write;
use std::net::Ipv6Addr;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use eskadra_api::{ObjectKey, annotation, kinds};
use eskadra_gateway::client::Client;
use eskadra_runtime::secrets::Secret;
use eskadra_runtime::{Server, kubeconfig};
use kube::config::Kubeconfig;
use serde_json::{Value, json};

use super::{DEADLINE, parse};
use crate::terminal::{remark, say, warn};

const FORWARDED: &str = "https://127.0.0.1:6443";

#[derive(clap::Args)]
pub struct Options {
    /// The host's kubeconfig; with --member or --search, the hub's [default: $KUBECONFIG or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The context to use in it [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// The namespace of the release.
    #[arg(long, short, value_name = "NAME", default_value = "eskadra-system")]
    namespace: String,
    /// What the names of the release's objects start with.
    #[arg(long, value_name = "PREFIX", default_value = "eskadra")]
    name: String,
    /// Write one for this member's whole API, through the gateway, with your credentials for the hub.
    #[arg(long, value_name = "NAME", value_parser = parse::cluster_name, conflicts_with_all = ["namespace", "name", "search"])]
    member: Option<String>,
    /// The same for searches across the members.
    #[arg(long, conflicts_with_all = ["namespace", "name"])]
    search: bool,
    /// Where you reach the hub, or the gateway [default: hub.apiserver.url, or else the address of its Service]
    #[arg(long, value_name = "URL", value_parser = parse::server_url)]
    server: Option<String>,
    /// The file to write, or - for standard output [default: hub.kubeconfig, MEMBER.kubeconfig or search.kubeconfig]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// All that a kubeconfig of one context has.
struct Entries {
    context: String,
    cluster: Value,
    user: Value,
    namespace: Option<String>,
    /// Completes "Wrote FILE, for".
    about: String,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let subject = options.member.as_deref().or(options.search.then_some("search"));
    let Entries { context, cluster, user, namespace, about } = match subject {
        Some(subject) => for_gateway(&options, subject).await?,
        None => for_hub(&options).await?,
    };
    let mut pair = json!({"cluster": context, "user": context});
    namespace.into_iter().for_each(|namespace| pair["namespace"] = json!(namespace));
    let text = serde_yaml::to_string(&json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": context,
        "clusters": [{"name": context, "cluster": cluster}],
        "users": [{"name": context, "user": user}],
        "contexts": [{"name": context, "context": pair}],
    }))?;
    let output = options.output.clone().unwrap_or_else(|| format!("{}.kubeconfig", subject.unwrap_or("hub")).into());
    if output == Path::new("-") {
        say(text.trim_end());
        return Ok(());
    }
    write(&output, &text, &context).with_context(|| format!("cannot write {}", output.display()))?;
    say(&format!("Wrote {}, for {about}.", output.display()));
    Ok(())
}

async fn for_gateway(options: &Options, subject: &str) -> anyhow::Result<Entries> {
    // Files that it names are found from any folder only if its own path is absolute.
    let path = options.kubeconfig.as_deref().map(std::path::absolute).transpose()?;
    let loaded = kubeconfig::HubLocation { path, context: options.context.clone() }.load().await?;
    let (hub, member) = (loaded.connect_to_hub()?.with_deadline(DEADLINE), options.member.as_deref());
    let mut cluster = eskadra_gateway::client::kubeconfig_cluster(&hub, options.server.as_deref(), member).await?;
    loaded.proxy.iter().for_each(|proxy| cluster["proxy-url"] = json!(proxy));
    let about = match member {
        Some(member) => {
            // A team may not read Clusters, and then learns of a slip at its first request.
            if let Ok(None) = hub.api(&kinds::CLUSTER).get(&ObjectKey::cluster_scoped(member)).await {
                anyhow::bail!("the fleet has no member {member}");
            }
            // kubectl would not show this refusal, as it comes while kubectl looks for the kinds.
            let try_it = async {
                let gateway = Client::connect(&hub, options.server.as_deref()).await?;
                anyhow::Ok(gateway.proxy(member).get_text("/version", "*/*").await?)
            };
            if let Err(error) = try_it.await {
                warn(&format!("it does not work yet: {}", eskadra_runtime::describe(error.as_ref())));
            }
            format!("{member}, which will know you as eskadra:{}", hub.whoami().await?)
        }
        None => "searches across the members".to_owned(),
    };
    let (user, namespace) = (json!(loaded.config.auth_info), Some(loaded.config.default_namespace));
    Ok(Entries { context: format!("eskadra-gateway-{subject}"), cluster, user, namespace, about })
}

async fn for_hub(options: &Options) -> anyhow::Result<Entries> {
    let connect = async {
        kubeconfig::load(options.kubeconfig.as_deref(), options.context.as_deref()).await?.connect(Server::host)
    };
    let host = connect.await.context("cannot use the host's kubeconfig")?.with_deadline(DEADLINE);
    let (namespace, name) = (&options.namespace, &options.name);
    let secret_key = |role: &str| ObjectKey::namespaced(namespace, &format!("{name}-{role}"));
    let read = async |key: ObjectKey| {
        Secret::read(&host, &key).await?.with_context(|| format!("the Secret {key} does not exist yet"))
    };
    let encoded = |secret: &Secret, entry| secret.text(entry).map(|text| BASE64_STANDARD.encode(text));

    let service = host.api(&kinds::SERVICE).get_as::<Value>(&secret_key("apiserver")).await?;
    let service = service.with_context(|| {
        format!("this cluster has no Service {}, and so no dedicated hub there", secret_key("apiserver"))
    })?;
    let noted = |key| eskadra_interpreter::fields::annotation(&service, key);
    let url = match options.server.as_deref().or(noted(annotation::HUB_URL)) {
        Some(url) => url.to_owned(),
        None => address(&host, &service).await?,
    };
    let mut cluster = json!({"server": url});
    let serving = match noted(annotation::SERVING_SECRET).filter(|_| Some(url.as_str()) == noted(annotation::HUB_URL)) {
        Some(users_own) => ObjectKey::namespaced(namespace, users_own),
        None => {
            // With the Service's name, the certificate holds for whichever address leads there.
            cluster["tls-server-name"] = json!(format!("{name}-apiserver.{namespace}.svc"));
            secret_key("apiserver")
        }
    };
    if let Some(ca) = encoded(&read(serving).await?, "ca.crt") {
        cluster["certificate-authority-data"] = json!(ca);
    }
    let admin = read(secret_key("admin")).await?;
    let validity = eskadra_pki::Validity::of(&admin.text("tls.crt").unwrap_or_default());
    let until = validity.with_context(|| format!("cannot use the Secret {}", secret_key("admin")))?.until;

    let context = format!("{name}-hub");
    let user =
        json!({"client-certificate-data": encoded(&admin, "tls.crt"), "client-key-data": encoded(&admin, "tls.key")});
    let about = format!("the hub at {url}. It is good until {}", humantime::format_rfc3339_seconds(until));
    Ok(Entries { context, cluster, user, namespace: None, about })
}

async fn address(host: &Server, service: &Value) -> anyhow::Result<String> {
    let (metadata, port) = (&service["metadata"], &service["spec"]["ports"][0]);
    match service["spec"]["type"].as_str() {
        Some("LoadBalancer") => {
            let ingress = &service["status"]["loadBalancer"]["ingress"][0];
            let found = ingress["hostname"].as_str().or(ingress["ip"].as_str());
            Ok(url(
                found.context("the hub's load balancer has no address yet; try again, or give --server")?,
                &port["port"],
            ))
        }
        Some("NodePort") => {
            let nodes: Vec<Value> = host.api(&kinds::NODE).list_as(None).await?;
            Ok(url(node_address(&nodes).context("no node of the host is Ready; give --server")?, &port["nodePort"]))
        }
        _ => {
            let [namespace, name] = ["namespace", "name"].map(|field| metadata[field].as_str().unwrap_or_default());
            let forward = format!("kubectl port-forward --namespace {namespace} service/{name} 6443:{}", port["port"]);
            remark(&format!("The hub has no address outside its host. Keep this running there: {forward}"));
            Ok(FORWARDED.to_owned())
        }
    }
}

fn node_address(nodes: &[Value]) -> Option<&str> {
    fn of_type<'a>(node: &'a Value, list: &str, type_: &str) -> Option<&'a Value> {
        node["status"][list].as_array()?.iter().find(|entry| entry["type"] == type_)
    }
    let ready = || {
        nodes.iter().filter(|node| of_type(node, "conditions", "Ready").is_some_and(|ready| ready["status"] == "True"))
    };
    ["ExternalIP", "InternalIP"]
        .iter()
        .find_map(|type_| ready().find_map(|node| of_type(node, "addresses", type_)?["address"].as_str()))
}

fn url(host: &str, port: &Value) -> String {
    if host.parse::<Ipv6Addr>().is_ok() { format!("https://[{host}]:{port}") } else { format!("https://{host}:{port}") }
}

/// Replaces nothing but an earlier file of ours, and is never readable by others.
fn write(path: &Path, text: &str, context: &str) -> anyhow::Result<()> {
    use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
    if path.metadata().is_ok_and(|found| found.len() > 0) {
        let is_ours = |file: Kubeconfig| file.contexts.iter().map(|named| named.name.as_str()).eq([context]);
        ensure!(Kubeconfig::read_from(path).is_ok_and(is_ours), "it holds something else, which would be lost");
    }
    let mut file = std::fs::OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path)?;
    if file.metadata()?.is_file() {
        file.set_permissions(PermissionsExt::from_mode(0o600))?;
    }
    Ok(file.write_all(text.as_bytes())?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ready_node_with_an_outside_address_is_preferred() {
        let node = |ready, type_, address| json!({"status": {"conditions": [{"type": "Ready", "status": ready}], "addresses": [{"type": type_, "address": address}]}});
        let nodes =
            [node("False", "ExternalIP", "a"), node("True", "InternalIP", "b"), node("True", "ExternalIP", "c")];
        assert_eq!([1, 2, 3].map(|count| node_address(&nodes[..count])), [None, Some("b"), Some("c")]);
        assert_eq!(url("fd00::1", &json!(443)), "https://[fd00::1]:443");
    }
}
