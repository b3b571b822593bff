//! Which policy holds a template. The choice is recorded in the template's own labels and annotations.

use std::cmp::Reverse;

use eskadra_api::keys::label;
use eskadra_api::policy::{Preemption, PropagationPolicy};
use eskadra_api::selector::{Specificity, Subject};
use eskadra_api::{MetaExt, ObjectKey, ObjectMeta, annotation};
use serde_json::{Value, json};

use crate::Activation;

/// What an API server allows for all of an object's annotations together.
const MAX_ANNOTATION_BYTES: usize = 256 * 1024;

/// The policy that should hold the template.
///
/// A namespaced policy beats a cluster-scoped one, then the higher priority wins, then the narrower selector, then
/// the first name. But a policy keeps a template for as long as it matches, unless another one preempts it.
pub fn choose<'a>(
    subject: Subject,
    holder: Option<&ObjectKey>,
    policies: &[&'a PropagationPolicy],
) -> Option<&'a PropagationPolicy> {
    let matching = Vec::from_iter(policies.iter().filter_map(|policy| Some((*policy, policy.specificity(subject)?))));
    let holder = matching.iter().map(|(policy, _)| *policy).find(|policy| Some(&policy.metadata.key()) == holder);
    let rivals = matching.iter().filter(|(policy, _)| {
        holder.is_none_or(|holder| standing(policy) > standing(holder) && preempts(policy, subject))
    });
    let best = rivals.max_by_key(|(policy, specificity)| (standing(policy), *specificity, Reverse(policy.name())));
    best.map(|(policy, _)| *policy).or(holder)
}

/// The policy that a template's marks name. One that has space only for the label is looked for among `policies`.
pub fn holder(metadata: &ObjectMeta, policies: &[&PropagationPolicy]) -> Option<ObjectKey> {
    let is_named = |policy: &&&PropagationPolicy| {
        metadata.label(label::policy_id(policy.metadata.namespace.is_some())) == Some(policy.metadata.uid())
    };
    metadata.policy().or_else(|| Some(policies.iter().find(is_named)?.metadata.key()))
}

fn standing(policy: &PropagationPolicy) -> (bool, i32) {
    (policy.metadata.namespace.is_some(), policy.spec.priority)
}

/// Why [`choose`] took `winner` and not `loser`. `None` if the loser does not match at all.
pub fn why_lost(subject: Subject, winner: &PropagationPolicy, loser: &PropagationPolicy) -> Option<String> {
    let (narrowness, (theirs, its)) = (loser.specificity(subject)?, (standing(winner), standing(loser)));
    let is_better = choose(subject, None, &[winner, loser]).is_some_and(|chosen| std::ptr::eq(chosen, loser));
    Some(match () {
        () if is_better && its > theirs => {
            "it came later, and takes a template over only with preemption: Always and the object's name".into()
        }
        () if is_better => {
            "it came later, and takes a template over only with a higher priority and preemption: Always".into()
        }
        () if theirs.0 != its.0 => "a PropagationPolicy outranks a ClusterPropagationPolicy".into(),
        () if theirs.1 != its.1 => format!("its priority is {}, against {}", its.1, theirs.1),
        () if winner.specificity(subject) > Some(narrowness) => "its selector is broader".into(),
        () => "all else is equal, and its name comes later".into(),
    })
}

/// Only what a policy names exactly is taken from another, so a cluster-scoped one must spell the namespace out.
fn preempts(policy: &PropagationPolicy, subject: Subject) -> bool {
    policy.spec.preemption == Preemption::Always
        && policy.spec.resource_selectors.iter().any(|selector| {
            selector.specificity(subject) == Some(Specificity::Name)
                && policy.metadata.namespace.as_deref().or(selector.object_namespace())
                    == subject.key.object.namespace()
        })
}

type Marks<'a, const N: usize> = [(&'static str, Option<&'a str>); N];

