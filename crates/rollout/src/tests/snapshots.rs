use eskadra_api::overrides::OverridePolicy;
use eskadra_api::rollout::Assignment;
use eskadra_interpreter::{Interpreter, Template, fields};

use super::*;
use crate::Snapshot;

fn web(edits: &[(&[&str], Value)]) -> Template {
    let pod =
        json!({"containers": [{"name": "app", "image": "app:1", "envFrom": [{"configMapRef": {"name": "settings"}}]}]});
    let metadata = json!({"namespace": "shop", "name": "web", "generation": 1});
    let mut object = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": {"replicas": 2, "template": {"spec": pod}}});
    edits.iter().for_each(|(path, value)| fields::set(&mut object, path, value.clone()));
    Template::from_object(object).unwrap()
}

fn snapshot(template: &Template, overrides: &[Value]) -> (Snapshot, Vec<String>) {
    let policy = |spec| serde_json::from_value(json!({"metadata": {"name": "all"}, "spec": spec})).unwrap();
    let overrides: Vec<OverridePolicy> = overrides.iter().map(policy).collect();
    let (snapshot, named) =
        Snapshot::of(template, &Interpreter::default(), &Vec::from_iter(&overrides), &[&cluster("a")]);
    (snapshot, named.into_iter().flat_map(|reference| reference.name).collect())
}

#[test]
fn replicas_and_bookkeeping_make_no_revision_and_come_from_the_live_template() {
    let digest = |template: &Template| snapshot(template, &[]).0.digest("");
    let mut edits: Vec<(&[&str], Value)> = vec![
        (&["spec", "replicas"], json!(7)),
        (&["status", "replicas"], json!(1)),
        (&["metadata", "labels", "propagationpolicy.karmada.io/permanent-id"], json!("1")),
        (&["metadata", "annotations", "eskadra.dev/drift"], json!("Report")),
    ];
    let scaled = web(&edits);
    assert_eq!(digest(&scaled), digest(&web(&[])));

    edits.extend([
        (&["metadata", "labels", "notkarmada.io/tier"][..], json!("x")),
        (&["metadata", "generation"], json!(5)),
    ]);
    assert_ne!(digest(&web(&edits)), digest(&scaled));
    edits.push((&["spec", "paused"], json!(true)));
    let restored = snapshot(&web(&[]), &[]).0.template(&web(&edits), &Interpreter::default(), Some(1)).unwrap();
    assert_eq!(restored.object, scaled.object);
}

#[test]
fn a_snapshot_has_the_overrides_that_match_and_what_they_name() {
    let volume = json!({"path": "/spec/template/spec/volumes", "operator": "add", "value": [{"name": "v", "secret": {"secretName": "key"}}]});
    let selecting = |name| json!({"resourceSelectors": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": name}], "overrideRules": [{"overriders": {"plaintext": [volume]}}]});
    let [plain, other, selected] =
        [&[][..], &[selecting("api")], &[selecting("web")]].map(|overrides| snapshot(&web(&[]), overrides));
    assert_eq!(plain.0.digest(""), other.0.digest(""));
    assert_ne!(plain.0.digest(""), selected.0.digest(""));
    assert_eq!([other.1, selected.1], [vec!["settings"], vec!["settings", "key"]]);
}

#[test]
fn an_autoscalers_bounds_make_no_revision_and_come_from_the_live_template() {
    let autoscaler = |most: u8, target: &str| {
        let spec = json!({"maxReplicas": most, "scaleTargetRef": {"name": target}});
        Template::from_object(
            json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {}, "spec": spec}),
        )
        .unwrap()
    };
    let [old, scaled, edited] =
        [(3, "web"), (9, "web"), (9, "api")].map(|(most, target)| snapshot(&autoscaler(most, target), &[]).0);
    assert_eq!([old.digest("") == scaled.digest(""), old.digest("") == edited.digest("")], [true, false]);
    let held = old.template(&autoscaler(9, "api"), &Interpreter::default(), None).unwrap();
    assert_eq!(held.object["spec"], autoscaler(9, "web").object["spec"]);
}

#[test]
fn a_shared_dependency_is_at_the_oldest_version_that_any_release_is_allowed() {
    let settings = "/ConfigMap/shop/settings".to_owned();
    let pin = |at, snapshot: Option<&str>, cluster| {
        let (snapshots, dependencies) =
            ([(settings.clone(), snapshot.map(str::to_owned))].into(), [settings.clone()].into());
        let assignment = |revision| Assignment { revision, ..Assignment::default() };
        let state = RolloutState {
            policy: "a policy".to_owned(),
            revisions: vec![Revision { number: 1, at, snapshots, dependencies, ..Revision::default() }],
            clusters: [("a".to_owned(), assignment(Some(1))), ("unknown".to_owned(), assignment(None))].into(),
            ..RolloutState::default()
        };
        Pin::of(&state, &settings, Role::default(), cluster)
    };
    assert_eq!(pin(2, Some("new"), "a").min(pin(1, Some("old"), "a")).unwrap().snapshot(), Some("old"));
    assert_eq!(pin(1, Some("old"), "a").min(pin(2, Some("new"), "unknown")).unwrap().snapshot(), None);
    assert_eq!(pin(1, Some("old"), "elsewhere"), None);
}
