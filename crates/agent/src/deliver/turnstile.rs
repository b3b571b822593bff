//! Lets only a few namespaces be removed at once.
//!
//! Each removal lists every kind in the member, so a burst of them would take all the places that new Works need.

use std::collections::BTreeSet;

const PLACES: usize = 4;

/// By the names of Works.
#[derive(Default)]
pub(super) struct Turnstile {
    inside: BTreeSet<String>,
    waiting: BTreeSet<String>,
}

impl Turnstile {
    /// One that is turned away is named by a later [`Self::leave`].
    pub(super) fn enter(&mut self, work: &str) -> bool {
        let has_place = self.inside.len() < PLACES || self.inside.contains(work);
        if has_place { &mut self.inside } else { &mut self.waiting }.insert(work.to_owned());
        has_place
    }

    /// For the end of any turn. Returns the Work that gets the place, and must have a turn.
    pub(super) fn leave(&mut self, work: &str) -> Option<String> {
        let next = self.inside.remove(work).then(|| self.waiting.pop_first())??;
        self.inside.insert(next.clone());
        Some(next)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_is_handed_on_even_by_one_that_no_longer_needs_it() {
        let mut turnstile = Turnstile::default();
        let entered = ["a", "b", "c", "d", "e", "f"].map(|work| turnstile.enter(work));
        assert_eq!(entered, [true, true, true, true, false, false]);
        assert_eq!(turnstile.leave("e"), None);
        assert_eq!(turnstile.leave("a").as_deref(), Some("e"));
        assert_eq!(turnstile.leave("e").as_deref(), Some("f"));
        assert!(turnstile.enter("f") && !turnstile.enter("g"));
    }
}
