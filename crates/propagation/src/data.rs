//! Keeps track of where a workload has claims, and of where a move has left a claim behind.

use std::collections::BTreeSet;

use eskadra_api::binding::{Binding, BindingSpec};
use eskadra_api::data::DataRecord;
use eskadra_api::work::{APPLIED, Health, Work};
use eskadra_api::{Conditions, MetaExt, annotation};
use eskadra_interpreter::{Site, data, health};

/// What the hub knows of a named claim in one cluster.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ClaimState {
    /// That includes a claim which the hub does not send, and one in a member that cannot be seen.
    MayBeBound,
    /// It is unbound, or its author has said that its data may go.
    Worthless,
    /// The hub sends it, and not there.
    NotSent,
}

/// Brings a workload's record up to date. `state_of` takes a claim's name and a cluster.
pub fn observe(
    record: &mut DataRecord,
    spec: &BindingSpec,
    sites: &[Site],
    state_of: impl Fn(&str, &Site) -> ClaimState,
) {
    let site_of = |name: &str| sites.iter().find(|site| site.cluster.name() == name);
    for site in sites {
        let name = site.cluster.name();
        // A copy runs before it is reported on.
        let is_absent =
            |work: &Work| work.status.manifest_statuses.is_empty() && work.status.conditions.of_type(APPLIED).is_some();
        match site.live_work() {
            Some(work) if is_absent(work) => {
                record.claims.retain(|other, _| other != name || record.newest.contains(name))
            }
            Some(work) => {
                let mut claims = data::claims_in(work);
                claims.named.retain(|claim| state_of(claim, site) != ClaimState::Worthless);
                // At no replicas it makes no claim, and loses none.
                if site.replicas() == Some(0) {
                    claims.of_replicas = record.claims.get(name).map(|old| old.of_replicas.clone()).unwrap_or_default();
                }
                if !claims.is_empty() || record.claims.contains_key(name) {
                    record.claims.insert(name.to_owned(), claims);
                }
            }
            None if spec.uses(name) => {}
            None => {
                let left = record.claims.get_mut(name).into_iter();
                left.for_each(|claims| claims.named.retain(|claim| state_of(claim, site) == ClaimState::MayBeBound));
            }
        }
    }
    record.claims.retain(|name, claims| !claims.is_empty() && (spec.uses(name) || site_of(name).is_some()));

    let is_at_work = |site: &&Site| {
        site.replicas() != Some(0)
            && (site.health() == Health::Healthy || site.status().is_some_and(health::is_serving))
    };
    let at_work = BTreeSet::from_iter(sites.iter().filter(is_at_work).map(|site| site.cluster.name().to_owned()));
    // What it has left is outdated from when it works somewhere else.
    if at_work.iter().any(|name| spec.uses(name)) {
        record.newest.retain(|name| spec.uses(name) || site_of(name).and_then(Site::live_work).is_some());
    }
    record.newest.extend(at_work);
    record.newest.retain(|name| record.claims.contains_key(name));
}

/// The clusters in which a move has left a claim or a volume. `new` is its binding as it is about to be stored, and
/// `workloads` are those that need it or have needed it.
///
/// One whose workload has been deleted was not left behind, as in an uninstall that takes the workload first.
pub fn left_behind_in(
    old: Option<&Binding>,
    new: &Binding,
    works: &[&Work],
    workloads: &[Binding],
) -> BTreeSet<String> {
    let (had, has) = (|name: &str| old.is_some_and(|old| old.spec.uses(name)), |name: &str| new.spec.uses(name));
    let clusters = BTreeSet::from_iter(works.iter().filter_map(|work| work.cluster()));
    let (before, targets) = (old.and_then(|old| old.metadata.get(annotation::LEFT_BEHIND_IN)), new.targets());
    let records = Vec::from_iter(workloads.iter().map(|workload| (workload, workload.data())));
    let is_left = |name: &&str| {
        let names_it = |record: &DataRecord| {
            record.claims.get(*name).is_some_and(|claims| claims.named.contains(&new.spec.resource.name))
        };
        // A record lacks a claim that was last seen unbound.
        let requires_it = |workload: &Binding| {
            let mut dependants = old.into_iter().chain([new]).flat_map(|claim| &claim.spec.required_by);
            dependants.any(|it| it.name == workload.name() && it.clusters.iter().any(|target| target.name == *name))
        };
        let mut users =
            records.iter().filter(|(workload, record)| names_it(record) || requires_it(workload)).peekable();
        match &before {
            _ if users.peek().is_some() => users.all(|(workload, _)| !workload.targets().contains_key(name)),
            _ if had(name) != has(name) => had(name),
            Some(before) => before.contains(*name),
            None => !targets.contains_key(name),
        }
    };
    clusters.into_iter().filter(is_left).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn binding(name: &str, clusters: &[&str], annotations: Value) -> Binding {
        let clusters = Value::from_iter(clusters.iter().map(|name| json!({"name": name})));
        let spec = json!({"resource": {"apiVersion": "v1", "kind": "K", "name": name}, "clusters": clusters});
        from_value(json!({"metadata": {"annotations": annotations}, "spec": spec})).unwrap()
    }

    #[test]
    fn a_claim_is_left_behind_by_a_move_and_not_by_the_deletion_of_its_workload() {
        let work =
            |cluster| from_value(json!({"metadata": {"namespace": format!("karmada-es-{cluster}")}, "spec": {}}));
        let works: [Work; 2] = ["a", "b"].map(|cluster| work(cluster).unwrap());
        let workload = |clusters| {
            let record = json!({"claims": {"a": {"named": ["data"]}, "b": {"named": ["data"]}}});
            binding("db", clusters, json!({annotation::DATA: record.to_string()}))
        };
        let left = |before: Option<&str>, [had, has]: [&[&str]; 2], workloads: &[Binding]| {
            let old = binding("data", had, before.map_or(json!({}), |text| json!({annotation::LEFT_BEHIND_IN: text})));
            let found = left_behind_in(Some(&old), &binding("data", has, json!({})), &works.each_ref(), workloads);
            String::from_iter(found)
        };
        let (none, both): (&[&str], &[&str]) = (&[], &["a", "b"]);
        assert_eq!(left(Some("[]"), [both, both], &[workload(&["b"])]), "a");
        assert_eq!(left(Some("[]"), [none, none], &[workload(&["b"]), workload(&["a"])]), "");
        assert_eq!(left(Some(r#"["a"]"#), [none, none], &[]), "a");
        assert_eq!(left(Some(r#"["a"]"#), [none, none], &[workload(&["a"])]), "b");
        assert_eq!(left(Some("[]"), [&["a"], &["b"]], &[]), "a");
        assert_eq!(left(None, [&["b"], &["b"]], &[]), "a", "without a record, all that has no place");
    }
}
