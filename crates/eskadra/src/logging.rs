//! Logs, on standard error.

use std::io::IsTerminal;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// How log lines are written.
    #[arg(long, global = true, value_enum, default_value_t = Format::Text, help_heading = "Logging")]
    log_format: Format,
    /// The least level logged: error, warn, info or debug.
    #[arg(long, global = true, value_name = "LEVEL", default_value = "info", help_heading = "Logging")]
    log_level: Level,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Options {
    pub fn install(&self) {
        // Our own crates only: the client library logs the bodies of replies, and those may be Secrets.
        let logs = tracing_subscriber::registry().with(Targets::new().with_target("eskadra", self.log_level));
        let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
        match self.log_format {
            Format::Text => logs.with(lines.with_ansi(std::io::stderr().is_terminal())).init(),
            Format::Json => logs.with(lines.json().flatten_event(true)).init(),
        }
    }
}
