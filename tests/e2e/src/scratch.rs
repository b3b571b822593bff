//! A temporary file, for the commands that take `-f`.

use anyhow::Result;

pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Result<Self> {
        Ok(Self(tempfile::tempdir()?))
    }

    /// Replaces what was written before, and returns the path. The indentation of a literal in Rust is taken off.
    pub fn write(&self, text: &str) -> Result<String> {
        let indent = text.lines().nth(1).map_or(0, |line| line.len() - line.trim_start().len());
        let path = self.0.path().join("app.yaml");
        std::fs::write(&path, text.replace(&format!("\n{}", " ".repeat(indent)), "\n").trim_start())?;
        Ok(path.display().to_string())
    }
}
