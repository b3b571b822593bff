//! Label selectors in the form that kubectl and API servers take.

use std::fmt;
use std::str::FromStr;

use crate::names::is_label_value;
use crate::selector::{LabelOperator, LabelRequirement, LabelSelector};

impl FromStr for LabelSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut is_in_list = false;
        let terms = text.split(|c| {
            is_in_list = c == '(' || (is_in_list && c != ')');
            c == ',' && !is_in_list
        });
        let read = |term: &str| {
            requirement(term.trim()).ok_or_else(|| {
                format!("cannot read {:?}; write a=b, a!=b, a, !a, a in (b,c) or a notin (b,c)", term.trim())
            })
        };
        let match_expressions = terms.filter(|_| !text.trim().is_empty()).map(read).collect::<Result<_, _>>()?;
        Ok(Self { match_expressions, ..Self::default() })
    }
}

fn requirement(term: &str) -> Option<LabelRequirement> {
    let (key, operator, values) =
        if let Some((head, list)) = term.strip_suffix(')').and_then(|open| open.split_once('(')) {
            match head.trim().rsplit_once(' ')? {
                (key, "in") => (key, LabelOperator::In, list.split(',').collect()),
                (key, "notin") => (key, LabelOperator::NotIn, list.split(',').collect()),
                _ => return None,
            }
        } else if let Some((key, value)) = term.split_once("!=") {
            (key, LabelOperator::NotIn, vec![value])
        } else if let Some((key, value)) = term.split_once("==").or(term.split_once('=')) {
            (key, LabelOperator::In, vec![value])
        } else if let Some(key) = term.strip_prefix('!') {
            (key, LabelOperator::DoesNotExist, Vec::new())
        } else {
            (term, LabelOperator::Exists, Vec::new())
        };
    let (key, values) =
        (key.trim().to_owned(), Vec::from_iter(values.into_iter().map(|value| value.trim().to_owned())));
    let is_key = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    (is_key && values.iter().all(|value| is_label_value(value))).then_some(LabelRequirement { key, operator, values })
}

impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tests = self.match_expressions.iter().map(|LabelRequirement { key, operator, values }| match operator {
            LabelOperator::In => format!("{key} in ({})", values.join(",")),
            LabelOperator::NotIn => format!("{key} notin ({})", values.join(",")),
            LabelOperator::Exists => key.clone(),
            LabelOperator::DoesNotExist => format!("!{key}"),
        });
        f.write_str(
            &Vec::from_iter(self.match_labels.iter().map(|(key, value)| format!("{key}={value}")).chain(tests))
                .join(","),
        )
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn selectors_read_as_for_kubectl() {
        let read = |text: &str| text.parse::<LabelSelector>().map(|selector| selector.to_string());
        assert_eq!(
            read("a=b, c!=d,e==f,g,!h,i in (j, k),l notin(m)").unwrap(),
            "a in (b),c notin (d),e in (f),g,!h,i in (j,k),l notin (m)"
        );
        for wrong in ["a b", "a=b,", "a in b", "a=(", "=b", "a>1"] {
            assert!(read(wrong).is_err(), "{wrong}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn what_parses_survives_printing(text in r"(!?[ab]( ?(=|==|!=) ?[ab]?| (not)?in ?\([ab, ]{0,4}\))?,?){0,3}|[ab!=,() ]{0,8}|.{0,12}") {
            if let Ok(selector) = text.parse::<LabelSelector>() {
                prop_assert_eq!(selector.to_string().parse::<LabelSelector>(), Ok(selector));
            }
        }
    }
}
