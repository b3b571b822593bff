//! The fleets that the tests run on, and who may use which.

use std::fs::OpenOptions;
use std::io::Write;

use anyhow::anyhow;
use eskadra_e2e::Case;
use eskadra_testbed::{Fleet, Options, checkout};
use tokio::runtime::Runtime;
use tokio::sync::{OnceCell, RwLock};

use crate::{Test, outages};

const QUICK: [&str; 3] =
    ["--cluster-status-update-frequency=2s", "--cluster-failure-threshold=15s", "--cluster-success-threshold=2s"];

/// For a fresh fleet that notices outages soon, in a folder of the checkout.
pub fn quick(dir: &str) -> anyhow::Result<Options> {
    let dir = checkout().join(dir);
    // What an interrupted run left behind is not a clean fleet.
    Fleet::down(&dir)?;
    Ok(Options { eskadra_args: QUICK.map(str::to_owned).to_vec(), ..Options::new(dir) })
}

/// For whoever has to keep the suite short.
fn note_time(test: &Test, time: std::time::Duration) {
    let file = OpenOptions::new().create(true).append(true).open(checkout().join(".local/test-seconds"));
    let fleet = if test.alone { "alone" } else { "shared" };
    let _ = file.and_then(|mut file| writeln!(file, "{} {fleet} {}", time.as_secs(), test.name));
}

struct Venue {
    dir: &'static str,
    /// Started by its first test, so that listing or filtering them all out costs nothing.
    fleet: OnceCell<anyhow::Result<Fleet>>,
    lock: RwLock<()>,
}

impl Venue {
    fn new(dir: &'static str) -> Self {
        Self { dir, fleet: OnceCell::new(), lock: RwLock::default() }
    }

    async fn start(&self) -> anyhow::Result<Fleet> {
        Fleet::up(quick(self.dir)?).await
    }

    async fn play(&self, test: &Test) -> anyhow::Result<()> {
        let fleet = self.fleet.get_or_init(|| self.start()).await.as_ref().map_err(|error| anyhow!("{error:#}"))?;
        let started = std::time::Instant::now();
        let mut case = Case::begin(fleet, test.alone).await?;
        let result = match (test.body)(&mut case).await {
            Err(error) => Err(anyhow!("{error:#}{}", case.describe().await.unwrap_or_default())),
            passed => passed,
        };
        let revived = if test.alone { outages::revive(fleet).await } else { Ok(()) };
        let result = result.and(revived).and(case.end().await);
        note_time(test, started.elapsed());
        result
    }
}

pub struct Stage {
    main: Venue,
    /// Tests that need a fleet to themselves mostly wait for timers, so two of them run side by side.
    spare: Venue,
    runtime: Runtime,
}

impl Stage {
    pub fn new() -> std::io::Result<Self> {
        Ok(Self { main: Venue::new(".local/test"), spare: Venue::new(".local/test-spare"), runtime: Runtime::new()? })
    }

    pub fn play(&self, test: &Test) -> anyhow::Result<()> {
        self.runtime.block_on(async {
            if !test.alone {
                let _shared = self.main.lock.read().await;
                return self.main.play(test).await;
            }
            let (venue, _exclusive) = tokio::select! {
                biased;
                guard = self.main.lock.write() => (&self.main, guard),
                guard = self.spare.lock.write() => (&self.spare, guard),
            };
            venue.play(test).await
        })
    }
}
