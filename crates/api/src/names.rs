//! Names of bindings, Works, and what the hub keeps for each member.
//!
//! Karmada's name is used where it is valid and free. It folds case and colons and leaves the group out, so two
//! templates can ask for the same one; the second then gets a name with a suffix that depends only on its identity.

use crate::digest::{digest, fnv1a};
use crate::keys::CLUSTER_NAMESPACE;
use crate::rollout::ReleaseId;
use crate::{ObjectKey, TemplateKey};

const EXECUTION_PREFIX: &str = "karmada-es-";
const MAX_NAME: usize = 253;
const SUFFIX: usize = 16;
/// The longest name of a member cluster.
pub const MAX_CLUSTER_NAME: usize = 48;

/// The hub namespace that holds a cluster's Works.
pub fn execution_namespace(cluster: &str) -> String {
    format!("{EXECUTION_PREFIX}{cluster}")
}

/// The cluster that an execution namespace belongs to.
pub fn cluster_of(namespace: &str) -> Option<&str> {
    namespace.strip_prefix(EXECUTION_PREFIX)
}

/// The ServiceAccount of a pull member's agent, on the hub.
pub fn agent_account(cluster: &str) -> ObjectKey {
    ObjectKey::namespaced(CLUSTER_NAMESPACE, &format!("eskadra-agent-{cluster}"))
}

/// The ServiceAccount behind its join token. Deleting it spends the token.
pub fn join_account(cluster: &str) -> ObjectKey {
    ObjectKey::namespaced(CLUSTER_NAMESPACE, &format!("eskadra-join-{cluster}"))
}

/// The Secret with the agent's reserve token. A cluster's name has no dot, so this is never a push member's Secret.
pub fn reserve_token(cluster: &str) -> ObjectKey {
    ObjectKey::namespaced(CLUSTER_NAMESPACE, &format!("eskadra-reserve.{cluster}"))
}

pub fn binding_name(template: &TemplateKey, is_taken: impl Fn(&str) -> bool) -> String {
    choose(fold(&format!("{}-{}", template.object.name, template.kind.kind)), template, is_taken)
}

pub fn release_name(id: &ReleaseId, is_taken: impl Fn(&str) -> bool) -> String {
    match id {
        ReleaseId::Workload(template) => binding_name(template, is_taken),
        ReleaseId::Named(key) => {
            let identity = TemplateKey { kind: Default::default(), object: key.clone() };
            choose(fold(&key.name).replace('_', "."), &identity, is_taken)
        }
    }
}

pub fn work_name(template: &TemplateKey, is_taken: impl Fn(&str) -> bool) -> String {
    let name = fold(&template.object.name);
    let scope = template.object.namespace().map(|namespace| format!("{namespace}-")).unwrap_or_default();
    let hash = short_hash(&format!("{scope}{name}-{}", template.kind.kind).to_lowercase());
    choose(format!("{name}-{hash}"), template, is_taken)
}

/// The label by which a dependency's binding names a binding that needs it.
pub fn depended_by(binding: &ObjectKey) -> String {
    format!("{}{}", crate::keys::label::DEPENDED_BY, short_hash(&binding.to_string()))
}

fn short_hash(text: &str) -> String {
    fnv1a(text).to_string().bytes().map(|digit| char::from(b"456789bcdf"[usize::from(digit - b'0')])).collect()
}

pub fn is_cluster_name(name: &str) -> bool {
    name.len() <= MAX_CLUSTER_NAME && is_label(name)
}

pub fn is_label_value(value: &str) -> bool {
    let ends = [value.chars().next(), value.chars().next_back()];
    value.len() <= 63
        && value.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        && ends.into_iter().flatten().all(|c| c.is_ascii_alphanumeric())
}

fn fold(name: &str) -> String {
    name.to_lowercase().replace(':', ".")
}

fn choose(usual: String, template: &TemplateKey, is_taken: impl Fn(&str) -> bool) -> String {
    if is_subdomain(&usual) && !is_taken(&usual) {
        return usual;
    }
    let readable = usual.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).skip_while(|c| *c == '-');
    let readable: String = readable.take(MAX_NAME - SUFFIX - 1).collect();
    format!("{readable}-{}", &digest(&[&template.encode()])[..SUFFIX])
}

/// What the names of most kinds must be.
pub fn is_subdomain(name: &str) -> bool {
    name.len() <= MAX_NAME && name.split('.').all(is_label)
}

/// A DNS label, of any length: the limit depends on what it names.
pub fn is_label(text: &str) -> bool {
    !text.is_empty()
        && !text.starts_with('-')
        && !text.ends_with('-')
        && text.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn key(encoded: &str) -> TemplateKey {
        TemplateKey::decode(encoded).unwrap()
    }

    #[test]
    fn free_names_are_karmadas() {
        assert_eq!(binding_name(&key("apps/Deployment/default/nginx"), |_| false), "nginx-deployment");
        assert_eq!(binding_name(&key("rbac/Role/a/shop:reader"), |_| false), "shop.reader-role");
        assert_eq!(work_name(&key("apps/Deployment/default/nginx"), |_| false), "nginx-687f7fb96f");
        assert_eq!(work_name(&key("/Namespace//demo"), |_| false), "demo-6654f4c4f6");
    }

    #[test]
    fn kinds_of_one_name_in_two_groups_get_different_names() {
        let names = ["a.io/Widget/x/one", "b.io/Widget/x/one"].map(|k| binding_name(&key(k), |n| n == "one-widget"));
        assert_ne!(names[0], names[1]);
        assert!(names.iter().all(|name| name.starts_with("one-widget-")));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_name_is_valid(name in "[^/]{1,8}|[a-z.:-]{240,253}", taken: bool) {
            let template = key(&format!("apps/Deployment/shop/{name}"));
            for name in [binding_name(&template, |_| taken), work_name(&template, |_| taken)] {
                prop_assert!(name.len() <= MAX_NAME && name.split('.').all(is_label), "{name}");
            }
        }
    }
}
