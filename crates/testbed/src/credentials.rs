//! Kubeconfigs and tokens other than the administrator's certificate.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::Kube;

pub fn read_kubeconfig(path: &Path) -> Result<Value> {
    Ok(serde_yaml::from_slice(&std::fs::read(path)?)?)
}

/// Copies a kubeconfig, with the values at some JSON pointers replaced.
pub fn edited_kubeconfig<'a>(
    from: &Path,
    to: &Path,
    edits: impl IntoIterator<Item = (&'a str, Value)>,
) -> Result<PathBuf> {
    let mut kubeconfig = read_kubeconfig(from)?;
    for (pointer, value) in edits {
        *kubeconfig.pointer_mut(pointer).context("no such field")? = value;
    }
    std::fs::write(to, kubeconfig.to_string())?;
    Ok(to.to_owned())
}

pub async fn request_token(kube: &Kube, namespace: &str, account: &str) -> Result<String> {
    let reply = kube
        .post(&format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"), &json!({"spec": {}}))
        .await?;
    Ok(reply["status"]["token"].as_str().context("no token")?.to_owned())
}

/// A ServiceAccount in the namespace `default`, and what gives it every right.
pub fn administrator(name: &str) -> [Value; 2] {
    let grant = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": name},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "namespace": "default", "name": name}],
    });
    [json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"namespace": "default", "name": name}}), grant]
}

/// Makes an [`administrator`], and returns its token.
pub(crate) async fn new_administrator(kube: &Kube, name: &str) -> Result<String> {
    for object in administrator(name) {
        kube.apply(&object, "default").await?;
    }
    request_token(kube, "default", name).await
}
