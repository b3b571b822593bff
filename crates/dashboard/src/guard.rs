//! What every request must pass, and what every response carries.

use std::net::IpAddr;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderMap, HeaderValue};
use axum::http::uri::Authority;
use axum::http::{StatusCode, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::Shared;
use super::problem::Problem;

/// Until a response begins. That covers a body which trickles in, and a plan.
const DEADLINE: Duration = Duration::from_secs(300);
/// With trusted types, a browser refuses to parse any text as markup.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

pub(super) async fn guard(State(dashboard): Shared, request: Request, next: Next) -> Response {
    let late = |_| Problem::new(StatusCode::GATEWAY_TIMEOUT, format!("it took over {} s", DEADLINE.as_secs()));
    let mut response = match refusal(request.headers(), dashboard.authenticator.is_local()) {
        Some(why) => Problem::forbidden(why).into_response(),
        None => tokio::time::timeout(DEADLINE, next.run(request)).await.map_err(late).into_response(),
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

fn refusal(headers: &HeaderMap, is_local: bool) -> Option<&'static str> {
    let authority = |name: &str| headers.get(name)?.to_str().ok()?.split(',').next()?.parse::<Authority>().ok();
    let host = authority("host");
    // A site can make a name of its own lead to loopback.
    if is_local && !host.as_ref().is_some_and(is_loopback) {
        return Some("this dashboard answers only to localhost");
    }
    let origin = headers.get(header::ORIGIN)?.to_str().ok().and_then(|text| text.parse::<Uri>().ok());
    let origin = origin.as_ref().filter(|uri| uri.scheme().is_some()).and_then(Uri::authority);
    let ours = [host, authority("x-forwarded-host").filter(|_| !is_local)];
    let is_ours = origin.is_some_and(|origin| ours.iter().flatten().any(|allowed| allowed == origin));
    (!is_ours).then_some("the request comes from another site, or a proxy has not passed its Host header on")
}

fn is_loopback(authority: &Authority) -> bool {
    let host = authority.host();
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(is_local: bool, headers: &[(&'static str, &'static str)]) -> bool {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), HeaderValue::from_static(value)));
        refusal(&HeaderMap::from_iter(headers), is_local).is_none()
    }

    #[test]
    fn a_local_dashboard_answers_only_to_loopback() {
        for host in ["localhost:8090", "127.0.0.1:1", "[::1]:8090", "localhost"] {
            assert!(passes(true, &[("host", host)]), "{host}");
        }
        for host in ["site.example", "localhost.site.example", "127.0.0.1.site.example", "10.0.0.1:8090", ""] {
            assert!(!passes(true, &[("host", host)]), "{host}");
        }
        assert!(!passes(true, &[]) && passes(false, &[("host", "fleet.example")]));
    }

    #[test]
    fn the_origin_must_be_the_page_itself() {
        let from = |origin| passes(true, &[("host", "localhost:8090"), ("origin", origin)]);
        assert!(from("http://localhost:8090"));
        assert!(!["http://localhost:8091", "https://site.example", "null", "localhost:8090", ""].into_iter().any(from));
        let proxied =
            [("host", "localhost"), ("x-forwarded-host", "fleet.example"), ("origin", "https://fleet.example")];
        assert!(passes(false, &proxied) && !passes(true, &proxied));
    }
}
