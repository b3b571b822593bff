//! Remembers the Works whose copies this agent has removed. No deletion is ever undone, so a live Work with the UID of
//! one has come back with a restore of the hub.

use std::collections::{HashMap, VecDeque};
use std::hash::BuildHasher;

use eskadra_api::stamp::Stamp;

/// Some 0.6 MiB when it is full.
const CAPACITY: usize = 10_000;

#[derive(Default)]
pub(super) struct RemovedWorks {
    /// By a hash of the UID.
    last_stamps: HashMap<u64, Stamp>,
    oldest_first: VecDeque<u64>,
}

impl RemovedWorks {
    pub(super) fn note(&mut self, uid: &str, last_stamp: Stamp) {
        let hash = self.hash(uid);
        if self.last_stamps.insert(hash, last_stamp).is_some() {
            return;
        }
        self.oldest_first.push_back(hash);
        if self.oldest_first.len() > CAPACITY
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.last_stamps.remove(&oldest);
        }
    }

    pub(super) fn forget(&mut self, uid: &str) {
        self.last_stamps.remove(&self.hash(uid));
    }

    /// Whether a Work was removed, and has had no revision since.
    pub(super) fn has_come_back(&self, uid: &str, stamp: Stamp) -> bool {
        self.last_stamps.get(&self.hash(uid)).is_some_and(|last| stamp.revised_at() <= last.revised_at())
    }

    fn hash(&self, uid: &str) -> u64 {
        self.last_stamps.hasher().hash_one(uid)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_later_revision_ends_a_removal_and_the_oldest_are_forgotten() {
        let (stamp, mut removed) = (|text| Stamp::parse(text).unwrap(), RemovedWorks::default());
        removed.note("first", stamp("70,50"));
        let has_come_back = |text| removed.has_come_back("first", stamp(text));
        assert_eq!(["40", "70,50", "90,50", "90"].map(has_come_back), [true, true, true, false]);
        assert!(!removed.has_come_back("another", stamp("40")));

        (0..CAPACITY).for_each(|number| removed.note(&format!("uid-{number}"), stamp("50")));
        assert!(!removed.has_come_back("first", stamp("40")) && removed.has_come_back("uid-0", stamp("40")));
    }
}
