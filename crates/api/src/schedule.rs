//! Cron schedules, and the time zones that they are read in.

use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

/// The search for a time ends in the year 5000. From here it is short, and still passes each date on each weekday.
const NEAR_THE_END: DateTime = DateTime::constant(4950, 1, 1, 0, 0, 0, 0);

/// Five fields, in UTC unless a zone is named. An error starts with the name of the field that is wrong.
pub fn read(schedule: &str, zone: Option<&str>) -> Result<(Cron, TimeZone), String> {
    let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).sloppy_ranges(true);
    let cron = parser.build().parse(schedule).map_err(|cause| format!("schedule {schedule:.40?}: {cause}"))?;
    if cron.find_next_occurrence(&NEAR_THE_END, true).is_err() {
        return Err(format!("schedule {schedule:.40?} names no time that comes"));
    }
    let name = zone.unwrap_or("UTC");
    let zone = TimeZone::get(name).ok().filter(|zone| !zone.is_unknown());
    Ok((cron, zone.ok_or_else(|| format!("timeZone {name:.40?} is no IANA time zone, such as Europe/Warsaw"))?))
}
