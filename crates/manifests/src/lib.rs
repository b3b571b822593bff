//! Users' files: read as kubectl reads them, and checked as the hub would check them.
//!
//! A [`Reader`] turns files into [`Manifest`]s, each of which can point at the line of any of its fields. [`Kinds`] knows
//! the built-in kinds, Eskadra's own and any CRD that it is given. Nothing here talks to a server, and no message
//! quotes a value, as that may be a Secret's.

mod built_in;
mod documents;
mod kinds;
mod metadata;
mod mistake;
mod reader;
mod rules;
mod schema;
mod three_way;

pub use documents::Manifest;
pub use kinds::{Findings, Kinds};
pub use mistake::{FieldPath, Mistake, Mistakes, suggestion};
pub use reader::Reader;
pub use three_way::apply_patch;
