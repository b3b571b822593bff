//! A cluster that has passed the filter, as spreading and dividing see it.

use eskadra_api::cluster::Cluster;
use eskadra_api::placement::{StaticWeight, static_weight};

use crate::Basis;

#[derive(Clone, Copy)]
pub(crate) struct Candidate<'a> {
    /// Its place in the order of names.
    pub index: usize,
    pub cluster: &'a Cluster,
    pub tier: usize,
    /// Its present share, if it is in use.
    pub current: Option<u32>,
    pub is_tainted: bool,
    /// How many more replicas fit.
    pub free: u32,
}

impl Candidate<'_> {
    pub(crate) fn had(&self) -> u32 {
        self.current.unwrap_or(0)
    }

    pub(crate) fn can_take_one(&self) -> bool {
        self.had() > 0 || (!self.is_tainted && self.free > 0)
    }

    pub(crate) fn available(&self) -> u64 {
        u64::from(self.free) + u64::from(self.had())
    }
}

pub(crate) type Shares<'a> = Vec<(Candidate<'a>, u32, Basis)>;

/// The clusters that have a weight. If the list matches none of them, all weigh the same.
pub(crate) fn weigh<'a>(list: &[StaticWeight], candidates: &[Candidate<'a>]) -> Vec<(Candidate<'a>, u64)> {
    let weight = |candidate: &Candidate| static_weight(list, candidate.cluster);
    let weighted: Vec<_> = candidates.iter().filter_map(|candidate| Some((*candidate, weight(candidate)?))).collect();
    if weighted.is_empty() { candidates.iter().map(|candidate| (*candidate, 1)).collect() } else { weighted }
}
