//! What is kept of each binding: enough to list and count it without parsing it again.

use eskadra_api::binding::{Binding, ClusterReport, Unapplied};
use eskadra_api::condition::shorten;
use eskadra_api::rollout::Phase;
use eskadra_api::work::Health;
use eskadra_api::{ApiKind, MetaExt, ObjectKey, TemplateKey};
use eskadra_plan::explain::{Severity, Trouble, troubles};
use eskadra_runtime::{Packed, RawObject};
use eskadra_state::Cached;
use serde::Serialize;
use serde::de::Error;

const LONGEST_MESSAGE: usize = 240;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Sync {
    Synced,
    Drifted,
    Pending,
    Held,
    Failed,
    /// Its member cannot be seen.
    Unseen,
}

/// How a template fares in one cluster.
#[derive(Debug, PartialEq, Serialize)]
pub(super) struct Cell {
    pub cluster: Box<str>,
    pub health: Health,
    pub sync: Sync,
    /// Of a kind that has pods. What a member that cannot be seen last said does not count.
    pub ready: Option<u32>,
    pub wanted: Option<u32>,
}

impl Cell {
    fn of(report: &ClusterReport) -> Self {
        let sync = match (report.applied, report.applied_reason) {
            (None, _) => Sync::Unseen,
            (_, Some(Unapplied::Failed)) => Sync::Failed,
            _ if !report.drift.is_empty() => Sync::Drifted,
            (Some(true), _) => Sync::Synced,
            (_, Some(Unapplied::Held)) => Sync::Held,
            _ => Sync::Pending,
        };
        let count = |field: &str| report.status.as_ref()?[field].as_u64()?.try_into().ok();
        let share = report.overridden_replicas.or(report.replicas).and_then(|share| share.try_into().ok());
        let scaled = report.autoscaler.as_ref().and_then(|_| count("replicas"));
        let wanted = count("desiredNumberScheduled").or(scaled).or(share);
        let ready = ["readyReplicas", "numberReady", "ready"].into_iter().find_map(count);
        // Servers leave a count of 0 out, but a custom kind may count nothing at all.
        let is_counted = report.status.is_none() || count("replicas").is_some() || wanted == Some(0);
        let ready = ready.or(is_counted.then_some(0)).filter(|_| wanted.is_some() && sync != Sync::Unseen);
        let health = report.health.filter(|_| sync != Sync::Unseen).unwrap_or(Health::Unknown);
        Self { cluster: report.cluster_name.as_str().into(), health, sync, ready, wanted }
    }

    pub(super) fn is_troubled(&self) -> bool {
        self.health == Health::Unhealthy || matches!(self.sync, Sync::Failed | Sync::Unseen)
    }
}

/// By cluster. One that has just been chosen has no report yet.
fn cells(binding: &Binding) -> Box<[Cell]> {
    let reports = &binding.status.aggregated_status;
    let new =
        binding.spec.clusters.iter().filter(|target| reports.iter().all(|report| report.cluster_name != target.name));
    let awaited = new.map(|target| ClusterReport {
        cluster_name: target.name.clone(),
        replicas: target.replicas,
        applied: Some(false),
        ..ClusterReport::default()
    });
    let mut cells = Vec::from_iter(reports.iter().map(Cell::of).chain(awaited.map(|report| Cell::of(&report))));
    cells.sort_by(|a, b| a.cluster.cmp(&b.cluster));
    cells.into()
}

pub(super) struct Workload {
    pub template: TemplateKey,
    pub binding: Packed<Binding>,
    pub cells: Box<[Cell]>,
    troubles: Box<[Trouble]>,
    pub rollout: Option<Phase>,
    /// The bindings of the workloads that take it along.
    pub needed_by: Box<[ObjectKey]>,
    /// It is kept with other workloads, or apart from them.
    pub has_peers: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum WorkloadIndex {
    Template(TemplateKey),
    NeededBy(ObjectKey),
}

impl Cached for Workload {
    type Index = WorkloadIndex;

