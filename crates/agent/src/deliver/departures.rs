//! Remembers how each Job and run-once Pod went from the member. The hub may not have heard yet that it had ended.

use std::collections::HashMap;

use eskadra_api::ApiKind;
use eskadra_state::Change;
use parking_lot::Mutex;

use super::copy::Copy;
use super::observed::ObservedCopy;

#[derive(Clone)]
pub(super) enum Departure {
    Ended(Box<ObservedCopy>),
    /// It was seen to be deleted before its end.
    Interrupted,
}

/// By the name of their Work, with its permanent ID.
#[derive(Default)]
pub(super) struct Departures(Mutex<HashMap<String, (String, Departure)>>);

impl Departures {
    pub(super) fn note(&self, kind: &ApiKind, work: &str, change: &Change<Copy>) {
        let Some(run) = change.versions().find_map(|copy| copy.run.as_ref()) else { return };
        let mut departures = self.0.lock();
        let is_another = change.new.is_some_and(|new| change.old.is_none_or(|old| old.uid != new.uid));
        if is_another {
            departures.remove(work);
        }
        let Some(old) = change.old.filter(|_| !is_another) else { return };
        let is_ended_still = change.new.and_then(|new| new.run.as_ref()).is_some_and(|run| run.has_ended);
        // One that a list no longer has may have done anything since it was last seen.
        let is_seen_to_go = change.new.map_or(!change.listed, |new| new.deleting);
        // An end is final, though an eviction or a deletion takes its signs away.
        let departure = if run.has_ended && !is_ended_still {
            Departure::Ended(ObservedCopy::of(kind, old).into())
        } else if !run.has_ended && is_seen_to_go && !departures.contains_key(work) {
            Departure::Interrupted
        } else {
            return;
        };
        departures.insert(work.to_owned(), (run.work_id.clone(), departure));
    }

    pub(super) fn of(&self, work: &str, id: &str) -> Option<Departure> {
        self.0.lock().get(work).filter(|(seen_id, _)| seen_id == id).map(|(_, departure)| departure.clone())
    }

    pub(super) fn forget(&self, work: &str) {
        self.0.lock().remove(work);
    }
}