/// Every label and annotation that names a template's policy, with its value for this holder.
fn marks(holder: Option<&PropagationPolicy>) -> (Marks<'_, 2>, Marks<'_, 3>) {
    let namespaced = holder.filter(|policy| policy.metadata.namespace.is_some());
    let global = holder.filter(|policy| policy.metadata.namespace.is_none());
    let labels = [
        (label::POLICY_ID, namespaced.map(|policy| policy.metadata.uid())),
        (label::CLUSTER_POLICY_ID, global.map(|policy| policy.metadata.uid())),
    ];
    let annotations = [
        (annotation::POLICY_NAMESPACE.key, namespaced.and_then(|policy| policy.metadata.namespace.as_deref())),
        (annotation::POLICY_NAME.key, namespaced.map(PropagationPolicy::name)),
        (annotation::CLUSTER_POLICY_NAME.key, global.map(PropagationPolicy::name)),
    ];
    (labels, annotations)
}

/// The merge patch that records `holder` on an object, or releases it. `None` if that is how it is already.
pub fn selection_patch(
    metadata: &ObjectMeta,
    holder: Option<&PropagationPolicy>,
    activation: &Activation,
) -> Option<Value> {
    let (labels, annotations) = marks(holder);
    let annotations = [&annotations[..], &[(annotation::DEFERRED.key, activation.on_template.as_deref())]].concat();
    // `kubectl apply` stores a whole object in an annotation, and may leave no space. The labels alone then name the policy.
    let is_ours = |key: &str| annotations.iter().any(|(ours, _)| *ours == key);
    let others = metadata.annotations.iter().flatten().filter(|(key, _)| !is_ours(key));
    let ours = annotations.iter().filter_map(|(key, value)| Some(key.len() + (*value)?.len()));
    let fits = others.map(|(key, value)| key.len() + value.len()).chain(ours).sum::<usize>() <= MAX_ANNOTATION_BYTES;
    let keeps = |key: &str| fits || key == annotation::DEFERRED.key;
    let annotations = Vec::from_iter(annotations.iter().map(|(key, value)| (*key, value.filter(|_| keeps(key)))));
    let is_recorded = labels.iter().all(|(key, value)| metadata.label(key) == *value)
        && annotations.iter().all(|(key, value)| metadata.annotation(*key) == *value);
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
    use eskadra_interpreter::Template;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::fixtures::{deployment, policy};

    fn choose<'a>(template: &Template, policies: &[&'a PropagationPolicy]) -> Option<&'a PropagationPolicy> {
        super::choose(template.subject(), template.metadata.policy().as_ref(), policies)
    }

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
    fn a_preemptor_needs_a_higher_standing_and_the_exact_name() {
        let (in_shop, exact) = (Some("shop"), json!({"namespace": "shop", "name": "web"}));
        for (holder, (namespace, priority), selector, is_taken) in [
            (in_shop, (in_shop, 1), &exact, true),
            (in_shop, (in_shop, 0), &exact, false),
            (None, (in_shop, -1), &json!({"name": "web"}), true),
            (in_shop, (None, 9), &exact, false),
            (None, (None, 1), &exact, true),
            (None, (None, 1), &json!({"name": "web"}), false),
        ] {
            let (holder, mut rival) =
                (policy(holder, "holder", 0, json!({})), policy(namespace, "rival", priority, selector.clone()));
            rival.spec.preemption = Preemption::Always;
            let mut template = deployment(json!({}));
            record(&mut template.metadata, Some(&holder));
            assert_eq!(choose(&template, &[&holder, &rival]), Some(if is_taken { &rival } else { &holder }));
        }
    }

    #[test]
    fn a_policy_keeps_a_template_while_it_matches() {
        let weak = policy(None, "weak", 0, json!({"labelSelector": {"matchLabels": {"stage": "test"}}}));
        let strong = policy(Some("shop"), "strong", 9, json!({}));
        let mut template = deployment(json!({"stage": "test"}));
        record(&mut template.metadata, Some(&weak));
        assert_eq!(choose(&template, &[&strong, &weak]), Some(&weak));
        assert_eq!(selection_patch(&template.metadata, Some(&weak), &Activation::default()), None);

        template.metadata.set_label("stage", Some("live"));
        assert_eq!(choose(&template, &[&strong, &weak]), Some(&strong));
        let labels =
            &selection_patch(&template.metadata, Some(&strong), &Activation::default()).unwrap()["metadata"]["labels"];
        assert_eq!(*labels, json!({label::POLICY_ID: "strong", label::CLUSTER_POLICY_ID: null}));
    }
}
