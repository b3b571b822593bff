//! Which namespaces hold templates. On a dedicated hub all do; in host mode, those that are labelled.

use std::sync::Arc;

use eskadra_api::{ObjectKey, TemplateKey, kinds};

use crate::hub_record::Mode;
use crate::{Backend, Store};

pub const UNLABELLED: &str = "it does nothing until its namespace is labelled eskadra.dev/federated=true";

pub struct Federated {
    /// `None` on a dedicated hub.
    pub labelled: Option<Arc<Store<()>>>,
}

impl Federated {
    pub fn new(backend: &Backend, mode: Mode) -> Self {
        Self { labelled: (mode == Mode::Host).then(|| Store::on(backend, &kinds::NAMESPACE)) }
    }

    pub fn includes(&self, namespace: &str) -> bool {
        self.labelled.as_ref().is_none_or(|store| store.get(&ObjectKey::cluster_scoped(namespace)).is_some())
    }

    /// A host's own controllers write the status of all that the guard does not keep them from.
    pub fn owns_status_of(&self, object: &TemplateKey) -> bool {
        let is_live_on_a_host = matches!(object.kind.as_pair(), ("", "Pod" | "PersistentVolume"));
        self.covers(object) && !(is_live_on_a_host && self.labelled.is_some())
    }

    pub fn covers(&self, object: &TemplateKey) -> bool {
        crate::skips::home_of(object).is_none_or(|namespace| self.includes(namespace))
    }
}
