//! Brings a template's Works in line with its binding.

use std::collections::BTreeMap;
use std::sync::Arc;

use eskadra_api::binding::Scheduling;
use eskadra_api::cluster::Cluster;
use eskadra_api::keys::{annotation, finalizer};
use eskadra_api::work::Work;
use eskadra_api::{MetaExt, ObjectKey, TemplateKey};
use eskadra_binding::{Manner, Outcome, Plan, Share, Snapshot, Staging, Step};
use eskadra_interpreter::{Site, data};
use eskadra_runtime::records::{StoredWork, reaching};
use eskadra_runtime::{ApiError, Entry};
use futures::StreamExt;
use tokio::time::Instant;

use super::bind::Bound;
use super::reconcile::Pass;
use super::rollouts::{Ration, Rations};
use super::versions::Converted;
use super::{Hub, companions, dependants, removal, values};

/// Writes in flight for one template.
const CONCURRENCY: usize = 4;

/// A template's Works, and the companions that they lack.
pub(super) struct Works {
    by_cluster: BTreeMap<String, (Arc<Entry<StoredWork>>, Work)>,
    lacks: BTreeMap<String, String>,
    /// Who needs the template is worked out at the same moment.
    read_at: Instant,
    /// Those whose removal is called off. Each counts as gone, and is replaced by the next write to its cluster.
    spared: BTreeMap<String, (Arc<Entry<StoredWork>>, Work)>,
}

pub(super) struct Delivered {
    pub outcome: Outcome,
    /// The Works as they stand afterwards.
    pub works: Works,
    /// A failure that another try may mend.
    pub retry: Option<ApiError>,
}

impl Delivered {
    /// The Works stay as they are, for the reason in `bound.standstill`.
    pub(super) fn nothing(
        works: Works,
        clusters: &[&Cluster],
        Bound { scheduling, standstill, course, revision, .. }: Bound,
    ) -> Self {
        let (plan, evictions) = (Plan::as_it_stands(&works.sites(clusters)), course.reports);
        let outcome = Outcome {
            scheduling,
            standstill,
            plan,
            failures: BTreeMap::new(),
            evictions,
            revision,
            staging: Staging::default(),
        };
        Self { outcome, works, retry: None }
    }

    pub(super) fn has_failed(&self) -> bool {
        !self.outcome.failures.is_empty() || matches!(self.outcome.scheduling, Scheduling::Failed { .. })
    }
}

impl Works {
    pub(super) fn read(hub: &Hub, template: &TemplateKey) -> Result<Self, ApiError> {
        let mut works = Self {
            by_cluster: BTreeMap::new(),
            spared: BTreeMap::new(),
            read_at: Instant::now(),
            lacks: companions::refusals(hub, template)?,
        };
        hub.works.of_template(template).into_iter().try_for_each(|entry| works.insert(entry))?;
        Ok(works)
    }

    fn insert(&mut self, entry: Arc<Entry<StoredWork>>) -> Result<(), ApiError> {
        let work = entry.work.parse()?;
        self.by_cluster.insert(work.cluster().unwrap_or_default().to_owned(), (entry, work));
        Ok(())
    }

    /// A Work that is being deleted cannot be revived, but the copy that its agent has kept can pass to a new one.
    fn call_off_removals(&mut self, targets: &BTreeMap<&str, Option<i32>>) {
        let is_wanted = |cluster: &String, (_, work): &mut (_, Work)| {
            work.is_still_needed() && targets.contains_key(cluster.as_str())
        };
        self.spared = self.by_cluster.extract_if(.., is_wanted).collect();
    }

