//! The taints that the hub keeps on a Cluster: those of ClusterTaintPolicies, and the one that follows its health.

use std::collections::BTreeSet;

use eskadra_api::cluster::{Cluster, MAX_TAINTS, Taint, TaintEffect};
use eskadra_api::keys::taint;
use eskadra_api::taint_policy::{PolicyTaint, TaintPolicy};
use eskadra_api::{ConditionStatus, MetaExt, Time, annotation};

fn from_policies(cluster: &Cluster) -> impl Iterator<Item = String> {
    cluster.metadata.get(annotation::POLICY_TAINTS).into_iter().flatten()
}

pub fn is_from_policy(cluster: &Cluster, taint: &Taint) -> bool {
    from_policies(cluster).any(|id| id == taint.id())
}

pub fn follows_health(taint: &Taint) -> bool {
    taint.effect == TaintEffect::NoSchedule && [taint::NOT_READY, taint::UNREACHABLE].contains(&taint.key.as_str())
}

/// Whether it is Ready, and its taints have caught up with that.
pub fn is_back(cluster: &Cluster) -> bool {
    cluster.status.is_ready() && !cluster.spec.taints.iter().any(follows_health)
}

/// Whether a policy's taints would not all fit beside the one that follows health.
pub fn is_full(cluster: &Cluster) -> bool {
    cluster.spec.taints.iter().filter(|taint| !follows_health(taint)).count() + 1 >= MAX_TAINTS
}

fn of_policy(listed: &PolicyTaint) -> Taint {
    Taint { value: listed.value.clone(), ..Taint::new(&listed.key, listed.effect) }
}

/// Brings a cluster's taints up to date, with the record of which came from policies. Done again, it changes nothing.
pub fn keep(cluster: &mut Cluster, policies: &[&TaintPolicy], now: &Time) {
    let before = cluster.clone();
    let mut policies = Vec::from_iter(policies.iter().filter(|policy| policy.spec.targets(&before)));
    policies.sort_by_key(|policy| (&policy.metadata.creation_timestamp, policy.name()));
    let listed =
        BTreeSet::from_iter(policies.iter().flat_map(|policy| &policy.spec.taints).map(|taint| of_policy(taint).id()));
    let is_orphan = |taint: &Taint| is_from_policy(&before, taint) && !listed.contains(&taint.id());
    cluster.spec.taints.retain(|taint| !is_orphan(taint) && !follows_health(taint));

    for policy in policies {
        for listed_taint in policy.spec.taints.iter().map(of_policy).filter(|taint| !follows_health(taint)) {
            let is_there = cluster.spec.taints.iter().any(|other| other.id() == listed_taint.id());
            if policy.spec.removes_from(&before) {
                cluster.spec.taints.retain(|other| other.id() != listed_taint.id());
            } else if policy.spec.adds_to(&before) && !is_there && !is_full(cluster) {
                cluster.spec.taints.push(Taint { time_added: Some(now.clone()), ..listed_taint });
            }
        }
    }
    // Neither of these evicts; both keep new work away.
    let for_health = match before.status.ready().map(|ready| ready.status) {
        Some(ConditionStatus::True) => None,
        Some(ConditionStatus::Unknown) => Some(taint::UNREACHABLE),
        Some(ConditionStatus::False) | None => Some(taint::NOT_READY),
    };
    let taints = &mut cluster.spec.taints;
    if let Some(key) = for_health.filter(|_| taints.len() < MAX_TAINTS) {
        taints.push(Taint { time_added: Some(now.clone()), ..Taint::new(key, TaintEffect::NoSchedule) });
    }

    // One that was there already keeps its place, its value and its time.
    let place = |taint: &Taint| before.spec.taints.iter().position(|old| old.id() == taint.id());
    taints.sort_by_key(|taint| place(taint).unwrap_or(usize::MAX));
    let mut ours = Vec::new();
    for taint in taints {
        let old = place(taint).and_then(|place| before.spec.taints.get(place));
        ours.extend((!follows_health(taint) && old.is_none_or(|old| is_from_policy(&before, old))).then(|| taint.id()));
        *taint = old.unwrap_or(taint).clone();
        if taint.effect == TaintEffect::NoExecute {
            taint.time_added.get_or_insert_with(|| now.clone());
        }
    }
    cluster.metadata.set(annotation::POLICY_TAINTS, (!ours.is_empty()).then_some(&ours));
}

