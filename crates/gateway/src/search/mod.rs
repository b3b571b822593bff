//! Lists and watches across members. Each is asked when the caller does, so nothing is cached and nothing is stale.

mod registries;
mod watch;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use axum::body::Body;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use eskadra_api::{ApiKind, kinds};
use eskadra_interpreter::fields;
use eskadra_state::values;
use futures::StreamExt;
use http::header::{ACCEPT, WARNING};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use serde_json::{Value, json};

use self::registries::Target;
pub(crate) use self::registries::keep_statuses;
use crate::Response;
use crate::api_request::ApiRequest;
use crate::problem::{Problem, json_response};
use crate::relay::{Order, Scope, entries_of};
use crate::server::Gateway;
use crate::server::callers::{Right, User};

const FROM_CLUSTER: &str = "resource.karmada.io/cached-from-cluster";
/// Members that are asked side by side.
const CONCURRENCY: usize = 64;
/// Of all members' answers together.
const MAX_BYTES: usize = 64 << 20;
/// Clients refuse a reply with many headers. The list's own metadata names every member that is missing.
const MAX_WARNINGS: usize = 20;
const MISSING: &str = "eskadra.dev/missing-clusters";

/// Where each target stands. Encoded, it is a search's `resourceVersion`.
#[derive(Default)]
struct Versions(BTreeMap<String, String>);

impl Versions {
    fn key((member, namespace): &Target) -> String {
        namespace.as_ref().map_or_else(|| member.clone(), |namespace| format!("{member}/{namespace}"))
    }

    fn note(&mut self, target: &Target, reply: &Value) {
        self.0.extend(
            reply["metadata"]["resourceVersion"].as_str().map(|version| (Self::key(target), version.to_owned())),
        );
    }

    fn encode(&self) -> String {
        BASE64.encode(json!(self.0).to_string())
    }

    fn decode(text: &str) -> Option<Self> {
        serde_json::from_slice(&BASE64.decode(text).ok()?).ok().map(Self)
    }
}

struct Search {
    gateway: Arc<Gateway>,
    kind: ApiKind,
    asked: ApiRequest,
    order: Order,
    headers: HeaderMap,
}

pub(crate) async fn answer(
    gateway: &Arc<Gateway>,
    user: &User,
    head: &Parts,
    path: &str,
    by_name_lists: bool,
) -> Result<Response, Problem> {
    if head.method != Method::GET {
        return Err(Problem::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "a search only reads; write through the hub, or a member's proxy",
        ));
    }
    let (resource, subresource, name) =
        if by_name_lists { ("search", None, "cache") } else { ("proxying", Some("proxy"), "karmada") };
    let right =
        Right { verb: "get", group: &kinds::REGISTRY.group, resource, subresource, name: Some(name), namespace: None };
    gateway.callers.require(user, right).await?;
    let Some(asked) = ApiRequest::parse(path, head.uri.query()) else { return discovery(gateway, head, path).await };
    if asked.subresource.is_some() || head.uri.query().is_some_and(|query| query.contains("sendInitialEvents=true")) {
        return Err(Problem::bad_request(
            "a search gets, lists and watches, with no subresource and no sendInitialEvents",
        ));
    }
    gateway.callers.require(user, Right::to(asked.verb(&head.method)?, &asked)).await?;
    let kind = gateway.hub_catalog().await.map_err(Problem::of_hub)?.all().find(|kind| asked.is(kind)).cloned();
    let kind =
        kind.ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, format!("the hub does not serve {}", asked.resource)))?;
    let (order, mut headers) = (gateway.order_to_read(Scope::Search, user, true).await?, HeaderMap::new());
    headers.extend(head.headers.get(ACCEPT).map(|accept| (ACCEPT, accept.clone())));
    let search = Search { gateway: gateway.clone(), kind, asked, order, headers };
    if search.asked.is_watch { watch::open(search).await } else { search.list(by_name_lists).await }
}

