//! Spread by zone, provider or label, alone or together with any other constraints.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::{Bounds, Selection};
use crate::Failure;
use crate::candidate::Candidate;

/// The search takes one step a cluster unless maximums get in its way. It may take this many more.
const EXTRA_STEPS: usize = 20_000;

/// For each constraint, how many of the chosen clusters are in each group.
struct Tally<'b, 'a>(Vec<(&'b Bounds<'b>, HashMap<&'a str, usize>)>);

impl<'a> Tally<'_, 'a> {
    fn add(&mut self, candidate: &Candidate<'a>) {
        for (bounds, groups) in &mut self.0 {
            bounds.by.groups_of(candidate.cluster).for_each(|group| *groups.entry(group).or_default() += 1);
        }
    }

    fn remove(&mut self, candidate: &Candidate<'a>) {
        for (bounds, groups) in &mut self.0 {
            for group in bounds.by.groups_of(candidate.cluster) {
                if let Some(count) = groups.remove(group).filter(|count| *count > 1) {
                    groups.insert(group, count - 1);
                }
            }
        }
    }

    /// Adds a cluster, unless that passes a maximum.
    fn admit(&mut self, candidate: &Candidate<'a>) -> bool {
        self.add(candidate);
        let fits = self.0.iter().all(|(bounds, groups)| groups.len() <= bounds.max);
        if !fits {
            self.remove(candidate);
        }
        fits
    }

    fn is_met(&self) -> bool {
        self.0.iter().all(|(bounds, groups)| groups.len() >= bounds.min)
    }

    fn is_helped_by(&self, candidate: &Candidate) -> bool {
        let mut lacking = self.0.iter().filter(|(bounds, groups)| groups.len() < bounds.min);
        lacking.any(|(bounds, groups)| bounds.by.groups_of(candidate.cluster).any(|group| !groups.contains_key(group)))
    }
}

/// If the best clusters have no capacity for `wanted` replicas, tries again from the emptiest groups of each maximum.
pub(super) fn select<'a>(all: &[Bounds], wanted: u32, ranked: &[Candidate<'a>]) -> Result<Selection<'a>, Failure> {
    let free_capacity = |clusters: &[Candidate]| clusters.iter().map(Candidate::available).sum::<u64>();
    let mut best = search(all, ranked)?;
    // No choice helps a fleet that is too small as a whole.
    let is_settled =
        |chosen: &Selection| free_capacity(&chosen.clusters) >= wanted.into() || free_capacity(ranked) < wanted.into();
    for bounds in all.iter().filter(|bounds| bounds.max < usize::MAX) {
        if is_settled(&best) {
            break;
        }
        let mut of_group = HashMap::<&str, u64>::new();
        for candidate in ranked {
            bounds
                .by
                .groups_of(candidate.cluster)
                .for_each(|group| *of_group.entry(group).or_default() += candidate.available());
        }
        let mut by_capacity = ranked.to_vec();
        by_capacity.sort_by_cached_key(|candidate| {
            Reverse((
                bounds.by.groups_of(candidate.cluster).filter_map(|group| of_group.get(group)).max(),
                candidate.available(),
            ))
        });
        best = search(all, &by_capacity)
            .ok()
            .filter(|other| free_capacity(&other.clusters) > free_capacity(&best.clusters))
            .unwrap_or(best);
    }
    if is_settled(&best) {
        Ok(best)
    } else {
        Err(Failure::SpreadTooSmall {
            clusters: best.clusters.len(),
            free_capacity: free_capacity(&best.clusters),
            wanted,
        })
    }
}

/// First the best clusters that reach every minimum, and then as many more as the maximums allow.
fn search<'a>(all: &[Bounds], ranked: &[Candidate<'a>]) -> Result<Selection<'a>, Failure> {
    let mut tally = Tally(all.iter().map(|bounds| (bounds, HashMap::new())).collect());
    let (mut anchors, mut next, mut steps) = (Vec::new(), 0, 0);
    while !tally.is_met() {
        steps += 1;
        if steps > ranked.len() + EXTRA_STEPS {
            return Err(Failure::SpreadTooHard);
        }
        match ranked.get(next) {
            Some(candidate) => {
                anchors.extend((tally.is_helped_by(candidate) && tally.admit(candidate)).then_some(next))
            }
            None => {
                next = anchors.pop().ok_or(Failure::NoSpread)?;
                tally.remove(&ranked[next]);
            }
        }
        next += 1;
    }
    let mut clusters: Vec<Candidate> = anchors.iter().map(|at| ranked[*at]).collect();
    clusters.extend(
        ranked
            .iter()
            .enumerate()
            .filter(|(at, candidate)| anchors.binary_search(at).is_err() && tally.admit(candidate))
            .map(|(_, candidate)| *candidate),
    );
    Ok(Selection { clusters, anchors: anchors.len() })
}
