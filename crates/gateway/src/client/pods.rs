//! Finds the pods that a command means.

use anyhow::Context;
use eskadra_api::{ApiKind, ObjectKey, kinds};
use eskadra_interpreter::{causes, fields};
use eskadra_runtime::Server;
use serde_json::Value;

/// In one member: the pod itself, or those that a workload or a Service selects. None if the object is not there.
pub async fn of(member: &Server, kind: &ApiKind, key: &ObjectKey) -> anyhow::Result<Vec<Value>> {
    let Some(object) = member.api(kind).get_as::<Value>(key).await? else { return Ok(Vec::new()) };
    if *kind == kinds::POD {
        return Ok(vec![object]);
    }
    let selector = causes::pod_selector(&object).with_context(|| format!("a {} selects no pods", kind.kind))?;
    selected(member, key.namespace(), &selector).await
}

pub async fn selected(member: &Server, namespace: Option<&str>, selector: &str) -> anyhow::Result<Vec<Value>> {
    Ok(member.api(&kinds::POD).list_slim(namespace, &[("labelSelector", selector)]).await?)
}

/// The one that kubectl would take.
pub fn default_container(pod: &Value) -> Option<&str> {
    let names = Vec::from_iter(fields::along(pod, "spec.containers.name").into_iter().filter_map(Value::as_str));
    let named = fields::annotation(pod, "kubectl.kubernetes.io/default-container").filter(|name| names.contains(name));
    named.or(names.first().copied())
}

/// The pod that is fittest for a session has the greatest.
pub fn fitness(pod: &Value) -> (bool, bool, bool) {
    let is_running = pod["status"]["phase"] == "Running";
    (is_running, pod["metadata"]["deletionTimestamp"].is_null(), is_running && !causes::is_troubled(pod))
}

/// Whether this is the pod of that UID, and still runs that run of its container.
pub fn still_runs(pod: &Value, uid: &str, container: &str, restarts: i64) -> bool {
    let statuses =
        [fields::along(pod, "status.initContainerStatuses"), fields::along(pod, "status.containerStatuses")].concat();
    let is_it = |status: &&Value| status["name"] == container && status["restartCount"] == restarts;
    pod["metadata"]["uid"] == uid
        && statuses.into_iter().find(is_it).is_some_and(|status| status["state"]["running"].is_object())
}
