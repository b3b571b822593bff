//! Bounds the calls in flight to one API server, and slows them when the server asks for that.

use std::time::Duration;

use http::HeaderMap;
use http::header::RETRY_AFTER;
use tokio::sync::Semaphore;

const CALLS: usize = 32;
/// Every push member's agent writes statuses to the hub, and together they must not crowd deliveries out.
const STATUS_WRITES: usize = 8;
const USUAL_PAUSE: Duration = Duration::from_secs(1);
/// The most that Kubernetes' own flow control asks for.
const LONGEST_PAUSE: Duration = Duration::from_secs(32);

pub(crate) struct Throttle {
    pub calls: Semaphore,
    pub status_writes: Semaphore,
}

impl Default for Throttle {
    fn default() -> Self {
        Self { calls: Semaphore::new(CALLS), status_writes: Semaphore::new(STATUS_WRITES) }
    }
}

/// How long a call that was answered with 429 keeps its place, so that none takes it.
pub(crate) fn pause_asked_by(headers: &HeaderMap) -> Duration {
    let seconds = headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    seconds.map_or(USUAL_PAUSE, Duration::from_secs).clamp(USUAL_PAUSE, LONGEST_PAUSE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_is_the_one_asked_for_within_bounds() {
        for (asked, seconds) in [("4", 4), ("0", 1), ("86400", 32), ("-1", 1), ("Fri, 25 Dec 2026 10:00:00 GMT", 1)] {
            let headers = HeaderMap::from_iter([(RETRY_AFTER, asked.parse().unwrap())]);
            assert_eq!(pause_asked_by(&headers).as_secs(), seconds, "{asked}");
        }
        assert_eq!(pause_asked_by(&HeaderMap::new()), USUAL_PAUSE);
    }
}
