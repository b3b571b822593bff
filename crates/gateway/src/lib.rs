//! Reaches members through the hub, with the hub's credentials alone.
//!
//! ```text
//! caller → gateway ─(tunnel, for a pull member)→ relay → the member's API server
//! ```
//!
//! The [`server`] knows who calls, and asks the hub's RBAC. A relay holds the member's credential, and keeps to what the
//! member's owner allows. It runs in the gateway for a push member, and in the agent for a pull member.

pub mod address;
mod api_request;
pub mod client;
mod lists;
mod memo;
mod places;
mod problem;
mod profiles;
mod relay;
mod route;
mod search;
pub mod server;
mod streams;
pub mod tunnel;

type Request = http::Request<axum::body::Body>;
type Response = http::Response<axum::body::Body>;
