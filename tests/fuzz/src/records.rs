//! The targets for what Eskadra stores. A record that passes its check is acted on, whatever values it has.

use eskadra_api::binding::{Binding, Mobility};
use eskadra_api::cluster::Cluster;
use eskadra_api::eviction::History;
use eskadra_api::rollout::{Revision, RolloutState};
use eskadra_api::stamp::Stamp;
use eskadra_api::work::Work;
use eskadra_api::{MetaExt, TemplateKey, annotation};
use eskadra_rollout::{HookRun, Place, Situation, Standing};
use eskadra_scheduler::{Member, Offer, Peers};
use serde_json::{Value, json};

use crate::typed;

const NOW: i64 = 1_767_571_200_000;

fn clusters() -> [Cluster; 2] {
    let status = json!({
        "conditions": [{"type": "Ready", "status": "True", "reason": "", "message": ""}],
        "apiEnablements": [{"groupVersion": "a.io/v1", "resources": [{"name": "widgets", "kind": "Widget"}]}],
        "resourceSummary": {"allocatable": {"pods": 100}},
    });
    ["a", "b"].map(|name| typed(json!({"metadata": {"name": name}, "spec": {"syncMode": "Push"}, "status": status})))
}

fn sound_binding(annotations: Value) -> Option<Binding> {
    let placement = json!({"replicaScheduling": {"weightPreference": {"dynamicWeight": "AvailableReplicas"}}});
    let spec = json!({"resource": {"apiVersion": "a.io/v1", "kind": "Widget", "name": "one"}, "replicas": 4, "placement": placement});
    Some(typed::<Binding>(json!({"metadata": {"annotations": annotations}, "spec": spec})))
        .filter(|binding| binding.check_records().is_ok())
}

pub(crate) fn rollout(state: &str) {
    let former = sound_binding(json!({annotation::ROLLOUT: state})).and_then(|it| it.metadata.get(annotation::ROLLOUT));
    let Some(former) = former else { return };
    let workloads = ["one", "two"].map(|name| TemplateKey::new("a.io/v1", "Widget", None, name));
    let merged =
        eskadra_rollout::merge(workloads.clone().map(|key| (key.clone(), former.clone().of_workload(&key))).into());
    step_from(merged, &workloads[0]);
    step_from(serde_json::from_str(state).unwrap_or_default(), &workloads[0]);
}

fn step_from(mut state: RolloutState, workload: &TemplateKey) {
    let stages = json!([{"name": "first", "clusters": {"clusterNames": ["a"]}, "soak": "5m"}, {"name": "last", "approval": "Manual"}]);
    let (policy, clusters) =
        (typed(json!({"metadata": {}, "spec": {"resourceSelectors": [], "stages": stages}})), clusters());
    for (part, is_healthy) in [("p2", true), ("p2", false), ("new", true)] {
        let place = |cluster| {
            let standing = if is_healthy { Standing::Healthy } else { Standing::Unhealthy(String::new()) };
            Place { is_sent: true, ..Place::new(cluster, true, true, standing) }
        };
        let situation = Situation {
            policy: Some(&policy),
            rival: None,
            live: Ok(Revision {
                snapshots: [(workload.encode(), Some(part.to_owned()))].into(),
                hooks: state.hooks.recorded.clone(),
                ..Revision::default()
            }),
            arriving: None,
            selected: &Default::default(),
            hook_run: &|_, _, _, _| if is_healthy { HookRun::Succeeded } else { HookRun::Failed(String::new()) },
            places: clusters.iter().map(place).collect(),
            actions: &[],
            check_restorable: &|_| Ok(()),
            waives_waits: false,
            watching_since: 0,
            now: NOW,
        };
        state = eskadra_rollout::step(state, &situation).state.unwrap_or_default();
        assert_eq!(typed::<RolloutState>(json!(state)), state);
    }
}

pub(crate) fn decision(last: &str, found_in: &str, evictions: &str) {
    let annotations =
        json!({annotation::DECISION: last, annotation::FOUND_IN: found_in, annotation::EVICTIONS: evictions});
    let Some(mut binding) = sound_binding(annotations) else { return };
    let clusters = clusters();
    let offers = clusters.each_ref().map(Offer::of);
    let members = Vec::from_iter(clusters.iter().zip(&offers).map(|(cluster, offer)| Member { cluster, offer }));
    eskadra_scheduler::take_up(&mut binding, &clusters.each_ref());
    binding.metadata.set_annotation(annotation::DECISION.key, Some(last));
    eskadra_scheduler::schedule(&mut binding, Mobility::Free, &members, &Peers::default(), &eskadra_api::now());
    History::of(&binding).store(&mut binding);
    assert_eq!(binding.check_records(), Ok(()));
}

pub(crate) fn work(json: &str) {
    let Some(work) = serde_json::from_str::<Work>(json).ok().filter(|work| work.check_records().is_ok()) else {
        return;
    };
    let _ = (work.template(), work.dependencies(), work.pods(), work.prerequisites(), work.removal());
    let next = Stamp::after(Stamp::of(&work.metadata), NOW, true);
    assert_eq!(Stamp::parse(&next.to_string()), Some(next));
    let _ = work.was_deleted_before(Some(next));
}
