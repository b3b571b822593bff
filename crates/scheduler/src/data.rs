//! Data holds a move: no run takes a workload from its bound claims, unless its author has agreed to that.

use eskadra_api::MetaExt;
use eskadra_api::annotation::MOVE_WITHOUT_DATA;
use eskadra_api::apportion::apportion;
use eskadra_api::binding::{Binding, TargetCluster};
use eskadra_api::condition::shorten;
use eskadra_api::data::Claims;

use crate::{Failure, Member, Run};

/// What is left of a condition's message beside the line that lets the move go.
const MAX_NAMES: usize = 1024;

fn share_in(clusters: &[TargetCluster], name: &str) -> Option<i32> {
    clusters.iter().find(|target| target.name == name).map(TargetCluster::share)
}

fn total(clusters: &[TargetCluster]) -> i64 {
    clusters.iter().map(|target| i64::from(target.share())).sum()
}

/// Refuses the `new` clusters of a binding if they would leave data behind.
pub(crate) fn permit(binding: &Binding, new: &[TargetCluster], run: Run, members: &[Member]) -> Result<(), Failure> {
    let (spec, old, data) = (&binding.spec, &binding.spec.clusters, binding.data());
    if data.claims.is_empty() || binding.metadata.get(MOVE_WITHOUT_DATA) == Some(true) {
        return Ok(());
    }
    let gaining = Vec::from_iter(new.iter().filter(|target| Some(target.share()) > share_in(old, &target.name)));
    let may_be_scaling = run == Run::IfNeeded && spec.is_divided();
    let is_scale_down = gaining.is_empty() && total(new) < total(old);

    let has_newest =
        |target: &TargetCluster| data.newest.contains(&target.name) && data.claims.contains_key(&target.name);
    let goes_back = new.iter().any(has_newest) && gaining.iter().copied().all(has_newest);
    let has_claims = |target: &&TargetCluster| data.claims.contains_key(&target.name);
    let resumes = if data.newest.is_empty() { gaining.iter().all(has_claims) } else { goes_back };

    let is_abandoned = |name: &str, had: i32, claims: &Claims| {
        let is_taken_away = match share_in(new, name) {
            None => true,
            // The same number of replicas everywhere may be a smaller one, and that is no move.
            Some(share) => spec.is_divided() && share < had && (share == 0 || !claims.of_replicas.is_empty()),
        };
        let is_member =
            members.iter().any(|member| member.cluster.name() == name && !member.cluster.metadata.is_deleting());
        let is_scaled_away =
            may_be_scaling && spec.task_for(name).is_none() && (is_scale_down || (had == 0 && resumes));
        let is_harmless = is_scaled_away || (!is_member && gaining.is_empty());
        is_taken_away && !is_harmless && (!goes_back || data.newest.contains(name))
    };
    let abandoned = Vec::from_iter(old.iter().filter_map(|target| {
        let claims = data.claims.get(&target.name)?;
        is_abandoned(&target.name, target.share(), claims).then(|| format!("{claims} in {}", target.name))
    }));
    if abandoned.is_empty() { Ok(()) } else { Err(Failure::HeldByData(shorten(&abandoned.join("; "), MAX_NAMES))) }
}

/// A workload that is held can still be scaled, in the clusters that it has. Returns whether its shares have changed.
pub(crate) fn scale_in_place(binding: &mut Binding, is_divided: bool) -> bool {
    let (data, spec) = (binding.data(), &mut binding.spec);
    let Some(wanted) = spec.replicas.map(|count| count.max(0)) else { return false };
    let had = total(&spec.clusters);
    // From zero, it starts where it was last at work.
    let knows_newest = spec.clusters.iter().any(|target| data.newest.contains(&target.name));
    let weight = |target: &TargetCluster| match had {
        0 if knows_newest => data.newest.contains(&target.name).into(),
        0 => data.claims.contains_key(&target.name).into(),
        _ => target.share().unsigned_abs().into(),
    };
    let parties = Vec::from_iter(spec.clusters.iter().map(|target| (target.name.as_str(), weight(target))));
    let shares = apportion(wanted.unsigned_abs(), &parties, "");
    let scaled = Vec::from_iter(spec.clusters.iter().zip(shares).map(|(target, share)| {
        TargetCluster::new(&target.name, if is_divided { share.cast_signed() } else { wanted })
    }));
    std::mem::replace(&mut spec.clusters, scaled) != spec.clusters
}
