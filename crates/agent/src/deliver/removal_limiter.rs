//! Lets only a few namespaces be removed at once.
//!
//! Each removal lists every kind in the member, so a burst of them would take all the places that new Works need.

use std::collections::BTreeSet;

const PLACES: usize = 4;

/// By the names of Works.
#[derive(Default)]
pub(super) struct RemovalLimiter {
    running: BTreeSet<String>,
    waiting: BTreeSet<String>,
}

impl RemovalLimiter {
    /// One that is turned away is named by a later [`Self::finish`].
    pub(super) fn try_start(&mut self, work: &str) -> bool {
        let has_place = self.running.len() < PLACES || self.running.contains(work);
        if has_place { &mut self.running } else { &mut self.waiting }.insert(work.to_owned());
        has_place
    }

    /// For the end of any reconcile. Returns the Work that gets the place, which must be queued.
    pub(super) fn finish(&mut self, work: &str) -> Option<String> {
        let next = self.running.remove(work).then(|| self.waiting.pop_first())??;
        self.running.insert(next.clone());
        Some(next)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_is_handed_on_even_by_one_that_no_longer_needs_it() {
        let mut removal_limiter = RemovalLimiter::default();
        let started = ["a", "b", "c", "d", "e", "f"].map(|work| removal_limiter.try_start(work));
        assert_eq!(started, [true, true, true, true, false, false]);
        assert_eq!(removal_limiter.finish("e"), None);
        assert_eq!(removal_limiter.finish("a").as_deref(), Some("e"));
        assert_eq!(removal_limiter.finish("e").as_deref(), Some("f"));
        assert!(removal_limiter.try_start("f") && !removal_limiter.try_start("g"));
    }
}
