//! Cron schedules, and the time zones that they are read in.

use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::condition::quoted;

/// The search for a time ends in the year 5000. From here it is short, and still passes each date on each weekday.
const NEAR_THE_END: DateTime = DateTime::constant(4950, 1, 1, 0, 0, 0, 0);

/// Five fields, in UTC unless a zone is named. An error starts with the name of the field that is wrong.
pub fn read(schedule: &str, zone: Option<&str>) -> Result<(Cron, TimeZone), String> {
    let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).sloppy_ranges(true);
    let cron = parser.build().parse(schedule).map_err(|cause| format!("schedule {}: {cause}", quoted(schedule)))?;
    if cron.find_next_occurrence(&NEAR_THE_END, true).is_err() {
        return Err(format!("schedule {} names no time that comes", quoted(schedule)));
    }
    let name = zone.unwrap_or("UTC");
    let zone = TimeZone::get(name).ok().filter(|zone| !zone.is_unknown());
    Ok((cron, zone.ok_or_else(|| format!("timeZone {} is no IANA time zone, such as Europe/Warsaw", quoted(name)))?))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const FIELD: &str = r"[*?]|[0-9]{1,2}|(\*|[0-9]{0,3}|MON|FEB|L|[0-9]{20})([-/,#][0-9]{0,3}|[LW]){0,2}|.{0,2}";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

        #[test]
        fn a_schedule_is_refused_by_name_or_has_a_next_time(fields in prop::collection::vec(FIELD, 1..3), at in 0..4usize) {
            let mut schedule = vec!["*"; 5];
            schedule.splice(at..at + fields.len(), fields.iter().map(String::as_str));
            match read(&schedule.join(" "), None) {
                Ok((cron, _)) => prop_assert!(cron.find_next_occurrence(&DateTime::constant(2030, 1, 1, 0, 0, 0, 0), false).is_ok()),
                Err(refusal) => prop_assert!(refusal.starts_with("schedule ")),
            }
        }

        #[test]
        fn any_text_is_read_or_refused_by_name(schedule in ".{0,24}", zone in ".{0,12}") {
            prop_assert!(read(&schedule, None).err().is_none_or(|refusal| refusal.starts_with("schedule ")));
            prop_assert!(read("0 0 * * *", Some(&zone)).err().is_none_or(|refusal| refusal.starts_with("timeZone ")));
        }
    }
}
