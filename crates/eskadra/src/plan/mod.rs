//! What a change would do to the members: the difference between two [`Scene`]s of a rehearsal.

pub mod admit;
mod diff;
pub mod markdown;
mod offline;
mod question;
pub mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use eskadra_api::keys::annotation;
use eskadra_api::work::{APPLIED, SUSPENDED, Work};
use eskadra_api::{Conditions, MetaExt, TemplateKey};
use eskadra_interpreter::{data, retain};
use eskadra_manifests::Kinds;
use serde::Serialize;
use serde_json::Value;

use self::diff::Differ;
pub use self::diff::{unified, without_bookkeeping};
pub use self::question::Question;
use crate::hub::rehearsal::{Rehearsal, Scene};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Update,
    Delete,
}

/// What happens to one object in one member. This is the JSON format, so no field may change.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub cluster: String,
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
    pub action: Action,
    pub replicas: Option<i32>,
    pub diff: Arc<str>,
    #[serde(skip)]
    pub replicas_before: Option<i32>,
}

#[derive(Default)]
pub struct Plan {
    /// Each object's are in the order of their clusters.
    pub changes: BTreeMap<TemplateKey, Vec<Change>>,
    /// A sentence for each new revision of a staged template.
    pub rollouts: Vec<String>,
    /// Each message, with the objects that it is about, if it is about any.
    warnings: BTreeMap<String, BTreeSet<TemplateKey>>,
    /// To check what overrides have made of a template. Made on first use.
    kinds: Option<Kinds>,
    /// The last diff that was checked, with the mistake in its manifest.
    checked: Option<(Arc<str>, Option<String>)>,
}

/// An object in a member, with the Work that holds it.
type Held<'a> = (&'a Work, &'a Value);

impl Plan {
    pub fn between(before: &Scene, after: &Scene, rehearsal: &Rehearsal) -> anyhow::Result<Self> {
        let rollouts = after.stages.iter().map(|(key, stages)| format!("{} goes in stages: {stages}", title(key)));
        let mut plan = Self { rollouts: rollouts.collect(), ..Self::default() };
        plan.warnings.extend(rehearsal.caveats.iter().map(|caveat| (caveat.clone(), BTreeSet::new())));
        for (key, note) in after.notes.iter().filter(|own| after.edited.contains(&own.0) || !before.notes.contains(own))
        {
            plan.warn(key, note);
        }
        let paired = after.works.iter().map(|(key, new)| (before.works.get(key).filter(|old| !old.deleting), new));
        let mut paired =
            Vec::from_iter(paired.filter(|(old, new)| old.map_or(!new.deleting, |old| !Arc::ptr_eq(old, new))));
        // An object's copies are mostly alike, and one after the other they share their diffs.
        paired.sort_by_key(|(_, new)| &new.template);
        let mut differ = Differ::default();
        for (old, new) in paired {
            let (old, new) = (old.map(|old| old.work.parse()).transpose()?, new.work.parse()?);
            // A Work that vanishes without the hub's mark, or loses a manifest, leaves the copy alone.
            for manifest in new.manifests().iter().filter(|_| !new.metadata.is_deleting() || new.removal_is_meant()) {
                let key = TemplateKey::of(manifest);
                let old = old
                    .as_ref()
                    .and_then(|old| Some((old, old.manifests().iter().find(|own| TemplateKey::of(own) == key)?)));
                plan.compare(key, (old, (&new, manifest)), &mut differ, rehearsal)?;
            }
        }
        Ok(plan)
    }

