//! The marks by which Helm, Argo CD and Flux say what was installed together, and which objects are hooks.

use eskadra_api::rollout::HookPhase;
use eskadra_api::{MetaExt, ObjectKey, ObjectMeta, annotation, names};

const HELM_HOOK: &str = "helm.sh/hook";
const ARGO_HOOK: &str = "argocd.argoproj.io/hook";
const FLUX_NAME: &str = "kustomize.toolkit.fluxcd.io/name";

/// Who has named a release.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tool {
    Helm,
    /// Argo CD or Flux.
    GitOps,
    Annotation,
}

/// The release that an object is marked for. A namespaced object's is in its own namespace, whatever the mark says.
///
/// Helm comes last, as its marks stay on an object that another tool has taken over.
pub fn of(metadata: &ObjectMeta) -> Option<(ObjectKey, Tool)> {
    if is_marked_as_hook(metadata) && hook(metadata).is_none() {
        return None;
    }
    let flux = || Some(ObjectKey::cluster_scoped(metadata.label(FLUX_NAME)?));
    let (key, tool) = (named(metadata).map(|key| (key, Tool::Annotation)))
        .or_else(|| Some((argo_application(metadata).or_else(flux)?, Tool::GitOps)))
        .or_else(|| Some((helm_release(metadata)?, Tool::Helm)))?;
    let namespace = metadata.namespace.as_deref().or(key.namespace());
    (!key.name.is_empty()).then(|| (ObjectKey::new(namespace, &key.name), tool))
}

fn named(metadata: &ObjectMeta) -> Option<ObjectKey> {
    let text = metadata.annotation(annotation::RELEASE).filter(|text| text.splitn(2, '/').all(names::is_label))?;
    let (namespace, name) = text.split_once('/').unwrap_or(("", text));
    Some(ObjectKey::namespaced(namespace, name))
}

/// The ID is `application:group/Kind:namespace/name`. One that names another object has only been copied from it.
fn argo_application(metadata: &ObjectMeta) -> Option<ObjectKey> {
    let by_id = || {
        let mut parts = metadata.annotation("argocd.argoproj.io/tracking-id")?.splitn(3, ':');
        let (application, (namespace, name)) = (parts.next()?, parts.nth(1)?.split_once('/')?);
        // A hook with `generateName` is marked before it has a name.
        let is_hook = [HELM_HOOK, ARGO_HOOK].into_iter().any(|key| metadata.annotation(key).is_some());
        (name == metadata.name() || is_hook).then(|| ObjectKey::namespaced(namespace, application))
    };
    by_id().or_else(|| Some(ObjectKey::cluster_scoped(metadata.label("argocd.argoproj.io/instance")?)))
}

/// The namespace is that of Helm's record. Helm leaves no such mark on a hook.
pub fn helm_release(metadata: &ObjectMeta) -> Option<ObjectKey> {
    let namespace = metadata.annotation("meta.helm.sh/release-namespace").or(metadata.namespace.as_deref());
    Some(ObjectKey::new(namespace, metadata.annotation("meta.helm.sh/release-name")?))
}

/// Whether its tool leaves it in place when all else is uninstalled.
pub fn is_kept(metadata: &ObjectMeta) -> bool {
    metadata.annotation("helm.sh/resource-policy") == Some("keep")
        || metadata.annotation("kustomize.toolkit.fluxcd.io/prune") == Some("disabled")
        || words(metadata, "argocd.argoproj.io/sync-options").any(|option| option == "Delete=false")
}

/// When a hook runs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct HookMarks {
    pub install: Option<HookPhase>,
    pub upgrade: Option<HookPhase>,
    pub rollback: Option<HookPhase>,
    pub weight: i64,
    /// Its tool does not delete it once it has succeeded.
    pub is_lasting: bool,
}

fn is_marked_as_hook(metadata: &ObjectMeta) -> bool {
    metadata.annotation(HELM_HOOK).is_some() || is_argos_hook(metadata)
}

/// Charts annotate for both tools, and each tool reads only its own when it installs them.
fn is_argos_hook(metadata: &ObjectMeta) -> bool {
    let is_anothers = || {
        metadata.annotation(HELM_HOOK).is_some()
            || helm_release(metadata).is_some()
            || metadata.label(FLUX_NAME).is_some()
    };
    metadata.annotation(ARGO_HOOK).is_some() && (argo_application(metadata).is_some() || !is_anothers())
}

fn words<'a>(metadata: &'a ObjectMeta, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    metadata.annotation(key).into_iter().flat_map(|list| list.split(',')).map(str::trim)
}

