//! The steps that look: `expect` and `placed`.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use eskadra_testbed::{eventually, status_code};
use serde_json::{Value, json};

use crate::case::{CLUSTER_PREFIX, Case, MEMBERS, Place, WITHIN, clusters_of};
use crate::matching::matches;
use crate::paths::lookup;
use crate::script::{Fields, Step, Target};

/// The shortest watch of an object that was never there.
const QUIET: u64 = 2;

/// The version of each object that a check looked for; `None` where there is none.
type Sightings = BTreeMap<Place, Option<String>>;

/// An object that never was there is absent whether or not the control plane runs. Its absence counts only once a
/// check has seen the control plane act since the last write.
#[derive(Default)]
pub(crate) struct Witness {
    known: Sightings,
    has_seen_action: bool,
}

impl Witness {
    pub(crate) fn note_write(&mut self) {
        self.has_seen_action = false;
    }

    pub(crate) fn note_created(&mut self, place: &Place) {
        self.known.insert(place.clone(), Some(String::new()));
    }
}

impl Case<'_> {
    pub(crate) async fn check(&mut self, step: &Step) -> anyhow::Result<()> {
        let (within, started) = (step.source["within"].as_u64().unwrap_or(WITHIN), Instant::now());
        let found = eventually(within, async || self.look_once(step).await).await?;
        // On a slower machine, this would be the next to fail.
        if started.elapsed().as_secs() > within / 2 {
            eprintln!("slow: {} of {within} s for {:.200}", started.elapsed().as_secs(), step.source.to_string());
        }

        let witness = &mut self.witness;
        let theirs =
            || found.iter().filter(|(place, _)| !self.created.contains(place) && !place.1.starts_with(CLUSTER_PREFIX));
        witness.has_seen_action |=
            theirs().any(|(place, version)| witness.known.get(place).unwrap_or(&None) != version);
        let is_new_absence =
            |(place, version): &(&Place, &Option<String>)| version.is_none() && !witness.known.contains_key(*place);
        let (never_there, known): (Vec<_>, Vec<_>) = found.iter().partition(is_new_absence);
        witness.known.extend(known.into_iter().map(|(place, version)| (place.clone(), version.clone())));
        let holds = step.source["holds"].as_u64();
        let stays_put = holds.is_some() && theirs().any(|(_, version)| version.is_some());
        ensure!(
            never_there.is_empty() || witness.has_seen_action || stays_put,
            "this absence has no witness, and proves nothing"
        );

        let seconds = holds.unwrap_or(0).max(if never_there.is_empty() { 0 } else { QUIET });
        let end = Instant::now() + Duration::from_secs(seconds);
        while Instant::now() < end {
            tokio::time::sleep(Duration::from_millis(250)).await;
            self.look_once(step).await.with_context(|| format!("did not hold for {seconds} s"))?;
        }
        Ok(())
    }

    async fn look_once(&mut self, step: &Step) -> anyhow::Result<Sightings> {
        let mut found = Sightings::new();
        for target in &step.targets {
            if step.verb == "placed" {
                self.placed(step, target, &mut found).await?;
                continue;
            }
            for cluster in clusters_of(step) {
                let at = format!("{cluster} {}", target.object);
                match self.find(step, &cluster, target, &mut found).await? {
                    None => ensure!(target.value == "absent", "{at} is absent"),
                    Some(_) if target.value == "absent" => anyhow::bail!("{at} exists"),
                    Some(object) => self.compare(&target.fields, &object).context(at)?,
                }
            }
        }
        Ok(found)
    }

    async fn placed(&mut self, step: &Step, target: &Target, found: &mut Sightings) -> anyhow::Result<()> {
        let mut shares = BTreeMap::new();
        for member in MEMBERS {
            if let Some(copy) = self.find(step, member, target, found).await? {
                shares.insert(member, copy["spec"]["replicas"].as_i64().unwrap_or(0));
            }
        }
        let mut sorted: Vec<i64> = shares.values().copied().collect();
        sorted.sort_unstable();
        let members = Vec::from_iter(shares.keys());
        let mut summary =
            json!({"members": members, "count": shares.len(), "total": sorted.iter().sum::<i64>(), "shares": sorted});
        MEMBERS.iter().for_each(|member| summary[member] = json!(shares.get(member).unwrap_or(&0)));

        let mut wanted = target.fields.clone();
        if target.value.is_array() {
            wanted.push(("members".to_owned(), json!({"$set": target.value})));
        } else if wanted.iter().all(|(key, _)| MEMBERS.contains(&key.as_str())) {
            wanted.push((
                "members".to_owned(),
                json!({"$set": Vec::from_iter(target.fields.iter().map(|(key, _)| key))}),
            ));
        }
        self.compare(&wanted, &summary).with_context(|| format!("{} has the copies {shares:?}", target.object))
    }

    async fn find(
        &self,
        step: &Step,
        cluster: &str,
        target: &Target,
        found: &mut Sightings,
    ) -> anyhow::Result<Option<Value>> {
        let kube = self.kube(cluster);
        let (path, object) = match kube.path_of(&self.fixture(&target.object)?, &self.namespace_of(step)?).await {
            Err(unserved) if status_code(&unserved) == Some(404) => (target.object.clone(), None),
            Err(error) => return Err(error),
            Ok(path) => (path.clone(), kube.find(&path).await?),
        };
        let version =
            |meta: &Value| format!("{} {}", meta["uid"], meta.get("generation").unwrap_or(&meta["resourceVersion"]));
        found.insert((cluster.to_owned(), path), object.as_ref().map(|object| version(&object["metadata"])));
        Ok(object)
    }

    fn compare(&mut self, fields: &Fields, object: &Value) -> anyhow::Result<()> {
        for (path, want) in fields {
            let (path, want) = self.field(path, want)?;
            let got = lookup(object, &path);
            let shown = |value: &Value| format!("{:.900}", value.to_string());
            ensure!(
                matches(&want, got, &mut self.variables),
                "{}: expected {}, got {}",
                path.join("."),
                shown(&want),
                shown(got)
            );
        }
        Ok(())
    }
}
