//! `activationPreference: Lazy`: a policy, and each edit of it, waits for the next edit of each template.
//!
//! What the template was like when the wait began is stored, so a restart ends no wait and misses no edit.

use eskadra_api::binding::Binding;
use eskadra_api::digest::digest;
use eskadra_api::keys::label;
use eskadra_api::policy::PropagationPolicy;
use eskadra_api::{MetaExt, StringMap, Time, annotation};
use eskadra_interpreter::{Template, fields};
use serde_json::json;

#[derive(Debug, Default, PartialEq)]
pub struct Activation {
    /// The policy, as it is now, must not reach the binding yet.
    pub waits: bool,
    /// The template has no binding of a policy's to go on with meanwhile.
    pub is_dormant: bool,
    /// What the template must note.
    pub on_template: Option<String>,
    /// What the binding of a selected template must note.
    pub on_binding: Option<String>,
}

/// `salt` goes into the stored hash, so that it is of no use for guessing a Secret's values without it.
pub fn activation(
    template: &Template,
    policy: &PropagationPolicy,
    binding: Option<&Binding>,
    salt: &str,
) -> Activation {
    if policy.spec.activation_preference.is_none() {
        return Activation::default();
    }
    let content = content(template, salt);
    if let Some(selected) = binding.filter(|binding| binding.metadata.policy().is_some()) {
        let waits = selected.metadata.annotation(annotation::ACTIVATED).is_none_or(|noted| noted == content);
        return Activation { waits, is_dormant: false, on_template: None, on_binding: Some(content) };
    }
    // The note stays until the binding has been written, or a failed write would start the wait again.
    let noted = template.metadata.annotation(annotation::DEFERRED);
    let since = policy.metadata.spec_written_at();
    // `kubectl replace` is an edit that takes the note away.
    let is_edited =
        template.origins.written_at.as_deref().and_then(|time| time.parse().ok()).map(Time).as_ref() > since;
    let is_newer = (template.metadata.creation_timestamp.as_ref() >= since || is_edited)
        && binding.is_none_or(|bound| bound.spec.is_dependency_only());
    let waits = noted.map_or(!is_newer, |noted| noted == content);
    let on_template = noted.map(str::to_owned).or_else(|| waits.then(|| content.clone()));
    Activation { waits, is_dormant: waits, on_template, on_binding: Some(content) }
}

/// Has the next reconcile take the policy again, because what it names is not there yet.
pub fn prolong_activation(binding: &mut Binding) {
    if binding.metadata.has(annotation::ACTIVATED) {
        binding.metadata.set_annotation(annotation::ACTIVATED, Some("pending"));
    }
}

/// A hash of all that a user's edit can change.
fn content(template: &Template, salt: &str) -> String {
    let by_users = |marks: &Option<StringMap>| {
        let mut marks = marks.clone().unwrap_or_default();
        marks.retain(|key, _| {
            key == label::SKIP_NAMESPACE || !(key.contains(".karmada.io") || key == annotation::DEFERRED.key)
        });
        marks
    };
    let mut object = template.object.clone();
    fields::remove(&mut object, "", &["status", "apiVersion"]);
    fields::set(
        &mut object,
        &["metadata"],
        json!([by_users(&template.metadata.labels), by_users(&template.metadata.annotations)]),
    );
    digest(&[salt, &object.to_string()])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{deployment, policy};

    fn lazy(created: &str) -> PropagationPolicy {
        let mut policy = policy(Some("shop"), "main", 0, json!({}));
        policy.spec.activation_preference = Some(Default::default());
        policy.metadata.creation_timestamp = serde_json::from_value(json!(created)).unwrap();
        policy
    }

    #[test]
    fn an_older_template_waits_for_an_edit_by_a_user() {
        let (mut template, policy) = (deployment(json!({})), lazy("2026-01-02T00:00:00Z"));
        assert!(!activation(&template, &lazy("2026-01-01T00:00:00Z"), None, "").waits, "it is not older");
        let first = activation(&template, &policy, None, "");
        assert!(first.waits && first.is_dormant);

        template.metadata.set_annotation(annotation::DEFERRED, first.on_template.as_deref());
        template.metadata.set_label(label::POLICY_ID, Some("1"));
        template.object["status"] = json!({"replicas": 1});
        assert_eq!(activation(&template, &policy, None, ""), first);
        template.metadata.set_label("tier", Some("gold"));
        assert!(!activation(&template, &policy, None, "").waits);
    }

    #[test]
    fn an_edit_that_strips_the_note_still_counts() {
        let mut replaced = deployment(json!({}));
        replaced.origins.written_at = Some("2026-01-03T00:00:00Z".into());
        assert!(!activation(&replaced, &lazy("2026-01-02T00:00:00Z"), None, "").waits);
        assert!(activation(&replaced, &lazy("2026-01-03T00:00:00Z"), None, "").waits);
    }

    #[test]
    fn a_bound_template_goes_on_as_it_was_until_it_is_edited() {
        let (mut template, policy) = (deployment(json!({})), lazy("2025-01-01T00:00:00Z"));
        let mut binding = crate::new_binding(&template, |_| false);
        crate::take_policy(&mut binding, &template, &policy, None);
        assert!(activation(&template, &policy, Some(&binding), "").is_dormant, "it was released");

        let first = activation(&template, &policy, None, "");
        crate::record_selection(&mut binding, Some(&policy), &first);
        let later = activation(&template, &policy, Some(&binding), "");
        assert!(later.waits && !later.is_dormant);
        let mut unmet = binding.clone();
        prolong_activation(&mut unmet);
        assert!(!activation(&template, &policy, Some(&unmet), "").waits);
        template.object["spec"]["replicas"] = json!(4);
        assert!(!activation(&template, &policy, Some(&binding), "").waits);
    }
}
