//! `eskadra plan --offline`, as a repository's CI runs it.
#![cfg(test)]

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

const POLICY: &str = "---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: all}
";

/// The exit code, and all that was printed. It is given the samples' Clusters, and `input`.
fn plan(flags: &str, input: &str) -> (Option<i32>, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_eskadra"));
    command.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")).env("KUBECONFIG", "/absent");
    command.args("plan --offline -f samples/clusters.yaml -f -".split(' ')).args(flags.split_whitespace());
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn json_of(flags: &str, input: &str) -> Value {
    let (_, said) = plan(&format!("-o json {flags}"), input);
    serde_json::from_str(&said).expect(&said)
}

#[test]
fn the_json_has_exactly_the_promised_fields() {
    let mut plan = json_of("-f samples/nginx", "");
    let diff = plan["changes"][2]["diff"].take();
    assert!(
        diff.as_str().unwrap().contains("image: nginx:1.28-alpine") && !diff.to_string().contains("karmada"),
        "{diff}"
    );
    let last = json!({
        "cluster": "member3", "apiVersion": "apps/v1", "kind": "Deployment", "namespace": "default", "name": "nginx",
        "action": "create", "replicas": 1, "diff": null,
    });
    assert_eq!(
        [&plan["changes"][0]["replicas"], &plan["changes"][2], &plan["warnings"]],
        [&json!(3), &last, &json!([])]
    );
}

#[test]
fn exit_codes_tell_changes_from_errors() {
    assert_eq!(plan("-f samples/nginx", "").0, Some(0));
    assert_eq!(plan("-f samples/nginx --exit-code --warnings-as-errors", "").0, Some(1));
    assert_eq!(plan("--exit-code", ""), (Some(0), "No member would change.\n".to_owned()));
    assert_eq!(plan("-f samples/nginx/deployment.yaml --warnings-as-errors", "").0, Some(2));
    let said = "error: standard input:5: PropagationPolicy all: spec.resourceSelector: unknown field; did you mean resourceSelectors?\n";
    assert_eq!(plan("--exit-code", &format!("{POLICY}spec: {{resourceSelector: []}}")), (Some(2), said.to_owned()));
}

#[test]
fn only_a_tie_is_said_to_depend_on_the_uid() {
    let deployment = |name: &str, replicas: u8| {
        format!(
            "---\n{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}}}, spec: {{replicas: {replicas}}}}}\n"
        )
    };
    let spec = "spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}], placement: {replicaScheduling: {weightPreference: {}}}}\n";
    let warnings = json_of("", &format!("{POLICY}{spec}{}{}", deployment("even", 6), deployment("odd", 4)))["warnings"]
        .to_string();
    assert!(warnings.starts_with(r#"["Deployment default/odd: a tie"#) && !warnings.contains("even"), "{warnings}");
}

#[test]
fn a_lost_member_shows_what_moves_and_what_stays() {
    let (_, said) = plan("-f samples/failover --without-cluster member1 --summary", "");
    assert!(said.contains("moves from member1 to") && said.contains("DELETES Deployment"), "{said}");
    let (_, said) = plan("-f samples/nginx --without-cluster member1", "");
    assert!(
        said.contains("member1: it is down; nothing moves") && said.ends_with("No member would change.\n"),
        "{said}"
    );
}

#[test]
fn secrets_and_control_characters_stay_out_of_every_format() {
    let input = format!(
        r#"{POLICY}spec: {{resourceSelectors: [{{apiVersion: v1, kind: Secret}}, {{apiVersion: rbac.authorization.k8s.io/v1, kind: Role}}, {{apiVersion: v1, kind: "\e[2J"}}]}}
---
{{apiVersion: v1, kind: Secret, metadata: {{name: key}}, stringData: {{word: hunter2}}}}
---
{{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {{name: "a\e[2J\x9b\nb", annotations: {{note: "\e\n\x9b"}}}}}}"#
    );
    for format in ["text", "json", "markdown"] {
        let (code, said) = plan(&format!("-o {format}"), &input);
        assert!(code == Some(0) && said.contains("(hidden)") && said.contains(r"a\u001b[2J\u009b"), "{said}");
        assert!(
            !["hunter2", "aHVudGVyMg", "\u{1b}", "\u{9b}"].iter().any(|forbidden| said.contains(forbidden)),
            "{said}"
        );
    }
}

#[test]
fn a_node_port_that_its_author_chose_is_planned() {
    let service = "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, ports: [{port: 80, nodePort: 30080}]}}";
    let (_, said) =
        plan("", &format!("{service}\n{POLICY}spec: {{resourceSelectors: [{{apiVersion: v1, kind: Service}}]}}"));
    assert!(said.contains("nodePort: 30080"), "{said}");
}

#[test]
fn an_override_that_gives_a_field_the_wrong_type_is_warned_of() {
    let rule = "{overriders: {plaintext: [{path: /spec/replicas, operator: replace, value: '3'}]}}";
    let head = "apiVersion: policy.karmada.io/v1alpha1, kind: OverridePolicy, metadata: {name: size}";
    let (_, said) = plan("-f samples/nginx --summary", &format!("{{{head}, spec: {{overrideRules: [{rule}]}}}}"));
    assert!(
        said.contains("member1 would refuse what the overrides make of it: spec.replicas: expected a whole"),
        "{said}"
    );
}

#[test]
fn every_sample_passes() {
    for sample in [
        "custom-resource",
        "dependencies",
        "failover",
        "nginx",
        "overflow",
        "regions",
        "registry-and-storage",
        "rollout",
    ] {
        let (code, said) = plan(&format!("-f samples/{sample}"), "");
        assert!(code == Some(0) && !said.contains("not Ready"), "{sample}: {said}");
    }
}

#[test]
fn the_readme_shows_what_the_command_prints() {
    let readme = include_str!("../../../README.md");
    let (_, shown) = readme.split_once("$ eskadra plan --offline -f samples/clusters.yaml ").unwrap();
    let (flags, shown) = shown.split_once("```").unwrap().0.split_once('\n').unwrap();
    assert_eq!(plan(flags, "").1, shown);
}
