//! Finds what differs between two states of a simulated fleet, and what to warn of.

use std::collections::BTreeSet;
use std::sync::Arc;

use eskadra_api::reason::WorkReason;
use eskadra_api::work::{APPLIED, Work};
use eskadra_api::{Conditions, MetaExt, TemplateKey, annotation};
use eskadra_interpreter::{data, retain};
use serde_json::Value;

use super::diff::Differ;
use super::{Action, Change, Plan, without_bookkeeping};
use crate::simulation::{FleetAtRest, Simulation};

const HOOK: &str = "a hook, which each cluster runs in its turn";

/// An object in a member, with the Work that holds it.
type Held<'a> = (&'a Work, &'a Value);

impl Plan {
    pub fn between(before: &FleetAtRest, after: &FleetAtRest, simulation: &Simulation) -> anyhow::Result<Self> {
        let rollouts = after.stages.iter().map(|(release, stages)| format!("{release} goes in stages: {stages}"));
        let mut plan = Self { rollouts: rollouts.collect(), ..Self::default() };
        plan.warnings.extend(simulation.caveats.iter().map(|caveat| (caveat.clone(), BTreeSet::new())));
        for (key, note) in
            after.notes.iter().filter(|noted| after.edited.contains(&noted.0) || !before.notes.contains(noted))
        {
            plan.warn(key, note);
        }
        let paired = after.works.iter().map(|(key, new)| (before.works.get(key).filter(|old| !old.deleting), new));
        let mut paired = Vec::from_iter(paired.filter(|(old, new)| old.is_none_or(|old| !Arc::ptr_eq(old, new))));
        // An object's copies are mostly alike, and one after the other they share their diffs.
        paired.sort_by_key(|(_, new)| &new.template);
        let mut differ = Differ::default();
        for (old, new) in paired {
            let (mut old, mut new) = (old.map(|old| old.work.parse()).transpose()?, new.work.parse()?);
            let run = |work: &Work| work.metadata.annotation(annotation::HOOK_RUN).map(str::to_owned);
            if run(&new).is_some() && run(&new) != old.as_ref().and_then(run) {
                // It may have ended and gone by now, but it has been there.
                (old, new.metadata.deletion_timestamp) = (None, None);
                plan.warn(&new.manifests().first().map(TemplateKey::of).unwrap_or_default(), HOOK);
            }
            // A Work that vanishes without the hub's mark, or loses a manifest, leaves the copy alone.
            for manifest in new.manifests().iter().filter(|_| !new.metadata.is_deleting() || new.removal_is_meant()) {
                let key = TemplateKey::of(manifest);
                let old = old.as_ref().and_then(|old| {
                    Some((old, old.manifests().iter().find(|manifest| TemplateKey::of(manifest) == key)?))
                });
                plan.compare(key, (old, (&new, manifest)), &mut differ, simulation)?;
            }
        }
        Ok(plan)
    }

