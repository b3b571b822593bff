//! Answers that are kept for a short while, so that a burst of requests asks once.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// A right that is taken away, or a credential that is replaced, serves for this long at most.
pub(crate) const TRUSTED_FOR: Duration = Duration::from_secs(10);
/// At this many, all are dropped and asked for again.
const MAX_ANSWERS: usize = 10_000;

pub(crate) struct Memo<T>(Mutex<Answers<T>>);

struct Answers<T> {
    by_question: HashMap<String, (Instant, T)>,
    swept_at: Instant,
}

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(Mutex::new(Answers { by_question: HashMap::new(), swept_at: Instant::now() }))
    }
}

impl<T: Clone> Memo<T> {
    /// An error is not kept.
    pub(crate) async fn get<E>(&self, question: String, ask: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        let known = self.0.lock().by_question.get(&question).cloned();
        if let Some((_, answer)) = known.filter(|(at, _)| at.elapsed() < TRUSTED_FOR) {
            return Ok(answer);
        }
        let (asked_at, answer) = (Instant::now(), ask.await?);
        let Answers { by_question, swept_at } = &mut *self.0.lock();
        if by_question.len() >= MAX_ANSWERS {
            by_question.clear();
        } else if swept_at.elapsed() > TRUSTED_FOR {
            by_question.retain(|_, (at, _)| at.elapsed() < TRUSTED_FOR);
            *swept_at = asked_at;
        }
        by_question.insert(question, (asked_at, answer.clone()));
        Ok(answer)
    }
}
