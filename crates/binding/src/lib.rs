//! The last stage for a template: one Work for each cluster, and the status that comes back from them.
//!
//! [`plan`] decides what each cluster should hold now, [`Snapshot::render`] makes its Work, and [`Report`] folds the
//! Works' statuses into the binding's and the template's. All are plain functions that read no cache.

mod conditions;
pub mod configuration;
mod member;
mod needs;
mod plan;
mod render;
mod report;
mod size;

pub use plan::{Manner, Plan, Share, Step, plan, targets};
pub use render::{Error as RenderError, Snapshot};
pub use report::{Outcome, Report, Staging, Standstill};
pub use size::fit_to_store;
