//! Finds what an autoscaler scales.

use eskadra_api::autoscaler::ScaleTarget;
use eskadra_api::{ObjectKey, TemplateKey};
use eskadra_runtime::{Api, ApiError};
use eskadra_state::State;

/// What the autoscaler `owner` scales, or else why there is no such thing. It is always in the same namespace.
pub(super) fn locate(
    state: &State,
    owner: &ObjectKey,
    target: &ScaleTarget,
) -> Result<Result<(Api, TemplateKey), String>, ApiError> {
    let catalog = state.templates.catalog.borrow();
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
    Ok(if state.federated.covers(&key) {
        Ok((state.backend.server()?.api(kind), key))
    } else {
        Err(eskadra_state::UNLABELLED.to_owned())
    })
}

/// Makes of an error that no retry would mend a cause to report.
pub(super) fn lasting<T>(result: Result<T, ApiError>) -> Result<Result<T, String>, ApiError> {
    match result {
        Err(error) if error.is_lasting() || matches!(error, ApiError::InvalidName(_)) => Ok(Err(error.to_string())),
        other => other.map(Ok),
    }
}

pub(super) async fn read_scale(
    api: &Api,
    key: &TemplateKey,
) -> Result<Result<eskadra_runtime::Scale, String>, ApiError> {
    let missing =
        || format!("the hub has no {} {}, or its kind has no scale subresource", key.kind.kind, key.object.name);
    Ok(lasting(api.scale(&key.object).await)?.and_then(|scale| scale.ok_or_else(missing)))
}
