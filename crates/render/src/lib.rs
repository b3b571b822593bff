//! Template + binding + overrides + cluster → Work. These are plain functions that read no cache.
//!
//! Delivery writes what a [`Renderer`] makes, and a rollout compares Works with it and picks their [`Version`].

mod conceal;
pub mod configuration;
mod diff;
pub mod footprint;
mod held_size;
mod needs;
pub mod overlap;
mod renderer;
mod size;
mod version;

pub use conceal::conceal;
pub use diff::{unified, yaml};
pub use renderer::{Error as RenderError, Renderer, Share};
pub use size::fit_to_store;
pub use version::{Source, Version, Versions};
