//! Merged status of the `apps` kinds, shaped so that `kubectl wait` and `kubectl rollout status` tell the truth.

use std::time::Duration;

use eskadra_api::annotation::ReplicaStatus;
use eskadra_api::work::Health;
use eskadra_api::{MetaExt, Time, annotation};
use serde_json::{Value, json};

use super::{Fleet, Member};
use crate::{condition, count, holds, items};

/// A refusal may pass, as when a member's webhook restarts.
const REFUSAL_PATIENCE_SECONDS: i64 = 30;
/// The one reason that kubectl, Argo CD and Flux take for a failure.
const DEADLINE_EXCEEDED: &str = "ProgressDeadlineExceeded";
const DELIVERY_FAILED: &str = "DeliveryFailed";

pub(super) fn deployment(fleet: &Fleet) -> Value {
    let mut status = counters(
        fleet,
        &["replicas", "updatedReplicas", "unavailableReplicas"],
        &["readyReplicas", "availableReplicas"],
    );
    let lost = counted(fleet).sum_where("availableReplicas", |member| !member.is_seen());
    status["unavailableReplicas"] = json!((count(&status["unavailableReplicas"]) + lost).min(i32::MAX.into()));
    status["conditions"] = [available(fleet), progressing(fleet)].into_iter().chain(replica_failure(fleet)).collect();
    if is_refused_past_deadline(fleet) {
        status["observedGeneration"] = json!(fleet.template.metadata.generation);
    }
    status
}

pub(super) fn replica_set(fleet: &Fleet) -> Value {
    let mut status = counters(fleet, &["replicas", "fullyLabeledReplicas"], &["readyReplicas", "availableReplicas"]);
    let conditions = Vec::from_iter(items(&status["conditions"]).iter().cloned().chain(replica_failure(fleet)));
    status["conditions"] = Some(conditions).filter(|list| !list.is_empty()).into();
    status
}

pub(super) fn stateful_set(fleet: &Fleet) -> Value {
    let mut status =
        counters(fleet, &["replicas", "currentReplicas", "updatedReplicas"], &["readyReplicas", "availableReplicas"]);
    // Clients compare the two revisions to see whether an update is over, so any member where they differ speaks for all.
    let reports = || fleet.members.iter().filter_map(|member| member.status);
    if let Some(speaker) =
        reports().find(|report| report["currentRevision"] != report["updateRevision"]).or(reports().next())
    {
        for revision in ["currentRevision", "updateRevision"] {
            status[revision] = speaker[revision].clone();
        }
    }
    status
}

pub(super) fn daemon_set(fleet: &Fleet) -> Value {
    let scheduled = [
        "currentNumberScheduled",
        "desiredNumberScheduled",
        "updatedNumberScheduled",
        "numberMisscheduled",
        "numberUnavailable",
    ];
    counters(fleet, &scheduled, &["numberReady", "numberAvailable"])
}

/// Whether the counters must be comparable with the template's replicas. Helm and Flux see nothing else as ready.
fn is_compared(fleet: &Fleet) -> bool {
    let metadata = &fleet.template.metadata;
    match metadata.get(annotation::REPLICA_STATUS) {
        Some(ReplicaStatus::Sum) => false,
        Some(ReplicaStatus::PerCluster) => true,
        None => {
            metadata.annotation("meta.helm.sh/release-name").is_some()
                || ["kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name"]
                    .iter()
                    .any(|key| metadata.label(key).is_some())
        }
    }
}

fn is_autoscaled(fleet: &Fleet) -> bool {
    fleet.members.iter().any(|member| member.autoscaler.is_some())
}

/// Whether the counters are to be one member's.
fn counts_per_cluster(fleet: &Fleet) -> bool {
    let whole = fleet.template.object["spec"]["replicas"].as_i64();
    let is_duplicated = whole.is_some() && fleet.members.iter().all(|member| member.replicas.map(i64::from) == whole);
    is_duplicated && is_compared(fleet)
}

/// The members whose counters count: all, or the weakest.
fn counted<'a>(fleet: &Fleet<'a>) -> Fleet<'a> {
    let strength =
        |member: &Member| (member.is_seen(), is_done(fleet, member), count(&member.reported()["readyReplicas"]));
    let weakest = fleet.members.iter().min_by_key(|member| strength(member)).filter(|_| counts_per_cluster(fleet));
    Fleet { members: weakest.map_or(fleet.members, std::slice::from_ref), ..*fleet }
}

