//! The time that controllers go by.

use eskadra_api::Time;
use eskadra_api::rollout::Millis;
use k8s_openapi::jiff::Timestamp;
use tokio::time::Instant;

/// Timers are Tokio's, so a test that pauses its runtime sets them all.
#[derive(Clone, Copy)]
pub struct Clock {
    /// What the wall clock said at some moment. Without it, the system is asked.
    set: Option<(Timestamp, Instant)>,
}

impl Clock {
    pub const SYSTEM: Self = Self { set: None };

    /// A wall clock that moves with the runtime's timers.
    pub fn starting_at(time: Timestamp) -> Self {
        Self { set: Some((time, Instant::now())) }
    }

    pub fn timestamp(self) -> Timestamp {
        self.set.map_or_else(Timestamp::now, |(time, at)| time.checked_add(at.elapsed()).unwrap_or(Timestamp::MAX))
    }

    /// At the whole seconds that the API stores.
    pub fn now(self) -> Time {
        let now = self.timestamp();
        Time(Timestamp::from_second(now.as_second()).unwrap_or(now))
    }

    pub fn millis(self) -> Millis {
        self.timestamp().as_millisecond()
    }

    /// For what must not jump when the wall clock is set.
    pub fn instant(self) -> std::time::Instant {
        Instant::now().into_std()
    }
}
