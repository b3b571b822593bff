//! How a part of a revision is stored.
//!
//! Any of them may hold a Secret's values, so all are Secrets. They are in the system namespace, where those whose
//! changes are staged can neither read others' overrides nor edit what a held cluster runs.

use std::io::{Read, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use eskadra_api::keys::{SYSTEM_NAMESPACE, label};
use eskadra_api::{ApiKind, ObjectKey, TemplateKey};
use eskadra_rollout::Part;
use eskadra_runtime::{Cached, RawObject};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

pub const PREFIX: &str = "eskadra-part-";
const ENTRY: &str = "part.json.gz";
/// A template and its overrides each fit into etcd.
const MAX_BYTES: u64 = 32 << 20;

pub fn key(digest: &str) -> ObjectKey {
    ObjectKey::namespaced(SYSTEM_NAMESPACE, &format!("{PREFIX}{digest}"))
}

pub fn secret(digest: &str, part: &Part) -> serde_json::Result<Value> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    let gzipped = encoder.write_all(&serde_json::to_vec(part)?).and_then(|()| encoder.finish());
    let key = key(digest);
    Ok(json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"namespace": key.namespace, "name": key.name, "labels": {label::REVISION_PART: "true"}},
        "type": label::REVISION_PART,
        "immutable": true,
        "data": {ENTRY: BASE64_STANDARD.encode(gzipped.map_err(serde_json::Error::io)?)},
    }))
}

pub struct Gzipped(Box<[u8]>);

impl Cached for Gzipped {
    type Index = ();

    fn read(_: &ApiKind, object: &RawObject) -> Result<Self, serde_json::Error> {
        let secret: Value = object.parse()?;
        Ok(Self(BASE64_STANDARD.decode(secret["data"][ENTRY].as_str().unwrap_or_default()).unwrap_or_default().into()))
    }
}

impl Gzipped {
    /// Whoever may write a binding can name any digest, so it must be a part of the template that it is wanted for.
    pub fn open(&self, template: &TemplateKey) -> Option<Part> {
        let mut json = Vec::new();
        GzDecoder::new(&*self.0).take(MAX_BYTES).read_to_end(&mut json).ok()?;
        serde_json::from_slice(&json).ok().filter(|part: &Part| part.key() == *template)
    }
}