/// Sums `placed` counters as last seen, and `working` ones over the members that can be seen now.
fn counters(fleet: &Fleet, placed: &[&str], working: &[&str]) -> Value {
    let counted = counted(fleet);
    // An override or a ConfigMap leaves the generation as it is, so only these tell that a cluster is behind.
    let may_be_behind = |member: &Member| member.is_held() || member.has_failed() || !member.is_seen();
    let counts = |counter: &str, member: &Member| !(counter.starts_with("updated") && may_be_behind(member));
    let placed = placed.iter().map(|counter| (*counter, counted.sum_where(counter, |member| counts(counter, member))));
    let working = working.iter().map(|counter| (*counter, counted.sum_where(counter, |member| member.is_seen())));
    // Whatever number the autoscalers have chosen stands for the template's.
    let (asked, running) = (count(&fleet.template.object["spec"]["replicas"]), counted.sum("replicas"));
    let is_rescaled = is_autoscaled(fleet) && is_compared(fleet) && running > 0;
    let rescaled = |sum: i64| if is_rescaled { sum.min(running).saturating_mul(asked) / running } else { sum };
    let excused = excused_replicas(fleet);
    let total = |counter: &str, sum| {
        if counter == "unavailableReplicas" { rescaled(sum) } else { (rescaled(sum) + excused).min(i32::MAX.into()) }
    };
    let mut status: Value = placed.chain(working).map(|(counter, sum)| (counter, total(counter, sum))).collect();
    status["observedGeneration"] = json!(observed_generation(fleet));
    // What Flux reads as failed, in a kind of any sort.
    if let Some(cause) = fleet.failed_rollout() {
        status["conditions"] = json!([fleet.condition("Stalled", "True", "RolloutFailed", cause)]);
    } else if let Some(reconciling) = fleet.reconciling() {
        // A server leaves out a generation of 0, and Helm 4 then goes by the counters alone.
        status["conditions"] = json!([reconciling]);
    }
    status
}

fn replicas_asked_of(member: &Member) -> i64 {
    member.overridden_replicas.or(member.replicas).map_or(0, i64::from)
}

/// Clients wait for as many replicas as the template names. Those that overrides have taken away will never come,
/// so they count as ready once all the others are.
fn excused_replicas(fleet: &Fleet) -> i64 {
    let wants_sums = fleet.template.metadata.get(annotation::REPLICA_STATUS) == Some(ReplicaStatus::Sum);
    if wants_sums || is_autoscaled(fleet) || !fleet.members.iter().all(|member| is_done(fleet, member)) {
        return 0;
    }
    let members = counted(fleet).members;
    let shares: i64 = members.iter().filter_map(|member| member.replicas).map(i64::from).sum();
    let asked: i64 = members.iter().map(replicas_asked_of).sum();
    (shares.min(count(&fleet.template.object["spec"]["replicas"])) - asked).max(0)
}

fn is_done(fleet: &Fleet, member: &Member) -> bool {
    fleet.is_current(member) && member.health == Health::Healthy && !is_paused_midway(fleet, member)
}

fn is_paused_midway(fleet: &Fleet, member: &Member) -> bool {
    let status = member.reported();
    fleet.template.object["spec"]["paused"] == true && count(&status["updatedReplicas"]) < count(&status["replicas"])
}

/// Why a member's controller cannot make or delete pods, as when a quota refuses them.
fn replica_failure(fleet: &Fleet) -> Option<Value> {
    let failing = fleet.members.iter().filter(|member| member.is_seen() && holds(member.reported(), "ReplicaFailure"));
    let failures = Vec::from_iter(
        failing.filter_map(|member| Some((member.cluster, condition(member.reported(), "ReplicaFailure")?))),
    );
    let text = |condition: &Value, field: &str| condition[field].as_str().unwrap_or_default().to_owned();
    let causes =
        Vec::from_iter(failures.iter().map(|(cluster, failure)| format!("{cluster}: {}", text(failure, "message"))));
    Some(fleet.condition("ReplicaFailure", "True", &text(failures.first()?.1, "reason"), &causes.join("; ")))
}