/// The hub's own, which is open to all its users.
async fn discovery(gateway: &Gateway, head: &Parts, path: &str) -> Result<Response, Problem> {
    let segments = Vec::from_iter(path.split('/').skip(1));
    let is_discovery = matches!(segments[..], ["version" | "api" | "apis"] | ["api" | "apis", _] | ["apis", _, _]);
    if !is_discovery || !segments.iter().all(|segment| eskadra_api::names::is_subdomain(segment)) {
        return Err(Problem::new(StatusCode::NOT_FOUND, "a search has no such path"));
    }
    let mut request = http::Request::get(path).body(kube::client::Body::empty()).map_err(Problem::bad_request)?;
    request.headers_mut().extend(head.headers.get(ACCEPT).map(|accept| (ACCEPT, accept.clone())));
    Ok(gateway.hub.client().send(request).await.map_err(|error| Problem::of_hub(error.into()))?.map(Body::new))
}

/// Says which member an item, a row or a watch's object is from.
fn mark(entry: &mut Value, member: &str) {
    match entry.get_mut("cells").and_then(Value::as_array_mut) {
        Some(cells) => {
            cells.insert(0, json!(member));
            fields::set(entry, &["object", "metadata", "annotations", FROM_CLUSTER], member);
        }
        None => fields::set_annotation(entry, FROM_CLUSTER, member),
    }
}

fn add_cluster_column(table: &mut Value) {
    if let Some(columns) = table.get_mut("columnDefinitions").and_then(Value::as_array_mut) {
        columns.insert(
            0,
            json!({"name": "Cluster", "type": "string", "format": "", "description": "The member.", "priority": 0}),
        );
    }
}

/// kubectl prints these.
fn warn(response: &mut Response, warnings: impl IntoIterator<Item = String>) {
    for text in BTreeSet::from_iter(warnings).into_iter().take(MAX_WARNINGS) {
        let text = String::from_iter(text.chars().filter(|c| *c == ' ' || c.is_ascii_graphic()).take(400));
        response
            .headers_mut()
            .extend(HeaderValue::from_str(&format!("299 - {}", json!(text))).ok().map(|value| (WARNING, value)));
    }
}

impl Search {
    fn targets(&self) -> BTreeSet<Target> {
        let (registries, members) = (self.gateway.registries.list(None), self.gateway.members.store.list(None));
        let clusters = Vec::from_iter(members.iter().map(|member| &member.0));
        let namespace = self.asked.namespace.as_deref();
        let targets = registries::targets(&values(&registries), &clusters, &self.kind.group_kind(), namespace);
        targets.into_iter().map(|(member, namespace)| (member, namespace.filter(|_| self.kind.namespaced))).collect()
    }

    /// The body of a reply that is no refusal, with any remark of the member's.
    async fn ask(
        &self,
        (member, namespace): &Target,
        mut asked: ApiRequest,
    ) -> Result<(Body, Option<String>), Problem> {
        asked.namespace.clone_from(namespace);
        let request = self.order.request(Method::GET, &asked.path_and_query(&[]), &self.headers, Body::empty())?;
        let (head, body) = self.gateway.read(member, request).await?.into_parts();
        if head.status.is_success() {
            return Ok((
                body,
                head.headers.get(WARNING).and_then(|it| Some(format!("{member}: {}", it.to_str().ok()?))),
            ));
        }
        let status = axum::body::to_bytes(body, 64 << 10).await.unwrap_or_default();
        let status: Value = serde_json::from_slice(&status).unwrap_or_default();
        Err(Problem::new(head.status, status["message"].as_str().unwrap_or_default()))
    }

