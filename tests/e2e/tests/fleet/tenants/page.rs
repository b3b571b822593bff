//! Runs the commands of "Share a hub among teams".

use std::path::Path;

use anyhow::{Context, Result, ensure};
use eskadra_e2e::Case;
use eskadra_testbed::{checkout, eventually};
use tokio::process::Command;

/// A line that ends in `# says: WORDS` must print them, and one that ends in `# fails: WORDS` must fail with them.
fn checked(line: &str) -> String {
    let check = |mark: &str, negation: &str| {
        let (command, words) = line.split_once(mark)?;
        Some(format!(
            "if {negation} said=$({command} 2>&1); then echo \"$said\"; exit 1; fi; echo \"$said\"; grep -qF '{words}' <<<\"$said\""
        ))
    };
    check("# says: ", "!").or_else(|| check("# fails: ", "")).unwrap_or_else(|| line.to_owned())
}

pub async fn the_page_works_as_printed(case: &mut Case<'_>) -> Result<()> {
    let page = std::fs::read_to_string(checkout().join("docs/tasks/share-a-hub.md"))?;
    let blocks = page.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    let script = Vec::from_iter(blocks.flat_map(str::lines).map(checked)).join("\n");

    let scratch = tempfile::tempdir()?;
    std::os::unix::fs::symlink(checkout().join("samples"), scratch.path().join("samples"))?;
    let programs = [case.fleet.kubectl("hub"), case.fleet.eskadra("plan")];
    let folders = programs.iter().filter_map(|it| Some(Path::new(it.as_std().get_program()).parent()?.to_owned()));
    let path =
        std::env::join_paths(folders.chain(std::env::split_paths(&std::env::var_os("PATH").context("no PATH")?)))?;
    let mut shell = Command::new("bash");
    shell.args(["-ec", &format!("exec 2>&1\n{script}")]).current_dir(scratch.path()).env("PATH", path);
    let output = shell.env("KUBECONFIG", case.fleet.kubeconfig("hub")).kill_on_drop(true).output().await?;
    let said = String::from_utf8_lossy(&output.stdout);
    ensure!(output.status.success() && !said.contains("may not list"), "{said}");
    let is_tidy = async || {
        let left = case.kubectl_in("member2", "get namespaces shop research --ignore-not-found").await?;
        left.is_empty().then_some(()).context(left)
    };
    eventually(90, is_tidy).await
}