/// How long a Deployment that cannot be delivered has left until it counts as failed, by the status that it has.
pub fn time_until_deadline(deployment: &Value, status: &Value, now: &Time) -> Option<Duration> {
    let progress = condition(status, "Progressing").filter(|found| found["reason"] == DELIVERY_FAILED)?;
    let since = Time(progress["lastTransitionTime"].as_str()?.parse().ok()?);
    let allowed =
        deployment["spec"]["progressDeadlineSeconds"].as_i64().unwrap_or(i64::MAX).min(REFUSAL_PATIENCE_SECONDS);
    let left = allowed.saturating_sub(now.0.duration_since(since.0).as_secs());
    Some(Duration::from_secs(left.try_into().unwrap_or(0)))
}

fn is_refused_past_deadline(fleet: &Fleet) -> bool {
    let was_past = condition(fleet.previous(), "Progressing").is_some_and(|found| found["reason"] == DEADLINE_EXCEEDED)
        && fleet.previous()["observedGeneration"].as_i64() == fleet.template.metadata.generation;
    let is_due =
        time_until_deadline(&fleet.template.object, fleet.previous(), fleet.now).is_some_and(|left| left.is_zero());
    fleet.is_refused() && (was_past || is_due)
}

fn missed_deadline(fleet: &Fleet, member: &Member) -> bool {
    let progress = condition(member.reported(), "Progressing");
    fleet.is_current(member) && progress.is_some_and(|progress| progress["reason"] == DEADLINE_EXCEEDED)
}

fn observed_generation(fleet: &Fleet) -> Option<i64> {
    let all = |test: fn(&Fleet, &Member) -> bool| fleet.members.iter().all(|member| test(fleet, member));
    // Clients compare the sums with `spec.replicas`. Where the fleet runs more than that, one finished member would
    // pass for all of them, so the generation is held back until the rollout has ended one way or the other.
    let asked_of_members: i64 = fleet.members.iter().map(replicas_asked_of).sum();
    let sums_mislead = is_autoscaled(fleet) || asked_of_members > count(&fleet.template.object["spec"]["replicas"]);
    let has_ended = all(is_done) || fleet.members.iter().any(|member| missed_deadline(fleet, member));
    let is_out = fleet.fault.is_none() && !fleet.members.is_empty() && all(|fleet, member| fleet.is_current(member));
    // Clients heed no failure of a generation that is not observed.
    if fleet.failed_rollout().is_some() || (is_out && (has_ended || !sums_mislead)) {
        fleet.template.metadata.generation
    } else if fleet.is_refused() || fleet.pending_release().is_some() {
        // An override or a new cluster can fail at a generation that was observed, and the other members' sums would hide that.
        fleet.previous()["observedGeneration"]
            .as_i64()
            .min(fleet.template.metadata.generation.map(|present| present - 1))
    } else {
        fleet.previous()["observedGeneration"].as_i64()
    }
}

fn available(fleet: &Fleet) -> Value {
    let say = |status, reason, message: &str| fleet.condition("Available", status, reason, message);
    if fleet.members.is_empty() {
        say("False", "MinimumReplicasUnavailable", "it is not placed on any cluster")
    } else if let Some(names) = fleet.names(|member| member.is_seen() && !holds(member.reported(), "Available")) {
        say("False", "MinimumReplicasUnavailable", &format!("not available in {names}"))
    } else if let Some(names) = fleet.names(|member| !member.is_seen()) {
        say("Unknown", "ClusterNotReady", &format!("cannot see {names}"))
    } else {
        say("True", "MinimumReplicasAvailable", "available in every cluster")
    }
}