    /// A cluster that is leaving the fleet is left out: it gets nothing new, and only a purge removes what it runs.
    pub(super) fn sites<'a>(&'a self, clusters: &[&'a Cluster]) -> Vec<Site<'a>> {
        let staying = clusters.iter().filter(|cluster| !cluster.metadata.is_deleting());
        staying
            .map(|cluster| Site {
                cluster,
                work: self.by_cluster.get(cluster.name()).map(|(_, work)| work),
                lack: self.lacks.get(cluster.name()).map(String::as_str),
            })
            .collect()
    }
}

enum Failure {
    Render(eskadra_binding::RenderError),
    Conversion(String),
    Write(ApiError),
}

/// Each cluster is served on its own: a failure for one leaves its Work as it was, and holds no other up.
pub(super) async fn run(
    pass: &Pass<'_>,
    (clusters, mut works): (&[&Cluster], Works),
    follows_hub: bool,
    bound: Bound,
) -> Result<Delivered, ApiError> {
    let (hub, template) = (pass.hub, &pass.template);
    if bound.standstill.is_some() {
        return Ok(Delivered::nothing(works, clusters, bound));
    }
    let Bound { scheduling, standstill, course, revision, rollout, is_oversized } = bound;

    let binding = pass.binding();
    let mut targets = binding.map(eskadra_binding::targets).unwrap_or_default();
    works.call_off_removals(&targets);
    let sites = works.sites(clusters);
    if follows_hub {
        targets.extend(sites.iter().map(|site| (site.cluster.name(), None)));
    }
    let directly = binding.is_some_and(|binding| binding.metadata.annotation(annotation::MOVE) == Some("Directly"));
    // No clusters at all may just mean that no scheduler has answered yet, which is no reason to remove anything.
    let is_undecided =
        !follows_hub && binding.is_none_or(|own| own.spec.clusters.is_empty() && !own.spec.is_dependency_only());
    let staying = Vec::from_iter(sites.iter().copied().filter(|site| !course.purges.contains_key(site.cluster.name())));
    let manner = Manner { directly, gives_up_data: data::is_expendable(&template.object) };
    let mut plan = eskadra_binding::plan(&template.key.kind, &targets, &staying, manner);
    plan.evict(&course.purges, &sites);
    if is_undecided {
        plan.spare(&targets, &sites);
    }
    let mut rations = Rations::new(pass, rollout.as_ref(), (clusters, &sites), &mut plan);
    if is_oversized {
        rations.keep_manifests(&sites, &mut plan);
    }
    if let Some((entry, _)) = pass.bound.as_ref().filter(|_| plan.steps.values().any(|step| *step == Step::Remove)) {
        removal::confirm(hub, entry).await?;
    }

    let overrides = reaching(&hub.overrides, &template.key);
    let snapshot = Snapshot {
        template,
        interpreter: &pass.interpreter,
        binding,
        overrides: &values(&overrides),
        autoscalers: &companions::autoscalers_of(hub, &template.key),
    };
    let is_delivered = |site: &Site| matches!(plan.steps.get(site.cluster.name()), Some(Step::Deliver(_)));
    let converted = pass.converted(&Vec::from_iter(sites.iter().copied().filter(is_delivered))).await?;
    let steps: Vec<_> = sites
        .iter()
        .map(|site| take_step(hub, (&snapshot, rations.of(site.cluster.name())), (&works, &converted), &plan, site))
        .collect();
    let results: Vec<_> = futures::stream::iter(steps).buffered(CONCURRENCY).collect().await;
    let names: Vec<String> = sites.iter().map(|site| site.cluster.name().to_owned()).collect();

    let (mut failures, mut retry) = (BTreeMap::new(), None);
    for (cluster, result) in names.into_iter().zip(results) {
        match result {
            Ok(written) => written.into_iter().try_for_each(|entry| works.insert(entry))?,
            Err(Failure::Render(error)) => drop(failures.insert(cluster, error.to_string())),
            Err(Failure::Conversion(cause)) => {
                failures.insert(cluster, cause);
                retry = Some(ApiError::Outdated);
            }
            Err(Failure::Write(error)) => {
                let error = error.redacted(&template.key.kind);
                if !error.is_conflict() && !error.is_outage() && !matches!(error, ApiError::Outdated) {
                    failures.insert(cluster, format!("the hub refused its Work: {error}"));
                }
                retry = Some(error);
            }
        }
    }
    let staging = Staging { report: rollout, held: rations.held };
    Ok(Delivered {
        outcome: Outcome { scheduling, standstill, plan, failures, evictions: course.reports, revision, staging },
        works,
        retry,
    })
}

async fn take_step(
    hub: &Hub,
    (snapshot, ration): (&Snapshot<'_>, &Ration),
    (works, converted): (&Works, &Converted),
    plan: &Plan,
    site: &Site<'_>,
) -> Result<Option<Arc<Entry<StoredWork>>>, Failure> {
    match (plan.steps.get(site.cluster.name()), works.by_cluster.get(site.cluster.name())) {
        (Some(Step::Deliver(share)), _) => {
            let snapshot = match converted.get(snapshot.template.api_version_for(site.cluster, site.work)) {
                Some(Ok((template, interpreter))) => Snapshot { template, interpreter, ..*snapshot },
                Some(Err(cause)) => return Err(Failure::Conversion(cause.clone())),
                None => *snapshot,
            };
            write(hub, (&snapshot, ration), site, *share, works.spared.get(site.cluster.name())).await
        }
        (Some(Step::Remove), Some((entry, _))) => {
            removal::displace(hub, snapshot, entry, site).await.map(|()| None).map_err(Failure::Write)
        }
        (Some(Step::AwaitRemoval), Some((entry, work))) if work.is_still_needed() => {
            removal::insist(hub, (entry, work), works.read_at).await.map(|()| None).map_err(Failure::Write)
        }
        _ => Ok(None),
    }
}

async fn write(
    hub: &Hub,
    (snapshot, ration): (&Snapshot<'_>, &Ration),
    site: &Site<'_>,
    share: Share,
    spared: Option<&(Arc<Entry<StoredWork>>, Work)>,
) -> Result<Option<Arc<Entry<StoredWork>>>, Failure> {
    let is_taken = |key: &ObjectKey| hub.works.get(key).is_some() && spared.is_none_or(|(old, _)| old.key != *key);
    let mut work = ration.render(snapshot, site, share, is_taken).map_err(Failure::Render)?;
    if site.work == Some(&work) {
        return Ok(None);
    }
    let before = site.work.map(Work::dependencies).unwrap_or_default();
    let added = work.dependencies().into_iter().filter(|reference| !before.contains(reference));
    let new_pods = work.pods().filter(|pods| site.work.and_then(Work::pods).as_ref() != Some(pods));
    let services = new_pods.into_iter().flat_map(|pods| companions::services_of(hub, &snapshot.template.key, &pods));
    work.set_prerequisites(added.filter_map(|reference| dependants::template_named(hub, &reference)).chain(services));
    snapshot.stamp(&mut work, site, share, eskadra_api::now_in_millis());
    eskadra_binding::fit_to_store(&mut work).map_err(Failure::Render)?;
    if let Some((entry, old)) = spared {
        let held = old.metadata.finalizers.as_deref().unwrap_or_default();
        hub.works.lift_finalizer(entry, held, finalizer::WORK).await.map_err(Failure::Write)?;
    }
    let key = work.metadata.key();
    let written =
        if site.work.is_some() { hub.works.replace(&key, &work).await } else { hub.works.create(&key, &work).await };
    written.map(Some).map_err(Failure::Write)
}
