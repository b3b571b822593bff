//! What is wrong in a file, and where.

use std::fmt;

/// How many mistakes one error lists.
const LISTED: usize = 50;

/// The way to a field, such as `spec.ports[0].name`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FieldPath(pub(crate) Vec<Step>);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Step {
    Key(String),
    Index(usize),
}

impl FieldPath {
    /// Reads a path as API servers write them.
    pub fn parse(text: &str) -> Self {
        let step = |part: &str| match part.strip_suffix(']') {
            Some(inner) => inner.parse().map_or_else(|_| Step::Key(inner.to_owned()), Step::Index),
            None => Step::Key(part.to_owned()),
        };
        Self(text.split(['.', '[']).filter(|part| !part.is_empty()).map(step).collect())
    }

    pub(crate) fn key(&self, key: &str) -> Self {
        Self([&self.0[..], &[Step::Key(key.to_owned())]].concat())
    }

    pub(crate) fn index(&self, index: usize) -> Self {
        Self([&self.0[..], &[Step::Index(index)]].concat())
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(place, step)| match step {
            Step::Key(key) => write!(f, "{}{key}", if place == 0 { "" } else { "." }),
            Step::Index(index) => write!(f, "[{index}]"),
        })
    }
}

/// It prints as `file:line: message`, which editors and CI systems turn into a link.
#[derive(Debug, PartialEq)]
pub struct Mistake {
    pub file: String,
    pub line: Option<u64>,
    pub message: String,
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.message),
            None => write!(f, "{}: {}", self.file, self.message),
        }
    }
}

impl std::error::Error for Mistake {}

/// All that was found in one go, a line each.
#[derive(Debug)]
pub struct Mistakes(pub Vec<Mistake>);

impl Mistakes {
    /// Whether there are so many that looking for more would only take time.
    pub fn are_enough(found: &[Mistake]) -> bool {
        found.len() >= LISTED
    }

    pub fn into_result(self) -> Result<(), Self> {
        if self.0.is_empty() { Ok(()) } else { Err(self) }
    }
}

impl fmt::Display for Mistakes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = self.0.iter().take(LISTED).map(Mistake::to_string);
        let rest = Self::are_enough(&self.0).then(|| "there may be more".to_owned());
        f.write_str(&Vec::from_iter(lines.chain(rest)).join("\n"))
    }
}

impl std::error::Error for Mistakes {}

/// `; did you mean NAME?` for the nearest of the known names, or nothing if none is near.
pub fn suggestion<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let allowed = (given.len() / 3).clamp(1, 4);
    let near = known.into_iter().filter(|name| name.len().abs_diff(given.len()) <= allowed);
    let distances = near.map(|name| (strsim::osa_distance(&given.to_lowercase(), &name.to_lowercase()), name));
    let nearest = distances.filter(|(distance, _)| *distance <= allowed).min();
    nearest.map(|(_, name)| format!("; did you mean {name}?")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn only_a_near_name_is_suggested() {
        let known = ["placement", "priority", "replicas"];
        assert_eq!(suggestion("placment", known), "; did you mean placement?");
        assert_eq!(suggestion("Replicas", known), "; did you mean replicas?");
        assert_eq!(suggestion("colour", known), "");
    }

    #[test]
    fn a_servers_path_reads_back_as_it_was_written() {
        assert_eq!(FieldPath::parse("spec.ports[0].name").to_string(), "spec.ports[0].name");
        assert_eq!(FieldPath::parse(".data[word]").to_string(), "data.word");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_is_a_path_whose_keys_hold_no_separator(text in r"[a0.\[\]]{0,12}|a\[[0-9]{18,22}\]|.{0,12}") {
            for step in FieldPath::parse(&text).0 {
                prop_assert!(!matches!(step, Step::Key(key) if key.contains(['.', '['])));
            }
        }
    }
}
