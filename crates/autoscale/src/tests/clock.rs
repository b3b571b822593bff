//! CronFederatedHPA.

use eskadra_api::Time;
use eskadra_api::cron_scaler::CronScaler;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::cron::{Due, Setting, flaws};

fn scaler(kind: &str, rules: Value) -> CronScaler {
    serde_json::from_value(
        json!({"metadata": {}, "spec": {"scaleTargetRef": {"kind": kind, "name": "web"}, "rules": rules}}),
    )
    .unwrap()
}

fn office_hours() -> CronScaler {
    let rule = |name, schedule, replicas| json!({"name": name, "schedule": schedule, "timeZone": "Europe/Warsaw", "targetReplicas": replicas});
    scaler("Deployment", json!([rule("morning", "0 8 * * MON-FRI", 3), rule("evening", "0 18 * * MON-FRI", 0)]))
}

fn reconcile_at(scaler: &mut CronScaler, now: Timestamp) -> Option<Setting> {
    let due = Due::at(scaler, &Time(now));
    let (setting, histories) = (due.setting(), due.histories(None));
    scaler.status.execution_histories = histories;
    setting
}

/// 2030-01-07 is a Monday, and Warsaw is an hour ahead of UTC.
fn reconcile(scaler: &mut CronScaler, day_and_time: &str) -> Option<i32> {
    reconcile_at(scaler, format!("2030-01-{day_and_time}:00Z").parse().unwrap())?.replicas
}

fn failures(scaler: &CronScaler, rule: usize) -> Vec<&str> {
    scaler.status.execution_histories[rule]
        .failed_executions
        .iter()
        .filter_map(|execution| execution.message.as_deref())
        .collect()
}

#[test]
fn a_rule_fires_once_at_its_time_in_its_zone_and_not_for_what_was_before_it() {
    let mut scaler = office_hours();
    let times = ["07T12:00", "07T16:59", "07T17:00", "07T17:00", "07T17:01", "08T07:00"];
    assert_eq!(times.map(|time| reconcile(&mut scaler, time)), [None, None, Some(0), None, None, Some(3)]);
}

#[test]
fn of_missed_firings_only_the_last_is_made_up_and_only_for_a_day() {
    let mut scaler = office_hours();
    assert_eq!(["07T12:00", "09T09:00", "09T09:01"].map(|time| reconcile(&mut scaler, time)), [None, Some(3), None]);
    assert_eq!(failures(&scaler, 1), ["the rule morning was due too, and comes later"]);
    assert_eq!(reconcile(&mut scaler, "13T12:00"), None);
    assert_eq!(failures(&scaler, 0), ["it was missed by more than 24 hours"]);
}

#[test]
fn what_falls_into_a_suspension_or_before_an_edit_is_not_made_up() {
    let mut scaler = office_hours();
    reconcile(&mut scaler, "07T12:00");
    scaler.spec.rules[1].suspend = Some(true);
    assert_eq!(reconcile(&mut scaler, "07T17:00"), None);
    scaler.spec.rules[1].suspend = None;
    scaler.spec.rules[0].schedule = "0 18 * * *".to_owned();
    assert_eq!(reconcile(&mut scaler, "07T17:30"), None);
}

#[test]
fn bounds_are_merged_and_history_is_cut() {
    let rules = json!([
        {"name": "a", "schedule": "* * * * *", "targetMinReplicas": 2, "successfulHistoryLimit": 2},
        {"name": "b", "schedule": "* * * * *", "targetMaxReplicas": 9},
    ]);
    let mut scaler = scaler("FederatedHPA", rules);
    let last = (0..6)
        .map(|minute| reconcile_at(&mut scaler, Timestamp::from_second(60 * minute).unwrap()))
        .fold(None, |_, last| last);
    assert_eq!(last, Some(Setting { replicas: None, least: Some(2), most: Some(9) }));
    assert_eq!(
        Vec::from_iter(scaler.status.execution_histories.iter().map(|history| history.successful_executions.len())),
        [2, 3]
    );
}

#[test]
fn a_time_that_the_clock_skips_or_repeats_fires_once() {
    for eve in ["2030-03-30T20:00:00Z", "2030-10-26T20:00:00Z"] {
        for step in [1, 7, 45] {
            let rule = json!({"name": "a", "schedule": "30 2 * * *", "timeZone": "Europe/Warsaw", "targetReplicas": 1});
            let (mut scaler, start) = (scaler("Deployment", json!([rule])), eve.parse::<Timestamp>().unwrap());
            let minutes = (0..480).step_by(step).map(|minute| start + SignedDuration::from_mins(minute));
            assert_eq!(
                minutes.filter_map(|now| reconcile_at(&mut scaler, now)).count(),
                1,
                "{eve}, every {step} minutes"
            );
        }
    }
}

#[test]
fn a_bad_rule_is_named_and_stops_no_other() {
    let mut scaler = office_hours();
    for (schedule, zone, words) in
        [("61 * * * *", "UTC", "schedule"), ("0 0 30 2 *", "UTC", "no time"), ("0 8 * * *", "Mars/Base", "timeZone")]
    {
        (scaler.spec.rules[0].schedule, scaler.spec.rules[0].time_zone) = (schedule.to_owned(), Some(zone.to_owned()));
        let flaws = flaws(&scaler.spec).concat();
        assert!(flaws.starts_with("rule morning: ") && flaws.contains(words), "{flaws}");
    }
    assert_eq!(["07T12:00", "07T17:00"].map(|time| reconcile(&mut scaler, time)), [None, Some(0)]);
}
