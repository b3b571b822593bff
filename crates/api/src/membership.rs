//! Who a member is, and how it leaves.

use crate::cluster::{Cluster, READY};
use crate::reason::ClusterReason;
use crate::{Condition, MetaExt, annotation};

/// What deleting a Cluster does in its member, beyond ending deliveries. `eskadra unjoin` records it first.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Leaving {
    /// Workloads run on, and the hub's identity in the member is removed.
    Detach,
    /// The copies are removed as well.
    Purge,
    /// The member is not called. This is also what a bare deletion does.
    Force,
}

/// Why a cluster may not be the member of some name.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Conflict {
    #[error("this cluster is the hub itself, which cannot be its own member")]
    IsTheHub,
    #[error("this cluster has already joined, as {0}")]
    AlreadyJoined(String),
    #[error("another cluster has joined as {name}: spec.id is {recorded}, and this one's ID is {found}")]
    NameTaken { name: String, recorded: String, found: String },
}

impl Conflict {
    pub fn condition(&self) -> Condition {
        Condition::new(READY, false, ClusterReason::ClusterIdentityConflict, &self.to_string())
    }
}

impl Cluster {
    /// `None` unless the Cluster is being deleted.
    pub fn leaving(&self) -> Option<Leaving> {
        self.metadata.is_deleting().then_some(self.metadata.get(annotation::UNJOIN).unwrap_or(Leaving::Force))
    }

    /// Whether its agent still acts on Works.
    pub fn is_served(&self) -> bool {
        self.leaving().is_none_or(|how| how == Leaving::Purge)
    }

    /// The ID of the one cluster that may be this member.
    pub fn id(&self) -> Option<&str> {
        self.spec.id.as_deref().filter(|id| !id.is_empty())
    }

    /// Checks that the cluster whose ID is `found` may be this member. Of two records with one ID, the older stands.
    pub fn admits<'a>(&self, found: &str, fleet: impl IntoIterator<Item = &'a Cluster>) -> Result<(), Conflict> {
        if let Some(recorded) = self.id().filter(|recorded| *recorded != found) {
            let (name, recorded, found) = (self.name().to_owned(), recorded.to_owned(), found.to_owned());
            return Err(Conflict::NameTaken { name, recorded, found });
        }
        let seniority = |cluster: &Cluster| (cluster.metadata.creation_timestamp.clone(), cluster.name().to_owned());
        let rivals = fleet.into_iter().filter(|other| other.name() != self.name() && other.id() == Some(found));
        let oldest = rivals.min_by_key(|rival| seniority(rival));
        match oldest.filter(|rival| self.id().is_none() || seniority(rival) < seniority(self)) {
            Some(rival) => Err(Conflict::AlreadyJoined(rival.name().to_owned())),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn cluster(name: &str, id: Option<&str>, second: u8) -> Cluster {
        let metadata = json!({"name": name, "creationTimestamp": format!("2026-01-01T00:00:0{second}Z")});
        serde_json::from_value(json!({"metadata": metadata, "spec": {"syncMode": "Pull", "id": id}})).unwrap()
    }

    #[test]
    fn a_recorded_id_beats_an_older_name_that_has_none() {
        let fleet = [cluster("old", None, 1), cluster("new", Some("x"), 2)];
        assert_eq!(fleet[0].admits("x", &fleet), Err(Conflict::AlreadyJoined("new".into())));
        assert_eq!(fleet[0].admits("y", &fleet), Ok(()));
        assert!(matches!(fleet[1].admits("y", &fleet), Err(Conflict::NameTaken { .. })));
    }

    #[test]
    fn only_a_deleted_cluster_that_asks_for_it_is_purged() {
        let mut cluster = cluster("a", None, 1);
        let mut leaving = |is_deleted: bool, asked| {
            cluster.metadata.deletion_timestamp = is_deleted.then(crate::now);
            cluster.metadata.set_annotation(annotation::UNJOIN.key, asked);
            (cluster.leaving(), cluster.is_served())
        };
        assert_eq!(leaving(false, Some("Purge")), (None, true));
        assert_eq!(leaving(true, Some("Purge")), (Some(Leaving::Purge), true));
        assert_eq!(leaving(true, Some("Detach")), (Some(Leaving::Detach), false));
        assert_eq!(leaving(true, Some("purge")), (Some(Leaving::Force), false));
        assert_eq!(leaving(true, None), (Some(Leaving::Force), false));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_recorded_cluster_is_exactly_one_member(records in prop::collection::vec((prop::option::of("[xy]"), 0..3u8), 1..6)) {
            let fleet: Vec<_> =
                records.iter().enumerate().map(|(n, (id, second))| cluster(&n.to_string(), id.as_deref(), *second)).collect();
            prop_assume!(fleet.iter().any(|cluster| cluster.id() == Some("x")));
            let admitted: Vec<_> = fleet.iter().filter(|cluster| cluster.admits("x", &fleet).is_ok()).collect();
            prop_assert_eq!(admitted.len(), 1);
            for cluster in &fleet {
                if let Err(Conflict::AlreadyJoined(name)) = cluster.admits("x", &fleet) {
                    prop_assert_eq!(name, admitted[0].name());
                }
            }
        }
    }
}
