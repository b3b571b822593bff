//! Moves a template's rollout on.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use eskadra_api::TemplateKey;
use eskadra_api::binding::Binding;
use eskadra_api::cluster::Cluster;
use eskadra_api::rollout::{ActionStatus, Millis, Revision, RolloutAction, RolloutReport, RolloutState};
use eskadra_interpreter::Site;
use eskadra_render::Versions;
use eskadra_runtime::ApiError;
use eskadra_state::{Entry, Resource, State, TemplateWorks, reaching, values};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::new_policies::NewPolicies;
use super::selection::{labels_in_use, policy_for};
use super::standing::Survey;
use super::{capture, deleted, snapshots, versions};
use crate::Situation;

/// Far fewer than a rollout keeps the record of.
const ACTIONS_AT_ONCE: usize = 8;

pub struct Rollouts {
    state: Arc<State>,
    started_at: Millis,
    new_policies: NewPolicies,
    /// If asked for: the templates that have got a new revision since. Those wait for no approval, window or soak.
    waived: Mutex<Option<BTreeSet<TemplateKey>>>,
}

/// What is left to do once the binding is written.
#[derive(Default)]
pub struct Staged {
    report: Option<RolloutReport>,
    actions: Vec<Arc<Entry<RolloutAction>>>,
    /// One for each of those.
    answers: Vec<Result<(), String>>,
}

impl Rollouts {
    pub fn new(state: &Arc<State>) -> Self {
        Self {
            state: state.clone(),
            started_at: state.clock.millis(),
            new_policies: NewPolicies::new(state),
            waived: Mutex::default(),
        }
    }

    /// Has every revision that is made from now on wait for nothing but health.
    pub fn waive_waits(&self) {
        self.waived.lock().get_or_insert_default();
    }

    pub fn has_waived_waits(&self, template: &TemplateKey) -> bool {
        self.waived.lock().as_ref().is_some_and(|waived| waived.contains(template))
    }

    /// Makes sure of the policies that were written before a template or its overrides, if anything may send it.
    pub async fn read_policies(&self, resource: &Resource) -> Result<(), ApiError> {
        let (state, key) = (&*self.state, resource.key());
        if resource.bound.is_none() && reaching(&state.policies, key).is_empty() {
            return Ok(());
        }
        let overrides = reaching(&state.overrides, key);
        let seen_at = overrides.iter().map(|policy| policy.seen_at).fold(resource.stored.seen_at, Instant::max);
        self.new_policies.read(state, key.object.namespace(), seen_at).await
    }

