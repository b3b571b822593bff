//! Why a copy's pods do not run.

use crate::schema::api_structs;

/// Of one copy.
pub const MAX_CAUSES: usize = 3;
pub const MAX_CAUSE_MESSAGE: usize = 400;

api_structs! {
    /// One thing that keeps a copy's pods from running.
    pub struct Cause {
        /// ImagePull, CrashLoop, OutOfMemory, Failed, MissingConfiguration, Unschedulable, UnboundClaim, ProbeFailing, CannotStart or CannotCreate.
        #[schemars(length(max = 64))]
        pub reason: String,
        /// The same in words. It quotes nothing that a container has printed.
        #[schemars(length(max = 512))]
        pub message: String,
    }
}

/// `None` if there are none.
pub fn in_words(causes: &[Cause]) -> Option<String> {
    (!causes.is_empty()).then(|| Vec::from_iter(causes.iter().map(|cause| cause.message.as_str())).join("; "))
}