fn progressing(fleet: &Fleet) -> Value {
    let say = |status, reason, message: &str| fleet.condition("Progressing", status, reason, message);
    if let Some(cause) = fleet.failed_rollout() {
        say("False", DEADLINE_EXCEEDED, cause)
    } else if let Some(cause) = fleet.failure() {
        let mut failure =
            say("False", if is_refused_past_deadline(fleet) { DEADLINE_EXCEEDED } else { DELIVERY_FAILED }, &cause);
        // The deadline counts from here, also where the last generation has missed its own.
        if failure["reason"] == DELIVERY_FAILED
            && condition(fleet.previous(), "Progressing").is_none_or(|old| old["reason"] != DELIVERY_FAILED)
        {
            failure["lastTransitionTime"] = json!(fleet.now);
        }
        failure
    } else if let Some(names) = fleet.names_with_causes(|member| missed_deadline(fleet, member)) {
        say("False", DEADLINE_EXCEEDED, &format!("the rollout has timed out in {names}"))
    } else if let Some(names) = fleet.names(|member| !member.is_seen()) {
        say("Unknown", "ClusterNotReady", &format!("cannot see {names}"))
    } else if let Some(names) = fleet.names(|member| is_paused_midway(fleet, member)) {
        say("Unknown", "DeploymentPaused", &format!("it is paused, with old pods in {names}"))
    } else if let Some(names) = fleet.names_with_causes(|member| !is_done(fleet, member)) {
        say("True", "ReplicaSetUpdated", &format!("waiting for {names}"))
    } else if let Some(cause) = fleet.pending_release() {
        say("True", "ReplicaSetUpdated", cause)
    } else if fleet.members.is_empty() {
        say("Unknown", "NotScheduled", "waiting for a scheduler")
    } else if let excused @ 1.. = excused_replicas(fleet) {
        say(
            "True",
            "NewReplicaSetAvailable",
            &format!("rolled out in every cluster; the counters include {excused} that overrides leave out"),
        )
    } else {
        say("True", "NewReplicaSetAvailable", "rolled out in every cluster")
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Delivery, merge};
    use super::*;
    use crate::Template;

    /// Merges members that run `ready` of 2 replicas at template generation `generation`; the template is at 5.
    fn merged(template_replicas: i32, members: &[(Delivery, i64, i64)]) -> Value {
        merged_with(json!({}), template_replicas, members)
    }

    fn merged_with(annotations: Value, template_replicas: i32, members: &[(Delivery, i64, i64)]) -> Value {
        let autoscaler = annotations.get(annotation::AUTOSCALER.key).map(|_| "web");
        let template = json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"generation": 5, "annotations": annotations},
            "spec": {"replicas": template_replicas}, "status": {"observedGeneration": 4},
        });
        let report = |(_, generation, ready): &(Delivery, i64, i64)| {
            json!({
                "generation": 1, "observedGeneration": 1, "resourceTemplateGeneration": generation,
                "replicas": ready, "updatedReplicas": ready, "readyReplicas": ready, "availableReplicas": ready,
                "conditions": [{"type": "Available", "status": if *ready == 2 { "True" } else { "False" }}],
            })
        };
        let reports: Vec<Value> = members.iter().map(report).collect();
        let members =
            members.iter().zip(&reports).zip(["a", "b"]).map(|(((delivery, _, ready), report), cluster)| Member {
                causes: &[],
                cluster,
                autoscaler,
                generation: None,
                replicas: Some(2),
                overridden_replicas: annotations.get("overridden").map(|_| *ready as i32),
                delivery: delivery.clone(),
                health: if *ready == 2 || annotations.get("overridden").is_some() {
                    Health::Healthy
                } else {
                    Health::Unhealthy
                },
                status: Some(report),
            });
        merge(&Template::from_object(template).unwrap(), &members.collect::<Vec<_>>(), None, &eskadra_api::now())
            .unwrap()
    }

    const DONE: (Delivery, i64, i64) = (Delivery::Applied, 5, 2);

    #[test]
    fn the_generation_is_observed_once_every_member_runs_it() {
        assert_eq!(merged(4, &[DONE, (Delivery::Applied, 5, 0)])["observedGeneration"], 5);
        assert_eq!(merged(4, &[DONE, (Delivery::Applied, 4, 2)])["observedGeneration"], 4);
        assert_eq!(merged(4, &[DONE, (Delivery::Failed("no".into()), 5, 2)])["observedGeneration"], 4);
        assert_eq!(merged(4, &[])["observedGeneration"], 4);
    }

    #[test]
    fn a_member_that_cannot_be_seen_has_no_updated_replica() {
        let status = merged(4, &[DONE, (Delivery::Unseen("down".into()), 4, 2)]);
        assert_eq!(["replicas", "updatedReplicas", "readyReplicas"].map(|name| count(&status[name])), [4, 2, 2]);
    }

    #[test]
    fn replicas_that_an_override_leaves_out_count_once_the_rest_is_done() {
        let lowered = |members: &[_]| merged_with(json!({"overridden": ""}), 4, members);
        let status = lowered(&[DONE, (Delivery::Applied, 5, 1)]);
        assert_eq!(
            ["replicas", "updatedReplicas", "availableReplicas", "unavailableReplicas"]
                .map(|name| count(&status[name])),
            [4, 4, 4, 0]
        );
        assert_eq!(lowered(&[DONE, (Delivery::Applied, 4, 1)])["availableReplicas"], 3);
    }

    #[test]
    fn a_refusal_takes_the_generation_back_and_is_a_failure_after_the_deadline() {
        let refused = Member {
            causes: &[],
            cluster: "a",
            replicas: Some(2),
            overridden_replicas: None,
            autoscaler: None,
            generation: None,
            delivery: Delivery::Failed("no".into()),
            health: Health::Healthy,
            status: None,
        };
        let mut deployment = json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"generation": 5},
            "spec": {"progressDeadlineSeconds": 60}, "status": {"observedGeneration": 5},
        });
        for (second, generation, reason) in [
            (0, 4, DELIVERY_FAILED),
            (29, 4, DELIVERY_FAILED),
            (30, 5, DEADLINE_EXCEEDED),
            (61, 5, DEADLINE_EXCEEDED),
            (100, 5, DELIVERY_FAILED),
            (129, 5, DELIVERY_FAILED),
            (130, 6, DEADLINE_EXCEEDED),
        ] {
            deployment["metadata"]["generation"] = json!(if second < 100 { 5 } else { 6 });
            let (template, now) = (
                Template::from_object(deployment.clone()).unwrap(),
                Time(k8s_openapi::jiff::Timestamp::from_second(second).unwrap()),
            );
            let status = merge(&template, std::slice::from_ref(&refused), None, &now).unwrap();
            assert_eq!(
                (&status["observedGeneration"], &status["conditions"][1]["reason"]),
                (&json!(generation), &json!(reason))
            );
            deployment["status"] = status;
        }
    }

    #[test]
    fn one_finished_duplicate_does_not_pass_for_all() {
        assert_eq!(merged(2, &[DONE, (Delivery::Applied, 5, 0)])["observedGeneration"], 4);
        let status = merged(2, &[DONE, DONE]);
        assert_eq!((&status["observedGeneration"], &status["readyReplicas"]), (&json!(5), &json!(4)));
        assert_eq!(condition(&status, "Progressing").unwrap()["reason"], "NewReplicaSetAvailable");
    }

    #[test]
    fn helm_sees_the_weakest_duplicate_unless_told_otherwise() {
        let (helm, lagging) = (json!({"meta.helm.sh/release-name": "shop"}), (Delivery::Applied, 5, 1));
        let ready = |annotations: &Value, replicas, second| {
            merged_with(annotations.clone(), replicas, &[DONE, second])["readyReplicas"].take()
        };
        assert_eq!([ready(&helm, 2, DONE), ready(&helm, 2, lagging), ready(&helm, 4, DONE)], [2, 1, 4]);
        assert_eq!(ready(&helm, 2, (Delivery::Unseen("down".into()), 5, 2)), 0);
        assert_eq!(ready(&json!({"meta.helm.sh/release-name": "shop", annotation::REPLICA_STATUS: "Sum"}), 2, DONE), 4);
        assert_eq!(ready(&json!({annotation::REPLICA_STATUS: "PerCluster"}), 2, DONE), 2);
    }

    #[test]
    fn helm_sees_an_autoscaled_workload_at_the_templates_size() {
        let annotations = json!({"meta.helm.sh/release-name": "shop", annotation::AUTOSCALER: ""});
        let counts = |replicas, second| {
            let status = merged_with(annotations.clone(), replicas, &[DONE, second]);
            ["replicas", "readyReplicas", "observedGeneration"].map(|counter| count(&status[counter]))
        };
        assert_eq!([counts(1, DONE), counts(9, DONE)], [[1, 1, 5], [9, 9, 5]]);
        assert_eq!(counts(1, (Delivery::Unseen("down".into()), 5, 2)), [1, 0, 4]);
    }

    #[test]
    fn replicas_in_an_unseen_member_are_not_ready() {
        let status = merged(4, &[DONE, (Delivery::Unseen("down".into()), 5, 2)]);
        assert_eq!([&status["replicas"], &status["readyReplicas"], &status["unavailableReplicas"]], [4, 2, 2]);
        assert_eq!(condition(&status, "Available").unwrap()["status"], "Unknown");
    }
}