    /// Moves the rollout on, in `binding`, which is scheduled and about to be written.
    ///
    /// A template that `is_abandoned` by its propagation policy keeps its copies as they are. Its rollout goes on for its
    /// dependencies, which would otherwise be frozen for all who share them, or else be free of its gates.
    pub async fn stage(
        &self,
        resource: &Resource,
        binding: &mut Binding,
        works: &TemplateWorks,
        is_abandoned: bool,
    ) -> Result<Staged, ApiError> {
        let (state, key) = (&*self.state, resource.key());
        let (policy, rollout) = (policy_for(state, resource.template.subject()), RolloutState::of(binding));
        if rollout.is_none() && (policy.is_none() || is_abandoned) {
            return Ok(Staged::default());
        }
        let rollout = rollout.unwrap_or_default();
        let live = capture::revision(state, resource, &rollout, &works.clusters(), is_abandoned).await?;
        let mut actions = state.rollout_actions.of(key.object.namespace()).lookup(key);
        // Two within a second are told apart by their versions, which only the answer changes.
        actions.sort_by_key(|action| {
            (action.metadata.creation_timestamp.clone(), action.version.len(), action.version.clone())
        });
        actions.truncate(ACTIONS_AT_ONCE);

        let is_new =
            live.as_ref().is_ok_and(|live| rollout.revisions.last().is_none_or(|last| !last.has_content_of(live)));
        let waives_waits = self.waived.lock().as_mut().is_some_and(|keys| {
            keys.extend(is_new.then(|| key.clone()));
            keys.contains(key)
        });
        let survey = Survey { state, resource, binding, rollout: &rollout, live: live.as_ref().ok(), is_abandoned };
        let kept_labels = rollout.labels.clone().filter(|_| is_abandoned);
        let situation = Situation {
            policy: policy.as_ref().map(|policy| &policy.value),
            places: survey.places(&works.sites()),
            live,
            labels: kept_labels.as_ref().or(labels_in_use(state, resource.template.subject())),
            actions: &values(&actions),
            check_restorable: &|revision| check_restorable(state, key, revision),
            waives_waits,
            watching_since: self.started_at,
            now: state.clock.millis(),
        };
        let known = rollout.followers.clone();
        let mut decision = crate::step(rollout, &situation);
        RolloutState::store(decision.state.as_ref(), binding);
        if let Some(rollout) = &mut decision.state {
            rollout.followers = deleted::followers(state, binding, rollout, &known);
            // With `propagateDeps`, a follower is gained by a revision or an edit of the policy, which is written anyway.
            let is_news = binding.spec.propagate_deps != Some(true) || !rollout.followers.is_superset(&known);
            if resource.binding() != Some(binding) || is_news {
                RolloutState::store(Some(rollout), binding);
            }
        }
        if let Some(at) = decision.recheck_at {
            let delay = Duration::from_millis(at.saturating_sub(situation.now).try_into().unwrap_or(0));
            state.recheck(key, delay);
        }
        let template_generation = resource.template.metadata.generation;
        let report = decision.report.map(|report| RolloutReport { template_generation, ..report });
        Ok(Staged { report, actions, answers: decision.answers })
    }

    /// Which version each of `destinations` gets. `report` is that of the template's own rollout.
    pub fn versions(
        &self,
        resource: &Resource,
        report: Option<&RolloutReport>,
        clusters: &[&Cluster],
        destinations: &[Site],
    ) -> Versions {
        let mut versions = versions::versions(&self.state, resource, report, clusters, destinations);
        let workloads = self.new_policies.about_to_hold(&self.state, resource.key(), clusters);
        if !workloads.is_empty() {
            versions::hold_for_first_revisions(
                &self.state,
                resource,
                &workloads,
                clusters,
                destinations,
                &mut versions,
            );
        }
        versions
    }

    /// Answers the actions that the written binding has taken in. Returns what the binding's status is to say.
    pub async fn answer(&self, staged: Staged) -> Result<Option<RolloutReport>, ApiError> {
        for (action, verdict) in staged.actions.into_iter().zip(staged.answers) {
            answer(&self.state, &action, verdict).await?;
        }
        Ok(staged.report)
    }
}

pub(super) async fn answer(
    state: &State,
    action: &Entry<RolloutAction>,
    verdict: Result<(), String>,
) -> Result<(), ApiError> {
    let status =
        ActionStatus { accepted: Some(verdict.is_ok()), message: verdict.err(), answered_at: Some(state.clock.now()) };
    state.rollout_actions.of(action.key.namespace()).write_status(action, &status).await.map(drop)
}

fn check_restorable(state: &State, workload: &TemplateKey, revision: &Revision) -> Result<(), String> {
    if !revision.snapshots().all(|snapshot| snapshots::exists(state, snapshot)) {
        return Err(format!("the content of revision {} is no longer stored", revision.name()));
    }
    let held = revision.dependencies.iter().filter(|(_, snapshot)| snapshot.is_some());
    let is_gone = |key: &TemplateKey| state.templates.is_missing(key) && !deleted::may_be_sent(state, key, workload);
    match held.filter_map(|(key, _)| TemplateKey::decode(key)).find(is_gone) {
        Some(gone) => Err(format!("revision {} needs the {}, which has been deleted", revision.name(), gone.title())),
        None => Ok(()),
    }
}