#[cfg(test)]
mod tests {
    use eskadra_api::Condition;
    use eskadra_api::reason::ClusterReason;
    use k8s_openapi::jiff::Timestamp;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    const STATUSES: [ConditionStatus; 3] = [ConditionStatus::True, ConditionStatus::False, ConditionStatus::Unknown];

    fn policy(key: &str, effect: &str, [add, remove]: [ConditionStatus; 2]) -> TaintPolicy {
        let test = |status| json!([{"conditionType": "Ready", "operator": "In", "statusValues": [status]}]);
        let taints = json!([{"key": key, "effect": effect}]);
        let spec = json!({"addOnConditions": test(add), "removeOnConditions": test(remove), "taints": taints});
        serde_json::from_value(json!({"metadata": {}, "spec": spec})).unwrap()
    }

    fn kept(cluster: &mut Cluster, status: ConditionStatus, policies: &[&TaintPolicy], second: i64) -> String {
        cluster.status.conditions = vec![Condition::new("Ready", status, ClusterReason::ClusterReady, "")];
        keep(cluster, policies, &Time(Timestamp::from_second(second).unwrap()));
        let told = |taint: &Taint| format!("{}@{}", taint.id(), taint.time_added.as_ref().unwrap().0.as_second());
        Vec::from_iter(cluster.spec.taints.iter().map(told)).join(" ").replace("cluster.karmada.io/", "")
    }

    #[test]
    fn one_taint_follows_health_and_the_users_own_stay() {
        let (mut cluster, [up, down, unknown]) = (Cluster::default(), STATUSES);
        cluster.spec.taints.push(Taint::new(taint::NOT_READY, TaintEffect::NoExecute));
        assert_eq!(kept(&mut cluster, down, &[], 1), "not-ready:NoExecute@1 not-ready:NoSchedule@1");
        assert_eq!(kept(&mut cluster, unknown, &[], 2), "not-ready:NoExecute@1 unreachable:NoSchedule@2");
        assert_eq!(kept(&mut cluster, up, &[], 3), "not-ready:NoExecute@1");
    }

    #[test]
    fn a_policy_takes_along_the_taints_that_it_added_and_no_others() {
        let (mut cluster, [up, down, unknown]) = (Cluster::default(), STATUSES);
        let policies = ["mine", "new"].map(|key| policy(key, "NoExecute", [up, unknown]));
        cluster.spec.taints.push(Taint::new("mine", TaintEffect::NoExecute));
        assert_eq!(kept(&mut cluster, up, &policies.each_ref(), 1), "mine:NoExecute@1 new:NoExecute@1");
        assert_eq!(
            Vec::from_iter(cluster.spec.taints.iter().map(|taint| is_from_policy(&cluster, taint))),
            [false, true]
        );
        assert!(
            kept(&mut cluster, down, &policies.each_ref(), 2).contains("new:NoExecute@1"),
            "nothing removes it yet"
        );
        assert_eq!(kept(&mut cluster.clone(), up, &[], 3), "mine:NoExecute@1");
        assert_eq!(kept(&mut cluster, unknown, &policies.each_ref(), 3), "unreachable:NoSchedule@3");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn policies_that_contradict_each_other_cause_no_second_write(
            drawn in prop::collection::vec(("a|b|cluster\\.karmada\\.io/not-ready", "NoSchedule|NoExecute", [0..3usize, 0..3usize]), 0..6),
            statuses in prop::collection::vec(0..3usize, 1..5),
            others in prop::sample::select(vec![0, 62, 63, 64]),
        ) {
            let policies = Vec::from_iter(drawn.iter().map(|(key, effect, on)| policy(key, effect, on.map(|n| STATUSES[n]))));
            let mut cluster = Cluster::default();
            cluster.spec.taints.extend((0..others).map(|n| Taint::new(&n.to_string(), TaintEffect::NoExecute)));
            for status in statuses {
                kept(&mut cluster, STATUSES[status], &Vec::from_iter(&policies), 1);
                let once = cluster.clone();
                kept(&mut cluster, STATUSES[status], &Vec::from_iter(&policies), 2);
                prop_assert!(cluster.spec.taints.len() <= MAX_TAINTS);
                prop_assert!(others > 0 || cluster == once);
            }
        }
    }
}
