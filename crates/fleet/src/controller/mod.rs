//! Looks after each Cluster, evicts workloads from those that fail, and has Cluster API's clusters join and leave.

pub mod cluster_api;
pub mod clusters;
mod failover;
pub mod taint_policies;
pub mod views;

pub use self::failover::{Evictions, Failover, Options as FailoverOptions, review_policy};
