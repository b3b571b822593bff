//! Plays random series on every core, and prints the steps of each that breaks an invariant.

use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use clap::Parser;
use eskadra_simulation::random;

/// Runs the hub's controllers in memory through random edits and faults, and checks the invariants.
#[derive(Parser)]
struct Options {
    /// The first seed. A seed always plays the same.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How many seeds to play.
    #[arg(long, default_value_t = 1000)]
    runs: u64,
}

fn main() -> ExitCode {
    let Options { seed: first, runs } = Options::parse();
    let (started, next, failures) = (Instant::now(), AtomicU64::new(0), AtomicU64::new(0));
    let play = || {
        while let number = next.fetch_add(1, Ordering::Relaxed)
            && number < runs
        {
            let seed = first.wrapping_add(number);
            if let random::Run { steps, result: Err(violation) } = random::run(seed) {
                failures.fetch_add(1, Ordering::Relaxed);
                println!("Seed {seed}: {violation:#}\n  {}", steps.join("\n  "));
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(play);
        }
    });
    let failures = failures.into_inner();
    println!("{runs} seeds in {:.1} s, of which {failures} broke an invariant", started.elapsed().as_secs_f64());
    if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
