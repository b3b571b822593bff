//! What the hub's own admission has added to an object. It comes from the hub's classes, accounts and webhooks, and
//! each member adds its own.
//!
//! A server records who wrote what before it admits an object, so these are fields that no manager owns.

use eskadra_api::GroupKind;
use serde_json::Value;

use crate::items;

/// The fields of `spec` that admission fills in, with `[]` after a list whose items are told apart.
fn paths(kind: &GroupKind) -> &'static [&'static str] {
    match kind.as_pair() {
        ("", "Pod") => &[
            "priority",
            "priorityClassName",
            "preemptionPolicy",
            "serviceAccountName",
            "serviceAccount",
            "nodeName",
            "nodeSelector",
            "overhead",
            "tolerations",
            "imagePullSecrets[]",
            "volumes[]",
            "containers[].volumeMounts[]",
            "containers[].env[]",
            "containers[].resources.requests",
            "containers[].resources.limits",
            "initContainers[].volumeMounts[]",
            "initContainers[].env[]",
            "initContainers[].resources.requests",
            "initContainers[].resources.limits",
        ],
        ("", "PersistentVolumeClaim") => &["storageClassName"],
        ("networking.k8s.io", "Ingress") => &["ingressClassName"],
        _ => &[],
    }
}

/// JSON pointers to what was added. Without any `managers`, all is taken to be the author's.
pub(crate) fn find(object: &Value, managers: &[&Value]) -> Vec<String> {
    let owners = Vec::from_iter(managers.iter().filter_map(|entry| entry["fieldsV1"].get("f:spec")));
    let mut found = Vec::new();
    for path in paths(&GroupKind::of(object)).iter().filter(|_| !owners.is_empty()) {
        collect(&object["spec"], &owners, &Vec::from_iter(path.split('.')), "/spec", &mut found);
    }
    // The server mirrors whichever of the account's two names was written.
    let account = ["/spec/serviceAccountName", "/spec/serviceAccount"];
    if !account.iter().all(|name| found.iter().any(|volume| volume == name)) {
        found.retain(|volume| !account.contains(&volume.as_str()));
    }
    found.sort();
    found.dedup();
    found
}

fn collect(parent: &Value, owners: &[&Value], path: &[&str], pointer: &str, found: &mut Vec<String>) {
    let Some((step, rest)) = path.split_first() else { return };
    let name = step.trim_end_matches("[]");
    let Some(value) = parent.get(name) else { return };
    let (pointer, member) = (format!("{pointer}/{name}"), format!("f:{name}"));
    let owners = Vec::from_iter(owners.iter().filter_map(|set| set.get(&member)));
    if !step.ends_with("[]") {
        return if owners.is_empty() && rest.is_empty() {
            found.push(pointer)
        } else {
            collect(value, &owners, rest, &pointer, found)
        };
    }
    // Mounts go by their path, and the items of the other lists by their name.
    let key = if name == "volumeMounts" { "mountPath" } else { "name" };
    for (index, item) in items(value).iter().enumerate() {
        let member = format!(r#"k:{{"{key}":{}}}"#, item[key]);
        match Vec::from_iter(owners.iter().filter_map(|set| set.get(&member))) {
            of_item if of_item.is_empty() => found.push(format!("{pointer}/{index}")),
            of_item => collect(item, &of_item, rest, &format!("{pointer}/{index}"), found),
        }
    }
}

/// The pointer to the same place in another version of an object, whose lists an override may have shifted.
fn follow(pointer: &str, template: &Value, other: &Value) -> Option<String> {
    let (mut from, mut to, mut followed) = (template, other, String::new());
    for token in pointer.split('/').skip(1) {
        let step = if from.is_array() {
            let (was, list) = (token.parse::<usize>().ok()?, items(to));
            from = from.get(was)?;
            // An item is seldom far from where it was, and to search from the start would be quadratic.
            let mut nearby = (0..=list.len().max(was)).flat_map(|far| [was + far, was.saturating_sub(far)]);
            let is_it = |item: &Value| item["name"] == from["name"] && item["mountPath"] == from["mountPath"];
            let index = nearby.find(|index| list.get(*index).is_some_and(is_it))?;
            to = &to[index];
            index.to_string()
        } else {
            (from, to) = (from.get(token)?, to.get(token)?);
            token.to_owned()
        };
        followed += &format!("/{step}");
    }
    Some(followed)
}

/// Removes what no override has changed. What a copy was `created_with` stays, as few of these fields can be edited.
pub(crate) fn drop_from(manifest: &mut Value, pointers: &[String], template: &Value, created_with: Option<&Value>) {
    for pointer in pointers {
        let is_unchanged_in = |other: &Value| {
            follow(pointer, template, other).filter(|there| other.pointer(there) == template.pointer(pointer))
        };
        let Some(there) = is_unchanged_in(manifest).filter(|_| created_with.and_then(is_unchanged_in).is_none()) else {
            continue;
        };
        let Some((parent, last)) = there.rsplit_once('/') else { continue };
        match (manifest.pointer_mut(parent), last.parse::<usize>()) {
            (Some(Value::Array(list)), Ok(index)) if list.len() > 1 => drop(list.remove(index)),
            (Some(Value::Array(_)), _) => {
                parent
                    .rsplit_once('/')
                    .into_iter()
                    .for_each(|(holder, list)| crate::fields::remove(manifest, holder, &[list]));
            }
            _ => crate::fields::remove(manifest, parent, &[last]),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn admitted_pod() -> (Value, Vec<String>) {
        let mounts =
            json!([{"name": "data", "mountPath": "/data"}, {"name": "kube-api-access-x1", "mountPath": "/token"}]);
        let spec = json!({
            "priority": 0, "serviceAccountName": "app", "serviceAccount": "app", "restartPolicy": "Never",
            "containers": [{"name": "app", "volumeMounts": mounts}, {"name": "injected"}],
            "volumes": [{"name": "data"}, {"name": "kube-api-access-x1"}], "imagePullSecrets": [{"name": "hub"}],
        });
        let written = json!({"fieldsV1": {"f:spec": {
            "f:serviceAccountName": {}, "f:volumes": {r#"k:{"name":"data"}"#: {}},
            "f:containers": {r#"k:{"name":"app"}"#: {"f:volumeMounts": {r#"k:{"mountPath":"/data"}"#: {}}}},
        }}});
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "spec": spec});
        let pointers = find(&pod, &[&written]);
        (pod, pointers)
    }

    #[test]
    fn only_what_the_author_or_an_override_wrote_is_sent() {
        let (pod, pointers) = admitted_pod();
        let mut manifest = pod.clone();
        manifest["spec"]["priority"] = json!(7);
        manifest["spec"]["containers"].as_array_mut().unwrap().insert(0, json!({"name": "first"}));
        drop_from(&mut manifest, &pointers, &pod, None);
        let containers =
            json!([{"name": "first"}, {"name": "app", "volumeMounts": [{"name": "data", "mountPath": "/data"}]}]);
        let spec = json!({
            "priority": 7, "serviceAccountName": "app", "serviceAccount": "app", "restartPolicy": "Never",
            "containers": containers, "volumes": [{"name": "data"}],
        });
        assert_eq!(manifest["spec"], spec);
    }

    #[test]
    fn a_copy_keeps_what_it_was_created_with_and_a_file_is_all_its_authors() {
        let (pod, pointers) = admitted_pod();
        let mut manifest = pod.clone();
        drop_from(&mut manifest, &pointers, &pod, Some(&pod));
        assert_eq!(manifest, pod);
        assert!(find(&pod, &[]).is_empty());
    }
}
