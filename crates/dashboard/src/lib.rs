//! The dashboard's server. The page itself is in `web/`.
//!
//! One set of watches, [`Live`], serves all viewers, and each gets the part that the hub lets them list. All else is
//! asked of the hub with the viewer's own credentials, but for the Works and the revisions of a template that they may read.

mod actions;
mod approval;
mod assets;
mod authenticator;
mod details;
mod guard;
mod live;
mod planning;
mod problem;
mod stream;
mod tls;
mod viewer;
mod views;
mod workload;

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use eskadra_state::Skips;
use tokio::sync::Semaphore;

pub use self::authenticator::Authenticator;
pub use self::live::{Live, WatchScope};
pub use self::tls::{CertificateFiles, TlsListener};
pub use self::viewer::Viewer;

/// Of any request but a plan's.
const MAX_BODY: usize = 8 << 10;
/// Calls to the hub that one request makes side by side.
const CONCURRENCY: usize = 8;

struct Dashboard {
    authenticator: Authenticator,
    live: Arc<Live>,
    skips: Skips,
    /// A plan holds a copy of the hub in memory, so there is one at a time.
    planner: Arc<Semaphore>,
}

type Shared = State<Arc<Dashboard>>;

pub fn routes(authenticator: Authenticator, live: Arc<Live>, skips: Skips) -> Router {
    let dashboard = Arc::new(Dashboard { authenticator, live, skips, planner: Arc::new(Semaphore::new(1)) });
    Router::new()
        .route("/api/session", get(authenticator::describe).post(authenticator::redeem))
        .route("/api/live", get(stream::follow))
        .route("/api/details", get(details::show))
        .route("/api/approval", get(approval::show))
        .route("/api/action", post(actions::take))
        .route("/api/plan", post(planning::make).layer(DefaultBodyLimit::max(planning::MAX_BODY)))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .fallback(get(assets::serve))
        .layer(DefaultBodyLimit::max(MAX_BODY))
        .layer(axum::middleware::from_fn_with_state(dashboard.clone(), guard::guard))
        .with_state(dashboard)
}

/// It stays ready through an outage of the hub, so that it can tell of it.
async fn readiness(State(dashboard): Shared) -> (StatusCode, &'static str) {
    if dashboard.live.has_read_the_hub() {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "it has not read the hub yet\n")
    }
}
