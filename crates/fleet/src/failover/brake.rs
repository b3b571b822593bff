//! Tells an outage of members from one of the hub's own network.

use std::fmt;

use eskadra_api::MetaExt;
use eskadra_api::cluster::Cluster;
use eskadra_api::eviction::Confirmation;

/// More than half of the members, and at least two, look down. The likelier fault is then the hub's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outage {
    down: usize,
    members: usize,
}

impl Outage {
    /// A member that has never answered, or is leaving, says nothing about the network. Once an operator has confirmed
    /// each that looks down, no doubt is left.
    pub fn among<'a>(clusters: impl IntoIterator<Item = &'a Cluster>) -> Option<Self> {
        let counts =
            |cluster: &&Cluster| cluster.status.kubernetes_version.is_some() && !cluster.metadata.is_deleting();
        let (mut down, mut members, mut is_in_doubt) = (0, 0, false);
        for cluster in clusters.into_iter().filter(counts) {
            down += usize::from(!cluster.status.is_ready());
            members += 1;
            is_in_doubt |= !cluster.status.is_ready() && Confirmation::of(cluster).is_none();
        }
        (is_in_doubt && down >= 2 && 2 * down > members).then_some(Self { down, members })
    }
}

impl fmt::Display for Outage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { down, members } = self;
        write!(f, "{down} of {members} members look down, so the hub may be cut off, and automatic eviction is paused")
    }
}
