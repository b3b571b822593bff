//! Gives the rollout state machine its inputs, and has delivery keep to its decisions.
//!
//! A rollout's state is written with its binding, before any Work acts on it. [`capture`] makes revisions, [`parts`]
//! stores them, [`sight`] and [`dependencies`] say how each cluster fares, [`ration`] says what each gets, and
//! [`upkeep`] tidies up.

mod capture;
mod dependencies;
mod parts;
mod ration;
mod sight;
pub(super) mod upkeep;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use eskadra_api::binding::Binding;
use eskadra_api::cluster::Cluster;
use eskadra_api::kinds::{self, Twins};
use eskadra_api::rollout::{ActionStatus, Millis, Revision, RolloutAction, RolloutPolicy, RolloutReport, State};
use eskadra_api::selector::Subject;
use eskadra_api::{GroupKind, TemplateKey};
use eskadra_rollout::{Pin, Situation};
use eskadra_runtime::records::reaching;
use eskadra_runtime::{ApiError, Entry, Priority, Server, Store};
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;

pub(super) use self::parts::Parts;
pub(super) use self::ration::{Ration, Rations};
use super::bind::LONGEST_RECHECK;
use super::deliver::Works;
use super::reconcile::Pass;
use super::{Hub, values};
use crate::terminal::title;

/// Far fewer than a rollout keeps the record of.
const ACTIONS_IN_A_TURN: usize = 8;

pub(super) struct Rollouts {
    pub policies: Twins<Arc<Store<RolloutPolicy>>>,
    pub actions: Twins<Arc<Store<RolloutAction>>>,
    pub parts: Parts,
    /// The kinds of the dependencies that revisions have looked for.
    pub kinds: Mutex<BTreeSet<GroupKind>>,
    /// In a rehearsal, once it is given edits: the templates that they have made a revision of. Those wait for nothing.
    pub previewed: Mutex<Option<BTreeSet<TemplateKey>>>,
    started_at: Millis,
}

type Answer = (Arc<Entry<RolloutAction>>, Result<(), String>);

/// What is left to do once the binding is written.
#[derive(Default)]
pub(super) struct Staged {
    pub report: Option<RolloutReport>,
    pub answers: Vec<Answer>,
}

fn now() -> Millis {
    Timestamp::now().as_millisecond()
}

impl Rollouts {
    pub(super) fn new(server: &Server) -> Self {
        Self {
            policies: kinds::ROLLOUT_POLICY.map(|kind| Store::new(server, kind)),
            actions: kinds::ROLLOUT_ACTION.map(|kind| Store::new(server, kind)),
            parts: Parts::new(server),
            kinds: Mutex::default(),
            previewed: Mutex::default(),
            started_at: now(),
        }
    }

    pub(super) fn has_policies(&self) -> bool {
        self.policies.both().iter().any(|store| !store.is_empty())
    }

    pub(super) fn policy_for(&self, subject: Subject) -> Option<Arc<Entry<RolloutPolicy>>> {
        // A namespace goes everywhere at once, or nothing else could follow it.
        if !self.has_policies() || subject.key.kind.is_namespace() {
            return None;
        }
        let policies = reaching(&self.policies, subject.key);
        let chosen = eskadra_rollout::choose(subject, policies.iter().map(|policy| &policy.value))?;
        policies.iter().find(|policy| std::ptr::eq(&policy.value, chosen)).cloned()
    }

    pub(super) async fn answer(&self, (action, answer): &Answer) -> Result<(), ApiError> {
        let (accepted, answered_at) = (Some(answer.is_ok()), Some(eskadra_api::now()));
        let status = ActionStatus { accepted, message: answer.clone().err(), answered_at };
        self.actions.of(action.key.namespace()).write_status(action, &status).await.map(drop)
    }
}

impl Hub {
    /// The templates whose revisions hold this one, as a dependency.
    pub(super) fn stagers_of(&self, dependency: &TemplateKey) -> Vec<TemplateKey> {
        self.bindings.namespaced.staging(dependency).iter().filter_map(|own| own.template.clone()).collect()
    }

