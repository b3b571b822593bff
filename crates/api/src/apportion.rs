//! Divides a whole number in proportion to weights, by Webster's (Sainte-Laguë) method.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use crate::digest::fnv1a;

/// Each party's share of `total`, in the order of `parties` (name and weight). With no weight at all, nobody gets any.
///
/// Each unit goes to the greatest `weight / (2 × held + 1)`. Ties go to the party that holds fewer, then by name:
/// ascending, or descending if the hash of `uid` is odd, so that remainders do not all land on one cluster.
pub fn apportion(total: u32, parties: &[(&str, u64)], uid: &str) -> Vec<u32> {
    let total_weight: u128 = parties.iter().map(|(_, weight)| u128::from(*weight)).sum();
    if total_weight == 0 {
        return vec![0; parties.len()];
    }
    // Every party is sure of its floored share of `total - n`, which leaves at most 2n units to hand out singly.
    let assured = u128::from(total).saturating_sub(parties.len() as u128);
    let share_of = |weight: u64| u32::try_from(assured * u128::from(weight) / total_weight).unwrap_or(total);
    let mut shares: Vec<u32> = parties.iter().map(|(_, weight)| share_of(*weight)).collect();

    let descending = !uid.is_empty() && fnv1a(uid) % 2 == 1;
    let bid = |(index, &(name, weight))| Bid { index, name, weight, held: shares[index], descending };
    let mut bids: BinaryHeap<Bid> = parties.iter().enumerate().map(bid).collect();
    for _ in shares.iter().sum::<u32>()..total {
        if let Some(mut best) = bids.peek_mut() {
            best.held += 1;
            shares[best.index] = best.held;
        }
    }
    shares
}

struct Bid<'a> {
    index: usize,
    name: &'a str,
    weight: u64,
    held: u32,
    descending: bool,
}

impl Ord for Bid<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        let quotient = |bid: &Self, rival: &Self| u128::from(bid.weight) * (2 * u128::from(rival.held) + 1);
        let by_name = if self.descending { self.name.cmp(other.name) } else { other.name.cmp(self.name) };
        quotient(self, other).cmp(&quotient(other, self)).then(other.held.cmp(&self.held)).then(by_name)
    }
}

impl PartialOrd for Bid<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Bid<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Bid<'_> {}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn named(weights: &[u64]) -> Vec<(&'static str, u64)> {
        ["a", "b", "c", "d", "e", "f"].into_iter().zip(weights.iter().copied()).collect()
    }

    #[test]
    fn worked_examples() {
        assert_eq!(apportion(10, &named(&[70, 30]), ""), [7, 3]);
        assert_eq!(apportion(2, &named(&[1, 3]), ""), [1, 1]);
        assert_eq!(apportion(4, &named(&[1, 1, 1]), "a"), [2, 1, 1]);
        assert_eq!(apportion(4, &named(&[1, 1, 1]), "b"), [1, 1, 2]);
        assert_eq!(apportion(4, &named(&[0, 0]), ""), [0, 0]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_size_adds_up(total: u32, weights in prop::collection::vec(1..=u64::MAX, 1..=6)) {
            let sum: u64 = apportion(total, &named(&weights), "").into_iter().map(u64::from).sum();
            prop_assert_eq!(sum, u64::from(total));
        }

        #[test]
        fn the_shortcut_agrees_with_one_unit_at_a_time(total in 0..300u32, weights in prop::collection::vec(1..40u64, 1..=6)) {
            let mut held = vec![0u32; weights.len()];
            for _ in 0..total {
                let quotient = |i: usize| weights[i] as f64 / f64::from(2 * held[i] + 1);
                let rank = |a: &usize, b: &usize| quotient(*b).total_cmp(&quotient(*a)).then(held[*a].cmp(&held[*b]));
                let best = (0..weights.len()).min_by(rank).unwrap();
                held[best] += 1;
            }
            prop_assert_eq!(apportion(total, &named(&weights), ""), held);
        }
    }
}
