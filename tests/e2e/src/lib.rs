//! Plays black-box scenarios against a local fleet, through the Kubernetes API alone. `README.md` gives the format.

mod case;
mod check;
mod fixtures;
mod matching;
mod script;

pub use case::Case;
pub use script::Scenario;