    fn read(_: &ApiKind, object: &RawObject) -> Result<Self, serde_json::Error> {
        let binding: Binding = object.parse_unmanaged()?;
        let troubles = troubles(&binding);
        let namespace = binding.metadata.key().namespace;
        Ok(Self {
            template: binding.template().ok_or_else(|| Error::custom("its template is in another namespace"))?,
            cells: cells(&binding),
            troubles: troubles
                .into_iter()
                .map(|trouble| Trouble { what: shorten(&trouble.what, LONGEST_MESSAGE), ..trouble })
                .collect(),
            rollout: binding.status.rollout.as_ref().map(|report| report.phase),
            needed_by: binding
                .spec
                .required_by
                .iter()
                .map(|dependant| ObjectKey::new(namespace.as_deref(), &dependant.name))
                .collect(),
            has_peers: binding.spec.workload_affinity_groups.is_some(),
            binding: Packed::new(&binding, &binding.spec.resource.kind)?,
        })
    }

    fn indexes(&self) -> Vec<WorkloadIndex> {
        let needed_by = self.needed_by.iter().cloned().map(WorkloadIndex::NeededBy);
        needed_by.chain([WorkloadIndex::Template(self.template.clone())]).collect()
    }
}

/// What names a workload on the page.
#[derive(Serialize)]
pub(super) struct Label<'a> {
    id: String,
    kind: &'a str,
    namespace: Option<&'a str>,
    name: &'a str,
    state: &'static str,
}

impl Workload {
    /// The first of each severity as of now, the gravest first.
    pub(super) fn troubles(&self) -> Vec<(Severity, &Trouble)> {
        let mut troubles = Vec::from_iter(self.troubles.iter().map(|trouble| (trouble.severity(), trouble)));
        troubles.sort_by_key(|(severity, _)| *severity);
        troubles.dedup_by_key(|(severity, _)| *severity);
        troubles
    }

    /// One that fails also counts as waiting, if it is, or an outage would hide its approval.
    pub(super) fn states(&self) -> &'static [&'static str] {
        match self.troubles()[..] {
            [(Severity::Failing, _), (Severity::Waiting, _), ..] => &["failing", "waiting"],
            [(Severity::Failing, _), ..] => &["failing"],
            [(Severity::Waiting, _), ..] => &["waiting"],
            [(Severity::Changing, _), ..] => &["changing"],
            [] => &["healthy"],
        }
    }

    pub(super) fn label(&self) -> Label<'_> {
        let TemplateKey { kind, object } = &self.template;
        let (id, state) = (self.template.encode(), self.states()[0]);
        Label { id, kind: &kind.kind, namespace: object.namespace(), name: &object.name, state }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn seen(report: Value) -> (Sync, Health, Option<u32>, Option<u32>) {
        let mut whole = json!({"clusterName": "a", "replicas": 3, "applied": true, "health": "Healthy"});
        whole.as_object_mut().unwrap().extend(report.as_object().unwrap().clone());
        let cell = Cell::of(&serde_json::from_value(whole).unwrap());
        (cell.sync, cell.health, cell.ready, cell.wanted)
    }

    #[test]
    fn a_cell_counts_what_each_kind_reports() {
        let counts = |report| (seen(report).2, seen(json!({})).3);
        assert_eq!(counts(json!({"status": {"replicas": 3, "readyReplicas": 2}})), (Some(2), Some(3)));
        assert_eq!(counts(json!({"status": {"replicas": 3}})).0, Some(0));
        assert_eq!(counts(json!({"status": {"phase": "Running"}})).0, None);
        let daemons = json!({"replicas": null, "status": {"desiredNumberScheduled": 5, "numberReady": 4}});
        assert_eq!(seen(daemons), (Sync::Synced, Health::Healthy, Some(4), Some(5)));
        assert_eq!(seen(json!({"autoscaler": "web", "status": {"replicas": 7, "readyReplicas": 7}})).3, Some(7));
        assert_eq!(
            seen(json!({"overriddenReplicas": 0, "status": {}})),
            (Sync::Synced, Health::Healthy, Some(0), Some(0))
        );
        assert_eq!(seen(json!({"replicas": null})), (Sync::Synced, Health::Healthy, None, None));
    }

    #[test]
    fn what_an_unseen_member_last_said_does_not_count() {
        let last = json!({"applied": null, "status": {"replicas": 3, "readyReplicas": 3}});
        assert_eq!(seen(last), (Sync::Unseen, Health::Unknown, None, Some(3)));
    }

    #[test]
    fn each_cause_of_lagging_has_its_own_word() {
        for (reason, sync) in [("Held", Sync::Held), ("Failed", Sync::Failed), ("Pending", Sync::Pending)] {
            assert_eq!(seen(json!({"applied": false, "appliedReason": reason})).0, sync);
        }
        assert_eq!(seen(json!({"drift": [{"path": ".spec", "wanted": "1"}]})).0, Sync::Drifted);
    }
}
