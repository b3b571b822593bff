//! As much of kubectl's JSONPath as picks single values. Its dialect differs from RFC 9535's, which the crates follow.

use serde_json::Value;

#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum Flaw {
    #[error("has no path in braces, such as {{.field}}")]
    NoBraces,
    #[error("cannot be read from `{0}` on; use .field, ['field'], [index] or [?(@.field==\"value\")]")]
    Syntax(String),
    #[error("finds nothing in the status")]
    Missing,
    #[error("finds a list or an object")]
    NotScalar,
}

/// Text, with a path in each pair of braces.
pub(super) struct Expression(Vec<(String, Option<Vec<Step>>)>);

enum Step {
    Field(String),
    /// A negative one counts from the end.
    Index(isize),
    /// The first item that has this value in these nested fields.
    Having(Vec<String>, Value),
}

impl Expression {
    pub(super) fn parse(text: &str) -> Result<Self, Flaw> {
        let (mut parts, mut rest) = (Vec::new(), text);
        while let Some((before, inner)) = rest.split_once('{') {
            let (path, after) = inner.split_once('}').ok_or_else(|| Flaw::Syntax(format!("{{{inner}")))?;
            parts.push((before.to_owned(), Some(steps(path.trim())?)));
            rest = after;
        }
        if parts.is_empty() {
            return Err(Flaw::NoBraces);
        }
        parts.push((rest.to_owned(), None));
        Ok(Self(parts))
    }

    pub(super) fn evaluate(&self, root: &Value) -> Result<String, Flaw> {
        let mut result = String::new();
        for (text, path) in &self.0 {
            result += text;
            let Some(path) = path else { continue };
            match path.iter().try_fold(root, |value, step| step.take(value)) {
                None | Some(Value::Null) => return Err(Flaw::Missing),
                Some(Value::Array(_) | Value::Object(_)) => return Err(Flaw::NotScalar),
                Some(Value::String(found)) => result += found,
                Some(found) => result += &found.to_string(),
            }
        }
        Ok(result)
    }
}

impl Step {
    fn take<'a>(&self, value: &'a Value) -> Option<&'a Value> {
        match self {
            Self::Field(name) => value.get(name),
            Self::Index(index @ ..0) => value.get(value.as_array()?.len().checked_add_signed(*index)?),
            Self::Index(index) => value.get(index.unsigned_abs()),
            Self::Having(fields, wanted) => {
                value.as_array()?.iter().find(|item| fields.iter().fold(*item, |inner, name| &inner[name]) == wanted)
            }
        }
    }
}

fn steps(path: &str) -> Result<Vec<Step>, Flaw> {
    let (mut steps, mut rest) = (Vec::new(), path.strip_prefix('$').unwrap_or(path));
    while !rest.is_empty() || steps.is_empty() {
        let step = field(rest).map(|(name, after)| (Step::Field(name), after)).or_else(|| bracket(rest));
        let (step, after) = step.ok_or_else(|| Flaw::Syntax(rest.to_owned()))?;
        steps.push(step);
        rest = after;
    }
    Ok(steps)
}

/// `.name`, in which `\.` is a dot; and what follows it.
fn field(text: &str) -> Option<(String, &str)> {
    let (mut name, mut rest) = (String::new(), text.strip_prefix('.')?);
    loop {
        let end = rest.find(|c: char| !c.is_alphanumeric() && !"-_/:".contains(c)).unwrap_or(rest.len());
        let (word, after) = rest.split_at(end);
        name += word;
        let Some(more) = after.strip_prefix("\\.") else { return (!name.is_empty()).then_some((name, after)) };
        name.push('.');
        rest = more;
    }
}

fn bracket(text: &str) -> Option<(Step, &str)> {
    let (inner, after) = text.strip_prefix('[')?.split_once(']')?;
    let Some(test) = inner.strip_prefix("?(@").and_then(|test| test.strip_suffix(')')) else {
        let name = || unquoted(inner).map(|name| Step::Field(name.replace("\\.", ".")));
        return Some((inner.parse().ok().map(Step::Index).or_else(name)?, after));
    };
    let (mut rest, wanted) = test.split_once("==").map(|(left, right)| (left.trim(), right.trim()))?;
    let mut fields = Vec::new();
    while !rest.is_empty() {
        let (name, more) = field(rest)?;
        fields.push(name);
        rest = more;
    }
    let wanted = unquoted(wanted).map(Value::from).or_else(|| serde_json::from_str(wanted).ok())?;
    Some((Step::Having(fields, wanted), after))
}

fn unquoted(text: &str) -> Option<&str> {
    ['\'', '"']
        .into_iter()
        .find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.contains(quote)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn find(text: &str) -> Result<String, Flaw> {
        let status = json!({
            "job-status": {"id": "a1", "example.com/step": 7},
            "conditions": [{"type": "Idle", "ok": false}, {"type": "Ready", "ok": true}],
        });
        Expression::parse(text)?.evaluate(&status)
    }

    #[test]
    fn it_reads_what_kubectl_users_write() {
        for (text, found) in [
            ("{ .job-status.id }", "a1"),
            ("job-{$.job-status.id}.{.job-status.example\\.com/step}", "job-a1.7"),
            ("{['job-status']['example.com/step']}", "7"),
            ("{.conditions[0].type}{.conditions[-1].type}", "IdleReady"),
            ("{.conditions[?(@.type==\"Ready\")].ok}", "true"),
            ("{.conditions[?(@.ok == false)].type}", "Idle"),
        ] {
            assert_eq!(find(text).as_deref(), Ok(found), "{text}");
        }
    }

    #[test]
    fn a_flaw_is_named() {
        for (text, flaw) in [
            (".job-status.id", Flaw::NoBraces),
            ("{.job-status", Flaw::Syntax("{.job-status".into())),
            ("{.conditions[*].type}", Flaw::Syntax("[*].type".into())),
            ("{}", Flaw::Syntax(String::new())),
            ("{.conditions[-3].type}", Flaw::Missing),
            ("{.conditions}", Flaw::NotScalar),
        ] {
            assert_eq!(find(text), Err(flaw), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_jumble_of_its_syntax_is_a_flaw_and_no_panic(path in r#"[.\[\]?(@)='"\\$ż0a -]{0,24}"#) {
            prop_assert!(find(&format!("{{{path}}}")).is_err(), "no field has such a name");
        }
    }
}
