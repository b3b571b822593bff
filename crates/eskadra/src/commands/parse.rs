//! Checks of arguments. An error completes clap's "invalid value".

use std::ops::RangeInclusive;
use std::time::Duration;

use eskadra_api::names::{MAX_CLUSTER_NAME, is_cluster_name};

pub fn cluster_name(name: &str) -> Result<String, String> {
    if is_cluster_name(name) {
        return Ok(name.to_owned());
    }
    Err(format!("use at most {MAX_CLUSTER_NAME} lower-case letters, digits and hyphens, with no hyphen first or last"))
}

pub fn namespace(name: &str) -> Result<String, &'static str> {
    (name.len() <= 63 && eskadra_api::names::is_label(name))
        .then(|| name.to_owned())
        .ok_or("it is not a namespace's name")
}

pub fn period(text: &str) -> Result<Duration, String> {
    duration(text, 1..=3600, "1s and 1h")
}

/// The hub checks the key and the value.
pub fn label(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("write it as KEY=VALUE")
}

/// Of a token or a certificate. Kubernetes issues no token for less than ten minutes.
pub fn lifetime(text: &str) -> Result<Duration, String> {
    duration(text, 600..=3650 * 24 * 3600, "10m and 3650d")
}

pub fn token_ttl(text: &str) -> Result<Duration, String> {
    duration(text, 600..=7 * 24 * 3600, "10m and 7d")
}

fn duration(text: &str, seconds: RangeInclusive<u64>, in_words: &str) -> Result<Duration, String> {
    let duration = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    seconds.contains(&duration.as_secs()).then_some(duration).ok_or_else(|| format!("it must be between {in_words}"))
}

pub fn rate(text: &str) -> Result<f64, &'static str> {
    let is_allowed = |rate: &f64| *rate == 0.0 || (0.001..=1e6).contains(rate);
    text.parse().ok().filter(is_allowed).ok_or("it must be 0, or a number between 0.001 and 1000000")
}

pub fn server_url(text: &str) -> Result<String, &'static str> {
    url(text, &["https"]).filter(|url| !url.contains(['@', '?', '#'])).ok_or("write it as https://HOST[:PORT]")
}

pub fn proxy_url(text: &str) -> Result<String, &'static str> {
    url(text, &["http", "https", "socks5"]).ok_or("write it as http://, https:// or socks5://HOST[:PORT]")
}

fn url(text: &str, schemes: &[&str]) -> Option<String> {
    let uri: http::Uri = text.parse().ok()?;
    (schemes.contains(&uri.scheme_str()?) && !uri.host()?.is_empty()).then(|| text.trim_end_matches('/').to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_is_reached_by_tls_alone() {
        assert_eq!(server_url("https://[::1]:6443/").as_deref(), Ok("https://[::1]:6443"));
        for text in
            ["http://hub", "hub:6443", "https://", "https://:1", "https://a b", "https://user@hub", "https://hub/?x"]
        {
            assert!(server_url(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_lifetime_has_bounds() {
        assert_eq!(
            ["9m", "10m", "3650d", "3651d", "-1h"].map(|text| lifetime(text).is_ok()),
            [false, true, true, false, false]
        );
        assert_eq!(["9m", "7d", "8d"].map(|text| token_ttl(text).is_ok()), [false, true, false]);
    }
}
