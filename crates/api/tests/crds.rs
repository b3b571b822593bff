//! Keeps `config/crd/` equal to what the types generate. Run with `UPDATE_CRDS=1` to rewrite it.
#![cfg(test)]

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::Value;

#[test]
fn config_crd_is_current() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../config/crd");
    let file = |crd: &Value| {
        let name = format!("{}.yaml", crd["metadata"]["name"].as_str().unwrap());
        (name, format!("# Generated from crates/api. Do not edit.\n{}", serde_yaml::to_string(crd).unwrap()))
    };
    let generated: BTreeMap<String, String> = eskadra_api::crd::all().iter().map(file).collect();
    if std::env::var_os("UPDATE_CRDS").is_some() {
        generated.iter().for_each(|(name, text)| fs::write(folder.join(name), text).unwrap());
    }
    let stored: BTreeMap<String, String> = fs::read_dir(&folder)
        .unwrap()
        .map(|entry| entry.unwrap())
        .map(|entry| (entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap()))
        .collect();
    assert!(stored == generated, "config/crd is stale: run UPDATE_CRDS=1 cargo test --workspace --test crds");
}

#[test]
fn every_field_is_described() {
    fn check(schema: &Value, path: &str) {
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            assert!(field["description"].is_string(), "{path}.{name} has no description");
            check(field.get("items").unwrap_or(field), &format!("{path}.{name}"));
        }
    }
    for crd in eskadra_api::crd::all() {
        check(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"], crd["metadata"]["name"].as_str().unwrap());
    }
}
