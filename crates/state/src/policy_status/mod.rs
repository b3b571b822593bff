//! What the status of every kind of policy is made of: whether it is honoured, how much it matches, and what may be a
//! mistake. Each kind's own controller says what those are.

mod matches;
mod selectors;
mod triggers;

use std::collections::BTreeSet;
use std::fmt::Display;

use eskadra_api::placement::ClusterAffinity;
use eskadra_api::policy::{PolicyStatus, READY, Warning};
use eskadra_api::reason::PolicyReason;
use eskadra_api::{Condition, Conditions, Object, Time};
use eskadra_runtime::ApiError;

pub use self::matches::{Matched, Matches, find};
pub use self::selectors::selector_flaws;
pub use self::triggers::{LOADING_DELAY, RECOUNT_DELAY, keep_reviewed, on_recount, queue_policies};
use crate::{Cached, Entry, State, Store};

/// How many objects are read whole for one warning.
pub const READ: usize = 200;
/// How many things a message names before it counts the rest.
const NAMED: usize = 3;

/// What keeps a policy from being Ready: a reason and a message.
pub type Flaw = (PolicyReason, String);

/// What has been found of one policy.
#[derive(Default)]
pub struct Review {
    pub flaws: Vec<Flaw>,
    pub matched: usize,
    /// At most one for each reason.
    pub warnings: Vec<Warning>,
}

impl Review {
    /// Writes the policy's status, unless it says all this already.
    pub async fn write<Spec>(
        self,
        store: &Store<Object<Spec, PolicyStatus>>,
        policy: &Entry<Object<Spec, PolicyStatus>>,
        now: &Time,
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
        let mut status = PolicyStatus {
            observed_generation: policy.generation,
            conditions: policy.status.conditions.clone(),
            matched: self.matched.try_into().ok(),
            warning_reasons: (!reasons.is_empty()).then_some(reasons),
            warnings: self.warnings,
        };
        status.conditions.set(ready.at(policy.generation), now);
        if status != policy.status {
            store.write_status(policy, &status).await?;
        }
        Ok(())
    }
}

pub fn about(reason: &str, lead: &str, things: impl IntoIterator<Item = impl Display>) -> Option<Warning> {
    let things = BTreeSet::from_iter(things.into_iter().map(|thing| thing.to_string()));
    let rest = things.len().checked_sub(NAMED).filter(|rest| *rest > 0).map(|rest| format!(" and {rest} more"));
    let named = Vec::from_iter(things.into_iter().take(NAMED)).join(", ");
    (!named.is_empty()).then(|| Warning::new(reason, &format!("{lead}: {named}{}", rest.unwrap_or_default())))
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
    about("UnknownCluster", "not in the fleet", named.filter(|name| state.cluster(name).is_none()))
}
