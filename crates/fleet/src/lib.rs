//! Membership and failover: the identities that let the hub and a member reach each other, a member's taints, and
//! when workloads leave it.
//!
//! [`controller`] and [`join`] read and write. The rest are plain functions.

pub mod controller;
pub mod drain;
pub mod failover;
pub mod join;
pub mod left_behind;
pub mod pull;
pub mod push;
pub mod recovery;
pub mod taints;

use eskadra_api::{ApiKind, ObjectKey, keys, kinds};
use serde_json::{Value, json};

/// An object to write, with its kind.
pub type Manifest = (&'static ApiKind, Value);

/// The reference that makes the garbage collector delete an object along with this one.
pub fn owned_by(kind: &ApiKind, name: &str, uid: &str) -> Value {
    json!([{"apiVersion": kind.api_version(), "kind": kind.kind, "name": name, "uid": uid}])
}

/// A namespace of the hub's own.
pub fn system_namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {keys::label::SYSTEM: "true"}}})
}

fn manifest(kind: &'static ApiKind, key: &ObjectKey, mut object: Value) -> Manifest {
    object["apiVersion"] = json!(kind.api_version());
    object["kind"] = json!(kind.kind);
    object["metadata"]["name"] = json!(key.name);
    if let Some(namespace) = key.namespace() {
        object["metadata"]["namespace"] = json!(namespace);
    }
    (kind, object)
}

/// A role and its binding, both named after the account; cluster-wide without a `namespace`.
fn grant(account: &ObjectKey, namespace: Option<&str>, rules: &[Value]) -> [Manifest; 2] {
    let (role, key) = (kinds::ROLE.of(namespace), ObjectKey::new(namespace, &account.name));
    let binding = json!({
        "roleRef": {"apiGroup": role.group, "kind": role.kind, "name": account.name},
        "subjects": [{"kind": "ServiceAccount", "namespace": account.namespace, "name": account.name}],
    });
    [manifest(role, &key, json!({"rules": rules})), manifest(kinds::ROLE_BINDING.of(namespace), &key, binding)]
}

/// A Secret that the cluster fills with a token for the account, good for as long as both exist.
fn token_secret(key: &ObjectKey, account: &ObjectKey) -> Manifest {
    let metadata = json!({"annotations": {"kubernetes.io/service-account.name": account.name}});
    manifest(&kinds::SECRET, key, json!({"metadata": metadata, "type": "kubernetes.io/service-account-token"}))
}
