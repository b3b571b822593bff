//! Writes the status of each ConfinementPolicy, and wakes the templates that a change of one concerns.

use std::collections::BTreeSet;
use std::sync::Arc;

use eskadra_api::confinement::{ConfinementPolicy, ConfinementSpec};
use eskadra_api::policy::Warning;
use eskadra_api::selector::Reach;
use eskadra_api::{ObjectKey, kinds, names};
use eskadra_runtime::{ApiError, Priority, Queue};
use eskadra_state::policy_status::{RECOUNT_DELAY, Review, unknown_clusters};
use eskadra_state::{Change, State, queue_changes};

pub async fn run(state: &Arc<State>) {
    let queue = Queue::new("confinement_policy");
    let _policies = queue_changes(&state.confinements, &queue, |_| true);
    let (policies, listener) = (state.confinements.clone(), queue.clone());
    let recount = move |is_due: bool| {
        for policy in if is_due { policies.list(None) } else { Vec::new() } {
            listener.add_after(policy.key.clone(), Priority::Status, RECOUNT_DELAY);
        }
    };
    let [on_cluster, on_work, on_template] = [(); 3].map(|()| recount.clone());
    let _subscriptions = [
        state.clusters.subscribe(move |change| on_cluster(change.alters(|it| (it.generation, &it.metadata.labels)))),
        state.works.subscribe(move |change| on_work(change.alters(|_| ()))),
        state.templates.subscribe(move |key, _| on_template(key.kind.is_namespace())),
    ];
    queue.run(1, |key, _| reconcile(state.clone(), key)).await;
}

fn namespaces_of(state: &State, spec: &ConfinementSpec) -> BTreeSet<String> {
    let all = state.templates.within(&Reach { kind: Some(kinds::NAMESPACE.group_kind()), namespace: None, name: None });
    let names = all.into_iter().map(|key| key.object.name);
    names.filter(|name| spec.selects(name, &state.namespace_labels(name))).collect()
}

pub fn wake_confined(state: &State, change: &Change<ConfinementPolicy>) {
    if change.alters(|policy| policy.generation) {
        let of_version = |spec| namespaces_of(state, spec).into_iter().chain(spec.namespaces.iter().cloned());
        let namespaces = BTreeSet::from_iter(change.versions().flat_map(|policy| of_version(&policy.spec)));
        namespaces.iter().for_each(|name| state.wake_namespace(name));
    }
}

pub async fn reconcile(state: Arc<State>, key: ObjectKey) -> Result<(), ApiError> {
    let Some(policy) = state.confinements.current(&key) else { return Ok(()) };
    if state.is_loading(&kinds::NAMESPACE.group_kind()) {
        return Err(ApiError::Outdated);
    }
    let (namespaces, affinity) = (namespaces_of(&state, &policy.spec), &policy.spec.cluster_affinity);
    let (allowed, forbidden): (Vec<_>, Vec<_>) =
        state.clusters.list(None).into_iter().partition(|it| affinity.matches(it));
    let mut outside = Vec::new();
    for cluster in &forbidden {
        let works = state.works.list(Some(&names::execution_namespace(cluster.name())));
        let templates = works.iter().filter_map(|work| work.template.as_ref());
        let confined = templates.filter(|key| key.object.namespace().is_some_and(|name| namespaces.contains(name)));
        outside.extend(confined.map(|key| format!("{key} in {}", cluster.name())));
    }
    let warnings = [
        Warning::about(
            "RunsOutside",
            "these get nothing new there, and leave when they safely can; their bindings say more",
            outside,
        ),
        allowed.is_empty().then(|| Warning::new("NoCluster", "it allows no member, so nothing new is placed")),
        Warning::about(
            "NoMatch",
            "no namespace has the name",
            policy.spec.namespaces.iter().filter(|it| !namespaces.contains(*it)),
        ),
        unknown_clusters(&state, [affinity], &[]),
    ];
    let review =
        Review { matched: namespaces.len(), warnings: warnings.into_iter().flatten().collect(), ..Review::default() };
    review.write(&state.confinements, &policy, &state).await
}
