//! Stops the templates that depend on an object or a record that cannot be read, and says so on that object.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use eskadra_api::keys::annotation;
use eskadra_api::kinds::Twins;
use eskadra_api::policy::READY;
use eskadra_api::selector::Reach;
use eskadra_api::{Condition, Conditions, MetaExt, ObjectKey, TemplateKey};
use eskadra_binding::Standstill;
use eskadra_runtime::records::{StoredBinding, StoredWork};
use eskadra_runtime::{Cached, Entry, Store, Unreadable, events};
use serde_json::json;

use super::{Hub, triggers};

pub(super) const REASON: &str = "Unreadable";
const PERIOD: Duration = Duration::from_secs(1);

pub(super) fn standstill(cause: &str) -> Standstill {
    (REASON, format!("its copies stay as they are, as {cause}"))
}

fn describe<T: Cached>(store: &Store<T>, key: &ObjectKey, cause: &dyn std::fmt::Display) -> String {
    format!("the {} {key} cannot be read: {cause}", store.kind().kind)
}

fn first<T: Cached>(
    store: &Store<T>,
    namespace: Option<&str>,
    matters: impl Fn(&Entry<Unreadable>) -> bool,
) -> Option<String> {
    let found = store.unreadable(namespace).into_iter().find(|own| matters(own))?;
    Some(describe(store, &found.key, &found.cause))
}

/// A policy that may select the template. Labels are not looked at, as an override can add any.
fn reaching<T: Cached>(stores: &Twins<Arc<Store<T>>>, template: &TemplateKey) -> Option<String> {
    let reaches = |own: &Entry<Unreadable>| {
        let is_for_it = |reach: &Reach| {
            reach.kind.as_ref().is_none_or(|kind| *kind == template.kind) && reach.covers(&template.object)
        };
        Reach::of_policy(own.key.namespace(), &own.selectors).iter().any(is_for_it)
    };
    let namespaced =
        template.object.namespace().and_then(|namespace| first(&stores.namespaced, Some(namespace), reaches));
    namespaced.or_else(|| first(&stores.global, None, reaches))
}

/// Why a template cannot be rendered or scheduled. It can still be claimed and bound.
pub(super) fn among_inputs(hub: &Hub, template: &TemplateKey) -> Option<String> {
    reaching(&hub.overrides, template)
        .or_else(|| reaching(&hub.rollouts.policies, template))
        .or_else(|| {
            first(&hub.customizations, None, |own| own.target.as_ref().is_none_or(|kind| *kind == template.kind))
        })
        .or_else(|| first(&hub.quotas, Some(template.object.namespace()?), |_| true))
}

/// Why not even a template's claim or binding may be written.
pub(super) fn among_records(hub: &Hub, template: &TemplateKey) -> Option<String> {
    let workloads =
        || super::dependants::workloads_of(hub, template).iter().find_map(|workload| own_records(hub, workload));
    let has_work_in =
        |cluster: &str| hub.works.of_template(template).iter().any(|work| work.cluster() == Some(cluster));
    own_records(hub, template)
        .or_else(|| reaching(&hub.policies, template))
        .or_else(|| first(&hub.clusters, None, |own| has_work_in(&own.key.name)))
        .or_else(workloads)
        .or_else(|| hub.works.of_template(template).iter().find_map(|work| may_be_staged_unseen(hub, template, work)))
}

/// A rollout that cannot be read no longer says which dependencies it holds. Any Work of its namespace may be one, if a
/// rollout has a say in it and it has none of its own.
pub(super) fn may_be_staged_unseen(hub: &Hub, template: &TemplateKey, work: &StoredWork) -> Option<String> {
    let cause = of_rollouts(hub, Some(template.object.namespace()?))?;
    let is_staged_itself = hub.binding_of(template).is_some_and(|own| own.rollout.is_some());
    (!is_staged_itself && work.work.parse().ok()?.metadata.annotation(annotation::PART).is_some()).then_some(cause)
}

/// Why a template's binding cannot be read at all, or one of its Works.
pub(super) fn own_objects(hub: &Hub, template: &TemplateKey) -> Option<String> {
    let namespace = template.object.namespace();
    let is_its = |own: &Entry<Unreadable>| own.template.as_ref() == Some(template);
    first(hub.bindings.of(namespace), namespace, is_its).or_else(|| first(&hub.works, None, is_its))
}

