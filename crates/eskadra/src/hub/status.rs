//! Writes the status of a binding and its template, as seldom as keeps them true.

use std::time::Duration;

use eskadra_api::binding::{BindingStatus, FULLY_APPLIED, SCHEDULED, STATUS_COLLECTED};
use eskadra_api::cluster::Cluster;
use eskadra_api::rollout::{Phase, RolloutReport};
use eskadra_api::{Condition, Conditions, GroupKind, ObjectKey, TemplateKey};
use eskadra_binding::Report;
use eskadra_interpreter::{data, merge};
use eskadra_runtime::{ApiError, Priority};

use super::Hub;
use super::bind::LONGEST_RECHECK;
use super::deliver::Delivered;
use super::reconcile::Pass;

/// How long news is gathered before it is written.
pub(super) const DELAY: Duration = Duration::from_millis(250);
/// How soon a status that waits for an agent is considered again, at first and at last. A report ends the wait at once.
const FIRST_RECHECK: Duration = Duration::from_secs(1);
const LAST_RECHECK: Duration = Duration::from_secs(15);
/// An agent is waited for until no Work in the fleet has changed for this long.
const LULL: Duration = Duration::from_secs(3);
const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// How long to wait, if an agent is about to report on one of the template's Works. In a burst agents deliver first
/// and report later; a status written before that would only have to be written again.
pub(super) fn wait_for_agents(hub: &Hub, template: &TemplateKey) -> Option<Duration> {
    let is_busy = hub.work_changed_at.lock().elapsed() < LULL;
    let works = if is_busy { hub.works.of_template(template) } else { Vec::new() };
    let awaited = works
        .iter()
        .filter(|work| !work.reported && !work.deleting && work.cluster().is_some_and(|name| hub.is_ready(name)));
    let waited = awaited.map(|work| work.seen_at.elapsed()).min().filter(|waited| *waited < LONGEST_WAIT)?;
    Some((waited / 4).clamp(FIRST_RECHECK, LAST_RECHECK))
}

pub(super) async fn write(pass: &Pass<'_>, delivered: &Delivered, clusters: &[&Cluster]) -> Result<(), ApiError> {
    let Some((entry, binding)) = &pass.bound else { return Ok(()) };
    let sites = delivered.works.sites(clusters);
    let (mut report, now) = (Report::new(&delivered.outcome, binding, &sites), eskadra_api::now());
    let (claims, has_own) = (data::claims_of(&pass.template.object), data::leaves_own_claims(&pass.template.object));
    if has_own || !claims.is_empty() {
        report.note_claims(binding, &sites, |cluster| {
            has_own || claims.iter().any(|name| may_remain(pass, name, cluster))
        });
    }
    let mut refusal = None;
    if pass.hub.federated.owns_status_of(&pass.template.key) {
        let news = report.template_status(&pass.template, &pass.interpreter, &now);
        let (object, key) = (&pass.template.object, &pass.template.key);
        if let Some(left) = merge::time_until_deadline(object, news.as_ref().unwrap_or(&object["status"]), &now)
            .filter(|left| !left.is_zero() || news.is_some())
        {
            pass.hub.queue.add_after(key.clone(), Priority::Status, left.clamp(DELAY, LONGEST_RECHECK));
        }
        if let Some(status) = news {
            refusal = pass.shelf.store.write_status(&pass.stored, &status).await.err();
        }
    }
    let refusal = refusal.map(|error| error.redacted(&pass.template.key.kind));
    match &refusal {
        Some(error) if error.is_lasting() => report.note_gap(format!("the hub refuses the merged status: {error}")),
        Some(error) if error.is_not_found() && pass.shelf.store.get(&pass.stored.key).is_some() => {
            report.note_gap("the kind has no status subresource to write the merged status to".to_owned());
        }
        _ => {}
    }
    let status = report.binding_status(binding, &now);
    if status != binding.status && pass.hub.bindings.of(entry.key.namespace()).current(&entry.key).is_some() {
        pass.hub.bindings.of(entry.key.namespace()).write_status(entry, &status).await?;
        announce_failures(pass, &binding.status, &status);
        announce_rollout(pass, binding.status.rollout.as_ref(), status.rollout.as_ref());
    }
    refusal.map_or(Ok(()), Err)
}

/// Of a claim that the hub does not send, nothing is known.
fn may_remain(pass: &Pass, claim: &str, cluster: &str) -> bool {
    let kind = GroupKind::from_api_version("v1", "PersistentVolumeClaim");
    let key = TemplateKey { kind, object: ObjectKey::new(pass.template.key.object.namespace(), claim) };
    let works = pass.hub.works.of_template(&key);
    works.is_empty() || works.iter().any(|work| work.cluster() == Some(cluster))
}

fn announce_failures(pass: &Pass, old: &BindingStatus, new: &BindingStatus) {
    for (type_, event) in [
        (SCHEDULED, "ScheduleBindingFailed"),
        (FULLY_APPLIED, "SyncWorkFailed"),
        (STATUS_COLLECTED, "AggregateStatusFailed"),
    ] {
        let has_failed = |found: &&Condition| {
            !found.is_true()
                && (type_ != FULLY_APPLIED
                    || matches!(
                        found.reason.as_str(),
                        "FullyAppliedFailed" | "InterpreterFailed" | super::unreadable::REASON
                    ))
        };
        if let Some(failure) = new.conditions.of_type(type_).filter(has_failed)
            && old.conditions.of_type(type_).filter(has_failed).is_none()
        {
            pass.warn(event, &failure.message);
        }
    }
}

/// Tells of what needs a person, and of the end.
fn announce_rollout(pass: &Pass, old: Option<&RolloutReport>, new: Option<&RolloutReport>) {
    let is_news = |new: &&RolloutReport| old.is_none_or(|old| (old.phase, &old.revision) != (new.phase, &new.revision));
    let Some(RolloutReport { phase, message, .. }) = new.filter(is_news) else { return };
    let (events, reason) = (&pass.hub.events, format!("Rollout{phase}"));
    match phase {
        Phase::Failed | Phase::RolledBack => events.warn(pass.reference(), &reason, message),
        Phase::WaitingForApproval | Phase::WaitingForWindow | Phase::WaitingForMember | Phase::Paused => {
            events.tell(pass.reference(), &reason, message);
        }
        Phase::Complete if old.is_some() => events.tell(pass.reference(), &reason, message),
        _ => {}
    }
}
