//! Finds a member's edits of a copy, by comparing it with what an apply would make of it.

use eskadra_api::annotation::OnDrift;
use eskadra_api::condition::shorten;
use eskadra_api::work::{Drift, Work};
use eskadra_api::{GroupKind, MetaExt, annotation};
use eskadra_interpreter::fields;
use serde_json::{Map, Value};

use super::copy::{is_our_apply, managers};
use super::field_set::{Parts, edit_each};

const MAX_FIELDS: usize = 20;
const MAX_TEXT: usize = 160;

/// Whether edits are to be left in place now.
pub(super) fn is_left(work: &Work) -> bool {
    work.metadata.get(annotation::DRIFT) == Some(OnDrift::Report) && !work.awaits_sync()
}

pub(super) struct Difference<'a> {
    /// The members of the `fieldsV1` sets that lead to it.
    path: Vec<&'a str>,
    wanted: &'a Value,
    found: Option<&'a Value>,
    /// Whoever owns the field in the member, unless we do.
    manager: Option<&'a str>,
}

/// The fields that we would own in `repaired`, and that `live` has otherwise.
pub(super) fn find<'a>(repaired: &'a Value, live: &'a Value) -> Vec<Difference<'a>> {
    let ours = managers(repaired).find(|entry| is_our_apply(entry));
    let mut pending = Vec::from_iter(ours.map(|entry| (Vec::new(), &entry["fieldsV1"], repaired, Some(live))));
    let mut differences = Vec::new();
    while let Some((path, set, wanted, found)) = pending.pop() {
        match (set.as_object().filter(|members| !members.is_empty()), found) {
            _ if found == Some(wanted) => {}
            (Some(members), Some(found)) => {
                let [mut wanted, mut found] = [wanted, found].map(Parts::of);
                pending.extend(members.iter().rev().filter_map(|(member, subset)| {
                    Some(([&path[..], &[member.as_str()]].concat(), subset, wanted.get(member)?, found.get(member)))
                }));
            }
            _ => {
                let owns =
                    |entry: &&Value| path.iter().try_fold(&entry["fieldsV1"], |set, member| set.get(member)).is_some();
                let owners = Vec::from_iter(managers(live).filter(owns));
                let other = owners.first().filter(|_| !owners.iter().any(|entry| is_our_apply(entry)));
                let manager = other.and_then(|entry| entry["manager"].as_str());
                differences.push(Difference { path, wanted, found, manager });
            }
        }
    }
    differences
}

impl<'a> Difference<'a> {
    /// A field that the member has replaced by another.
    pub(super) fn displaced(path: &'a [String], wanted: &'a Value, manager: Option<&'a str>) -> Self {
        Self { path: path.iter().map(String::as_str).collect(), wanted, found: None, manager }
    }
    /// Otherwise a new manifest may be what makes the difference.
    pub(super) fn is_anothers(&self) -> bool {
        self.manager.is_some()
    }
}

/// An apply leaves alone what it does not name and does not own.
pub(super) fn leave_out(differences: &[Difference], object: &mut Value) {
    let paths = differences.iter().filter_map(|difference| difference.path.split_last());
    let fields = paths.filter_map(|(last, parents)| Some((parents, last.strip_prefix("f:")?)));
    edit_each(object, fields.collect(), &mut |parent, name| fields::remove(parent, "", &[name]));
}

pub(super) fn describe(differences: &[Difference], live: &Value) -> Vec<Drift> {
    let is_secret = GroupKind::of(live).is_secret();
    let show = |value: &Value| if is_secret { "(hidden)".to_owned() } else { shorten(&value.to_string(), MAX_TEXT) };
    let spell = |member: &&str| match member.split_once(':').unwrap_or_default() {
        ("k", keys) => {
            let keys: Map<String, Value> = serde_json::from_str(keys).unwrap_or_default();
            let pairs = keys.iter().map(|(key, value)| format!("{key}={}", value.to_string().trim_matches('"')));
            format!("[{}]", Vec::from_iter(pairs).join(","))
        }
        (_, name) => format!(".{name}"),
    };
    let drift = |difference: &Difference| Drift {
        path: shorten(&String::from_iter(difference.path.iter().map(spell)), MAX_TEXT),
        wanted: show(difference.wanted),
        found: difference.found.map(show),
        manager: difference.manager.map(str::to_owned),
    };
    differences.iter().take(MAX_FIELDS).map(drift).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_edit_is_named_with_its_manager_and_can_be_left_out() {
        let item = |fields: Value| json!({"f:spec": {"f:containers": {r#"k:{"name":"app"}"#: fields}}});
        let ours = |fields| json!({"manager": "eskadra", "operation": "Apply", "fieldsV1": item(fields)});
        let object = |kind, container: &Value, managers| json!({"apiVersion": "v1", "kind": kind, "metadata": {"managedFields": managers}, "spec": {"containers": [container]}});
        let wanted = json!({"name": "app", "image": "app:2", "args": ["a"], "tty": true});
        let repaired = object(
            "Pod",
            &wanted,
            json!([ours(json!({".": {}, "f:name": {}, "f:image": {}, "f:args": {}, "f:tty": {}}))]),
        );
        let theirs = json!({"manager": "kubectl-edit", "operation": "Update", "fieldsV1": item(json!({"f:image": {}, "f:stdin": {}}))});
        let edited = json!({"name": "app", "image": "fix", "args": ["old"], "stdin": true});
        let [pod, secret] =
            ["Pod", "Secret"].map(|kind| object(kind, &edited, json!([ours(json!({"f:args": {}})), theirs])));

        let said = |live| Vec::from_iter(describe(&find(&repaired, live), live).iter().map(ToString::to_string));
        assert_eq!(
            said(&pod),
            [
                r#".spec.containers[name=app].args is ["old"], not ["a"]"#,
                r#".spec.containers[name=app].image is "fix", not "app:2" (by kubectl-edit)"#,
                ".spec.containers[name=app].tty was removed",
            ]
        );
        assert_eq!(said(&secret)[1], ".spec.containers[name=app].image is (hidden), not (hidden) (by kubectl-edit)");

        let mut applied = repaired.clone();
        leave_out(&Vec::from_iter(find(&repaired, &pod).into_iter().filter(Difference::is_anothers)), &mut applied);
        assert_eq!(applied["spec"]["containers"][0], json!({"name": "app", "args": ["a"], "tty": true}));
    }
}
