//! Which changes give which templates a turn.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use eskadra_api::cluster::Cluster;
use eskadra_api::customization::Customization;
use eskadra_api::keys::annotation;
use eskadra_api::overrides::OverridePolicy;
use eskadra_api::policy::PropagationPolicy;
use eskadra_api::rebalancer::Rebalancer;
use eskadra_api::rollout::{RolloutAction, RolloutPolicy, State};
use eskadra_api::selector::{Reach, ResourceSelector};
use eskadra_api::{MetaExt, ObjectKey, TemplateKey, kinds};
use eskadra_interpreter::companions::{BUDGET, SERVICE, kinds as companion_kinds};
use eskadra_interpreter::{data, external_secret};
use eskadra_runtime::records::{StoredBinding, StoredWork};
use eskadra_runtime::{Cached, Change, Priority, Store, Subscription};
use tokio::time::Instant;

use super::stored_template::StoredTemplate;
use super::templates::Shelf;
use super::{Hub, companions, dependants, list_both, policies, status};

/// Long enough for a workload's other Works to be written, so that they make one write of its dependency's binding.
const DEPENDENCY_DELAY: Duration = Duration::from_millis(50);

pub(super) fn subscribe(hub: &Arc<Hub>) -> Vec<Subscription> {
    fn on<T: Cached>(hub: &Arc<Hub>, store: &Store<T>, handler: fn(&Hub, &Change<T>)) -> Subscription {
        let hub = hub.clone();
        store.subscribe(move |change| handler(&hub, change))
    }
    let mut subscriptions = vec![
        on(hub, &hub.works, work_changed),
        on(hub, &hub.clusters, cluster_changed),
        on(hub, &hub.rebalancers, rebalancer_changed),
        on(hub, &hub.customizations, customization_changed),
        on(hub, &hub.releases.store, |hub, change| policies::review(hub, change.key.namespace())),
    ];
    subscriptions.extend(hub.bindings.both().map(|store| on(hub, store, binding_changed)));
    subscriptions.extend(hub.overrides.both().map(|store| on(hub, store, override_changed)));
    subscriptions.extend(hub.policies.both().map(|store| on(hub, store, policy_changed)));
    subscriptions.extend(hub.rollouts.policies.both().map(|store| on(hub, store, rollout_policy_changed)));
    subscriptions.extend(hub.rollouts.actions.both().map(|store| on(hub, store, rollout_action_changed)));
    subscriptions.extend(hub.federated.labelled.iter().map(|store| on(hub, store, label_changed)));
    subscriptions
}

fn override_changed(hub: &Hub, change: &Change<OverridePolicy>) {
    if change.alters(|policy| &policy.metadata.annotations) {
        hub.override_queue.add_after(change.key.clone(), Priority::Status, status::DELAY);
    }
    if change.alters(|policy| policy.generation) {
        let selectors = change.new.into_iter().flat_map(|policy| &policy.spec.resource_selectors);
        selectors.for_each(|selector| hub.templates.want(&selector.group_kind()));
        wake_reached(hub, change);
        // A propagation policy may have been waiting for this one, through `dependentOverrides`.
        let neighbours = hub.policies.of(change.key.namespace()).list(change.key.namespace());
        let waiting = neighbours.iter().filter(|policy| policy.spec.dependent_overrides.contains(&change.key.name));
        waiting.flat_map(|policy| policy.indexes()).for_each(|reach| wake(hub, &reach));
    }
}

fn policy_changed(hub: &Hub, change: &Change<PropagationPolicy>) {
    if change.alters(|policy| (policy.generation, &policy.metadata.annotations)) {
        let selectors = change.new.into_iter().flat_map(|policy| &policy.spec.resource_selectors);
        selectors.for_each(|selector| hub.templates.want(&selector.group_kind()));
        if change.new.is_some_and(|policy| policy.metadata.annotation(annotation::KEEP_TOGETHER).is_some()) {
            companion_kinds().iter().for_each(|kind| hub.templates.want(kind));
        }
        hub.policy_queue.add_after(change.key.clone(), Priority::Status, status::DELAY);
        if change.new.is_some_and(|policy| policy.spec.schedule_priority.is_some()) {
            hub.templates.want(&kinds::PRIORITY_CLASS.group_kind());
        }
        wake_reached(hub, change);
    }
}

fn rollout_policy_changed(hub: &Hub, change: &Change<RolloutPolicy>) {
    if change.alters(|policy| policy.generation) {
        hub.rollout_queue.add_after(change.key.clone(), Priority::Status, status::DELAY);
        // It must take hold before the edits that come with it.
        let reaches = change.versions().flat_map(|policy| policy.indexes());
        let keys = reaches.flat_map(|reach| templates_within(hub, &reach));
        keys.for_each(|key| hub.queue.add(key, Priority::of(change)));
    }
}

