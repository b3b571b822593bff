//! Which objects on the hub can be propagated at all.

use std::str::FromStr;

use eskadra_api::keys::{self, label};
use eskadra_api::selector::Subject;
use eskadra_api::{GroupKind, MetaExt, ObjectMeta, TemplateKey, annotation, names};
use regex::Regex;

/// What the hub's operator has ruled out, on top of what describes the hub itself.
#[derive(Clone, Debug, Default)]
pub struct Skips {
    pub namespaces: Vec<NamespacePattern>,
    pub apis: Vec<ApiPattern>,
}

/// A regular expression for a whole name.
#[derive(Clone, Debug)]
pub struct NamespacePattern(Regex);

impl FromStr for NamespacePattern {
    type Err = regex::Error;

    fn from_str(pattern: &str) -> Result<Self, regex::Error> {
        Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{})$", pattern.trim()))).map(Self)
    }
}

/// `group`, `group/version`, `group/version/Kind1,Kind2`, or `v1/Kind1,Kind2` in the core group.
#[derive(Clone, Debug)]
pub struct ApiPattern {
    group: String,
    api_version: Option<String>,
    kinds: Vec<String>,
}

impl FromStr for ApiPattern {
    type Err = &'static str;

    fn from_str(pattern: &str) -> Result<Self, Self::Err> {
        let is_word = |word: &str| {
            !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte))
        };
        let (group, api_version, kinds) = match pattern.trim().split('/').collect::<Vec<_>>()[..] {
            ["v1"] => ("", Some("v1".to_owned()), None),
            ["v1", kinds] => ("", Some("v1".to_owned()), Some(kinds)),
            [group] if is_word(group) => (group, None, None),
            [group, version, ref kinds @ ..]
                if is_word(group) && is_word(version) && version.starts_with('v') && kinds.len() < 2 =>
            {
                (group, Some(format!("{group}/{version}")), kinds.first().copied())
            }
            _ => return Err("expected group, group/version, group/version/Kind1,Kind2 or v1/Kind1,Kind2"),
        };
        let kinds: Vec<String> =
            kinds.into_iter().flat_map(|list| list.split(',')).map(|kind| kind.trim().to_owned()).collect();
        if kinds.iter().all(|kind| is_word(kind)) {
            Ok(Self { group: group.to_owned(), api_version, kinds })
        } else {
            Err("a kind's name is not valid")
        }
    }
}

impl Skips {
    /// `api_version` is the one that would be sent.
    pub fn allows_kind(&self, kind: &GroupKind, api_version: &str) -> bool {
        let is_skipped = self.apis.iter().any(|skipped| {
            skipped.group == kind.group
                && skipped.api_version.as_ref().is_none_or(|version| version == api_version)
                && (skipped.kinds.is_empty() || skipped.kinds.contains(&kind.kind))
        });
        !describes_the_hub(kind) && !is_skipped
    }

    /// Whether a namespace, and anything in it, is propagated without being asked for by name.
    pub fn allows_namespace(&self, namespace: &str) -> bool {
        !is_reserved(namespace) && !self.namespaces.iter().any(|skipped| skipped.0.is_match(namespace))
    }

    /// Whether a policy may select objects in a namespace. A cluster-scoped one may name those that are skipped.
    pub fn lets_into(&self, policy: &ObjectMeta, namespace: &str) -> bool {
        let included = policy.get(annotation::INCLUDE_NAMESPACES).filter(|_| policy.namespace.is_none());
        self.allows_namespace(namespace)
            || (!is_reserved(namespace) && included.is_some_and(|list| list.iter().any(|name| name == namespace)))
    }

    /// Whether a workload may take this object along, or any policy at all may select it.
    pub fn is_template(&self, subject: Subject) -> bool {
        let key = subject.key;
        self.allows_kind(&key.kind, subject.api_versions.first().map_or("", String::as_str))
            && !Self::is_infrastructure(subject)
            && (!key.kind.is_namespace() || self.allows_namespace(&key.object.name))
            && subject.labels.get(label::CLAIMED_BY).is_none_or(String::is_empty)
    }

    pub fn may_select(&self, policy: &ObjectMeta, subject: Subject) -> bool {
        self.is_template(subject)
            && subject.key.object.namespace().is_none_or(|namespace| self.lets_into(policy, namespace))
    }

    /// Whether the hub has made it for itself, so that nobody can have meant to send it.
    pub fn is_infrastructure(subject: Subject) -> bool {
        let key = subject.key;
        // Every cluster publishes its own certificates under these names.
        let is_clusters_own = key.kind.as_pair() == ("", "ConfigMap")
            && matches!(
                (key.object.namespace(), key.object.name.as_str()),
                (_, "kube-root-ca.crt") | (Some("kube-system"), "extension-apiserver-authentication")
            );
        let is_built_in = key.object.namespace.is_some() && subject.labels.contains_key("kubernetes.io/bootstrapping");
        let is_stand_in = key.kind.group == "apps"
            && subject.labels.contains_key(label::STAND_IN)
            && matches!(key.kind.kind.as_str(), "ReplicaSet" | "ControllerRevision");
        is_clusters_own || key.is_api_service() || is_built_in || is_stand_in || home_of(key).is_some_and(is_reserved)
    }

