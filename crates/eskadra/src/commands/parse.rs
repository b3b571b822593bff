//! Checks of arguments. An error completes clap's "invalid value".

use std::time::Duration;

use eskadra_api::names::{MAX_CLUSTER_NAME, is_cluster_name, is_label_value};
use eskadra_api::selector::{LabelOperator, LabelRequirement, LabelSelector};

pub fn cluster_name(name: &str) -> Result<String, String> {
    if is_cluster_name(name) {
        return Ok(name.to_owned());
    }
    Err(format!("use at most {MAX_CLUSTER_NAME} lower-case letters, digits and hyphens, with no hyphen first or last"))
}

/// The hub checks the key and the value.
pub fn label(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("write it as KEY=VALUE")
}

/// A label selector, as kubectl takes it.
pub fn selector(text: &str) -> Result<LabelSelector, String> {
    let mut is_in_list = false;
    let terms = text.split(|c| {
        is_in_list = c == '(' || (is_in_list && c != ')');
        c == ',' && !is_in_list
    });
    let read = |term: &str| {
        requirement(term.trim()).ok_or_else(|| {
            format!("cannot read {:?}; write a=b, a!=b, a, !a, a in (b,c) or a notin (b,c)", term.trim())
        })
    };
    let match_expressions = terms.filter(|_| !text.trim().is_empty()).map(read).collect::<Result<_, _>>()?;
    Ok(LabelSelector { match_expressions, ..LabelSelector::default() })
}

fn requirement(term: &str) -> Option<LabelRequirement> {
    let (key, operator, values) = if let Some((head, list)) = term.strip_suffix(')').and_then(|own| own.split_once('('))
    {
        match head.trim().rsplit_once(' ')? {
            (key, "in") => (key, LabelOperator::In, list.split(',').collect()),
            (key, "notin") => (key, LabelOperator::NotIn, list.split(',').collect()),
            _ => return None,
        }
    } else if let Some((key, value)) = term.split_once("!=") {
        (key, LabelOperator::NotIn, vec![value])
    } else if let Some((key, value)) = term.split_once("==").or(term.split_once('=')) {
        (key, LabelOperator::In, vec![value])
    } else if let Some(key) = term.strip_prefix('!') {
        (key, LabelOperator::DoesNotExist, Vec::new())
    } else {
        (term, LabelOperator::Exists, Vec::new())
    };
    let (key, values) = (key.trim().to_owned(), Vec::from_iter(values.into_iter().map(|own| own.trim().to_owned())));
    let is_key = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    (is_key && values.iter().all(|own| is_label_value(own))).then_some(LabelRequirement { key, operator, values })
}

/// The form that [`selector`] reads, and API servers do.
pub fn selector_text(selector: &LabelSelector) -> String {
    let tests = selector.match_expressions.iter().map(|LabelRequirement { key, operator, values }| match operator {
        LabelOperator::In => format!("{key} in ({})", values.join(",")),
        LabelOperator::NotIn => format!("{key} notin ({})", values.join(",")),
        LabelOperator::Exists => key.clone(),
        LabelOperator::DoesNotExist => format!("!{key}"),
    });
    Vec::from_iter(selector.match_labels.iter().map(|(key, value)| format!("{key}={value}")).chain(tests)).join(",")
}

/// Of a token or a certificate. Kubernetes issues no token for less than ten minutes.
pub fn lifetime(text: &str) -> Result<Duration, String> {
    let lifetime = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    let is_allowed = (600..=3650 * 24 * 3600).contains(&lifetime.as_secs());
    is_allowed.then_some(lifetime).ok_or_else(|| "it must be between 10m and 3650d".to_owned())
}

pub fn token_ttl(text: &str) -> Result<Duration, String> {
    let ttl = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    (600..=7 * 24 * 3600)
        .contains(&ttl.as_secs())
        .then_some(ttl)
        .ok_or_else(|| "it must be between 10m and 7d".to_owned())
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
    fn selectors_read_as_for_kubectl() {
        let read = |text| selector(text).map(|own| selector_text(&own));
        assert_eq!(
            read("a=b, c!=d,e==f,g,!h,i in (j, k),l notin(m)").unwrap(),
            "a in (b),c notin (d),e in (f),g,!h,i in (j,k),l notin (m)"
        );
        for wrong in ["a b", "a=b,", "a in b", "a=(", "=b", "a>1"] {
            assert!(read(wrong).is_err(), "{wrong}");
        }
    }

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
