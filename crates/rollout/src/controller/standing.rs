//! How each cluster fares at the revision that it is allowed.

use eskadra_api::binding::Binding;
use eskadra_api::cluster::Cluster;
use eskadra_api::rollout::{Revision, RolloutState};
use eskadra_api::work::Work;
use eskadra_interpreter::{Site, health};
use eskadra_render::configuration;
use eskadra_state::{Resource, State};

use super::copies::{held_by_another, is_from, render, undelivered};
use super::dependencies::{self, configuration_in, missing};
use crate::{Place, Standing};

/// `live` is the revision of what the hub holds now.
pub(super) fn places<'a>(
    state: &State,
    resource: &Resource,
    binding: &Binding,
    rollout: &RolloutState,
    live: Option<&Revision>,
    sites: &[Site<'a>],
) -> Vec<Place<'a>> {
    let targets = binding.targets();
    let place = |site: &Site<'a>| {
        let (name, work) = (site.cluster.name(), site.live_work());
        let (allowed, is_target) = (rollout.allowed(name), targets.contains_key(name));
        let runs_live = allowed.is_none()
            && work.zip(live).is_some_and(|(work, live)| runs(state, resource, live, site.cluster, work));
        let standing = match allowed.filter(|_| is_target) {
            _ if !site.cluster.status.is_ready() => Standing::Unseen,
            Some(revision) => standing(
                state,
                resource,
                rollout,
                revision,
                live.is_some_and(|live| live.snapshot == revision.snapshot),
                site,
            ),
            None => Standing::on_its_way(),
        };
        let is_sent = allowed.zip(work).is_some_and(|(revision, work)| {
            is_rendered_from(state, resource, revision, name, work)
                && missing(state, resource.key(), rollout, revision, site.cluster).is_empty()
        });
        Place { cluster: site.cluster, is_target, has_copy: work.is_some(), runs_live, is_sent, standing }
    };
    sites.iter().map(place).collect()
}

fn runs(state: &State, resource: &Resource, live: &Revision, cluster: &Cluster, work: &Work) -> bool {
    is_from(state, &resource.template, &resource.interpreter, &live.snapshot, cluster, work)
        && dependencies::are_in(state, resource.key(), live, cluster)
}

fn is_rendered_from(state: &State, resource: &Resource, revision: &Revision, cluster: &str, work: &Work) -> bool {
    work.snapshot() == Some(&revision.snapshot)
        && !configuration::has_changed(work, &configuration_in(state, resource, revision, cluster))
}

fn standing(
    state: &State,
    resource: &Resource,
    rollout: &RolloutState,
    revision: &Revision,
    is_live: bool,
    site: &Site,
) -> Standing {
    let (state, cluster) = (state, site.cluster);
    if let Some(blocked) = held_by_another(state, resource.key(), &revision.snapshot, cluster) {
        return blocked;
    }
    let work = site.live_work().filter(|work| is_rendered_from(state, resource, revision, cluster.name(), work));
    if work.is_none()
        && is_live
        && let Err(error) = render(state, &resource.template, &resource.interpreter, site)
    {
        return Standing::Broken(error.to_string());
    }
    if let Some(lack) = missing(state, resource.key(), rollout, revision, cluster).into_iter().next() {
        return lack;
    }
    let Some(work) = work else { return Standing::on_its_way() };
    let unwell = || (!work.is_healthy()).then(|| Standing::Unhealthy("its copy is not healthy".to_owned()));
    let untried = || {
        let status = site.status().filter(|status| health::keeps_old_pods(&resource.template.key.kind, status))?;
        let advice = match resource.template.key.kind.kind.as_str() {
            "StatefulSet" if status["updatedReplicas"].as_i64().unwrap_or(0) == 0 => {
                "no pod runs the revision yet; delete one, or lower the partition"
            }
            "Deployment" => "the Deployment is paused, so its old pods stay; resume it",
            _ => return None,
        };
        Some(Standing::Blocked(advice.to_owned()))
    };
    undelivered(work)
        .or_else(|| site.lack.map(|lack| Standing::Unhealthy(lack.to_owned())))
        .or_else(unwell)
        .or_else(untried)
        .unwrap_or(Standing::Healthy)
}
