//! Remembers how each Job and run-once Pod went from the member. The hub may not have heard yet that it had ended.

use std::collections::HashMap;

use eskadra_api::ApiKind;
use eskadra_runtime::Change;
use parking_lot::Mutex;

use super::copy::Copy;
use super::sighting::Sighting;

#[derive(Clone)]
pub(super) enum Departure {
    Ended(Box<Sighting>),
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
        let departure = match (change.old, change.new) {
            (_, Some(new)) if !new.deleting => return drop(departures.remove(work)),
            (Some(old), _) if run.has_ended => Departure::Ended(Sighting::of(kind, old).into()),
            // One that a list no longer has may have done anything since it was last seen.
            (Some(old), new) if !old.deleting && (new.is_some() || !change.listed) => Departure::Interrupted,
            _ => return,
        };
        departures.insert(work.to_owned(), (run.work_id.clone(), departure));
    }

    pub(super) fn of(&self, work: &str, id: &str) -> Option<Departure> {
        self.0.lock().get(work).filter(|(own, _)| own == id).map(|(_, departure)| departure.clone())
    }

    pub(super) fn forget(&self, work: &str) {
        self.0.lock().remove(work);
    }
}
