//! Looks at the pods of a copy that is not healthy, less and less often while nothing changes.

use std::time::Duration;

use eskadra_api::cause::Cause;
use eskadra_api::digest::digest;
use eskadra_api::work::{ManifestStatus, Work, WorkStatus};
use eskadra_api::{GroupKind, ObjectKey, kinds};
use eskadra_interpreter::{causes, fields};
use eskadra_overrides::Injected;
use eskadra_runtime::{ApiError, Priority, Server};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::WorkController;

/// Most pods have started by then, and are never looked at.
const FIRST_PAUSE: Duration = Duration::from_secs(3);
const LONGEST_PAUSE: Duration = Duration::from_secs(48);
/// The Work's next edit waits for a look.
const DEADLINE: Duration = Duration::from_secs(5);
/// Of those that run, and as many of those that do not.
const PODS_READ: u32 = 100;
const EVENTS_READ: u32 = 50;
/// So many pods have their events read too.
const PODS_EXPLAINED: usize = 3;

#[derive(Clone)]
pub(super) struct Diagnosis {
    /// Of the copy's report without its causes. A change of that starts the pauses afresh.
    report: String,
    manifest: Option<String>,
    causes: Vec<Cause>,
    due: Instant,
    pause: Duration,
}

impl WorkController {
    /// Adds the causes to a new status of `work`.
    pub(super) async fn diagnose(&self, work: &Work, status: &mut WorkStatus, priority: Priority) {
        let (name, now) = (work.name(), Instant::now());
        let copy = work.manifests().first().zip(status.manifest_statuses.first_mut());
        let Some((manifest, report)) = copy.filter(|(manifest, report)| may_have_causes(manifest, report)) else {
            self.diagnoses.lock().remove(name);
            return;
        };
        // What an earlier agent has found stands until the next look, so a restart writes nothing.
        let stored = work.status.manifest_statuses.first().filter(|it| it.applied_digest == report.applied_digest);
        let state = digest(&[&json!([report.applied_digest, report.status]).to_string()]);
        let known = self.diagnoses.lock().get(name).filter(|it| it.manifest == report.applied_digest).cloned();
        let mut diagnosis = known.unwrap_or_else(|| Diagnosis {
            report: state.clone(),
            manifest: report.applied_digest.clone(),
            causes: stored.map(|stored| stored.causes.clone()).unwrap_or_default(),
            due: now + FIRST_PAUSE,
            pause: FIRST_PAUSE,
        });
        if diagnosis.report != state {
            (diagnosis.report, diagnosis.pause) = (state, FIRST_PAUSE);
            diagnosis.due = diagnosis.due.min(now + FIRST_PAUSE);
        }
        if diagnosis.due <= now && priority != Priority::Change {
            let member = self.link.member.with_deadline(DEADLINE);
            match tokio::time::timeout(DEADLINE, look(&member, manifest, report)).await {
                Ok(Ok(causes)) => diagnosis.causes = without_injected(causes, work),
                failure => tracing::debug!(work = name, ?failure, "cannot look at the pods"),
            }
            diagnosis.due = Instant::now() + diagnosis.pause;
            diagnosis.pause = (diagnosis.pause * 2).min(LONGEST_PAUSE);
        }
        self.queue.add_after(name.to_owned(), Priority::Status, diagnosis.due.duration_since(Instant::now()));
        report.causes.clone_from(&diagnosis.causes);
        self.diagnoses.lock().insert(name.to_owned(), diagnosis);
    }
}

fn is_pod(manifest: &Value) -> bool {
    GroupKind::of(manifest) == kinds::POD.group_kind()
}

fn may_have_causes(manifest: &Value, report: &ManifestStatus) -> bool {
    let (kind, status) = (GroupKind::of(manifest), report.status.as_ref().unwrap_or(&Value::Null));
    let makes_pods = || manifest["spec"]["template"].is_object() && causes::pod_selector(manifest).is_some();
    causes::may_have_any(&kind, report.health.unwrap_or_default(), status) && (is_pod(manifest) || makes_pods())
}

fn without_injected(causes: Vec<Cause>, work: &Work) -> Vec<Cause> {
    let injected = Injected::of(work);
    causes.into_iter().map(|cause| Cause { message: injected.hide(&cause.message), ..cause }).collect()
}

async fn look(member: &Server, manifest: &Value, report: &ManifestStatus) -> Result<Vec<Cause>, ApiError> {
    let key = ObjectKey::new(report.identifier.namespace.as_deref(), &report.identifier.name);
    let warnings = async |about: String| {
        let query = [("fieldSelector", &*format!("type=Warning,{about}"))];
        member.api(&kinds::EVENT).list_first::<Value>(key.namespace(), &query, EVENTS_READ).await
    };
    let (pods, status) = (pods_of(member, manifest, &key).await?, report.status.as_ref().unwrap_or(&Value::Null));
    let troubled = Vec::from_iter(pods.iter().filter(|pod| causes::is_troubled(pod)));
    let (mut found, mut explained) = (Vec::new(), Vec::<(Vec<Cause>, Vec<Cause>)>::new());
    for pod in &troubled {
        // Pods that look alike are taken to have the same events.
        let seen = causes::of_pod(pod, &[]);
        if explained.len() < PODS_EXPLAINED
            && explained.iter().all(|(alike, causes)| *alike != seen || causes.is_empty())
        {
            let events =
                warnings(format!("involvedObject.uid={}", pod["metadata"]["uid"].as_str().unwrap_or_default())).await?;
            explained.push((seen.clone(), causes::of_pod(pod, &events)));
        }
        let alike = explained.iter().rfind(|(alike, _)| *alike == seen).map(|(_, causes)| causes.clone());
        found.extend(alike.unwrap_or(seen));
    }
    // A Deployment has a condition for it, and its ReplicaSet the events.
    let reads_events = troubled.is_empty() && report.identifier.kind != kinds::DEPLOYMENT.kind && !is_pod(manifest);
    let about = format!("involvedObject.kind={},involvedObject.name={}", report.identifier.kind, key.name);
    found.extend(causes::of_controller(status, &if reads_events { warnings(about).await? } else { Vec::new() }));
    Ok(causes::leading(found))
}

async fn pods_of(member: &Server, manifest: &Value, key: &ObjectKey) -> Result<Vec<Value>, ApiError> {
    let api = member.api(&kinds::POD);
    let Some(selector) = causes::pod_selector(manifest) else { return Ok(Vec::from_iter(api.get_as(key).await?)) };
    let mut pods = Vec::new();
    for phase in ["status.phase!=Running,status.phase!=Succeeded", "status.phase=Running"] {
        let query = [("labelSelector", selector.as_str()), ("fieldSelector", phase)];
        pods.extend(api.list_first::<Value>(key.namespace(), &query, PODS_READ).await?);
    }
    // Another workload's pods may have the same labels. A ReplicaSet is named after its Deployment.
    let is_its = |owner: &str| owner == key.name || owner.rsplit_once('-').is_some_and(|(stem, _)| stem == key.name);
    pods.retain(|pod| {
        fields::along(pod, "metadata.ownerReferences.name").into_iter().filter_map(Value::as_str).any(is_its)
    });
    Ok(pods)
}
