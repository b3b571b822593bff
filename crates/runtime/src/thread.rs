//! Runs a future on a thread of its own: one that computes for long, or that cannot be sent between threads.

use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::task::JoinError;

/// `work` is given a future that resolves if the caller stops waiting.
pub async fn run<T: Send + 'static>(work: impl AsyncFnOnce(Abandonment) -> T + Send + 'static) -> Result<T, JoinError> {
    let (_interest, loss) = oneshot::channel();
    tokio::task::spawn_blocking(|| Handle::current().block_on(work(Abandonment(loss)))).await
}

pub struct Abandonment(oneshot::Receiver<()>);

impl Abandonment {
    pub async fn happens(self) {
        let _ = self.0.await;
    }
}
