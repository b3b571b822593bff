//! Answers that are kept for a short while, so that a burst of requests asks once.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::time::Instant;

/// A right that is taken away, or a credential that is replaced, serves for this long at most.
pub(crate) const TRUSTED_FOR: Duration = Duration::from_secs(10);
/// At this many, all are dropped and asked for again.
const MAX_ANSWERS: usize = 10_000;

pub(crate) struct Memo<T>(Mutex<Answers<T>>);

struct Answers<T> {
    /// Each with the time at which it was asked. Those who ask meanwhile wait for it.
    by_question: HashMap<String, (Instant, Arc<OnceCell<T>>)>,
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
        self.get_newer(None, question, ask).await
    }

    /// The same, but no answer will do that was asked for before `since`.
    pub(crate) async fn get_newer<E>(
        &self,
        since: Option<Instant>,
        question: String,
        ask: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let answer = {
            let Answers { by_question, swept_at } = &mut *self.0.lock();
            if by_question.len() >= MAX_ANSWERS {
                by_question.clear();
            } else if swept_at.elapsed() > TRUSTED_FOR {
                by_question.retain(|_, (at, _)| at.elapsed() < TRUSTED_FOR);
                *swept_at = Instant::now();
            }
            let unasked = || (Instant::now(), Arc::default());
            let known = by_question.entry(question).or_insert_with(unasked);
            if known.0.elapsed() >= TRUSTED_FOR || Some(known.0) < since {
                *known = unasked();
            }
            known.1.clone()
        };
        answer.get_or_try_init(|| ask).await.cloned()
    }
}
