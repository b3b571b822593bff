//! The `scale` subresource.

use eskadra_api::ObjectKey;
use http::Method;
use serde_json::{Value, json};

use crate::api::JSON;
use crate::{Api, ApiError};

#[derive(Clone)]
pub struct Scale {
    pub replicas: i32,
    /// Of its pods, as text.
    pub selector: String,
    version: Value,
}

impl Api {
    /// `None` if there is no such object, or its kind cannot be scaled.
    pub async fn scale(&self, key: &ObjectKey) -> Result<Option<Scale>, ApiError> {
        let scale: Value = match self.server.get_text(&(self.object_path(key)? + "/scale"), JSON).await {
            Err(error) if error.is_not_found() => return Ok(None),
            text => serde_json::from_str(&text?)?,
        };
        Ok(Some(Scale {
            replicas: scale["spec"]["replicas"].as_i64().and_then(|count| count.try_into().ok()).unwrap_or(0),
            selector: scale["status"]["selector"].as_str().unwrap_or_default().to_owned(),
            version: scale["metadata"]["resourceVersion"].clone(),
        }))
    }

    /// Provided that the object has not changed since `seen`.
    pub async fn set_scale(&self, key: &ObjectKey, seen: &Scale, replicas: i32) -> Result<(), ApiError> {
        let patch = json!({"metadata": {"resourceVersion": seen.version}, "spec": {"replicas": replicas}});
        self.write(Method::PATCH, self.object_path(key)? + "/scale", "", "application/merge-patch+json", &patch)
            .await
            .map(drop)
    }
}
