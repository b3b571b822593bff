//! The first half of a template's turn: claim it, and write its binding once, already scheduled.

use std::time::{Duration, Instant};

use eskadra_api::binding::{Binding, Mobility, Scheduling};
use eskadra_api::cluster::Cluster;
use eskadra_api::keys::annotation;
use eskadra_api::policy::PropagationPolicy;
use eskadra_api::rollout::RolloutReport;
use eskadra_api::{MetaExt, ObjectKey};
use eskadra_binding::Standstill;
use eskadra_fleet::failover::{self, Course, Outage, Situation};
use eskadra_interpreter::{Site, replicas};
use eskadra_propagation::{self as propagation, Activation};
use eskadra_runtime::{ApiError, Priority};
use eskadra_scheduler::{Ledger, Leeway};
use serde_json::json;

use super::allowance::Placed;
use super::deliver::Works;
use super::dependants::Dependants;
use super::failover::Trials;
use super::reconcile::Pass;
use super::rollouts::Staged;
use super::{companions, outliving, rebalancers};

/// A user may ask for any patience, and a timer cannot be set for every one.
pub(super) const LONGEST_RECHECK: Duration = Duration::from_secs(3600);
/// See [`Hub::steady`](super::Hub::steady).
pub(super) const STEADY: Duration = Duration::from_secs(2);

/// What the binding's stages leave for delivery.
#[derive(Default)]
pub(super) struct Bound {
    pub scheduling: Scheduling,
    pub standstill: Option<Standstill>,
    pub course: Course,
    pub revision: Option<String>,
    pub rollout: Option<RolloutReport>,
    /// Its pods have grown past a quota, so the copies keep their manifests.
    pub is_oversized: bool,
}

/// Why a template that no policy acts on is left alone.
pub(super) fn unclaimed(activation: &Activation) -> Standstill {
    if activation.is_dormant {
        ("Deferred", "its policy is Lazy, so its copies stay as they are until the template is next edited".to_owned())
    } else {
        ("Unclaimed", "no policy selects the template any more, so its copies stay as they are".to_owned())
    }
}

