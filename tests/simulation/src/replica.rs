//! One replica of the hub: the code that ships, less its Lease and its agents.

use std::sync::Arc;
use std::time::Duration;

use eskadra_fleet::controller::FailoverOptions;
use eskadra_fleet::failover;
use eskadra_hub::{Settings, Standby};
use eskadra_runtime::{Readiness, Task};
use eskadra_state::hub_record::HubRecord;
use eskadra_state::memory::Connection;
use eskadra_state::{Backend, Clock, Skips, State};

/// The defaults of `eskadra hub`.
pub const SETTINGS: Settings = Settings::new(
    FailoverOptions {
        settings: failover::Settings {
            failover_after: Duration::from_mins(5),
            grace: Duration::from_mins(10),
            fence_timeout: Duration::from_mins(10),
            settle: Duration::from_secs(50),
        },
        rate: 0.0,
    },
    Duration::from_secs(10),
    Duration::from_secs(15),
);

/// To drop it is to kill it, in the middle of whatever it does.
pub struct Replica {
    pub connection: Connection,
    standby: Arc<Standby>,
    _caches: Task,
    term: Option<Task>,
}

impl Replica {
    pub fn start(connection: Connection, clock: Clock) -> Self {
        let record = HubRecord { id: "hub".to_owned(), ..HubRecord::default() };
        let standby =
            Arc::new(Standby::new(State::new(Backend::Memory(connection.clone()), clock, &record, Skips::default())));
        let warm = standby.clone();
        Self { connection, standby, _caches: eskadra_runtime::spawn(async move { warm.keep_warm().await }), term: None }
    }

    /// Begins a term of leadership, which ends any that it has.
    #[must_use]
    pub fn lead(mut self, settings: Settings) -> Self {
        let standby = self.standby.clone();
        self.term = Some(eskadra_runtime::spawn(async move {
            standby.lead(settings, "the hub's cluster".into(), &Readiness::default(), async {}).await;
        }));
        self
    }
}
