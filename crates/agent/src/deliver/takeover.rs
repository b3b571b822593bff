//! Takes over an object that someone else deployed.
//!
//! An apply removes only the fields that its own manager used to set. So the fields of the tools that we replace
//! become ours first, or whatever the template lacks would stay in the member for ever.

use eskadra_api::ObjectKey;
use eskadra_api::keys::FIELD_MANAGER;
use eskadra_runtime::{Api, ApiError};
use serde_json::{Value, json};

use super::copy::is_our_apply;
use super::field_set::unite;

pub(super) async fn fold_managers(api: &Api, key: &ObjectKey, manifest: &Value) -> Result<(), ApiError> {
    let Some(object) = api.get_as::<Value>(key).await? else { return Ok(()) };
    let managers = object["metadata"]["managedFields"].as_array().map_or(&[][..], Vec::as_slice);
    if let Some(managers) = folded(managers, &manifest["apiVersion"]) {
        let version = &object["metadata"]["resourceVersion"];
        api.merge_patch(key, &json!({"metadata": {"resourceVersion": version, "managedFields": managers}})).await?;
    }
    Ok(())
}

/// `None` if there is nothing to fold.
fn folded(managers: &[Value], api_version: &Value) -> Option<Vec<Value>> {
    let is_replaced = |entry: &Value| {
        let name = entry["manager"].as_str().unwrap_or_default();
        let deploys = name.starts_with("kubectl")
            || name.starts_with("karmada-")
            || matches!(name, "helm" | "before-first-apply");
        // `kubectl rollout restart` is not how the object was deployed, and losing its mark would restart the pods.
        deploys && name != "kubectl-rollout" && entry["subresource"].is_null() && entry["apiVersion"] == *api_version
    };
    managers.iter().find(|entry| is_replaced(entry))?;
    let (absorbed, mut kept): (Vec<Value>, Vec<Value>) =
        managers.iter().cloned().partition(|entry| is_replaced(entry) || is_our_apply(entry));
    let mut fields = json!({});
    absorbed.iter().for_each(|entry| unite(&mut fields, &entry["fieldsV1"]));
    kept.push(our_entry(api_version, fields));
    Some(kept)
}

pub(super) fn our_entry(api_version: &Value, fields: Value) -> Value {
    json!({
        "manager": FIELD_MANAGER, "operation": "Apply", "apiVersion": api_version, "fieldsType": "FieldsV1", "fieldsV1": fields,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deployers_are_folded_and_controllers_are_not() {
        let entry =
            |manager, field: &str| json!({"manager": manager, "apiVersion": "v1", "fieldsV1": {"f:data": {field: {}}}});
        let managers = [entry("helm", "f:a"), entry("injector", "f:b"), entry("kubectl-edit", "f:c")];
        let folded = folded(&managers, &json!("v1")).unwrap();
        assert_eq!(folded[0], managers[1]);
        assert!(is_our_apply(&folded[1]));
        assert_eq!(folded[1]["fieldsV1"], json!({"f:data": {"f:a": {}, "f:c": {}}}));
        assert_eq!(super::folded(&folded, &json!("v1")), None);
    }
}
