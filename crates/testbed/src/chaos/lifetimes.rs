//! Finds a ConfigMap that was deleted while its Deployment was there.
//!
//! The two are watched apart, so they are put in order by their resource versions, which one etcd numbers.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// A member, and the name that a Deployment and its ConfigMap share.
pub(super) type Place = (String, String);

#[derive(Default)]
pub(super) struct Lifetimes {
    /// By UID, the versions at which each Deployment is known to have been there, and not being deleted.
    deployments: BTreeMap<Place, BTreeMap<String, RangeInclusive<u64>>>,
    deleted_config_maps: Vec<(Place, u64)>,
}

impl Lifetimes {
    pub(super) fn deployment_lives(&mut self, place: Place, uid: String, version: u64) {
        let span = self.deployments.entry(place).or_default().entry(uid).or_insert(version..=version);
        *span = *span.start()..=version.max(*span.end());
    }

    pub(super) fn config_map_is_deleted(&mut self, place: Place, version: u64) {
        self.deleted_config_maps.push((place, version));
    }

    pub(super) fn deleted_in_use(&self) -> impl Iterator<Item = &Place> {
        let was_used = |(place, version): &&(Place, u64)| {
            self.deployments.get(place).is_some_and(|spans| spans.values().any(|span| span.contains(version)))
        };
        self.deleted_config_maps.iter().filter(was_used).map(|(place, _)| place)
    }
}
