//! When and where hooks run.

use eskadra_api::rollout::HookPhase::{self, Post, Pre};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

impl World {
    /// Its name is the first letter of `word`. It runs on an install as on an upgrade.
    fn hook(&mut self, word: &str, phase: HookPhase) -> &mut Hook {
        let serial = self.hooks.values().map(|hook| hook.serial).fold(self.state().hooks.last_serial, u32::max) + 1;
        let (snapshot, substance, phase) = (word.to_owned(), word.to_owned(), Some(phase));
        let hook = Hook {
            serial,
            uid: serial.to_string(),
            snapshot,
            substance,
            phase,
            install: phase,
            runs: true,
            ..Hook::default()
        };
        self.hooks.entry(format!("batch/Job/shop/{}", &word[..1])).insert_entry(hook).into_mut()
    }

    #[track_caller]
    fn has_done(&mut self, events: &str) -> &mut Self {
        assert_eq!(std::mem::take(&mut self.log).join(" "), events, "{:#?}", self.report);
        self
    }
}

#[test]
fn each_cluster_runs_the_hooks_around_its_own_change() {
    let mut world = World::new("Pause");
    world.hook("test", Post);
    world.hook("migrate", Pre).weight = 1;
    world.hook("backup", Pre);
    world.edit("v2").after(5).has_done("a:backup a:migrate a:v2 a:test");
    world
        .approve()
        .has_done("b:backup b:migrate b:v2 b:test c:backup c:migrate c:v2 c:test d:backup d:migrate d:v2 d:test");
    world.is(Phase::Complete, "v2 v2 v2 v2");
}

#[test]
fn a_failed_hook_fails_its_stage() {
    for (phase, on_failure, outcome, copies) in [
        (Pre, "Pause", Phase::Failed, "v1 v1 v1 v1"),
        (Pre, "Rollback", Phase::RolledBack, "v1 v1 v1 v1"),
        (Post, "Pause", Phase::Failed, "v2 v1 v1 v1"),
        (Post, "Rollback", Phase::RolledBack, "v1 v1 v1 v1"),
    ] {
        let mut world = World::new(on_failure);
        world.hook("migrate-bad", phase);
        world.edit("v2").is(outcome, copies);
        assert!(world.report.message.ends_with("the hook Job m has failed in a"), "{}", world.report.message);
    }
}

#[test]
fn a_cluster_that_misses_a_revision_still_runs_its_hook_and_no_other_runs_it_again() {
    let mut world = World::new("Pause");
    world.hook("migrate", Pre);
    world.edit("v2").edit("v3").after(5).has_done("a:migrate a:v2 a:v3");
    world.place("ab").approve().has_done("b:migrate b:v3");
}

#[test]
fn a_hook_for_the_fleet_runs_before_the_first_cluster_or_after_the_last() {
    let mut world = World::new("Pause");
    world.hook("migrate", Pre).runs_once = true;
    world.hook("tidy", Post).runs_once = true;
    world.edit("v2").after(5).approve().is(Phase::Complete, "v2 v2 v2 v2");
    let (ran, changed): (Vec<_>, Vec<_>) = world.log.iter().enumerate().partition(|(_, event)| !event.ends_with("v2"));
    assert_eq!(
        (Vec::from_iter(ran.iter().map(|(index, _)| *index)), changed.len()),
        (vec![0, 5], 4),
        "{:?}",
        world.log
    );
    world.log.clear();
    world.place("abc").place("abcd").has_done("d:v2");
}

#[test]
fn a_newcomer_runs_the_install_hooks_of_its_revision_and_is_not_kept_out_for_long() {
    let mut world = World::new("Pause");
    world.place("ab").hook("init", Pre).phase = None;
    world.hook("migrate", Pre).install = None;
    world.edit("v2").after(5).approve().has_done("a:migrate a:v2 b:migrate b:v2");
    world.hook("init-next", Pre).phase = None;
    world.edit("v3").place("abc").has_done("a:v3 c:init c:v2");

    world.slow.insert("batch/Job/shop/i".to_owned());
    world.place("ab").place("abc").after(9).has_done("c:init").after(1).has_done("c:v2");
}

