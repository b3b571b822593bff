//! One target for each folder of `cases/`. A target panics if its parser does, or gives an answer that cannot be right.
//!
//! An input's lines are the target's arguments. The cases are the fuzzer's seeds and what it has found, and run as a test.
#![expect(clippy::unwrap_used, clippy::panic, reason = "a panic is how a target reports")]

mod records;
mod text;

use serde::de::DeserializeOwned;
use serde_json::Value;

pub fn run(target: &str, input: &[u8]) {
    if target == "files" {
        return drop(eskadra_manifests::Reader::default().stream("input", input));
    }
    let Ok(input) = str::from_utf8(input) else { return };
    let mut lines = input.splitn(3, '\n');
    let [first, second, rest] = [(); 3].map(|()| lines.next().unwrap_or_default());
    match target {
        "quantities" => text::quantity(first),
        "selectors" => text::selector(first),
        "images" => text::image(first, second),
        "pointers" => text::pointer(first, second, rest),
        "json-paths" => text::json_path(first),
        "times" => text::times(first, second),
        "lua-patterns" => text::lua_pattern(first, second),
        "rollouts" => records::rollout(input),
        "decisions" => records::decision(first, second, rest),
        "works" => records::work(input),
        other => panic!("there is no target {other:?}"),
    }
}

fn typed<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

#[cfg(test)]
mod tests {
    use std::fs;

    #[test]
    fn every_case_passes() {
        let mut count = 0;
        for folder in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/cases")).unwrap().map(Result::unwrap) {
            for case in fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path()) {
                println!("{}", case.display());
                super::run(folder.file_name().to_str().unwrap(), &fs::read(case).unwrap());
                count += 1;
            }
        }
        assert!(count > 0);
    }
}
