//! Sends a browser its view, and again whenever that changes.
//!
//! A view is made only when the connection can take it, so a slow browser skips versions and has no queue.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Query, State};
use axum::response::IntoResponse;
use axum::response::sse::{Event, Sse};
use futures::StreamExt;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::authenticator::SignedIn;
use super::viewer::Visible;
use super::views::{self, Params};
use super::{Dashboard, Shared, Viewer};

/// Changes that follow each other more closely than this make one view.
const GAP: Duration = Duration::from_millis(250);
/// A viewer's rights can change while the fleet does not.
const RECHECK: Duration = Duration::from_secs(5);
/// The page takes a longer silence for a lost connection.
const PULSE: Duration = Duration::from_secs(2);

struct Follower {
    dashboard: Arc<Dashboard>,
    viewer: Arc<Viewer>,
    params: Params,
    changes: watch::Receiver<()>,
    last: Option<Value>,
}

impl Follower {
    async fn next(&mut self) -> Value {
        let live = &self.dashboard.live;
        loop {
            if self.last.is_some() {
                sleep(GAP).await;
                let _ = timeout(RECHECK, self.changes.changed()).await;
            }
            while !live.has_read_the_hub() {
                sleep(GAP).await;
            }
            self.changes.mark_unchanged();
            let message = match views::make(Visible { viewer: &self.viewer, live }, &self.params).await {
                Ok(view) => json!({"view": view}),
                Err(problem) => json!({"problem": {"status": problem.status.as_u16(), "message": problem.message}}),
            };
            if self.last.as_ref() != Some(&message) {
                return self.last.insert(message).clone();
            }
        }
    }
}

pub(super) async fn follow(
    State(dashboard): Shared,
    SignedIn(viewer): SignedIn,
    Query(params): Query<Params>,
) -> impl IntoResponse {
    let live = dashboard.live.clone();
    let follower = Follower { changes: live.changes(), dashboard, viewer, params, last: None };
    let views = futures::stream::unfold(follower, |mut stream| async move { Some((stream.next().await, stream)) });
    let pulses = futures::stream::unfold((live, Duration::ZERO), |(live, pause)| async move {
        sleep(pause).await;
        Some((json!({"pulse": {"stale": live.staleness(), "limits": live.limits()}}), (live, PULSE)))
    });
    let events = futures::stream::select(pulses, views)
        .map(|message| Ok::<_, Infallible>(Event::default().data(message.to_string())));
    // Or nginx would hold the events back.
    ([("x-accel-buffering", "no")], Sse::new(events))
}
