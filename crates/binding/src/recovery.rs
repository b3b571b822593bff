//! A restored hub may have an older template than its members run. That must not reach a cluster that has no Work.

use std::collections::BTreeSet;

use eskadra_api::Conditions;
use eskadra_api::reason::WorkReason;
use eskadra_api::stamp::Stamp;
use eskadra_api::work::APPLIED;
use eskadra_interpreter::Site;

/// What a cluster without a Work is about to be sent.
#[derive(Clone, Copy)]
pub struct Content<'a> {
    /// The digest of the snapshot that a rollout allows there.
    pub snapshot: Option<&'a str>,
    /// When its template or an override was last edited, in milliseconds since 1970.
    pub edited_at: i64,
}

/// The clusters that are being sent a version of the template.
pub struct Destinations<'a> {
    pub all: BTreeSet<&'a str>,
    /// Those in which a recovery has found a copy and no Work.
    pub uncompared: BTreeSet<&'a str>,
}

/// Why `cluster` must not get it yet.
pub fn why_withheld(cluster: &str, content: Content, sites: &[Site], destinations: &Destinations) -> Option<String> {
    let uncompared = &destinations.uncompared;
    // Its own agent does the comparing.
    if uncompared.contains(cluster) {
        return None;
    }
    let refuses_it_as_old = |site: &&Site| {
        let Some(work) = site.live_work() else { return false };
        // Whether an edit has mended it is for that member's agent to say, if it will be asked.
        let will_answer = destinations.all.contains(site.cluster.name()) && site.cluster.status.is_ready();
        let is_unedited = Stamp::of(&work.metadata).is_some_and(|stamp| stamp.revised_at() >= content.edited_at);
        work.status.conditions.of_type(APPLIED).is_some_and(|applied| applied.reason == WorkReason::HubIsBehind)
            && !work.awaits_sync()
            && work.snapshot() == content.snapshot
            && (will_answer || is_unedited)
    };
    if let Some(newer) = sites.iter().find(refuses_it_as_old) {
        return Some(format!(
            "{} has had a newer version than the hub's. Apply the present template, or go back with `eskadra sync`",
            newer.cluster.name()
        ));
    }
    let is_awaited = |site: &&Site| {
        uncompared.contains(site.cluster.name())
            && site.cluster.status.is_ready()
            && site.live_work().is_none_or(|work| work.current(APPLIED).is_none())
    };
    let awaited = sites.iter().find(is_awaited)?;
    Some(format!("{} has yet to say whether it runs a newer version than the hub's", awaited.cluster.name()))
}

#[cfg(test)]
mod tests {
    use eskadra_api::annotation;
    use eskadra_api::cluster::Cluster;
    use eskadra_api::work::Work;
    use serde_json::{from_value, json};

    use super::*;

    fn work(reason: Option<&str>) -> Work {
        let applied = reason.map(|reason| {
            json!({"type": APPLIED, "status": "False", "reason": reason, "message": "", "observedGeneration": 1,
                "lastTransitionTime": "2026-01-01T00:00:00Z"})
        });
        let metadata = json!({"generation": 1, "annotations": {annotation::WRITTEN: "90,50"}});
        from_value(json!({"metadata": metadata, "spec": {}, "status": {"conditions": Vec::from_iter(applied)}}))
            .unwrap()
    }

    /// Whether the cluster `new` waits, beside a cluster `old` that has `work`, and is a destination only if uncompared.
    fn waits(work: Option<&Work>, content: Content, uncompared: &[&str]) -> bool {
        let ready = json!({"type": "Ready", "status": "True", "reason": "", "message": "",
            "lastTransitionTime": "2026-01-01T00:00:00Z"});
        let old: Cluster = from_value(
            json!({"metadata": {"name": "old"}, "spec": {"syncMode": "Push"}, "status": {"conditions": [ready]}}),
        )
        .unwrap();
        let uncompared = BTreeSet::from_iter(uncompared.iter().copied());
        let destinations = Destinations { all: uncompared.clone(), uncompared };
        why_withheld("new", content, &[Site::new(&old, work)], &destinations).is_some()
    }

    #[test]
    fn what_one_member_has_refused_as_old_goes_nowhere_new_until_it_is_edited() {
        let (behind, same) = (work(Some("HubIsBehind")), Content { snapshot: None, edited_at: 50 });
        assert!(waits(Some(&behind), same, &[]));
        assert!(!waits(Some(&behind), same, &["new"]));
        assert!(!waits(Some(&behind), Content { edited_at: 51, ..same }, &[]));
        assert!(waits(Some(&behind), Content { edited_at: 51, ..same }, &["old"]), "the edit may be a mere scale");
        assert!(!waits(Some(&behind), Content { snapshot: Some("another"), ..same }, &[]));
        assert!(!waits(Some(&work(Some("AppliedFailed"))), same, &[]));
    }

    #[test]
    fn a_copy_that_had_no_work_is_compared_first() {
        let content = Content { snapshot: None, edited_at: 50 };
        let works = [None, Some(work(None)), Some(work(Some("AppliedFailed")))];
        assert_eq!(works.each_ref().map(|work| waits(work.as_ref(), content, &["old"])), [true, true, false]);
        assert_eq!(works.each_ref().map(|work| waits(work.as_ref(), content, &[])), [false; 3]);
    }
}
