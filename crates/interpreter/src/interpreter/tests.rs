use eskadra_api::keys::label;

use super::*;

/// Each script is in a customization of its own, named by its position.
fn scripted(scripts: &[(&str, &str)]) -> Interpreter {
    let customization = |(index, (key, source)): (usize, &(&str, &str))| {
        let spec = json!({"target": {"apiVersion": "a.io/v1", "kind": "Widget"}, "customizations": {*key: {"luaScript": source}}});
        serde_json::from_value(json!({"metadata": {"name": format!("n{index}")}, "spec": spec})).unwrap()
    };
    Interpreter::new(
        "a.io/v1",
        "Widget",
        &scripts.iter().enumerate().map(customization).rev().collect::<Vec<Customization>>(),
    )
}

#[test]
fn a_version_without_a_script_for_an_operation_takes_that_of_another() {
    let customization = |version: &str, scripts: Value| {
        let spec = json!({"target": {"apiVersion": version, "kind": "Widget"}, "customizations": scripts});
        serde_json::from_value::<Customization>(json!({"metadata": {"name": version}, "spec": spec})).unwrap()
    };
    let all = [
        customization("a.io/v1", json!({"replicaResource": {"luaScript": "old"}, "retention": {"luaScript": "old"}})),
        customization("a.io/v2", json!({"replicaResource": {"luaScript": "new"}})),
        customization("b.io/v2", json!({"healthInterpretation": {"luaScript": "other"}})),
    ];
    for (version, replicas) in [("a.io/v1", "old"), ("a.io/v2", "new"), ("a.io/v3", "new")] {
        let interpreter = Interpreter::new(version, "Widget", &all);
        let sources =
            [Operation::Replicas, Operation::Retain, Operation::Health].map(|operation| interpreter.source(operation));
        assert_eq!(sources, [Some(replicas), Some("old"), None]);
    }
}

fn widget(size: i32) -> Value {
    let metadata = json!({"namespace": "shop", "name": "one", "labels": {label::RETAIN_REPLICAS: "true"}});
    json!({"apiVersion": "a.io/v1", "kind": "Widget", "metadata": metadata, "spec": {"size": size}})
}

const COUNT: (&str, &str) = ("replicaResource", "function GetReplicas(w) return w.spec.size + 0.5, {} end");
const REVISE: (&str, &str) = ("replicaRevision", "function ReviseReplica(w, n) w.spec.size = n return w end");

#[test]
fn a_kind_that_cannot_be_revised_is_never_divided_on_paper() {
    assert_eq!(scripted(&[COUNT]).size(&widget(4)), Ok(Size { replicas: Some(4), ..Size::default() }));
    assert_eq!(scripted(&[COUNT]).revise(&mut widget(4), 4), Ok(()));
    assert_eq!(scripted(&[COUNT]).revise(&mut widget(4), 1), Err(Error::CannotRevise));
}

#[test]
fn retain_replicas_holds_for_every_kind_that_has_replicas() {
    assert_eq!(scripted(&[COUNT, REVISE]).retain(&widget(1), &widget(7)), Ok(widget(7)));
    let set = |replicas| json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": widget(0)["metadata"], "spec": {"replicas": replicas}});
    assert_eq!(Interpreter::default().retain(&set(1), &set(7)), Ok(set(7)));
}

#[test]
fn the_first_name_wins_but_dependencies_are_united() {
    let needs = |name| {
        format!("function GetDependencies() return {{{{apiVersion = 'v1', kind = 'Secret', name = '{name}'}}}} end")
    };
    let (key, a, b) = ("dependencyInterpretation", needs("a"), needs("b"));
    let interpreter = scripted(&[COUNT, (COUNT.0, "function ("), (key, &b), (key, &a), (key, &a)]);
    assert_eq!(interpreter.size(&widget(2)).unwrap().replicas, Some(2));
    let [broken, passed_over] = interpreter.flaws_of("n1");
    assert!(broken[0].starts_with("GetReplicas: script:1:"), "{broken:?}");
    assert_eq!(passed_over, ["GetReplicas is not used, as n0 defines it too"]);
    assert!(interpreter.flaws_of("n3").concat().is_empty());
    let secret = |name| crate::references::reference("v1", "Secret", "shop", name);
    assert_eq!(interpreter.dependencies(&widget(2)), Ok(vec![secret("a"), secret("b")]));
}

#[test]
fn a_result_of_the_wrong_kind_is_refused_by_name() {
    type Ask = fn(&Interpreter, &Value) -> Option<Error>;
    let cases: [(&str, &str, &str, Ask); 8] = [
        ("replicaResource", "GetReplicas", "-1", |interpreter, object| interpreter.size(object).err()),
        ("componentResource", "GetComponents", "{{name = '', replicas = 1}}", |interpreter, object| {
            interpreter.size(object).err()
        }),
        ("replicaRevision", "ReviseReplica", "{}", |interpreter, object| {
            interpreter.revise(&mut object.clone(), 1).err()
        }),
        ("retention", "Retain", "{apiVersion = 'v1', kind = 'Secret'}", |interpreter, object| {
            interpreter.retain(object, object).err()
        }),
        ("statusReflection", "ReflectStatus", "{1}", |interpreter, object| interpreter.reflect(object).err()),
        ("statusAggregation", "AggregateStatus", "{status = 1}", |interpreter, object| {
            interpreter.aggregate(object, Vec::new)?.err()
        }),
        ("healthInterpretation", "InterpretHealth", "1", |interpreter, object| interpreter.health(object).err()),
        (
            "dependencyInterpretation",
            "GetDependencies",
            "{{apiVersion = 'v1', kind = 'Secret'}}",
            |interpreter, object| interpreter.dependencies(object).err(),
        ),
    ];
    for (key, function, wrong, ask) in cases {
        for result in [wrong, "'text'"] {
            let interpreter = scripted(&[(key, &format!("function {function}() return {result} end"))]);
            let message = ask(&interpreter, &widget(2)).map(|error| error.to_string()).unwrap_or_default();
            assert!(
                message.starts_with(&format!("{function} of the ResourceInterpreterCustomization n0: ")),
                "{key}: {message}"
            );
        }
    }
}

#[test]
fn a_script_cannot_quote_a_secret() {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "data": {"word": "hunter2"}});
    let error =
        scripted(&[("healthInterpretation", "function InterpretHealth(s) error(s.data.word) end")]).health(&secret);
    assert!(!error.unwrap_err().to_string().contains("hunter2"));
}

#[test]
fn a_quantity_may_be_any_number_but_must_be_one() {
    let size = |cpu: &str| {
        scripted(&[(COUNT.0, &format!("function GetReplicas() return 1, {{resourceRequest = {{cpu = {cpu}}}}} end"))])
            .size(&widget(1))
    };
    for cpu in ["0.5", "'500m'"] {
        assert_eq!(json!(size(cpu).unwrap().requirements), json!({"resourceRequest": {"cpu": "500m"}}));
    }
    assert!(size("'lots'").unwrap_err().to_string().contains("resourceRequest.cpu is not a quantity"));
}