    /// The rollout that decides what a cluster gets of a template, if any has a say.
    fn pin(&self, template: &TemplateKey, cluster: &str) -> Option<Pin> {
        let bindings = self.bindings.namespaced.staging(template).into_iter().chain(self.binding_of(template));
        bindings.filter_map(|own| Pin::of((own.template.as_ref()?, own.rollout.as_deref()?), template, cluster)).min()
    }

    /// Whether a deleted dependency must stay in a cluster, for a revision that is held there or may be returned to.
    pub(super) fn is_kept_for_a_revision(&self, dependency: &TemplateKey, cluster: &str) -> bool {
        let staging = self.bindings.namespaced.staging(dependency);
        staging.iter().filter(|own| !own.deleting).filter_map(|own| own.rollout.as_deref()).any(|state| {
            let stable = state.stable.and_then(|number| state.revision(number));
            let says = |revision: &Revision| revision.dependencies.get(&dependency.encode()).map(Option::is_some);
            state.allowed(cluster).and_then(|allowed| says(allowed).or_else(|| says(stable?))).unwrap_or(false)
        })
    }

    fn check_restorable(&self, revision: &Revision) -> Result<(), String> {
        if !revision.parts().all(|part| self.rollouts.parts.has(part)) {
            return Err(format!("the content of revision {} is no longer stored", revision.name()));
        }
        let held = revision.dependencies.iter().filter(|(_, part)| part.is_some());
        let is_gone = |key: &TemplateKey| dependencies::is_deleted(self, key);
        match held.filter_map(|(key, _)| TemplateKey::decode(key)).find(is_gone) {
            Some(gone) => {
                Err(format!("revision {} needs the {}, which has been deleted", revision.name(), title(&gone)))
            }
            None => Ok(()),
        }
    }
}

impl Pass<'_> {
    /// Moves the rollout on, in `binding`, which is scheduled and about to be written.
    pub(super) async fn stage(
        &self,
        binding: &mut Binding,
        (clusters, works): (&[&Cluster], &Works),
    ) -> Result<Staged, ApiError> {
        let (hub, key, rollouts) = (self.hub, &self.template.key, &self.hub.rollouts);
        let (policy, state) = (rollouts.policy_for(self.template.subject()), State::of(binding));
        if policy.is_none() && state.is_none() {
            return Ok(Staged::default());
        }
        let state = state.unwrap_or_default();
        let live = capture::revision(self, &state, clusters).await?;
        let mut actions = rollouts.actions.of(key.object.namespace()).lookup(key);
        // Two within a second are told apart by their versions, which only the answer changes.
        actions.sort_by_key(|own| (own.metadata.creation_timestamp.clone(), own.version.len(), own.version.clone()));
        actions.truncate(ACTIONS_IN_A_TURN);

        let is_new =
            live.as_ref().is_ok_and(|live| state.revisions.last().is_none_or(|last| !last.has_content_of(live)));
        let waives_waits = rollouts.previewed.lock().as_mut().is_some_and(|keys| {
            keys.extend(is_new.then(|| key.clone()));
            keys.contains(key)
        });
        let situation = Situation {
            policy: policy.as_ref().map(|policy| &policy.value),
            places: sight::places(self, binding, (&state, live.as_ref().ok()), &works.sites(clusters)),
            live,
            actions: &values(&actions),
            check_restorable: &|revision| hub.check_restorable(revision),
            waives_waits,
            watching_since: rollouts.started_at,
            now: now(),
        };
        let decision = eskadra_rollout::step(state, &situation);
        State::store(decision.state.as_ref(), binding);
        if let Some(at) = decision.recheck_at {
            let delay = Duration::from_millis(at.saturating_sub(situation.now).try_into().unwrap_or(0));
            hub.queue.add_after(key.clone(), Priority::Resync, delay.min(LONGEST_RECHECK));
        }
        let template_generation = self.template.metadata.generation;
        let report = decision.report.map(|report| RolloutReport { template_generation, ..report });
        Ok(Staged { report, answers: actions.iter().cloned().zip(decision.answers).collect() })
    }
}
