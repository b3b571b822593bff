//! Merged status of the custom kinds that say everything in a `Ready` condition: Flux's, and ExternalSecret.

use eskadra_api::work::Health;
use serde_json::{Value, json};

use super::{Delivery, Fleet, Member};
use crate::{condition, flux, holds};

pub(super) fn flux(fleet: &Fleet) -> Value {
    let is_observed = fleet.fault.is_none()
        && !fleet.members.is_empty()
        && fleet.members.iter().all(|member| fleet.is_current(member));
    let observed = fleet.template.metadata.generation.filter(|_| is_observed);
    let mut conditions = vec![ready(fleet, |member| fleet.is_current(member))];
    if let Some(names) = fleet.names(|member| fleet.is_current(member) && holds(member.reported(), "Stalled")) {
        conditions.push(fleet.condition("Stalled", "True", "Stalled", &format!("stalled in {names}")));
    }
    let mut status = json!({
        "conditions": conditions,
        "observedGeneration": observed.or(fleet.previous()["observedGeneration"].as_i64()),
    });
    for field in flux::STATUS_FIELDS {
        // An artifact's address and time differ from cluster to cluster.
        let essence = |member: &Member| {
            let value = &member.reported()[field];
            value.get("revision").unwrap_or(value).clone()
        };
        if let Some(first) =
            fleet.members.first().filter(|first| fleet.members.iter().all(|member| essence(member) == essence(first)))
        {
            status[field] = first.reported()[field].clone();
        }
    }
    status
}

pub(super) fn external_secret(fleet: &Fleet) -> Value {
    // One that is Ready and not healthy speaks of an earlier version.
    let is_behind = |member: &Member| holds(member.reported(), "Ready") && member.health == Health::Unhealthy;
    json!({"conditions": [ready(fleet, |member| member.delivery == Delivery::Applied && !is_behind(member))]})
}

fn ready(fleet: &Fleet, is_current: impl Fn(&Member) -> bool) -> Value {
    let say = |status, reason: &str, message: &str| fleet.condition("Ready", status, reason, message);
    let ready_of = |member: &Member| {
        condition(member.reported(), "Ready").filter(|_| is_current(member)).cloned().unwrap_or_default()
    };
    let reason = |member: &Member, otherwise: &str| {
        ready_of(member)["reason"].as_str().filter(|reason| !reason.is_empty()).unwrap_or(otherwise).to_owned()
    };
    if let Some(cause) = fleet.failure() {
        say("False", "DeliveryFailed", &cause)
    } else if let Some(failed) = fleet.members.iter().find(|member| ready_of(member)["status"] == "False") {
        let message = format!("{}: {}", failed.cluster, ready_of(failed)["message"].as_str().unwrap_or_default());
        say("False", &reason(failed, "NotReady"), &message)
    } else if let Some(names) = fleet.names(|member| ready_of(member)["status"] != "True") {
        say("Unknown", "Progressing", &format!("waiting for {names}"))
    } else if let Some(cause) = fleet.pending_release() {
        say("Unknown", "ReleasePending", cause)
    } else if let Some(first) = fleet.members.first() {
        say("True", &reason(first, "Ready"), "ready in every cluster")
    } else {
        say("Unknown", "NotScheduled", "waiting for a scheduler")
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::merged;
    use super::*;

    #[test]
    fn it_is_ready_once_every_member_is_at_this_generation() {
        let report = |generation: i64, ready: &str| {
            let conditions = json!([{"type": "Ready", "status": ready, "reason": "Why", "message": "because"}]);
            json!({"generation": 1, "observedGeneration": 1, "resourceTemplateGeneration": generation,
                   "conditions": conditions, "lastAppliedRevision": format!("main@{generation}")})
        };
        let said = |second: Value| {
            let status = merged("kustomize.toolkit.fluxcd.io/v1", "Kustomization", &[report(5, "True"), second]);
            let ready = &status["conditions"][0];
            json!([status["observedGeneration"], status["lastAppliedRevision"], ready["status"], ready["message"]])
        };
        assert_eq!(said(report(5, "True")), json!([5, "main@5", "True", "ready in every cluster"]));
        assert_eq!(said(report(4, "True")), json!([null, null, "Unknown", "waiting for b"]));
        assert_eq!(said(report(5, "False")), json!([5, "main@5", "False", "b: because"]));
    }
}
