use serde_json::json;

use super::*;
use crate::Reader;

const POLICY: &str = "apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: web, namespace: shop}
spec:
";
const SELECTS: &str = "  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}]\n";
const DEPLOYMENT: &str = "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\n";

fn admit(text: &str) -> (Value, Vec<String>, Vec<String>) {
    let (mut reader, mut findings) = (Reader::default(), Findings::default());
    reader.stream("f", text.as_bytes()).unwrap();
    let mut manifest = reader.finish().remove(0);
    Kinds::default().admit(&mut manifest, &mut findings);
    let [mistakes, doubts] =
        [findings.mistakes, findings.doubts].map(|found| found.iter().map(Mistake::to_string).collect());
    (manifest.object, mistakes, doubts)
}

#[test]
fn a_sound_policy_gets_its_defaults() {
    let (object, mistakes, _) = admit(&format!("{POLICY}{SELECTS}  placement:\n  priority: 3"));
    assert_eq!(mistakes, [""; 0]);
    assert_eq!([&object["spec"]["conflictResolution"], &object["spec"]["priority"]], [&json!("Abort"), &json!(3)]);
    assert_eq!(object["spec"].get("placement"), None);
}

#[test]
fn each_mistake_in_a_policy_is_told_once_with_its_line() {
    for (spec, said) in [
        (
            "  resourceSelector: []".to_owned(),
            "5: PropagationPolicy web: spec.resourceSelector: unknown field; did you mean resourceSelectors?",
        ),
        (format!("{SELECTS}  preemption: always"), "6: PropagationPolicy web: spec.preemption: must be one of"),
        (format!("{SELECTS}  priority: high"), "spec.priority: expected a whole number"),
        (format!("{SELECTS}  priority: 3000000000"), "spec.priority: must be at most 2147483647"),
        (
            format!("{SELECTS}  placement: {{clusterAffinity: {{clusterNames: [no]}}}}"),
            "clusterNames[0]: expected text, and YAML reads this as true or false",
        ),
        (format!("{SELECTS}  placement: {{spreadConstraints: [{{minGroups: 3, maxGroups: 2}}]}}"), "maxGroups"),
        (SELECTS.replace('}', ", namespace: other}"), "must be the policy's own namespace"),
    ] {
        let (_, mistakes, _) = admit(&format!("{POLICY}{spec}"));
        assert!(matches!(&mistakes[..], [only] if only.contains(said)), "{spec}: {mistakes:?}");
    }
}

/// A rule that could not be compiled would hold for everything, unnoticed.
#[test]
fn every_rule_of_our_own_kinds_compiles() {
    fn rules_in(value: &Value) -> Vec<&str> {
        let here = ["rule", "expression"].into_iter().filter_map(|key| value[key].as_str());
        let inner =
            value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|map| map.values()));
        here.chain(inner.flat_map(rules_in)).collect()
    }
    let all = Value::from_iter(
        crd::all().into_iter().chain(eskadra_api::admission::all().into_iter().map(|policy| policy.1)),
    );
    let (rules, env) = (rules_in(&all), cel::Env::stdlib());
    assert!(rules.len() > 50);
    assert_eq!(Vec::from_iter(rules.into_iter().filter(|rule| env.compile(rule).is_err())), [""; 0]);
}

#[test]
fn a_built_in_kind_is_checked_for_names_and_types() {
    let pod = "spec:\n  template:\n    spec:\n      containers:\n      - name: a\n";
    let sound = "        resources: {limits: {cpu: 1}}\n        livenessProbe: {httpGet: {port: 80}}\n        env:\n";
    let (object, mistakes, doubts) = admit(&format!("{DEPLOYMENT}{pod}{sound}        fromTheFuture: 1"));
    assert_eq!((mistakes.len(), doubts.len(), &object["spec"]["replicas"]), (0, 1, &json!(1)));

    let (_, mistakes, _) = admit(&format!("{DEPLOYMENT}  labels: {{live: yes}}\n{pod}        imagee: b"));
    assert!(mistakes[0].starts_with("f:5: Deployment web: metadata.labels.live: expected text"), "{mistakes:?}");
    assert!(mistakes[1].starts_with("f:11:") && mistakes[1].ends_with("did you mean image?"), "{mistakes:?}");
}

#[test]
fn a_misspelt_kind_or_version_is_told_from_a_third_partys() {
    let kinds = Kinds::default();
    let known = Vec::from_iter(kinds.all());
    let hint = |named| Kinds::misspelling(named, known.iter().copied()).map(|(field, hint)| format!("{field}{hint}"));
    assert_eq!(hint(("apps/v1", "Deploymnet")).unwrap(), "kind; did you mean Deployment?");
    assert_eq!(hint(("extensions/v1beta1", "Ingress")).unwrap(), "apiVersion; did you mean networking.k8s.io/v1?");
    assert_eq!(hint(("serving.knative.dev/v1", "Service")), None);
}
