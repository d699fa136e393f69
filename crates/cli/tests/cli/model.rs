//! Random sequences of commands drive the binary and a plain model, which must agree.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::world::World;

const NAMES: [&str; 2] = ["a", "b"];

/// A skill is three lines, each of which holds a number and merges by itself.
type Lines = [usize; 3];

#[derive(Debug, Clone, Copy)]
enum Move {
    Add(&'static str),
    Edit(&'static str, usize),
    Publish(&'static str, usize),
    Update,
    Remove(&'static str),
    Undo,
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct Installed {
    locked: Lines,
    on_disk: Lines,
}

type Project = BTreeMap<&'static str, Installed>;

#[derive(Default)]
struct Model {
    upstream: BTreeMap<&'static str, Lines>,
    project: Project,
    /// The project before and after each operation in effect.
    history: Vec<(Project, Project)>,
}

fn merge(base: Lines, mine: Lines, theirs: Lines) -> Option<Lines> {
    let mut merged = mine;
    for at in 0..3 {
        if mine[at] == base[at] {
            merged[at] = theirs[at];
        } else if theirs[at] != base[at] && theirs[at] != mine[at] {
            return None;
        }
    }
    Some(merged)
}

impl Model {
    /// Brings `names` to upstream. Returns the exit code.
    fn take(&mut self, names: &[&'static str]) -> i32 {
        let mut exit = 0;
        for name in names {
            let locked = self.upstream[name];
            let merged = self.project.get(name).map_or(Some(locked), |old| merge(old.locked, old.on_disk, locked));
            match merged {
                Some(on_disk) => drop(self.project.insert(name, Installed { locked, on_disk })),
                None => exit = 1,
            }
        }
        exit
    }

    fn undo(&mut self) -> i32 {
        let Some((before, after)) = self.history.last() else { return 0 };
        let mut project = self.project.clone();
        for name in NAMES.into_iter().filter(|name| before.get(name) != after.get(name)) {
            match (before.get(name), after.get(name)) {
                (None, _) => project.remove(name),
                (Some(old), None) => project.insert(name, *old),
                (Some(old), Some(left)) => match merge(left.on_disk, project[name].on_disk, old.on_disk) {
                    Some(on_disk) => project.insert(name, Installed { on_disk, ..*old }),
                    None => return 1,
                },
            };
        }
        self.history.pop();
        self.project = project;
        0
    }
}

fn text(name: &str, [a, b, c]: Lines) -> String {
    format!("---\nname: {name}\ndescription: d\n---\nA{a}\n.\n..\nB{b}\n...\n....\nC{c}\n")
}

fn play(moves: &[Move]) {
    let world = World::new();
    let mut model = Model::default();
    let publish = |name: &str, lines| world.write(&format!("kit/{name}/SKILL.md"), text(name, lines));
    for name in NAMES {
        publish(name, *model.upstream.entry(name).or_default());
    }
    for (fresh, step) in (1..).zip(moves) {
        let before = model.project.clone();
        let (words, exit) = match *step {
            Move::Publish(name, line) => {
                model.upstream.get_mut(name).unwrap()[line] = fresh;
                publish(name, model.upstream[name]);
                continue;
            }
            Move::Edit(name, line) => {
                if let Some(skill) = model.project.get_mut(name) {
                    skill.on_disk[line] = fresh;
                    world.write(&format!("project/.claude/skills/{name}/SKILL.md"), text(name, skill.on_disk));
                }
                continue;
            }
            Move::Add(name) => (format!("add ../kit -s {name} -a claude codex"), model.take(&[name])),
            Move::Update => ("update".into(), model.take(&Vec::from_iter(before.keys().copied()))),
            Move::Remove(name) => (format!("remove {name}"), model.project.remove(name).map_or(2, |_| 0)),
            Move::Undo => ("undo".into(), model.undo()),
        };
        if model.project != before && !matches!(step, Move::Undo) {
            model.history.push((before, model.project.clone()));
        }
        world.run(&format!("{words} -y")).exits(exit);

        let status = world.run("status --json").json();
        let states = model.project.values().map(|skill| if skill.locked == skill.on_disk { "ok" } else { "edited" });
        assert_eq!(crate::world::strings(&status["skills"], "/state"), states.collect::<Vec<_>>());
        for (name, folder) in NAMES.iter().flat_map(|name| [(name, ".agents"), (name, ".claude")]) {
            let path = format!("project/{folder}/skills/{name}");
            let found = world.exists(&path).then(|| world.read(&format!("{path}/SKILL.md")));
            assert_eq!(found, model.project.get(name).map(|skill| text(name, skill.on_disk)));
        }
    }
}

fn any_move() -> impl Strategy<Value = Move> {
    let name = || prop::sample::select(&NAMES[..]);
    prop_oneof![
        3 => name().prop_map(Move::Add),
        3 => (name(), 0..3_usize).prop_map(|(name, line)| Move::Edit(name, line)),
        3 => (name(), 0..3_usize).prop_map(|(name, line)| Move::Publish(name, line)),
        3 => Just(Move::Update),
        1 => name().prop_map(Move::Remove),
        3 => Just(Move::Undo),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn add_edit_update_remove_and_undo_agree_with_the_model(moves in prop::collection::vec(any_move(), 10..40)) {
        play(&moves);
    }
}
