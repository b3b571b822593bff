//! What a plan is asked for, and the simulation that answers it.

use std::collections::BTreeSet;

use eskadra_api::TemplateKey;
use eskadra_manifests::Manifest;
use eskadra_runtime::Server;
use eskadra_state::Skips;
use futures::future::LocalBoxFuture;

use super::{Plan, offline};
use crate::admit::{self, Verb};
use crate::admitted::{Admitted, Home};
use crate::{Simulation, Source};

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

impl<'a> Question<'a> {
    /// Unboxed, every crate that awaits it would compile the whole simulation again.
    pub fn answer(self) -> LocalBoxFuture<'a, anyhow::Result<Plan>> {
        Box::pin(self.simulate())
    }

    async fn simulate(self) -> anyhow::Result<Plan> {
        let Self { hub, manifests, home, mut namespaces, verb, lost, skips } = self;
        let is_offline = hub.is_none();
        let Admitted { objects, catalog, mut caveats } = match &hub {
            Some(hub) => admit::admit(hub, manifests, &home, verb).await?,
            None => offline::admit(manifests, &home)?,
        };
        let mut seen = BTreeSet::new();
        let repeated = objects.iter().map(TemplateKey::of).filter(|key| !seen.insert(key.clone()));
        caveats.extend(repeated.map(|key| format!("{} is given more than once, and the last one counts", key.title())));
        namespaces.extend(seen.into_iter().filter_map(|key| key.object.namespace));
        if namespaces.is_empty() {
            namespaces.insert(home.namespace);
        }

        let mut simulation =
            Simulation::begin(hub.map(|server| Source::new(server, namespaces).for_plan_of(&objects)), catalog, skips)
                .await?;
        simulation.caveats.extend(caveats);
        let mut before = simulation.settle(true).await?;
        for object in objects {
            match verb {
                Verb::Apply => simulation.put(object).await?,
                Verb::Delete => simulation.delete(&object).await?,
            }
        }
        if is_offline && !simulation.has_members() {
            simulation
                .caveats
                .insert("the files have no Cluster, so they are checked, but nothing is placed".to_owned());
        }
        // Without a hub, the files say what there is to lose.
        if is_offline && !lost.is_empty() {
            before = simulation.settle(true).await?;
        }
        lost.iter().try_for_each(|name| simulation.lose(name))?;
        let mut after = simulation.settle(!is_offline || !lost.is_empty()).await?;
        if is_offline {
            after.notes.append(&mut before.notes);
        }
        Plan::between(&before, &after, &simulation)
    }
}
