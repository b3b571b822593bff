//! A few random series. `hack/simulate.sh` plays thousands.

use anyhow::{Context, Result};
use eskadra_simulation::random::{Run, run};

#[test]
fn the_invariants_hold() -> Result<()> {
    (1..=12).try_for_each(|seed| {
        let Run { steps, result } = run(seed);
        result.with_context(|| format!("seed {seed}: {steps:#?}"))
    })
}

#[test]
fn a_seed_always_plays_the_same() {
    assert_eq!(run(100).steps, run(100).steps);
}
