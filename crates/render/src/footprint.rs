//! What a manifest takes of a quota, and how a new copy is kept to the size that the others have.

use eskadra_api::GroupKind;
use eskadra_api::binding::PodRequirements;
use eskadra_api::quantity::{Amount, Quantity, Resources};
use eskadra_api::quota::{Footprint, PODS};
use eskadra_interpreter::pod::{self, PodSpec};
use eskadra_interpreter::{Interpreter, fields};
use serde::Deserialize;
use serde_json::{Value, json};

/// Only the requests are known of a script's kind. Its limits are no less.
pub fn of_pod(pod: Option<&PodRequirements>, limits: Option<Resources>) -> Resources {
    let requests = pod.map(|pod| Resources::from_list(&pod.resource_request)).unwrap_or_default();
    let (limits, mut each) = (limits.unwrap_or_else(|| requests.clone()), Resources::default());
    requests.names().for_each(|name| each.set(name, requests.get(name).max(Amount::default())));
    limits.names().for_each(|name| each.set(&format!("limits.{name}"), limits.get(name).max(Amount::default())));
    each.set(PODS, Amount::ONE);
    each
}

/// `None` if a script fails on it.
pub fn of(manifest: &Value, interpreter: &Interpreter) -> Option<Footprint> {
    let (size, spec) = (interpreter.size(manifest).ok()?, PodSpec::of(manifest));
    let (limits, count) = (spec.as_ref().map(PodSpec::limits), |count: i32| u64::try_from(count).unwrap_or(0));
    if !size.components.is_empty() {
        let mut each = Resources::default();
        for component in &size.components {
            each.add(&of_pod(component.replica_requirements.as_ref(), None).times(count(component.replicas)));
        }
        return Some(Footprint { each: each.to_list(), replicas: 1, on_nodes: None });
    }
    let pod = size.requirements.map(|requirements| requirements.pod).or_else(|| spec?.requirements());
    let mut footprint = Footprint { each: of_pod(pod.as_ref(), limits).to_list(), ..Footprint::default() };
    match (size.replicas, GroupKind::of(manifest).as_pair()) {
        (Some(replicas), _) => footprint.replicas = count(replicas),
        (_, ("apps", "DaemonSet")) => footprint.on_nodes = Some(pod.and_then(|pod| pod.node_claim).unwrap_or_default()),
        (_, ("batch", "CronJob")) if manifest["spec"]["suspend"] != true => {
            footprint.replicas = manifest["spec"]["jobTemplate"]["spec"]["parallelism"].as_u64().unwrap_or(1);
        }
        _ => {}
    }
    Some(footprint)
}

/// Takes back in `new` what another cluster has not been given: whatever differs between what it would get, `unsent`,
/// and what it `has`. The overrides of `new`'s own cluster stay, but for the size of its pods.
pub(crate) fn take_back(new: &mut Value, unsent: &Value, has: &Value) {
    fn merge(new: &mut Value, unsent: &Value, has: &Value) {
        match (new, unsent, has) {
            _ if unsent == has => {}
            (Value::Object(new), Value::Object(unsent), Value::Object(has)) => {
                new.retain(|key, _| has.contains_key(key) || !unsent.contains_key(key));
                for (key, old) in has.iter().filter(|(key, old)| unsent.get(*key) != Some(old)) {
                    merge(new.entry(key).or_insert(Value::Null), unsent.get(key).unwrap_or(&Value::Null), old);
                }
            }
            (Value::Array(new), Value::Array(unsent), Value::Array(has))
                if [new.len(), unsent.len()] == [has.len(); 2] =>
            {
                new.iter_mut().zip(unsent).zip(has).for_each(|((new, unsent), has)| merge(new, unsent, has));
            }
            (new, ..) => new.clone_from(has),
        }
    }
    if let Some(spec) = new.get_mut("spec") {
        merge(spec, &unsent["spec"], &has["spec"]);
    }
    let mut has = has.clone();
    let old = Vec::from_iter(pod::containers(&mut has));
    for container in pod::containers(new) {
        let resources = old.iter().find(|old| old["name"] == container["name"]).map(|old| old["resources"].clone());
        resources.into_iter().for_each(|resources| fields::set(container, &["resources"], resources));
    }
}

/// Without an old manifest, each container gives up its part of what the pod has grown by.
pub(crate) fn shrink_to(manifest: &mut Value, granted: &PodRequirements) {
    let asked = PodSpec::of(manifest).map(|spec| spec.requests()).unwrap_or_default();
    let granted = Resources::from_list(&granted.resource_request);
    let sections = pod::containers(manifest).filter_map(|container| container.get_mut("resources")?.as_object_mut());
    for list in sections.flat_map(|section| section.values_mut()).filter_map(Value::as_object_mut) {
        list.retain(|name, value| {
            let (allowed, wanted) = (granted.get(name).thousandths(), asked.get(name).thousandths());
            let amount = Quantity::deserialize(&*value).ok().and_then(|quantity| quantity.amount().ok());
            let Some(amount) = amount.filter(|_| allowed < wanted && wanted > 0) else { return true };
            let thousandths = amount.thousandths().saturating_mul(allowed) / wanted;
            // Only a CPU can be split.
            let unit = if name == "cpu" { 1 } else { 1000 };
            *value = json!(Quantity::from(Amount::from_thousandths(thousandths / unit * unit)));
            allowed > 0
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn workload(kind: &str, containers: Value) -> Value {
        json!({"apiVersion": "apps/v1", "kind": kind, "spec": {"replicas": 3, "template": {"spec": {"containers": containers}}}})
    }

    fn app(image: &str, cpu: &str, region: &str) -> Value {
        let resources = json!({"requests": {"cpu": cpu}, "limits": {"cpu": "2"}});
        workload("Deployment", json!([{"name": "app", "image": image, "resources": resources, "args": [region]}]))
    }

    #[test]
    fn limits_count_beside_requests_and_a_daemon_set_goes_by_nodes() {
        let found = of(&app("app", "100m", ""), &Interpreter::default()).unwrap();
        assert_eq!((json!(found.each), found.replicas), (json!({"cpu": "100m", "limits.cpu": "2", "pods": "1"}), 3));
        let daemons = of(&workload("DaemonSet", json!([{}])), &Interpreter::default()).unwrap();
        assert_eq!((daemons.replicas, daemons.on_nodes.is_some()), (0, true));
    }

    #[test]
    fn a_new_copy_has_the_old_version_with_its_own_overrides() {
        let mut new = app("app:2", "9", "us");
        take_back(&mut new, &app("app:2", "200m", "eu"), &app("app:1", "100m", "eu"));
        assert_eq!(new, app("app:1", "100m", "us"));
    }

    #[test]
    fn without_an_old_manifest_requests_and_limits_shrink_alike() {
        let (mut new, granted) = (app("app", "400m", ""), json!({"resourceRequest": {"cpu": "100m"}}));
        shrink_to(&mut new, &PodRequirements::deserialize(granted).unwrap());
        let resources = &new["spec"]["template"]["spec"]["containers"][0]["resources"];
        assert_eq!(*resources, json!({"requests": {"cpu": "100m"}, "limits": {"cpu": "500m"}}));
    }
}
