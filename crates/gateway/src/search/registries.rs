//! What the ResourceRegistries let a search find, and their status.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use eskadra_api::cluster::Cluster;
use eskadra_api::policy::{PolicyStatus, READY};
use eskadra_api::reason::PolicyReason;
use eskadra_api::registry::Registry;
use eskadra_api::{Condition, Conditions, GroupKind};
use eskadra_runtime::{ApiError, Catalog};

use crate::server::Gateway;

const PERIOD: Duration = Duration::from_secs(2);

/// One question of a search: a member, and the namespace that it is asked about, or none for all.
pub(super) type Target = (String, Option<String>);

/// For a search of `kind` in one namespace or all.
pub(super) fn targets(
    registries: &[&Registry],
    clusters: &[&Cluster],
    kind: &GroupKind,
    asked: Option<&str>,
) -> BTreeSet<Target> {
    let mut scopes = BTreeMap::<&str, BTreeSet<Option<&str>>>::new();
    for spec in registries.iter().map(|registry| &registry.spec) {
        let of_kind =
            spec.resource_selectors.iter().filter(|it| GroupKind::from_api_version(&it.api_version, &it.kind) == *kind);
        let registered = of_kind.map(|selector| selector.namespace.as_deref().filter(|it| !it.is_empty()));
        let common = Vec::from_iter(
            registered.filter(|it| it.is_none() || asked.is_none() || *it == asked).map(|it| it.or(asked)),
        );
        for cluster in clusters.iter().filter(|cluster| spec.target_cluster.matches(cluster)) {
            scopes.entry(cluster.name()).or_default().extend(&common);
        }
    }
    let of_member = |(name, scopes): (&str, BTreeSet<Option<&str>>)| {
        // `None` comes first, and covers the rest.
        let needed = if scopes.contains(&None) { 1 } else { scopes.len() };
        Vec::from_iter(scopes.into_iter().take(needed).map(|scope| (name.to_owned(), scope.map(str::to_owned))))
    };
    scopes.into_iter().flat_map(of_member).collect()
}

/// Every replica works out the same, and writes only what differs.
pub(crate) async fn keep_statuses(gateway: &Gateway) {
    loop {
        tokio::time::sleep(PERIOD).await;
        if let Err(error) = write_statuses(gateway).await {
            tracing::debug!(%error, "cannot write a ResourceRegistry's status");
        }
    }
}

async fn write_statuses(gateway: &Gateway) -> Result<(), ApiError> {
    for registry in gateway.registries.list(None) {
        let (members, catalog) = (gateway.members.store.list(None), gateway.hub_catalog().await?);
        let matched = members.iter().filter(|member| registry.spec.target_cluster.matches(&member.0)).count();
        let mut status = PolicyStatus {
            observed_generation: registry.generation,
            matched: matched.try_into().ok(),
            ..registry.status.clone()
        };
        status.conditions.set(readiness(&registry, &catalog).at(registry.generation), &eskadra_api::now());
        if status != registry.status {
            gateway.registries.write_status(&registry, &status).await?;
        }
    }
    Ok(())
}

fn readiness(registry: &Registry, catalog: &Catalog) -> Condition {
    let kinds =
        registry.spec.resource_selectors.iter().map(|it| GroupKind::from_api_version(&it.api_version, &it.kind));
    let unknown = Vec::from_iter(kinds.filter(|kind| catalog.versions(kind).is_empty()).map(|kind| kind.to_string()));
    if !unknown.is_empty() {
        let message =
            format!("the hub does not serve {}, so its RBAC cannot say who may search that", unknown.join(", "));
        Condition::new(READY, false, PolicyReason::InvalidSelector, &message)
    } else if registry.spec.backend_store.as_ref().is_some_and(|store| store.open_search.is_some()) {
        let message = "nothing is written to backendStore; a search works all the same, by asking the members";
        Condition::new(READY, false, PolicyReason::NotHonoured, message)
    } else {
        Condition::new(READY, true, PolicyReason::Accepted, "every field is honoured")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn registries_add_up_and_each_keeps_to_its_namespace() {
        let registry = |clusters: &[&str], namespace: &str| -> Registry {
            let selectors = json!([{"apiVersion": "v1", "kind": "Pod", "namespace": namespace}]);
            let spec = json!({"targetCluster": {"clusterNames": clusters}, "resourceSelectors": selectors});
            serde_json::from_value(json!({"metadata": {}, "spec": spec})).unwrap()
        };
        let cluster =
            |name| serde_json::from_value(json!({"metadata": {"name": name}, "spec": {"syncMode": "Push"}})).unwrap();
        let (clusters, registries): ([Cluster; 3], _) =
            (["a", "b", "c"].map(cluster), [registry(&["a"], ""), registry(&["a", "b"], "shop")]);
        let found = |kind, namespace| {
            json!(targets(
                &registries.each_ref(),
                &clusters.each_ref(),
                &GroupKind::from_api_version("v1", kind),
                namespace
            ))
        };
        assert_eq!(found("Pod", None), json!([["a", null], ["b", "shop"]]));
        assert_eq!(found("Pod", Some("bank")), json!([["a", "bank"]]));
        assert_eq!(found("Secret", None), json!([]));
    }
}
