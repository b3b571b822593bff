//! The durations that policies and windows are written with.

use eskadra_api::condition::quoted;
use eskadra_api::rollout::Millis;

pub(crate) const LONGEST: Millis = 366 * 86_400_000;

pub(crate) fn duration(field: &str, text: &str) -> Result<Millis, String> {
    let parsed = humantime::parse_duration(text).ok().and_then(|duration| Millis::try_from(duration.as_millis()).ok());
    parsed
        .filter(|millis| *millis <= LONGEST)
        .ok_or_else(|| format!("{field} {} is no duration of up to 366d", quoted(text)))
}

pub(crate) fn spell(duration: Millis) -> String {
    humantime::format_duration(std::time::Duration::from_millis(duration.unsigned_abs())).to_string()
}