    fn compare(
        &mut self,
        key: TemplateKey,
        (old, (work, manifest)): (Option<Held>, Held),
        differ: &mut Differ,
        rehearsal: &Rehearsal,
    ) -> anyhow::Result<()> {
        let cluster = work.cluster().unwrap_or_default();
        let applied = old.and_then(|(old, _)| old.status.conditions.of_type(APPLIED));
        let has_copy = old.is_some_and(|(old, _)| applied.is_none() || !old.status.manifest_statuses.is_empty());
        let (is_held, was_held) =
            (work.spec.suspend_dispatching == Some(true), applied.is_some_and(|own| own.reason == SUSPENDED));
        let sent = old.map(|(_, manifest)| without_bookkeeping(manifest));
        let after = (!work.metadata.is_deleting()).then(|| without_bookkeeping(manifest));
        let is_released = was_held && !is_held;
        // A namespace that the member had first is applied, and has no copy.
        if (sent == after && !is_released)
            || (!has_copy && (after.is_none() || applied.is_some_and(|own| own.is_true())))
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
        } else if let Some(failure) = applied.filter(|own| !own.is_true() && !was_held && after.is_some()) {
            self.warn(
                &key,
                &format!("{cluster} refused the last version, and may refuse this one: {}", failure.message),
            );
        }
        if !rehearsal.is_ready(cluster) {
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
        let shown = differ.show(&key, [before, after], || rehearsal.interpreter(api_version, &key.kind.kind))?;
        let [replicas_before, mut replicas] = shown.replicas;
        if let Some(mistake) = self.mistake_in((work, manifest), &shown.diff).filter(|_| action != Action::Delete) {
            self.warn(&key, &format!("{cluster} would refuse what the overrides make of it: {mistake}"));
            replicas = replicas_before;
        }
        if action == Action::Delete {
            self.warn_of_deletion(&key, (cluster, manifest), rehearsal.is_bound(&key));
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
        records.iter().find_map(|key| work.metadata.annotation(key))?;
        if self.checked.as_ref().is_none_or(|(last, _)| !Arc::ptr_eq(last, diff)) {
            self.checked = Some((diff.clone(), self.kinds.get_or_insert_default().mistake_in(manifest)));
        }
        self.checked.as_ref()?.1.clone()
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

    pub fn warn(&mut self, about: &TemplateKey, message: &str) {
        self.warnings.entry(message.to_owned()).or_default().insert(about.clone());
    }

    /// Those about data come first. Each names at most `named` of its objects.
    pub fn warnings(&self, named: usize) -> Vec<String> {
        let line = |(message, about): (&String, &BTreeSet<TemplateKey>)| {
            let names = Vec::from_iter(about.iter().take(named).map(title)).join(", ");
            match about.len().saturating_sub(named) {
                _ if about.is_empty() => message.clone(),
                0 => format!("{names}: {message}"),
                rest => format!("{names} and {rest} more: {message}"),
            }
        };
        let mut warnings = Vec::from_iter(&self.warnings);
        warnings.sort_by_key(|(message, about)| (!message.starts_with("DATA"), about.first()));
        warnings.into_iter().map(line).collect()
    }

    pub fn all_changes(&self) -> impl Iterator<Item = &Change> {
        self.changes.values().flatten()
    }

    pub fn to_json(&self) -> serde_json::Result<String> {
        #[derive(Serialize)]
        struct Output<'a> {
            changes: Vec<&'a Change>,
            warnings: Vec<String>,
            #[serde(skip_serializing_if = "<[_]>::is_empty")]
            rollouts: &'a [String],
        }
        serde_json::to_string_pretty(&Output {
            changes: self.all_changes().collect(),
            warnings: self.warnings(usize::MAX),
            rollouts: &self.rollouts,
        })
    }

    /// One sentence.
    pub fn summary(&self) -> String {
        let count = |action| self.all_changes().filter(|change| change.action == action).count();
        let [creates, updates, deletes] = [Action::Create, Action::Update, Action::Delete].map(count);
        let members = BTreeSet::from_iter(self.all_changes().map(|change| &change.cluster)).len();
        let (delete, plural) = (if deletes > 0 { "DELETE" } else { "delete" }, if members == 1 { "" } else { "s" });
        match members {
            0 => "No member would change.".to_owned(),
            _ => {
                format!("{creates} to create, {updates} to update, {deletes} to {delete}, in {members} member{plural}.")
            }
        }
    }
}

/// Without the group, which people seldom need.
pub fn title(key: &TemplateKey) -> String {
    format!("{} {}", key.kind.kind, key.object)
}

impl Change {
    fn verb(&self) -> &'static str {
        match self.action {
            Action::Create => "create",
            Action::Update => "update",
            Action::Delete => "DELETE",
        }
    }

    /// Empty for a kind that has no replicas.
    pub fn counts(&self) -> String {
        match (self.replicas_before, self.replicas) {
            (None, None) => String::new(),
            (Some(before), Some(after)) if before == after => after.to_string(),
            (before, after) => format!("{} -> {}", before.unwrap_or(0), after.unwrap_or(0)),
        }
    }
}

/// Where an object goes from and to, if some members lose what others gain.
pub fn movement(changes: &[Change]) -> Option<String> {
    let size = |replicas: Option<i32>, exists: bool| (replicas.unwrap_or(0), exists);
    let trend = |own: &Change| {
        size(own.replicas, own.action != Action::Delete).cmp(&size(own.replicas_before, own.action != Action::Create))
    };
    let [from, to] = [std::cmp::Ordering::Less, std::cmp::Ordering::Greater].map(|way| {
        Vec::from_iter(changes.iter().filter(|own| trend(own) == way).map(|own| own.cluster.as_str())).join(", ")
    });
    (!from.is_empty() && !to.is_empty()).then(|| format!("moves from {from} to {to}"))
}

/// Each distinct diff, with the members that it is for.
pub fn distinct_diffs(changes: &[Change]) -> Vec<(String, &str)> {
    let mut members = BTreeMap::<&str, Vec<&str>>::new();
    changes
        .iter()
        .filter(|own| !own.diff.is_empty())
        .for_each(|own| members.entry(&own.diff).or_default().push(&own.cluster));
    let mut diffs = Vec::from_iter(members.into_iter().map(|(diff, members)| (members.join(", "), diff)));
    diffs.sort();
    diffs
}
