//! Which policy holds a template. The claim is recorded in the template's own labels and annotations.

use std::cmp::Reverse;

use eskadra_api::keys::{annotation, label};
use eskadra_api::policy::PropagationPolicy;
use eskadra_api::selector::best_match;
use eskadra_api::{MetaExt, ObjectKey, ObjectMeta};
use eskadra_interpreter::Template;
use serde_json::{Value, json};

/// The policy that should hold the template.
///
/// A claim lasts for as long as its policy matches. Otherwise a namespaced policy beats a cluster-scoped one, then
/// the higher priority wins, then the narrower selector, then the first name.
pub fn choose<'a>(template: &Template, policies: &[&'a PropagationPolicy]) -> Option<&'a PropagationPolicy> {
    if !crate::is_template(template) {
        return None;
    }
    let holder = holder(&template.metadata);
    let ranked = policies.iter().filter(|policy| !policy.metadata.is_deleting()).filter_map(|policy| {
        let namespace = policy.metadata.namespace.as_deref();
        let specificity = best_match(namespace, &policy.spec.resource_selectors, template.subject())?;
        let holds_it = holder.as_ref() == Some(&policy.metadata.key());
        Some(((holds_it, namespace.is_some(), policy.spec.priority, specificity, Reverse(policy.name())), *policy))
    });
    ranked.max_by_key(|(rank, _)| *rank).map(|(_, policy)| policy)
}

/// The policy that a template or binding names as its holder. By name, not by ID: a policy restored from a backup
/// has a new UID, and should keep what it held.
pub fn holder(metadata: &ObjectMeta) -> Option<ObjectKey> {
    let namespaced = metadata.namespace.as_deref().zip(metadata.annotation(annotation::POLICY_NAME));
    let global = || metadata.annotation(annotation::CLUSTER_POLICY_NAME).map(ObjectKey::cluster_scoped);
    namespaced.map(|(namespace, name)| ObjectKey::namespaced(namespace, name)).or_else(global)
}

type Marks<'a, const N: usize> = [(&'static str, Option<&'a str>); N];

/// Every label and annotation of a claim, with its value for this holder.
fn marks(holder: Option<&PropagationPolicy>) -> (Marks<'_, 2>, Marks<'_, 3>) {
    let namespaced = holder.filter(|policy| policy.metadata.namespace.is_some());
    let global = holder.filter(|policy| policy.metadata.namespace.is_none());
    let labels = [
        (label::POLICY_ID, namespaced.map(|policy| policy.metadata.uid())),
        (label::CLUSTER_POLICY_ID, global.map(|policy| policy.metadata.uid())),
    ];
    let annotations = [
        (annotation::POLICY_NAMESPACE, namespaced.and_then(|policy| policy.metadata.namespace.as_deref())),
        (annotation::POLICY_NAME, namespaced.map(PropagationPolicy::name)),
        (annotation::CLUSTER_POLICY_NAME, global.map(PropagationPolicy::name)),
    ];
    (labels, annotations)
}

/// The merge patch that records `holder` on an object, or releases it. `None` if that is how it is already.
pub fn claim_patch(metadata: &ObjectMeta, holder: Option<&PropagationPolicy>) -> Option<Value> {
    let (labels, annotations) = marks(holder);
    let is_recorded = labels.iter().all(|(key, value)| metadata.label(key) == *value)
        && annotations.iter().all(|(key, value)| metadata.annotation(key) == *value);
    (!is_recorded).then(
        || json!({"metadata": {"labels": Value::from_iter(labels), "annotations": Value::from_iter(annotations)}}),
    )
}

pub(crate) fn record(metadata: &mut ObjectMeta, holder: Option<&PropagationPolicy>) {
    let (labels, annotations) = marks(holder);
    labels.into_iter().for_each(|(key, value)| metadata.set_label(key, value));
    annotations.into_iter().for_each(|(key, value)| metadata.set_annotation(key, value));
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::fixtures::{deployment, policy};

    /// From the strongest to the weakest.
    fn ladder() -> Vec<PropagationPolicy> {
        vec![
            policy(Some("shop"), "z-priority", 1, json!({})),
            policy(Some("shop"), "y-name", 0, json!({"name": "web"})),
            policy(Some("shop"), "x-label", 0, json!({"labelSelector": {}})),
            policy(Some("shop"), "a-kind", 0, json!({})),
            policy(Some("shop"), "b-kind", 0, json!({})),
            policy(None, "global", 99, json!({"name": "web"})),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_strongest_wins_in_any_order(rungs in prop::sample::subsequence((0..6).collect::<Vec<usize>>(), 1..=6).prop_shuffle()) {
            let ladder = ladder();
            let present: Vec<_> = rungs.iter().map(|rung| &ladder[*rung]).collect();
            prop_assert_eq!(choose(&deployment(json!({})), &present), Some(&ladder[*rungs.iter().min().unwrap()]));
        }
    }

    #[test]
    fn a_claim_lasts_while_its_policy_matches() {
        let weak = policy(None, "weak", 0, json!({"labelSelector": {"matchLabels": {"stage": "test"}}}));
        let strong = policy(Some("shop"), "strong", 9, json!({}));
        let mut template = deployment(json!({"stage": "test"}));
        record(&mut template.metadata, Some(&weak));
        assert_eq!(choose(&template, &[&strong, &weak]), Some(&weak));
        assert_eq!(claim_patch(&template.metadata, Some(&weak)), None);

        template.metadata.set_label("stage", Some("live"));
        assert_eq!(choose(&template, &[&strong, &weak]), Some(&strong));
        let labels = &claim_patch(&template.metadata, Some(&strong)).unwrap()["metadata"]["labels"];
        assert_eq!(*labels, json!({label::POLICY_ID: "strong", label::CLUSTER_POLICY_ID: null}));
    }
}
