//! Scales templates: by the load on their pods, and by the clock. The scheduler then divides the new count as any other.

mod by_clock;
mod by_load;
mod reports;

use std::sync::Arc;
use std::time::Duration;

use eskadra_api::autoscaler::ScaleTarget;
use eskadra_api::metrics_report::MetricsReport;
use eskadra_api::{ObjectKey, TemplateKey};
use eskadra_runtime::{Api, ApiError, Store};

use super::{Hub, federated};

pub(super) async fn run(hub: &Arc<Hub>, reports: Arc<Store<MetricsReport>>, period: Duration) {
    tokio::join!(by_load::run(hub, reports, period), by_clock::run(hub));
}

/// What the autoscaler `owner` scales, or else why there is no such thing. It is always in the same namespace.
fn locate(hub: &Hub, owner: &ObjectKey, target: &ScaleTarget) -> Result<Result<(Api, TemplateKey), String>, ApiError> {
    let catalog = hub.templates.catalog.borrow();
    let catalog = catalog.as_ref().ok_or(ApiError::Outdated)?;
    let kind = match target.api_version.as_deref().filter(|version| !version.is_empty()) {
        Some(version) => catalog.find(version, &target.kind).map(|served| &served.kind),
        None => catalog.named(&target.kind).into_iter().find(|kind| kind.kind == target.kind),
    };
    let Some(kind) = kind.filter(|kind| kind.namespaced) else {
        let version = target.api_version.as_deref().unwrap_or("any version");
        return Ok(Err(format!("the hub has no namespaced kind {} in {version}", target.kind)));
    };
    let key = TemplateKey { kind: kind.group_kind(), object: ObjectKey::new(owner.namespace(), &target.name) };
    // On a host, anything else is the host's own workload.
    Ok(if hub.federated.covers(&key) { Ok((hub.server.api(kind), key)) } else { Err(federated::UNLABELLED.to_owned()) })
}

/// Makes of an error that no retry would mend a cause to report.
fn lasting<T>(result: Result<T, ApiError>) -> Result<Result<T, String>, ApiError> {
    match result {
        Err(error) if error.is_lasting() || matches!(error, ApiError::InvalidName(_)) => Ok(Err(error.to_string())),
        other => other.map(Ok),
    }
}

async fn read_scale(api: &Api, key: &TemplateKey) -> Result<Result<eskadra_runtime::Scale, String>, ApiError> {
    let missing =
        || format!("the hub has no {} {}, or its kind has no scale subresource", key.kind.kind, key.object.name);
    Ok(lasting(api.scale(&key.object).await)?.and_then(|scale| scale.ok_or_else(missing)))
}
