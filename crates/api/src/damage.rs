//! Checks the records that Eskadra keeps in the annotations of bindings and Works. One that cannot be read stops
//! what depends on it, since to take it for absent would release a held change or remove a copy that is in use.

use serde::de::DeserializeOwned;

use crate::binding::{Binding, LastDecision, TargetCluster};
use crate::eviction::History;
use crate::keys::annotation;
use crate::placement::Placement;
use crate::rollout::RolloutState;
use crate::selector::ResourceSelector;
use crate::stamp::Stamp;
use crate::work::{Removal, Work};
use crate::{MetaExt, ObjectMeta, StringMap, TemplateKey};

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("its annotation {annotation} is damaged; put its value back, or delete it to go on without")]
pub struct Damage {
    pub annotation: &'static str,
}

type Check = (&'static str, fn(&str) -> bool);

fn is_json<T: DeserializeOwned>(text: &str) -> bool {
    serde_json::from_str::<T>(text).is_ok()
}

fn is_key(text: &str) -> bool {
    TemplateKey::decode(text).is_some()
}

const OF_BINDINGS: [Check; 5] = [
    (annotation::ROLLOUT, is_json::<RolloutState>),
    (annotation::DECISION, is_json::<LastDecision>),
    (annotation::EVICTIONS, is_json::<History>),
    (annotation::FOUND_IN, is_json::<Vec<TargetCluster>>),
    (annotation::APPLIED_PLACEMENT, is_json::<Option<Placement>>),
];

const OF_WORKS: [Check; 9] = [
    (annotation::TEMPLATE, is_key),
    (annotation::REMOVE, |text| Removal::parse(text).is_some()),
    (annotation::WRITTEN, |text| Stamp::parse(text).is_some()),
    (annotation::REPLICAS, |text| text.parse::<i32>().is_ok_and(|count| count >= 0)),
    (annotation::SCALES, is_key),
    (annotation::DEPENDENCIES, is_json::<Vec<ResourceSelector>>),
    (annotation::PODS, is_json::<Vec<StringMap>>),
    (annotation::AFTER, is_json::<Vec<String>>),
    (annotation::CONFIGURATION, is_json::<StringMap>),
];

fn check(metadata: &ObjectMeta, checks: &[Check]) -> Result<(), Damage> {
    let failed = checks.iter().find(|(key, is_sound)| metadata.annotation(key).is_some_and(|text| !is_sound(text)));
    failed.map_or(Ok(()), |(annotation, _)| Err(Damage { annotation }))
}

impl Binding {
    pub fn check_records(&self) -> Result<(), Damage> {
        check(&self.metadata, &OF_BINDINGS)
    }
}

impl Work {
    /// Those that say whether its copy may go come first.
    pub fn check_records(&self) -> Result<(), Damage> {
        check(&self.metadata, &OF_WORKS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_record_is_named_when_it_is_damaged() {
        assert_eq!((Binding::default().check_records(), Work::default().check_records()), (Ok(()), Ok(())));
        for (annotation, _) in OF_BINDINGS {
            let mut binding = Binding::default();
            binding.metadata.set_annotation(annotation, Some("junk"));
            assert_eq!(binding.check_records(), Err(Damage { annotation }));
        }
        for (annotation, _) in OF_WORKS {
            let mut work = Work::default();
            work.metadata.set_annotation(annotation, Some("junk"));
            assert_eq!(work.check_records(), Err(Damage { annotation }));
            assert!(annotation != annotation::TEMPLATE || !work.removal_is_meant());
        }
    }
}
