//! Edits container image references. The text is kept as written: no registry, `library/` or `latest` is implied.

use std::sync::LazyLock;

use eskadra_api::condition::quoted;
use eskadra_api::overrides::{ImageComponent, ImageOverrider, Operator};
use regex::Regex;

const HOST: &str = r"(?:[A-Za-z0-9](?:[A-Za-z0-9-]*[A-Za-z0-9])?)";
const PATH: &str = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*";
const TAG: &str = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}";
const DIGEST: &str = r"[A-Za-z][A-Za-z0-9]*(?:[-_+.][A-Za-z][A-Za-z0-9]*)*:[0-9A-Fa-f]{32,}";

struct Grammar {
    reference: Regex,
    tag: Regex,
    digest: Regex,
}

#[expect(clippy::expect_used, reason = "the patterns are constants, and tests use each")]
static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| {
    let whole = |pattern: &str| Regex::new(&format!("^{pattern}$")).expect("the pattern is valid");
    let registry = format!(r"(?:{HOST}(?:\.{HOST})*|\[[0-9A-Fa-f:]+\])(?::[0-9]+)?");
    Grammar {
        reference: whole(&format!("((?:{registry}/)?{PATH}(?:/{PATH})*)(?::({TAG}))?(?:@({DIGEST}))?")),
        tag: whole(TAG),
        digest: whole(DIGEST),
    }
});

/// `registry/repository:tag@digest`; an absent part is empty.
struct Image {
    registry: String,
    repository: String,
    tag: String,
    digest: String,
}

/// Why an image cannot be edited.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("does not hold a valid image reference")]
    NotAnImage,
    #[error("would be {0}, which is not a valid image reference")]
    InvalidResult(String),
}

/// Whether it sets a tag that no image could have.
pub(crate) fn has_invalid_tag(overrider: &ImageOverrider) -> bool {
    let value = overrider.value.as_deref().unwrap_or_default();
    let version = if overrider.operator == Operator::Add && !GRAMMAR.digest.is_match(value) {
        format!("1{value}")
    } else {
        value.to_owned()
    };
    overrider.component == ImageComponent::Tag
        && overrider.operator != Operator::Remove
        && !GRAMMAR.tag.is_match(&version)
        && !GRAMMAR.digest.is_match(&version)
}

pub(crate) fn edit(reference: &str, overrider: &ImageOverrider) -> Result<String, Error> {
    let mut image = Image::parse(reference).ok_or(Error::NotAnImage)?;
    let value = overrider.value.as_deref().unwrap_or_default();
    let edited = |old: &str| match overrider.operator {
        Operator::Add => format!("{old}{value}"),
        Operator::Replace => value.to_owned(),
        Operator::Remove => String::new(),
    };
    match overrider.component {
        ImageComponent::Registry => image.registry = edited(&image.registry),
        ImageComponent::Repository => image.repository = edited(&image.repository),
        ImageComponent::Tag => {
            // Tag and digest are one slot here: a digest left in place would pin the old image under the new tag.
            let version = edited(if image.tag.is_empty() { &image.digest } else { &image.tag });
            if overrider.operator == Operator::Remove || GRAMMAR.tag.is_match(&version) {
                (image.tag, image.digest) = (version, String::new());
            } else if GRAMMAR.digest.is_match(&version) {
                (image.tag, image.digest) = (String::new(), version);
            } else {
                return Err(Error::InvalidResult(quoted(&format!("{}:{version}", image.repository))));
            }
        }
    }
    let edited = image.to_string();
    if Image::parse(&edited).is_some() { Ok(edited) } else { Err(Error::InvalidResult(quoted(&edited))) }
}

impl Image {
    fn parse(reference: &str) -> Option<Self> {
        let parts = GRAMMAR.reference.captures(reference)?;
        let part = |index| parts.get(index).map_or("", |found| found.as_str());
        if part(3).strip_prefix("sha256:").is_some_and(|hex| hex.len() != 64) {
            return None;
        }
        let is_registry = |first: &str| first.contains(['.', ':']) || first == "localhost";
        let (registry, repository) =
            part(1).split_once('/').filter(|(first, _)| is_registry(first)).unwrap_or(("", part(1)));
        Some(Self {
            registry: registry.into(),
            repository: repository.into(),
            tag: part(2).into(),
            digest: part(3).into(),
        })
    }
}

impl std::fmt::Display for Image {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mark = |part: &str, mark| if part.is_empty() { "" } else { mark };
        let Self { registry, repository, tag, digest } = self;
        write!(f, "{registry}{}{repository}{}{tag}{}{digest}", mark(registry, "/"), mark(tag, ":"), mark(digest, "@"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

        #[test]
        fn what_parses_is_printed_as_it_was_written(
            text in r"([a-zA-Z.:\[\]0-9-]{0,6}/)?[a-z._/-]{0,6}(:[a-zA-Z0-9._-]{0,4})?(@[a-z0-9]{1,6}:[0-9a-f]{30,34})?|.{0,12}"
        ) {
            if let Some(image) = Image::parse(&text) {
                prop_assert_eq!(image.to_string(), text);
            }
        }
    }

    #[test]
    fn a_result_that_is_no_reference_is_refused() {
        for (component, value) in [
            (ImageComponent::Tag, "1.0+build"),
            (ImageComponent::Tag, ""),
            (ImageComponent::Registry, "https://b.io"),
            (ImageComponent::Registry, "b.io/"),
            (ImageComponent::Registry, "b.io:5000.cn"),
            (ImageComponent::Repository, "App"),
            (ImageComponent::Repository, ""),
        ] {
            let overrider =
                ImageOverrider { component, operator: Operator::Replace, value: Some(value.into()), predicate: None };
            assert!(matches!(edit("a.io/app:1", &overrider), Err(Error::InvalidResult(_))), "{value}");
        }
    }

    #[test]
    fn a_pinned_digest_survives_all_but_a_new_tag() {
        let digest = format!("sha256:{}", "ab".repeat(32));
        let replace = |component, value: &str| {
            let overrider =
                ImageOverrider { component, operator: Operator::Replace, value: Some(value.into()), predicate: None };
            edit(&format!("a.io/app:1@{digest}"), &overrider).unwrap()
        };
        assert_eq!(replace(ImageComponent::Registry, "b.io"), format!("b.io/app:1@{digest}"));
        assert_eq!(replace(ImageComponent::Repository, "other"), format!("a.io/other:1@{digest}"));
        assert_eq!(replace(ImageComponent::Tag, "2"), "a.io/app:2");
        assert_eq!(replace(ImageComponent::Tag, &digest), format!("a.io/app@{digest}"));
    }
}
