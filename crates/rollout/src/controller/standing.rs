//! How each cluster fares at the revision that it is allowed.

use eskadra_api::binding::Binding;
use eskadra_api::cluster::Cluster;
use eskadra_api::placement::{Strategy, static_weight};
use eskadra_api::rollout::{Revision, RolloutState};
use eskadra_api::work::Work;
use eskadra_interpreter::{Site, health};
use eskadra_render::configuration;
use eskadra_state::{Resource, State};
use serde_json::Value;

use super::copies::{held_by_another, is_from, render, undelivered};
use super::dependencies::{self, configuration_in, missing};
use crate::{Place, Standing};

pub(super) struct Survey<'a> {
    pub state: &'a State,
    pub resource: &'a Resource,
    pub binding: &'a Binding,
    pub rollout: &'a RolloutState,
    /// The revision of what the hub holds now.
    pub live: Option<&'a Revision>,
    /// Its Works stay as they are, so only its dependencies can change.
    pub is_abandoned: bool,
}

impl Survey<'_> {
    pub(super) fn places<'a>(&self, sites: &[Site<'a>]) -> Vec<Place<'a>> {
        let (targets, group) = (self.binding.targets(), self.binding.affinity_name());
        let place = |site: &Site<'a>| {
            let (cluster, work) = (site.cluster, site.live_work());
            let allowed = self.rollout.allowed(cluster.name());
            let is_target = targets.contains_key(cluster.name()) && (work.is_some() || !self.is_abandoned);
            let standing = match allowed.filter(|_| is_target) {
                _ if !cluster.status.is_ready() => Standing::Unseen,
                Some(revision) => self.standing(revision, site),
                None => Standing::on_its_way(),
            };
            let is_sent = allowed.zip(work).is_some_and(|(revision, work)| {
                self.is_rendered_from(revision, cluster, work) && self.missing(revision, cluster).is_empty()
            });
            Place {
                cluster,
                is_target,
                is_selected: self.is_selected(cluster, group.as_deref()),
                has_copy: work.is_some(),
                is_scaling: targets
                    .get(cluster.name())
                    .is_some_and(|share| share.is_some() && *share != site.replicas()),
                runs_live: allowed.is_none() && work.is_some_and(|work| self.runs_live(cluster, work)),
                is_sent,
                standing,
            }
        };
        sites.iter().map(place).collect()
    }

    /// `group` is the one of `clusterAffinities` that is in use. The others, and its overflow, are only a reserve.
    fn is_selected(&self, cluster: &Cluster, group: Option<&str>) -> bool {
        let Some(placement) = &self.binding.spec.placement else { return false };
        let groups = &placement.cluster_affinities;
        let in_use = groups.iter().find(|it| Some(it.affinity_name.as_str()) == group).or(groups.first());
        let affinity = in_use.map(|group| &group.affinity).or(placement.cluster_affinity.as_ref());
        let has_weight = match placement.strategy() {
            Strategy::Static(list) if !list.is_empty() => static_weight(list, cluster).is_some(),
            _ => true,
        };
        has_weight && affinity.is_none_or(|affinity| affinity.matches(cluster))
    }

    fn runs_live(&self, cluster: &Cluster, work: &Work) -> bool {
        let (state, Resource { template, interpreter, .. }) = (self.state, self.resource);
        self.live.is_some_and(|live| {
            is_from(state, template, interpreter, &live.snapshot, cluster, work)
                && dependencies::are_in(state, &template.key, live, cluster)
        })
    }

    fn is_rendered_from(&self, revision: &Revision, cluster: &Cluster, work: &Work) -> bool {
        let configuration = || configuration_in(self.state, self.resource, revision, cluster.name());
        revision.dependencies_only
            || (work.snapshot() == Some(&revision.snapshot) && !configuration::has_changed(work, &configuration()))
    }

    fn missing(&self, revision: &Revision, cluster: &Cluster) -> Vec<Standing> {
        missing(self.state, self.resource.key(), self.rollout, revision, cluster)
    }

    fn standing(&self, revision: &Revision, site: &Site) -> Standing {
        let (state, Resource { template, interpreter, .. }) = (self.state, self.resource);
        if let Some(blocked) = held_by_another(state, &template.key, &revision.snapshot, site.cluster) {
            return blocked;
        }
        let work = site.live_work().filter(|work| self.is_rendered_from(revision, site.cluster, work));
        if work.is_none() && self.is_abandoned {
            return Standing::Blocked("no policy selects the template, so its copy stays as it is".to_owned());
        }
        if work.is_none()
            && self.live.is_some_and(|live| live.snapshot == revision.snapshot)
            && let Err(error) = render(state, template, interpreter, site)
        {
            return Standing::Broken(error.to_string());
        }
        if let Some(lack) = self.missing(revision, site.cluster).into_iter().next() {
            return lack;
        }
        let Some(work) = work else { return Standing::on_its_way() };
        let unwell = || (!work.is_healthy()).then(|| Standing::Unhealthy("its copy is not healthy".to_owned()));
        let untried = || {
            let status = site.status().filter(|status| health::keeps_old_pods(&template.key.kind, status))?;
            let advice = match template.key.kind.kind.as_str() {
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
            .unwrap_or_else(|| if self.has_no_pod(site, work) { Standing::Idle } else { Standing::Healthy })
    }

    /// The share does not tell: an override or an autoscaler in the member can change the count.
    fn has_no_pod(&self, site: &Site, work: &Work) -> bool {
        let is_zero = |count: &Value| count.as_i64().unwrap_or(0) == 0;
        match (self.resource.key().kind.as_pair(), site.status()) {
            (("apps", "Deployment" | "ReplicaSet" | "StatefulSet"), Some(status)) => is_zero(&status["replicas"]),
            (("apps", "DaemonSet"), Some(status)) => is_zero(&status["desiredNumberScheduled"]),
            _ => {
                let size = work.manifests().first().and_then(|manifest| self.resource.interpreter.size(manifest).ok());
                size.is_some_and(|size| size.replicas == Some(0))
            }
        }
    }
}
