//! Keeps the parts of revisions, each under its digest.

use std::collections::BTreeSet;
use std::sync::Arc;

use eskadra_api::keys::{SYSTEM_NAMESPACE, label};
use eskadra_api::{TemplateKey, kinds};
use eskadra_rollout::Part;
use eskadra_runtime::{ApiError, Scope, Server, Store, Task};

use crate::revision_parts::{Gzipped, PREFIX, key, secret};

pub(in crate::hub) struct Parts {
    pub secrets: Arc<Store<Gzipped>>,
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

    pub(super) fn load(&self, digest: &str, template: &TemplateKey) -> Option<Part> {
        self.secrets.get(&key(digest))?.open(template)
    }

    pub(super) async fn store(&self, digest: &str, part: &Part) -> Result<(), ApiError> {
        if self.has(digest) {
            return Ok(());
        }
        match self.secrets.create(&key(digest), &secret(digest, part)?).await {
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
