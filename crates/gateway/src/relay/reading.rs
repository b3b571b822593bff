//! Gets, lists and watches with the relay's own rights, and passes on only what the caller is to see.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use axum::body::Body;
use eskadra_api::kinds;
use eskadra_interpreter::fields;
use eskadra_interpreter::origins::LAST_APPLIED;
use eskadra_runtime::ApiError;
use futures::{StreamExt, TryStreamExt};
use http::header::{ACCEPT, WARNING};
use http::{HeaderMap, HeaderValue};
use serde_json::{Value, json};

use super::concealment::Concealment;
use super::ownership::{Failure, Reference, Verdict};
use super::{DEADLINE, Order, Relay, Scope};
use crate::Response;
use crate::api_request::ApiRequest;
use crate::problem::{Problem, json_response};
use crate::streams::json_lines;

const JSON: &str = "application/json";
const TABLE: &str = "application/json;as=Table;v=v1;g=meta.k8s.io,application/json";
const PAGE_SIZE: &str = "500";
/// Objects whose owners are looked up side by side.
const CONCURRENCY: usize = 16;

pub(super) struct Reading {
    relay: Arc<Relay>,
    asked: ApiRequest,
    accept: &'static str,
    is_search: bool,
    sees_injected: bool,
}

/// The field of a list or a Table that has its entries.
pub(crate) fn entries_of(list: &Value) -> &'static str {
    if list["kind"] == "Table" { "rows" } else { "items" }
}

/// The object of a list's item, or of a Table's row.
fn object_of(entry: &Value) -> &Value {
    if entry["cells"].is_array() { &entry["object"] } else { entry }
}

impl Reading {
    pub(super) fn new(relay: Arc<Relay>, asked: ApiRequest, order: &Order, headers: &HeaderMap) -> Self {
        let wants_table = headers.get(ACCEPT).and_then(|it| it.to_str().ok()).is_some_and(|it| it.contains("as=Table"));
        let accept = if wants_table && asked.subresource.is_none() { TABLE } else { JSON };
        Self { relay, asked, accept, is_search: order.scope == Scope::Search, sees_injected: order.sees_injected }
    }

    fn shows_everything(&self) -> bool {
        self.is_search && self.relay.consent.proxy
    }

    pub(super) async fn answer(self) -> Result<Response, Problem> {
        let is_partial = self.is_search && !self.shows_everything();
        let mut response = json_response(match &self.asked.name {
            Some(_) => Body::from(self.get(&self.asked).await?.to_string()),
            None if self.asked.is_watch => self.watch().await?,
            None => Body::from(self.list(&self.asked, &mut HashMap::new()).await?.to_string()),
        });
        if is_partial {
            let why = "its owner has not allowed proxy, so only what the hub has sent is searched";
            response.headers_mut().insert(WARNING, HeaderValue::from_static(why));
        }
        Ok(response)
    }

    pub(super) async fn ensure_pod_is_ours(&self) -> Result<(), Problem> {
        self.get(&ApiRequest { subresource: None, parameters: Default::default(), ..self.asked.clone() })
            .await
            .map(drop)
    }

    async fn fetch(&self, path_and_query: &str) -> Result<Value, ApiError> {
        Ok(serde_json::from_str(&self.relay.member.get_text(path_and_query, self.accept).await?)?)
    }

    /// One that is not ours is answered like one that is not there.
    async fn get(&self, asked: &ApiRequest) -> Result<Value, Problem> {
        let (name, cluster) = (asked.name.as_deref().unwrap_or_default(), &self.relay.cluster);
        let among = if self.shows_everything() { "in" } else { "among what the hub has sent to" };
        let absent = || Problem::not_found(name, format!("{} {name:?} not found {among} {cluster}", asked.resource));
        let mut object = match self.fetch(&asked.path_and_query(&[("includeObject", "Object")])).await {
            Err(error) if error.is_not_found() => return Err(absent()),
            found => found.map_err(|error| self.relay.failure(error))?,
        };
        let entry = single_entry(&mut object);
        self.show(&self.judge(entry).await?, entry).then_some(object).ok_or_else(absent)
    }

    /// All pages in one. `shown` gets the verdict on each that it has, by UID.
    async fn list(&self, asked: &ApiRequest, shown: &mut HashMap<String, Verdict>) -> Result<Value, Problem> {
        let (mut asked, mut entries, mut resume) = (asked.clone(), Vec::new(), String::new());
        // A server takes none with a later page, and the newest state is as good as any.
        asked.parameters.remove("resourceVersion");
        loop {
            let path =
                asked.path_and_query(&[("includeObject", "Object"), ("limit", PAGE_SIZE), ("continue", &resume)]);
            let mut page = self.fetch(&path).await.map_err(|error| self.relay.failure(error))?;
            let field = entries_of(&page);
            let listed = page.get_mut(field).and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default();
            let verdicts = Vec::from_iter(listed.iter().map(|entry| self.judge(entry)));
            let verdicts: Vec<Verdict> = futures::stream::iter(verdicts).buffered(CONCURRENCY).try_collect().await?;
            for (mut entry, verdict) in listed.into_iter().zip(verdicts) {
                if self.show(&verdict, &mut entry) {
                    shown.insert(object_of(&entry)["metadata"]["uid"].to_string(), verdict);
                    entries.push(entry);
                }
            }
            resume = page["metadata"]["continue"].as_str().unwrap_or_default().to_owned();
            if resume.is_empty() {
                fields::set(&mut page, &[field], entries);
                return Ok(page);
            }
        }
    }

