//! The floor: what a bare client needs to make the same templates and copies, while no control plane runs.

use std::time::Instant;

use serde_json::json;

use super::load;
use super::probe::{Carrier, Probe};
use super::rig::Rig;
use crate::progress;

/// In seconds.
pub(super) struct Floor {
    pub delivery: f64,
    pub edit: f64,
}

/// It leaves no Deployment behind, so that the hub's caches do not hold them.
pub(super) async fn measure(rig: &Rig, namespace: &str, deployments: u32) -> anyhow::Result<Floor> {
    progress("Measuring the floor");
    rig.stop_hub()?;
    let (path, servers) = (&load::deployments_in(namespace), || [&rig.hub].into_iter().chain(&rig.members));
    for server in servers() {
        server.apply(&load::skipped_namespace(namespace), "").await?;
    }
    let create = |number| async move {
        let mut object = load::deployment(number);
        rig.hub.post(path, &object).await?;
        for (share, member) in (1..).zip(&rig.members) {
            object["spec"]["replicas"] = json!(share);
            member.post(path, &object).await?;
        }
        Ok(())
    };
    let started = Instant::now();
    load::make_all((0..deployments).map(create)).await?;
    let delivery = started.elapsed().as_secs_f64();
    let edit = Probe::new(rig, namespace, Carrier::BareClient).await?.median().await?;

    for server in servers() {
        let paths = (0..deployments).map(|number| format!("{path}/{}", load::name(number)));
        load::make_all(paths.map(|path| async move { server.delete(&path).await })).await?;
    }
    Ok(Floor { delivery, edit })
}
