//! Counts the templates that need a person, in a bounded number of series.

use std::collections::BTreeMap;
use std::time::Duration;

use eskadra_runtime::metrics::{Counted, METRICS};
use eskadra_state::State;

const PERIOD: Duration = Duration::from_secs(2);
/// How many series of one trouble name their template: in one namespace, and in all.
const NAMED_IN_A_NAMESPACE: usize = 10;
const NAMED: usize = 100;
/// How many more name only their namespace and member.
const GROUPED: usize = 100;
const OTHERS: &str = "(others)";

/// The trouble, the namespace, the template and the member.
type Labels = [String; 4];

pub async fn run(state: &State) {
    let mut counted = Counted::new(&METRICS.troubled_templates);
    loop {
        let mut all = Vec::new();
        for binding in state.bindings.both().into_iter().flat_map(|store| store.troubled()) {
            let Some(key) = &binding.template else { continue };
            let (namespace, template) =
                (key.object.namespace.clone().unwrap_or_default(), format!("{}/{}", key.kind.kind, key.object.name));
            let labels = |(trouble, member): &(_, String)| {
                [format!("{trouble:?}"), namespace.clone(), template.clone(), member.clone()]
            };
            all.extend(binding.troubles.iter().map(labels));
        }
        counted.set(bounded(all));
        tokio::time::sleep(PERIOD).await;
    }
}

/// Nothing goes uncounted: past each limit, a series says less.
fn bounded(mut all: Vec<Labels>) -> BTreeMap<Labels, i64> {
    all.sort_unstable();
    // So that the metric exists while all is well.
    let mut counts = BTreeMap::from([(Labels::default(), 0)]);
    for of_trouble in all.chunk_by(|a, b| a[0] == b[0]) {
        let (mut named, mut grouped) = (0, 0);
        for (place, labels) in of_trouble.chunk_by(|a, b| a[1] == b[1]).flat_map(|all| all.iter().enumerate()) {
            let [trouble, namespace, _, member] = labels.clone();
            let group = [trouble.clone(), namespace, OTHERS.to_owned(), member];
            let series = if place < NAMED_IN_A_NAMESPACE && named < NAMED {
                named += 1;
                labels.clone()
            } else if counts.contains_key(&group) || grouped < GROUPED {
                grouped += usize::from(!counts.contains_key(&group));
                group
            } else {
                [trouble, OTHERS.to_owned(), OTHERS.to_owned(), OTHERS.to_owned()]
            };
            *counts.entry(series).or_default() += 1;
        }
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outage_of_any_size_makes_few_series_that_count_everything() {
        let labels = |number: i64| {
            ["Failed".to_owned(), format!("team{}", number % 500), format!("app{number}"), "east".to_owned()]
        };
        assert_eq!(bounded(vec![labels(1)])[&labels(1)], 1);
        let counts = bounded((0..10_000).map(labels).collect());
        assert_eq!((counts.len(), counts.values().sum::<i64>()), (NAMED + GROUPED + 2, 10_000));
    }
}
