//! Objects as API servers lay them out for kubectl.

use eskadra_api::{ApiKind, ObjectKey, TemplateKey};
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Table {
    #[serde(default)]
    metadata: Value,
    pub column_definitions: Option<Vec<Column>>,
    pub rows: Option<Vec<Row>>,
}

#[derive(Clone, Deserialize)]
pub(super) struct Column {
    pub name: String,
    /// Above 0, it is shown only with `-o wide`.
    #[serde(default)]
    pub priority: i32,
}

#[derive(Clone, Deserialize)]
pub(super) struct Row {
    pub cells: Vec<Value>,
    /// At least its metadata.
    #[serde(default)]
    pub object: Value,
    #[serde(skip)]
    pub is_gone: bool,
}

impl Row {
    pub(super) fn key(&self) -> ObjectKey {
        TemplateKey::of(&self.object).object
    }
}

/// Objects of one kind in one member.
pub(super) struct Listing {
    pub cluster: String,
    pub kind: ApiKind,
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
    /// It has all that there are, so any other is gone.
    pub is_whole: bool,
    /// Where a watch goes on from.
    pub version: String,
}

impl Listing {
    pub(super) fn new(cluster: &str, kind: &ApiKind, mut pages: Vec<Table>) -> Self {
        let columns = pages.first_mut().and_then(|page| page.column_definitions.take()).unwrap_or_default();
        let version =
            pages.first().and_then(|page| page.metadata["resourceVersion"].as_str()).unwrap_or_default().to_owned();
        let rows = pages.into_iter().flat_map(|page| page.rows).flatten().collect();
        Self { cluster: cluster.to_owned(), kind: kind.clone(), columns, rows, is_whole: true, version }
    }

    /// So that the rows of several members can be put in any order.
    pub(super) fn into_single_rows(self) -> impl Iterator<Item = Self> {
        self.rows.into_iter().map(move |row| Self {
            rows: vec![row],
            columns: self.columns.clone(),
            is_whole: false,
            ..Self::new(&self.cluster, &self.kind, Vec::new())
        })
    }
}
