//! Users' scripts name these flags and chart values, so `promised.txt` only grows. `UPDATE_PROMISES=1` adds what is new.
#![cfg(test)]

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

fn add_flags(command: &str, found: &mut BTreeSet<String>) {
    let help = Command::new(env!("CARGO_BIN_EXE_eskadra")).args(command.split(' ').skip(1)).arg("-h").output().unwrap();
    found.insert(command.to_owned());
    for section in String::from_utf8(help.stdout).unwrap().split("\n\n") {
        let entries = section.lines().skip(1).filter(|line| !line.starts_with("       ")).map(str::split_whitespace);
        for mut words in entries {
            if section.starts_with("Commands:") {
                words
                    .next()
                    .filter(|name| *name != "help")
                    .inspect(|name| add_flags(&format!("{command} {name}"), found));
            } else if !section.starts_with("Examples:") {
                let flags =
                    words.take_while(|word| word.starts_with('-')).map(|flag| flag.split([',', '[']).next().unwrap());
                found.extend(
                    flags.filter(|flag| !["-h", "--help"].contains(flag)).map(|flag| format!("{command} {flag}")),
                );
            }
        }
    }
}

fn add_values(path: &str, value: &Value, found: &mut BTreeSet<String>) {
    match value.as_object().filter(|map| !map.is_empty()) {
        Some(map) => map.iter().for_each(|(key, value)| add_values(&format!("{path}.{key}"), value, found)),
        None => drop(found.insert(path.to_owned())),
    }
}

#[test]
fn no_flag_or_chart_value_is_taken_away() {
    let (root, mut found) = (Path::new(env!("CARGO_MANIFEST_DIR")), BTreeSet::new());
    add_flags("eskadra", &mut found);
    for chart in ["charts/eskadra", "charts/eskadra-agent"] {
        let values = std::fs::read(root.join("../..").join(chart).join("values.yaml")).unwrap();
        add_values(&format!("{chart} "), &serde_yaml::from_slice(&values).unwrap(), &mut found);
    }
    let file = root.join("tests/promised.txt");
    let promised = BTreeSet::from_iter(std::fs::read_to_string(&file).unwrap().lines().map(str::to_owned));
    assert_eq!(Vec::from_iter(promised.difference(&found)), [""; 0], "these were promised");
    if std::env::var_os("UPDATE_PROMISES").is_some() {
        return std::fs::write(file, Vec::from_iter(found).join("\n") + "\n").unwrap();
    }
    assert_eq!(Vec::from_iter(found.difference(&promised)), [""; 0], "these are new; run with UPDATE_PROMISES=1");
}
