//! Polls for something that a person is waiting for.

use std::time::Duration;

use anyhow::Context;

/// On each call that someone is waiting for.
pub const DEADLINE: Duration = Duration::from_secs(10);

/// Repeats `look` until it finds something; `what` completes "timed out waiting for".
pub async fn wait_for<T>(what: &str, look: impl AsyncFnMut() -> anyhow::Result<Option<T>>) -> anyhow::Result<T> {
    wait_within(Duration::from_secs(60), look).await?.with_context(|| format!("timed out waiting for {what}"))
}

/// Repeats `look` until it finds something, or `patience` runs out.
pub async fn wait_within<T>(
    patience: Duration,
    mut look: impl AsyncFnMut() -> anyhow::Result<Option<T>>,
) -> anyhow::Result<Option<T>> {
    let started = tokio::time::Instant::now();
    loop {
        let found = look().await?;
        if found.is_some() || started.elapsed() >= patience {
            return Ok(found);
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}
