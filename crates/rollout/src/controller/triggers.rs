//! Which changes queue a release, and which templates a release's change queues.
//!
//! Most news reaches a release through the reconciles of its templates.

use std::collections::BTreeSet;
use std::sync::Arc;

use eskadra_api::rollout::{Release, ReleaseId, RolloutAction, RolloutPolicy, RolloutState};
use eskadra_api::selector::Reach;
use eskadra_api::{MetaExt, TemplateKey, annotation, kinds};
use eskadra_interpreter::release::Tool;
use eskadra_runtime::{Priority, Queue};
use eskadra_state::{
    Cached, Change, STATUS_DELAY, State, Store, StoredBinding, StoredWork, Subscription, TemplateIndex, list_both,
};

use super::helm::wake_workloads;
use super::membership::has_pods;

type Releases = Queue<ReleaseId>;

pub(super) fn subscribe(state: &Arc<State>, queue: &Arc<Releases>) -> Vec<Subscription> {
    fn on<T: Cached>(
        state: &Arc<State>,
        queue: &Arc<Releases>,
        store: &Store<T>,
        handler: fn(&State, &Releases, &Change<T>),
    ) -> Subscription {
        let (state, queue) = (state.clone(), queue.clone());
        store.subscribe(move |change| handler(&state, &queue, change))
    }
    let (listener, its_queue) = (state.clone(), queue.clone());
    let mut subscriptions = vec![
        // One that is there only for its hooks lists none of its objects.
        state.templates.subscribe(move |_, change| {
            let marked = change.old.filter(|_| change.new.is_none()).and_then(|stored| stored.release());
            let id = marked.map(|(name, _)| ReleaseId::Named(name.clone())).filter(|id| listener.release(id).is_some());
            id.into_iter().for_each(|id| its_queue.add(id, Priority::Change));
        }),
        on(state, queue, &state.works, work_changed),
        on(state, queue, &state.clusters, |state, queue, change| {
            if change.alters(|it| {
                (it.generation, &it.metadata.labels, it.metadata.annotation(annotation::WINDOWS), it.status.is_ready())
            }) {
                queue_all(state, queue, None);
            }
        }),
        on(state, queue, &state.helm.store, |state, queue, change| {
            for record in change.versions() {
                queue.add(ReleaseId::Named(record.release.clone()), change.priority());
                if change.alters(|record| record.is_pending()) && (record.is_pending() || change.old.is_some()) {
                    wake_workloads(state, &record.release);
                }
            }
        }),
    ];
    subscriptions.extend(state.releases.both().map(|store| on(state, queue, store, release_changed)));
    subscriptions.extend(state.rollout_actions.both().map(|store| on(state, queue, store, action_changed)));
    subscriptions.extend(state.bindings.both().map(|store| on(state, queue, store, binding_changed)));
    subscriptions.extend(state.rollout_policies.both().map(|store| on(state, queue, store, policy_changed)));
    // Those of a hook whose template is gone.
    subscriptions.extend(state.overrides.both().map(|store| on(state, queue, store, hooks_may_change)));
    subscriptions.extend(state.policies.both().map(|store| on(state, queue, store, hooks_may_change)));
    subscriptions
}

pub(super) fn queue_all(state: &State, queue: &Releases, namespace: Option<&str>) {
    let releases = list_both(&state.releases).filter(|it| namespace.is_none() || it.key.namespace() == namespace);
    releases.for_each(|release| queue.add(release.id(), Priority::Resync));
}

fn policy_changed(state: &State, queue: &Releases, change: &Change<RolloutPolicy>) {
    if change.alters(|policy| (policy.generation, policy.is_limited())) {
        queue_all(state, queue, change.key.namespace());
    }
}

fn hooks_may_change<T: Cached>(state: &State, queue: &Releases, change: &Change<T>) {
    if change.alters(|policy| policy.generation) {
        let releases = state.releases.namespaced.list(change.key.namespace());
        let with_hooks = releases.iter().filter(|release| !release.spec.state.hooks.recorded.is_empty());
        with_hooks.for_each(|release| queue.add(release.id(), Priority::Resync));
    }
}