    async fn list_in(&self, target: Target) -> (Target, Result<(axum::body::Bytes, Option<String>), Problem>) {
        let mut asked = self.asked.clone();
        if let Some(name) = asked.name.take() {
            let escaped = name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
            asked.parameters.insert("fieldSelector", format!("metadata.name={escaped}"));
        }
        let read = async {
            let (body, remark) = self.ask(&target, asked).await?;
            let bytes = tokio::time::timeout(watch::PATIENCE, axum::body::to_bytes(body, MAX_BYTES))
                .await
                .ok()
                .and_then(Result::ok);
            Ok((
                bytes.ok_or_else(|| Problem::unavailable("its answer was cut short, or has more than 64 MiB"))?,
                remark,
            ))
        };
        let answer = read.await;
        (target, answer)
    }

    async fn list(&self, by_name_lists: bool) -> Result<Response, Problem> {
        let (targets, api_version) = (self.targets(), self.asked.api_version());
        let mut warnings = Vec::from_iter(
            targets.is_empty().then(|| format!("no ResourceRegistry covers this search of {}", self.asked.resource)),
        );
        let (mut list, mut entries, mut versions, mut missing, mut size) =
            (None, Vec::new(), Versions::default(), BTreeSet::new(), 0);
        let mut answers = futures::stream::iter(Vec::from_iter(targets.into_iter().map(|target| self.list_in(target))))
            .buffered(CONCURRENCY);
        while let Some((target, answer)) = answers.next().await {
            let parsed = answer.and_then(|(bytes, remark)| {
                size += bytes.len();
                warnings.extend(remark);
                serde_json::from_slice::<Value>(&bytes)
                    .ok()
                    .filter(Value::is_object)
                    .ok_or_else(|| Problem::unavailable("its answer is no list"))
            });
            if size > MAX_BYTES {
                return Err(Problem::new(
                    StatusCode::PAYLOAD_TOO_LARGE,
                    "the search finds more than 64 MiB; narrow it by namespace or label",
                ));
            }
            match parsed {
                Ok(mut part) => {
                    versions.note(&target, &part);
                    let field = entries_of(&part);
                    let mut found =
                        part.get_mut(field).and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default();
                    found.iter_mut().for_each(|entry| mark(entry, &target.0));
                    entries.extend(found);
                    list.get_or_insert(part);
                }
                Err(problem) => {
                    warnings.push(format!("{} is missing: {}", target.0, problem.message));
                    missing.insert(target.0);
                }
            }
        }
        let mut list =
            list.unwrap_or_else(|| json!({"apiVersion": api_version, "kind": format!("{}List", self.kind.kind)}));
        list["metadata"] = json!({"resourceVersion": versions.encode()});
        if !missing.is_empty() {
            list["metadata"][MISSING] = json!(missing);
        }
        add_cluster_column(&mut list);
        let (field, name) = (entries_of(&list), self.asked.name.as_deref().filter(|_| !by_name_lists));
        let reply = match (name, &mut entries[..]) {
            (Some(name), []) if missing.is_empty() => {
                Err(Problem::not_found(name, format!("no member has {} {name:?}", self.asked.resource)))
            }
            (Some(name), []) => {
                Err(Problem::unavailable(format!("no member that answers has {} {name:?}", self.asked.resource)))
            }
            (Some(_), [object]) if field == "items" => {
                fields::set(object, &["apiVersion"], api_version);
                fields::set(object, &["kind"], self.kind.kind.as_ref());
                Ok(object.take())
            }
            (Some(name), several) if field == "items" => {
                let members =
                    Vec::from_iter(several.iter().filter_map(|object| fields::annotation(object, FROM_CLUSTER)));
                Err(Problem::new(
                    StatusCode::CONFLICT,
                    format!("{name} is in {}; list it with a field selector", members.join(", ")),
                ))
            }
            _ => {
                list[field] = entries.into();
                Ok(list)
            }
        };
        let mut response = reply.map_or_else(Problem::into_response, |reply| json_response(reply.to_string()));
        warn(&mut response, warnings);
        Ok(response)
    }
}
