//! What the commands say before they have reached any cluster.
#![cfg(test)]

use std::process::Command;

#[test]
fn a_broken_kubeconfig_is_located_and_not_quoted() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "users:\n- name: a\n  user:\n    token: hunter2\n\tx: y\n").unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_eskadra")).args(["init", "--kubeconfig"]).arg(file.path()).output();
    let output = output.unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(said.contains("line 4") && said.contains("found a tab") && !said.contains("hunter2"), "{said}");
}

#[test]
fn kubectls_flags_may_come_before_the_command() {
    let arguments = ["-n", "shop", "--kubeconfig=/absent/hub", "rollout", "history", "deploy/web"];
    let said = Command::new(env!("CARGO_BIN_EXE_eskadra")).args(arguments).output().unwrap().stderr;
    assert!(String::from_utf8(said).unwrap().contains("/absent/hub"));
}
