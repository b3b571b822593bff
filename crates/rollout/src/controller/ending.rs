//! Tells an uninstall, which is not staged, from an upgrade that prunes some of a release.

use std::collections::BTreeSet;
use std::time::Duration;

use eskadra_api::TemplateKey;
use eskadra_api::rollout::{Release, Revision};
use eskadra_interpreter::data;
use eskadra_state::State;

use super::arrival::BETWEEN_WRITES;
use super::membership::{Contents, exists};

/// How long hooks are remembered for an application whose objects have not come.
const FIRST_OBJECTS_PATIENCE: Duration = Duration::from_hours(1);

/// Whether the hub has anything of a release that an uninstall would take.
pub(super) fn has_objects(state: &State, contents: &Contents) -> bool {
    contents.objects.iter().any(|key| contents.selected.contains_key(&key.encode()) || !outlasts_uninstall(state, key))
}

fn outlasts_uninstall(state: &State, key: &TemplateKey) -> bool {
    data::may_hold_data(&key.kind, None)
        || key.kind.is_crd()
        || state.templates.get(key).is_some_and(|stored| stored.is_kept())
}

/// All that its revisions in use include.
pub(super) fn objects_of(release: &Release) -> BTreeSet<TemplateKey> {
    release
        .spec
        .state
        .revisions_in_use()
        .flat_map(Revision::objects)
        .filter_map(|key| TemplateKey::decode(key))
        .collect()
}

/// For how long a release must stay as it is to count as gone. `None` if something of it is left.
///
/// A template that has only lost its marks is still held, unless another release has taken it over.
pub(super) fn patience(state: &State, release: &Release, contents: &Contents, quiet: Duration) -> Option<Duration> {
    let rollout = &release.spec.state;
    let is_anothers = |key: &TemplateKey| {
        let others = state.releases_listing(key).into_iter().filter(|other| other.id() != release.id());
        others.into_iter().any(|other| other.spec.state.newest().is_some_and(|newest| newest.includes(&key.encode())))
    };
    // No tool removes one that it has not made.
    let is_a_bystander = |key: &TemplateKey| {
        !rollout.selected.contains_key(&key.encode())
            && state.templates.get(key).is_some_and(|it| it.tie.is_some() && it.release().is_none())
    };
    let is_left = |key: &TemplateKey| {
        exists(state, key) && (contents.objects.contains(key) || !(is_anothers(key) || is_a_bystander(key)))
    };
    // After `--cascade=orphan` its copies run on, and its dependencies must still wait for the gates.
    let has_only_copies =
        |key: TemplateKey| !exists(state, &key) && state.binding_of(&key).is_some_and(|binding| !binding.deleting);
    if rollout.selected.keys().filter_map(|key| TemplateKey::decode(key)).any(has_only_copies) {
        return None;
    }
    if state.is_being_uninstalled(release) {
        return Some(Duration::ZERO);
    }
    let is_being_installed = contents.record.as_ref().is_some_and(|record| record.is_pending());
    if is_being_installed
        || has_objects(state, contents)
        || objects_of(release).iter().any(|key| is_left(key) && !outlasts_uninstall(state, key))
    {
        return None;
    }
    let has_been_installed =
        !rollout.revisions.is_empty() || !rollout.hooks.clusters.is_empty() || rollout.helm.is_some();
    Some(if has_been_installed { quiet * BETWEEN_WRITES } else { FIRST_OBJECTS_PATIENCE })
}
