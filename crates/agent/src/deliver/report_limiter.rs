//! Slows the reports of a copy whose counters keep moving, as when its pods turn ready one at a time.

use std::time::Duration;

use eskadra_api::work::{ManifestStatus, WorkStatus};
use tokio::time::Instant;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);

/// When progress was last reported, and how long the next report waits.
#[derive(Clone, Copy)]
pub(super) struct ReportLimiter {
    reported_at: Instant,
    pause: Duration,
}

impl ReportLimiter {
    /// Each report that follows closely on another doubles the pause.
    pub(super) fn after(last: Option<Self>, now: Instant) -> Self {
        let doubled = last.filter(|last| !last.has_lapsed(now)).map(|last| (last.pause * 2).min(LONGEST_PAUSE));
        Self { reported_at: now, pause: doubled.unwrap_or(FIRST_PAUSE) }
    }

    pub(super) fn wait(self, now: Instant) -> Option<Duration> {
        Some((self.reported_at + self.pause).duration_since(now)).filter(|wait| !wait.is_zero())
    }

    pub(super) fn has_lapsed(self, now: Instant) -> bool {
        now > self.reported_at + self.pause * 2
    }
}

/// Whether nothing differs but the copies' own status: no condition, no health, and nothing that was applied.
pub(super) fn is_mere_progress(old: &WorkStatus, new: &WorkStatus) -> bool {
    fn standing(status: &ManifestStatus) -> impl PartialEq {
        (&status.identifier, status.health, &status.applied_digest, &status.causes)
    }
    old.conditions == new.conditions
        && old.manifest_statuses.iter().map(standing).eq(new.manifest_statuses.iter().map(standing))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn steady_progress_is_reported_ever_less_often_and_a_lull_starts_afresh() {
        let (start, mut report_limiter, mut reported) = (Instant::now(), None::<ReportLimiter>, Vec::new());
        for second in (0..=31).chain(60..=63) {
            let now = start + Duration::from_secs(second);
            if report_limiter.and_then(|report_limiter| report_limiter.wait(now)).is_none() {
                report_limiter = Some(ReportLimiter::after(report_limiter, now));
                reported.push(second);
            }
        }
        assert_eq!(reported, [0, 1, 3, 7, 15, 23, 31, 60, 61, 63]);
    }

    #[test]
    fn a_change_of_health_or_of_manifest_is_more_than_progress() {
        let status = |ready: u8, health: &str, digest: &str| -> WorkStatus {
            let identifier = json!({"ordinal": 0, "version": "v1", "kind": "Kind", "resource": "kinds", "name": "web"});
            let manifest_status = json!({"identifier": identifier, "health": health, "appliedDigest": digest, "status": {"ready": ready}});
            serde_json::from_value(json!({"manifestStatuses": [manifest_status]})).unwrap()
        };
        let old = status(1, "Unhealthy", "a");
        assert!(is_mere_progress(&old, &status(2, "Unhealthy", "a")));
        for new in [status(2, "Healthy", "a"), status(1, "Unhealthy", "b"), WorkStatus::default()] {
            assert!(!is_mere_progress(&old, &new));
        }
    }
}
