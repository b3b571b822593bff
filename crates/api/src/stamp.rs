//! When a Work's manifest was written. Its copy carries the same mark, so an agent can tell a Work that has gone back in
//! time, as after a restore of the hub.

use std::fmt;

use crate::work::Work;
use crate::{MetaExt, ObjectMeta, annotation};

/// In milliseconds since 1970. As text it is `written`, and then a comma and `revised` if that differs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    written: i64,
    /// When more than its replicas and metadata last changed. So scaling an outdated manifest does not make it new.
    revised: i64,
}

impl Stamp {
    pub fn parse(text: &str) -> Option<Self> {
        let (written, revised) = text.split_once(',').unwrap_or((text, text));
        Some(Self { written: written.parse().ok()?, revised: revised.parse().ok()? })
    }

    pub fn of(metadata: &ObjectMeta) -> Option<Self> {
        metadata.get(annotation::WRITTEN)
    }

    pub fn revised_at(self) -> i64 {
        self.revised
    }

    /// For a first manifest whose content is older than its Work.
    pub fn backdated(self, revised: i64) -> Self {
        Self { revised: revised.min(self.written), ..self }
    }

    /// It rises even if the clock does not.
    pub fn after(last: Option<Self>, now: i64, is_revision: bool) -> Self {
        let written = last.map_or(now, |last| now.max(last.written.saturating_add(1)));
        Self { written, revised: last.filter(|_| !is_revision).map_or(written, |last| last.revised) }
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { written, revised } = self;
        if written == revised { write!(f, "{written}") } else { write!(f, "{written},{revised}") }
    }
}

impl Work {
    /// Whether the copy came from a later version of the Work than this one.
    pub fn is_older_than(&self, copy: Option<Stamp>) -> bool {
        self.was_written_before(copy) || self.lacks_a_revision_of(copy)
    }

    pub fn was_written_before(&self, copy: Option<Stamp>) -> bool {
        Stamp::of(&self.metadata).zip(copy).is_some_and(|(work, copy)| work.written < copy.written)
    }

    pub fn lacks_a_revision_of(&self, copy: Option<Stamp>) -> bool {
        Stamp::of(&self.metadata).zip(copy).is_some_and(|(work, copy)| work.revised < copy.revised)
    }

    /// Whether the copy was delivered anew after this Work's deletion, which a restore has brought back.
    pub fn was_deleted_before(&self, copy: Option<Stamp>) -> bool {
        let deleted = self.metadata.deletion_timestamp.as_ref().map(|at| at.0.as_millisecond());
        self.is_older_than(copy) && deleted.zip(copy).is_some_and(|(deleted, copy)| deleted < copy.written)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn work(stamp: &str, deleted: Option<&str>) -> Work {
        let metadata = json!({"annotations": {annotation::WRITTEN: stamp}, "deletionTimestamp": deleted});
        serde_json::from_value(json!({"metadata": metadata, "spec": {}})).unwrap()
    }

    #[test]
    fn it_rises_whatever_the_clock_says_and_a_scale_keeps_the_revision() {
        let mut last = None;
        let texts = [(50, false), (40, true), (60, false), (70, false), (80, true)].map(|(now, is_revision)| {
            let text = Stamp::after(last, now, is_revision).to_string();
            last = Stamp::parse(&text);
            text
        });
        assert_eq!(texts, ["50", "51", "60,51", "70,51", "80"]);
    }

    #[test]
    fn a_work_that_was_only_scaled_is_still_behind_a_later_revision() {
        let is_behind = |copy| work("90,50", None).is_older_than(Stamp::parse(copy));
        assert_eq!(["90,50", "70,50", "91,50", "60", "soon"].map(is_behind), [false, false, true, true, false]);
    }

    #[test]
    fn a_removal_holds_for_any_copy_from_before_it() {
        let is_void = |copy| work("1000", Some("1970-01-01T00:00:05Z")).was_deleted_before(Stamp::parse(copy));
        assert_eq!(["1000", "3000", "6000"].map(is_void), [false, false, true]);
    }
}
