//! Who a server takes the caller for, and what it lets the caller do.

use eskadra_api::{ApiKind, kinds};
use serde_json::{Value, json};

use crate::{ApiError, Server};

impl Server {
    pub async fn whoami(&self) -> Result<String, ApiError> {
        let status = self.review(&kinds::SELF_REVIEW, Value::Null).await?;
        Ok(status["userInfo"]["username"].as_str().unwrap_or_default().to_owned())
    }

    /// Without a namespace, this asks about all of them, and without a name about every object.
    pub async fn allows(
        &self,
        (verb, kind): (&str, &ApiKind),
        namespace: Option<&str>,
        name: Option<&str>,
    ) -> Result<bool, ApiError> {
        let asked =
            json!({"verb": verb, "group": kind.group, "resource": kind.plural, "namespace": namespace, "name": name});
        Ok(self.review(&kinds::SELF_ACCESS_REVIEW, json!({"resourceAttributes": asked})).await?["allowed"] == true)
    }

    /// The status of a review of this kind.
    pub async fn review(&self, kind: &ApiKind, spec: Value) -> Result<Value, ApiError> {
        let review = json!({"apiVersion": kind.api_version(), "kind": kind.kind, "spec": spec});
        Ok(self.api(kind).create(None, &review).await?.parse::<Value>()?["status"].clone())
    }
}
