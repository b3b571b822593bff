use eskadra_api::TemplateKey;
use eskadra_api::overrides::OverridePolicy;
use eskadra_api::rollout::Assignment;
use eskadra_interpreter::{Interpreter, Template, fields};

use super::*;
use crate::{Pin, Snapshot};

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
    (snapshot, named.into_iter().map(|key| key.object.name).collect())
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
fn a_shared_dependency_is_at_the_oldest_version_that_any_workload_is_allowed() {
    let (owner, settings) = (web(&[]).key, TemplateKey::decode("/ConfigMap/shop/settings").unwrap());
    let pin = |at, snapshot: Option<&str>, cluster| {
        let dependencies = [(settings.encode(), snapshot.map(str::to_owned))].into();
        let assignment = |revision| Assignment { revision, ..Assignment::default() };
        let clusters = [("a".to_owned(), assignment(Some(1))), ("unknown".to_owned(), assignment(None))].into();
        let state = RolloutState {
            revisions: vec![Revision { number: 1, at, dependencies, ..Revision::default() }],
            clusters,
            ..RolloutState::default()
        };
        Pin::of((&owner, &state), &settings, cluster)
    };
    assert_eq!(pin(2, Some("new"), "a").min(pin(1, Some("old"), "a")).unwrap().snapshot.as_deref(), Some("old"));
    assert_eq!(pin(1, Some("old"), "a").min(pin(2, Some("new"), "unknown")).unwrap().snapshot, None);
    assert_eq!(pin(1, Some("old"), "elsewhere"), None);
}
