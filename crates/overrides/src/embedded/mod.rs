//! `fieldOverrider`: edits of a JSON or YAML document that is held in a string.

mod json;
mod spelling;
mod yaml;

use eskadra_api::condition::shorten;
use eskadra_api::overrides::{DocumentEdit, FieldOverrider};
use serde_json::Value;

use crate::budget::{Budget, Exceeded};
use crate::{MAX_QUOTED_PATH, injected, patch};

/// A parser's own message would quote the document, so only its position is kept.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("there is no string there")]
    NoString,
    #[error("it cannot be read as {format}, near line {line}")]
    Unreadable { format: &'static str, line: u64 },
    #[error("it holds several YAML documents, and a subPath cannot say which is meant")]
    SeveralDocuments,
    #[error("subPath {0}: {1}")]
    Edit(String, patch::Error),
    #[error("the result cannot be written as YAML")]
    Unwritable,
    #[error(transparent)]
    Exceeded(#[from] Exceeded),
}

impl Error {
    fn edit(edit: &DocumentEdit, cause: patch::Error) -> Self {
        Self::Edit(shorten(&edit.sub_path, MAX_QUOTED_PATH), cause)
    }
}

pub(crate) fn apply(manifest: &mut Value, overrider: &FieldOverrider, budget: &mut Budget) -> Result<(), Error> {
    let Some(Value::String(field)) = manifest.pointer_mut(&overrider.field_path) else { return Err(Error::NoString) };
    let text = field.trim_start_matches('\u{feff}');
    budget.spend(text.len())?;
    let edited = if injected::is_concealed(text) {
        Ok(injected::concealed_text(&[text, &serde_json::json!(overrider).to_string()]))
    } else if overrider.json.is_empty() {
        yaml::edit(text, &overrider.yaml, budget)
    } else {
        json::edit(text, &overrider.json, budget)
    }?;
    // Indentation and escapes make it longer than what was put in.
    budget.spend(edited.len().saturating_sub(text.len()))?;
    *field = edited;
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn edited(format: &str, text: &str, path: &str, operator: &str, value: Value) -> Result<String, Error> {
        let overrider =
            json!({"fieldPath": "/text", format: [{"subPath": path, "operator": operator, "value": value}]});
        let mut manifest = json!({"text": text});
        apply(&mut manifest, &serde_json::from_value(overrider).unwrap(), &mut Budget::default())?;
        Ok(manifest["text"].as_str().unwrap().to_owned())
    }

    #[test]
    fn json_keeps_its_order_and_its_numbers() {
        let text = "\u{feff}{\r\n \"z\": [1.10, 12345678901234567890123, \"a \\\" <b>\"],\r\n \"a\": 1}\r\n";
        let expected = r#"{"z":[1.10,12345678901234567890123,"a \" \u003cb\u003e"],"a":1,"m":true}"#;
        assert_eq!(edited("json", text, "/m", "add", json!(true)).unwrap(), expected);
    }

    #[test]
    fn yaml_keeps_its_numbers() {
        let text =
            "b: &base {mode: 0644}\nc: [1.10, '1.10', 0x1F, +1_000, 1e3, 12345678901234567890123]\nd: {<<: *base}\n";
        let expected = "a: 1\nb:\n  mode: 0644\nc:\n- 1.10\n- \"1.10\"\n- 0x1F\n- +1_000\n- 1e3\n- 12345678901234567890123\n\
            d:\n  mode: 0644\n";
        assert_eq!(edited("yaml", text, "/a", "add", json!(1)).unwrap(), expected);
        for text in ["---\nb: 1.10\n---\n", "---\n---\nb: 1.10\n...\n", "b: !!float 1.10\r\n"] {
            assert_eq!(edited("yaml", text, "/a", "add", json!(1)), Ok("a: 1\nb: 1.10\n".to_owned()), "{text}");
        }
    }

    #[test]
    fn what_would_be_lost_or_misread_is_refused_without_a_quote() {
        let refusal = |format, text: &str| edited(format, text, "/a", "add", json!(1)).unwrap_err();
        assert_eq!(refusal("yaml", "a: 1\n---\nb: 2\n"), Error::SeveralDocuments);
        assert_eq!(refusal("yaml", "a: 1\nb: hunter2: 1\n"), Error::Unreadable { format: yaml::FORMAT, line: 2 });
        assert_eq!(refusal("yaml", "a: 1\nb: !secret word\n"), Error::Unreadable { format: yaml::FORMAT, line: 2 });
        let reused = (0..200).fold("shared: &shared 1\n".to_owned(), |text, n| format!("{text}k{n}: *shared\n"));
        assert!(edited("yaml", &reused, "/a", "add", json!(1)).unwrap().contains("k199: 1"));
        assert_eq!(refusal("json", "{\nhunter2"), Error::Unreadable { format: "JSON", line: 2 });
        let laughs =
            (1..40).fold("a0: &a0 [x, x]\n".to_owned(), |text, n| format!("{text}a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
        for (format, text) in [("yaml", laughs), ("yaml", "[".repeat(100_000)), ("json", "[".repeat(100_000))] {
            assert!(matches!(refusal(format, &text), Error::Unreadable { .. }));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn either_format_is_edited_as_plaintext_would_edit_it(
            path in "(/(a|b|-|-?[0-2]|~1)){1,3}",
            operator in prop::sample::select(vec!["add", "replace", "remove"]),
            value in "(on|no|~|null|0644|1_0|1e3|1:30|[a:#' \n\t-]{0,6})",
        ) {
            let mut expected = json!({"a": [{"b": 1}, [2]], "b": {"/": null}});
            let text = expected.to_string();
            let result = patch::apply(&mut expected, &path, serde_json::from_value(json!(operator)).unwrap(), json!(value), &mut Budget::default());
            let expected = result.map(|()| expected).map_err(|cause| Error::Edit(path.clone(), cause));
            for format in ["json", "yaml"] {
                let found = edited(format, &text, &path, operator, json!(value)).map(|text| yaml::read::<Value>(&text).unwrap().unwrap());
                prop_assert_eq!(&found, &expected);
            }
        }

        #[test]
        fn any_text_is_edited_or_left_as_it_was(text in "[-a1&*:,{}\\[\\]\"'#< \n]{0,16}|.{0,16}") {
            for format in ["json", "yaml"] {
                let overrider = json!({"fieldPath": "/text", format: [{"subPath": "/0", "operator": "add", "value": 1}]});
                let mut manifest = json!({"text": text});
                let result = apply(&mut manifest, &serde_json::from_value(overrider).unwrap(), &mut Budget::default());
                prop_assert!(result.is_ok() || manifest["text"] == text);
            }
        }
    }
}
