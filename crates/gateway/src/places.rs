//! Bounds what runs at once, so that one user takes neither all the memory nor all the places.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use http::StatusCode;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use crate::problem::Problem;

const CHUNK_BYTES: usize = 256 << 10;
/// For a caller to read a large reply.
const READING_TIME: Duration = Duration::from_secs(60);

pub(crate) struct Places {
    /// What they are for.
    name: &'static str,
    for_each: usize,
    all: Arc<Semaphore>,
    by_user: Mutex<HashMap<String, Arc<Semaphore>>>,
}

pub(crate) struct Place(#[expect(dead_code, reason = "they are held")] [OwnedSemaphorePermit; 2]);

impl Places {
    pub(crate) fn new(name: &'static str, for_each: usize, for_all: usize) -> Self {
        Self { name, for_each, all: Arc::new(Semaphore::new(for_all)), by_user: Mutex::default() }
    }

    fn of(&self, user: &str) -> Arc<Semaphore> {
        let mut by_user = self.by_user.lock();
        if !by_user.contains_key(user) {
            by_user.retain(|_, places| Arc::strong_count(places) > 1);
        }
        by_user.entry(user.to_owned()).or_insert_with(|| Arc::new(Semaphore::new(self.for_each))).clone()
    }

    fn are_taken(&self) -> Problem {
        let message = format!("too many {} at once; one user may have {}", self.name, self.for_each);
        Problem::new(StatusCode::TOO_MANY_REQUESTS, message)
    }

    /// For what ends soon.
    pub(crate) async fn wait(&self, user: &str) -> Result<Place, Problem> {
        let users = self.of(user).acquire_owned().await.map_err(|_| self.are_taken())?;
        Ok(Place([users, self.all.clone().acquire_owned().await.map_err(|_| self.are_taken())?]))
    }

    /// For what may last.
    pub(crate) fn take(&self, user: &str) -> Result<Place, Problem> {
        let users = self.of(user).try_acquire_owned().map_err(|_| self.are_taken())?;
        Ok(Place([users, self.all.clone().try_acquire_owned().map_err(|_| self.are_taken())?]))
    }
}

impl Place {
    /// A large reply keeps its place until it is read, or has been left unread for too long.
    pub(crate) fn hand_over(self, reply: String) -> Body {
        if reply.len() <= CHUNK_BYTES {
            return reply.into();
        }
        let (sender, mut chunks) = mpsc::channel(1);
        let mut unread = reply.len();
        tokio::spawn(tokio::time::timeout(READING_TIME, async move {
            let _held = self;
            for chunk in reply.as_bytes().chunks(CHUNK_BYTES) {
                sender.send(Bytes::copy_from_slice(chunk)).await.ok()?;
            }
            Some(())
        }));
        Body::from_stream(futures::stream::poll_fn(move |context| {
            chunks.poll_recv(context).map(|chunk| {
                unread -= chunk.as_ref().map_or(0, Bytes::len);
                chunk.map(Ok).or((unread > 0).then_some(Err("it was not read in time")))
            })
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_user_leaves_places_for_another() {
        let places = Places::new("lists", 2, 3);
        let held = ["a", "a", "a", "b", "c"].map(|user| places.take(user).ok());
        assert_eq!(held.each_ref().map(Option::is_some), [true, true, false, true, false]);
        drop(held);
        assert!(places.take("a").is_ok());
    }
}
