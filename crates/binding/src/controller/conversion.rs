//! A template at the versions that only some members serve.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use eskadra_api::ApiKind;
use eskadra_api::versions::Conversion;
use eskadra_interpreter::{Interpreter, Site, Template};
use eskadra_runtime::ApiError;
use eskadra_state::{Cached, Resource, State, StoredTemplate};

/// The members that need no conversion wait this long for a webhook that hangs.
const CONVERSION_DEADLINE: Duration = Duration::from_secs(5);

/// By `apiVersion`.
pub(super) type Converted = BTreeMap<String, Result<(Template, Interpreter), String>>;

/// The template at each other version that one of the sites needs, where only the hub's server can convert it.
pub(super) async fn convert(state: &State, resource: &Resource, sites: &[Site<'_>]) -> Result<Converted, ApiError> {
    let template = &resource.template;
    let mut needed = BTreeSet::from_iter(sites.iter().map(|site| template.api_version_for(site.cluster, site.work)));
    needed.retain(|version| *version != template.api_version() && template.conversion == Conversion::ByServer);
    let mut converted = Converted::new();
    for version in needed {
        let found = match read_at(state, resource, version).await {
            Err(error @ (ApiError::Unreachable(_) | ApiError::Outdated)) => return Err(error),
            found => found
                .map_err(|error| format!("the hub cannot convert it to {version}, which the member serves: {error}")),
        };
        converted.insert(
            version.to_owned(),
            found.map(|object| (object, state.interpreter(version, &template.key.kind.kind))),
        );
    }
    Ok(converted)
}

async fn read_at(state: &State, resource: &Resource, api_version: &str) -> Result<Template, ApiError> {
    let number = api_version.rsplit('/').next().unwrap_or_default();
    let kind = ApiKind { version: number.to_owned().into(), ..resource.cache.store.kind().clone() };
    let live = state.backend.server()?.with_deadline(CONVERSION_DEADLINE).api(&kind).get(&resource.stored.key).await?;
    // The binding was made for the version in the cache.
    let live = live.filter(|object| object.identity.resource_version.as_ref() == Some(&resource.stored.version));
    Ok(resource.cache.open(&StoredTemplate::read(&kind, &live.ok_or(ApiError::Outdated)?)?)?)
}
