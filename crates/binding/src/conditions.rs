//! The conditions that a binding has only while there is cause.

use std::collections::BTreeMap;

use eskadra_api::Condition;
use eskadra_api::binding::{DATA_LEFT_BEHIND, EVICTING};
use eskadra_api::eviction::EvictionReport;
use eskadra_api::reason::BindingReason;
use eskadra_api::rollout::{Phase, ROLLED_OUT, RolloutReport};
use eskadra_api::work::{Drift, IN_SYNC};

pub(crate) fn evicting(reports: &[EvictionReport]) -> Option<Condition> {
    let phase = reports.iter().map(|report| report.phase).max()?;
    let lines = Vec::from_iter(reports.iter().map(|report| format!("{}: {}", report.cluster_name, report.message)));
    Some(Condition::new(EVICTING, phase.is_evicted(), phase, &lines.join(". ")))
}

pub(crate) fn data_left_behind(clusters: &[&str]) -> Option<Condition> {
    let message = format!(
        "the contents of volumes do not travel: they stay in {}, and a copy elsewhere starts with its own",
        clusters.join(", ")
    );
    (!clusters.is_empty()).then(|| Condition::new(DATA_LEFT_BEHIND, true, BindingReason::VolumesDoNotTravel, &message))
}

pub(crate) fn rolled_out(RolloutReport { phase, message, .. }: &RolloutReport) -> Condition {
    Condition::new(ROLLED_OUT, *phase == Phase::Complete, *phase, message)
}

pub(crate) fn out_of_sync(drift: &BTreeMap<&str, Vec<Drift>>) -> Option<Condition> {
    let lines =
        drift.iter().flat_map(|(cluster, fields)| fields.iter().map(move |field| format!("{cluster}: {field}")));
    (!drift.is_empty())
        .then(|| Condition::new(IN_SYNC, false, BindingReason::OutOfSync, &Vec::from_iter(lines).join("; ")))
}
