//! Spread by region and cluster: the fewest regions that are enough, and of those the ones with the most merit.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Bounds;
use crate::Failure;
use crate::candidate::Candidate;

/// All sets of up to 12 regions can be tried within this. Past it, the best regions are taken one by one.
const MAX_STEPS: usize = 50_000;
/// What a cluster in use adds to the merit of its region; one replica or cluster more adds ten times that.
const IN_USE: u64 = 100;

struct Region<'a> {
    name: &'a str,
    /// The best first.
    clusters: Vec<Candidate<'a>>,
    merit: u64,
}

pub(super) fn select<'a>(
    regions: &Bounds,
    clusters: &Bounds,
    replicas: u32,
    is_divided: bool,
    ranked: &[Candidate<'a>],
) -> Result<Vec<Candidate<'a>>, Failure> {
    let mut grouped = BTreeMap::<&str, Vec<Candidate>>::new();
    for candidate in ranked {
        grouped.entry(candidate.cluster.spec.region.as_deref().unwrap_or_default()).or_default().push(*candidate);
    }
    let merit = |candidates: &[Candidate]| match is_divided {
        true => {
            merit_of_part(candidates, u64::from(replicas).div_ceil(regions.min as u64), clusters.min.max(regions.min))
        }
        false => merit_of_whole(candidates, replicas),
    };
    let mut line: Vec<Region> =
        grouped.into_iter().map(|(name, clusters)| Region { name, merit: merit(&clusters), clusters }).collect();
    line.sort_by_key(|region| (region.clusters.len(), Reverse(region.merit), region.name));

    let search = Search { line: &line, regions, min_clusters: clusters.min };
    let chosen =
        search.all_sets().map_or_else(|| search.one_by_one(), |sets| search.best(sets)).ok_or(Failure::NoSpread)?;
    let mut selected: Vec<Candidate> = chosen.iter().filter_map(|at| line[*at].clusters.first()).copied().collect();
    let others: std::collections::BTreeSet<usize> =
        chosen.iter().flat_map(|at| line[*at].clusters.iter().skip(1)).map(|candidate| candidate.index).collect();
    let places = clusters.max.saturating_sub(selected.len());
    selected.extend(ranked.iter().filter(|candidate| others.contains(&candidate.index)).take(places));
    Ok(selected)
}

fn mean_score<'c>(clusters: impl Iterator<Item = &'c Candidate<'c>> + Clone) -> u64 {
    let in_use = clusters.clone().filter(|candidate| candidate.current.is_some()).count() as u64;
    (IN_USE * in_use).checked_div(clusters.count() as u64).unwrap_or(0)
}

/// By the number of clusters that could run all replicas.
fn merit_of_whole(clusters: &[Candidate], replicas: u32) -> u64 {
    let able = clusters.iter().filter(|candidate| candidate.available() >= replicas.into());
    10 * IN_USE * able.clone().count() as u64 + mean_score(able)
}

/// By how much of its part of the replicas a region could run.
fn merit_of_part(clusters: &[Candidate], part: u64, fewest: usize) -> u64 {
    let (mut taken, mut free_capacity) = (0, 0);
    while taken < clusters.len() && (taken < fewest || free_capacity < part) {
        free_capacity += clusters[taken].available();
        taken += 1;
    }
    10 * IN_USE * free_capacity.min(part) + mean_score(clusters[..taken].iter())
}

/// A set of regions is a list of their places in `line`.
struct Search<'s> {
    line: &'s [Region<'s>],
    regions: &'s Bounds<'s>,
    min_clusters: usize,
}

impl Search<'_> {
    fn size(&self, set: &[usize]) -> usize {
        set.iter().map(|at| self.line[*at].clusters.len()).sum()
    }

    fn is_enough(&self, set: &[usize]) -> bool {
        set.len() >= self.regions.min && self.size(set) >= self.min_clusters
    }

    fn by_merit(&self, mut set: Vec<usize>) -> Vec<usize> {
        set.sort_by_key(|at| (Reverse(self.line[*at].merit), self.line[*at].name));
        set
    }

    /// Every set that is enough and was not before its last region. `None` if there are too many.
    fn all_sets(&self) -> Option<Vec<Vec<usize>>> {
        let (mut sets, mut set, mut next, mut steps) = (Vec::new(), Vec::new(), 0, 0);
        while steps < MAX_STEPS {
            steps += 1 + set.len() / 2;
            let is_enough = self.is_enough(&set);
            sets.extend(is_enough.then(|| set.clone()));
            if !is_enough && next < self.line.len() && set.len() < self.regions.max {
                set.push(next);
                next += 1;
            } else {
                let Some(last) = set.pop() else { return Some(sets) };
                next = last + 1;
            }
        }
        None
    }

    fn best(&self, mut sets: Vec<Vec<usize>>) -> Option<Vec<usize>> {
        sets.sort_by_cached_key(|set| {
            Reverse((set.iter().map(|at| self.line[*at].merit).sum::<u64>(), self.size(set)))
        });
        sets.into_iter()
            .map(|set| self.by_merit(set))
            .reduce(|choice, other| if choice.starts_with(&other) { other } else { choice })
    }

    /// By merit; and if that takes too many regions, by size, which finds a set if there is any.
    fn one_by_one(&self) -> Option<Vec<usize>> {
        let orders = [self.by_merit((0..self.line.len()).collect()), (0..self.line.len()).rev().collect()];
        orders.into_iter().find_map(|mut order: Vec<usize>| {
            let mut size = 0;
            let last = order.iter().enumerate().take(self.regions.max).position(|(taken, at)| {
                size += self.line[*at].clusters.len();
                taken + 1 >= self.regions.min && size >= self.min_clusters
            })?;
            order.truncate(last + 1);
            Some(self.by_merit(order))
        })
    }
}
