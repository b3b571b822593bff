//! The rollouts that 0.1.0 kept for each workload become one release's.

use eskadra_api::TemplateKey;
use eskadra_api::rollout::FormerState;

use super::*;

/// Revision 1 is good, and 2 has got as far as `clusters` says.
fn former(name: &str, at: Millis, second: Value, clusters: [u32; 2]) -> (TemplateKey, RolloutState) {
    let mut newest =
        json!({"number": 2, "part": format!("{name}2"), "at": at + 10, "dependencies": {"/ConfigMap/shop/c": "c1"}});
    newest.as_object_mut().unwrap().extend(second.as_object().cloned().unwrap());
    let stored = json!({
        "policy": "RolloutPolicy web",
        "stable": 1,
        "revisions": [{"number": 1, "part": format!("{name}1"), "at": at, "outcome": "Complete"}, newest],
        "clusters": {"a": {"revision": clusters[0]}, "b": {"revision": clusters[1]}},
        "acts": [{"uid": name, "action": "Approve", "revision": 2, "by": "ada", "at": at + 20}],
    });
    let key = TemplateKey::new("apps/v1", "Deployment", Some("shop"), name);
    (key.clone(), serde_json::from_value::<FormerState>(stored).unwrap().of_workload(&key))
}

fn workloads_in(revision: Option<&Revision>) -> String {
    let revision = revision.unwrap();
    Vec::from_iter(revision.objects().filter_map(|key| revision.snapshot_of(key))).join(" ")
}

#[test]
fn each_cluster_stays_at_the_mixture_that_it_had() {
    let approved = json!({"approved": ["production"]});
    let merged = crate::merge(vec![former("api", 0, approved.clone(), [2, 1]), former("web", 1, approved, [2, 2])]);
    let found = [merged.allowed("a"), merged.allowed("b"), merged.stable_revision(), merged.newest()].map(workloads_in);
    assert_eq!(found, ["api2 web2", "api1 web2", "api1 web1", "api2 web2"]);
    let newest = merged.newest().unwrap();
    assert_eq!((merged.allowed("a"), newest.outcome, newest.approved.len()), (Some(newest), Outcome::Rolling, 1));
    assert_eq!(merged.acts.iter().filter(|act| merged.revision(act.revision).is_some()).count(), 2);
    for old in ["api, as 1-", "api, as 2-", "web, as 1-", "web, as 2-"] {
        assert!(merged.revisions.iter().any(|revision| revision.change.contains(old)), "{merged:#?}");
    }
}

#[test]
fn one_workloads_approval_lets_no_other_through() {
    let [approved, waiting] = [json!({"approved": ["production"]}), json!({})];
    let merged = crate::merge(vec![former("api", 0, approved, [2, 1]), former("web", 1, waiting, [2, 1])]);
    assert!(merged.newest().unwrap().approved.is_empty());
}

#[test]
fn hooks_and_unsent_objects_join_a_waiting_rollout_without_ending_its_approvals() {
    let mut state = crate::merge(vec![former("web", 0, json!({"approved": ["production"]}), [2, 1])]);
    let mut live = state.newest().unwrap().clone();
    live.snapshots.insert("unsent".to_owned(), Some("1".to_owned()));
    live.hooks.insert(
        "migrate".to_owned(),
        Hook { serial: 1, runs: true, phase: Some(eskadra_api::rollout::HookPhase::Pre), ..Hook::default() },
    );
    let web = live.objects().find(|key| key.ends_with("web")).cloned().unwrap();
    live.snapshots.insert(web, Some("renamed".to_owned()));
    crate::migration::rename_snapshots(&mut state, &BTreeMap::from([("web2".to_owned(), "renamed".to_owned())]));
    crate::migration::take_in_the_rest(&mut state, &live, &BTreeSet::from(["unsent".to_owned()]));
    let newest = state.newest().unwrap();
    assert!(newest.has_content_of(&live) && newest.approved.contains("production"));
    assert_eq!(newest.hooks["migrate"].phase, None, "it has run everywhere already");
}