fn rollout_action_changed(hub: &Hub, change: &Change<RolloutAction>) {
    change.new.iter().flat_map(|action| action.indexes()).for_each(|key| hub.queue.add(key, Priority::Change));
}

/// A namespace of a host has begun or ceased to hold templates.
fn label_changed(hub: &Hub, change: &Change<()>) {
    if change.alters(|_| ()) {
        let name = || Some(change.key.name.clone());
        wake(hub, &Reach { kind: Some(kinds::NAMESPACE.group_kind()), namespace: None, name: name() });
        wake(hub, &Reach { kind: None, namespace: name(), name: None });
        hub.templates.review_policies();
        super::quotas::review(hub, Some(&change.key.name));
    }
}

pub(super) fn on_templates(hub: &Arc<Hub>, store: &Store<StoredTemplate>) -> Subscription {
    let (hub, kind) = (hub.clone(), store.kind().group_kind());
    store.subscribe(move |change| {
        let key = TemplateKey { kind: kind.clone(), object: change.key.clone() };
        if let (Some(old), None) = (change.old, change.new) {
            hub.deleted.lock().insert(key.clone(), old.uid.clone());
        }
        if !change.alters(|template| template.intent) {
            return;
        }
        for output in change.versions().filter_map(|template| template.output.as_ref()) {
            hub.queue.add(dependants::secret_key(change.key.namespace(), &output.name), Priority::of(change));
        }
        if kind.as_pair() == SERVICE {
            companions::ingresses_of(&hub, change.key)
                .into_iter()
                .for_each(|key| hub.queue.add(key, Priority::of(change)));
        }
        if kind == kinds::PRIORITY_CLASS.group_kind() {
            let policies = list_both(&hub.policies);
            let users = policies.filter(|own| {
                own.spec.schedule_priority.as_ref().is_some_and(|own| own.priority_class_name == change.key.name)
            });
            users.flat_map(|policy| policy.indexes()).for_each(|reach| wake(&hub, &reach));
        }
        hub.stagers_of(&key).into_iter().for_each(|workload| hub.queue.add(workload, Priority::of(change)));
        policies::recount(&hub, &key);
        policies::review(&hub, change.key.namespace());
        let [was_held, is_held] = [change.old, change.new].map(|own| Some(own?.marks.parse().ok()?.holder().is_some()));
        let is_claim = !change.listed && was_held == Some(false) && is_held == Some(true);
        follow_up(&hub, key, change, is_claim);
    })
}

/// Reports, and the likely echoes of a template's own turn, wait for the turn that writes its status. That redoes every step.
fn follow_up<T>(hub: &Hub, template: TemplateKey, change: &Change<T>, can_wait: bool) {
    if can_wait {
        hub.queue.add_after(template, Priority::Status, status::DELAY);
    } else {
        hub.queue.add(template, Priority::of(change));
    }
}

fn customization_changed(hub: &Hub, change: &Change<Customization>) {
    if change.alters(|customization| customization.generation) {
        for target in change.versions().map(|customization| &customization.spec.target) {
            wake(hub, &Reach { kind: Some(target.group_kind()), namespace: None, name: None });
        }
        hub.templates.review_versions();
        hub.templates.review_policies();
    }
}

fn binding_changed(hub: &Hub, change: &Change<StoredBinding>) {
    fn allowances(state: &State) -> impl PartialEq {
        (state.stable, Vec::from_iter(state.clusters.iter().map(|(name, own)| (name, own.revision))))
    }
    if change.alters(|binding| binding.rollout.as_deref().map(allowances)) {
        let staged = change.versions().flat_map(|binding| &binding.rollout).flat_map(|state| state.dependencies());
        staged.for_each(|dependency| hub.queue.add(dependency, Priority::of(change)));
    }
    if change.alters(|binding| binding.intent) {
        let former = change.old.iter().flat_map(|old| dependants::workloads_in(hub, old));
        former.for_each(|workload| policies::recount(hub, &workload));
        for template in BTreeSet::from_iter(change.versions().filter_map(|binding| binding.template.as_ref())) {
            hub.templates.want(&template.kind);
            policies::recount(hub, template);
            policies::review(hub, template.object.namespace());
            follow_up(hub, template.clone(), change, change.is_creation());
        }
    }
}

