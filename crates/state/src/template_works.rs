//! The members, and the Work that one template has in each.

use std::collections::BTreeMap;
use std::sync::Arc;

use eskadra_api::TemplateKey;
use eskadra_api::cluster::Cluster;
use eskadra_api::work::Work;
use eskadra_interpreter::Site;
use eskadra_runtime::ApiError;
use tokio::time::Instant;

use crate::{Entry, State, StoredWork, values};

pub struct TemplateWorks {
    clusters: Vec<Arc<Entry<Cluster>>>,
    /// By cluster.
    pub works: BTreeMap<String, (Arc<Entry<StoredWork>>, Work)>,
    /// By cluster, why a companion is missing there.
    lacks: BTreeMap<String, String>,
    /// By cluster, why the copy there cannot take over from another.
    shortfalls: BTreeMap<String, String>,
    /// Who needs the template is worked out at the same moment.
    pub read_at: Instant,
}

impl TemplateWorks {
    pub fn read(state: &State, template: &TemplateKey) -> Result<Self, ApiError> {
        let mut read = Self {
            clusters: state.clusters.list(None),
            works: BTreeMap::new(),
            lacks: state.refused_services(template)?,
            shortfalls: BTreeMap::new(),
            read_at: Instant::now(),
        };
        state.works.of_template(template).into_iter().try_for_each(|entry| read.insert(entry))?;
        read.find_shortfalls(state, template)?;
        Ok(read)
    }

    /// They depend on the binding's clusters, so this is called again when those have changed.
    pub fn find_shortfalls(&mut self, state: &State, template: &TemplateKey) -> Result<(), ApiError> {
        self.shortfalls = state.shortfalls(template, self)?;
        Ok(())
    }

    pub fn insert(&mut self, entry: Arc<Entry<StoredWork>>) -> Result<(), ApiError> {
        let work = entry.work.parse()?;
        self.works.insert(work.cluster().unwrap_or_default().to_owned(), (entry, work));
        Ok(())
    }

    pub fn clusters(&self) -> Vec<&Cluster> {
        values(&self.clusters)
    }

    /// A cluster that is leaving the fleet is left out: it gets nothing new, and only a purge removes what it runs.
    pub fn sites(&self) -> Vec<Site<'_>> {
        let staying = self.clusters.iter().filter(|cluster| !cluster.deleting);
        staying.map(|cluster| self.site(cluster)).collect()
    }

    /// The cluster whose copy a new one is modelled on while a quota holds the template back. That is the one which it
    /// replaces, if any is no longer among the `targets`.
    pub fn source(&self, targets: &BTreeMap<&str, Option<i32>>) -> Option<Site<'_>> {
        let has_manifest = |site: &Site| site.work.is_some_and(|work| !work.only_names_its_copy());
        // A suspended one's manifest is not what it runs.
        let is_suspended = |site: &Site| site.work.is_some_and(|work| work.spec.suspend_dispatching == Some(true));
        let sites = self.clusters.iter().map(|cluster| self.site(cluster)).filter(has_manifest);
        sites.min_by_key(|site| (is_suspended(site), targets.contains_key(site.cluster.name())))
    }

    pub fn site<'a>(&'a self, cluster: &'a Cluster) -> Site<'a> {
        Site {
            cluster,
            work: self.works.get(cluster.name()).map(|(_, work)| work),
            lack: self.lacks.get(cluster.name()).map(String::as_str),
            shortfall: self.shortfalls.get(cluster.name()).map(String::as_str),
        }
    }
}
