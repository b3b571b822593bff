//! Shares replicas among the selected clusters.

use std::cmp::Reverse;

use eskadra_api::apportion::apportion;
use eskadra_api::placement::Strategy;

use crate::candidate::{Candidate, Shares, weigh};
use crate::spread::Selection;
use crate::{Basis, Failure};

pub(crate) fn divide<'a>(
    strategy: Strategy,
    total: u32,
    selection: &Selection<'a>,
    is_fresh: bool,
    uid: &str,
) -> Result<Shares<'a>, Failure> {
    let selected = &selection.clusters;
    let mut shares = match strategy {
        Strategy::Static(list) => by_weight(total, weigh(list, selected), uid)?,
        // Scaled to zero and nowhere yet, it goes where it would grow first.
        _ if total == 0 => {
            let first = selected.iter().map(|candidate| candidate.tier).min();
            selected
                .iter()
                .filter(|candidate| Some(candidate.tier) == first)
                .map(|candidate| (*candidate, 0, Basis::Kept))
                .collect()
        }
        _ => {
            let by_capacity = ByCapacity { aggregates: matches!(strategy, Strategy::Aggregated), is_fresh, uid };
            let shares = by_capacity.over_tiers(total, selected)?;
            if shares.iter().any(|(candidate, share, _)| candidate.is_tainted && *share > candidate.had()) {
                let capped = selected.iter().map(|candidate| Candidate {
                    free: if candidate.is_tainted { 0 } else { candidate.free },
                    ..*candidate
                });
                by_capacity.over_tiers(total, &Vec::from_iter(capped))?
            } else {
                shares
            }
        }
    };
    fill_anchors(&mut shares, &selected[..selection.anchors], strategy.goes_by_capacity());
    Ok(shares)
}

fn apportioned(total: u32, parties: &[(Candidate, u64)], uid: &str) -> Vec<u32> {
    apportion(
        total,
        &Vec::from_iter(parties.iter().map(|(candidate, weight)| (candidate.cluster.name(), *weight))),
        uid,
    )
}

/// A tainted cluster that would grow is fixed at its present share, and the rest is shared again.
fn by_weight<'a>(mut total: u32, mut open: Vec<(Candidate<'a>, u64)>, uid: &str) -> Result<Shares<'a>, Failure> {
    let mut fixed = Vec::new();
    while !open.is_empty() {
        let shares = apportioned(total, &open, uid);
        let (over, within): (Vec<_>, Vec<_>) = open
            .into_iter()
            .zip(shares)
            .partition(|((candidate, _), share)| candidate.is_tainted && *share > candidate.had());
        if over.is_empty() {
            fixed.extend(
                within.into_iter().map(|((candidate, weight), share)| (candidate, share, Basis::Weight(weight))),
            );
            return Ok(fixed);
        }
        for ((candidate, _), _) in over {
            total -= candidate.had();
            fixed.push((candidate, candidate.had(), Basis::Capped));
        }
        open = within.into_iter().map(|(party, _)| party).collect();
    }
    Err(Failure::AllTainted)
}

/// Dynamic weight, or Aggregated.
struct ByCapacity<'u> {
    aggregates: bool,
    is_fresh: bool,
    uid: &'u str,
}

impl ByCapacity<'_> {
    /// Each overflow tier takes what the earlier ones have no capacity for.
    fn over_tiers<'a>(&self, total: u32, selected: &[Candidate<'a>]) -> Result<Shares<'a>, Failure> {
        let free_capacity: u64 = selected.iter().map(Candidate::available).sum();
        if free_capacity < u64::from(total) {
            let kept = selected.iter().filter(|_| !self.is_fresh).map(Candidate::had).sum::<u32>();
            return Err(Failure::NoCapacity { free_capacity: free_capacity - u64::from(kept), wanted: total - kept });
        }
        let mut by_tier = selected.to_vec();
        by_tier.sort_by_key(|candidate| candidate.tier);
        let (mut rest, mut shares) = (total, Vec::with_capacity(selected.len()));
        for tier in by_tier.chunk_by(|a, b| a.tier == b.tier) {
            if rest == 0 {
                break;
            }
            let portion = u32::try_from(tier.iter().map(Candidate::available).sum::<u64>()).unwrap_or(rest).min(rest);
            self.within(portion, tier, &mut shares);
            rest -= portion;
        }
        Ok(shares)
    }

    fn within<'a>(&self, total: u32, tier: &[Candidate<'a>], shares: &mut Shares<'a>) {
        let kept: u64 = tier.iter().map(|candidate| u64::from(candidate.had())).sum();
        let to_add =
            u64::from(total).checked_sub(kept).and_then(|count| u32::try_from(count).ok()).filter(|_| !self.is_fresh);
        let weight = |candidate: &Candidate| match to_add {
            Some(_) => candidate.free.into(),
            None if self.is_fresh => candidate.available(),
            None => candidate.had().into(),
        };
        let count = to_add.unwrap_or(total);
        let mut pool: Vec<(Candidate, u64)> = tier.iter().map(|candidate| (*candidate, weight(candidate))).collect();
        let mut used = pool.len();
        if self.aggregates {
            pool.sort_by_key(|(candidate, weight)| (to_add.is_none() || candidate.had() == 0, Reverse(*weight)));
            let mut covered = 0;
            let last = pool.iter().position(|(_, weight)| {
                covered += weight;
                covered >= u64::from(count)
            });
            used = last.map_or(used, |last| last + 1);
        }
        let added = apportioned(count, &pool[..used], self.uid).into_iter().chain(std::iter::repeat(0));
        shares.extend(pool.iter().zip(added).map(|((candidate, _), share)| {
            let free_capacity = Basis::Capacity { kept: candidate.had(), free: candidate.free };
            match to_add {
                Some(_) => (*candidate, candidate.had() + share, free_capacity),
                None if self.is_fresh || candidate.had() == 0 => (*candidate, share, free_capacity),
                None => (*candidate, share, Basis::Shrunk(candidate.had())),
            }
        }));
    }
}

/// Gives a replica to each cluster that a spread constraint rests on, from the largest shares that can spare one.
fn fill_anchors<'a>(shares: &mut Shares<'a>, anchors: &[Candidate<'a>], needs_capacity: bool) {
    if anchors.is_empty() {
        return;
    }
    let indexes = std::collections::BTreeSet::from_iter(anchors.iter().map(|candidate| candidate.index));
    let served = std::collections::BTreeSet::from_iter(
        shares.iter().filter(|(_, share, _)| *share > 0).map(|(candidate, ..)| candidate.index),
    );
    let spare = |(candidate, share, _): &(Candidate, u32, Basis)| {
        share.saturating_sub(indexes.contains(&candidate.index).into())
    };
    let mut donors: std::collections::BinaryHeap<_> =
        shares.iter().enumerate().map(|(at, share)| (spare(share), Reverse(share.0.index), at)).collect();
    let can_take = |candidate: &&Candidate| {
        candidate.had() > 0 || (!candidate.is_tainted && (!needs_capacity || candidate.free > 0))
    };
    for anchor in anchors.iter().filter(|candidate| !served.contains(&candidate.index)).filter(can_take) {
        let Some(mut donor) = donors.peek_mut().filter(|donor| donor.0 > 0) else { return };
        donor.0 -= 1;
        shares[donor.2].1 -= 1;
        shares.push((*anchor, 1, Basis::Spread));
    }
}
