//! What a FederatedHPA knows of its target when it decides.

use eskadra_api::metrics_report::Reading;

pub struct Member<'a> {
    pub name: &'a str,
    /// The replicas that it is asked to run.
    pub share: i32,
    /// It is not Ready.
    pub is_down: bool,
    /// One for each of [`sources`](crate::sources), or why there are none.
    pub readings: Result<&'a [Reading], &'a str>,
}

pub struct Observation<'a> {
    /// The template's.
    pub replicas: i32,
    /// How many pods each of those stands for: the number of clusters if it is duplicated, and 1 if it is divided.
    pub copies: i32,
    pub members: &'a [Member<'a>],
    /// Some report was found at a start, and may be of any age.
    pub may_be_old: bool,
}
