//! Holds the crates to the order that `docs/architecture.md` shows.

use std::path::Path;

use anyhow::{Context, Result};

fn crates() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

/// The crates of each row of the table under "Crates", from the top.
fn rows() -> Result<Vec<Vec<String>>> {
    let page = std::fs::read_to_string(crates().join("../docs/architecture.md"))?;
    let section = page.split("\n## ").find(|section| section.starts_with("Crates")).context("no section on crates")?;
    let table =
        section.lines().skip_while(|line| !line.starts_with("|---")).skip(1).take_while(|line| line.starts_with('|'));
    let names = |line: &str| {
        line.split('|').nth(1).unwrap_or_default().split('`').skip(1).step_by(2).map(str::to_owned).collect()
    };
    Ok(table.map(names).collect())
}

fn dependencies_of(name: &str) -> Result<Vec<String>> {
    let manifest = std::fs::read_to_string(crates().join(name).join("Cargo.toml"))?;
    let section = manifest.split("\n[").find(|section| section.starts_with("dependencies]")).unwrap_or_default();
    let ours = section.lines().filter_map(|line| line.strip_prefix("eskadra-")?.split(['.', ' ']).next());
    Ok(ours.map(str::to_owned).collect())
}

#[test]
fn every_crate_is_in_the_table_and_uses_only_rows_below_its_own() -> Result<()> {
    let rows = rows()?;
    let row_of = |name: &str| {
        rows.iter()
            .position(|row| row.iter().any(|listed| listed == name))
            .with_context(|| format!("{name} is in no row"))
    };
    for folder in std::fs::read_dir(crates())? {
        let name = folder?.file_name().to_string_lossy().into_owned();
        for dependency in dependencies_of(&name)? {
            assert!(row_of(&dependency)? > row_of(&name)?, "{name} may not use {dependency}");
        }
    }
    Ok(())
}
