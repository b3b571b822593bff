//! The version at which the hub reads each kind, and its templates at the versions that only some members serve.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use eskadra_api::binding::Binding;
use eskadra_api::versions::Conversion;
use eskadra_api::{ApiKind, GroupKind};
use eskadra_interpreter::{Interpreter, Site, Template};
use eskadra_runtime::{ApiError, Cached, Catalog};
use tokio::time::Instant;

use super::reconcile::Pass;
use super::stored_template::StoredTemplate;
use super::templates::api_versions;
use super::{Hub, list_both};

/// Discovery does not show a change of the storage version, or of the strategy.
const REREAD_AFTER: Duration = Duration::from_secs(20);

/// The members that need no conversion wait this long for a webhook that hangs.
const CONVERSION_DEADLINE: Duration = Duration::from_secs(5);

/// How each kind converts, with the versions that were served when that was read, and when.
#[derive(Default)]
pub(super) struct Conversions(HashMap<GroupKind, (Conversion, Vec<String>, Instant)>);

impl Conversions {
    /// `None` while it cannot be told.
    pub(super) async fn of(&mut self, hub: &Hub, catalog: &Catalog, kind: &GroupKind) -> Option<Conversion> {
        if !kind.has_changing_versions() {
            return Some(Conversion::ByServer);
        }
        let (preferred, served) = (&catalog.versions(kind).first()?.kind, api_versions(catalog, kind));
        let is_fresh = |(_, known, at): &(_, Vec<String>, Instant)| {
            *known == served && (served.len() == 1 || at.elapsed() < REREAD_AFTER)
        };
        if !self.0.get(kind).is_some_and(is_fresh) {
            let conversion = match hub.server.conversion_of(preferred).await {
                // To ask the server for each version is right for any kind.
                Err(error) if error.is_forbidden() => Ok(Conversion::ByServer),
                read => read.inspect_err(|error| tracing::warn!(%kind, %error, "cannot read the kind's definition")),
            };
            self.0.extend(conversion.ok().map(|own| (kind.clone(), (own, served, Instant::now()))));
        }
        self.0.get(kind).map(|(conversion, ..)| conversion.clone())
    }

    pub(super) fn keep_only(&mut self, kinds: &BTreeSet<GroupKind>) {
        self.0.retain(|kind, _| kinds.contains(kind));
    }
}

/// The `apiVersion` at which a kind's templates have been read so far, by this process or the last.
pub(super) fn in_use(hub: &Hub, kind: &GroupKind) -> Option<String> {
    if let Some(shelf) = hub.templates.shelf(kind) {
        return Some(shelf.store.kind().api_version());
    }
    Some(bindings_of(hub, kind).next()?.spec.resource.api_version)
}

/// The versions of a kind that the hub has served. To retire one must not release objects from their policies, or take
/// their overrides away, so the bindings remember them for the next leader.
pub(super) fn known(hub: &Hub, kind: &GroupKind) -> BTreeSet<String> {
    if !kind.has_changing_versions() {
        return BTreeSet::new();
    }
    if let Some(shelf) = hub.templates.shelf(kind) {
        return shelf.api_versions.iter().cloned().collect();
    }
    bindings_of(hub, kind).flat_map(|binding| binding.known_versions()).collect()
}

fn bindings_of(hub: &Hub, kind: &GroupKind) -> impl Iterator<Item = Binding> {
    let entries = list_both(&hub.bindings).filter(|own| own.template.as_ref().is_some_and(|own| own.kind == *kind));
    entries.filter_map(|own| own.binding.parse().ok())
}

pub(super) fn to_read<'a>(
    hub: &Hub,
    catalog: &'a Catalog,
    preferred: &'a ApiKind,
    conversion: &Conversion,
) -> &'a ApiKind {
    let kind = preferred.group_kind();
    if !kind.has_changing_versions() {
        return preferred;
    }
    let scripted =
        Vec::from_iter(hub.customizations.lookup(&kind).iter().map(|own| own.spec.target.api_version.clone()));
    let served = api_versions(catalog, &kind);
    let chosen = conversion.version_to_read(&served, &scripted, in_use(hub, &kind).as_deref());
    chosen.and_then(|version| catalog.find(version, &kind.kind)).map_or(preferred, |served| &served.kind)
}

/// By `apiVersion`.
pub(super) type Converted = BTreeMap<String, Result<(Template, Interpreter), String>>;

impl Pass<'_> {
    /// The template at each other version that one of the sites needs, where only the hub's server can convert it.
    pub(super) async fn converted(&self, sites: &[Site<'_>]) -> Result<Converted, ApiError> {
        let template = &self.template;
        let mut needed =
            BTreeSet::from_iter(sites.iter().map(|site| template.api_version_for(site.cluster, site.work)));
        needed.retain(|version| *version != template.api_version() && template.conversion == Conversion::ByServer);
        let mut converted = Converted::new();
        for version in needed {
            let found = match self.read_at(version).await {
                Err(error @ (ApiError::Unreachable(_) | ApiError::Outdated)) => return Err(error),
                found => found.map_err(|error| {
                    format!("the hub cannot convert it to {version}, which the member serves: {error}")
                }),
            };
            converted.insert(
                version.to_owned(),
                found.map(|own| (own, self.hub.interpreter(version, &template.key.kind.kind))),
            );
        }
        Ok(converted)
    }

    async fn read_at(&self, api_version: &str) -> Result<Template, ApiError> {
        let number = api_version.rsplit('/').next().unwrap_or_default();
        let kind = ApiKind { version: number.to_owned().into(), ..self.shelf.store.kind().clone() };
        let live = self.hub.server.with_deadline(CONVERSION_DEADLINE).api(&kind).get(&self.stored.key).await?;
        // The binding was made for the version in the cache.
        let live = live.filter(|own| own.identity.resource_version.as_ref() == Some(&self.stored.version));
        Ok(self.shelf.open(&StoredTemplate::read(&kind, &live.ok_or(ApiError::Outdated)?)?)?)
    }
}
