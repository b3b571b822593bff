//! One page of the workloads, by cluster.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Filters;
use crate::problem::Problem;
use crate::viewer::Sight;
use crate::workload::Workload;

const PAGE_SIZE: usize = 50;
/// A larger fleet shows only the clusters that the page's workloads use.
const ALWAYS_SHOWN: usize = 8;

pub(super) async fn make(sight: Sight<'_>, filters: &Filters) -> Result<Value, Problem> {
    if !filters.namespace.is_empty() {
        sight.enter(Some(&filters.namespace)).await?;
    }
    let (all, fleet) = (sight.workloads(|_| true).await?, sight.list(&sight.live.clusters, |_| true).await?);
    let (is, is_sought) = (|filter: &str, value: &str| filter.is_empty() || filter == value, filters.search());
    let passes = |own: &&Workload| {
        is(&filters.namespace, own.template.object.namespace().unwrap_or_default())
            && is(&filters.kind, &own.template.kind.kind)
            && own.states().iter().any(|state| is(&filters.state, state))
            && (filters.cluster.is_empty() || own.cells.iter().any(|cell| *cell.cluster == filters.cluster))
            && is_sought(&own.template)
    };
    let mut found = Vec::from_iter(all.iter().map(|entry| &entry.value).filter(passes));
    // In each namespace, what has pods comes before what serves it. Nothing moves as states change.
    found.sort_by_key(|own| (own.template.object.namespace(), own.cells.iter().all(|cell| cell.wanted.is_none())));
    let pages = found.len().div_ceil(PAGE_SIZE).max(1);
    let page = filters.page.parse().unwrap_or(1).clamp(1, pages);
    let shown = found.chunks(PAGE_SIZE).nth(page - 1).unwrap_or_default();

    let mut members = BTreeSet::from_iter(fleet.iter().map(|own| own.name()));
    let mut columns = if members.len() <= ALWAYS_SHOWN { members.clone() } else { BTreeSet::new() };
    columns.extend(shown.iter().flat_map(|own| &own.cells).map(|cell| &*cell.cluster));
    if fleet.is_empty() {
        members.extend(all.iter().flat_map(|own| &own.cells).map(|cell| &*cell.cluster));
    }
    let down = BTreeSet::from_iter(fleet.iter().filter(|own| !own.status.is_ready()).map(|own| own.name()));
    let row = |own: &&Workload| json!({"label": own.label(), "trouble": own.troubles().first().map(|(_, own)| &own.what), "cells": own.cells});
    Ok(json!({
        "rows": Vec::from_iter(shown.iter().map(row)),
        "columns": Vec::from_iter(columns.iter().map(|name| json!({"name": name, "isDown": down.contains(name)}))),
        "total": all.len(),
        "found": found.len(),
        "page": page,
        "pages": pages,
        "namespaces": BTreeSet::from_iter(all.iter().filter_map(|own| own.key.namespace())),
        "kinds": BTreeSet::from_iter(all.iter().map(|own| &own.template.kind.kind)),
        "clusters": members,
    }))
}
