//! Finds out who is asking.
//!
//! Credentials come in a header and never in a cookie, which a browser would also send for other sites' pages, and to
//! any other port of localhost. They are kept as digests, so that no comparison's time tells of them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use eskadra_api::digest::digest;
use eskadra_runtime::Server;
use eskadra_runtime::kubeconfig::HubLocation;
use kube::config::AuthInfo;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::problem::Problem;
use super::{Dashboard, Shared, Viewer};

const MAX_TOKEN: usize = 16 << 10;
/// A token's client is kept this long, so that its requests share connections and answers on rights.
const KEPT_FOR: Duration = Duration::from_secs(600);
const MAX_KEPT: usize = 500;

pub struct Authenticator(Method);

enum Method {
    /// Whoever has opened a link acts as the person who started the dashboard.
    Links {
        owner: Arc<Viewer>,
        keys: Mutex<Keys>,
        announce: Box<dyn Fn(&str) + Send + Sync>,
    },
    Tokens {
        hub: HubLocation,
        known: Mutex<HashMap<String, (Instant, Arc<Viewer>)>>,
    },
}

struct Keys {
    /// That of the link which has not been opened yet.
    link: String,
    browsers: HashSet<String>,
}

fn new_secret() -> (String, String) {
    let secret = uuid::Uuid::new_v4().simple().to_string();
    (digest(&[&secret]), secret)
}

fn unknown(message: &str) -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, message)
}

fn credential(headers: &HeaderMap) -> Option<&str> {
    let text = |name| headers.get(name)?.to_str().ok();
    let bearer = text("authorization").and_then(|header| header.split_once(' '));
    let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token);
    bearer.or(text("x-forwarded-access-token")).map(str::trim).filter(|token| !token.is_empty())
}

impl Authenticator {
    /// `announce` is given the token of the first link, and of another whenever one has been opened.
    pub fn for_owner(owner: Viewer, announce: impl Fn(&str) + Send + Sync + 'static) -> Self {
        let (link, token) = new_secret();
        announce(&token);
        let keys = Mutex::new(Keys { link, browsers: HashSet::new() });
        Self(Method::Links { owner: Arc::new(owner), keys, announce: Box::new(announce) })
    }

    pub fn for_tokens(hub: HubLocation) -> Self {
        Self(Method::Tokens { hub, known: Mutex::default() })
    }

    pub(super) fn is_local(&self) -> bool {
        matches!(self.0, Method::Links { .. })
    }

    async fn admit(&self, headers: &HeaderMap) -> Result<Arc<Viewer>, Problem> {
        let token = credential(headers).ok_or_else(|| unknown("you are not signed in"))?;
        if token.len() > MAX_TOKEN || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(unknown("that is not a token: it has spaces in it, or is longer than 16 KiB"));
        }
        let id = digest(&[token]);
        match &self.0 {
            Method::Links { owner, keys, .. } if keys.lock().browsers.contains(&id) => Ok(owner.clone()),
            Method::Links { .. } => Err(unknown("the dashboard has been restarted since this browser opened its link")),
            Method::Tokens { hub, known } => {
                let is_fresh = |since: &Instant| since.elapsed() < KEPT_FOR;
                let kept = known.lock().get(&id).filter(|(since, _)| is_fresh(since)).cloned();
                if let Some((_, viewer)) = kept {
                    return Ok(viewer);
                }
                let mut loaded = hub.load().await?;
                // All of our own credentials go: a server would take a client certificate before the token.
                loaded.config.auth_info = AuthInfo { token: Some(token.into()), ..AuthInfo::default() };
                let viewer = Arc::new(Viewer::of(loaded.connect(Server::hub)?).await?);
                let mut known = known.lock();
                known.retain(|_, (since, _)| is_fresh(since));
                if known.len() < MAX_KEPT {
                    known.insert(id, (Instant::now(), viewer.clone()));
                }
                Ok(viewer)
            }
        }
    }
}

/// A handler that takes this runs only for someone who is signed in.
pub(super) struct SignedIn(pub Arc<Viewer>);

impl FromRequestParts<Arc<Dashboard>> for SignedIn {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, dashboard: &Arc<Dashboard>) -> Result<Self, Problem> {
        dashboard.authenticator.admit(&parts.headers).await.map(Self)
    }
}

pub(super) async fn describe(State(dashboard): Shared, headers: HeaderMap) -> Result<Json<Value>, Problem> {
    let (user, refusal) = match dashboard.authenticator.admit(&headers).await {
        Ok(viewer) => (Some(viewer.name.clone()), None),
        Err(problem) if problem.status == StatusCode::UNAUTHORIZED => {
            (None, credential(&headers).and(Some(problem.message)))
        }
        Err(problem) => return Err(problem),
    };
    Ok(Json(json!({"isLocal": dashboard.authenticator.is_local(), "user": user, "refusal": refusal})))
}

#[derive(Deserialize)]
pub(super) struct Link {
    token: String,
}

/// Trades a link's token for a key that lasts as long as this process.
pub(super) async fn redeem(State(dashboard): Shared, Json(link): Json<Link>) -> Result<Json<String>, Problem> {
    let Method::Links { keys, announce, .. } = &dashboard.authenticator.0 else {
        return Err(unknown("this dashboard has no links; sign in with a token"));
    };
    let ((next_link, next_token), (browser, key)) = (new_secret(), new_secret());
    let mut keys = keys.lock();
    if keys.link != digest(&[&link.token]) {
        return Err(unknown("this link has been opened before, or is from an earlier run"));
    }
    keys.link = next_link;
    keys.browsers.insert(browser);
    announce(&next_token);
    Ok(Json(key))
}
