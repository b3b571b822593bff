//! Which clusters a template may use.

use eskadra_api::MetaExt;
use eskadra_api::binding::BindingSpec;
use eskadra_api::cluster::{Cluster, Taint};
use eskadra_api::placement::{ClusterAffinity, Placement};

/// Why a cluster cannot be used.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Rejection {
    #[error("is being removed")]
    Deleting,
    #[error("is ruled out by {0}")]
    Affinity(&'static str),
    #[error("has the taint {0}")]
    Taint(String),
    #[error("does not serve {0}")]
    Api(String),
}

/// A cluster that passed.
pub(crate) struct Feasible<'a> {
    pub cluster: &'a Cluster,
    /// Its present share, if it is in use.
    pub current: Option<i32>,
    /// It is in use despite a taint, so it may keep its replicas but gets no more.
    pub tainted: bool,
}

/// The clusters that pass, or else why each one does not.
pub(crate) fn feasible<'a>(
    spec: &BindingSpec,
    placement: &Placement,
    affinity: Option<&ClusterAffinity>,
    clusters: &[&'a Cluster],
) -> Result<Vec<Feasible<'a>>, Vec<(String, Rejection)>> {
    let (mut passed, mut rejected) = (Vec::new(), Vec::new());
    for cluster in clusters {
        match check(spec, placement, affinity, cluster) {
            Ok(feasible) => passed.push(feasible),
            Err(cause) => rejected.push((cluster.name().to_owned(), cause)),
        }
    }
    if passed.is_empty() { Err(rejected) } else { Ok(passed) }
}

fn check<'a>(
    spec: &BindingSpec,
    placement: &Placement,
    affinity: Option<&ClusterAffinity>,
    cluster: &'a Cluster,
) -> Result<Feasible<'a>, Rejection> {
    if cluster.metadata.is_deleting() {
        return Err(Rejection::Deleting);
    }
    if let Some(part) = affinity.and_then(|affinity| affinity.mismatch(cluster)) {
        return Err(Rejection::Affinity(part));
    }
    let is_tolerated = |taint: &&Taint| placement.cluster_tolerations.iter().any(|own| own.tolerates(taint));
    let taint = cluster.spec.taints.iter().find(|taint| !is_tolerated(taint));
    let current = spec.clusters.iter().find(|target| target.name == cluster.name()).map(|target| target.share());
    // Neither a taint nor a gap in discovery takes a workload off a cluster that it is already on.
    if current.is_none() {
        if let Some(taint) = taint {
            return Err(Rejection::Taint(format!("{}:{}", taint.key, taint.effect.as_str())));
        }
        if !cluster.status.serves(&spec.resource.api_version, &spec.resource.kind) {
            return Err(Rejection::Api(format!("{} {}", spec.resource.api_version, spec.resource.kind)));
        }
    }
    Ok(Feasible { cluster, current, tainted: taint.is_some() })
}