fn work_changed(hub: &Hub, change: &Change<StoredWork>) {
    *hub.work_changed_at.lock() = Instant::now();
    if change.alters(|work| &work.needs) {
        let references = change.versions().flat_map(|work| &work.needs).flat_map(|needs| &needs.references);
        references.for_each(|reference| wake_dependency(hub, reference));
        for (workload, pods) in change.versions().filter_map(|work| work.pods()) {
            let tied = companions::all_of(hub, workload, pods);
            tied.into_iter().for_each(|key| hub.queue.add_after(key, Priority::Change, DEPENDENCY_DELAY));
        }
    }
    if change.alters(|work| &work.scales) {
        let targets = change.versions().filter_map(|work| work.scales.as_deref());
        targets.for_each(|target| hub.queue.add(target.clone(), Priority::of(change)));
    }
    let Some(template) = change.versions().find_map(|work| work.template.clone()) else { return };
    // A workload's status tells of a Service that is refused, and of a claim that is left behind.
    let has_failed = [change.old, change.new].map(|work| work.is_some_and(|work| work.has_failed));
    if (template.kind.as_pair() == SERVICE && has_failed[0] != has_failed[1])
        || (change.new.is_none() && data::may_hold_data(&template.kind, None))
    {
        dependants::workloads_of(hub, &template).into_iter().for_each(|key| hub.queue.add(key, Priority::Resync));
    }
    if change.alters(|work| work.intent) || template.kind.as_pair() == BUDGET {
        policies::review(hub, template.object.namespace());
    }
    if change.old.is_none() || change.new.is_none() {
        policies::recount(hub, &template);
    }
    if change.alters(|work| (work.intent, work.reported, work.has_failed, work.has_drifted)) {
        hub.stagers_of(&template).into_iter().for_each(|workload| hub.queue.add(workload, Priority::Resync));
    }
    // A workload may be waiting for the copy that its agent has spared.
    if change.new.is_some_and(|work| work.deleting && work.reported) {
        hub.queue.add(template.clone(), Priority::Resync);
    }
    // Moves and failover go by health, and must not wait with the status for a member that lags.
    if change.versions().all(|work| work.reported) && change.alters(|work| work.is_healthy) {
        hub.queue.add(template.clone(), Priority::Resync);
    }
    follow_up(hub, template, change, change.is_creation() || !change.alters(|work| work.intent));
}

fn wake_dependency(hub: &Hub, reference: &ResourceSelector) {
    let (kind, reach) = (reference.group_kind(), Reach::of(None, reference));
    hub.templates.want(&kind);
    let mut keys = templates_within(hub, &reach);
    if let Some(name) = reference.object_name().filter(|_| kind.is_secret()) {
        hub.templates.want(&external_secret::kind());
        let writers = dependants::writers_of(hub, &ObjectKey::new(reference.object_namespace(), name));
        keys.extend(
            writers.iter().map(|writer| TemplateKey { kind: external_secret::kind(), object: writer.key.clone() }),
        );
    }
    keys.into_iter().for_each(|key| hub.queue.add_after(key, Priority::Change, DEPENDENCY_DELAY));
}

/// What it means for templates is [`wakes`](super::wakes)' affair.
fn cluster_changed(hub: &Hub, change: &Change<Cluster>) {
    if change.alters(|_| ()) {
        hub.templates.review_policies();
    } else if change.alters(|cluster| {
        (cluster.generation, &cluster.metadata.labels, cluster.metadata.annotation(annotation::WINDOWS))
    }) {
        let policies = list_both(&hub.rollouts.policies);
        policies.for_each(|policy| hub.rollout_queue.add_after(policy.key.clone(), Priority::Status, status::DELAY));
    }
}

fn rebalancer_changed(hub: &Hub, change: &Change<Rebalancer>) {
    if change.alters(|rebalancer| rebalancer.generation) {
        change.new.iter().flat_map(|own| own.indexes()).for_each(|template| hub.queue.add(template, Priority::Resync));
    }
}

/// Wakes what a policy could select before the change, and what it can after.
fn wake_reached<T: Cached<Index = Reach>>(hub: &Hub, change: &Change<T>) {
    let mut reaches: Vec<Reach> = change.versions().flat_map(|policy| policy.indexes()).collect();
    reaches.sort();
    reaches.dedup();
    reaches.iter().for_each(|reach| wake(hub, reach));
}

pub(super) fn wake(hub: &Hub, reach: &Reach) {
    let priority = if reach.name.is_some() { Priority::Change } else { Priority::Resync };
    templates_within(hub, reach).into_iter().for_each(|key| hub.queue.add(key, priority));
}

fn templates_within(hub: &Hub, reach: &Reach) -> Vec<TemplateKey> {
    let of_shelf = |shelf: Arc<Shelf>| shelf.within(reach).into_iter().map(move |stored| shelf.key_of(&stored));
    hub.templates.reached_by(reach).into_iter().flat_map(of_shelf).collect()
}
