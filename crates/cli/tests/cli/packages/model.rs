//! Random sequences of commands on packages that need each other drive the binary and a plain model, which must agree.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::world::World;

const SKILLS: [&str; 3] = ["a", "b", "c"];
const PLUGIN: &str = "tools";

type Names = BTreeSet<&'static str>;

#[derive(Debug, Clone, Copy)]
enum Move {
    Add(&'static str),
    Remove(&'static str),
    /// The first skill starts or stops pointing at the second, and everything is updated.
    Toggle(&'static str, &'static str),
    Undo,
}

#[derive(Debug, Clone, Default, PartialEq)]
struct Project {
    asked: Names,
    /// All that is installed, with what it needs.
    locked: BTreeMap<&'static str, Names>,
}

impl Project {
    /// Keeps what the manifest leads to. What is `fresh`, or is not locked yet, has the needs that are `upstream`.
    fn settle(&mut self, upstream: &BTreeMap<&'static str, Names>, fresh: &[&str]) {
        let old = std::mem::take(&mut self.locked);
        let mut pending = Vec::from_iter(self.asked.clone());
        while let Some(name) = pending.pop() {
            let needs =
                old.get(name).filter(|_| !fresh.contains(&name)).or(upstream.get(name)).cloned().unwrap_or_default();
            if self.locked.insert(name, needs.clone()).is_none() {
                pending.extend(needs);
            }
        }
    }

    /// Returns the exit code.
    fn remove(&mut self, name: &'static str) -> i32 {
        let mut rest = self.clone();
        rest.asked.remove(name);
        rest.settle(&BTreeMap::new(), &[]);
        if !self.locked.contains_key(name) || rest.locked.contains_key(name) {
            return 2;
        }
        *self = rest;
        0
    }
}

fn play(moves: &[Move]) {
    let world = World::with_kit(&SKILLS);
    world.write_tools("plugin");
    world.write("project/.codex/config.toml", "model = \"mine\"\n");
    let mut upstream = BTreeMap::<_, Names>::new();
    let mut project = Project::default();
    let mut history = Vec::new();
    for step in moves {
        let before = (project.clone(), world.tree("project"));
        let (words, exit) = match *step {
            Move::Add(name) => {
                project.asked.insert(name);
                project.settle(&upstream, &[name]);
                let which = if name == PLUGIN { "../plugin --plugin" } else { "../kit -s" };
                (format!("add {which} {name} -a claude codex"), 0)
            }
            Move::Remove(name) => (format!("remove {name}"), project.remove(name)),
            Move::Toggle(name, other) => {
                let needs = upstream.entry(name).or_default();
                if name != other && !needs.remove(other) {
                    needs.insert(other);
                }
                let links = String::from_iter(needs.iter().map(|need| format!("[x](../{need}/SKILL.md) ")));
                world.skill_saying(&format!("kit/skills/{name}"), &links);
                project.settle(&upstream, &SKILLS);
                ("update".into(), 0)
            }
            Move::Undo => ("undo".into(), 0),
        };
        world.run(&format!("{words} -y")).exits(exit);
        if !matches!(step, Move::Undo) {
            history.extend((world.tree("project") != before.1).then_some(before));
        } else if let Some((older, tree)) = history.pop() {
            assert_eq!(world.tree("project"), tree);
            project = older;
        }
        assert_eq!(world.listed(), Vec::from_iter(project.locked.keys().copied()));
        world.run("status").exits(0);
        for name in SKILLS.into_iter().chain([PLUGIN]) {
            assert_eq!(world.exists(&format!("project/.claude/skills/{name}")), project.locked.contains_key(name));
        }
        let settings = world.read("project/.codex/config.toml");
        assert!(settings.contains("mine") && settings.contains("tools-db") == project.locked.contains_key(PLUGIN));
    }
}

fn any_move() -> impl Strategy<Value = Move> {
    let skill = || prop::sample::select(&SKILLS[..]);
    let name = || prop_oneof![3 => skill(), 1 => Just(PLUGIN)];
    prop_oneof![
        3 => name().prop_map(Move::Add),
        3 => name().prop_map(Move::Remove),
        4 => (skill(), skill()).prop_map(|(name, other)| Move::Toggle(name, other)),
        2 => Just(Move::Undo),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 16,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn adding_removing_updating_and_undoing_packages_agree_with_the_model(moves in prop::collection::vec(any_move(), 10..30)) {
        play(&moves);
    }
}
