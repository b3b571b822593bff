//! How far each object has got in leaving a member that is being drained.

use std::collections::BTreeMap;

use eskadra_api::binding::Binding;
use eskadra_api::cluster::{Taint, TaintEffect};
use eskadra_api::eviction::Phase;
use eskadra_api::keys::taint;
use eskadra_api::work::{Health, Work};
use eskadra_api::{GroupKind, MetaExt, TemplateKey, annotation};
use eskadra_interpreter::Site;

use crate::failover::tolerance;

#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    Moved,
    Moving(String),
    /// It is there for the sake of other workloads, and goes when they have.
    Follows,
    /// It is not meant to move, or to be removed now.
    Stays(String),
    /// It has moved or lost its place, and its data or its old copy remains.
    LeftBehind(String),
    Stuck(String),
}

/// What a drain puts on a Cluster.
pub fn taints() -> [Taint; 2] {
    [Taint::new(taint::CORDON, TaintEffect::NoSchedule), Taint::new(taint::DRAIN, TaintEffect::NoExecute)]
}

/// A member's Works, by what they hold. Namespaces stay in every member, and are left out.
pub fn by_object(works: Vec<Work>) -> BTreeMap<TemplateKey, Work> {
    let key_of = |work: &Work| work.template().or(work.manifests().first().map(TemplateKey::of));
    works.into_iter().filter_map(|work| Some((key_of(&work).filter(|key| !key.kind.is_namespace())?, work))).collect()
}

/// `site` is the member, with the object's Work there, if it still has one.
pub fn progress(kind: &GroupKind, site: &Site, binding: Option<&Binding>) -> Progress {
    let name = site.cluster.name();
    let Some(binding) = binding else {
        return match site.live_work() {
            Some(work) if work.metadata.has(annotation::OUTLIVES) => Progress::Follows,
            Some(_) if kind.as_pair() == ("", "ResourceQuota") => {
                Progress::Stays("it only limits what runs there".to_owned())
            }
            Some(_) => Progress::Stuck("it has no binding, so nothing schedules it".to_owned()),
            None => Progress::Moved,
        };
    };
    let (spec, status) = (&binding.spec, &binding.status);
    let report = status.evictions.iter().find(|eviction| eviction.cluster_name == name);
    let is_placed = spec.uses(name);
    if is_placed && tolerance(spec.tolerations(), &Taint::new(taint::DRAIN, TaintEffect::NoExecute)).is_none() {
        return Progress::Stuck(format!("its policy tolerates the taint {} without a limit", taint::DRAIN));
    }
    if is_placed || spec.task_for(name).is_some() {
        return match report.map(|eviction| (eviction.phase, eviction.message.clone())) {
            Some((Phase::Blocked | Phase::Kept, message)) => Progress::Stuck(message),
            Some((Phase::Finished | Phase::SetAside, message)) => Progress::Stays(message),
            Some((Phase::Waiting | Phase::Replacing | Phase::Purging, message)) => Progress::Moving(message),
            _ => Progress::Moving("waiting for the hub".to_owned()),
        };
    }
    if spec.is_required_in(name) || (site.work.is_some() && status.kept_for_pods.iter().any(|kept| kept == name)) {
        return Progress::Follows;
    }
    if site.live_work().is_some() && site.may_hold_data(kind) {
        return Progress::LeftBehind("its data does not travel".to_owned());
    }
    if site.work.is_some() && site.cluster.status.is_ready() {
        return Progress::Moving("its old copy is not removed yet".to_owned());
    }
    if spec.preserve_resources_on_deletion == Some(true) {
        return Progress::LeftBehind("preserveResourcesOnDeletion leaves its old copy running, unmanaged".to_owned());
    }
    // After a direct purge, nothing else has waited for the replacement.
    let is_direct = spec.purges_directly();
    let is_well = |cluster: &str| {
        status
            .aggregated_status
            .iter()
            .any(|reported| reported.cluster_name == cluster && reported.health == Some(Health::Healthy))
    };
    match spec.clusters.iter().find(|target| is_direct && !is_well(&target.name)) {
        Some(target) => Progress::Moving(format!("it is not healthy in {} yet", target.name)),
        None => match binding.data().claims.get(name) {
            Some(claims) => Progress::LeftBehind(format!("it runs elsewhere, without the data in {claims}")),
            None => Progress::Moved,
        },
    }
}
