//! Which namespaces hold templates. On a dedicated hub all do; in host mode, those that are labelled.

use std::sync::Arc;

use eskadra_api::keys::label;
use eskadra_api::{ObjectKey, TemplateKey, kinds};
use eskadra_runtime::hub_record::Mode;
use eskadra_runtime::{Scope, Server, Store, Task};

pub(super) const UNLABELLED: &str = "it does nothing until its namespace is labelled eskadra.dev/federated=true";

pub(super) struct Federated {
    /// `None` on a dedicated hub.
    pub labelled: Option<Arc<Store<()>>>,
}

impl Federated {
    pub(super) fn new(server: &Server, mode: Mode) -> Self {
        Self { labelled: (mode == Mode::Host).then(|| Store::new(server, &kinds::NAMESPACE)) }
    }

    /// Returns once the labelled namespaces are known, and follows them for as long as the task is held.
    pub(super) async fn sync(&self) -> Option<Task> {
        let store = self.labelled.as_ref()?;
        let watch = store.follow(Scope { labels: Some(format!("{}=true", label::FEDERATED)), ..Scope::default() });
        store.synced().await;
        Some(watch)
    }

    pub(super) fn includes(&self, namespace: &str) -> bool {
        self.labelled.as_ref().is_none_or(|store| store.get(&ObjectKey::cluster_scoped(namespace)).is_some())
    }

    /// A host's own controllers write the status of all that the guard does not keep them from.
    pub(super) fn owns_status_of(&self, object: &TemplateKey) -> bool {
        let is_live_on_a_host = matches!(object.kind.as_pair(), ("", "Pod" | "PersistentVolume"));
        self.covers(object) && !(is_live_on_a_host && self.labelled.is_some())
    }

    pub(super) fn covers(&self, object: &TemplateKey) -> bool {
        eskadra_propagation::home_of(object).is_none_or(|namespace| self.includes(namespace))
    }
}
