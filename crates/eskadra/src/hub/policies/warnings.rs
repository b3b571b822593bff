//! What a policy's status warns of. There is at most one warning for each reason.

use std::collections::BTreeSet;
use std::fmt::Display;

use eskadra_api::binding::Binding;
use eskadra_api::cluster::Cluster;
use eskadra_api::overrides::OverridePolicy;
use eskadra_api::placement::{ClusterAffinity, Placement};
use eskadra_api::policy::{PropagationPolicy, Warning};
use eskadra_api::rollout::RolloutPolicy;
use eskadra_api::taint_policy::TaintPolicy;
use eskadra_api::{GroupKind, MetaExt, TemplateKey};
use eskadra_fleet::{failover, taints};
use eskadra_propagation::{self as propagation, Bearer, annotation_flaws};
use eskadra_rollout::{Calendar, Rules};

use super::census::{Census, Selected};
use crate::hub::Hub;

/// How many things a message names before it counts the rest.
const NAMED: usize = 3;
/// How many objects are read whole for one warning.
pub(super) const READ: usize = 200;

pub(super) fn about(reason: &str, lead: &str, things: impl IntoIterator<Item = impl Display>) -> Option<Warning> {
    let things = BTreeSet::from_iter(things.into_iter().map(|thing| thing.to_string()));
    let rest = things.len().checked_sub(NAMED).filter(|rest| *rest > 0).map(|rest| format!(" and {rest} more"));
    let named = Vec::from_iter(things.into_iter().take(NAMED)).join(", ");
    (!named.is_empty()).then(|| Warning::new(reason, &format!("{lead}: {named}{}", rest.unwrap_or_default())))
}

fn unknown_clusters<'a>(
    hub: &Hub,
    affinities: impl IntoIterator<Item = &'a ClusterAffinity>,
    others: &'a [String],
) -> Option<Warning> {
    let named = affinities.into_iter().flat_map(|own| own.cluster_names.iter().chain(&own.exclude)).chain(others);
    about("UnknownCluster", "not in the fleet", named.filter(|name| hub.cluster(name).is_none()))
}

