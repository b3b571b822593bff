//! The Works that a quota's static assignments make, and its status.

use eskadra_api::cluster::Cluster;
use eskadra_api::keys::{finalizer, label};
use eskadra_api::policy::READY;
use eskadra_api::quantity::{ResourceList, Resources};
use eskadra_api::quota::{Assignment, MemberUsage, Quota, QuotaStatus, counted_as};
use eskadra_api::reason::QuotaReason;
use eskadra_api::work::{APPLIED, Work, WorkSpec, Workload};
use eskadra_api::{Condition, Conditions, MetaExt, ObjectKey, TemplateKey, Time, kinds, names};
use serde_json::json;

/// It ends in a digest of the quota's kind and name, so no template's Work can have it.
pub fn work_key(quota: &ObjectKey, cluster: &str) -> ObjectKey {
    let key = TemplateKey { kind: kinds::QUOTA.group_kind(), object: quota.clone() };
    ObjectKey::namespaced(&names::execution_namespace(cluster), &names::work_name(&key, |_| true))
}

/// The quota that a Work was made for, if it was made for one.
pub fn owner_of(work: &Work) -> Option<ObjectKey> {
    let key =
        ObjectKey::namespaced(work.metadata.label(label::QUOTA_NAMESPACE)?, work.metadata.label(label::QUOTA_NAME)?);
    (work_key(&key, work.cluster()?) == work.metadata.key()).then_some(key)
}

/// It equals `existing` if nothing needs to be written.
pub fn work(quota: &ObjectKey, Assignment { cluster_name, hard }: &Assignment, existing: Option<&Work>) -> Work {
    let new = || Work::new(&kinds::WORK, work_key(quota, cluster_name), WorkSpec::default());
    let (mut work, metadata) =
        (existing.cloned().unwrap_or_else(new), json!({"namespace": quota.namespace, "name": quota.name}));
    let manifest = json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": {"hard": hard}});
    work.spec.workload = Some(Workload { manifests: vec![manifest] });
    work.metadata.set_label(label::QUOTA_NAMESPACE, quota.namespace());
    work.metadata.set_label(label::QUOTA_NAME, Some(&quota.name));
    work.metadata.add_finalizer(finalizer::WORK);
    work
}

/// What is known of a member that has an assignment.
pub struct Assigned<'a> {
    pub name: &'a str,
    pub cluster: Option<&'a Cluster>,
    pub work: Option<&'a Work>,
}

impl Assigned<'_> {
    fn usage(&self) -> Option<MemberUsage> {
        let status = self.work?.copy_status()?;
        let list = |field: &str| serde_json::from_value::<ResourceList>(status[field].clone()).unwrap_or_default();
        Some(MemberUsage { cluster_name: self.name.to_owned(), hard: list("hard"), used: list("used") })
    }

    fn flaw(&self) -> Option<(QuotaReason, String)> {
        let applied = self.work.and_then(|work| work.current(APPLIED));
        let (reason, cause) = match (self.cluster, applied) {
            (None, _) => (QuotaReason::UnknownCluster, "it is not a member of the fleet"),
            (Some(cluster), _) if !cluster.status.is_ready() => {
                (QuotaReason::ClusterNotReady, "it is not Ready, so its usage is as last seen")
            }
            (_, Some(applied)) if !applied.is_true() => (QuotaReason::AssignmentFailed, applied.message.as_str()),
            // An agent reports within moments, and a condition that flickered would help nobody.
            _ => return None,
        };
        Some((reason, format!("{}: {cause}", self.name)))
    }
}

/// What no admission rule has caught, or a check without a hub could not.
fn flaws(quota: &Quota) -> impl Iterator<Item = (QuotaReason, String)> {
    let (spec, mut assigned) = (&quota.spec, Resources::default());
    spec.static_assignments.iter().for_each(|assignment| assigned.add(&Resources::from_list(&assignment.hard)));
    spec.overall.iter().filter_map(move |(name, limit)| match limit.amount() {
        Err(_) => {
            Some((QuotaReason::InvalidLimit, format!("overall.{name} is not a quantity that can be worked with")))
        }
        Ok(limit) if assigned.get(name) > limit => {
            Some((QuotaReason::InvalidLimit, format!("overall.{name} is below 0, or below the sum of its assignments")))
        }
        Ok(_) if counted_as(name).is_none() && !assigned.names().any(|assigned_name| assigned_name == name) => Some((
            QuotaReason::NotEnforced,
            format!("{name} is not enforced: only members can, so give it staticAssignments"),
        )),
        Ok(_) => None,
    })
}

/// `placed` is what the namespace's bindings request. It equals the present status if there is no news.
pub fn status(quota: &Quota, placed: &Resources, members: &[Assigned], now: &Time) -> QuotaStatus {
    let (aggregated_status, mut reported) =
        (Vec::from_iter(members.iter().filter_map(Assigned::usage)), Resources::default());
    aggregated_status.iter().for_each(|report| reported.add(&Resources::from_list(&report.used)));
    let used = |name: &String| {
        let in_members = reported.names().any(|reported_name| reported_name == name).then(|| reported.get(name));
        Some((name.clone(), counted_as(name).map(|resource| placed.get(resource)).max(in_members)?.into()))
    };
    let flaws = Vec::from_iter(flaws(quota).chain(members.iter().filter_map(Assigned::flaw)));
    let ready = match flaws.first() {
        Some((reason, _)) => {
            Condition::new(READY, false, *reason, &Vec::from_iter(flaws.iter().map(|flaw| &*flaw.1)).join("; "))
        }
        None => Condition::new(READY, true, QuotaReason::Enforced, "every limit is in force"),
    };
    let mut conditions = quota.status.conditions.clone();
    conditions.set(ready.at(quota.metadata.generation), now);
    QuotaStatus {
        observed_generation: quota.metadata.generation,
        conditions,
        overall: quota.spec.overall.clone(),
        overall_used: quota.spec.overall.keys().filter_map(used).collect(),
        aggregated_status,
    }
}
