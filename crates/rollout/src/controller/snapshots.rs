//! Keeps the snapshots that revisions are made of, each under its digest.
//!
//! Any of them may hold a Secret's values, so all are Secrets. They are in the system namespace, where those whose
//! changes are staged can neither read others' overrides nor edit what a held cluster runs.

use std::collections::BTreeSet;
use std::io::{Read, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use eskadra_api::keys::{SYSTEM_NAMESPACE, label};
use eskadra_api::{ObjectKey, TemplateKey, kinds};
use eskadra_runtime::ApiError;
use eskadra_state::{State, StoredSnapshot};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::Snapshot;

const PREFIX: &str = "eskadra-part-";
/// A template and its overrides each fit into etcd.
const MAX_BYTES: u64 = 32 << 20;

pub fn key(digest: &str) -> ObjectKey {
    ObjectKey::namespaced(SYSTEM_NAMESPACE, &format!("{PREFIX}{digest}"))
}

fn secret(digest: &str, snapshot: &Snapshot) -> serde_json::Result<Value> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    let gzipped = encoder.write_all(&serde_json::to_vec(snapshot)?).and_then(|()| encoder.finish());
    let key = key(digest);
    Ok(json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"namespace": key.namespace, "name": key.name, "labels": {label::REVISION_SNAPSHOT: "true"}},
        "type": label::REVISION_SNAPSHOT,
        "immutable": true,
        "data": {StoredSnapshot::ENTRY: BASE64_STANDARD.encode(gzipped.map_err(serde_json::Error::io)?)},
    }))
}

/// Whoever may write a binding can name any digest, so it must be a snapshot of the template that it is wanted for.
pub fn open(stored: &StoredSnapshot, template: &TemplateKey) -> Option<Snapshot> {
    let mut json = Vec::new();
    GzDecoder::new(&*stored.gzipped).take(MAX_BYTES).read_to_end(&mut json).ok()?;
    serde_json::from_slice(&json).ok().filter(|snapshot: &Snapshot| snapshot.key() == *template)
}

pub(super) fn exists(state: &State, digest: &str) -> bool {
    state.snapshots.get(&key(digest)).is_some()
}

pub(super) fn load(state: &State, digest: &str, template: &TemplateKey) -> Option<Snapshot> {
    open(&*state.snapshots.get(&key(digest))?, template)
}

pub(super) async fn store(state: &State, digest: &str, snapshot: &Snapshot) -> Result<(), ApiError> {
    if exists(state, digest) {
        return Ok(());
    }
    match state.snapshots.create(&key(digest), &secret(digest, snapshot)?).await {
        // Workloads that share a dependency store it at the same moment.
        Err(error) if error.is_conflict() => Ok(()),
        created => created.map(drop).map_err(|error| error.redacted(&kinds::SECRET.group_kind())),
    }
}

pub(super) fn all(state: &State) -> BTreeSet<String> {
    state
        .snapshots
        .list(None)
        .iter()
        .filter_map(|snapshot| Some(snapshot.key.name.strip_prefix(PREFIX)?.to_owned()))
        .collect()
}

pub(super) async fn delete(state: &State, digest: &str) -> Result<(), ApiError> {
    let Some(stored) = state.snapshots.get(&key(digest)) else { return Ok(()) };
    // The reply to a Secret's deletion is no Secret.
    state.snapshots.client().delete(&stored.key, &stored.uid, None).await.map(drop)
}