pub(super) fn of_propagation(hub: &Hub, policy: &PropagationPolicy, census: &Census) -> Vec<Warning> {
    let (own, spec) = (policy.metadata.key(), &policy.spec);
    let shadowed = census.selected.iter().filter_map(|(key, selected)| {
        let holder = selected.marks.holder().filter(|holder| *holder != own)?;
        let kind = if holder.namespace.is_some() { "PropagationPolicy" } else { "ClusterPropagationPolicy" };
        Some(format!("{key} (by {kind} {})", holder.name))
    });
    let held = || census.held_by(&own);
    let waiting =
        held().filter(|(key, selected)| spec.activation_preference.is_some() && is_waiting(hub, policy, key, selected));
    let suspended = spec.suspension.iter().flat_map(|own| &own.dispatching_on_clusters).next();
    let bearer = if own.namespace.is_some() { Bearer::Policy } else { Bearer::ClusterPolicy };
    let brought = census.brought.iter().filter_map(|(key, marks)| Some((key, marks.as_ref()?)));
    let of_templates = held()
        .map(|(key, it)| (key, &it.marks))
        .chain(brought)
        .flat_map(|(key, marks)| marks.annotation_flaws().iter().map(move |flaw| format!("{flaw} (on {key})")));
    let idle = census.idle_selectors.iter().filter(|own| census.skipped.iter().all(|key| key.kind != own.group_kind()));
    let mistakes = annotation_flaws(&policy.metadata, bearer).into_iter().chain(of_templates);
    let preserves = spec.preserve_resources_on_deletion == Some(true);
    [
        about("NoMatch", "nothing matches", idle),
        unknown_clusters(
            hub,
            spec.placement.iter().flat_map(|own| own.affinities()),
            suspended.map_or(&[], |own| &own.cluster_names),
        ),
        about("Shadowed", "claimed by another policy", shadowed),
        about("Deferred", "the policy is Lazy, and waits for the next edit of", waiting.map(|(key, _)| key)),
        about(
            "NotDivided",
            "no interpreter divides these kinds, so each cluster gets them whole",
            undivided(hub, policy),
        ),
        spec.placement.as_ref().and_then(weak_spread),
        about(
            "Skipped",
            "these match, but are in a skipped namespace, or have a claimed-by label; eskadra.dev/include-namespaces on a ClusterPropagationPolicy lets a namespace in",
            &census.skipped,
        ),
        about("InvalidAnnotation", "these change nothing until they are corrected", mistakes),
        about("InvalidToleration", "may not match as meant", failover::unusable_tolerations(spec)),
        preserves.then(|| {
            Warning::new(
                "MovesLeaveCopies",
                "preserveResourcesOnDeletion also leaves a copy running, unmanaged, when it moves",
            )
        }),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn weak_spread(placement: &Placement) -> Option<Warning> {
    let has_minimum = placement.spread_constraints.iter().any(|own| own.min_groups > Some(1));
    if placement.ignores_spread() && !placement.spread_constraints.is_empty() {
        Some(Warning::new(
            "SpreadIgnored",
            "static weights outrank spread by cluster and region; use dynamicWeight, or an empty weightPreference",
        ))
    } else {
        let message =
            "minGroups bounds the clusters that are chosen, and a few or Aggregated replicas may not reach all of them";
        (has_minimum && placement.division().is_some() && !placement.spreads_strictly())
            .then(|| Warning::new("SpreadNotAssured", message))
    }
}

fn is_waiting(hub: &Hub, policy: &PropagationPolicy, key: &TemplateKey, selected: &Selected) -> bool {
    let binding = hub.binding_of(key).and_then(|entry| entry.binding.parse().ok());
    let Some(binding) = binding.filter(|own: &Binding| propagation::holder(&own.metadata).is_some()) else {
        return true;
    };
    let Ok(template) = selected.shelf.open(&selected.stored) else { return false };
    let mut activated = binding.clone();
    propagation::take_policy(
        &mut activated,
        &template,
        policy,
        binding.spec.schedule_priority.as_ref().map(|own| own.priority),
    );
    propagation::set_follower(&mut activated, propagation::is_follower(&binding));
    activated != binding
}

/// A Service or a ConfigMap beside a divided workload is meant to go whole, so built-in kinds count only on their own.
fn undivided(hub: &Hub, policy: &PropagationPolicy) -> Vec<GroupKind> {
    let is_divided = policy.spec.placement.as_ref().is_some_and(|placement| placement.division().is_some());
    let kinds = policy.spec.resource_selectors.iter().filter(|_| is_divided).map(|selector| selector.group_kind());
    let (divided, mut whole): (Vec<_>, Vec<_>) = BTreeSet::from_iter(kinds).into_iter().partition(|kind| {
        hub.templates
            .shelf(kind)
            .is_some_and(|shelf| hub.interpreter(&shelf.store.kind().api_version(), &kind.kind).divides(kind))
    });
    whole.retain(|kind| divided.is_empty() || (kind.group.contains('.') && !kind.group.ends_with(".k8s.io")));
    whole
}

pub(super) fn of_override(hub: &Hub, policy: &OverridePolicy, census: &Census) -> Vec<Warning> {
    let wanted = if eskadra_overrides::looks_at_templates(&policy.spec) { READ } else { 0 };
    let workloads =
        census.selected.iter().filter(|(key, _)| eskadra_interpreter::pod::spec_pointer(&key.kind).is_some());
    let templates = workloads.take(wanted).filter_map(|(_, own)| Some(own.shelf.open(&own.stored).ok()?.object));
    let shared = [
        about("NoMatch", "nothing that is propagated matches", &census.idle_selectors),
        unknown_clusters(hub, policy.spec.rules().filter_map(|(target, _)| target), &[]),
        about("InvalidAnnotation", "these have no effect", annotation_flaws(&policy.metadata, Bearer::Other)),
    ];
    shared.into_iter().flatten().chain(eskadra_overrides::warnings(&policy.spec, &Vec::from_iter(templates))).collect()
}

pub(super) fn of_rollout(hub: &Hub, policy: &RolloutPolicy, rules: Option<&Rules>, census: &Census) -> Vec<Warning> {
    let clusters = hub.clusters.list(None);
    let is_empty = |name: &&String| rules.is_some_and(|rules| clusters.iter().all(|own| rules.stage_of(own) != *name));
    let is_anothers = |(key, own): &(&TemplateKey, &Selected)| {
        hub.rollouts
            .policy_for(own.shelf.subject(key, &own.marks))
            .is_some_and(|chosen| chosen.key != policy.metadata.key())
    };
    let warnings = [
        about("NoMatch", "nothing that is propagated matches", &census.idle_selectors),
        about(
            "Outranked",
            "another rollout policy stages",
            census.selected.iter().filter(is_anothers).map(|(key, _)| key),
        ),
        unknown_clusters(hub, policy.spec.stages.iter().flat_map(|stage| &stage.clusters), &[]),
        about(
            "EmptyStage",
            "these have no member, and so hold nothing",
            policy.spec.stages.iter().map(|own| &own.name).filter(is_empty),
        ),
        about("InvalidWindows", "changes are held", clusters.iter().filter_map(|cluster| Calendar::of(cluster).err())),
    ];
    warnings.into_iter().flatten().collect()
}

pub(super) fn of_taints(hub: &Hub, policy: &TaintPolicy, targets: &[&Cluster]) -> Vec<Warning> {
    let full = targets.iter().filter(|cluster| taints::is_full(cluster)).map(|cluster| cluster.name());
    let never_removes = !policy.spec.add_on_conditions.is_empty() && policy.spec.remove_on_conditions.is_empty();
    let warnings = [
        unknown_clusters(hub, &policy.spec.target_clusters, &[]),
        about("TooManyTaints", "these have no room for another taint", full),
        never_removes
            .then(|| Warning::new("NeverRemoved", "without removeOnConditions, its taints outlast a recovery")),
    ];
    warnings.into_iter().flatten().collect()
}
