//! Which version of a template each cluster gets in this turn, and the Work that this makes.

use std::collections::BTreeMap;

use eskadra_api::cluster::Cluster;
use eskadra_api::keys::annotation;
use eskadra_api::rollout::{RolloutReport, State};
use eskadra_api::versions::Conversion;
use eskadra_api::work::Work;
use eskadra_api::{MetaExt, ObjectKey};
use eskadra_binding::configuration::{self, Configuration};
use eskadra_binding::{Plan, RenderError, Share, Snapshot, Step};
use eskadra_interpreter::{Site, Template, fields};
use eskadra_rollout::{Fare, Part};
use eskadra_runtime::Priority;

use super::{capture, dependencies, sight};
use crate::hub::reconcile::Pass;
use crate::terminal::title;

enum Source {
    Live,
    Stored(Box<(Template, Part)>),
    /// What the Work has, for want of a snapshot of that.
    AsItIs,
}

pub(in crate::hub) struct Ration {
    source: Source,
    part: Option<String>,
    /// Its ConfigMaps and Secrets in the cluster, and whether its pods are to be given any change in them now.
    configuration: Option<(Configuration, bool)>,
}

#[derive(Default)]
pub(in crate::hub) struct Rations {
    by_cluster: BTreeMap<String, Ration>,
    /// The clusters that do not get the live template, with why.
    pub held: BTreeMap<String, String>,
}

impl Rations {
    /// Takes out of `plan` the clusters that are allowed no copy yet.
    pub(in crate::hub) fn new(
        pass: &Pass,
        report: Option<&RolloutReport>,
        (clusters, sites): (&[&Cluster], &[Site]),
        plan: &mut Plan,
    ) -> Self {
        let (hub, key, mut rations) = (pass.hub, &pass.template.key, Self::default());
        let state = pass.bound.as_ref().and_then(|(entry, _)| entry.rollout.as_deref());
        let stagers = hub.bindings.namespaced.staging(key);
        if state.is_none() && stagers.is_empty() {
            return rations;
        }
        let live = capture::part(hub, (&pass.template, &pass.interpreter), clusters).0.digest(&hub.id);
        // An edit of its overrides is a new revision of theirs.
        let is_behind = |state: &State| {
            state
                .revisions
                .last()
                .and_then(|own| own.dependencies.get(&key.encode()))
                .is_some_and(|part| part.as_ref() != Some(&live))
        };
        let behind = stagers.iter().filter(|own| own.rollout.as_deref().is_some_and(is_behind));
        behind.filter_map(|own| own.template.clone()).for_each(|workload| hub.queue.add(workload, Priority::Change));

        for site in sites {
            let name = site.cluster.name();
            let Some(step @ Step::Deliver(_)) = plan.steps.get_mut(name) else { continue };
            let Some(pin) = hub.pin(key, name) else { continue };
            let allowed = state.and_then(|state| state.allowed(name));
            let lacks = state.zip(allowed).map(|own| dependencies::missing(hub, own, site.cluster)).unwrap_or_default();
            // The way back must not wait for another workload.
            let is_stable = state.zip(allowed).is_some_and(|(state, revision)| state.stable == Some(revision.number));
            let is_ready = allowed.is_some() && lacks.iter().all(|lack| is_stable && matches!(lack, Fare::Blocked(_)));
            // Its dependencies change first, so that no pod starts with half of a revision.
            let part = match site.live_work().filter(|_| allowed.is_some() && !is_ready) {
                Some(work) => sight::part_of(work).map(str::to_owned),
                None => pin.part,
            };
            let source = match &part {
                Some(part) if *part == live => Source::Live,
                part => part.as_deref().and_then(|part| stored(pass, part, site)).unwrap_or(Source::AsItIs),
            };
            let newest = state.and_then(|state| state.revisions.last());
            if !matches!(source, Source::Live) || allowed != newest || !lacks.is_empty() {
                let own = report.filter(|_| pin.owner == *key).map(|report| why_held(report, name));
                let why = own.unwrap_or_else(|| format!("it changes with the rollout of the {}", title(&pin.owner)));
                rations.held.insert(name.to_owned(), why);
            }
            if matches!(source, Source::AsItIs) && site.live_work().is_none() {
                *step = Step::Withhold;
            }
            let configuration =
                allowed.or(newest).map(|revision| (dependencies::configuration_in(pass, revision, name), is_ready));
            rations.by_cluster.insert(name.to_owned(), Ration { source, part, configuration });
        }
        rations
    }

