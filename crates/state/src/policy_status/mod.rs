//! What the status of every kind of policy is made of: whether it is honoured, how much it matches, and what may be a
//! mistake. Each kind's own controller says what those are.

mod matches;
mod selectors;
mod triggers;

use eskadra_api::condition::shorten;
use eskadra_api::placement::ClusterAffinity;
use eskadra_api::policy::{PolicyStatus, READY, Warning};
use eskadra_api::reason::PolicyReason;
use eskadra_api::{Condition, Conditions, Object};
use eskadra_runtime::ApiError;

pub use self::matches::{Matched, Matches, find};
pub use self::selectors::{selector_flaws, served_kinds};
pub use self::triggers::{LOADING_DELAY, RECOUNT_DELAY, keep_reviewed, on_recount, queue_policies};
use crate::{Cached, Entry, State, Store};

/// How much work a warning may cost, and how long it may be.
#[derive(Clone, Copy)]
pub struct WarningLimits {
    /// How many objects are read whole for it.
    pub read: usize,
    /// How many things its message names before it counts the rest.
    pub named: usize,
    pub bytes: usize,
}

impl WarningLimits {
    pub const OF_A_STATUS: Self = Self { read: 200, named: 3, bytes: 512 };
    pub const NONE: Self = Self { read: usize::MAX, named: usize::MAX, bytes: usize::MAX };

    /// Writes a warning's things into its message. If that is not all of it, it says which `command` has the rest.
    fn spell_out(self, Warning { reason, mut message, things }: Warning, command: &str) -> Warning {
        let (named, rest) = things.split_at(things.len().min(self.named));
        if !named.is_empty() {
            message = format!("{message}: {}", named.join(", "));
        }
        let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        if !rest.is_empty() || message.len() > self.bytes {
            message = format!("{}{more}; `{command}` has all of it", shorten(&message, self.bytes));
        }
        Warning::new(&reason, &message)
    }
}

impl State {
    /// See [`WarningLimits::read`].
    pub fn read_limit(&self) -> usize {
        self.warning_limits.lock().read
    }
}

/// What keeps a policy from being Ready: a reason and a message.
pub type Flaw = (PolicyReason, String);

/// What has been found of one policy.
#[derive(Default)]
pub struct Review {
    pub flaws: Vec<Flaw>,
    pub matched: usize,
    /// At most one for each reason.
    pub warnings: Vec<Warning>,
    pub served_kinds: Vec<String>,
}

impl Review {
    /// Writes the policy's status, unless it says all this already.
    pub async fn write<Spec>(
        self,
        store: &Store<Object<Spec, PolicyStatus>>,
        policy: &Entry<Object<Spec, PolicyStatus>>,
        state: &State,
    ) -> Result<(), ApiError>
    where
        Object<Spec, PolicyStatus>: Cached,
    {
        let messages: Vec<&str> = self.flaws.iter().map(|(_, message)| message.as_str()).collect();
        let ready = match self.flaws.first() {
            Some((reason, _)) => Condition::new(READY, false, *reason, &messages.join("; ")),
            None => Condition::new(READY, true, PolicyReason::Accepted, "every field is honoured"),
        };
        let reasons = Vec::from_iter(self.warnings.iter().map(|warning| warning.reason.as_str())).join(",");
        let scope = policy.key.namespace().map(|namespace| format!(" -n {namespace}")).unwrap_or_default();
        let command = format!("eskadra explain {}/{}{scope}", store.kind().kind.to_lowercase(), policy.key.name);
        let limits = *state.warning_limits.lock();
        let mut status = PolicyStatus {
            observed_generation: policy.generation,
            conditions: policy.status.conditions.clone(),
            matched: self.matched.try_into().ok(),
            warning_reasons: (!reasons.is_empty()).then_some(reasons),
            warnings: self.warnings.into_iter().map(|warning| limits.spell_out(warning, &command)).collect(),
            served_kinds: self.served_kinds,
        };
        status.conditions.set(ready.at(policy.generation), &state.clock.now());
        if status != policy.status {
            store.write_status(policy, &status).await?;
        }
        Ok(())
    }
}

pub fn unknown_clusters<'a>(
    state: &State,
    affinities: impl IntoIterator<Item = &'a ClusterAffinity>,
    others: &'a [String],
) -> Option<Warning> {
    let named = affinities
        .into_iter()
        .flat_map(|affinity| affinity.cluster_names.iter().chain(&affinity.exclude))
        .chain(others);
    Warning::about("UnknownCluster", "not in the fleet", named.filter(|name| state.cluster(name).is_none()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warning_that_is_cut_says_where_the_rest_is() {
        let said = |limits: WarningLimits, things: &[&str]| {
            limits.spell_out(Warning::about("Reason", "these", things).unwrap(), "explain").message
        };
        let (status, five) = (WarningLimits::OF_A_STATUS, ["e", "d", "c", "b", "a"]);
        assert_eq!(said(status, &five[2..]), "these: a, b, c");
        assert_eq!(said(status, &five), "these: a, b, c and 2 more; `explain` has all of it");
        assert!(said(status, &[&"x".repeat(600)]).ends_with("x...; `explain` has all of it"));
        assert_eq!(said(WarningLimits::NONE, &five), "these: a, b, c, d, e");
    }
}
