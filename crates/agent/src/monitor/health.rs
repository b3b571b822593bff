//! Turns probes into the `Ready` condition.

use eskadra_api::cluster::{ClusterStatus, READY};
use eskadra_api::reason::ClusterReason;
use eskadra_api::{Condition, ConditionStatus};
use eskadra_runtime::ApiError;
use tokio::time::Instant;

use crate::Probing;

/// What one probe found, with the cause of a failure.
pub(super) fn condition(failure: Option<&ApiError>) -> Condition {
    let Some(failure) = failure else {
        return Condition::new(READY, true, ClusterReason::ClusterReady, "the API server is ready");
    };
    let text = failure.to_string();
    let failing_checks: Vec<&str> =
        text.lines().filter_map(|line| line.strip_prefix("[-]")?.split(' ').next()).collect();
    let (reason, message) = match failure.code() {
        Some(401) => {
            (ClusterReason::ClusterNotReachable, "the API server does not accept our credentials (401)".to_owned())
        }
        Some(_) if !failing_checks.is_empty() => {
            (ClusterReason::ClusterNotReady, format!("/readyz fails: {}", failing_checks.join(", ")))
        }
        Some(code) => (ClusterReason::ClusterNotReachable, format!("the API server answered {code}: {text}")),
        None => (ClusterReason::ClusterNotReachable, text),
    };
    Condition::new(READY, false, reason, &message)
}

/// Keeps one odd probe from flipping the condition. It starts from the stored one, so a restart flips nothing either.
#[derive(Default)]
pub(super) struct Verdict {
    contrary_since: Option<Instant>,
}

impl Verdict {
    /// Whether this probe's result should be recorded.
    pub(super) fn stands(&mut self, recorded: &ClusterStatus, passed: bool, probing: Probing, now: Instant) -> bool {
        let was_ever_seen = recorded.kubernetes_version.is_some();
        let threshold = match (recorded.ready().map(|ready| ready.status), passed) {
            (Some(ConditionStatus::True), false) => probing.failure_threshold,
            (Some(ConditionStatus::False | ConditionStatus::Unknown), true) if was_ever_seen => {
                probing.success_threshold
            }
            _ => std::time::Duration::ZERO,
        };
        let stands = now - *self.contrary_since.get_or_insert(now) >= threshold;
        if stands {
            self.contrary_since = None;
        }
        stands
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn only_unbroken_failure_ends_readiness() {
        let seconds = Duration::from_secs;
        let probing = Probing { period: seconds(10), failure_threshold: seconds(30), success_threshold: seconds(30) };
        let ready = ClusterStatus { conditions: vec![condition(None)], ..Default::default() };
        let (mut verdict, start) = (Verdict::default(), Instant::now());
        let mut fails_at = |second, passed| verdict.stands(&ready, passed, probing, start + seconds(second)) && !passed;
        let probes = [(0, false), (20, false), (25, true), (30, false), (59, false), (60, false)];
        assert_eq!(probes.map(|(second, passed)| fails_at(second, passed)), [false, false, false, false, false, true]);
    }

    #[test]
    fn an_agent_that_starts_again_does_not_skip_the_threshold() {
        let seconds = Duration::from_secs;
        let probing = Probing { period: seconds(10), failure_threshold: seconds(30), success_threshold: seconds(30) };
        for status in [ConditionStatus::False, ConditionStatus::Unknown] {
            let conditions = vec![Condition::new(READY, status, ClusterReason::ClusterReady, "")];
            let down = ClusterStatus { conditions, kubernetes_version: Some("v1".into()), ..Default::default() };
            let (mut verdict, start) = (Verdict::default(), Instant::now());
            assert_eq!(
                [0, 29, 30].map(|at| verdict.stands(&down, true, probing, start + seconds(at))),
                [false, false, true]
            );
        }
    }

    #[test]
    fn a_failing_check_is_named() {
        let body = "[+]ping ok\n[-]etcd failed: reason withheld\nreadyz check failed";
        let failure = ApiError::Refused(kube::core::Status::failure(body, "").with_code(500).boxed());
        assert_eq!(condition(Some(&failure)).message, "/readyz fails: etcd");
    }
}
