//! A conversion webhook for a custom kind whose `spec.size` at `v1` is `spec.count` at any other version.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::tls::TlsListener;
use crate::{Fleet, HUB};

/// It answers until it is dropped.
pub struct Converter {
    /// What a CRD needs as its `spec.conversion`.
    pub conversion: Value,
    _server: JoinSet<std::io::Result<()>>,
}

impl Converter {
    pub async fn start(fleet: &Fleet) -> anyhow::Result<Self> {
        let (listener, mut server) = (TlsListener::bind(fleet, HUB).await?, JoinSet::new());
        let authority = BASE64_STANDARD.encode(std::fs::read(fleet.state().join(HUB).join("ca.crt"))?);
        let client = json!({"url": format!("https://127.0.0.1:{}/", listener.port()?), "caBundle": authority});
        let answer = async |review: String| {
            let reply = convert(&serde_json::from_str(&review).unwrap_or_default());
            ([("content-type", "application/json")], reply.to_string())
        };
        server.spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        let conversion =
            json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client}});
        Ok(Self { conversion, _server: server })
    }
}

fn convert(review: &Value) -> Value {
    let request = &review["request"];
    let wanted = request["desiredAPIVersion"].as_str().unwrap_or_default();
    let (from, to) = if wanted.ends_with("/v1") { ("count", "size") } else { ("size", "count") };
    let converted = request["objects"].as_array().into_iter().flatten().cloned().map(|mut object| {
        object["apiVersion"] = json!(wanted);
        if let Some(value) = object["spec"].as_object_mut().and_then(|spec| spec.remove(from)) {
            object["spec"][to] = value;
        }
        object
    });
    let response =
        json!({"uid": request["uid"], "result": {"status": "Success"}, "convertedObjects": Vec::from_iter(converted)});
    json!({"apiVersion": review["apiVersion"], "kind": "ConversionReview", "response": response})
}