/// A gate goes by reports, and must not wait with the status for a member that lags.
fn work_changed(state: &State, queue: &Releases, change: &Change<StoredWork>) {
    let Some(template) = change.versions().find_map(|work| work.template.as_ref()) else { return };
    if !change.alters(|work| {
        (
            work.intent,
            work.reported,
            work.has_failed,
            work.has_drifted,
            work.is_healthy,
            work.has_causes,
            work.has_ended,
        )
    }) {
        return;
    }
    let key = template.encode();
    for release in state.releases_listing(template) {
        queue.add_after(release.id(), Priority::Resync, super::releases::GATHERING);
        // A workload changes after its dependencies.
        let needs = release.spec.state.revisions_in_use().flat_map(|revision| &revision.needs);
        let waiting =
            BTreeSet::from_iter(needs.filter(|(_, named)| named.contains(&key)).map(|(workload, _)| workload));
        waiting
            .into_iter()
            .filter_map(|key| TemplateKey::decode(key))
            .for_each(|key| state.queue.add(key, Priority::Resync));
    }
}

/// An application's other templates tell Argo CD and Flux of a refusal.
fn binding_changed(state: &State, _: &Releases, change: &Change<StoredBinding>) {
    if change.versions().any(|binding| binding.has_failed_delivery())
        && change.alters(|binding| binding.has_failed_delivery())
        && let Some(template) = change.versions().find_map(|binding| binding.template.as_ref())
    {
        // If the template is gone, so is the name of its release.
        let everything = Reach { kind: None, namespace: template.object.namespace.clone(), name: None };
        let near = if state.templates.get(template).is_some() {
            vec![template.clone()]
        } else {
            state.templates.within(&everything)
        };
        let application = |key: &TemplateKey| {
            state.templates.get(key)?.release().filter(|(_, tool)| *tool == Tool::GitOps).map(|(name, _)| name.clone())
        };
        let applications = BTreeSet::from_iter(near.iter().filter_map(application));
        let judged = applications.iter().flat_map(|name| state.judged_by_gitops(name));
        judged.for_each(|key| state.queue.add_after(key, Priority::Status, STATUS_DELAY));
    }
}

/// The release that an action names, or that its template is in.
pub(super) fn release_of_action(state: &State, action: &RolloutAction) -> Option<ReleaseId> {
    let subject = action.subject();
    let namespace = subject.object.namespace();
    let is_release = subject.kind == kinds::RELEASE.of(namespace).group_kind();
    if is_release { state.releases.of(namespace).get(&subject.object) } else { state.release_including(&subject) }
        .map(|it| it.id())
}

fn action_changed(state: &State, queue: &Releases, change: &Change<RolloutAction>) {
    let unanswered = change.new.filter(|action| action.status.accepted.is_none());
    unanswered
        .and_then(|action| release_of_action(state, action))
        .into_iter()
        .for_each(|id| queue.add(id, Priority::Change));
}

fn release_changed(state: &State, queue: &Releases, change: &Change<Release>) {
    fn allowances(state: &RolloutState) -> impl PartialEq {
        let clusters = state.clusters.iter().map(|(name, it)| (name, it.revision, it.is_without_workload));
        let revisions = state.revisions.iter().map(|it| (it.number, it.snapshots.len(), it.attempt, it.outcome));
        (state.stable, &state.policy, Vec::from_iter(clusters), Vec::from_iter(revisions), &state.hooks, &state.pruned)
    }
    let Some(id) = change.versions().next().map(|release| release.id()) else { return };
    let mut concerned = BTreeSet::new();
    if change.alters(|release| allowances(&release.spec.state)) {
        concerned.extend(change.versions().flat_map(|release| release.spec.state.templates()));
        if let ReleaseId::Named(name) = &id {
            concerned
                .extend(state.templates.lookup(&TemplateIndex::Release(name.clone())).into_iter().map(|(key, _)| key));
        }
    } else if change.alters(|release| &release.status) {
        for release in change.new.iter() {
            let shows_it =
                |key: &TemplateKey| has_pods(state, key) || release.spec.state.selected.contains_key(&key.encode());
            let workloads =
                release.spec.state.templates().into_iter().filter(|key| release.includes(key) && shows_it(key));
            workloads.for_each(|key| state.queue.add(key, Priority::Status));
        }
    }
    concerned.iter().for_each(|key| state.queue.add(key.clone(), change.priority().min(Priority::Change)));
    // Another release may have waited for this one, to share a dependency or to take a template over.
    let neighbours = concerned.iter().flat_map(|key| state.releases_listing(key)).map(|release| release.id());
    BTreeSet::from_iter(neighbours.chain([id]))
        .into_iter()
        .for_each(|id| queue.add_after(id, Priority::Resync, super::releases::GATHERING));
}
