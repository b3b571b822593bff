//! Whether anything is written to a fleet, by its API servers' own counters. Heartbeats do not count.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::{Access, eventually};

/// Longer than Eskadra puts a write off, once nothing changes.
const AFTERMATH: Duration = Duration::from_secs(10);

impl Access {
    /// The writes that any API server answers while `action` runs and for a while after, as `CLUSTER: COUNT WHAT`.
    pub async fn writes_during(&self, action: impl Future<Output = Result<()>>) -> Result<Vec<String>> {
        let mut counts = Vec::new();
        for cluster in self.clusters() {
            let kube = self.kube(&cluster).await?;
            counts.push((kube.writes().await?, kube, cluster));
        }
        action.await?;
        tokio::time::sleep(AFTERMATH).await;
        let mut writes = Vec::new();
        for (before, kube, cluster) in counts {
            let new = kube.writes_since(&before).await?;
            writes.extend(new.into_iter().map(|(what, count)| format!("{cluster}: {count} {what}")));
        }
        Ok(writes)
    }

    pub async fn wait_until_quiet(&self, seconds: u64) -> Result<()> {
        eventually(seconds, async || {
            let writes = self.writes_during(async { Ok(()) }).await?;
            ensure!(writes.is_empty(), "the writes go on: {writes:?}");
            Ok(())
        })
        .await
    }
}