    async fn watch(self) -> Result<Body, Problem> {
        // By the time that a pod is deleted its owners often are, so they are looked up beforehand.
        let mut shown = HashMap::new();
        if !self.shows_everything() {
            self.list(&ApiRequest { is_watch: false, ..self.asked.clone() }, &mut shown).await?;
        }
        let request =
            http::Request::get(self.asked.path_and_query(&[("includeObject", "Object")])).header(ACCEPT, self.accept);
        let request = request.body(kube::client::Body::empty()).map_err(Problem::bad_request)?;
        let opened = tokio::time::timeout(DEADLINE, self.relay.for_streams.send(request)).await;
        let reply = opened.map_err(|_| ApiError::TimedOut(DEADLINE)).and_then(|reply| Ok(reply?));
        let reply = reply.map_err(|error| self.relay.failure(error))?;
        if !reply.status().is_success() {
            let status = kube::core::Status::failure("it refuses the watch", "").with_code(reply.status().as_u16());
            return Err(self.relay.failure(ApiError::Refused(status.boxed())));
        }
        let state = (self, json_lines(Body::new(reply.into_body())), shown, Value::Null);
        Ok(Body::from_stream(futures::stream::try_unfold(
            state,
            |(reading, mut events, mut shown, mut columns)| async move {
                while let Some(mut event) = events.try_next().await? {
                    // Only a watch's first Table has them, and that one may be left out.
                    if let Some(first) = event.pointer_mut("/object/columnDefinitions").filter(|it| it.is_array()) {
                        columns = first.take();
                    }
                    if reading
                        .show_event(&mut event, &mut shown)
                        .await
                        .map_err(|problem| io::Error::other(problem.message))?
                    {
                        if !columns.is_null() {
                            fields::set(&mut event, &["object", "columnDefinitions"], columns.take());
                        }
                        return Ok(Some((format!("{event}\n"), (reading, events, shown, columns))));
                    }
                }
                io::Result::Ok(None)
            },
        )))
    }

    async fn show_event(&self, event: &mut Value, shown: &mut HashMap<String, Verdict>) -> Result<bool, Problem> {
        if event["type"] == "ERROR" || event["type"] == "BOOKMARK" {
            return Ok(true);
        }
        let is_deleted = event["type"] == "DELETED";
        let Some(entry) = event.get_mut("object").map(single_entry) else { return Ok(false) };
        let uid = object_of(entry)["metadata"]["uid"].to_string();
        let verdict = match shown.remove(&uid) {
            Some(verdict @ Verdict::Ours(_)) => match self.judge(entry).await? {
                now @ Verdict::Ours(_) => now,
                _ => verdict,
            },
            _ => self.judge(entry).await?,
        };
        let is_shown = self.show(&verdict, entry);
        shown.extend((is_shown && !is_deleted).then_some((uid, verdict)));
        Ok(is_shown)
    }

    /// An event and a pod's metrics go by what they are about.
    async fn judge(&self, entry: &Value) -> Result<Verdict, Problem> {
        let (object, ownership) = (object_of(entry), &self.relay.ownership);
        let metadata = &object["metadata"];
        let verdict = match (self.asked.group.as_str(), self.asked.resource.as_str()) {
            _ if self.shows_everything() && self.sees_injected => Ok(Verdict::Foreign),
            ("" | "events.k8s.io", "events") => {
                let about = object.get("involvedObject").unwrap_or(&object["regarding"]);
                ownership.of_reference(metadata["namespace"].as_str(), Reference::of(about)).await
            }
            ("metrics.k8s.io", "pods") => {
                let pod = Reference::of(&json!({"apiVersion": "v1", "kind": "Pod", "name": metadata["name"]}));
                ownership.of_reference(metadata["namespace"].as_str(), pod).await
            }
            _ => ownership.of(object).await,
        };
        verdict.map_err(|failure| match failure {
            Failure::Member(error) => self.relay.failure(error),
            Failure::Hub(error) => Problem::unavailable(format!("{} cannot ask the hub: {error}", self.relay.speaker)),
        })
    }

    /// Returns whether the caller gets it, and takes out what the caller does not get.
    fn show(&self, verdict: &Verdict, entry: &mut Value) -> bool {
        let is_row = entry["cells"].is_array();
        if !self.shows_everything() && !matches!(verdict, Verdict::Ours(_)) {
            return false;
        }
        let (name, every_setting) = (object_of(entry)["metadata"]["name"].clone(), Concealment::default());
        let concealment = match verdict {
            Verdict::Ours(concealment) if !self.sees_injected => Some(&**concealment),
            Verdict::Unknown if !self.sees_injected => Some(&every_setting),
            _ => None,
        };
        if let Some((concealment, cells)) = concealment.zip(entry.get_mut("cells").and_then(Value::as_array_mut)) {
            cells.iter_mut().filter(|cell| **cell != name).for_each(|cell| concealment.apply(cell));
        }
        let Some(object) = (if is_row { entry.get_mut("object") } else { Some(entry) }) else { return false };
        // Its keys quote the values that lists are merged by.
        fields::remove(object, "/metadata", &["managedFields"]);
        concealment.into_iter().for_each(|concealment| concealment.apply(object));
        if self.asked.is(&kinds::SECRET) {
            fields::remove(object, "/metadata/annotations", &[LAST_APPLIED]);
            let values =
                object.get_mut("data").and_then(Value::as_object_mut).into_iter().flat_map(|data| data.values_mut());
            values.for_each(|value| *value = json!(""));
        }
        true
    }
}

/// The object itself, or the row of a Table of one.
pub(crate) fn single_entry(reply: &mut Value) -> &mut Value {
    if reply["kind"] == "Table" && reply["rows"][0].is_object() { &mut reply["rows"][0] } else { reply }
}
