//! What a purge does with each Work of a member.

use eskadra_api::GroupKind;
use eskadra_api::work::Work;
use eskadra_interpreter::data;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Deleted,
    /// A namespace or a CRD. It goes after all else, and only if that takes nothing of the member's own along.
    DeletedIfEmpty,
    /// Its policy has `preserveResourcesOnDeletion`.
    Preserved,
    /// A claim or a volume. Its template still exists, and only deleting that may destroy data.
    HoldsData,
}

impl Fate {
    pub fn of(work: &Work) -> Self {
        let any = |test: fn(&GroupKind) -> bool| work.manifests().iter().any(|manifest| test(&GroupKind::of(manifest)));
        if work.spec.preserve_resources_on_deletion == Some(true) {
            Self::Preserved
        // No status is passed: a claim that was pending when the purge was listed may be bound by now.
        } else if any(|kind| data::may_hold_data(kind, None)) {
            Self::HoldsData
        } else if any(|kind| kind.is_namespace() || kind.is_crd()) {
            Self::DeletedIfEmpty
        } else {
            Self::Deleted
        }
    }

    pub fn stays(self) -> bool {
        matches!(self, Self::Preserved | Self::HoldsData)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn data_and_preserved_copies_stay_and_containers_go_last() {
        let fate = |kinds: &[&str], preserve: bool| {
            let manifests: Vec<_> = kinds.iter().map(|kind| json!({"apiVersion": "v1", "kind": kind})).collect();
            let spec = json!({"workload": {"manifests": manifests}, "preserveResourcesOnDeletion": preserve});
            Fate::of(&serde_json::from_value(json!({"metadata": {}, "spec": spec})).unwrap())
        };
        assert_eq!(fate(&["Secret"], false), Fate::Deleted);
        assert_eq!(fate(&["Secret"], true), Fate::Preserved);
        assert_eq!(fate(&["Namespace"], false), Fate::DeletedIfEmpty);
        assert_eq!(fate(&["PersistentVolume"], false), Fate::HoldsData);
        assert_eq!(fate(&["Namespace", "PersistentVolumeClaim"], false), Fate::HoldsData);
    }
}
