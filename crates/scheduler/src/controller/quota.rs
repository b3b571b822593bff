//! Holds a binding to the quotas of its namespace.
//!
//! The check and the charge are made under the ledger's lock, so two templates cannot share what is left of a quota.

use eskadra_api::TemplateKey;
use eskadra_api::binding::{Binding, BindingSpec, Mobility, Scheduling};
use eskadra_api::quantity::Resources;
use eskadra_api::reason::BindingReason;
use eskadra_interpreter::replicas;
use eskadra_state::{Resource, State, values};

use super::Placed;
use crate::{Account, Ledger, charge_of, is_ours, likely_charge_of};

/// A namespace's account, which is opened from its bindings if need be.
pub(super) fn account<'a>(state: &State, ledger: &'a mut Ledger, namespace: &str) -> &'a mut Account {
    let is_finished = |key: &TemplateKey| {
        let can_finish = matches!(key.kind.as_pair(), ("batch", "Job") | ("", "Pod"));
        can_finish
            && state.templates.open(key).is_some_and(|template| replicas::mobility(&template) == Mobility::Finished)
    };
    ledger.account(namespace, || {
        let bindings = state.bindings.namespaced.list(Some(namespace));
        let charges = bindings
            .iter()
            .filter_map(|entry| Some((entry.template.clone()?, charge_of(&entry.binding.parse().ok()?.spec))));
        charges.filter(|(key, _)| !is_finished(key)).collect()
    })
}

/// What is tried, in order: all that is asked for, then no more replicas than it has, then also pods of the old size.
/// So one that is refused more replicas can still fail over, move and shrink.
fn fallbacks(asked: &BindingSpec, old: Option<&BindingSpec>) -> Vec<BindingSpec> {
    let mut specs = vec![asked.clone()];
    if let Some(old) = old.filter(|old| !old.clusters.is_empty()) {
        let shares = old.clusters.iter().map(|target| target.share());
        let had = if old.is_divided() { shares.fold(0, i32::saturating_add) } else { shares.max().unwrap_or(0) };
        let fewer = BindingSpec { replicas: asked.replicas.map(|count| count.min(had)), ..asked.clone() };
        let (replica_requirements, components) = (old.replica_requirements.clone(), old.components.clone());
        specs.extend([fewer.clone(), BindingSpec { replica_requirements, components, ..fewer }]);
    }
    specs.dedup();
    specs
}

fn is_oversized(granted: &BindingSpec, asked: &BindingSpec) -> bool {
    granted.replica_requirements != asked.replica_requirements || granted.components != asked.components
}

/// The last resort: the clusters that it has, with no more replicas than are now wanted.
fn shrink_in_place(spec: &mut BindingSpec) {
    let is_divided = spec.is_divided();
    let Some(wanted) = spec.replicas.map(i64::from) else { return };
    let mut had: i64 = spec.clusters.iter().map(|target| i64::from(target.share())).sum();
    let mut left = wanted.min(had);
    for cluster in spec.clusters.iter_mut().filter(|target| target.share() > 0) {
        let share = i64::from(cluster.share());
        let kept = if is_divided { share * left / had.max(1) } else { share.min(wanted) };
        (had, left) = (had - share, left - kept);
        cluster.replicas = kept.try_into().ok();
    }
}

/// Runs `place`, and takes back as much of the result as a quota refuses. Unless `is_scheduled`, that moves nothing.
pub(super) fn place_within<T: Default>(
    state: &State,
    ledger: &mut Ledger,
    resource: &Resource,
    binding: &mut Binding,
    is_scheduled: bool,
    place: impl Fn(&mut Ledger, &mut Binding) -> (Scheduling, T),
) -> Placed<T> {
    let key = resource.key();
    let namespace = key.object.namespace().unwrap_or_default();
    let quotas = key.object.namespace().map(|namespace| state.quotas.list(Some(namespace))).unwrap_or_default();
    let is_finished = replicas::mobility(&resource.template) == Mobility::Finished;
    if quotas.is_empty() || is_finished || !is_ours(&binding.spec) {
        let (scheduling, beside) = place(ledger, binding);
        if quotas.is_empty() {
            ledger.close_account(namespace);
        } else {
            let charge = if is_finished { Resources::default() } else { charge_of(&binding.spec) };
            account(state, ledger, namespace).charge(key, charge, false);
        }
        return Placed { scheduling, beside, is_oversized: false };
    }

    let (quotas, asked) = (values(&quotas), binding.clone());
    let overdraft = |ledger: &mut Ledger, charge| account(state, ledger, namespace).overdraft(key, &charge, &quotas);
    let has_new_cluster = |placed: &Binding| {
        placed.spec.clusters.iter().any(|new| asked.spec.clusters.iter().all(|old| old.name != new.name))
    };
    let (mut refusal, mut admitted) = (None, None);
    for spec in fallbacks(&asked.spec, resource.binding().map(|old| &old.spec)) {
        *binding = Binding { spec, ..asked.clone() };
        // A run that is bound to be refused would reserve capacity, and use up an eviction, for nothing.
        let foreseen = overdraft(ledger, likely_charge_of(&binding.spec)).filter(|_| is_scheduled);
        let placed = foreseen.is_none().then(|| place(ledger, binding));
        match foreseen.or_else(|| overdraft(ledger, charge_of(&binding.spec))) {
            Some(why) => refusal = refusal.or(Some(why)),
            // The old manifest is only in the Works that there are, so a new cluster would get none.
            None if is_oversized(&binding.spec, &asked.spec) && has_new_cluster(binding) => {}
            None => {
                admitted = placed;
                break;
            }
        }
    }
    let (scheduling, beside) = admitted.unwrap_or_else(|| {
        let (replica_requirements, components) =
            (binding.spec.replica_requirements.clone(), binding.spec.components.clone());
        *binding =
            Binding { spec: BindingSpec { replica_requirements, components, ..asked.spec.clone() }, ..asked.clone() };
        shrink_in_place(&mut binding.spec);
        ledger.note(key, binding, state.clock.instant());
        Default::default()
    });
    binding.spec.replicas = asked.spec.replicas;
    account(state, ledger, namespace).charge(key, charge_of(&binding.spec), refusal.is_some());
    Placed {
        scheduling: refusal
            .map_or(scheduling, |message| Scheduling::Failed { reason: BindingReason::QuotaExceeded, message }),
        beside,
        is_oversized: is_oversized(&binding.spec, &asked.spec),
    }
}