    /// Whether this is a namespace that goes to every member without a policy.
    pub fn follows_hub(&self, subject: Subject) -> bool {
        let name = subject.key.object.name.as_str();
        let opted_out =
            subject.labels.get(label::SKIP_NAMESPACE).is_some_and(|value| value.eq_ignore_ascii_case("true"));
        subject.key.kind.is_namespace() && name != "default" && self.allows_namespace(name) && !opted_out
    }
}

fn is_reserved(namespace: &str) -> bool {
    [keys::SYSTEM_NAMESPACE, keys::CLUSTER_NAMESPACE].contains(&namespace) || names::cluster_of(namespace).is_some()
}

/// Our own kinds, events and leases are never propagated.
pub fn describes_the_hub(kind: &GroupKind) -> bool {
    const OWN: [&str; 8] = ["cluster", "policy", "work", "config", "networking", "autoscaling", "remedy", "apps"];
    kind.group.strip_suffix(".karmada.io").is_some_and(|prefix| OWN.contains(&prefix))
        || matches!(kind.as_pair(), ("eskadra.dev" | "events.k8s.io" | "coordination.k8s.io", _) | ("", "Event"))
}

/// The namespace that decides whether an object is propagated: the one that it is in, or that it is.
pub fn home_of(key: &TemplateKey) -> Option<&str> {
    if key.kind.is_namespace() { Some(&key.object.name) } else { key.object.namespace() }
}

#[cfg(test)]
mod tests {
    use eskadra_interpreter::Template;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::{Value, json};

    use super::*;

    fn object(kind: &str, metadata: Value) -> Template {
        Template::from_object(json!({"apiVersion": "v1", "kind": kind, "metadata": metadata})).unwrap()
    }

    fn usual() -> Skips {
        Skips { namespaces: vec!["kube-.*".parse().unwrap()], apis: Vec::new() }
    }

    #[test]
    fn a_cluster_policy_may_ask_for_kube_system_but_never_for_the_members_credentials() {
        let may_select = |policy: Value, kind, metadata| {
            usual().may_select(&serde_json::from_value(policy).unwrap(), object(kind, metadata).subject())
        };
        assert!(may_select(json!({}), "Secret", json!({"namespace": "my-kube-shop", "name": "a"})));
        for namespace in ["karmada-cluster", "karmada-system", "karmada-es-a", "kube-system"] {
            let secret = json!({"namespace": namespace, "name": "a"});
            let asking = json!({annotation::INCLUDE_NAMESPACES: format!("other, {namespace}")});
            let policies =
                [json!({}), json!({"namespace": namespace, "annotations": asking}), json!({"annotations": asking})];
            assert!(!may_select(policies[2].clone(), "Namespace", json!({"name": namespace})), "{namespace}");
            let expected = [false, false, namespace == "kube-system"];
            assert_eq!(policies.map(|policy| may_select(policy, "Secret", secret.clone())), expected, "{namespace}");
        }
    }

    #[test]
    fn the_hubs_own_certificates_are_no_templates_even_if_nothing_is_skipped() {
        let is_template = |name| {
            Skips::default()
                .is_template(object("ConfigMap", json!({"namespace": "kube-system", "name": name})).subject())
        };
        assert_eq!(
            ["coredns", "kube-root-ca.crt", "extension-apiserver-authentication"].map(is_template),
            [true, false, false]
        );
    }

    #[test]
    fn namespaces_follow_unless_skipped_or_labelled() {
        let follows = |name, skip| {
            usual().follows_hub(
                object("Namespace", json!({"name": name, "labels": {label::SKIP_NAMESPACE: skip}})).subject(),
            )
        };
        assert!(follows("shop", "false"));
        assert!(!follows("shop", "True") && !follows("default", "") && !follows("kube-public", ""));
    }

    #[test]
    fn an_api_is_skipped_by_group_version_or_kind() {
        let apis =
            ["a.io", "b.io/v1", "apps/v1/StatefulSet,DaemonSet", "v1/Secret"].map(|pattern| pattern.parse().unwrap());
        let skips = Skips { apis: apis.to_vec(), namespaces: Vec::new() };
        let allows =
            |(api_version, kind)| skips.allows_kind(&GroupKind::from_api_version(api_version, kind), api_version);
        assert_eq!(
            [("a.io/v3", "A"), ("b.io/v1", "B"), ("apps/v1", "DaemonSet"), ("v1", "Secret")].map(allows),
            [false; 4]
        );
        assert_eq!([("b.io/v2", "B"), ("apps/v1", "Deployment"), ("v1", "ConfigMap")].map(allows), [true; 3]);
        for bad in ["", "apps/Deployment", "a/v1/B/c", "v1/", "a.io,b.io"] {
            assert!(bad.parse::<ApiPattern>().is_err(), "{bad}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn an_api_pattern_is_refused_or_skips_what_it_names(text in "(v1|a.io|A,B|A,|.{0,3})(/(v1|A,B|A,|.{0,3})){0,3}") {
            if let Ok(pattern) = text.parse::<ApiPattern>() {
                let kind = GroupKind { group: pattern.group.clone(), kind: pattern.kinds.first().cloned().unwrap_or_default() };
                let api_version = pattern.api_version.clone().unwrap_or_default();
                let skips = Skips { apis: vec![pattern], namespaces: Vec::new() };
                prop_assert!(!skips.allows_kind(&kind, &api_version));
            }
        }
    }
}