    /// No cluster gets the live template, as it would pass a quota. Copies are still scaled and removed.
    pub(in crate::hub) fn keep_manifests(&mut self, sites: &[Site], plan: &mut Plan) {
        for site in sites {
            let name = site.cluster.name();
            let step = plan.steps.get_mut(name).filter(|_| matches!(self.of(name).source, Source::Live));
            let Some(step @ Step::Deliver(_)) = step else { continue };
            if site.live_work().is_none() {
                *step = Step::Withhold;
            }
            let ration = Ration { source: Source::AsItIs, part: None, configuration: None };
            self.by_cluster.entry(name.to_owned()).or_insert(ration).source = Source::AsItIs;
            self.held.insert(name.to_owned(), "the new version would pass a quota".to_owned());
        }
    }

    pub(in crate::hub) fn of(&self, cluster: &str) -> &Ration {
        static UNSTAGED: Ration = Ration { source: Source::Live, part: None, configuration: None };
        self.by_cluster.get(cluster).unwrap_or(&UNSTAGED)
    }
}

fn why_held(report: &RolloutReport, cluster: &str) -> String {
    let own = report.stages.iter().flat_map(|stage| &stage.clusters).find(|own| own.name == cluster);
    own.map(|own| &own.message).filter(|message| !message.is_empty()).unwrap_or(&report.message).clone()
}

fn stored(pass: &Pass, digest: &str, site: &Site) -> Option<Source> {
    let part = pass.hub.rollouts.parts.load(digest, &pass.template.key)?;
    // A copy names the generation that it was rendered from. That stays, or else is any but the present one.
    let kept =
        site.live_work().filter(|work| sight::part_of(work) == Some(digest)).and_then(|work| work.manifests().first());
    let kept = kept.and_then(|manifest| fields::annotation(manifest, annotation::TEMPLATE_GENERATION)?.parse().ok());
    let generation = kept.or(pass.template.metadata.generation.map(|present| present - 1));
    let template = part.template(&pass.template, &pass.interpreter, generation).ok()?;
    Some(Source::Stored(Box::new((template, part))))
}

impl Ration {
    /// `live` is the snapshot of the template as the hub has it now.
    pub(in crate::hub) fn render(
        &self,
        live: &Snapshot,
        site: &Site,
        share: Share,
        is_taken: impl Fn(&ObjectKey) -> bool,
    ) -> Result<Work, RenderError> {
        let mut work = match (&self.source, site.work) {
            // A snapshot cannot be converted as the live template can, so a member of another version keeps what it has of it.
            (Source::Stored(stored), Some(work))
                if stored.0.conversion == Conversion::ByServer
                    && stored.0.api_version_for(site.cluster, site.work) != stored.0.api_version()
                    && sight::part_of(work) == self.part.as_deref() =>
            {
                live.rescale(site.cluster, share, work)?
            }
            (Source::Stored(stored), _) => {
                let overrides = &Vec::from_iter(&stored.1.overrides);
                Snapshot { template: &stored.0, overrides, ..*live }.render(site.cluster, share, site.work, is_taken)?
            }
            (Source::AsItIs, Some(work)) => live.rescale(site.cluster, share, work)?,
            _ => live.render(site.cluster, share, site.work, is_taken)?,
        };
        if !matches!(self.source, Source::AsItIs) {
            work.metadata.set_annotation(annotation::PART, self.part.as_deref());
        }
        match &self.configuration {
            Some((present, true)) => configuration::follow(&mut work, present),
            Some((present, false)) => configuration::note(&mut work, present),
            None => work.metadata.set_annotation(annotation::CONFIGURATION, None),
        }
        Ok(work)
    }
}
