//! Which rule changes which field, for each cluster.

use std::collections::{BTreeMap, BTreeSet};

use eskadra_api::condition::shorten;
use serde_json::Value;

use super::{Facts, Row, Tone, row};
use crate::conceal;

const LONGEST_VALUE: usize = 80;

pub(super) fn explain(facts: &Facts) -> Vec<Row> {
    let (template, reports) = (&facts.template, facts.reports());
    let policies = Vec::from_iter(facts.overrides.iter().filter(|policy| policy.may_change(&template.key.kind)));
    let mut clusters_by_effect = BTreeMap::<Vec<(bool, String, String)>, Vec<&str>>::new();
    for cluster in &facts.clusters {
        let Some(report) = reports.iter().find(|reported| reported.cluster_name == cluster.name()) else { continue };
        let (mut manifest, mut effects) = (template.object.clone(), Vec::new());
        // Overrides see the cluster's share. A script that fails at that is reported with the members.
        let _ = report.replicas.map(|share| facts.interpreter().revise(&mut manifest, share));
        let mut last = manifest.clone();
        let result =
            eskadra_overrides::trace(&mut manifest, &template.api_versions, cluster, &policies, |applied, now| {
                let (mut before, mut after) = (std::mem::replace(&mut last, now.clone()), now.clone());
                conceal(&mut after, Some(&before));
                conceal(&mut before, None);
                let mut changes = Vec::new();
                compare("", &before, &after, &mut changes);
                if changes.is_empty() {
                    changes.push("changes nothing".to_owned());
                }
                let rule = format!("{} {}, rule {}", applied.policy.kind, applied.policy.name(), applied.rule);
                effects.extend(changes.into_iter().map(|change| (false, rule.clone(), change)));
            });
        effects.extend(result.err().map(|error| (true, "fails".to_owned(), error.to_string())));
        clusters_by_effect.entry(effects).or_default().push(cluster.name());
    }
    let mut groups =
        Vec::from_iter(clusters_by_effect.into_iter().map(|(effects, clusters)| (clusters.join(", "), effects)));
    groups.sort();
    let rows = groups.iter().flat_map(|(clusters, effects)| effects.iter().map(move |effect| (clusters, effect)));
    rows.map(|(clusters, (has_failed, rule, change))| {
        row(if *has_failed { Tone::Bad } else { Tone::Plain }, [clusters, rule, change])
    })
    .collect()
}

fn compare(path: &str, before: &Value, after: &Value, changes: &mut Vec<String>) {
    let shown =
        |value: &Value| if value.is_null() { "nothing".to_owned() } else { shorten(&value.to_string(), LONGEST_VALUE) };
    match (before, after) {
        _ if before == after => {}
        (Value::Object(old), Value::Object(new)) => {
            for key in BTreeSet::from_iter(old.keys().chain(new.keys())) {
                compare(&format!("{path}.{key}"), &before[key], &after[key], changes);
            }
        }
        (Value::Array(old), Value::Array(new))
            if old.len() == new.len() || new.starts_with(old) || old.starts_with(new) =>
        {
            (0..old.len().max(new.len()))
                .for_each(|at| compare(&format!("{path}[{at}]"), &before[at], &after[at], changes));
        }
        _ => changes.push(format!("{}: {} -> {}", path.trim_start_matches('.'), shown(before), shown(after))),
    }
}
