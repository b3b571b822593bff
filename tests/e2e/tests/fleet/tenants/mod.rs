//! Teams that share a hub.

mod page;
mod pod_security;
mod rights;
mod views;

pub use self::page::*;
pub use self::pod_security::*;
pub use self::rights::*;
pub use self::views::*;
