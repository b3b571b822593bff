//! How each cluster fares at the revision that it is allowed.

use eskadra_api::binding::Binding;
use eskadra_api::cluster::Cluster;
use eskadra_api::keys::annotation;
use eskadra_api::rollout::{Revision, State};
use eskadra_api::work::{APPLIED, SUSPENDED, Work};
use eskadra_api::{MetaExt, TemplateKey};
use eskadra_binding::{RenderError, Share, Snapshot, configuration};
use eskadra_interpreter::{Interpreter, Site, Template, health};
use eskadra_rollout::{Fare, Place};
use eskadra_runtime::records::reaching;

use super::dependencies::{self, configuration_in, missing};
use crate::hub::reconcile::Pass;
use crate::hub::{Hub, companions, values};
use crate::terminal::title;

pub(super) fn part_of(work: &Work) -> Option<&str> {
    work.metadata.annotation(annotation::PART)
}

/// `live` is the revision of what the hub holds now.
pub(super) fn places<'a>(
    pass: &Pass,
    binding: &Binding,
    (state, live): (&State, Option<&Revision>),
    sites: &[Site<'a>],
) -> Vec<Place<'a>> {
    let targets = eskadra_binding::targets(binding);
    let place = |site: &Site<'a>| {
        let (name, work) = (site.cluster.name(), site.live_work());
        let (allowed, is_target) = (state.allowed(name), targets.contains_key(name));
        let runs_live =
            allowed.is_none() && work.zip(live).is_some_and(|(work, live)| runs(pass, live, site.cluster, work));
        let fare = match allowed.filter(|_| is_target) {
            _ if !site.cluster.status.is_ready() => Fare::Unseen,
            Some(revision) => fare(pass, (state, revision), live.is_some_and(|live| live.part == revision.part), site),
            None => Fare::on_its_way(),
        };
        let is_sent = allowed.zip(work).is_some_and(|(revision, work)| {
            is_rendered_from(pass, revision, name, work)
                && missing(pass.hub, (state, revision), site.cluster).is_empty()
        });
        Place { cluster: site.cluster, is_target, has_copy: work.is_some(), runs_live, is_sent, fare }
    };
    sites.iter().map(place).collect()
}

/// What the live template would make of a cluster's Work, at the share that it has.
fn render(hub: &Hub, (template, interpreter): (&Template, &Interpreter), site: &Site) -> Result<Work, RenderError> {
    let binding = hub.binding_of(&template.key).and_then(|entry| entry.binding.parse().ok());
    let overrides = reaching(&hub.overrides, &template.key);
    let snapshot = Snapshot {
        template,
        interpreter,
        binding: binding.as_ref(),
        overrides: &values(&overrides),
        autoscalers: &companions::autoscalers_of(hub, &template.key),
    };
    snapshot.render(site.cluster, Share { replicas: site.replicas(), receiving: false }, site.work, |_| false)
}

/// Whether a Work was rendered from a part that is the live one. One that no rollout has marked is rendered again.
pub(super) fn is_from(
    hub: &Hub,
    (live, digest): ((&Template, &Interpreter), &str),
    cluster: &Cluster,
    work: &Work,
) -> bool {
    if let Some(marked) = part_of(work) {
        return marked == digest;
    }
    let content = |work: &Work| work.manifests().first().map(eskadra_rollout::content);
    render(hub, live, &Site { cluster, work: Some(work), lack: None })
        .is_ok_and(|fresh| content(&fresh) == content(work))
}

fn runs(pass: &Pass, live: &Revision, cluster: &Cluster, work: &Work) -> bool {
    is_from(pass.hub, ((&pass.template, &pass.interpreter), &live.part), cluster, work)
        && dependencies::are_in(pass.hub, live, cluster)
}

pub(super) fn held_by_another(hub: &Hub, (key, part): (&TemplateKey, &str), cluster: &Cluster) -> Option<Fare> {
    let pin = hub.pin(key, cluster.name()).filter(|pin| pin.part.as_deref() != Some(part))?;
    Some(Fare::Blocked(format!("the rollout of the {} does not allow this version yet", title(&pin.owner))))
}

pub(super) fn undelivered(work: &Work) -> Option<Fare> {
    match work.current(APPLIED) {
        None => Some(Fare::on_its_way()),
        Some(applied) if applied.reason == SUSPENDED => Some(Fare::Blocked(applied.message.clone())),
        Some(applied) if !applied.is_true() => Some(Fare::Unhealthy(applied.message.clone())),
        Some(_) => work.drift().next().map(|drift| Fare::Blocked(format!("it is out of sync: {drift}"))),
    }
}

fn is_rendered_from(pass: &Pass, revision: &Revision, cluster: &str, work: &Work) -> bool {
    part_of(work) == Some(&revision.part)
        && !configuration::has_changed(work, &configuration_in(pass, revision, cluster))
}

fn fare(pass: &Pass, (state, revision): (&State, &Revision), is_live: bool, site: &Site) -> Fare {
    let (hub, cluster) = (pass.hub, site.cluster);
    if let Some(blocked) = held_by_another(hub, (&pass.template.key, &revision.part), cluster) {
        return blocked;
    }
    let work = site.live_work().filter(|work| is_rendered_from(pass, revision, cluster.name(), work));
    if work.is_none()
        && is_live
        && let Err(error) = render(hub, (&pass.template, &pass.interpreter), site)
    {
        return Fare::Broken(error.to_string());
    }
    if let Some(lack) = missing(hub, (state, revision), cluster).into_iter().next() {
        return lack;
    }
    let Some(work) = work else { return Fare::on_its_way() };
    let unwell = || (!work.is_healthy()).then(|| Fare::Unhealthy("its copy is not healthy".to_owned()));
    let untried = || {
        let status = site.status().filter(|status| health::keeps_old_pods(&pass.template.key.kind, status))?;
        let advice = match pass.template.key.kind.kind.as_str() {
            "StatefulSet" if status["updatedReplicas"].as_i64().unwrap_or(0) == 0 => {
                "no pod runs the revision yet; delete one, or lower the partition"
            }
            "Deployment" => "the Deployment is paused, so its old pods stay; resume it",
            _ => return None,
        };
        Some(Fare::Blocked(advice.to_owned()))
    };
    undelivered(work)
        .or_else(|| site.lack.map(|lack| Fare::Unhealthy(lack.to_owned())))
        .or_else(unwell)
        .or_else(untried)
        .unwrap_or(Fare::Healthy)
}
