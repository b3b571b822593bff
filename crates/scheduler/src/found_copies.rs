//! Starts a binding from where its copies were found, after a recovery or the loss of the last binding, as if the last
//! run had put them there.

use eskadra_api::binding::{Binding, LastDecision};
use eskadra_api::cluster::Cluster;
use eskadra_api::{MetaExt, annotation};

use crate::Peers;
use crate::filter::{Filter, Group};

/// The next run then changes only what the policy, or the template's replicas, no longer allow.
pub fn take_up(binding: &mut Binding, clusters: &[&Cluster]) {
    let Some(mut found) = binding.found_in() else { return };
    found.retain(|target| target.share() >= 0 && clusters.iter().any(|cluster| cluster.name() == target.name));
    found.sort_by(|a, b| a.name.cmp(&b.name));
    found.dedup_by(|a, b| a.name == b.name);
    binding.spec.clusters = found;

    let (spec, peers) = (&binding.spec, &Peers::default());
    let placement = spec.placement_or_default();
    let admits_all = |group: &Group| {
        let (api_version, kind) = (&spec.resource.api_version, &spec.resource.kind);
        let filter = Filter { api_version, other_versions: &[], kind, placement, group: *group, peers };
        clusters.iter().filter(|cluster| spec.uses(cluster.name())).all(|cluster| filter.check(cluster, true).is_ok())
    };
    let affinity_name =
        Group::all(placement).into_iter().find(admits_all).and_then(|group| group.name).map(str::to_owned);
    let rebalanced_at = spec.reschedule_triggered_at.clone();
    let reasons = "as its copies were found".to_owned();
    binding.remember(&LastDecision { affinity_name, rebalanced_at, reasons, ..LastDecision::default() });
    binding.metadata.set(annotation::APPLIED_PLACEMENT, Some(&binding.spec.placement));
    binding.metadata.set(annotation::FOUND_IN, None);
}
