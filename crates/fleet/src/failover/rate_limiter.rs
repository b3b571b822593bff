//! Caps the rate of evictions over the whole hub.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use eskadra_api::TemplateKey;

/// A slot that is not taken up for this long is void, or a late crowd could use theirs all at once.
const LATENESS: Duration = Duration::from_secs(5);

/// Each template that must wait is given a slot, so that it is reconciled once more, and not once for every slot before it.
pub struct RateLimiter {
    interval: Duration,
    next: Option<Instant>,
    slots: HashMap<TemplateKey, Instant>,
}

impl RateLimiter {
    /// A rate of 0 is no cap.
    pub fn new(per_second: f64) -> Self {
        let interval = Duration::try_from_secs_f64(per_second.recip()).unwrap_or_default();
        Self { interval, next: None, slots: HashMap::new() }
    }

    /// Lets a template go now, or says how long it must wait.
    pub fn admit(&mut self, template: &TemplateKey, now: Instant) -> Result<(), Duration> {
        let free = self.next.filter(|next| *next > now);
        let held = self.slots.remove(template).filter(|slot| now.saturating_duration_since(*slot) < LATENESS);
        if free.is_none() {
            self.slots.retain(|_, slot| now.saturating_duration_since(*slot) < LATENESS);
        }
        let slot = held.unwrap_or_else(|| {
            let slot = free.unwrap_or(now);
            self.next = slot.checked_add(self.interval);
            slot
        });
        if slot <= now {
            return Ok(());
        }
        self.slots.insert(template.clone(), slot);
        Err(slot - now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn those_that_wait_keep_their_places() {
        let (start, mut rate_limiter, mut open) = (Instant::now(), RateLimiter::new(0.5), RateLimiter::new(0.0));
        let key = |name: &str| TemplateKey::decode(&format!("apps/Deployment/shop/{name}")).unwrap();
        let mut wait = |name, second| {
            assert!(open.admit(&key(name), start).is_ok());
            rate_limiter.admit(&key(name), start + Duration::from_secs(second)).err().map_or(0, |left| left.as_secs())
        };
        assert_eq!([wait("a", 0), wait("b", 0), wait("c", 0), wait("b", 1), wait("b", 2)], [0, 2, 4, 1, 0]);
        assert_eq!([wait("d", 60), wait("c", 60)], [0, 2], "a slot that was missed is void");
    }
}
