//! One module for each subcommand.

pub mod agent;
pub mod hub;
pub mod init;
pub mod join;

use std::io::Write;
use std::time::Duration;

use eskadra_api::names::{MAX_CLUSTER_NAME, is_cluster_name};

fn cluster_name(name: &str) -> Result<String, String> {
    if is_cluster_name(name) {
        return Ok(name.to_owned());
    }
    Err(format!("use at most {MAX_CLUSTER_NAME} lower-case letters, digits and hyphens, with no hyphen first or last"))
}

/// Prints a result. A closed pipe is no reason to fail work that is done.
fn say(line: &str) {
    let _ = writeln!(std::io::stdout(), "{line}");
}

/// Repeats `look` until it finds something; `what` completes "timed out waiting for".
async fn wait_for<T>(what: &str, mut look: impl AsyncFnMut() -> anyhow::Result<Option<T>>) -> anyhow::Result<T> {
    const PATIENCE: Duration = Duration::from_secs(60);
    let deadline = tokio::time::Instant::now() + PATIENCE;
    loop {
        if let Some(found) = look().await? {
            return Ok(found);
        }
        anyhow::ensure!(tokio::time::Instant::now() < deadline, "timed out waiting for {what}");
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}
