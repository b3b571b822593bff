//! Each member, and what needs attention first.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use eskadra_api::cluster::Cluster;
use eskadra_api::{MetaExt, ObjectKey, kinds};
use eskadra_fleet::taints::follows_health;
use eskadra_plan::explain::{Severity, Trouble};
use eskadra_state::Entry;
use serde_json::{Value, json};

use super::scaling;
use crate::problem::Problem;
use crate::viewer::Visible;
use crate::workload::Workload;

const LISTED: usize = 6;

#[derive(Default)]
struct Member<'a> {
    /// `None` if the viewer knows of it only by their workloads.
    cluster: Option<&'a Cluster>,
    copies: usize,
    troubled: usize,
}

pub(super) async fn make(visible: Visible<'_>) -> Result<Value, Problem> {
    let sees_clusters = visible.may("list", &kinds::CLUSTER, None).await?;
    let (clusters, workloads) =
        (visible.list(&visible.live.clusters, |_| true).await?, visible.workloads(|_| true).await?);
    let known = clusters.iter().map(|entry| (entry.name(), Member { cluster: Some(entry), ..Member::default() }));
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
    let (live, mut policies) = (visible.live, Vec::new());
    for store in &live.policies {
        let troubled = visible.list(store, |policy| policy.0.is_some()).await?;
        policies.extend(
            troubled
                .iter()
                .filter_map(|policy| Some((&*store.kind().kind, policy.key.clone(), policy.value.0.clone()?))),
        );
    }
    policies.extend(scaling::complaints(visible, &live.autoscalers).await?);
    policies.extend(scaling::complaints(visible, &live.cron_scalers).await?);
    policies.extend(scaling::complaints(visible, &live.quotas).await?);

    let down = clusters.iter().filter(|cluster| !cluster.status.is_ready()).map(|cluster| Concern::Member(cluster));
    let complaints = policies.iter().map(|(kind, key, complaint)| Concern::Policy(kind, key, complaint));
    let mut concerns = Vec::from_iter(down.chain(of_workloads(&workloads)).chain(complaints));
    concerns.sort_by_key(Concern::severity);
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
    Policy(&'a str, &'a ObjectKey, &'a (Severity, String)),
}

/// One outage gives many workloads one trouble, and must not crowd the rest out. The most widespread comes first.
fn of_workloads(workloads: &[Arc<Entry<Workload>>]) -> impl Iterator<Item = Concern<'_>> {
    let mut by_cause = BTreeMap::<_, (&Workload, &Trouble, usize)>::new();
    let (own_sake, dependencies): (Vec<_>, Vec<_>) =
        workloads.iter().partition(|workload| workload.needed_by.is_empty());
    for workload in own_sake.into_iter().chain(dependencies) {
        for (severity, trouble) in
            workload.troubles().into_iter().filter(|(severity, _)| *severity != Severity::Changing)
        {
            let cause = by_cause.entry((severity, &trouble.what));
            cause.and_modify(|(.., others)| *others += 1).or_insert((workload, trouble, 0));
        }
    }
    let mut causes = Vec::from_iter(by_cause.into_values());
    causes.sort_by_key(|(.., others)| Reverse(*others));
    causes.into_iter().map(|(workload, trouble, others)| Concern::Workload(workload, trouble, others))
}

impl Concern<'_> {
    fn severity(&self) -> Severity {
        match self {
            Self::Member(_) => Severity::Failing,
            Self::Workload(_, trouble, _) => trouble.severity(),
            Self::Policy(.., (severity, _)) => *severity,
        }
    }

    fn describe(&self) -> Value {
        let mut item = match self {
            Self::Member(cluster) => {
                let ready = cluster.status.ready();
                let message = ready.map_or("it has not been heard from yet", |ready| &ready.message);
                json!({"member": cluster.name(), "message": message, "since": ready.map(|condition| &condition.last_transition_time)})
            }
            Self::Workload(workload, Trouble { what, .. }, others) => {
                json!({"workload": workload.label(), "others": others, "rollout": workload.rollout, "message": what})
            }
            Self::Policy(kind, key, (_, message)) => json!({"policy": [kind, key.to_string()], "message": message}),
        };
        item["severity"] = json!(self.severity());
        item
    }
}

fn describe(name: &str, &Member { cluster, copies, troubled }: &Member) -> Value {
    let facts = cluster.map(|Cluster { metadata, spec, status, .. }| {
        let nodes = status
            .node_summary
            .as_ref()
            .map(|summary| [summary.ready_num, summary.total_num].map(Option::unwrap_or_default));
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
            "taints": Vec::from_iter(spec.taints.iter().filter(|taint| !follows_health(taint)).map(|taint| taint.id())),
        })
    });
    json!({"name": name, "copies": copies, "troubled": troubled, "facts": facts})
}
