//! A short run of `hack/chaos.sh`.

use std::cell::RefCell;

use anyhow::{Result, ensure};
use eskadra_testbed::chaos::{Chaos, Check, PATIENCE};
use eskadra_testbed::checkout;

use crate::says;

pub async fn a_short_run_breaks_nothing_and_each_check_can_fail() -> Result<()> {
    let (mut chaos, steps) = (Chaos::begin(&checkout().join(".local/chaos/test")).await?, RefCell::new(Vec::new()));
    chaos.rage(1, 40, |step| steps.borrow_mut().push(step.to_owned())).await?;
    let violations = chaos.verdict(PATIENCE).await;
    ensure!(violations.is_empty(), "{violations:#?} after {:#?}", steps.borrow());

    chaos.drift_behind_a_stalled_watch().await?;
    let violations = chaos.verdict(PATIENCE).await;
    ensure!(violations.is_empty(), "{violations:#?} behind a stalled watch");

    chaos
        .plant(&[
            Check::Deletion,
            Check::Dependency,
            Check::Share,
            Check::Foreign,
            Check::Gate,
            Check::Convergence,
            Check::Writes,
        ])
        .await?;
    let found = Vec::from_iter(
        chaos.verdict(0).await.iter().map(|violation| format!("{:?}: {}", violation.check, violation.message)),
    );
    says(
        &found.join("\n"),
        &[
            "Deletion: the Deployment checked in member2 was deleted",
            "Dependency: the ConfigMap approved in member2 was deleted while its Deployment was there",
            "Share: the Widget widget in member2 got 6 replicas",
            "Foreign: the ConfigMap theirs in member2 was changed",
            "Gate: the ConfigMap approved in member2 got v:1000000, which was not approved",
            "Gate: the ConfigMap checked in member2 got v:1-broken, which was never healthy",
            "Convergence: ",
            "Writes: ",
        ],
    )
}
