//! Which of the members' claims and volumes Eskadra has left behind.

use std::collections::{BTreeMap, BTreeSet};

use eskadra_api::binding::Binding;
use eskadra_api::inventory::Found;
use eskadra_api::work::Work;
use eskadra_api::{MetaExt, TemplateKey};
use eskadra_interpreter::data;

use crate::recovery::Survey;

pub struct LeftBehind<'a> {
    pub member: &'a str,
    pub found: &'a Found,
    /// How it came to be there.
    pub cause: String,
}

pub fn list<'a>(survey: &'a Survey, works: &[Work], bindings: &[Binding]) -> Vec<LeftBehind<'a>> {
    let live = works.iter().filter(|work| !work.metadata.is_deleting());
    let sent = BTreeSet::from_iter(
        live.flat_map(|work| work.manifests().iter().map(|manifest| (work.cluster(), TemplateKey::of(manifest)))),
    );
    let bindings = BTreeMap::from_iter(bindings.iter().filter_map(|binding| Some((binding.template()?, binding))));
    let cause_of = |member: &str, key: &TemplateKey, found: &Found| {
        let is_sent = |key: &TemplateKey| sent.contains(&(Some(member), key.clone()));
        if let Some(name) = &found.made_by {
            let set = TemplateKey::new("apps/v1", "StatefulSet", found.namespace.as_deref(), name);
            let fate = if bindings.contains_key(&set) { "has moved" } else { "was deleted" };
            return (!is_sent(&set)).then(|| format!("its StatefulSet {name} {fate}"));
        }
        match bindings.get(key) {
            None if !is_sent(key) => Some("its template was deleted".to_owned()),
            Some(_) if !is_sent(key) => Some("a move has left it".to_owned()),
            Some(binding) if binding.status.kept_for_pods.iter().any(|name| name == member) => None,
            Some(binding) if binding.is_left_behind_in(member) => Some("a move has left it".to_owned()),
            Some(binding) if !binding.targets().contains_key(member) => Some("no workload needs it".to_owned()),
            _ => None,
        }
    };
    let all = survey.iter().flat_map(|(member, copies)| copies.iter().map(move |(key, found)| (member, key, found)));
    all.filter(|(_, key, _)| data::may_hold_data(&key.kind, None))
        .filter_map(|(member, key, found)| Some(LeftBehind { member, found, cause: cause_of(member, key, found)? }))
        .collect()
}