#[test]
fn without_a_policy_only_a_newcomer_runs_them() {
    let mut world = World::new("Pause");
    world.policy = None;
    world.place("ab").hook("init", Pre).phase = None;
    world.hook("seed", Post).phase = None;
    world.settle().edit("v2").has_done("a:v2 b:v2");
    world.place("ac").has_done("c:init c:v2 c:seed").is(Phase::Complete, "v2 - v2 -");
    world.hook("init-bad", Pre).phase = None;
    world.place("acd").has_done("d:init-bad d:v2 d:seed").is(Phase::Failed, "v2 - v2 v2");
}

#[test]
fn a_late_post_hook_needs_no_second_approval_only_if_its_like_has_had_one() {
    let mut world = World::new("Rollback");
    world.place("ab").hook("test", Post);
    world.settle().after(5).has_done("a:test").is(Phase::WaitingForApproval, "v1 v1 - -").approve();
    world.edit("v2").after(5).approve().has_done("b:test a:v2 b:v2");
    world.hook("test", Post);
    world.settle().has_done("a:test b:test").is(Phase::Complete, "v2 v2 - -");

    world.edit("v3").after(5).approve().hook("test", Post).snapshot = "test-bad".to_owned();
    world.settle().is(Phase::RolledBack, "v2 v2 - -");
}

#[test]
fn an_approved_migration_does_not_run_again_as_a_post_hook() {
    let mut world = World::new("Pause");
    world.place("ab").hook("migrate", Pre);
    world.edit("v2").after(5).approve().has_done("a:migrate a:v2 b:migrate b:v2");
    world.hook("migrate", Post);
    world.settle().after(5).has_done("a:migrate").is(Phase::WaitingForApproval, "v2 v2 - -");
}

#[test]
fn nothing_advances_while_a_revision_is_arriving() {
    let mut world = World::new("Pause");
    world.edit("v2").approve().is_arriving = true;
    world.edit("v3").after(10).is(Phase::Pending, "v2 v1 v1 v1");
    assert_eq!(world.report.revision, None);
    assert!(world.ask("Approve", json!({"stage": "production"})).is_err());
    world.is_arriving = false;
    world.settle().after(5).is(Phase::WaitingForApproval, "v3 v1 v1 v1");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(22), cases: 60, failure_persistence: None, ..ProptestConfig::default() })]

    /// Each upgrade has a migration of its own, and `v3` must not run in a cluster without `m3`.
    #[test]
    fn no_cluster_gets_code_before_its_migration_nor_production_either_before_an_approval(
        rolls_back in any::<bool>(),
        events in prop::collection::vec((0..24u8, 0..4usize), 1..120),
    ) {
        let mut world = World::new(if rolls_back { "Rollback" } else { "Pause" });
        let (mut approved, mut migrated) = (BTreeSet::from(["1".to_owned()]), BTreeSet::new());
        for (number, (event, pick)) in events.into_iter().enumerate() {
            match event {
                0..3 => {
                    world.template = format!("v{}", number + 2);
                    world.hook(&format!("m{}{}", number + 2, if pick == 0 { "-bad" } else { "" }), Pre);
                }
                3..5 => world.targets = ["a", "abcd", "ad", "abc"][pick].to_owned(),
                5 => world.is_arriving = pick == 0,
                6..9 => {
                    let (action, version) = (world.action("Approve", json!({"stage": "production"})), world.template[1..].to_owned());
                    approved.extend(world.reconcile(&[&action])[0].is_ok().then_some(version));
                }
                9 => drop(world.ask(["Undo", "Resume"][pick % 2], json!({}))),
                10..14 => world.now += [1, 3, 5, 11][pick] * MINUTE,
                _ => world.deliver(),
            }
            world.reconcile(&[]);
            for event in std::mem::take(&mut world.log) {
                let (cluster, word) = event.split_once(':').unwrap();
                let version = word[1..].trim_end_matches("-bad").to_owned();
                prop_assert!(cluster == "a" || approved.contains(&version), "{event}");
                let is_way_back = || world.state().revisions.iter().any(|it| it.outcome == Outcome::Complete && super::word(it) == word);
                if word.starts_with('m') {
                    migrated.extend((!word.ends_with("bad")).then(|| (cluster.to_owned(), version)));
                } else {
                    prop_assert!(migrated.contains(&(cluster.to_owned(), version)) || is_way_back(), "{event}");
                }
            }
        }
        (world.is_arriving, world.targets) = (false, "abcd".to_owned());
        world.hook("m0", Pre);
        world.edit("v0").approve().after(5).is(Phase::Complete, "v0 v0 v0 v0");
    }
}
