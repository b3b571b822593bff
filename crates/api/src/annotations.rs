//! The `eskadra.dev/` annotations that users write on policies and templates, and the values that they may have.

use crate::condition::quoted;
use crate::keys::annotation::{
    DEFERRED, DRIFT, FAILOVER_AFTER, FENCE_TIMEOUT, INCLUDE_NAMESPACES, KEEP_TOGETHER, LEFT_BEHIND, MOVE,
    REPLICA_STATUS, UNSCHEDULABLE_AFTER,
};
use crate::{MetaExt, ObjectMeta, names};

#[derive(Clone, Copy, PartialEq)]
pub enum Bearer {
    Policy,
    ClusterPolicy,
    Template,
    Other,
}

enum Values {
    Words(&'static [&'static str]),
    Duration,
    DurationOrNever,
    Namespaces,
}

const ALL: &[Bearer] = &[Bearer::Policy, Bearer::ClusterPolicy, Bearer::Template];
const KNOWN: [(&str, &[Bearer], Values); 9] = [
    (DRIFT, ALL, Values::Words(&["Correct", "Report"])),
    (MOVE, ALL, Values::Words(&["Directly", "Gracefully"])),
    (UNSCHEDULABLE_AFTER, ALL, Values::Duration),
    (FAILOVER_AFTER, ALL, Values::DurationOrNever),
    (FENCE_TIMEOUT, ALL, Values::DurationOrNever),
    (KEEP_TOGETHER, &[Bearer::Policy, Bearer::ClusterPolicy], Values::Words(&["true", "false"])),
    (INCLUDE_NAMESPACES, &[Bearer::ClusterPolicy], Values::Namespaces),
    (REPLICA_STATUS, &[Bearer::Template], Values::Words(&["Sum", "PerCluster"])),
    (LEFT_BEHIND, &[Bearer::Template], Values::Words(&["Keep", "Delete"])),
];

impl Values {
    /// What the value should have been, if it is none of these.
    fn expected(&self, value: &str) -> Option<String> {
        let is_duration = || humantime::parse_duration(value).is_ok();
        match self {
            Self::Words(words) => (!words.contains(&value)).then(|| words.join(" or ")),
            Self::Duration => (!is_duration()).then(|| "a duration, such as 90s".to_owned()),
            Self::DurationOrNever => (value != "never" && !is_duration()).then(|| "a duration, or never".to_owned()),
            Self::Namespaces => (!listed(value).all(names::is_label)).then(|| "names, with commas between".to_owned()),
        }
    }
}

pub fn listed(value: &str) -> impl Iterator<Item = &str> {
    value.split(',').map(str::trim)
}

fn ours(metadata: &ObjectMeta) -> impl Iterator<Item = (&String, &String)> {
    metadata.annotations.iter().flatten().filter(|(key, _)| key.starts_with("eskadra.dev/") && *key != DEFERRED)
}

/// What is wrong with each of them.
pub fn annotation_flaws(metadata: &ObjectMeta, bearer: Bearer) -> Vec<String> {
    let flaw = |(key, value): (&String, &String)| match KNOWN.iter().find(|(known, ..)| known == key) {
        None => Some(format!("{key} is unknown")),
        Some((_, bearers, _)) if !bearers.contains(&bearer) => Some(format!("{key} is not for this kind")),
        Some((.., values)) => Some(format!("{key} must be {}, not {}", values.expected(value)?, quoted(value))),
    };
    ours(metadata).filter_map(flaw).collect()
}

/// Copies those that later stages go by. A mistyped key or value leaves the last one in force, so that it changes nothing.
pub fn hand_down(binding: &mut ObjectMeta, template: &ObjectMeta, policy: &ObjectMeta) {
    let has_unknown_key =
        ours(template).chain(ours(policy)).any(|(key, _)| KNOWN.iter().all(|(known, ..)| known != key));
    for (key, bearers, values) in KNOWN.iter().filter(|(_, bearers, _)| bearers.contains(&Bearer::Policy)) {
        let asked = template.annotation(key).filter(|_| bearers.contains(&Bearer::Template)).or(policy.annotation(key));
        if binding.annotation(key).is_none() || asked.map_or(!has_unknown_key, |value| values.expected(value).is_none())
        {
            binding.set_annotation(key, asked);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(key: &str, value: &str) -> ObjectMeta {
        let mut metadata = ObjectMeta::default();
        metadata.set_annotation(key, Some(value));
        metadata
    }

    #[test]
    fn a_mistake_is_named() {
        let flaws = |key, value| annotation_flaws(&with(key, value), Bearer::Policy).concat();
        assert_eq!(flaws(KEEP_TOGETHER, "yes"), "eskadra.dev/keep-together must be true or false, not \"yes\"");
        assert_eq!(flaws("eskadra.dev/keep-togther", "true"), "eskadra.dev/keep-togther is unknown");
        assert_eq!(flaws(INCLUDE_NAMESPACES, "kube-system"), "eskadra.dev/include-namespaces is not for this kind");
        assert_eq!(flaws(FENCE_TIMEOUT, "never") + &flaws("example.com/other", ""), "");
    }

    #[test]
    fn a_mistyped_key_or_value_leaves_the_last_in_force() {
        let mut binding = ObjectMeta::default();
        let edits =
            [(KEEP_TOGETHER, "true"), (KEEP_TOGETHER, "ture"), ("eskadra.dev/keep-togther", "true"), ("other", "")];
        let in_force = edits.map(|(key, value)| {
            hand_down(&mut binding, &with(KEEP_TOGETHER, "false"), &with(key, value));
            binding.annotation(KEEP_TOGETHER) == Some("true")
        });
        assert_eq!(in_force, [true, true, true, false]);
    }
}
