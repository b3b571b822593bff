//! Shares replicas among the clusters that passed the filter.

use eskadra_api::apportion::apportion;
use eskadra_api::binding::{BindingSpec, TargetCluster};
use eskadra_api::placement::{Placement, ReplicaScheduling};

use crate::filter::Feasible;
use crate::{Failure, Run};

pub(crate) fn assign(
    spec: &BindingSpec,
    placement: &Placement,
    feasible: &[Feasible],
    run: Run,
) -> Result<Vec<TargetCluster>, Failure> {
    let target = |candidate: &Feasible, replicas| TargetCluster::new(candidate.cluster.name(), replicas);
    let (Some(total), Some(division)) = (spec.replicas, placement.division()) else {
        return Ok(feasible.iter().map(|candidate| target(candidate, spec.replicas.unwrap_or(0))).collect());
    };

    let current = || feasible.iter().filter_map(|candidate| Some((candidate, candidate.current?)));
    let adds_up = current().map(|(_, share)| i64::from(share)).sum::<i64>() == i64::from(total);
    if run == Run::IfNeeded && total > 0 && adds_up && current().count() == spec.clusters.len() {
        return Ok(current().map(|(candidate, share)| target(candidate, share)).collect());
    }

    let weighted = weigh(division, feasible);
    if total <= 0 {
        // Scaled to zero, it stays where it is. If it is nowhere yet, it goes where it would grow.
        let is_placed = current().next().is_some();
        let homes: Vec<_> =
            if is_placed { current().map(|(c, _)| c).collect() } else { weighted.iter().map(|(c, _)| *c).collect() };
        return Ok(homes.into_iter().map(|candidate| target(candidate, 0)).collect());
    }
    let shares = share_out(total, weighted, spec.resource.uid.as_deref().unwrap_or_default())?;
    let mut targets: Vec<_> =
        shares.into_iter().filter(|(_, share)| *share > 0).map(|(c, share)| target(c, share)).collect();
    targets.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(targets)
}

/// The clusters that have a weight. If the list matches none of them, all weigh the same.
fn weigh<'a, 'b>(division: &ReplicaScheduling, feasible: &'a [Feasible<'b>]) -> Vec<(&'a Feasible<'b>, u64)> {
    let entries = || division.weight_preference.iter().flat_map(|preference| &preference.static_weight_list);
    let weight = |candidate: &Feasible| {
        let matching = entries().filter(|entry| entry.target_cluster.matches(candidate.cluster));
        matching.filter_map(|entry| u64::try_from(entry.weight).ok()).max().filter(|weight| *weight > 0)
    };
    let weighted: Vec<_> = feasible.iter().filter_map(|candidate| Some((candidate, weight(candidate)?))).collect();
    if weighted.is_empty() { feasible.iter().map(|candidate| (candidate, 1)).collect() } else { weighted }
}

/// Apportions by weight. A tainted cluster that would grow is fixed at its present share, and the rest is shared again.
fn share_out<'a, 'b>(
    mut total: i32,
    mut open: Vec<(&'a Feasible<'b>, u64)>,
    uid: &str,
) -> Result<Vec<(&'a Feasible<'b>, i32)>, Failure> {
    let mut fixed = Vec::new();
    while !open.is_empty() {
        let parties: Vec<_> = open.iter().map(|(candidate, weight)| (candidate.cluster.name(), *weight)).collect();
        let shares = apportion(total.unsigned_abs(), &parties, uid).into_iter().map(u32::cast_signed);
        let limit = |candidate: &Feasible| candidate.current.filter(|_| candidate.tainted).unwrap_or(i32::MAX).max(0);
        let (over, within): (Vec<_>, Vec<_>) =
            open.into_iter().zip(shares).partition(|((c, _), share)| *share > limit(c));
        if over.is_empty() {
            fixed.extend(within.into_iter().map(|((candidate, _), share)| (candidate, share)));
            return Ok(fixed);
        }
        for ((candidate, _), _) in over {
            total -= limit(candidate);
            fixed.push((candidate, limit(candidate)));
        }
        open = within.into_iter().map(|(party, _)| party).collect();
    }
    Err(Failure::AllTainted)
}
