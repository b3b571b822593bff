//! The launcher itself, on a second, smaller fleet.

use anyhow::{Result, ensure};
use eskadra_e2e::Case;
use eskadra_testbed::{Fleet, HUB_PROCESS, Options, Power, demo};

use crate::refused;

pub async fn up_can_be_repeated_and_down_ends_just_its_own(case: &mut Case<'_>) -> Result<()> {
    let dir = tempfile::Builder::new().prefix("a fleet's folder").tempdir()?;
    let options = || Options { members: 1, ..Options::new(dir.path().to_owned()) };
    let kubeconfig = dir.path().join("hub.kubeconfig");
    std::fs::write(&kubeconfig, "someone's own")?;
    refused(Fleet::up(options()).await.map(drop), &["is not this launcher's"])?;
    std::fs::remove_file(&kubeconfig)?;

    let first = Fleet::up(options()).await?;
    let pids = |fleet: &Fleet| anyhow::Ok((fleet.processes.pid("etcd")?, fleet.processes.pid(HUB_PROCESS)?));
    let before = pids(&first)?;
    refused(Fleet::switch(dir.path(), "hub", Power::Off), &["no member named hub"])?;
    refused(Fleet::up(Options { members: 2, detached: true, ..options() }).await.map(drop), &["has other members"])?;
    Fleet::switch(dir.path(), "member1", Power::Off)?;
    let second = Fleet::up(options()).await?;
    let after = pids(&second)?;
    ensure!(before.0 == after.0 && before.1 != after.1, "the clusters should stay and Eskadra restart");
    demo::run(&second, "default").await?;

    std::fs::write(dir.path().join("notes.txt"), "mine")?;
    let started = second.processes.names().len();
    ensure!(Fleet::down(dir.path())? == started && Fleet::down(dir.path())? == 0, "not every process was ended");
    ensure!(!kubeconfig.exists() && dir.path().join("notes.txt").exists(), "the wrong files were deleted");
    let others = &case.fleet.processes;
    ensure!(others.names().iter().all(|name| others.is_running(name)), "another fleet's process was ended");
    Ok(())
}
