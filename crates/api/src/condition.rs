//! Status conditions.

use serde::de::value::StrDeserializer;

use crate::Time;
use crate::reason::Reason;
use crate::schema::{api_enums, api_structs};

/// Messages quote other systems, so they are cut to keep a status far below etcd's size limit.
const MAX_MESSAGE: usize = 2048;

api_enums! {
    pub enum ConditionStatus { True, False, #[default] Unknown }
}

api_structs! {
    /// One aspect of an object's state.
    pub struct Condition {
        /// The aspect, in CamelCase.
        #[serde(rename = "type")]
        pub type_: String,
        /// Whether it holds.
        pub status: ConditionStatus,
        /// The cause, as one word for programs.
        pub reason: String,
        /// The cause, for people.
        pub message: String,
        /// The generation of the object that this describes.
        pub observed_generation: Option<i64>,
        /// When `status` last changed.
        pub last_transition_time: Option<Time>,
    }
}

impl From<bool> for ConditionStatus {
    fn from(holds: bool) -> Self {
        if holds { Self::True } else { Self::False }
    }
}

impl Condition {
    pub fn new(type_: &str, status: impl Into<ConditionStatus>, reason: impl Reason, message: &str) -> Self {
        Self {
            type_: type_.to_owned(),
            status: status.into(),
            reason: format!("{reason:?}"),
            message: shorten(message, MAX_MESSAGE),
            ..Self::default()
        }
    }

    /// Its reason, if that is one of these.
    pub fn reason_as<R: Reason>(&self) -> Option<R> {
        R::deserialize(StrDeserializer::<serde::de::value::Error>::new(&self.reason)).ok()
    }

    #[must_use]
    pub fn at(self, generation: Option<i64>) -> Self {
        Self { observed_generation: generation, ..self }
    }

    pub fn is_true(&self) -> bool {
        self.status == ConditionStatus::True
    }
}

/// A list of conditions, with at most one of each type.
pub trait Conditions {
    fn of_type(&self, type_: &str) -> Option<&Condition>;
    /// Adds or replaces a condition. Its transition time moves only if its status does.
    fn set(&mut self, condition: Condition, now: &Time);
    /// For a type that is present only while there is cause.
    fn set_or_drop(&mut self, type_: &str, condition: Option<Condition>, now: &Time);
}

impl Conditions for Vec<Condition> {
    fn of_type(&self, type_: &str) -> Option<&Condition> {
        self.iter().find(|condition| condition.type_ == type_)
    }

    fn set(&mut self, mut condition: Condition, now: &Time) {
        let old = self.iter_mut().find(|old| old.type_ == condition.type_);
        let unchanged = old.as_ref().filter(|old| old.status == condition.status);
        condition.last_transition_time =
            unchanged.and_then(|old| old.last_transition_time.clone()).or_else(|| Some(now.clone()));
        match old {
            Some(old) => *old = condition,
            None => self.push(condition),
        }
    }

    fn set_or_drop(&mut self, type_: &str, condition: Option<Condition>, now: &Time) {
        match condition {
            Some(condition) => self.set(condition, now),
            None => self.retain(|other| other.type_ != type_),
        }
    }
}

/// Cuts text to at most `limit` bytes, marking the cut.
pub fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{}...", &text[..text.floor_char_boundary(limit.saturating_sub(3))])
}

/// A user's value in quotes, for a message that must not drown in it.
pub fn quoted(value: &str) -> String {
    format!("{:?}", shorten(value, 64))
}

#[cfg(test)]
mod tests {
    use k8s_openapi::jiff::Timestamp;

    use super::*;
    use crate::reason::ClusterReason;

    #[test]
    fn a_quoted_value_is_escaped_and_short() {
        assert_eq!(quoted("a\nb"), r#""a\nb""#);
        assert_eq!(quoted(&"x".repeat(1000)).len(), 66);
    }

    #[test]
    fn the_transition_time_moves_only_with_the_status() {
        let at = |second| Time(Timestamp::from_second(second).unwrap());
        let mut conditions = Vec::new();
        conditions.set(Condition::new("Ready", false, ClusterReason::ClusterNotReady, ""), &at(1));
        conditions.set(Condition::new("Ready", false, ClusterReason::ClusterNotReachable, ""), &at(2));
        assert_eq!(
            (conditions[0].reason.as_str(), &conditions[0].last_transition_time),
            ("ClusterNotReachable", &Some(at(1)))
        );
        conditions.set(Condition::new("Ready", true, ClusterReason::ClusterReady, ""), &at(3));
        assert_eq!((conditions.len(), &conditions[0].last_transition_time), (1, &Some(at(3))));
    }

    #[test]
    fn text_is_cut_between_characters() {
        assert_eq!(shorten("żółć żółć", 8), "żó...");
        assert_eq!(shorten("short", 8), "short");
    }
}
