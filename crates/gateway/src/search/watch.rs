//! One watch, made of one in each member. A member that fails holds no other up, and is taken up where it stood.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use eskadra_interpreter::fields;
use eskadra_runtime::Task;
use futures::StreamExt;
use futures::future::join_all;
use http::StatusCode;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::{interval, sleep};

use super::registries::Target;
use super::{MISSING, Search, Versions, add_cluster_column, mark, warn};
use crate::Response;
use crate::problem::{Problem, json_response};
use crate::relay::single_entry;
use crate::streams::json_lines;

/// How soon a member that has failed is tried again, and how often new ones are looked for.
const PERIOD: Duration = Duration::from_secs(2);
/// On the rest of a list that has begun.
pub(super) const PATIENCE: Duration = Duration::from_secs(20);

enum News {
    Event(Value),
    IsMissing(bool),
}

impl Search {
    /// Without a version, it begins with all that the member has.
    async fn watch_in(&self, target: &Target, version: Option<&String>) -> Result<(Body, Option<String>), Problem> {
        let mut asked = self.asked.clone();
        asked.parameters.retain(|name, _| name.ends_with("Selector"));
        asked.parameters.extend(version.map(|version| ("resourceVersion", version.clone())));
        self.ask(target, asked).await
    }
}

fn expired() -> Problem {
    Problem::new(StatusCode::GONE, "this resourceVersion is too old, or no search's; list again")
}

pub(super) async fn open(search: Search) -> Result<Response, Problem> {
    let given = search.asked.parameters.get("resourceVersion").filter(|version| !["", "0"].contains(&version.as_str()));
    let versions = given.map_or(Some(Versions::default()), |version| Versions::decode(version)).ok_or_else(expired)?;
    let (targets, search) = (search.targets(), Arc::new(search));
    let opened =
        join_all(targets.iter().map(|target| search.watch_in(target, versions.0.get(&Versions::key(target))))).await;
    let (mut warnings, mut bodies) = (Vec::new(), BTreeMap::new());
    for (target, opened) in targets.into_iter().zip(opened) {
        match opened {
            Ok((body, remark)) => {
                warnings.extend(remark);
                bodies.insert(target, body);
            }
            Err(problem) => warnings.push(format!("{} is missing until it answers: {}", target.0, problem.message)),
        }
    }
    let (sender, mut lines) = mpsc::channel(1);
    let lasts =
        search.asked.parameters.get("timeoutSeconds").and_then(|it| it.parse().ok()).filter(|seconds| *seconds > 0);
    let merging = eskadra_runtime::spawn(async move {
        let _ = tokio::time::timeout(
            lasts.map_or(Duration::MAX, Duration::from_secs),
            merge(search, versions, bodies, sender),
        )
        .await;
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
                // Its objects would stay in the caller's cache.
                if followers.keys().any(|target| !targets.contains(target)) {
                    return to_caller.send(json!({"type": "ERROR", "object": expired().status()})).await.ok();
                }
                for target in targets {
                    let (version, body) = (versions.0.get(&Versions::key(&target)).cloned(), opened.remove(&target));
                    let follower = || eskadra_runtime::spawn(follow(search.clone(), target.clone(), version, body, sender.clone()));
                    followers.entry(target.clone()).or_insert_with(follower);
                }
                continue;
            }
            news = news.recv() => news?,
        };
        let event = match news {
            News::Event(event) if event["type"] == "ERROR" => return to_caller.send(event).await.ok(),
            News::Event(mut event) => {
                let object = event.get_mut("object")?;
                versions.note(&target, object);
                mark(single_entry(object), &target.0);
                add_cluster_column(object);
                fields::set(object, &["metadata", "resourceVersion"], versions.encode());
                event
            }
            News::IsMissing(is_missing) => {
                let is_news = if is_missing { missing.insert(target.0) } else { missing.remove(&target.0) };
                if !is_news || !takes_bookmarks {
                    continue;
                }
                let names = Vec::from_iter(missing.iter().map(String::as_str)).join(",");
                let metadata = json!({"resourceVersion": versions.encode(), "annotations": {MISSING: names}});
                json!({"type": "BOOKMARK", "object": {"apiVersion": search.asked.api_version(), "kind": search.kind.kind, "metadata": metadata}})
            }
        };
        to_caller.send(event).await.ok()?;
    }
}

async fn follow(
    search: Arc<Search>,
    target: Target,
    mut version: Option<String>,
    mut opened: Option<Body>,
    news: mpsc::Sender<(Target, News)>,
) {
    loop {
        if opened.is_none() {
            opened = search.watch_in(&target, version.as_ref()).await.ok().map(|(body, _)| body);
        }
        let _ = news.send((target.clone(), News::IsMissing(opened.is_none()))).await;
        if let Some(mut events) = opened.take().map(json_lines) {
            while let Some(Ok(event)) = events.next().await {
                version = event["object"]["metadata"]["resourceVersion"].as_str().map(str::to_owned).or(version);
                let _ = news.send((target.clone(), News::Event(event))).await;
            }
        }
        sleep(PERIOD).await;
    }
}
