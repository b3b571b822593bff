//! Which rules of a CronFederatedHPA are due, and what is recorded of them.
//!
//! A rule's `nextExecutionTime` is all the state that there is. Once that has passed, the rule is due, however long
//! the hub was away, and it is due once.

use std::iter::successors;

use eskadra_api::condition::shorten;
use eskadra_api::cron_scaler::{CronRule, CronScaler, CronSpec, Execution, RuleHistory};
use eskadra_api::{Time, schedule};
use k8s_openapi::jiff::{SignedDuration, Timestamp};

/// A firing that was missed is made up for this long.
const GRACE: SignedDuration = SignedDuration::from_hours(24);
const KEPT: i32 = 3;
const MAX_MESSAGE: usize = 256;

/// What to set. A field that is `None` stays as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Setting {
    pub replicas: Option<i32>,
    pub least: Option<i32>,
    pub most: Option<i32>,
}

/// The rules whose time has come, the earliest first.
pub struct Due<'a> {
    scaler: &'a CronScaler,
    firings: Vec<(Timestamp, &'a CronRule)>,
    now: Timestamp,
}

fn read(rule: &CronRule) -> Result<(croner::Cron, jiff::tz::TimeZone), String> {
    schedule::read(&rule.schedule, rule.time_zone.as_deref().filter(|zone| !zone.is_empty()))
}

/// The last time up to `now` that a rule names, and the first after it. Rules go by the clock on the wall: a time that
/// it skips comes an hour later, and one that it repeats comes once.
fn times(rule: &CronRule, now: Timestamp) -> Result<(Option<Timestamp>, Option<Timestamp>), String> {
    let (cron, zone) = read(rule)?;
    let wall = jiff::Timestamp::from_second(now.as_second()).ok().map(|second| zone.to_datetime(second));
    let moment = |wall| Timestamp::from_second(zone.to_timestamp(wall).ok()?.as_second()).ok();
    let latest = wall.and_then(|wall| cron.find_previous_occurrence(&wall, true).ok());
    let earlier = successors(latest, |time| cron.find_previous_occurrence(time, false).ok());
    let later = successors(latest.or(wall), |time| cron.find_next_occurrence(time, false).ok());
    Ok((earlier.map_while(moment).find(|at| *at <= now), later.map_while(moment).find(|at| *at > now)))
}

/// A sentence for each rule that cannot be read.
pub fn flaws(spec: &CronSpec) -> Vec<String> {
    let flaw = |rule: &CronRule| Some(format!("rule {}: {}", rule.name, read(rule).err()?));
    spec.rules.iter().filter_map(flaw).collect()
}

fn history_of<'a>(scaler: &'a CronScaler, rule: &CronRule) -> Option<&'a RuleHistory> {
    scaler.status.execution_histories.iter().find(|history| history.rule_name == rule.name)
}

impl<'a> Due<'a> {
    pub fn at(scaler: &'a CronScaler, now: &Time) -> Self {
        let firing = |rule: &'a CronRule| {
            let awaited = history_of(scaler, rule)?.next_execution_time.as_ref()?.0;
            let last = times(rule, now.0).ok()?.0?;
            (rule.suspend != Some(true) && awaited <= last && last <= now.0).then_some((last, rule))
        };
        let mut firings = Vec::from_iter(scaler.spec.rules.iter().filter_map(firing));
        firings.sort_by_key(|(at, _)| *at);
        Self { scaler, firings, now: now.0 }
    }

    fn in_time(&self) -> impl DoubleEndedIterator<Item = &'a CronRule> {
        self.firings.iter().filter(|(at, _)| self.now.duration_since(*at) <= GRACE).map(|(_, rule)| *rule)
    }

    fn setting_of(&self, rule: &CronRule) -> Setting {
        if self.scaler.spec.moves_bounds() {
            Setting { replicas: None, least: rule.target_min_replicas, most: rule.target_max_replicas }
        } else {
            Setting { replicas: rule.target_replicas, ..Setting::default() }
        }
    }

    /// What they come to between them. It takes one write, so a missed evening does not stop the pods in the morning.
    pub fn setting(&self) -> Option<Setting> {
        self.in_time().map(|rule| self.setting_of(rule)).reduce(|earlier, later| Setting {
            replicas: later.replicas.or(earlier.replicas),
            least: later.least.or(earlier.least),
            most: later.most.or(earlier.most),
        })
    }

    /// The histories, once the setting has been made, or has met `refusal`.
    pub fn histories(&self, refusal: Option<&str>) -> Vec<RuleHistory> {
        let history = |rule: &CronRule| {
            let mut history = history_of(self.scaler, rule).cloned().unwrap_or_default();
            history.rule_name.clone_from(&rule.name);
            let next = times(rule, self.now).ok().and_then(|(_, next)| next);
            history.next_execution_time = next.filter(|_| rule.suspend != Some(true)).map(Time);
            if let Some((at, _)) = self.firings.iter().find(|(_, fired)| fired.name == rule.name) {
                let execution = self.execution(*at, rule, refusal);
                let has_failed = execution.message.is_some();
                if has_failed { &mut history.failed_executions } else { &mut history.successful_executions }
                    .insert(0, execution);
            }
            let limit = |given: Option<i32>| given.unwrap_or(KEPT).try_into().unwrap_or(0);
            history.successful_executions.truncate(limit(rule.successful_history_limit));
            history.failed_executions.truncate(limit(rule.failed_history_limit));
            history
        };
        self.scaler.spec.rules.iter().map(history).collect()
    }

    fn execution(&self, at: Timestamp, rule: &CronRule, refusal: Option<&str>) -> Execution {
        let overruler =
            self.in_time().next_back().filter(|last| last.name != rule.name && !self.scaler.spec.moves_bounds());
        let message = match overruler {
            _ if self.now.duration_since(at) > GRACE => {
                Some(format!("it was missed by more than {} hours", GRACE.as_hours()))
            }
            Some(last) => Some(format!("the rule {} was due too, and comes later", last.name)),
            None => refusal.map(|cause| shorten(cause, MAX_MESSAGE)),
        };
        let set = if message.is_none() { self.setting_of(rule) } else { Setting::default() };
        Execution {
            schedule_time: Some(Time(at)),
            execution_time: Some(Time(self.now)),
            applied_replicas: set.replicas,
            applied_min_replicas: set.least,
            applied_max_replicas: set.most,
            message,
        }
    }
}
