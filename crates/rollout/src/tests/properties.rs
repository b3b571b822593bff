//! What holds through any order of edits, failures, actions and restarts. The observer keeps a record of its own.

use eskadra_api::rollout::Verb;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[derive(Default)]
struct Observer {
    /// By revision, since when staging has been healthy at it without a break.
    staging_healthy: Option<(String, Millis)>,
    /// Revisions for which staging has soaked, that were approved, and that were forced.
    soaked: BTreeSet<String>,
    approved: BTreeSet<String>,
    forced: BTreeSet<String>,
    /// The contents that have been complete.
    good: BTreeSet<String>,
    is_paused: bool,
}

impl Observer {
    /// One reconcile, and a check of each cluster whose allowance it changed.
    fn reconcile(&mut self, world: &mut World, action: Option<RolloutAction>) -> Result<(), TestCaseError> {
        let (before, was) = (world.state(), world.clone());
        let is_well = |name: &str, snapshot: &str| {
            was.copies.get(name).is_some_and(|copy| copy == snapshot)
                && !snapshot.contains("bad")
                && !was.sick.contains(name)
                && !was.down.contains(name)
        };
        let answers = world.reconcile(&Vec::from_iter(&action));
        let state = world.state();
        let newest = state.revisions.last().unwrap();
        let (name, snapshot) = (newest.name(), word(newest).as_str());
        if let Some(action) = action.filter(|_| answers[0].is_ok()) {
            match action.spec.action {
                Verb::Approve => self.approved.extend(action.spec.revision),
                Verb::Force => self.forced.extend(action.spec.revision),
                verb @ (Verb::Pause | Verb::Resume) => self.is_paused = verb == Verb::Pause,
                _ => {}
            }
        }
        let since =
            self.staging_healthy.take().filter(|(revision, _)| *revision == name).map_or(world.now, |(_, since)| since);
        self.staging_healthy = is_well("a", snapshot).then(|| (name.clone(), since));
        if is_well("a", snapshot) && world.now - since >= 5 * MINUTE {
            self.soaked.insert(name.clone());
        }

        let is_forced = self.forced.contains(&name);
        for cluster in ["a", "b", "c", "d"] {
            let [old, new] =
                [&before, &state].map(|state| state.allowed(cluster).map(|revision| word(revision).as_str()));
            let is_return = state
                .allowed(cluster)
                .is_some_and(|revision| revision.number != newest.number && self.good.contains(word(revision)));
            if old == new || is_return {
                continue;
            }
            prop_assert_eq!(new, Some(snapshot));
            prop_assert!(!self.is_paused && !was.down.contains(cluster) && newest.outcome == Outcome::Rolling);
            let peer = if cluster == "b" { "c" } else { "b" };
            match cluster {
                "a" => {}
                "d" => prop_assert!(["a", "b", "c"].iter().all(|earlier| is_well(earlier, snapshot))),
                _ => {
                    prop_assert!(is_well("a", snapshot));
                    prop_assert!(is_forced || (self.approved.contains(&name) && self.soaked.contains(&name)));
                    prop_assert!(
                        is_well(peer, snapshot)
                            || state.allowed(peer).is_none_or(|revision| word(revision) != snapshot)
                    );
                }
            }
        }
        if newest.outcome == Outcome::Complete && self.good.insert(snapshot.to_owned()) {
            prop_assert!(["a", "b", "c", "d"].iter().all(|cluster| is_well(cluster, snapshot)));
        }
        prop_assert!(state.revisions.len() <= 3 + 1 + 4);
        Ok(())
    }
}

fn toggle(set: &mut BTreeSet<String>, name: String) {
    if !set.remove(&name) {
        set.insert(name);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(10), cases: 40, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_gate_is_skipped_and_a_good_change_gets_through_in_the_end(
        rolls_back in any::<bool>(),
        events in prop::collection::vec((0..40u8, 0..4usize), 1..120),
    ) {
        let mut world = World::new(if rolls_back { "Rollback" } else { "Pause" });
        let mut observer = Observer { good: ["v1".to_owned()].into(), ..Observer::default() };
        for (event, pick) in events {
            let (name, mut action) = (["a", "b", "c", "d"][pick].to_owned(), None);
            match event {
                0..3 => world.template = ["v1", "v2", "v3", "bad"][pick].to_owned(),
                3 => toggle(&mut world.sick, name),
                4 => toggle(&mut world.down, name),
                5..8 => (world.sick, world.down) = Default::default(),
                8..12 => action = Some(world.action("Approve", json!({"stage": "production"}))),
                12..14 => action = Some(world.action(["Pause", "Force", "Undo", "Resume"][pick], json!({}))),
                14 => action = Some(world.action("Resume", json!({}))),
                // The hub is killed between its decision and the Works, and is back some minutes later.
                15 => (world.now, world.started_at) = (world.now + 7 * MINUTE, world.now + 7 * MINUTE),
                16..24 => world.now += [1, 3, 5, 11][pick] * MINUTE,
                _ => world.deliver(),
            }
            observer.reconcile(&mut world, action)?;
            // A reconcile that is repeated, as after a restart, soon changes nothing.
            observer.reconcile(&mut world, None)?;
            observer.reconcile(&mut world, None)?;
            let stored = world.stored.clone();
            observer.reconcile(&mut world, None)?;
            prop_assert_eq!(&world.stored, &stored);
        }
        (world.sick, world.down) = Default::default();
        let _ = world.edit("v4").ask("Resume", json!({}));
        world.approve().after(5).is(Phase::Complete, "v4 v4 v4 v4");
    }

    #[test]
    fn production_runs_only_what_was_approved_and_has_had_a_pod_in_staging_however_it_is_placed_and_scaled(
        rolls_back in any::<bool>(),
        events in prop::collection::vec((0..20u8, 0..4usize), 1..120),
    ) {
        let mut world = World::new(if rolls_back { "Rollback" } else { "Pause" });
        let mut approved = BTreeSet::from(["v1".to_owned()]);
        let mut tried = approved.clone();
        for (number, (event, pick)) in events.into_iter().enumerate() {
            match event {
                0..3 => world.template = format!("{}-{number}", if pick == 0 { "bad" } else { "good" }),
                3..7 => world.targets = ["a", "abcd", "ad", "bcd"][pick].to_owned(),
                7 => toggle(&mut world.idle, ["a", "a", "b", "d"][pick].to_owned()),
                8..10 => approved.extend(world.ask("Approve", json!({"stage": "production"})).ok().map(|it| it.template.clone())),
                10 => drop(world.ask(["Undo", "Resume"][pick % 2], json!({}))),
                11..15 => world.now += [1, 3, 5, 11][pick] * MINUTE,
                _ => world.deliver(),
            }
            world.reconcile(&[]);
            tried.extend(world.copies.get("a").filter(|copy| !copy.contains("bad") && !world.idle.contains("a")).cloned());
            let state = world.state();
            for revision in ["b", "c", "d"].into_iter().filter_map(|cluster| state.allowed(cluster)) {
                prop_assert!(approved.contains(word(revision)) && tried.contains(word(revision)), "{state:#?}");
            }
        }
        (world.idle, world.targets) = (BTreeSet::new(), "abcd".to_owned());
        world.edit("v4").approve().after(5).is(Phase::Complete, "v4 v4 v4 v4");
    }
}
