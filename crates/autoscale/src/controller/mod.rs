//! Scales templates, by the load on their pods and by the clock, and looks after quotas. The scheduler divides a new
//! count as any other.

mod by_clock;
mod by_load;
mod quotas;
mod reports;
mod target;

use std::sync::Arc;
use std::time::Duration;

use eskadra_state::State;

pub use self::quotas::QuotaController;

/// Runs both kinds of autoscaler. `period` is how often agents measure.
pub async fn run_autoscalers(state: &Arc<State>, period: Duration) {
    tokio::join!(by_load::run(state, period), by_clock::run(state));
}
