//! Each member, and what needs attention first.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use eskadra_api::cluster::Cluster;
use eskadra_api::{MetaExt, ObjectKey, kinds};
use eskadra_fleet::taints::follows_health;
use eskadra_plan::explain::{Gravity, Trouble};
use eskadra_state::Entry;
use serde_json::{Value, json};

use super::scaling;
use crate::problem::Problem;
use crate::viewer::Sight;
use crate::workload::Workload;

const LISTED: usize = 6;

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
    for workload in &workloads {
        let own_states = workload.states();
        own_states.iter().for_each(|state| *states.entry(state).or_default() += 1);
        for cell in &workload.cells {
            let member = members.entry(&cell.cluster).or_default();
            member.copies += 1;
            member.troubled += usize::from(cell.is_troubled() && own_states.contains(&"failing"));
        }
    }
    let (live, mut policies) = (sight.live, Vec::new());
    for store in &live.policies {
        let troubled = sight.list(store, |own| own.0.is_some()).await?;
        policies.extend(
            troubled.iter().filter_map(|own| Some((&*store.kind().kind, own.key.clone(), own.value.0.clone()?))),
        );
    }
    policies.extend(scaling::complaints(sight, &live.autoscalers).await?);
    policies.extend(scaling::complaints(sight, &live.cron_scalers).await?);
    policies.extend(scaling::complaints(sight, &live.quotas).await?);

    let down = clusters.iter().filter(|own| !own.status.is_ready()).map(|own| Concern::Member(own));
    let complaints = policies.iter().map(|(kind, key, complaint)| Concern::Policy(kind, key, complaint));
    let mut concerns = Vec::from_iter(down.chain(of_workloads(&workloads)).chain(complaints));
    concerns.sort_by_key(Concern::gravity);
    Ok(json!({
        "seesClusters": sees_clusters,
        "members": Vec::from_iter(members.iter().map(|(name, member)| describe(name, member))),
        "workloads": workloads.len(),
        "states": states,
        "attention": Vec::from_iter(concerns.iter().take(LISTED).map(Concern::describe)),
        "unlisted": concerns.len().saturating_sub(LISTED),
    }))
}

enum Concern<'a> {
    Member(&'a Cluster),
    /// With how many others have the very same trouble.
    Workload(&'a Workload, &'a Trouble, usize),
    Policy(&'a str, &'a ObjectKey, &'a (Gravity, String)),
}

/// One outage gives many workloads one trouble, and must not crowd the rest out. The most widespread comes first.
fn of_workloads(workloads: &[Arc<Entry<Workload>>]) -> impl Iterator<Item = Concern<'_>> {
    let mut by_cause = BTreeMap::<_, (&Workload, &Trouble, usize)>::new();
    let (own_sake, dependencies): (Vec<_>, Vec<_>) = workloads.iter().partition(|own| own.needed_by.is_empty());
    for workload in own_sake.into_iter().chain(dependencies) {
        for (gravity, trouble) in workload.troubles().into_iter().filter(|(own, _)| *own != Gravity::Changing) {
            let cause = by_cause.entry((gravity, &trouble.what));
            cause.and_modify(|(.., others)| *others += 1).or_insert((workload, trouble, 0));
        }
    }
    let mut causes = Vec::from_iter(by_cause.into_values());
    causes.sort_by_key(|(.., others)| Reverse(*others));
    causes.into_iter().map(|(workload, trouble, others)| Concern::Workload(workload, trouble, others))
}

impl Concern<'_> {
    fn gravity(&self) -> Gravity {
        match self {
            Self::Member(_) => Gravity::Failing,
            Self::Workload(_, trouble, _) => trouble.gravity(),
            Self::Policy(.., (gravity, _)) => *gravity,
        }
    }

    fn describe(&self) -> Value {
        let mut item = match self {
            Self::Member(cluster) => {
                let ready = cluster.status.ready();
                let message = ready.map_or("it has not been heard from yet", |ready| &ready.message);
                json!({"member": cluster.name(), "message": message, "since": ready.map(|own| &own.last_transition_time)})
            }
            Self::Workload(workload, Trouble { what, .. }, others) => {
                json!({"workload": workload.label(), "others": others, "rollout": workload.rollout, "message": what})
            }
            Self::Policy(kind, key, (_, message)) => json!({"policy": [kind, key.to_string()], "message": message}),
        };
        item["gravity"] = json!(self.gravity());
        item
    }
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
