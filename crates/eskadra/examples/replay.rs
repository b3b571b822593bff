//! Answers recorded scheduling and override cases with Eskadra's own functions.
//!
//! Reads one JSON case a line from standard input, and prints `{"id", "result"}` for each, with `result` shaped like
//! the case's `expect`. `tests/vectors.rs` runs the cases that the project keeps.

use std::io::{BufRead, Write};

use eskadra_api::binding::Binding;
use eskadra_api::cluster::Cluster;
use eskadra_api::overrides::OverridePolicy;
use eskadra_scheduler::{Member, Offer, Request, Run};
use serde_json::{Value, from_value, json};

/// The result of a case, and the affinity group that it used.
pub fn answer(case: &Value) -> serde_json::Result<(Value, Option<String>)> {
    if case.get("binding").is_some() {
        let binding: Binding = from_value(case["binding"].clone())?;
        let clusters: Vec<Cluster> = from_value(case["clusters"].clone())?;
        let offers: Vec<Offer> = clusters.iter().map(Offer::of).collect();
        let members: Vec<Member> =
            clusters.iter().zip(&offers).map(|(cluster, offer)| Member { cluster, offer }).collect();
        // A case asks for one run, which is fresh if its trigger is later than its last schedule.
        let (spec, status) = (&binding.spec, &binding.status);
        let is_fresh =
            status.last_scheduled_time.is_some() && spec.reschedule_triggered_at > status.last_scheduled_time;
        let (run, group) =
            (if is_fresh { Run::Fresh } else { Run::Steady }, status.scheduler_observing_affinity_name.as_deref());
        let (peers, full) = &Default::default();
        let decision = eskadra_scheduler::decide(
            &Request { spec, other_versions: &[], run, group, peers, full, is_autoscaled: false },
            &members,
        );
        return Ok(match decision.clusters {
            Ok(clusters) => {
                let shares: Value = clusters.iter().map(|target| (&target.name, target.share())).collect();
                (json!({"clusters": shares}), decision.affinity_name.map(str::to_owned))
            }
            Err(failure) => (json!({"unschedulable": failure.reason().as_str()}), None),
        });
    }
    let cluster: Cluster = from_value(case["cluster"].clone())?;
    let policies: Vec<OverridePolicy> = from_value(case["policies"].clone())?;
    let mut object = case["template"].clone();
    let api_versions = [from_value(object["apiVersion"].clone())?];
    Ok(match eskadra_overrides::apply(&mut object, &api_versions, &cluster, &Vec::from_iter(&policies)) {
        Ok(_) => (json!({"object": object}), None),
        Err(_) => (json!({"error": true}), None),
    })
}

pub fn main() -> anyhow::Result<()> {
    let mut out = std::io::stdout().lock();
    for (index, line) in std::io::stdin().lock().lines().enumerate() {
        let line = line?;
        if line.trim().is_empty() {
            continue;
        }
        let replay = |case: Value| answer(&case).map(|(result, _)| json!({"id": case["id"], "result": result}));
        let answered = serde_json::from_str(&line).and_then(replay);
        writeln!(out, "{}", answered.map_err(|error| anyhow::anyhow!("case {}: {error}", index + 1))?)?;
    }
    Ok(())
}
