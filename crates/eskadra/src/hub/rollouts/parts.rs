//! Keeps the parts of revisions, each under its digest.
//!
//! Any of them may hold a Secret's values, so all are Secrets. They are in the system namespace, where those whose
//! changes are staged can neither read others' overrides nor edit what a held cluster runs.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use eskadra_api::keys::{SYSTEM_NAMESPACE, label};
use eskadra_api::{ApiKind, ObjectKey, TemplateKey, kinds};
use eskadra_rollout::Part;
use eskadra_runtime::{ApiError, Cached, RawObject, Scope, Server, Store, Task};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

const PREFIX: &str = "eskadra-part-";
const ENTRY: &str = "part.json.gz";
/// A template and its overrides each fit into etcd.
const MAX_BYTES: u64 = 32 << 20;

pub(in crate::hub) struct Gzipped(Box<[u8]>);

impl Cached for Gzipped {
    type Index = ();

    fn read(_: &ApiKind, object: &RawObject) -> Result<Self, serde_json::Error> {
        let secret: Value = object.parse()?;
        Ok(Self(BASE64_STANDARD.decode(secret["data"][ENTRY].as_str().unwrap_or_default()).unwrap_or_default().into()))
    }
}

pub(in crate::hub) struct Parts {
    pub secrets: Arc<Store<Gzipped>>,
}

fn key(digest: &str) -> ObjectKey {
    ObjectKey::namespaced(SYSTEM_NAMESPACE, &format!("{PREFIX}{digest}"))
}

impl Parts {
    pub(super) fn new(server: &Server) -> Self {
        Self { secrets: Store::new(server, &kinds::SECRET) }
    }

    pub(in crate::hub) fn follow(&self) -> Task {
        let (namespace, labels) = (Some(SYSTEM_NAMESPACE.to_owned()), Some(label::REVISION_PART.to_owned()));
        self.secrets.follow(Scope { namespace, labels, fields: None })
    }

    pub(super) fn has(&self, digest: &str) -> bool {
        self.secrets.get(&key(digest)).is_some()
    }

    /// Whoever may write a binding can name any digest, so it must be a part of the template that it is wanted for.
    pub(super) fn load(&self, digest: &str, template: &TemplateKey) -> Option<Part> {
        let (stored, mut json) = (self.secrets.get(&key(digest))?, Vec::new());
        GzDecoder::new(&*stored.0).take(MAX_BYTES).read_to_end(&mut json).ok()?;
        serde_json::from_slice(&json).ok().filter(|part: &Part| part.key() == *template)
    }

    pub(super) async fn store(&self, digest: &str, part: &Part) -> Result<(), ApiError> {
        if self.has(digest) {
            return Ok(());
        }
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        let gzipped = encoder.write_all(&serde_json::to_vec(part)?).and_then(|()| encoder.finish());
        let key = key(digest);
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"namespace": key.namespace, "name": key.name, "labels": {label::REVISION_PART: "true"}},
            "type": label::REVISION_PART,
            "immutable": true,
            "data": {ENTRY: BASE64_STANDARD.encode(gzipped.map_err(serde_json::Error::io)?)},
        });
        match self.secrets.create(&key, &secret).await {
            // Workloads that share a dependency store it at the same moment.
            Err(error) if error.is_conflict() => Ok(()),
            created => created.map(drop).map_err(|error| error.redacted(&kinds::SECRET.group_kind())),
        }
    }

    pub(super) fn all(&self) -> BTreeSet<String> {
        self.secrets.list(None).iter().filter_map(|own| Some(own.key.name.strip_prefix(PREFIX)?.to_owned())).collect()
    }

    pub(super) async fn delete(&self, digest: &str) -> Result<(), ApiError> {
        let Some(stored) = self.secrets.get(&key(digest)) else { return Ok(()) };
        // The reply to a Secret's deletion is no Secret.
        self.secrets.api().delete(&stored.key, &stored.uid, None).await.map(drop)
    }
}
