//! A kubeconfig from a Secret. Whoever wrote it must not get to run a command in the hub's pod, or read its files.

use anyhow::{Context, anyhow, bail, ensure};
use eskadra_api::condition::quoted;
use eskadra_runtime::kubeconfig::{Loaded, resolve};
use serde_json::{Value, json};

const OF_CLUSTER: [&str; 3] = ["server", "certificate-authority-data", "tls-server-name"];
const OF_USER: [&str; 3] = ["client-certificate-data", "client-key-data", "token"];

/// No message quotes a value.
pub(super) async fn read(text: &str) -> anyhow::Result<Loaded> {
    let file = serde_json::from_value(inline_part(text)?).map_err(|_| anyhow!("a field has the wrong type"))?;
    resolve(file, None).await.map_err(|_| anyhow!("its address, certificates or key cannot be read"))
}

/// The current context's cluster and user, if they have nothing but what is known to be harmless.
fn inline_part(text: &str) -> anyhow::Result<Value> {
    let file: Value = serde_yaml::from_str(text).map_err(|_| anyhow!("it is not YAML"))?;
    let entry = |what: &str, name: &Value| {
        let found = file[format!("{what}s")].as_array().into_iter().flatten().find(|entry| entry["name"] == *name);
        found.and_then(|entry| entry[what].as_object()).with_context(|| format!("it has no current {what}"))
    };
    let context = Value::from(entry("context", &file["current-context"])?.clone());
    let part = |what: &str, allowed: &[&str]| {
        let mut fields = entry(what, &context[what])?.clone();
        fields.retain(|name, value| name != "extensions" && !value.is_null() && *value != "" && *value != false);
        if let Some(name) = fields.keys().find(|name| !allowed.contains(&name.as_str())) {
            bail!("its {what} has {}, and may have only {}", quoted(name), allowed.join(", "));
        }
        Ok(Value::from(fields))
    };
    let (cluster, user) = (part("cluster", &OF_CLUSTER)?, part("user", &OF_USER)?);
    ensure!(
        cluster["server"].as_str().is_some_and(|url| url.starts_with("https://")),
        "its server is not an https:// URL"
    );
    Ok(json!({
        "current-context": "member",
        "contexts": [{"name": "member", "context": {"cluster": "member", "user": "member"}}],
        "clusters": [{"name": "member", "cluster": cluster}],
        "users": [{"name": "member", "user": user}],
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(cluster: &str, user: &str) -> Result<Value, String> {
        let text = format!(
            "current-context: a\ncontexts: [{{name: a, context: {{cluster: c, user: u}}}}]\n\
             clusters: [{{name: c, cluster: {{{cluster}}}}}]\nusers: [{{name: other, user: {{exec: {{}}}}}}, {{name: u, user: {{{user}}}}}]"
        );
        inline_part(&text).map_err(|error| error.to_string())
    }

    #[test]
    fn only_inline_data_is_taken() {
        let server = "server: 'https://c.example'";
        assert_eq!(
            read(server, "token: t, tokenFile: ''").unwrap()["users"],
            json!([{"name": "member", "user": {"token": "t"}}])
        );
        for field in ["exec", "auth-provider", "tokenFile", "client-certificate", "client-key", "as", "new-field"] {
            let refusal = read(server, &format!("token: hunter2, {field}: hunter2")).unwrap_err();
            assert!(refusal.contains(field) && !refusal.contains("hunter2"), "{refusal}");
        }
        for field in ["certificate-authority: /a", "proxy-url: 'http://a'", "insecure-skip-tls-verify: true"] {
            assert!(read(&format!("{server}, {field}"), "").unwrap_err().starts_with("its cluster has"), "{field}");
        }
        assert!(read("server: 'http://c.example'", "").unwrap_err().contains("https://"));
        assert_eq!(read(server, "token: [hunter2").unwrap_err(), "it is not YAML");
    }
}
