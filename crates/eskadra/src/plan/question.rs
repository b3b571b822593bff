//! What a plan is asked for, and the rehearsal that answers it.

use std::collections::BTreeSet;

use eskadra_api::TemplateKey;
use eskadra_manifests::Manifest;
use eskadra_propagation::Skips;
use eskadra_runtime::Server;

use super::admit::{self, Admitted, Home, Verb};
use super::{Plan, offline};
use crate::hub::rehearsal::{Rehearsal, Source};
use crate::terminal::title;

pub struct Question<'a> {
    /// Without one, the manifests are all that there is.
    pub hub: Option<Server>,
    pub manifests: Vec<Manifest>,
    pub home: Home,
    /// Where else to look, for a caller who may not list all namespaces.
    pub namespaces: BTreeSet<String>,
    pub verb: Verb,
    /// The members that are taken to die.
    pub lost: &'a [String],
    pub skips: Skips,
}

impl Question<'_> {
    pub async fn answer(self) -> anyhow::Result<Plan> {
        let Self { hub, manifests, home, mut namespaces, verb, lost, skips } = self;
        let is_offline = hub.is_none();
        let Admitted { objects, catalog, mut caveats } = match &hub {
            Some(hub) => admit::admit(hub, manifests, &home, verb).await?,
            None => offline::admit(manifests, &home)?,
        };
        let mut seen = BTreeSet::new();
        let repeated = objects.iter().map(TemplateKey::of).filter(|key| !seen.insert(key.clone()));
        caveats.extend(repeated.map(|key| format!("{} is given more than once, and the last one counts", title(&key))));
        namespaces.extend(seen.into_iter().filter_map(|key| key.object.namespace));
        if namespaces.is_empty() {
            namespaces.insert(home.namespace);
        }

        let mut rehearsal = Rehearsal::begin(hub.map(|server| Source { server, namespaces }), catalog, skips).await?;
        rehearsal.caveats.extend(caveats);
        let mut before = rehearsal.settle(true).await?;
        for object in objects {
            match verb {
                Verb::Apply => rehearsal.put(object).await?,
                Verb::Delete => rehearsal.delete(&object).await?,
            }
        }
        if is_offline && !rehearsal.has_members() {
            rehearsal
                .caveats
                .insert("the files have no Cluster, so they are checked, but nothing is placed".to_owned());
        }
        // Without a hub, the files say what there is to lose.
        if is_offline && !lost.is_empty() {
            before = rehearsal.settle(true).await?;
        }
        lost.iter().try_for_each(|name| rehearsal.lose(name))?;
        let mut after = rehearsal.settle(!is_offline || !lost.is_empty()).await?;
        if is_offline {
            after.notes.append(&mut before.notes);
        }
        Plan::between(&before, &after, &rehearsal)
    }
}
