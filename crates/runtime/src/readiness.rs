//! What `/readyz` answers.

use std::sync::Arc;

use parking_lot::Mutex;

/// Ready, or the reason why not.
#[derive(Clone)]
pub struct Readiness(Arc<Mutex<Result<(), String>>>);

impl Default for Readiness {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Err("starting".to_owned()))))
    }
}

impl Readiness {
    pub fn get(&self) -> Result<(), String> {
        self.0.lock().clone()
    }

    pub fn ready(&self) {
        *self.0.lock() = Ok(());
    }

    /// An expected wait.
    pub fn waiting(&self, reason: &str) {
        *self.0.lock() = Err(reason.to_owned());
    }

    /// A fault. It is logged once, however often it is repeated.
    pub fn blocked(&self, reason: String) {
        let mut state = self.0.lock();
        if state.as_ref().err() != Some(&reason) {
            tracing::warn!("{reason}");
            *state = Err(reason);
        }
    }
}
