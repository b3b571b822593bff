//! Merged status of the built-in kinds that neither roll out nor end.

use serde_json::{Map, Value, json};

use super::{Delivery, Fleet, Member, RECONCILING};
use crate::{condition, count, holds, items};

impl Fleet<'_> {
    fn seen(&self) -> impl Iterator<Item = &Member<'_>> {
        self.members.iter().filter(|member| member.is_seen())
    }

    /// The present manifest is in every cluster.
    fn is_delivered(&self) -> bool {
        !self.members.is_empty() && self.members.iter().all(|member| member.delivery == Delivery::Applied)
    }

    /// The condition of the member for which `severity` is highest, among `members`.
    fn worst(&self, members: &[&Member], type_: &str, severity: impl Fn(&Value) -> u8) -> Option<Value> {
        let reports = members.iter().filter_map(|member| Some((member.cluster, condition(member.reported(), type_)?)));
        let (cluster, worst) = reports.rev().max_by_key(|(_, report)| severity(report))?;
        let text = |field: &str| worst[field].as_str().unwrap_or_default();
        let message = match text("message") {
            "" => String::new(),
            said => format!("{cluster}: {said}"),
        };
        Some(self.condition(type_, text("status"), text("reason"), &message))
    }

    /// The first of `phases` that any member is in. One that has not reported, or cannot be seen, is Pending.
    fn phase(&self, phases: &[&'static str]) -> &'static str {
        let phase_of = |member: &Member| {
            let reported = member.reported()["phase"].as_str().filter(|_| member.is_seen());
            phases.iter().position(|phase| Some(*phase) == reported)
        };
        let pending = phases.iter().position(|phase| *phase == "Pending");
        self.members
            .iter()
            .filter_map(|member| phase_of(member).or(pending))
            .min()
            .map_or("Pending", |first| phases[first])
    }
}

pub(super) fn cron_job(fleet: &Fleet) -> Value {
    // The timestamps are UTC in one format, so they sort as text.
    let latest = |field: &str| fleet.members.iter().filter_map(|member| member.reported()[field].as_str()).max();
    let active: Vec<_> = fleet.seen().flat_map(|member| items(&member.reported()["active"])).collect();
    json!({"active": active, "lastScheduleTime": latest("lastScheduleTime"), "lastSuccessfulTime": latest("lastSuccessfulTime")})
}

pub(super) fn service(fleet: &Fleet) -> Option<Value> {
    let is_balanced = fleet.template.object["spec"]["type"] == "LoadBalancer";
    let (reconciling, previous) = (fleet.reconciling(), fleet.previous());
    if !is_balanced && reconciling.is_none() && condition(previous, RECONCILING).is_none() {
        return None;
    }
    // Its first address is what Helm 3 waits for.
    let is_withheld = reconciling.is_some() && items(&previous["loadBalancer"]["ingress"]).is_empty();
    let mut status = if is_balanced && !is_withheld { load_balancer(fleet) } else { json!({}) };
    status["conditions"] = reconciling.into_iter().collect();
    Some(status)
}

/// Of a Service or an Ingress. An address outlasts an outage of its cluster's API server, so it stays listed.
pub(super) fn load_balancer(fleet: &Fleet) -> Value {
    let identity = |address: &Value| {
        let [hostname, ip, mode] = ["hostname", "ip", "ipMode"].map(|part| address[part].as_str().map(str::to_owned));
        (hostname.is_none(), hostname, ip, mode)
    };
    let mut united = std::collections::BTreeMap::new();
    for address in fleet.members.iter().flat_map(|member| items(&member.reported()["loadBalancer"]["ingress"])) {
        let known = united.entry(identity(address)).or_insert_with(|| address.clone());
        let mut ports = items(&known["ports"]).to_vec();
        ports.extend(items(&address["ports"]).iter().filter(|port| !items(&known["ports"]).contains(port)).cloned());
        if !ports.is_empty() {
            crate::fields::set(known, &["ports"], ports);
        }
    }
    json!({"loadBalancer": {"ingress": Vec::from_iter(united.into_values())}})
}

pub(super) fn pod(fleet: &Fleet) -> Value {
    let unready = fleet.names(|member| !member.is_seen() || !holds(member.reported(), "Ready"));
    let ready = match (unready, fleet.pending_release()) {
        (None, Some(cause)) => fleet.condition("Ready", "False", "ReleasePending", cause),
        (None, _) if !fleet.members.is_empty() => fleet.condition("Ready", "True", "Ready", "ready in every cluster"),
        (names, _) => fleet.condition(
            "Ready",
            "False",
            "NotReady",
            &format!("not ready in {}", names.as_deref().unwrap_or("any cluster")),
        ),
    };
    let phase = fleet.phase(&["Failed", "Pending", "Running", "Succeeded"]);
    let mut status = json!({"phase": phase, "conditions": [ready], "qosClass": fleet.previous()["qosClass"]});
    for list in ["initContainerStatuses", "containerStatuses"] {
        let of_member = |member: &Member| {
            let containers = items(&member.reported()[list]).iter();
            Vec::from_iter(
                containers.filter_map(|reported| container(member.cluster, reported, items(&fleet.previous()[list]))),
            )
        };
        status[list] = fleet.seen().flat_map(of_member).collect();
    }
    status
}

/// A server refuses to see a container start again once it has ended, so one of a restored pod sits one write out.
fn container(cluster: &str, reported: &Value, previous: &[Value]) -> Option<Value> {
    let name = format!("{cluster}/{}", reported["name"].as_str()?);
    let has_ended = |container: &Value| container["state"].get("terminated").is_some();
    let is_revived = !has_ended(reported) && previous.iter().any(|old| old["name"] == *name && has_ended(old));
    (!is_revived).then(
        || json!({"name": name, "ready": reported["ready"], "state": reported["state"], "restartCount": reported["restartCount"]}),
    )
}

pub(super) fn volume(fleet: &Fleet) -> Value {
    let phase = fleet.phase(&["Failed", "Pending", "Available", "Bound", "Released"]);
    let since = Some(&fleet.previous()["lastPhaseTransitionTime"]).filter(|_| fleet.previous()["phase"] == phase);
    json!({"phase": phase, "lastPhaseTransitionTime": since})
}

pub(super) fn claim(fleet: &Fleet) -> Value {
    let phase = fleet.phase(&["Lost", "Pending", "Bound"]);
    let is_withheld = phase == "Bound" && fleet.previous()["phase"] != phase && fleet.pending_release().is_some();
    json!({"phase": if is_withheld { "Pending" } else { phase }})
}

pub(super) fn disruption_budget(fleet: &Fleet) -> Value {
    let mut disrupted = Map::new();
    for member in fleet.seen() {
        let pods = member.reported()["disruptedPods"].as_object().into_iter().flatten();
        disrupted.extend(pods.map(|(pod, since)| (format!("{}/{pod}", member.cluster), since.clone())));
    }
    const ALLOWED: &str = "DisruptionAllowed";
    let has_reported = |member: &Member| condition(member.reported(), ALLOWED).is_some();
    // Too few pods are no fault of the budget's.
    let severity = |said: &Value| match (said["status"] == "True", said["reason"] == "InsufficientPods") {
        (true, _) => 0,
        (false, true) => 1,
        (false, false) => 2,
    };
    // Argo CD takes `Unknown` for healthy, so there is no condition until every member has one.
    let allowed = match fleet.failure() {
        Some(cause) => Some(fleet.condition(ALLOWED, "False", "DeliveryFailed", &cause)),
        None if fleet.is_delivered() && fleet.members.iter().all(has_reported) => {
            fleet.worst(&Vec::from_iter(fleet.members), ALLOWED, severity)
        }
        None => None,
    };
    let observed = fleet.template.metadata.generation.filter(|_| fleet.is_delivered());
    json!({
        "conditions": Vec::from_iter(allowed.into_iter().chain(fleet.reconciling())),
        "currentHealthy": fleet.sum_where("currentHealthy", |member| member.is_seen()),
        "disruptionsAllowed": fleet.sum_where("disruptionsAllowed", |member| member.is_seen()),
        "desiredHealthy": fleet.sum("desiredHealthy"),
        "expectedPods": fleet.sum("expectedPods"),
        "disruptedPods": disrupted,
        "observedGeneration": observed.or(fleet.previous()["observedGeneration"].as_i64()),
    })
}

pub(super) fn autoscaler(fleet: &Fleet) -> Value {
    json!({
        "currentReplicas": fleet.sum("currentReplicas"),
        "desiredReplicas": fleet.sum("desiredReplicas"),
        "conditions": autoscaler_conditions(fleet),
    })
}

fn autoscaler_conditions(fleet: &Fleet) -> Vec<Value> {
    const ABLE: &str = "AbleToScale";
    // The one reason for a failed write that clients know.
    if let Some(cause) = fleet.failure() {
        return vec![fleet.condition(ABLE, "False", "FailedUpdateScale", &cause)];
    }
    let is_awaited =
        |member: &Member| member.delivery != Delivery::Applied || condition(member.reported(), ABLE).is_none();
    if let Some(names) = fleet.names(is_awaited) {
        return vec![fleet.condition(ABLE, "Unknown", "Progressing", &format!("waiting for {names}"))];
    }
    // One is idle where its target has no replica, which is no fault while it is at work elsewhere.
    let is_at_work = |member: &&Member| {
        let status = member.reported();
        count(&status["currentReplicas"]) > 0
            || items(&status["conditions"])
                .iter()
                .all(|said| !matches!(said["reason"].as_str(), Some("FailedGetScale" | "ScalingDisabled")))
    };
    let mut members = Vec::from_iter(fleet.members.iter().filter(is_at_work));
    if members.is_empty() {
        members.extend(fleet.members);
    }
    [(ABLE, "True"), ("ScalingActive", "True"), ("ScalingLimited", "False")]
        .into_iter()
        .filter_map(|(type_, normal)| fleet.worst(&members, type_, |said| (said["status"] != normal).into()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::super::tests::merged;
    use super::*;

    #[test]
    fn a_claim_is_bound_only_once_every_member_says_so() {
        let phase = |reports: &[Value]| merged("v1", "PersistentVolumeClaim", reports)["phase"].take();
        let bound = json!({"phase": "Bound"});
        assert_eq!(phase(&[bound.clone(), bound.clone()]), "Bound");
        assert_eq!(phase(&[bound, Value::Null]), "Pending");
        assert_eq!(phase(&[Value::Null, json!({"phase": "Lost"})]), "Lost");
        assert_eq!(phase(&[]), "Pending");
    }

    #[test]
    fn an_autoscaler_has_the_worst_conditions_of_the_members_in_which_it_is_at_work() {
        let report = |replicas: u8, status: &str, reason: &str| json!({"currentReplicas": replicas, "conditions": [{"type": "AbleToScale", "status": status, "reason": reason}]});
        let reason = |reports: &[Value]| {
            merged("autoscaling/v2", "HorizontalPodAutoscaler", reports)["conditions"][0]["reason"].clone()
        };
        let (able, idle) = (report(2, "True", "ReadyForNewScale"), report(0, "False", "FailedGetScale"));
        assert_eq!(reason(&[able.clone(), report(2, "False", "FailedUpdateScale")]), "FailedUpdateScale");
        assert_eq!(reason(&[idle.clone(), able.clone()]), "ReadyForNewScale");
        assert_eq!(reason(&[idle.clone(), idle]), "FailedGetScale");
        assert_eq!(reason(&[able, Value::Null]), "Progressing");
    }

    #[test]
    fn a_budget_has_a_condition_once_every_member_has() {
        let report =
            |status, reason| json!({"conditions": [{"type": "DisruptionAllowed", "status": status, "reason": reason}]});
        let reason =
            |reports: &[Value]| merged("policy/v1", "PodDisruptionBudget", reports)["conditions"][0]["reason"].clone();
        let (enough, few) = (report("True", "SufficientPods"), report("False", "InsufficientPods"));
        assert_eq!(reason(&[enough.clone(), few.clone()]), "InsufficientPods");
        assert_eq!(reason(&[few, report("False", "SyncFailed")]), "SyncFailed");
        assert_eq!(reason(&[enough, Value::Null]), Value::Null);
    }

    #[test]
    fn addresses_are_united_and_sorted() {
        let report = |addresses: Value| json!({"loadBalancer": {"ingress": addresses}});
        let reports = [
            report(json!([{"ip": "192.0.2.2", "ports": [{"port": 80}]}, {"ip": "192.0.2.1"}])),
            report(json!([{"ip": "192.0.2.2", "ports": [{"port": 80}, {"port": 443}]}, {"hostname": "z.test"}])),
        ];
        let united = json!([{"hostname": "z.test"}, {"ip": "192.0.2.1"}, {"ip": "192.0.2.2", "ports": [{"port": 80}, {"port": 443}]}]);
        assert_eq!(merged("networking.k8s.io/v1", "Ingress", &reports), report(united));
    }
}