    fn compare(
        &mut self,
        key: TemplateKey,
        (old, (work, manifest)): (Option<Held>, Held),
        differ: &mut Differ,
        simulation: &Simulation,
    ) -> anyhow::Result<()> {
        let cluster = work.cluster().unwrap_or_default();
        let applied = old.and_then(|(old, _)| old.status.conditions.of_type(APPLIED));
        let has_copy = old.is_some_and(|(old, _)| applied.is_none() || !old.status.manifest_statuses.is_empty());
        let (is_held, was_held) = (
            work.spec.suspend_dispatching == Some(true),
            applied.is_some_and(|condition| condition.reason == WorkReason::SuspendDispatching),
        );
        let sent = old.map(|(_, manifest)| without_bookkeeping(manifest));
        let after = (!work.metadata.is_deleting()).then(|| without_bookkeeping(manifest));
        let is_released = was_held && !is_held;
        // A namespace that the member had first is applied, and has no copy.
        if (sent == after && !is_released)
            || (!has_copy && (after.is_none() || applied.is_some_and(|condition| condition.is_true())))
        {
            return Ok(());
        }
        if after.is_none() && work.spec.preserve_resources_on_deletion == Some(true) {
            self.warn(&key, &format!("stays in {cluster}, unmanaged, as preserveResourcesOnDeletion is set"));
            return Ok(());
        }
        if after.is_some() && is_held {
            self.warn(&key, &format!("a change is held back from {cluster}, as dispatching is suspended"));
            return Ok(());
        }
        if is_released && has_copy && after.is_some() {
            self.warn(&key, "what was held back goes out now, and the diff does not show that part");
        } else if let Some(failure) = applied.filter(|condition| !condition.is_true() && !was_held && after.is_some()) {
            self.warn(
                &key,
                &format!("{cluster} refused the last version, and may refuse this one: {}", failure.message),
            );
        }
        if !simulation.is_ready(cluster) {
            self.warnings
                .entry(format!("{cluster} is not Ready, so the changes to it wait until it is back"))
                .or_default();
        }

        let (before, api_version) = (sent.filter(|_| has_copy), manifest["apiVersion"].as_str().unwrap_or_default());
        let action = match (&before, &after) {
            (None, _) => Action::Create,
            (_, None) => Action::Delete,
            _ => Action::Update,
        };
        let shown = differ.show(&key, [before, after], || simulation.interpreter(api_version, &key.kind.kind))?;
        let [replicas_before, mut replicas] = shown.replicas;
        if let Some(mistake) = self.mistake_in((work, manifest), &shown.diff).filter(|_| action != Action::Delete) {
            self.warn(&key, &format!("{cluster} would refuse what the overrides make of it: {mistake}"));
            replicas = replicas_before;
        }
        if action == Action::Delete {
            self.warn_of_deletion(&key, (cluster, manifest), simulation.is_bound(&key));
        } else if action == Action::Update
            && replicas != replicas_before
            && retain::replicas_kept_from(manifest).is_some()
        {
            self.warn(&key, "an autoscaler, or retain-replicas, lets the members keep their own counts");
        }
        let (cluster, api_version, kind) = (cluster.to_owned(), api_version.to_owned(), key.kind.kind.clone());
        let (namespace, name, diff) = (key.object.namespace.clone(), key.object.name.clone(), shown.diff);
        let change = Change { cluster, api_version, kind, namespace, name, action, replicas, diff, replicas_before };
        self.changes.entry(key).or_default().push(change);
        Ok(())
    }

    /// The hub has checked the template, but nothing checks an override's result before a member does.
    fn mistake_in(&mut self, (work, manifest): Held, diff: &Arc<str>) -> Option<String> {
        let records = [annotation::APPLIED_OVERRIDES, annotation::APPLIED_CLUSTER_OVERRIDES];
        records.into_iter().find_map(|key| work.metadata.annotation(key))?;
        if self.checked.as_ref().is_none_or(|(last, _)| !Arc::ptr_eq(last, diff)) {
            self.checked = Some((diff.clone(), self.kinds.get_or_insert_default().mistake_in(manifest)));
        }
        self.checked.as_ref()?.1.clone()
    }

    fn warn(&mut self, about: &TemplateKey, message: &str) {
        self.warnings.entry(message.to_owned()).or_default().insert(about.clone());
    }

    fn warn_of_deletion(&mut self, key: &TemplateKey, (cluster, manifest): (&str, &Value), lives_on: bool) {
        if data::may_hold_data(&key.kind, None) {
            self.warn(key, &format!("DATA DELETED in {cluster}: whatever its volume holds may go with it"));
        } else if data::leaves_own_claims(manifest) || (lives_on && !data::claims_of(manifest).is_empty()) {
            self.warn(key, &format!("DATA LEFT BEHIND in {cluster}: the contents of its volumes do not travel"));
        } else if key.kind.is_namespace() || key.kind.is_crd() {
            self.warn(key, "it stays in a member where it holds anything of the member's own");
        }
    }
}
