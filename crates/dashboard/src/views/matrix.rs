//! One page of the workloads, by cluster.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Filters;
use crate::problem::Problem;
use crate::viewer::Visible;
use crate::workload::Workload;

const PAGE_SIZE: usize = 50;
/// A larger fleet shows only the clusters that the page's workloads use.
const ALWAYS_SHOWN: usize = 8;

pub(super) async fn make(visible: Visible<'_>, filters: &Filters) -> Result<Value, Problem> {
    if !filters.namespace.is_empty() {
        visible.enter(Some(&filters.namespace)).await?;
    }
    let (all, fleet) = (visible.workloads(|_| true).await?, visible.list(&visible.live.clusters, |_| true).await?);
    let (is, is_sought) = (|filter: &str, value: &str| filter.is_empty() || filter == value, filters.search());
    let passes = |workload: &&Workload| {
        is(&filters.namespace, workload.template.object.namespace().unwrap_or_default())
            && is(&filters.kind, &workload.template.kind.kind)
            && workload.states().iter().any(|state| is(&filters.state, state))
            && (filters.cluster.is_empty() || workload.cells.iter().any(|cell| *cell.cluster == filters.cluster))
            && is_sought(&workload.template)
    };
    let mut found = Vec::from_iter(all.iter().map(|entry| &entry.value).filter(passes));
    // In each namespace, what has pods comes before what serves it. Nothing moves as states change.
    found.sort_by_key(|workload| {
        (workload.template.object.namespace(), workload.cells.iter().all(|cell| cell.wanted.is_none()))
    });
    let pages = found.len().div_ceil(PAGE_SIZE).max(1);
    let page = filters.page.parse().unwrap_or(1).clamp(1, pages);
    let shown = found.chunks(PAGE_SIZE).nth(page - 1).unwrap_or_default();

    let mut members = BTreeSet::from_iter(fleet.iter().map(|cluster| cluster.name()));
    let mut columns = if members.len() <= ALWAYS_SHOWN { members.clone() } else { BTreeSet::new() };
    columns.extend(shown.iter().flat_map(|workload| &workload.cells).map(|cell| &*cell.cluster));
    if fleet.is_empty() {
        members.extend(all.iter().flat_map(|workload| &workload.cells).map(|cell| &*cell.cluster));
    }
    let down =
        BTreeSet::from_iter(fleet.iter().filter(|cluster| !cluster.status.is_ready()).map(|cluster| cluster.name()));
    let row = |workload: &&Workload| json!({"label": workload.label(), "trouble": workload.troubles().first().map(|(_, trouble)| &trouble.what), "cells": workload.cells});
    Ok(json!({
        "rows": Vec::from_iter(shown.iter().map(row)),
        "columns": Vec::from_iter(columns.iter().map(|name| json!({"name": name, "isDown": down.contains(name)}))),
        "total": all.len(),
        "found": found.len(),
        "page": page,
        "pages": pages,
        "namespaces": BTreeSet::from_iter(all.iter().filter_map(|workload| workload.key.namespace())),
        "kinds": BTreeSet::from_iter(all.iter().map(|workload| &workload.template.kind.kind)),
        "clusters": members,
    }))
}
