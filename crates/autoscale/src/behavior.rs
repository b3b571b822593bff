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
    up: Direction,
    down: Direction,
    /// The ratios of a metric to its target that call for nothing.
    pub calm: RangeInclusive<f64>,
}

struct Direction {
    window: Duration,
    steps: Vec<ScalingStep>,
    choice: PolicyChoice,
}

impl Direction {
    fn of(given: &ScalingRules, usual_window: i32, usual_steps: &[ScalingStep]) -> Self {
        Self {
            window: seconds(given.stabilization_window_seconds.unwrap_or(usual_window)),
            steps: if given.policies.is_empty() { usual_steps.to_vec() } else { given.policies.clone() },
            choice: given.select_policy.unwrap_or_default(),
        }
    }
}

fn seconds(count: i32) -> Duration {
    Duration::from_secs(count.max(0).unsigned_abs().into())
}

impl Rules {
    pub(crate) fn of(spec: &AutoscalerSpec) -> Result<Self, String> {
        let behavior = spec.behavior.clone().unwrap_or_default();
        let [up, down] = [behavior.scale_up, behavior.scale_down].map(Option::unwrap_or_default);
        let tolerance =
            |rules: &ScalingRules, name: &str| match rules.tolerance.as_ref().map(|tolerance| tolerance.amount()) {
                None => Ok(TOLERANCE),
                Some(Ok(amount)) if amount.thousandths() >= 0 => Ok(amount.as_units()),
                Some(_) => Err(format!("behavior.{name}.tolerance must be a quantity of 0 or more")),
            };
        let step = |type_, value| ScalingStep { type_, value, period_seconds: 15 };
        Ok(Self {
            up: Direction::of(&up, 0, &[step(StepType::Pods, 4), step(StepType::Percent, 100)]),
            down: Direction::of(&down, 300, &[step(StepType::Percent, 100)]),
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
        let floor = within(&self.proposals, rules.up.window, now).fold(proposed, i32::min);
        let ceiling = within(&self.proposals, rules.down.window, now).fold(proposed, i32::max);
        self.proposals.retain(|(at, count)| *count != proposed && now.saturating_duration_since(*at) < MEMORY);
        self.proposals.push_back((now, proposed));
        present.max(floor).min(ceiling)
    }

    /// The counts that the policies allow now.
    pub(crate) fn reach(&self, rules: &Rules, present: i32, now: Instant) -> RangeInclusive<i32> {
        let free_capacity = |way: &Direction, sign: f64| {
            let capacities = way.steps.iter().map(|step| {
                let changed: f64 = within(&self.changes, seconds(step.period_seconds), now).map(f64::from).sum();
                let (start, value) = (f64::from(present) - changed, f64::from(step.value));
                let allowed = if step.type_ == StepType::Pods { value } else { (start * value / 100.0).ceil() };
                (allowed - sign * changed).max(0.0) as i32
            });
            match way.choice {
                PolicyChoice::Max => capacities.max().unwrap_or(0),
                PolicyChoice::Min => capacities.min().unwrap_or(0),
                PolicyChoice::Disabled => 0,
            }
        };
        present.saturating_sub(free_capacity(&rules.down, -1.0))..=present.saturating_add(free_capacity(&rules.up, 1.0))
    }
}
