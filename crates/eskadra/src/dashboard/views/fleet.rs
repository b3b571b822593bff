//! Each member, and what needs attention first.

use std::collections::BTreeMap;

use eskadra_api::cluster::Cluster;
use eskadra_api::{MetaExt, kinds};
use eskadra_fleet::taints::follows_health;
use serde_json::{Value, json};

use crate::dashboard::problem::Problem;
use crate::dashboard::viewer::Sight;
use crate::explain::Gravity;

const LISTED: usize = 8;

#[derive(Default)]
struct Member<'a> {
    /// `None` if the viewer knows of it only by their workloads.
    cluster: Option<&'a Cluster>,
    copies: usize,
    troubled: usize,
}

pub(super) async fn make(sight: Sight<'_>) -> Result<Value, Problem> {
    let sees_clusters = sight.may("list", &kinds::CLUSTER, None).await?;
    let (clusters, workloads) = (sight.list(&sight.live.clusters, |_| true).await?, sight.workloads(|_| true).await?);
    let known = clusters.iter().map(|own| (own.name(), Member { cluster: Some(own), ..Member::default() }));
    let (mut members, mut states) = (BTreeMap::from_iter(known), BTreeMap::<&str, usize>::new());
    let mut attention =
        Vec::from_iter(clusters.iter().filter_map(|own| outage(own)).map(|own| (Gravity::Failing, own)));
    let mut needy = BTreeMap::from([(Gravity::Failing, Vec::new()), (Gravity::Waiting, Vec::new())]);
    for workload in &workloads {
        *states.entry(workload.state()).or_default() += 1;
        for cell in &workload.cells {
            let member = members.entry(&cell.cluster).or_default();
            member.copies += 1;
            member.troubled += usize::from(cell.is_troubled());
        }
        if let Some((list, trouble)) =
            workload.trouble.as_ref().and_then(|own| Some((needy.get_mut(&own.gravity)?, own)))
        {
            list.push((workload, trouble));
        }
    }
    let mut count = attention.len() + needy.values().map(Vec::len).sum::<usize>();
    for (workload, trouble) in needy.values_mut().flat_map(|list| {
        // A dependency's trouble is mostly its workload's.
        list.sort_by_key(|(own, _)| !own.needed_by.is_empty());
        list.iter().take(LISTED)
    }) {
        let item =
            json!({"workload": workload.label(), "isStaged": workload.rollout.is_some(), "message": trouble.what});
        attention.push((trouble.gravity, item));
    }
    for store in &sight.live.policies {
        let policies = sight.list(store, |own| own.0.is_some()).await?;
        count += policies.len();
        let mut complaints = Vec::from_iter(policies.iter().filter_map(|own| Some((own.value.0.as_ref()?, &own.key))));
        complaints.sort_by_key(|((gravity, _), _)| *gravity);
        attention.extend(complaints.into_iter().take(LISTED).map(|((gravity, message), key)| {
            (*gravity, json!({"policy": format!("{} {key}", store.kind().kind), "message": message}))
        }));
    }
    attention.sort_by_key(|(gravity, _)| *gravity);
    let listed = attention.into_iter().take(LISTED).map(|(gravity, mut item)| {
        item["gravity"] = json!(gravity);
        item
    });
    Ok(json!({
        "seesClusters": sees_clusters,
        "members": Vec::from_iter(members.iter().map(|(name, member)| describe(name, member))),
        "workloads": workloads.len(),
        "states": states,
        "attention": Vec::from_iter(listed),
        "unlisted": count.saturating_sub(LISTED),
    }))
}

fn outage(cluster: &Cluster) -> Option<Value> {
    let message = cluster.status.ready().map_or("it has not been heard from yet", |ready| &ready.message);
    let since = cluster.status.ready().map(|ready| &ready.last_transition_time);
    (!cluster.status.is_ready()).then(|| json!({"member": cluster.name(), "message": message, "since": since}))
}

fn describe(name: &str, &Member { cluster, copies, troubled }: &Member) -> Value {
    let facts = cluster.map(|Cluster { metadata, spec, status, .. }| {
        let nodes =
            status.node_summary.as_ref().map(|own| [own.ready_num, own.total_num].map(Option::unwrap_or_default));
        json!({
            "ready": status.ready().map_or(eskadra_api::ConditionStatus::Unknown, |ready| ready.status),
            "isLeaving": metadata.is_deleting(),
            "mode": spec.sync_mode,
            "version": status.kubernetes_version,
            "provider": spec.provider,
            "region": spec.region,
            "nodes": nodes,
            "cpu": status.usage("cpu"),
            "memory": status.usage("memory"),
            "labels": metadata.labels.clone().unwrap_or_default(),
            "taints": Vec::from_iter(spec.taints.iter().filter(|own| !follows_health(own)).map(|own| own.id())),
        })
    });
    json!({"name": name, "copies": copies, "troubled": troubled, "facts": facts})
}
