//! One workload, as far as its binding tells. The rest is in [`details`](crate::details).

use eskadra_api::placement::Strategy;
use eskadra_api::{MetaExt, kinds};
use eskadra_plan::explain::troubles;
use serde_json::{Value, json};

use crate::problem::Problem;
use crate::viewer::Visible;
use crate::workload::{Cell, WorkloadIndex};

/// Of the workloads that share a dependency.
const LISTED: usize = 30;

pub(super) async fn make(visible: Visible<'_>, id: &str) -> Result<Value, Problem> {
    let workload = visible.workload(id).await?;
    let (binding, store) = (workload.binding.parse()?, visible.live.bindings.of(workload.key.namespace()));
    let policy = binding.metadata.policy().map(|key| {
        let division = match binding.spec.placement.as_ref().map(|placement| placement.strategy()) {
            Some(Strategy::Static(_)) if binding.spec.is_divided() => "Divided by weight",
            Some(Strategy::Aggregated) if binding.spec.is_divided() => "Packed into few clusters",
            _ if binding.spec.is_divided() => "Divided by room",
            _ => "A whole copy in each",
        };
        json!({"kind": kinds::PROPAGATION_POLICY.of(key.namespace()).kind, "name": key.name, "division": division})
    });
    let copy = |cell: &Cell| {
        let report = binding.status.report_of(&cell.cluster);
        let target = binding.spec.clusters.iter().find(|placed| placed.name == *cell.cluster);
        json!({
            "cell": cell,
            "share": target.filter(|_| binding.spec.is_divided()).map(|placed| placed.share()),
            "message": report.and_then(|reported| reported.applied_message.as_ref()),
            "drift": report.map_or(&[][..], |reported| &reported.drift),
        })
    };
    let needs = store.lookup(&WorkloadIndex::NeededBy(binding.metadata.key()));
    let needed_by = Vec::from_iter(workload.needed_by.iter().take(LISTED).filter_map(|key| store.get(key)));
    Ok(json!({
        "label": workload.label(),
        // The page asks for the details again when this changes.
        "version": workload.version,
        "apiVersion": binding.spec.resource.api_version,
        "replicas": binding.spec.replicas,
        "policy": policy,
        "copies": Vec::from_iter(workload.cells.iter().map(copy)),
        "needs": Vec::from_iter(needs.iter().map(|dependency| dependency.label())),
        "neededBy": Vec::from_iter(needed_by.iter().map(|dependant| dependant.label())),
        "troubles": Vec::from_iter(troubles(&binding).iter().map(|trouble| json!({"severity": trouble.severity(), "what": trouble.what, "next": trouble.next}))),
        "rollout": workload.rollout,
    }))
}
