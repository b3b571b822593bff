//! Which version of a template each cluster gets, and the Work that this makes.

use std::collections::BTreeMap;

use eskadra_api::cluster::Cluster;
use eskadra_api::overrides::OverridePolicy;
use eskadra_api::selector::best_match;
use eskadra_api::versions::Conversion;
use eskadra_api::work::{APPLIED, Outlives, Work};
use eskadra_api::{MetaExt, ObjectKey, annotation};
use eskadra_interpreter::{Site, Template};

use crate::configuration::{self, Configuration};
use crate::{RenderError, Renderer, Share};

#[derive(Default)]
pub enum Source {
    /// The template and its overrides as the hub has them now.
    #[default]
    Live,
    Snapshot(Box<Template>, Vec<OverridePolicy>),
    /// The manifest that the cluster's Work has. A cluster without one gets none.
    Existing,
    /// For a cluster without a Work: what this other one runs, or else the live template at the size of its binding.
    Like(Option<Box<(Cluster, Work)>>),
}

#[derive(Default)]
pub struct Version {
    pub source: Source,
    /// The digest of the snapshot that a rollout allows there.
    pub snapshot: Option<String>,
    /// The workload's ConfigMaps and Secrets in the cluster.
    pub configuration: Option<Configuration>,
    /// Whether its pods are to be given any change in those now.
    pub restarts_pods: bool,
}

/// A cluster that is not named gets the live template.
#[derive(Default)]
pub struct Versions {
    pub by_cluster: BTreeMap<String, Version>,
    /// The clusters that do not get the live template, with why.
    pub held: BTreeMap<String, String>,
    /// Why a CronJob's copies may start no run beside those at work.
    pub overlap_refusal: Option<String>,
}

impl Versions {
    pub fn of(&self, cluster: &str) -> &Version {
        static LIVE: Version =
            Version { source: Source::Live, snapshot: None, configuration: None, restarts_pods: false };
        self.by_cluster.get(cluster).unwrap_or(&LIVE)
    }

    /// Keeps the live template from a cluster that would have got it. Its copy can still be scaled.
    pub fn hold(&mut self, cluster: &str, why: &str) {
        if matches!(self.of(cluster).source, Source::Live) {
            self.withhold(cluster, why.to_owned());
        }
    }

    /// Has a cluster without a Work run what `source` does. That is no version of its own, so it gets one later.
    pub fn send_like(&mut self, cluster: &str, source: Option<Site>) {
        let version = self.by_cluster.entry(cluster.to_owned()).or_default();
        let copied = source.and_then(|source| Some((source.cluster.clone(), source.work?.clone())));
        (version.source, version.snapshot) = (Source::Like(copied.map(Box::new)), None);
    }

    /// Keeps every version from a cluster but the one that it has.
    pub fn withhold(&mut self, cluster: &str, why: String) {
        self.by_cluster.entry(cluster.to_owned()).or_default().source = Source::Existing;
        self.held.insert(cluster.to_owned(), why);
    }
}

impl Version {
    /// When its content was last edited, as far as the hub knows, in milliseconds since 1970.
    pub fn edited_at(&self, live: &Renderer) -> i64 {
        let created = live.template.metadata.creation_timestamp.as_ref().map_or(0, |time| time.0.as_millisecond());
        // The template's edits since then are no part of a snapshot.
        if !matches!(self.source, Source::Live) {
            return created;
        }
        let applies = |policy: &&&OverridePolicy| {
            let (namespace, selectors) = (policy.metadata.namespace.as_deref(), &policy.spec.resource_selectors);
            selectors.is_empty() || best_match(namespace, selectors, live.template.subject()).is_some()
        };
        let overrides = live.overrides.iter().filter(applies).filter_map(|policy| policy.metadata.spec_written_at());
        overrides.map(|time| time.0.as_millisecond()).chain(live.template.origins.revised_at).fold(created, i64::max)
    }

    /// Whether a Work was kept for a revision while its template was gone, and has yet to take the new one's content.
    fn is_still_recreated(&self, old: &Work) -> bool {
        let has_arrived = matches!(self.source, Source::Live)
            && old.snapshot() == self.snapshot.as_deref()
            && old.current(APPLIED).is_some_and(|applied| applied.is_true());
        let is_marked = old.metadata.has(annotation::RECREATED) || old.outlives() == Some(Outlives::ForOldPods);
        is_marked && old.snapshot().is_some() && !has_arrived
    }

    /// `live` renders the template as the hub has it now.
    pub fn render(
        &self,
        live: &Renderer,
        site: &Site,
        share: Share,
        is_taken: impl Fn(&ObjectKey) -> bool,
    ) -> Result<Work, RenderError> {
        let mut work = match (&self.source, site.work) {
            // A snapshot cannot be converted as the live template can, so a member of another version keeps what it has of it.
            (Source::Snapshot(template, _), Some(work))
                if template.conversion == Conversion::ByServer
                    && template.api_version_for(site.cluster, site.work) != template.api_version()
                    && work.snapshot() == self.snapshot.as_deref() =>
            {
                live.rescale(site.cluster, share, work)?
            }
            (Source::Snapshot(template, overrides), _) => {
                let overrides = &Vec::from_iter(overrides);
                Renderer { template, overrides, ..*live }.render(site.cluster, share, site.work, is_taken)?
            }
            (Source::Like(source), None) => {
                let source = source.as_deref().map(|(cluster, work)| Site::new(cluster, Some(work)));
                live.render_like(source.as_ref(), site, share, is_taken)?
            }
            (Source::Existing, Some(work)) if work.only_names_its_copy() => return Ok(work.clone()),
            (Source::Existing, Some(work)) => live.rescale(site.cluster, share, work)?,
            _ => live.render(site.cluster, share, site.work, is_taken)?,
        };
        if !matches!(self.source, Source::Existing) {
            work.metadata.set_annotation(annotation::SNAPSHOT, self.snapshot.as_deref());
        }
        let is_recreated = site.work.is_some_and(|old| self.is_still_recreated(old));
        work.metadata.set_flag(annotation::RECREATED, is_recreated);
        match &self.configuration {
            Some(present) if self.restarts_pods => configuration::follow(&mut work, present),
            Some(present) => configuration::note(&mut work, present),
            None => work.metadata.set(annotation::CONFIGURATION, None),
        }
        Ok(work)
    }
}