fn own_records(hub: &Hub, template: &TemplateKey) -> Option<String> {
    let of_binding = || {
        let binding = hub.binding_of(template)?;
        Some(describe(hub.bindings.of(binding.key.namespace()), &binding.key, binding.damage.as_ref()?))
    };
    let of_work = || {
        let work = hub.works.damaged().into_iter().find(|own| own.template.as_ref() == Some(template))?;
        Some(describe(&hub.works, &work.key, work.damage.as_ref()?))
    };
    own_objects(hub, template).or_else(of_binding).or_else(of_work)
}

/// A binding of one namespace, or of any, that has a rollout which cannot be read.
pub(super) fn of_rollouts(hub: &Hub, namespace: Option<&str>) -> Option<String> {
    let in_store = |store: &Store<StoredBinding>| {
        let mut damaged =
            store.damaged().into_iter().filter(|own| namespace.is_none() || own.key.namespace() == namespace);
        let damaged = damaged.find_map(|own| {
            Some(describe(
                store,
                &own.key,
                own.damage.as_ref().filter(|damage| damage.annotation == annotation::ROLLOUT)?,
            ))
        });
        damaged.or_else(|| first(store, namespace, |own| own.annotations.contains_key(annotation::ROLLOUT)))
    };
    in_store(&hub.bindings.namespaced).or_else(|| in_store(&hub.bindings.global))
}

/// What cannot be read, each with the namespace that it can stop templates in.
#[derive(Default)]
struct Known {
    before: BTreeSet<(Option<String>, String)>,
    now: BTreeSet<(Option<String>, String)>,
}

/// Such objects are rare, and are in no other controller's cache, so they are looked for in turn.
pub(super) async fn run(hub: &Hub) {
    let mut known = Known::default();
    loop {
        for namespace in [Some(""), None] {
            report(hub, hub.policies.of(namespace), &mut known, Tell::InStatus).await;
            report(hub, hub.overrides.of(namespace), &mut known, Tell::InStatus).await;
            report(hub, hub.rollouts.policies.of(namespace), &mut known, Tell::InStatus).await;
            report(hub, hub.rollouts.actions.of(namespace), &mut known, Tell::InEvent).await;
            report(hub, hub.bindings.of(namespace), &mut known, Tell::InEvent).await;
        }
        report(hub, &hub.customizations, &mut known, Tell::InStatus).await;
        report(hub, &hub.taint_policies, &mut known, Tell::InStatus).await;
        report(hub, &hub.quotas, &mut known, Tell::InStatus).await;
        report(hub, &hub.rebalancers, &mut known, Tell::InEvent).await;
        report(hub, &hub.clusters, &mut known, Tell::InEvent).await;
        report(hub, &hub.works, &mut known, Tell::InEvent).await;
        let bindings =
            hub.bindings.both().into_iter().flat_map(|store| store.damaged()).filter_map(|own| own.template.clone());
        let damaged = bindings.chain(hub.works.damaged().into_iter().filter_map(|own| own.template.clone()));
        known.now.extend(damaged.map(|template| (template.object.namespace.clone(), template.encode())));

        for namespace in
            BTreeSet::from_iter(known.before.symmetric_difference(&known.now).map(|(namespace, _)| namespace))
        {
            triggers::wake(hub, &Reach { kind: None, namespace: namespace.clone(), name: None });
        }
        known.before = std::mem::take(&mut known.now);
        tokio::time::sleep(PERIOD).await;
    }
}

#[derive(PartialEq)]
enum Tell {
    /// For a kind whose status holds nothing that cannot be worked out again.
    InStatus,
    InEvent,
}

async fn report<T: Cached>(hub: &Hub, store: &Store<T>, known: &mut Known, tell: Tell) {
    for entry in store.unreadable(None) {
        let home = entry.template.as_ref().map_or(&entry.key.namespace, |template| &template.object.namespace);
        let version = (home.clone(), format!("{} {:?}", entry.uid, entry.generation));
        let message = format!("it cannot be read, so nothing that depends on it is changed: {}", entry.cause);
        if !known.before.contains(&version) {
            hub.events.warn(events::reference(store.kind(), &entry), REASON, &message);
        }
        known.now.insert(version);
        let mut conditions = entry.conditions.clone();
        conditions.set(Condition::new(READY, false, REASON, &message).at(entry.generation), &eskadra_api::now());
        if tell == Tell::InStatus && conditions != entry.conditions {
            let status = json!({"observedGeneration": entry.generation, "conditions": conditions});
            if let Err(error) = store.api().replace_status(&entry.key, &entry.version, &status).await {
                tracing::debug!(%error, object = %entry.key, "cannot say that it is unreadable");
            }
        }
    }
}