impl Pass<'_> {
    /// Whether it has copies for a workload's sake. Those go with the last need, though all else of an unclaimed
    /// template stays as it is. That can take more than one turn.
    pub(super) fn was_needed(&self) -> bool {
        self.binding().is_some_and(|own| {
            !own.spec.required_by.is_empty() || own.metadata.annotation(annotation::WAS_NEEDED).is_some()
        })
    }

    /// Whether a binding that nothing needs still has a copy to remove from outside its own clusters.
    fn has_strays(&self, binding: &Binding, (clusters, works): (&[&Cluster], &Works)) -> bool {
        let is_stray = |site: &Site| {
            site.live_work().is_some()
                && !binding.spec.uses(site.cluster.name())
                && !site.may_hold_data(&self.template.key.kind)
        };
        binding.spec.required_by.is_empty()
            && !binding.spec.is_dependency_only()
            && works.sites(clusters).iter().any(is_stray)
    }

    /// Comes before rendering, because a new annotation raises a Deployment's generation.
    pub(super) async fn claim(
        &mut self,
        policy: Option<&PropagationPolicy>,
        activation: &Activation,
    ) -> Result<(), ApiError> {
        // An object that was never bound here may carry another hub's claim, which is not ours to remove.
        let was_ours = self.binding().is_some_and(|own| !own.spec.is_dependency_only())
            || propagation::is_deferred(&self.template.metadata);
        let patch = propagation::claim_patch(&self.template.metadata, policy, activation);
        if let Some(patch) = patch.filter(|_| policy.is_some() || was_ours) {
            let before = propagation::holder(&self.template.metadata);
            self.stored = self.shelf.store.patch(&self.stored, patch).await?;
            self.template = self.shelf.open(&self.stored)?;
            if let Some((from, to)) = before.zip(policy.map(|own| own.metadata.key())).filter(|(from, to)| from != to) {
                tracing::info!(template = %self.template.key, %from, %to, "another policy has taken the template");
            }
        }
        Ok(())
    }

    /// `policy` is the holder, unless its claim lies dormant.
    pub(super) async fn bind(
        &mut self,
        (policy, activation): (Option<&PropagationPolicy>, &Activation),
        dependants: &Dependants,
        fleet: (&[&Cluster], &Works),
    ) -> Result<Bound, ApiError> {
        let store = self.hub.bindings.of(self.template.key.object.namespace());
        let mut binding = self
            .binding()
            .cloned()
            .unwrap_or_else(|| propagation::new_binding(&self.template, |key| store.get(key).is_some()));
        if self.bound.is_none() && policy.is_some() {
            let found = outliving::placement(&fleet.1.sites(fleet.0));
            binding
                .metadata
                .set_annotation(annotation::FOUND_IN, (!found.is_empty()).then(|| json!(found).to_string()).as_deref());
        }
        propagation::record_claim(&mut binding, policy, activation);
        if policy.is_some() || !dependants.needs.is_empty() {
            propagation::attach(&mut binding, &self.template);
        }
        let standstill = match policy {
            Some(policy) => self.take_terms(&mut binding, policy, activation)?,
            None => self.unreadable(),
        };
        let is_follower = policy.is_some() && self.is_to_follow(&binding, dependants);
        propagation::set_follower(&mut binding, is_follower);
        let autoscaler = companions::autoscalers_of(self.hub, &self.template.key).into_values().min();
        binding.metadata.set_annotation(annotation::AUTOSCALER, autoscaler.as_deref());
        if propagation::require(&mut binding, &dependants.needs, &dependants.workloads)
            && self.binding() != Some(&binding)
        {
            self.warn(
                "DependencyPolicyConflict",
                "the workloads that need it differ in conflictResolution or preserveResourcesOnDeletion; \
                 Overwrite and true win",
            );
        }
        if dependants.is_handed_over && binding.spec.is_dependency_only() {
            binding.spec.preserve_resources_on_deletion = Some(true);
        }
        let is_withdrawing = policy.is_none() && self.was_needed() && self.has_strays(&binding, fleet);
        binding.metadata.set_annotation(annotation::WAS_NEEDED, is_withdrawing.then_some("true"));
        let immobile = standstill.clone().or_else(|| (policy.is_none() || is_follower).then(|| unclaimed(activation)));
        if is_follower {
            binding.metadata.set_annotation(annotation::FOUND_IN, None);
        } else if immobile.is_none() {
            eskadra_scheduler::take_up(&mut binding, fleet.0);
        }
        let revision = self.revision(&binding);
        let why = immobile.as_ref().map(|(_, why)| why.as_str());
        let Placed { scheduling, course, is_oversized } =
            self.within_quota(&mut binding, why.is_none(), |ledger, binding| {
                self.place((ledger, binding), revision.as_deref(), why, fleet)
            });
        let is_sent =
            standstill.is_none() && (policy.is_some() || self.was_needed() || !binding.spec.required_by.is_empty());
        let staged = if is_sent { self.stage(&mut binding, fleet).await? } else { Staged::default() };

        if self.binding() != Some(&binding) {
            binding.spec.resource.resource_version = Some(self.stored.version.clone());
            let key = binding.metadata.key();
            let entry = if self.bound.is_some() {
                store.replace(&key, &binding).await?
            } else {
                store.create(&key, &binding).await?
            };
            let binding = entry.binding.parse()?;
            self.announce_evictions(&binding);
            self.bound = Some((entry, binding));
        }
        for answer in &staged.answers {
            self.hub.rollouts.answer(answer).await?;
        }
        Ok(Bound { scheduling, standstill, course, revision, rollout: staged.report, is_oversized })
    }

    /// Whether it is a companion that has no placement of its own. It keeps one that it has until its workloads' Works
    /// have all been written, or it would leave a cluster just before they came.
    fn is_to_follow(&self, binding: &Binding, dependants: &Dependants) -> bool {
        let accompanied = dependants.workloads.iter().filter(|own| dependants.accompanied.contains(own.name()));
        if !propagation::should_follow(binding, accompanied) {
            // It leaves with workloads that are deleted. One that lives on without it gives it its placement back.
            let names = binding.spec.required_by.iter().map(|own| &own.name).chain(&dependants.accompanied);
            let namespace = binding.metadata.namespace.as_deref();
            let mut known = names.filter_map(|name| self.hub.bindings.namespaced.get(&ObjectKey::new(namespace, name)));
            return propagation::is_follower(binding) && known.all(|workload| workload.deleting);
        }
        if propagation::is_follower(binding) {
            return true;
        }
        let Some((entry, old)) = self.bound.as_ref().filter(|(_, old)| !old.spec.clusters.is_empty()) else {
            return true;
        };
        let mut present = old.clone();
        propagation::require(&mut present, &dependants.needs, &dependants.workloads);
        let is_steady = present.spec.required_by == old.spec.required_by && entry.seen_at.elapsed() >= self.hub.steady;
        if !is_steady {
            self.hub.queue.add_after(self.template.key.clone(), Priority::Resync, self.hub.steady);
        }
        is_steady
    }

    /// Evicts and schedules under one lock, so that the room which an eviction has found is still there to be held.
    fn place(
        &self,
        (ledger, binding): (&mut Ledger, &mut Binding),
        revision: Option<&str>,
        standstill: Option<&str>,
        (clusters, works): (&[&Cluster], &Works),
    ) -> (Scheduling, Course) {
        let (hub, key, now) = (self.hub, &self.template.key, (Instant::now(), &eskadra_api::now()));
        let asked = &mut binding.spec.reschedule_triggered_at;
        *asked = asked.take().max(rebalancers::requested_at(hub, key));
        let mobility = replicas::mobility(&self.template);
        let situation = Situation {
            settings: hub.failover.settings,
            kind: &key.kind,
            sites: &works.sites(clusters),
            revision,
            standstill,
            is_finished: mobility == Mobility::Finished,
            follows_hub: hub.skips.follows_hub(self.template.subject()),
            outage: Outage::among(clusters.iter().copied()),
            calm_since: &hub.failover.calm_since(),
            now: now.1,
        };

        let mut trials = Trials { failover: &hub.failover, ledger, key, mobility, clusters, now };
        let mut course = failover::decide(binding, &situation, &mut trials);
        let (scheduling, recheck) = if standstill.is_some() {
            ledger.note(key, binding, now.0);
            (Scheduling::NotRun, None)
        } else {
            let leeway = Leeway { mobility, clusters, barred: &course.barred };
            let is_imagined = hub.server.is_draft() && self.bound.is_none() && binding.spec.is_divided();
            let other_shares = is_imagined.then(|| ledger.under_another_uid(key, binding, leeway, now));
            let scheduled = ledger.schedule(key, binding, leeway, now);
            if other_shares.is_some_and(|shares| shares != binding.spec.clusters) {
                hub.tied.lock().insert(key.clone());
            }
            (scheduled.scheduling, scheduled.recheck)
        };
        failover::follow(binding, &situation, &mut course);
        if let Some(delay) = recheck.into_iter().chain(course.recheck).min() {
            hub.queue.add_after(key.clone(), Priority::Resync, delay.min(LONGEST_RECHECK));
        }
        (scheduling, course)
    }
}
