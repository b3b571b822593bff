//! One watch, made of one in each member. A member that fails holds no other up, and is taken up where it stood.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use axum::body::Body;
use eskadra_interpreter::fields;
use eskadra_runtime::Task;
use futures::StreamExt;
use futures::future::join_all;
use http::StatusCode;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::{interval, sleep, timeout};

use super::registries::Target;
use super::{MISSING, Search, Versions, add_cluster_column, mark, warn};
use crate::Response;
use crate::lists::{is_table, single_entry, take_entries, version_of};
use crate::problem::{Problem, json_response};
use crate::streams::json_lines;

/// How soon a member that has failed is tried again, and how often new ones are looked for.
const PERIOD: Duration = Duration::from_secs(2);

enum News {
    /// With the member's version from which a later watch would go on, if this event has one.
    Event(Value, Option<String>),
    /// All up to this version has been told.
    Reached(String),
    IsMissing(bool),
}

fn expired() -> Problem {
    Problem::new(StatusCode::GONE, "this resourceVersion is too old, or no search's; list again")
}

pub(super) async fn open(search: Search) -> Result<Response, Problem> {
    let given = search.asked.parameters.get("resourceVersion").filter(|version| !["", "0"].contains(&version.as_str()));
    let versions = given.map_or(Some(Versions::default()), |version| Versions::decode(version)).ok_or_else(expired)?;
    let (targets, search) = (search.targets(), Arc::new(search));
    let known =
        Vec::from_iter(targets.iter().filter_map(|target| Some((target, versions.0.get(&Versions::key(target))?))));
    // The objects of a member that has left would stay in the caller's cache.
    if known.len() < versions.0.len() {
        return Err(expired());
    }
    let opened = join_all(known.iter().map(|(target, version)| search.watch_in(target, version))).await;
    let (mut warnings, mut bodies) = (Vec::new(), BTreeMap::new());
    for ((target, _), opened) in known.into_iter().zip(opened) {
        match opened {
            Ok(body) => drop(bodies.insert(target.clone(), body)),
            Err(problem) => warnings.push(format!("{} is missing until it answers: {}", target.0, problem.message)),
        }
    }
    let (sender, mut lines) = mpsc::channel(1);
    let lasts =
        search.asked.parameters.get("timeoutSeconds").and_then(|it| it.parse().ok()).filter(|seconds| *seconds > 0);
    let merging = eskadra_runtime::spawn(async move {
        let _ =
            timeout(lasts.map_or(Duration::MAX, Duration::from_secs), merge(search, versions, bodies, sender)).await;
    });
    let lines = futures::stream::poll_fn(move |context| {
        let _running = &merging;
        lines.poll_recv(context)
    });
    let mut response =
        json_response(Body::from_stream(lines.map(|event: Value| Ok::<_, Infallible>(format!("{event}\n")))));
    warn(&mut response, warnings);
    Ok(response)
}

async fn merge(
    search: Arc<Search>,
    mut versions: Versions,
    mut opened: BTreeMap<Target, Body>,
    to_caller: mpsc::Sender<Value>,
) -> Option<()> {
    let ((sender, mut news), mut tick) = (mpsc::channel(1), interval(PERIOD));
    let (mut followers, mut missing) = (BTreeMap::<Target, Task>::new(), BTreeSet::new());
    let takes_bookmarks = search.asked.parameters.get("allowWatchBookmarks").is_some_and(|it| it == "true");
    loop {
        let (target, news): (Target, News) = tokio::select! {
            _ = tick.tick() => {
                let targets = search.targets();
                if followers.keys().any(|target| !targets.contains(target)) {
                    return to_caller.send(json!({"type": "ERROR", "object": expired().status()})).await.ok();
                }
                for target in targets {
                    let (version, body) = (versions.0.get(&Versions::key(&target)).cloned(), opened.remove(&target));
                    let follower = Follower { search: search.clone(), target: target.clone(), version, news: sender.clone() };
                    followers.entry(target).or_insert_with(|| eskadra_runtime::spawn(follower.run(body)));
                }
                continue;
            }
            news = news.recv() => news?,
        };
        let event = match news {
            News::Event(event, _) if event["type"] == "ERROR" => return to_caller.send(event).await.ok(),
            News::Event(mut event, version) => {
                versions.0.extend(version.map(|version| (Versions::key(&target), version)));
                let object = event.get_mut("object")?;
                mark(single_entry(object), &target.0);
                add_cluster_column(object);
                fields::set(object, &["metadata", "resourceVersion"], versions.encode());
                event
            }
            News::Reached(version) => {
                versions.0.insert(Versions::key(&target), version);
                continue;
            }
            News::IsMissing(is_missing) => {
                let is_news = if is_missing { missing.insert(target.0) } else { missing.remove(&target.0) };
                if !is_news || !takes_bookmarks {
                    continue;
                }
                let names = Vec::from_iter(missing.iter().map(String::as_str)).join(",");
                let metadata = json!({"resourceVersion": versions.encode(), "annotations": {MISSING: names}});
                json!({"type": "BOOKMARK", "object": search.with_kind(json!({"metadata": metadata}))})
            }
        };
        to_caller.send(event).await.ok()?;
    }
}

impl Search {
    async fn watch_in(&self, target: &Target, version: &str) -> Result<Body, Problem> {
        let mut asked = self.asked.clone();
        asked.parameters.retain(|name, _| name.ends_with("Selector"));
        // Without bookmarks, a quiet member's version would grow too old to go on from.
        asked.parameters.extend([("resourceVersion", version.to_owned()), ("allowWatchBookmarks", "true".to_owned())]);
        self.ask(target, asked).await.map(|(body, _)| body)
    }
}

struct Follower {
    search: Arc<Search>,
    target: Target,
    /// `None` until the caller has all that the member had at some version.
    version: Option<String>,
    news: mpsc::Sender<(Target, News)>,
}

impl Follower {
    async fn tell(&self, news: News) {
        let _ = self.news.send((self.target.clone(), news)).await;
    }

    async fn run(mut self, mut opened: Option<Body>) {
        loop {
            if opened.is_none() {
                opened = self.open().await;
            }
            self.tell(News::IsMissing(opened.is_none())).await;
            if let Some(mut events) = opened.take().map(json_lines) {
                while let Some(Ok(event)) = events.next().await {
                    let version = version_of(&event["object"]).map(str::to_owned);
                    self.version = version.clone().or(self.version.take());
                    self.tell(match version {
                        Some(version) if event["type"] == "BOOKMARK" => News::Reached(version),
                        version => News::Event(event, version),
                    })
                    .await;
                }
            }
            sleep(PERIOD).await;
        }
    }

    async fn open(&mut self) -> Option<Body> {
        if self.version.is_none() {
            let (mut list, _) = self.search.list_in(&self.target, &AtomicUsize::new(0)).await.ok()?;
            for entry in take_entries(&mut list) {
                let mut object = if is_table(&list) { list.clone() } else { self.search.with_kind(entry.clone()) };
                if is_table(&list) {
                    object["rows"] = json!([entry]);
                }
                self.tell(News::Event(json!({"type": "ADDED", "object": object}), None)).await;
            }
            let version = version_of(&list)?.to_owned();
            self.tell(News::Reached(version.clone())).await;
            self.version = Some(version);
        }
        self.search.watch_in(&self.target, self.version.as_ref()?).await.ok()
    }
}
