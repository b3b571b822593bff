//! One cluster's free capacity, less what is reserved for replicas that its summary does not count yet.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use eskadra_api::TemplateKey;
use eskadra_api::capacity::FreeCapacity;
use eskadra_api::cluster::Cluster;

use super::needs::Needs;
use crate::Offer;

pub(super) const LONGEST_RESERVATION: Duration = Duration::from_secs(5 * 60);
/// A summary that arrives this soon after the news of some pods may have been made before them.
const IN_FLIGHT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Reservations {
    /// One for each time that a share grew, oldest first.
    by_template: BTreeMap<TemplateKey, Vec<Reservation>>,
    /// With the reservations taken out.
    offer: Option<Offer>,
    /// The Cluster's version that `offer` was made from; `None` once a reservation has ended.
    version: Option<Option<String>>,
    summary: Option<FreeCapacity>,
}

#[derive(Clone)]
struct Reservation {
    needs: Arc<Needs>,
    count: u32,
    since: Instant,
    /// When its pods were known to exist.
    started: Option<Instant>,
}

impl Reservations {
    pub(super) fn offer(&self) -> Option<&Offer> {
        self.offer.as_ref()
    }

    /// Brings the offer up to date.
    pub(super) fn follow(&mut self, cluster: &Cluster, now: Instant) {
        if self.version.as_ref() == Some(&cluster.metadata.resource_version) {
            return;
        }
        if self.summary != cluster.status.free_capacity {
            self.summary.clone_from(&cluster.status.free_capacity);
            self.keep(|reservation| reservation.started.is_none_or(|at| now < at + IN_FLIGHT));
        }
        let mut offer = Offer::of(cluster);
        self.by_template
            .values()
            .flatten()
            .for_each(|reservation| _ = offer.take(&reservation.needs.demand, reservation.count));
        (self.offer, self.version) = (Some(offer), Some(cluster.metadata.resource_version.clone()));
    }

    pub(super) fn reserve(&mut self, key: &TemplateKey, needs: &Arc<Needs>, count: u32, now: Instant) {
        self.by_template.entry(key.clone()).or_default().push(Reservation {
            needs: needs.clone(),
            count,
            since: now,
            started: None,
        });
        if let Some(offer) = &mut self.offer {
            offer.take(&needs.demand, count);
        }
    }

    /// Gives back the replicas that were added last.
    pub(super) fn release(&mut self, key: &TemplateKey, mut count: u32) {
        let Some(by_template) = self.by_template.get_mut(key).filter(|_| count > 0) else { return };
        for reservation in by_template.iter_mut().rev() {
            let freed = reservation.count.min(count);
            (reservation.count, count) = (reservation.count - freed, count - freed);
        }
        by_template.retain(|reservation| reservation.count > 0);
        if by_template.is_empty() {
            self.by_template.remove(key);
        }
        self.version = None;
    }

    /// Notes that all but the `missing` newest replicas have their pods.
    pub(super) fn started(&mut self, key: &TemplateKey, mut missing: u32, now: Instant) {
        let Some(by_template) = self.by_template.get_mut(key) else { return };
        for at in (0..by_template.len()).rev() {
            let reservation = &mut by_template[at];
            let awaited = reservation.count.min(missing);
            missing -= awaited;
            if reservation.started.is_none() && awaited < reservation.count {
                let rest = (awaited > 0).then(|| Reservation { count: awaited, ..reservation.clone() });
                (reservation.count, reservation.started) = (reservation.count - awaited, Some(now));
                by_template.splice(at + 1..at + 1, rest);
            }
        }
    }

    /// If two reports have been due since its pods were made, they changed too little to be worth one. Returns whether
    /// any reservation is left.
    pub(super) fn expire(&mut self, report_period: Duration, now: Instant) -> bool {
        let is_counted =
            |at| now.saturating_duration_since(at) > report_period.saturating_mul(2).saturating_add(2 * IN_FLIGHT);
        self.keep(|reservation| {
            now < reservation.since + LONGEST_RESERVATION && !reservation.started.is_some_and(is_counted)
        });
        !self.by_template.is_empty()
    }

    fn keep(&mut self, is_needed: impl Fn(&Reservation) -> bool) {
        self.by_template.retain(|_, by_template| {
            if by_template.extract_if(.., |reservation| !is_needed(reservation)).count() > 0 {
                self.version = None;
            }
            !by_template.is_empty()
        });
    }
}
