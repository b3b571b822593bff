//! Adds the statuses of a template's copies up to the status of the template.

mod apps;
mod job;

use eskadra_api::Time;
use eskadra_api::work::Health;
use serde_json::{Value, json};

use crate::{Template, condition, count};

/// How far the current manifest has got in one cluster.
#[derive(Clone, Debug, PartialEq)]
pub enum Delivery {
    Applied,
    /// On its way, with what it waits for.
    Pending(String),
    /// It cannot be rendered or applied, with the cause.
    Failed(String),
    /// The cluster cannot be seen, so what it last said may no longer hold.
    Unseen(String),
}

/// One cluster that runs the template, or should.
#[derive(Clone, Debug)]
pub struct Member<'a> {
    pub cluster: &'a str,
    pub replicas: Option<i32>,
    pub delivery: Delivery,
    pub health: Health,
    /// The reflected status, as last seen.
    pub status: Option<&'a Value>,
}

/// The template's status, or `None` to leave it as it is. `fault` is why the template as a whole cannot go out.
pub fn merge(template: &Template, members: &[Member], fault: Option<&str>, now: &Time) -> Option<Value> {
    let fleet = Fleet { template, members, fault, now };
    match template.key.kind.as_pair() {
        ("apps", "Deployment") => Some(apps::deployment(&fleet)),
        ("apps", "ReplicaSet") => Some(apps::replica_set(&fleet)),
        ("apps", "StatefulSet") => Some(apps::stateful_set(&fleet)),
        ("apps", "DaemonSet") => Some(apps::daemon_set(&fleet)),
        ("batch", "Job") => job::merge(&fleet),
        _ => None,
    }
}

struct Fleet<'a> {
    template: &'a Template,
    members: &'a [Member<'a>],
    fault: Option<&'a str>,
    now: &'a Time,
}

impl Member<'_> {
    fn reported(&self) -> &Value {
        self.status.unwrap_or(&Value::Null)
    }

    fn is_seen(&self) -> bool {
        !matches!(self.delivery, Delivery::Unseen(_))
    }
}

impl Fleet<'_> {
    fn previous(&self) -> &Value {
        &self.template.object["status"]
    }

    /// Sums a counter over all members, as last seen. Statuses hold 32-bit counters.
    fn sum(&self, counter: &str) -> i64 {
        self.sum_where(counter, |_| true)
    }

    fn sum_where(&self, counter: &str, test: impl Fn(&Member) -> bool) -> i64 {
        let counted = self.members.iter().filter(|member| test(member));
        counted.map(|member| count(&member.reported()[counter])).fold(0, i64::saturating_add).clamp(0, i32::MAX.into())
    }

    fn names(&self, test: impl Fn(&Member) -> bool) -> Option<String> {
        let names: Vec<&str> = self.members.iter().filter(|member| test(member)).map(|member| member.cluster).collect();
        (!names.is_empty()).then(|| names.join(", "))
    }

    /// A condition whose transition time moves only with its status.
    fn condition(&self, type_: &str, status: &str, reason: &str, message: &str) -> Value {
        let unchanged = condition(self.previous(), type_).filter(|old| old["status"] == status);
        let since = unchanged.map_or_else(|| json!(self.now), |old| old["lastTransitionTime"].clone());
        let message = eskadra_api::condition::shorten(message, 1024);
        json!({"type": type_, "status": status, "reason": reason, "message": message, "lastTransitionTime": since})
    }
}

/// Whether two statuses say the same, given that servers fill in or leave out zeros and nulls as they please.
pub fn is_same_status(a: &Value, b: &Value) -> bool {
    let is_blank =
        |value: &Value| value.is_null() || *value == 0 || value.as_object().is_some_and(|map| map.is_empty());
    match (a, b) {
        (Value::Object(left), Value::Object(right)) => {
            left.keys().chain(right.keys()).all(|key| is_same_status(&a[key], &b[key]))
        }
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same_status(a, b)),
        _ => a == b || (is_blank(a) && is_blank(b)),
    }
}
