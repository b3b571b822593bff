//! How much of a proposal is allowed now: stabilisation windows, and limits on the change within a period.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use eskadra_api::autoscaler::{AutoscalerSpec, PolicyChoice, ScalingRules, ScalingStep, StepType};

const TOLERANCE: f64 = 0.1;
/// No window or period can be longer.
const MEMORY: Duration = Duration::from_secs(3600);

/// What one autoscaler has asked for and done, oldest first.
pub struct History {
    /// Each count, with the last time that it was proposed in a row.
    proposals: VecDeque<(Instant, i32)>,
    changes: VecDeque<(Instant, i32)>,
}

pub(crate) struct Rules {
    /// Up, and down.
    windows: [Duration; 2],
    steps: [Vec<ScalingStep>; 2],
    choices: [PolicyChoice; 2],
    /// The ratios of a metric to its target that call for nothing.
    pub calm: RangeInclusive<f64>,
}

fn seconds(count: i32) -> Duration {
    Duration::from_secs(count.max(0).unsigned_abs().into())
}

impl Rules {
    pub(crate) fn of(spec: &AutoscalerSpec) -> Result<Self, String> {
        let behavior = spec.behavior.clone().unwrap_or_default();
        let [up, down] = [behavior.scale_up, behavior.scale_down].map(Option::unwrap_or_default);
        let tolerance = |rules: &ScalingRules, name: &str| match rules.tolerance.as_ref().map(|own| own.amount()) {
            None => Ok(TOLERANCE),
            Some(Ok(amount)) if amount.thousandths() >= 0 => Ok(amount.as_units()),
            Some(_) => Err(format!("behavior.{name}.tolerance must be a quantity of 0 or more")),
        };
        let step = |type_, value| ScalingStep { type_, value, period_seconds: 15 };
        let or = |given: &[ScalingStep], usual: &[ScalingStep]| if given.is_empty() { usual } else { given }.to_vec();
        Ok(Self {
            windows: [up.stabilization_window_seconds.unwrap_or(0), down.stabilization_window_seconds.unwrap_or(300)]
                .map(seconds),
            steps: [
                or(&up.policies, &[step(StepType::Pods, 4), step(StepType::Percent, 100)]),
                or(&down.policies, &[step(StepType::Percent, 100)]),
            ],
            choices: [up.select_policy, down.select_policy].map(Option::unwrap_or_default),
            calm: 1.0 - tolerance(&down, "scaleDown")?..=1.0 + tolerance(&up, "scaleUp")?,
        })
    }
}

fn within(log: &VecDeque<(Instant, i32)>, span: Duration, now: Instant) -> impl Iterator<Item = i32> {
    log.iter().rev().take_while(move |(at, _)| now.saturating_duration_since(*at) < span).map(|(_, count)| *count)
}

impl History {
    /// The present count stands for all that a restart has lost, so nothing is scaled down for a whole window.
    pub fn starting_at(replicas: i32, now: Instant) -> Self {
        Self { proposals: [(now, replicas)].into(), changes: VecDeque::new() }
    }

    pub fn note_change(&mut self, from: i32, to: i32, now: Instant) {
        self.changes.retain(|(at, _)| now.saturating_duration_since(*at) < MEMORY);
        self.changes.push_back((now, to.saturating_sub(from)));
    }

    /// Notes a proposal, and returns as much of it as every one in the window agrees with.
    pub(crate) fn stabilise(&mut self, rules: &Rules, (present, proposed): (i32, i32), now: Instant) -> i32 {
        let floor = within(&self.proposals, rules.windows[0], now).fold(proposed, i32::min);
        let ceiling = within(&self.proposals, rules.windows[1], now).fold(proposed, i32::max);
        self.proposals.retain(|(at, count)| *count != proposed && now.saturating_duration_since(*at) < MEMORY);
        self.proposals.push_back((now, proposed));
        present.max(floor).min(ceiling)
    }

    /// The counts that the policies allow now.
    pub(crate) fn reach(&self, rules: &Rules, present: i32, now: Instant) -> RangeInclusive<i32> {
        let room = |way: usize, sign: f64| {
            let rooms = rules.steps[way].iter().map(|step| {
                let changed: f64 = within(&self.changes, seconds(step.period_seconds), now).map(f64::from).sum();
                let (start, value) = (f64::from(present) - changed, f64::from(step.value));
                let allowed = if step.type_ == StepType::Pods { value } else { (start * value / 100.0).ceil() };
                (allowed - sign * changed).max(0.0) as i32
            });
            match rules.choices[way] {
                PolicyChoice::Max => rooms.max().unwrap_or(0),
                PolicyChoice::Min => rooms.min().unwrap_or(0),
                PolicyChoice::Disabled => 0,
            }
        };
        present.saturating_sub(room(1, -1.0))..=present.saturating_add(room(0, 1.0))
    }
}
