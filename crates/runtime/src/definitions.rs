//! What a server's CustomResourceDefinitions say that its discovery does not.

use std::collections::HashSet;

use eskadra_api::versions::Conversion;
use eskadra_api::{ApiKind, GroupKind, MetaExt, ObjectKey, kinds};
use futures::TryStreamExt;
use serde::Deserialize;

use crate::api::PAGE_SIZE;
use crate::raw::Items;
use crate::{ApiError, Catalog, Server};

/// Definitions are large, and their names say which are worth reading.
const METADATA: &str = "application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io";

pub struct Unserved {
    pub kind: GroupKind,
    pub namespaced: bool,
}

#[derive(Deserialize)]
struct Definition {
    spec: Spec,
}

#[derive(Deserialize)]
struct Spec {
    group: String,
    scope: String,
    names: Names,
    versions: Vec<Version>,
    conversion: Option<Strategy>,
}

#[derive(Deserialize)]
struct Names {
    kind: String,
}

#[derive(Deserialize)]
struct Version {
    name: String,
    storage: bool,
}

#[derive(Deserialize)]
struct Strategy {
    strategy: String,
}

impl Server {
    /// A version at which the server serves a kind just now. `None` only if it cannot hold an object of the kind: a
    /// definition that serves no version keeps its objects, and so does a group that does not answer.
    pub async fn serving(&self, kind: &GroupKind) -> Result<Option<ApiKind>, ApiError> {
        let catalog = Catalog::fetch(self, &Catalog::default()).await?;
        if let Some(served) = catalog.versions(kind).first() {
            return Ok(Some(served.kind.clone()));
        }
        if catalog.stale_groups().contains(&kind.group)
            || self.unserved(&catalog).await?.iter().any(|unserved| unserved.kind == *kind)
        {
            return Err(ApiError::NotServed(kind.to_string()));
        }
        Ok(None)
    }

    /// The kinds that are defined and that `catalog` lacks. They may have objects, which no list shows.
    pub async fn unserved(&self, catalog: &Catalog) -> Result<Vec<Unserved>, ApiError> {
        let api = self.api(&kinds::CRD);
        let pages: Vec<Items> = api.pages(None, &[], (PAGE_SIZE, METADATA)).try_collect().await?;
        let served = HashSet::<String>::from_iter(catalog.all().map(ApiKind::crd_name));
        let listed =
            pages.into_iter().flat_map(|page| page.items).flatten().map(|definition| definition.identity.key());
        let mut unserved = Vec::new();
        for key in Vec::from_iter(listed.filter(|key| !served.contains(&key.name))) {
            let Some(Definition { spec }) = api.get_as(&key).await? else { continue };
            let kind = GroupKind { group: spec.group, kind: spec.names.kind };
            unserved.push(Unserved { kind, namespaced: spec.scope == "Namespaced" });
        }
        Ok(unserved)
    }

    /// How the server converts a custom kind between its versions. `None` if no CRD defines the kind.
    pub async fn conversion_of(&self, kind: &ApiKind) -> Result<Option<Conversion>, ApiError> {
        let name = ObjectKey::cluster_scoped(&kind.crd_name());
        let Some(Definition { spec }) = self.api(&kinds::CRD).get_as(&name).await? else { return Ok(None) };
        let is_unconverted = spec.conversion.is_none_or(|conversion| conversion.strategy == "None");
        let storage = spec.versions.into_iter().find(|version| version.storage && is_unconverted);
        Ok(Some(storage.map_or(Conversion::ByServer, |version| Conversion::None {
            storage: format!("{}/{}", kind.group, version.name),
        })))
    }
}
