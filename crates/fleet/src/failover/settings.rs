//! The times that failover goes by: the hub's, unless a policy or template has its own.

use std::time::Duration;

use eskadra_api::annotation::{FAILOVER_AFTER, FENCE_TIMEOUT};
use eskadra_api::{MetaExt, ObjectMeta};

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// How long a member may be not Ready before workloads with `failover.cluster` leave it.
    pub failover_after: Duration,
    /// The longest wait for a healthy replacement, for a task that names none.
    pub grace: Duration,
    /// The longest wait of `Directly` for the old copy to be gone.
    pub fence_timeout: Duration,
    /// How far apart members that fail or recover together may be seen to. A decision that is quicker than this could
    /// mistake the first of them for the only one.
    pub settle: Duration,
}

impl Settings {
    /// A fence timeout that cannot be read is `never`: its author did not want the default, and may have wanted longer.
    pub(super) fn of(self, metadata: &ObjectMeta) -> Self {
        Self {
            failover_after: metadata.get(FAILOVER_AFTER).unwrap_or(self.failover_after),
            fence_timeout: metadata
                .read(FENCE_TIMEOUT)
                .map_or(Duration::MAX, |limit| limit.unwrap_or(self.fence_timeout)),
            ..self
        }
    }
}
