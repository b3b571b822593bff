//! A custom resource may reach the scheduler before its CRD has reached every member. It must end up where it would
//! have if they had all served the kind from the start.

use std::collections::BTreeSet;
use std::time::Duration;

use eskadra_api::Time;
use eskadra_api::binding::Binding;

use crate::filter::{Filter, Group};
use crate::stuck::time_between;
use crate::{Member, Peers, Rejection, Run};

/// For this long a binding counts as applied together with its CRD, and has no placement that is worth keeping.
const YOUNG: Duration = Duration::from_secs(5 * 60);
/// They are listed in an annotation. The run that one of them calls for lists the next.
const MAX_REMEMBERED: usize = 64;

/// The clusters that only their lack of the kind rules out. One that has not reported its kinds has just joined.
pub(crate) fn lacking(binding: &Binding, members: &[Member], peers: &Peers) -> BTreeSet<String> {
    let (spec, other_versions) = (&binding.spec, &binding.other_versions());
    let (api_version, kind, placement) = (&spec.resource.api_version, &spec.resource.kind, spec.placement_or_default());
    if !api_version.contains('.') {
        return BTreeSet::new();
    }
    let filters = Group::all(placement).into_iter().map(|group| Filter {
        api_version,
        other_versions,
        kind,
        placement,
        group,
        peers,
    });
    let filters = Vec::from_iter(filters);
    let clusters =
        members.iter().map(|member| member.cluster).filter(|cluster| !cluster.status.api_enablements.is_empty());
    let lacking = clusters.filter(|cluster| {
        filters.iter().any(|filter| matches!(filter.check(cluster, spec.uses(cluster.name())), Err(Rejection::Api(..))))
    });
    BTreeSet::from_iter(lacking.map(|cluster| cluster.name().to_owned())).into_iter().take(MAX_REMEMBERED).collect()
}

/// The run that is due if a cluster which `lacked` the kind has it now.
pub(crate) fn run_due(binding: &Binding, lacked: &BTreeSet<String>, members: &[Member], now: &Time) -> Option<Run> {
    let (resource, mut versions) = (&binding.spec.resource, binding.other_versions());
    versions.push(resource.api_version.clone());
    let mut clusters = members.iter().map(|member| member.cluster).filter(|cluster| lacked.contains(cluster.name()));
    let has_come =
        clusters.any(|cluster| versions.iter().any(|version| cluster.status.serves(version, &resource.kind)));
    let is_young = binding.metadata.creation_timestamp.as_ref().is_none_or(|at| time_between(at, now) < YOUNG);
    has_come.then_some(if is_young { Run::Fresh } else { Run::Steady })
}
