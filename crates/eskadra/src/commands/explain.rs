//! `eskadra explain`

use anyhow::{Context, bail, ensure};
use eskadra_api::binding::Binding;
use eskadra_api::kinds::{self, Twins};
use eskadra_api::work::Work;
use eskadra_api::{ApiKind, TemplateKey, names};
use eskadra_interpreter::Template;
use eskadra_manifests::suggestion;
use eskadra_runtime::{ApiError, Server};
use serde::de::DeserializeOwned;

use super::SkipOptions;
use super::target::Target;
use crate::explain::{self, Facts};
use crate::plan::title;
use crate::terminal::{HEADING, Page, warn};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  eskadra explain deploy/web -n shop\n  eskadra explain clusterrole viewer")]
pub struct Options {
    #[command(flatten)]
    target: Target,
    #[command(flatten, next_help_heading = "As the hub was started")]
    skips: SkipOptions,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let connection = options.target.connect().await?;
    let ((kind, key), hub) = (options.target.object(&connection)?, &connection.hub);
    ensure!(
        !eskadra_propagation::describes_the_hub(&key.kind),
        "a {} is never propagated; `kubectl describe {}/{}` shows its conditions and warnings",
        kind.kind,
        kind.plural,
        key.object.name
    );
    let (api, namespace) = (hub.api(&kind), key.object.namespace());
    let Some(object) = api.get_as(&key.object).await? else {
        let others = api.list(namespace, &[]).await.unwrap_or_default();
        let hint = suggestion(&key.object.name, others.iter().filter_map(|own| own.identity.name.as_deref()));
        bail!("the hub has no {}{hint}", title(&key));
    };
    let api_versions = connection.catalog.versions(&key.kind).iter().map(|own| own.kind.api_version()).collect();
    let works = hub
        .api(&kinds::WORK)
        .list(None, &[("fieldSelector", &format!("metadata.name={}", names::work_name(&key, |_| false)))])
        .await;
    let facts = Facts {
        template: Template { api_versions, ..Template::from_object(object)? },
        skips: options.skips.get(),
        policies: in_reach(hub, &kinds::PROPAGATION_POLICY, namespace).await?,
        overrides: in_reach(hub, &kinds::OVERRIDE_POLICY, namespace).await?,
        customizations: readable(hub, &kinds::CUSTOMIZATION, None).await?,
        clusters: readable(hub, &kinds::CLUSTER, None).await?,
        bindings: bindings_beside(hub, &key).await.context("cannot list the bindings")?,
        works: works
            .iter()
            .flatten()
            .filter_map(|work| work.parse::<Work>().ok())
            .filter(|own| own.template().as_ref() == Some(&key))
            .collect(),
    };
    let mut page = Page::default();
    page.styled(HEADING, &title(&key));
    for section in explain::explain(&facts) {
        page.line("");
        page.styled(HEADING, section.title);
        page.table("  ", &section.rows);
    }
    page.print()
}

/// The bindings of an object's namespace, its own among them.
pub(super) async fn bindings_beside(hub: &Server, key: &TemplateKey) -> Result<Vec<Binding>, ApiError> {
    hub.api(kinds::BINDING.of(key.object.namespace())).list_as(key.object.namespace()).await
}

async fn in_reach<T: DeserializeOwned>(
    hub: &Server,
    twins: &Twins<ApiKind>,
    namespace: Option<&str>,
) -> anyhow::Result<Vec<T>> {
    let mut found = readable(hub, &twins.global, None).await?;
    if namespace.is_some() {
        found.extend(readable(hub, &twins.namespaced, namespace).await?);
    }
    Ok(found)
}

async fn readable<T: DeserializeOwned>(
    hub: &Server,
    kind: &ApiKind,
    namespace: Option<&str>,
) -> anyhow::Result<Vec<T>> {
    match hub.api(kind).list(namespace, &[]).await {
        Err(error) if error.is_forbidden() => {
            warn(&format!("you may not list {}, so this goes without them", kind.plural));
            Ok(Vec::new())
        }
        // The hub passes over an object that it cannot read, too.
        found => Ok(found?.iter().filter_map(|object| object.parse().ok()).collect()),
    }
}