/// `None` also for a test, or a hook of a deletion or a failure, which are no part of a revision.
pub fn hook(metadata: &ObjectMeta) -> Option<HookMarks> {
    let of_helm = |event: &str| {
        let phase = |word: &str| match word.to_lowercase().strip_suffix(event)? {
            "pre-" => Some(HookPhase::Pre),
            "post-" => Some(HookPhase::Post),
            _ => None,
        };
        words(metadata, HELM_HOOK).filter_map(phase).min()
    };
    let of_argo = |word| match word {
        "PreSync" => Some(HookPhase::Pre),
        "Sync" => Some(HookPhase::Sync),
        "PostSync" => Some(HookPhase::Post),
        _ => None,
    };
    let [mut install, mut upgrade, mut rollback] = ["install", "upgrade", "rollback"].map(of_helm);
    // Argo CD knows only syncs, and its own annotation comes before Helm's.
    if is_argos_hook(metadata) {
        (install, rollback) = (words(metadata, ARGO_HOOK).filter_map(of_argo).min(), None);
        upgrade = install;
    } else if argo_application(metadata).is_some() {
        (install, rollback) = (install.into_iter().chain(upgrade).min(), None);
        upgrade = install;
    }
    install.or(upgrade).or(rollback)?;
    let is_argos = is_argos_hook(metadata) || argo_application(metadata).is_some();
    let mut weights = is_argos.then_some("argocd.argoproj.io/sync-wave").into_iter().chain(["helm.sh/hook-weight"]);
    let weight = weights.find_map(|key| metadata.annotation(key)?.trim().parse().ok());
    let mut deletions =
        words(metadata, "helm.sh/hook-delete-policy").chain(words(metadata, "argocd.argoproj.io/hook-delete-policy"));
    let is_lasting = !deletions.any(|policy| matches!(policy, "hook-succeeded" | "HookSucceeded"));
    Some(HookMarks { install, upgrade, rollback, weight: weight.unwrap_or(0), is_lasting })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const TRACKING: &str = "argocd.argoproj.io/tracking-id";

    fn metadata(namespace: Option<&str>, annotations: Value) -> ObjectMeta {
        serde_json::from_value(json!({"namespace": namespace, "name": "web", "annotations": annotations})).unwrap()
    }

    #[test]
    fn no_mark_takes_an_object_out_of_its_namespace() {
        let helm = json!({"meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": "other"});
        let argo = json!({TRACKING: "shop:apps/Deployment:other/web", "meta.helm.sh/release-name": "stale"});
        for marks in [helm, argo, json!({annotation::RELEASE: "other/shop"})] {
            let found = [Some("team"), None].map(|home| of(&metadata(home, marks.clone())).unwrap().0.to_string());
            assert_eq!(found, ["team/shop", "other/shop"]);
        }
    }

    #[test]
    fn a_copied_id_a_bad_name_and_a_test_name_no_release() {
        for marks in [
            json!({TRACKING: "shop:apps/Deployment:team/other"}),
            json!({annotation::RELEASE: "My Shop"}),
            json!({annotation::RELEASE: "shop", HELM_HOOK: "test"}),
        ] {
            assert_eq!(of(&metadata(Some("team"), marks)), None);
        }
    }

    #[test]
    fn argo_cd_runs_a_hook_of_helms_at_every_sync() {
        let phases = |marks| hook(&metadata(None, marks)).map(|hook| [hook.install, hook.upgrade]);
        let [pre, post] = [HookPhase::Pre, HookPhase::Post].map(Some);
        assert_eq!(phases(json!({HELM_HOOK: "post-install, pre-upgrade"})), Some([post, pre]));
        assert_eq!(phases(json!({HELM_HOOK: "pre-upgrade", TRACKING: "shop:batch/Job:team/"})), Some([pre, pre]));
        let both = |word: &str| json!({HELM_HOOK: "pre-upgrade", ARGO_HOOK: word, TRACKING: "shop:batch/Job:team/web"});
        assert_eq!([both("PostSync"), both("Skip")].map(phases), [Some([post, post]), None]);
    }

    #[test]
    fn helm_takes_no_notice_of_argo_cds_annotation() {
        let of_helm = hook(&metadata(None, json!({HELM_HOOK: "pre-upgrade", ARGO_HOOK: "Sync"}))).unwrap();
        assert_eq!([of_helm.install, of_helm.upgrade], [None, Some(HookPhase::Pre)]);
        let ordinary = metadata(Some("team"), json!({ARGO_HOOK: "Sync", "meta.helm.sh/release-name": "shop"}));
        assert_eq!((hook(&ordinary), of(&ordinary).map(|(_, tool)| tool)), (None, Some(Tool::Helm)));
    }
}
