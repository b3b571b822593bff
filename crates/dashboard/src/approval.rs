//! What an approval would let into a stage: the stored revision against what each of its clusters is allowed now.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Context;
use axum::Json;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use eskadra_api::customization::Customization;
use eskadra_api::keys::SYSTEM_NAMESPACE;
use eskadra_api::rollout::{self, Revision};
use eskadra_api::{ObjectKey, TemplateKey, kinds};
use eskadra_interpreter::Interpreter;
use eskadra_plan::explain::Inquiry;
use eskadra_plan::unified;
use eskadra_rollout::Snapshot;
use eskadra_rollout::controller::snapshots;
use eskadra_runtime::Catalog;
use eskadra_state::{Cached, StoredSnapshot};
use serde::Deserialize;
use serde_json::{Value, json};

use super::authenticator::SignedIn;
use super::problem::Problem;
use super::viewer::Visible;
use super::{Live, Shared, details};

#[derive(Deserialize)]
pub(super) struct Params {
    id: String,
    stage: String,
    revision: String,
}

/// What a cluster has of one object, or is to have.
#[derive(Clone, Copy, PartialEq)]
enum Version<'a> {
    Stored(&'a str),
    Absent,
    /// No revision says, so its Work does.
    AsSent,
}

fn version<'a>(revision: Option<&'a Revision>, workload: &TemplateKey, key: &TemplateKey) -> Version<'a> {
    match revision {
        Some(revision) if key == workload => Version::Stored(&revision.snapshot),
        _ => match revision.and_then(|stored_revision| stored_revision.dependencies.get(&key.encode())) {
            Some(snapshot) => snapshot.as_deref().map_or(Version::Absent, Version::Stored),
            None => Version::AsSent,
        },
    }
}

pub(super) async fn show(
    State(dashboard): Shared,
    SignedIn(viewer): SignedIn,
    Query(params): Query<Params>,
) -> Result<Json<Value>, Problem> {
    let (live, outdated) = (&*dashboard.live, || Problem::new(StatusCode::CONFLICT, "the rollout has moved on"));
    let workload = Visible { viewer: &viewer, live }.workload(&params.id).await?;
    let (binding, template) = (workload.binding.parse()?, &workload.template);
    let state = rollout::RolloutState::of(&binding).ok_or_else(outdated)?;
    let newest = state.revisions.last().filter(|revision| revision.name() == params.revision).ok_or_else(outdated)?;
    let mut stages = binding.status.rollout.iter().flat_map(|report| &report.stages);
    let stage = stages.find(|stage| stage.name == params.stage).ok_or_else(outdated)?;

    let catalog = Catalog::fetch(&viewer.hub, &Catalog::default()).await?;
    let scripts: Vec<Customization> = Inquiry::new(&live.hub).list(&kinds::CUSTOMIZATION, None).await?;
    let dependencies = BTreeSet::from_iter(newest.dependencies.keys().filter_map(|key| TemplateKey::decode(key)));
    let (mut changes, mut caveats) = (Vec::new(), Vec::new());
    for key in [template].into_iter().chain(&dependencies) {
        let new = version(Some(newest), template, key);
        let behind =
            stage.clusters.iter().map(|cluster| (&*cluster.name, version(state.allowed(&cluster.name), template, key)));
        let (follows, placed) = (key == template || binding.spec.propagate_deps == Some(true), live.workload(key));
        let goes_to = |cluster: &str| {
            follows || placed.iter().flat_map(|workload| &workload.cells).any(|cell| *cell.cluster == *cluster)
        };
        let (behind, passed_by): (Vec<_>, Vec<_>) =
            behind.filter(|(_, old)| *old != new).partition(|(cluster, _)| goes_to(cluster));
        if !passed_by.is_empty() && new != Version::Absent {
            let clusters = Vec::from_iter(passed_by.iter().map(|(cluster, _)| *cluster)).join(", ");
            caveats.push(format!("it names the {}, which no policy sends to {clusters}", key.title()));
        }
        let Some(served) = catalog.versions(&key.kind).first().filter(|_| !behind.is_empty()) else { continue };
        if !viewer.hub.allows(("get", &served.kind), key.object.namespace(), Some(&key.object.name)).await? {
            caveats.push(format!("the {} changes too, and you may not read it", key.title()));
            continue;
        }
        let served = catalog.versions(&key.kind).iter().map(|version| version.kind.api_version());
        let api_versions =
            Vec::from_iter(served.chain(binding.known_versions().into_iter().filter(|_| key == template)));
        let (mut reader, mut by_diff) = (
            Reader { live, key, api_versions, scripts: &scripts, snapshots: HashMap::new() },
            BTreeMap::<_, Vec<_>>::new(),
        );
        for (cluster, old) in behind {
            // A revision has no replicas of its own, but its overrides may set them.
            let target = binding.spec.clusters.iter().find(|placed| placed.name == cluster);
            let place =
                (cluster, binding.spec.replicas.and(target).filter(|_| key == template).map(|placed| placed.share()));
            let (before, after) = (reader.manifest(old, place).await?, reader.manifest(new, place).await?);
            by_diff.entry(unified(before.as_ref(), after.as_ref())?).or_default().push(cluster);
        }
        let differing = by_diff.into_iter().filter(|(diff, _)| !diff.is_empty());
        changes.extend(
            differing.map(|(diff, clusters)| json!({"title": key.title(), "clusters": clusters, "diff": diff})),
        );
    }
    Ok(Json(json!({"changes": changes, "caveats": caveats})))
}

/// Reads the versions of one object with the dashboard's rights.
struct Reader<'a> {
    live: &'a Live,
    key: &'a TemplateKey,
    api_versions: Vec<String>,
    scripts: &'a [Customization],
    snapshots: HashMap<&'a str, Snapshot>,
}

impl<'a> Reader<'a> {
    async fn manifest(
        &mut self,
        version: Version<'a>,
        (cluster, share): (&str, Option<i32>),
    ) -> anyhow::Result<Option<Value>> {
        let digest = match version {
            Version::Stored(digest) => digest,
            Version::Absent => return Ok(None),
            Version::AsSent => return Ok(details::sent(self.live, self.key, cluster).await?),
        };
        if !self.snapshots.contains_key(digest) {
            let secret = self.live.hub.api(&kinds::SECRET).get(&snapshots::key(digest)).await;
            anyhow::ensure!(
                !secret.as_ref().is_err_and(|error| error.is_forbidden()),
                "revisions are Secrets in {SYSTEM_NAMESPACE}, which this dashboard may not read; one that the chart runs may"
            );
            let stored =
                secret.context("cannot read the revision")?.map(|object| StoredSnapshot::read(&kinds::SECRET, &object));
            let snapshot = stored.transpose()?.and_then(|snapshot| snapshots::open(&snapshot, self.key));
            self.snapshots
                .insert(digest, snapshot.with_context(|| format!("the snapshot of the {} is gone", self.key.title()))?);
        }
        let found = self.live.clusters.get(&ObjectKey::cluster_scoped(cluster));
        let found = found.with_context(|| format!("cannot read the Cluster {cluster}, which overrides depend on"))?;
        let Some(snapshot) = self.snapshots.get(digest) else { return Ok(None) };
        let interpreter = Interpreter::new(snapshot.api_version(), &self.key.kind.kind, self.scripts);
        Ok(Some(snapshot.manifest_in((&found, share), &interpreter, &self.api_versions)?))
    }
}
