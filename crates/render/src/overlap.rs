//! Keeps a CronJob from starting a run beside those at work, while a quota has no capacity for one.

use eskadra_api::work::Work;
use eskadra_api::{GroupKind, annotation};
use eskadra_interpreter::fields;
use serde_json::Value;

const POLICY: [&str; 2] = ["spec", "concurrencyPolicy"];

/// As its author has written it.
pub fn is_allowed(manifest: &Value) -> bool {
    let spec = &manifest["spec"];
    let allows = !matches!(spec["concurrencyPolicy"].as_str(), Some("Forbid" | "Replace"));
    GroupKind::of(manifest).as_pair() == ("batch", "CronJob")
        && spec["suspend"] != true
        && (allows || is_held(manifest))
}

pub fn is_held(manifest: &Value) -> bool {
    annotation::OVERLAP_HELD.of(manifest).is_some()
}

/// A member starts the run that it has put off once the hold ends, or the earlier run does.
pub fn hold(work: &mut Work, holds: bool) {
    for manifest in work.spec.workload.iter_mut().flat_map(|workload| &mut workload.manifests) {
        if holds && is_allowed(manifest) {
            fields::set(manifest, &POLICY, "Forbid");
            fields::annotate(manifest, annotation::OVERLAP_HELD, &());
        } else if is_held(manifest) {
            fields::set(manifest, &POLICY, "Allow");
            fields::remove(manifest, "/metadata/annotations", &[annotation::OVERLAP_HELD.key]);
        }
    }
}
